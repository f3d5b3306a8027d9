import { isNewer, keyOf, type Versioned } from './resource.js';

export type ChangeHandler<T> = (before: T | undefined, after: T | undefined) => void;

/**
 * The objects of one collection as last heard of. News comes from lists, from the watch and from
 * the replies to our own writes, in any order, and an object never goes back to an older version.
 */
export class Store<T extends Versioned> {
  readonly #items = new Map<string, T>();
  readonly #onChange: ChangeHandler<T>;
  /** The last versions of objects that we deleted before the watch had told of those versions. */
  readonly #buried = new Map<string, string>();
  /** How far the list and the watch have come. */
  resourceVersion = '';

  constructor(onChange: ChangeHandler<T>) {
    this.#onChange = onChange;
  }

  get(key: string): T | undefined {
    return this.#items.get(key);
  }

  values(): IterableIterator<T> {
    return this.#items.values();
  }

  /** A list is the whole truth, even where its versions are older: the server may have been restored. */
  listed(items: readonly T[], resourceVersion: string): void {
    this.resourceVersion = resourceVersion;
    this.#buried.clear();
    const gone = new Set(this.#items.keys());
    for (const item of items) {
      const key = keyOf(item);
      gone.delete(key);
      const known = this.#items.get(key);
      if (known?.resourceVersion !== item.resourceVersion || known.uid !== item.uid) this.#set(key, item);
    }
    for (const key of gone) this.#set(key, undefined);
  }

  /** `decode` gives the object, or `undefined` if it is gone. It is not called for the echo of our own write. */
  watched(key: string, resourceVersion: string, decode: () => T | undefined): void {
    const known = this.#items.get(key)?.resourceVersion ?? this.#buried.get(key);
    if (known === undefined || isNewer(resourceVersion, known)) {
      this.#buried.delete(key);
      this.#set(key, decode());
    }
    this.resourceVersion = resourceVersion;
  }

  written(item: T): void {
    const known = this.#items.get(keyOf(item));
    const isNews = [this.resourceVersion, known?.resourceVersion ?? ''].every((v) => isNewer(item.resourceVersion, v));
    if (isNews) this.#set(keyOf(item), item);
  }

  /** An object with finalizers outlives its delete; the watch then brings it back, marked as terminating. */
  deleted(item: T): void {
    const key = keyOf(item);
    if (this.#items.get(key) !== item) return;
    if (isNewer(item.resourceVersion, this.resourceVersion)) this.#buried.set(key, item.resourceVersion);
    this.#set(key, undefined);
  }

  #set(key: string, item: T | undefined): void {
    const before = this.#items.get(key);
    if (item === undefined) this.#items.delete(key);
    else this.#items.set(key, item);
    if (before !== item) this.#onChange(before, item);
  }
}
