import { privateSourceValue, sourceLabel } from '../api/names.js';
import { labelledConfigMaps } from '../kube/configmaps.js';
import { type Collection, type Versioned, versionOf } from '../kube/resource.js';
import { type Envelope, envelopeOf } from '../source/source.js';

export interface SourceObject extends Versioned {
  readonly envelope: Envelope;
}

export function sourcesIn(namespace: string | undefined): Collection<SourceObject> {
  return labelledConfigMaps(namespace, `${sourceLabel} in (true,${privateSourceValue})`, (one) => {
    const envelope = envelopeOf(one);
    return one.labels[sourceLabel] === 'true' || envelope.isGenerated ? { envelope, ...versionOf(one) } : undefined;
  });
}
