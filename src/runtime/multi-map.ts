const nothing: ReadonlySet<never> = new Set();

/** An index from a key to a set of values. A key with no values takes no room. */
export class MultiMap<K, V> {
  readonly #sets = new Map<K, Set<V>>();

  get(key: K): ReadonlySet<V> {
    return this.#sets.get(key) ?? nothing;
  }

  keys(): Iterable<K> {
    return this.#sets.keys();
  }

  add(key: K, value: V): void {
    this.#sets.set(key, (this.#sets.get(key) ?? new Set<V>()).add(value));
  }

  delete(key: K, value: V): void {
    const values = this.#sets.get(key);
    values?.delete(value);
    if (values?.size === 0) this.#sets.delete(key);
  }

  /** Refiles a value whose key has changed. `undefined` is no key. */
  move(value: V, from: K | undefined, to: K | undefined): void {
    if (from !== undefined) this.delete(from, value);
    if (to !== undefined) this.add(to, value);
  }
}

/** As lodash's `groupBy`, but into a map, so that no user's text becomes the name of a property. */
export function grouped<K, T>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.get(key)?.push(item) === undefined) groups.set(key, [item]);
  }
  return groups;
}
