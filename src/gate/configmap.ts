import isEqual from 'lodash/isEqual.js';
import isMatch from 'lodash/isMatch.js';
import { z } from 'zod';
import {
  type Clearance,
  clearanceKey,
  clearanceLabelsOf,
  clearanceNameOf,
  clearanceSchema,
  parseClearance,
  podUidLabel,
} from '../api/gate.js';
import { managedByLabel } from '../api/names.js';
import { isSameData, keepUnknownFields } from '../api/stored.js';
import { type Collection, metadataSchema, parseReply, stringMap, type Versioned, versionOf } from '../kube/resource.js';

/** What is kept of a pod's ConfigMap. */
export interface PodConfigMap extends Versioned {
  /** As its label has it. */
  readonly podUid: string;
  /** Or why it cannot be read. */
  readonly clearance: Clearance | string;
  /** The clearance as it is stored, with any fields of a later release. */
  readonly json: string;
  /** It has our labels, its pod as its one owner, and no other data. */
  readonly isIntact: boolean;
  readonly isImmutable: boolean;
}

const ownerSchema = z.object({ uid: z.string(), controller: z.boolean().optional() });
const podConfigMapSchema = z.object({
  metadata: metadataSchema.extend({ ownerReferences: z.array(ownerSchema).optional() }),
  data: stringMap,
  binaryData: stringMap,
  immutable: z.boolean().optional(),
});

function decodeConfigMap(raw: unknown): PodConfigMap {
  const { metadata, data, binaryData, immutable = false } = parseReply(podConfigMapSchema, raw);
  const { labels, ownerReferences } = metadata;
  const podUid = labels[podUidLabel] ?? '';
  return {
    ...versionOf(metadata),
    podUid,
    clearance: parseClearance(data[clearanceKey]),
    json: data[clearanceKey] ?? '',
    isIntact:
      isMatch(labels, clearanceLabelsOf(podUid)) &&
      isEqual(ownerReferences, [{ uid: podUid, controller: true }]) &&
      isEqual(Object.keys({ ...data, ...binaryData }), [clearanceKey]),
    isImmutable: immutable,
  };
}

/** Those of one pod, or of all. */
export function configMapsIn(namespace: string | undefined, podUid?: string): Collection<PodConfigMap> {
  const labelSelector = `${managedByLabel}=tunebridge,${podUidLabel}${podUid === undefined ? '' : `=${podUid}`}`;
  return { resource: { apiVersion: 'v1', plural: 'configmaps', decode: decodeConfigMap }, namespace, labelSelector };
}

export function holds(stored: PodConfigMap | undefined, clearance: Clearance): boolean {
  return stored?.isIntact === true && typeof stored.clearance !== 'string' && isSameData(stored.clearance, clearance);
}

/** What to write in place of `present`. Of a clearance that can be read, it keeps the fields that we do not know. */
export function configMapOf(
  { name, uid }: Versioned,
  clearance: Clearance,
  present?: PodConfigMap,
): { readonly metadata: { readonly name: string }; readonly [field: string]: unknown } {
  const stored: unknown = typeof present?.clearance === 'object' ? JSON.parse(present.json) : undefined;
  const json = JSON.stringify(keepUnknownFields(clearanceSchema, stored, clearance, ['tuned', 'reason']));
  const metadata = {
    name: clearanceNameOf(uid),
    labels: clearanceLabelsOf(uid),
    ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }],
  };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [clearanceKey]: json } };
}
