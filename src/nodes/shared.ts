/** What one text has been parsed to. Records count as large as their JSON, in which a shared value takes no room. */
export interface Shared<T> {
  readonly value: T;
}

/** Whoever owns a hosted cluster decides how many different texts its nodes have. */
const maxCharacters = 2 ** 20;
const overhead = 200;

/** Parses a text once for all the nodes that say it, and keeps the result for as long as any record does. */
export class SharedTexts<T> {
  readonly #parse: (text: string) => T;
  readonly #known = new Map<string, WeakRef<Shared<T>>>();
  #characters = 0;
  readonly #unused = new FinalizationRegistry<string>((text) => {
    this.#characters -= text.length + overhead;
    if (this.#known.get(text)?.deref() === undefined) this.#known.delete(text);
  });

  constructor(parse: (text: string) => T) {
    this.#parse = parse;
  }

  /** `undefined` for a new text that there is no room for. */
  get(text: string): Shared<T> | undefined {
    const known = this.#known.get(text)?.deref();
    if (known !== undefined || this.#characters + text.length + overhead > maxCharacters) return known;
    const shared = { value: this.#parse(text), toJSON };
    this.#characters += text.length + overhead;
    this.#known.set(text, new WeakRef(shared));
    this.#unused.register(shared, text);
    return shared;
  }
}

function toJSON(): undefined {
  return undefined;
}
