import { hash } from 'node:crypto';

/** Gives one value for equal texts, for as long as anybody holds it. */
export class Interner<T extends object> {
  readonly #known = new Map<string, WeakRef<T>>();
  readonly #unused = new FinalizationRegistry<string>((key) => {
    if (this.#known.get(key)?.deref() === undefined) this.#known.delete(key);
  });

  find(text: string): T | undefined {
    return this.#known.get(keyOfText(text))?.deref();
  }

  get(text: string, make: () => T): T {
    const key = keyOfText(text);
    const known = this.#known.get(key)?.deref();
    if (known !== undefined) return known;
    const value = make();
    this.#known.set(key, new WeakRef(value));
    this.#unused.register(value, key);
    return value;
  }
}

function keyOfText(text: string): string {
  return hash('sha256', text, 'base64');
}

/** Remembers a pure function's result for as long as its argument lives. */
export function perObject<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const results = new WeakMap<K, { readonly value: V }>();
  return (key) => {
    const result = results.get(key) ?? { value: compute(key) };
    results.set(key, result);
    return result.value;
  };
}
