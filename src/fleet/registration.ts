import pickBy from 'lodash/pickBy.js';
import { z } from 'zod';
import { annotationPrefix } from '../api/names.js';
import type { StringMap } from '../api/tuned.js';
import type { InformerGroup } from '../kube/informer-group.js';
import { metadataSchema, parseReply, stringMap, type Versioned } from '../kube/resource.js';

/** An object that registers a cluster, as far as we keep it. */
export interface Registrant extends Versioned {
  readonly labels: StringMap;
  /** Only those under our prefix. Others can hold a whole Secret, as `last-applied-configuration` does. */
  readonly annotations: StringMap;
}

export type KubeconfigLookup =
  | { readonly state: 'found'; readonly text: string; readonly place: string }
  | { readonly state: 'missing'; readonly why: string }
  /** It is being fetched. */
  | { readonly state: 'pending' };

/** What one kind of discovery knows about one cluster. */
export interface Registration {
  readonly apiVersion: string;
  readonly kind: string;
  readonly object: Registrant;
  /** The labels that shards select by. */
  readonly labels: StringMap;
  readonly kubeconfig: KubeconfigLookup;
  readonly hostedCluster?: string;
  /** A host name in the kubeconfig that resolves only elsewhere, and the one to use here. */
  readonly rehost?: { readonly from: string; readonly to: string };
  /** The Node Tuning Operator's own bridge writes to this cluster, or may. */
  readonly hasOtherBridge: boolean;
}

export interface DiscovererOptions {
  readonly caches: InformerGroup;
  /** Absent for all namespaces. */
  readonly namespace: string | undefined;
  /** What `find` returns for this cluster may have changed. */
  readonly onChange: (namespace: string, name: string) => void;
}

/** One kind of discovery. It adds a fixed number of watches to the caches, whatever the size of the fleet. */
export interface Discoverer {
  find(key: string): Registration | undefined;
}

export interface KubeconfigSecret extends Registrant {
  /** Still in base64. */
  readonly data: StringMap;
}

const secretSchema = z.object({ metadata: metadataSchema, data: stringMap });

export function registrantOf({
  namespace,
  name,
  uid,
  resourceVersion,
  labels,
  annotations,
}: z.infer<typeof metadataSchema>): Registrant {
  const ours = pickBy(annotations, (_, key) => key.startsWith(annotationPrefix));
  return { namespace, name, uid, resourceVersion, labels, annotations: ours };
}

export function decodeSecret(raw: unknown): KubeconfigSecret {
  const { metadata, data } = parseReply(secretSchema, raw);
  return { ...registrantOf(metadata), data };
}

/** The key that the registrant's annotation names, else the usual ones. */
export function keysFor(registrant: Registrant, usual: readonly string[]): readonly string[] {
  const named = registrant.annotations[`${annotationPrefix}kubeconfig-key`];
  return named === undefined ? usual : [named];
}

export function lookUp(secret: KubeconfigSecret, keys: readonly string[]): KubeconfigLookup {
  const key = keys.find((candidate) => Object.hasOwn(secret.data, candidate));
  if (key !== undefined) {
    const text = Buffer.from(secret.data[key] ?? '', 'base64').toString();
    return { state: 'found', text, place: `the key "${key}" of the Secret ${secret.name}` };
  }
  const quoted = keys.map((one) => JSON.stringify(one.slice(0, 253))).join(', ');
  const fix = `add it, or name the right one in the annotation ${annotationPrefix}kubeconfig-key`;
  return {
    state: 'missing',
    why: `the Secret ${secret.name} has no key ${keys.length > 1 ? 'among ' : ''}${quoted}; ${fix}`,
  };
}

/** Adapts a handler of names to the changes of a cache. */
export function byName<T extends Versioned>(
  handle: (namespace: string, name: string) => void,
): (before: T | undefined, after: T | undefined) => void {
  return (before, after) => {
    const object = after ?? before;
    if (object !== undefined) handle(object.namespace, object.name);
  };
}
