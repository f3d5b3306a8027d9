import { z } from 'zod';
import { ApiError } from './errors.js';

/** A kind of object, and the small part of it that its user keeps. */
export interface Resource<T> {
  /** `v1`, or `group/version`. */
  readonly apiVersion: string;
  readonly plural: string;
  /** Ask the server for metadata alone. */
  readonly metadataOnly?: boolean;
  /** Returns `undefined` for an object that is of no interest. */
  decode(raw: unknown): T | undefined;
}

/** The objects of one resource that a list or a watch covers. */
export interface Collection<T> {
  readonly resource: Resource<T>;
  /** Left out for all namespaces, and for a cluster-scoped resource. */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface Versioned {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
}

const none = Object.freeze({});
export const stringMap = z
  .record(z.string(), z.string())
  .nullish()
  .transform((map): Readonly<Record<string, string>> => map ?? none);

export const metadataSchema = z.object({
  namespace: z.string().default(''),
  name: z.string(),
  uid: z.string(),
  resourceVersion: z.string(),
  labels: stringMap,
  annotations: stringMap,
  deletionTimestamp: z.string().nullish(),
});

export const configMapSchema = z.object({ metadata: metadataSchema, data: stringMap });

/** Parses part of a reply. The error names a field and never a value. */
export function parseReply<T>(schema: z.ZodType<T>, raw: unknown): T {
  const parsed = schema.safeParse(raw);
  if (parsed.success) return parsed.data;
  throw new ApiError('server', `the reply has no valid "${parsed.error.issues[0]?.path.join('.')}"`);
}

export function keyOf(object: { readonly namespace: string; readonly name: string }): string {
  return object.namespace === '' ? object.name : `${object.namespace}/${object.name}`;
}

export function pathOf({ resource, namespace }: Collection<unknown>, name?: string): string {
  const group = resource.apiVersion.includes('/') ? 'apis' : 'api';
  const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  const object = name === undefined ? '' : `/${encodeURIComponent(name)}`;
  return `/${group}/${resource.apiVersion}${scope}/${resource.plural}${object}`;
}

export function queryOf(collection: Collection<unknown>, parameters: Readonly<Record<string, string>>): string {
  const query = new URLSearchParams(parameters);
  if (collection.labelSelector) query.set('labelSelector', collection.labelSelector);
  if (collection.fieldSelector) query.set('fieldSelector', collection.fieldSelector);
  return `${pathOf(collection)}?${query.toString()}`;
}

/** Whether one resourceVersion of a resource is known to come after another. They are decimal counters. */
export function isNewer(version: string, than: string): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}
