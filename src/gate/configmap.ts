import isEqual from 'lodash/isEqual.js';
import isMatch from 'lodash/isMatch.js';
import { z } from 'zod';
import {
  type Clearance,
  clearanceKey,
  clearanceLabelsOf,
  clearanceNameOf,
  parseClearance,
  podUidLabel,
} from '../api/gate.js';
import { managedByLabel } from '../api/names.js';
import { isSameData } from '../api/stored.js';
import { type Collection, metadataSchema, parseReply, stringMap, type Versioned } from '../kube/resource.js';

/** What is kept of a pod's ConfigMap. */
export interface Stored extends Versioned {
  /** As its label has it. */
  readonly podUid: string;
  /** Or why it cannot be read. */
  readonly clearance: Clearance | string;
  /** It has our labels, its pod as its one owner, and no other data. */
  readonly isIntact: boolean;
  readonly isImmutable: boolean;
}

const ownerSchema = z.object({ uid: z.string(), controller: z.boolean().optional() });
const configMapSchema = z.object({
  metadata: metadataSchema.extend({ ownerReferences: z.array(ownerSchema).optional() }),
  data: stringMap,
  binaryData: stringMap,
  immutable: z.boolean().optional(),
});

function decode(raw: unknown): Stored {
  const { metadata, data, binaryData, immutable = false } = parseReply(configMapSchema, raw);
  const { namespace, name, uid, resourceVersion, labels, ownerReferences } = metadata;
  const podUid = labels[podUidLabel] ?? '';
  return {
    namespace,
    name,
    uid,
    resourceVersion,
    podUid,
    clearance: parseClearance(data[clearanceKey]),
    isIntact:
      isMatch(labels, clearanceLabelsOf(podUid)) &&
      isEqual(ownerReferences, [{ uid: podUid, controller: true }]) &&
      isEqual(Object.keys({ ...data, ...binaryData }), [clearanceKey]),
    isImmutable: immutable,
  };
}

/** Those of one pod, or of all. */
export function configMapsIn(namespace: string | undefined, podUid?: string): Collection<Stored> {
  const labelSelector = `${managedByLabel}=tunebridge,${podUidLabel}${podUid === undefined ? '' : `=${podUid}`}`;
  return { resource: { apiVersion: 'v1', plural: 'configmaps', decode }, namespace, labelSelector };
}

export function holds(stored: Stored | undefined, clearance: Clearance): boolean {
  return stored?.isIntact === true && typeof stored.clearance !== 'string' && isSameData(stored.clearance, clearance);
}

export function configMapOf(
  { name, uid }: Versioned,
  clearance: Clearance,
): { readonly metadata: { readonly name: string } } {
  const metadata = {
    name: clearanceNameOf(uid),
    labels: clearanceLabelsOf(uid),
    ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }],
  };
  const configMap = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata,
    data: { [clearanceKey]: JSON.stringify(clearance) },
  };
  return configMap;
}
