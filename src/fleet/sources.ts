import { sourceLabel } from '../api/names.js';
import { type Collection, configMapSchema, parseReply, type Versioned } from '../kube/resource.js';
import { type Envelope, envelopeOf } from '../source/source.js';

export interface SourceObject extends Versioned {
  readonly envelope: Envelope;
}

export function sourcesIn(namespace: string | undefined): Collection<SourceObject> {
  const decode = (raw: unknown): SourceObject => {
    const { metadata, data } = parseReply(configMapSchema, raw);
    const { name, uid, resourceVersion } = metadata;
    return { namespace: metadata.namespace, name, uid, resourceVersion, envelope: envelopeOf({ ...metadata, data }) };
  };
  return {
    resource: { apiVersion: 'v1', plural: 'configmaps', decode },
    namespace,
    labelSelector: `${sourceLabel}=true`,
  };
}
