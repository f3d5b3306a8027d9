import { LazyMap } from '../runtime/lazy-collections.js';
import { MultiMap } from '../runtime/multi-map.js';
import { isNewer, keyOf, type Versioned } from './resource.js';

export type ChangeHandler<T> = (before: T | undefined, after: T | undefined) => void;

export type Index<T> = Pick<MultiMap<string, T>, 'get'>;

/** For a handler that cares which object has changed, and not how. It gets the latest version. */
export function onLatest<T>(handle: (item: T) => void): ChangeHandler<T> {
  return (before, after) => {
    const item = after ?? before;
    if (item !== undefined) handle(item);
  };
}

/** For a handler that maps an object to keys, which a change may move. It gets the old version and the new. */
export function onEach<T>(handle: (item: T) => void): ChangeHandler<T> {
  return (before, after) => {
    if (before !== undefined) handle(before);
    if (after !== undefined) handle(after);
  };
}

/**
 * The objects of one collection as last heard of. News comes from lists, from the watch and from
 * the replies to our own writes, in any order, and an object never goes back to an older version.
 */
export class Store<T extends Versioned> {
  readonly #items = new Map<string, T>();
  #onChange: ChangeHandler<T>;
  /** The last versions of objects that we deleted before the watch had told of those versions. */
  readonly #buried = new LazyMap<string, string>();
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

  /** Files each object under its key, if it has one, before anyone hears of a change. Call it while the store is empty. */
  index(keyFor: (item: T) => string | undefined): Index<T> {
    const index = new MultiMap<string, T>();
    const tell = this.#onChange;
    this.#onChange = (before, after) => {
      if (before !== undefined) index.move(before, keyFor(before), undefined);
      if (after !== undefined) index.move(after, undefined, keyFor(after));
      tell(before, after);
    };
    return index;
  }

  /** A list is the whole truth, even where its versions are older: the server may have been restored. */
  listed(items: readonly T[], resourceVersion: string): void {
    Array.from(this.listing(items, resourceVersion));
  }

  /** As `listed`, in one step for each change. */
  *listing(items: readonly T[], resourceVersion: string): Generator<void> {
    this.resourceVersion = resourceVersion;
    this.#buried.clear();
    const gone = new Set(this.#items.keys());
    for (const item of items) {
      const key = keyOf(item);
      gone.delete(key);
      const known = this.#items.get(key);
      if (known?.resourceVersion !== item.resourceVersion || known.uid !== item.uid) yield this.#set(key, item);
    }
    for (const key of gone) yield this.#set(key, undefined);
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

  /** For a preview: files an object that no server has, or takes one for gone. */
  assume(key: string, item: T | undefined): void {
    this.#set(key, item);
  }

  #set(key: string, item: T | undefined): void {
    const before = this.#items.get(key);
    if (item === undefined) this.#items.delete(key);
    else this.#items.set(key, item);
    if (before !== item) this.#onChange(before, item);
  }
}
