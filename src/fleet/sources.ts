import { type Provenance, provenanceOf } from '../api/edit.js';
import {
  clusterLabel,
  deprecatedTuningKey,
  privateSourceValue,
  sourceLabel,
  sourcePoolAnnotation,
  tuningKey,
} from '../api/names.js';
import { labelledConfigMaps } from '../kube/configmaps.js';
import { type Collection, type Versioned } from '../kube/resource.js';
import { type Envelope, envelopeOf } from '../source/source.js';
import { sharedSource } from './layer-objects.js';

export interface SourceObject extends Versioned {
  readonly envelope: Envelope;
  /** Absent for one that is only previewed. */
  readonly provenance?: Provenance;
}

const editedFields = [
  ['data', tuningKey],
  ['data', deprecatedTuningKey],
  ['metadata', 'annotations', sourcePoolAnnotation],
  ['metadata', 'labels', clusterLabel],
];

export function sourcesIn(namespace: string | undefined): Collection<SourceObject> {
  return labelledConfigMaps(namespace, `${sourceLabel} in (true,${privateSourceValue})`, (one, metadata) => {
    const read = envelopeOf(one);
    const envelope = read.isGenerated && read.text ? { ...read, text: sharedSource(read.text).text } : read;
    if (one.labels[sourceLabel] !== 'true' && !envelope.isGenerated) return undefined;
    const { name, uid, resourceVersion } = one;
    const provenance = provenanceOf(metadata, editedFields);
    return { namespace: one.namespace, name, uid, resourceVersion, envelope, provenance };
  });
}
