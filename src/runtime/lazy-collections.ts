/**
 * For what each of thousands of clusters has, and is nearly always empty. V8 gives even an empty Map or Set a table,
 * which makes it six times as large as one of these. An iteration may miss what is added during it.
 */

export class LazyMap<K, V> {
  #map: Map<K, V> | undefined;

  get(key: K): V | undefined {
    return this.#map?.get(key);
  }

  set(key: K, value: V): void {
    (this.#map ??= new Map()).set(key, value);
  }

  delete(key: K): void {
    if (this.#map?.delete(key) && this.#map.size === 0) this.clear();
  }

  clear(): void {
    this.#map = undefined;
  }

  [Symbol.iterator](): Iterator<[K, V]> {
    return (this.#map ?? [])[Symbol.iterator]();
  }
}

export class LazySet<T> {
  #set: Set<T> | undefined;

  get size(): number {
    return this.#set?.size ?? 0;
  }

  add(item: T): void {
    (this.#set ??= new Set()).add(item);
  }

  /** Returns whether it had the item. */
  delete(item: T): boolean {
    if (!this.#set?.delete(item)) return false;
    if (this.#set.size === 0) this.#set = undefined;
    return true;
  }

  [Symbol.iterator](): Iterator<T> {
    return (this.#set ?? [])[Symbol.iterator]();
  }
}
