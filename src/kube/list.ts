import type { KubeClient } from './client.js';
import { ApiError, asApiError, Cut } from './errors.js';
import type { Collection } from './resource.js';

const firstPageSize = 500;
/** A server that never stops offering another page is given up on. */
const maxPages = 10_000;

/** A bound on what an untrusted server can make us hold. */
export interface Capacity<T> {
  readonly maxBytes: number;
  bytesOf(item: T): number;
}

/** One consistent, complete list. Any failure on any page fails the whole, so a part is never taken for all. */
export async function list<T>(
  client: KubeClient,
  collection: Collection<T>,
  { signal, capacity }: { readonly signal?: AbortSignal; readonly capacity?: Capacity<T> } = {},
): Promise<{ readonly items: readonly T[]; readonly resourceVersion: string }> {
  const items: T[] = [];
  let bytes = 0;
  let pageSize = firstPageSize;
  let next: string | undefined;
  for (let pages = 0; pages < maxPages; pages++) {
    const page = await client.page(collection, pageSize, next, signal).catch((error: unknown) => {
      const isTooMuch = error instanceof Cut || asApiError(error).kind === 'too-large';
      if (isTooMuch && pageSize > 1) return undefined;
      throw error;
    });
    if (page === undefined) {
      pageSize = Math.ceil(pageSize / 25);
      continue;
    }
    for (const raw of page.items) {
      const item = collection.resource.decode(raw);
      if (item === undefined) continue;
      items.push(item);
      bytes += capacity?.bytesOf(item) ?? 0;
      checkCapacity(collection, capacity, bytes);
    }
    if (page.next === undefined) return { items, resourceVersion: page.resourceVersion };
    next = page.next;
  }
  throw new ApiError('too-large', `the list of ${collection.resource.plural} has more than ${maxPages} pages`);
}

export function checkCapacity<T>(collection: Collection<T>, capacity: Capacity<T> | undefined, bytes: number): void {
  if (capacity === undefined || bytes <= capacity.maxBytes) return;
  const limit = `${capacity.maxBytes / 2 ** 20} MiB`;
  throw new ApiError('too-large', `the ${collection.resource.plural} take more than the limit of ${limit} to hold`);
}
