import isEqual from 'lodash/isEqual.js';
import { z } from 'zod';
import { scopeLabel, sourceLabel, tuningKey } from '../api/names.js';
import type { StringMap } from '../api/tuned.js';
import { sourceDraft } from '../fleet/layer-objects.js';
import { stringMap } from '../kube/resource.js';
import { type Envelope, envelopeOf } from '../source/source.js';
import { type AdmissionRequest, parsePart } from './review.js';

/** A ConfigMap that holds tuning: a labelled source, one that a HyperShift admin lists in a NodePool, or a scope. */
export type Subject = { readonly envelope: Envelope } & (
  | { readonly form: 'source' | 'admin' }
  | { readonly form: 'scope'; readonly data: StringMap }
);

const configMapSchema = z.object({
  metadata: z.object({
    namespace: z.string().optional(),
    name: z.string().optional(),
    labels: stringMap,
    annotations: stringMap,
    deletionTimestamp: z.string().nullish(),
  }),
  data: stringMap,
});

/** What a request asks us to judge. With nothing, it is admitted. */
export function subjectOf(request: AdmissionRequest): Subject | undefined {
  const { operation, kind, oldObject } = request;
  if (operation !== 'CREATE' && operation !== 'UPDATE') return undefined;
  if (kind !== undefined && (kind.group !== '' || kind.kind !== 'ConfigMap')) return undefined;
  const subject = read(request, 'object');
  if (subject === undefined || operation === 'CREATE' || !oldObject) return subject;
  const before = read(request, 'oldObject');
  return before !== undefined && isUnchanged(before, subject) ? undefined : subject;
}

function read(request: AdmissionRequest, field: 'object' | 'oldObject'): Subject | undefined {
  const { metadata, data } = parsePart(configMapSchema, request[field], ['request', field]);
  const isSource = metadata.labels[sourceLabel] === 'true';
  const isScope = metadata.labels[scopeLabel] === 'true';
  if (metadata.deletionTimestamp || !(isSource || isScope || tuningKey in data)) return undefined;
  const namespace = metadata.namespace || request.namespace;
  const name = metadata.name || request.name;
  if (isScope) return { form: 'scope', envelope: { namespace, name, findings: [] }, data };
  const envelope = envelopeOf({ ...metadata, namespace, name, data });
  // Nothing may stand in the way of a rollback.
  if (isSource) return isControllers(envelope) ? undefined : { form: 'source', envelope };
  // NodePools say which pools it serves, and we do not read those.
  return { form: 'admin', envelope: { namespace, name, text: envelope.text, ignore: envelope.ignore, findings: [] } };
}

/** A copy has the labels too, but not the name that follows from its cluster and its pool. */
function isControllers({ isGenerated, name, cluster = '', pool = '' }: Envelope): boolean {
  return isGenerated === true && name === sourceDraft({ cluster, generator: undefined }, pool, []).name;
}

/** Gaining the label ships a text that was not shipped before, so that counts as a change. */
function isUnchanged(before: Subject, after: Subject): boolean {
  if (after.form === 'scope') return before.form === 'scope' && isEqual(before.data, after.data);
  if (before.envelope.text !== after.envelope.text) return false;
  if (after.form === 'source' && before.envelope.isGenerated !== after.envelope.isGenerated) return false;
  return after.form === 'admin' || (before.form === 'source' && before.envelope.pool === after.envelope.pool);
}
