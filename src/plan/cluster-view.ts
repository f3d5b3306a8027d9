import { hashIn, poolHash } from '../source/hosted-name.js';
import type { Source } from '../source/source.js';
import type { Plan, PresentTuned } from './model.js';
import { plan } from './plan.js';

/** A source as one cluster sees it. */
export interface AddressedSource {
  readonly source: Source;
  /** It is narrowed to a cluster that nobody knows, and cannot be read. */
  readonly misdirected: boolean;
}

/**
 * By key, the readable sources that are narrowed to a cluster that nobody knows. They matter only to a cluster that would
 * lose something, and a fleet in one namespace may leave hundreds, so its clusters share them.
 */
export interface Strays {
  keys(): Iterable<string>;
  get(key: string): Iterable<Source>;
}

interface Part {
  readonly sources: Set<AddressedSource>;
  readonly present: Set<PresentTuned>;
}

/** The key of objects that are in no pool, and of sources that name none. */
const noPool = '';

export function keyOfTuned(name: string): string {
  return hashIn(name) ?? noPool;
}

export function keyOfPool({ reading }: Source): string {
  return reading.pool === undefined ? noPool : poolHash(reading.pool);
}

/**
 * One cluster's sources and Tuneds, filed by pool hash. Only objects with the same hash can compete for
 * a name, so each part is planned alone, and an edit costs the same however many pools there are.
 */
export class ClusterView {
  /** It is the Node Tuning Operator that writes. */
  readonly isNto: boolean;
  readonly #targetNamespace: string;
  readonly #parts = new Map<string, Part>();
  readonly #sources = new Map<string, AddressedSource>();
  readonly #generated = new Set<Source>();
  readonly #unreadable = new Set<AddressedSource>();
  /** Parts whose last plan had a claim from a source that may lie in another part. */
  readonly #claimed = new Set<string>();
  /** Parts whose last plan would update or delete. */
  readonly #changing = new Set<string>();
  #strays: Strays | undefined;

  constructor(targetNamespace: string, isNto = false) {
    this.isNto = isNto;
    this.#targetNamespace = targetNamespace;
  }

  keys(): string[] {
    return [...this.#parts.keys()];
  }

  /** The sources of one part, or of all. */
  sources(key?: string): AddressedSource[] {
    return [...(key === undefined ? this.#sources.values() : (this.#parts.get(key)?.sources ?? []))];
  }

  strayKeys(): string[] {
    return [...(this.#strays?.keys() ?? [])];
  }

  /** Of one part, or of all. */
  strays(key?: string): Source[] {
    return (key === undefined ? this.strayKeys() : [key]).flatMap((one) => [...(this.#strays?.get(one) ?? [])]);
  }

  /** All that may be meant for the cluster, of one part or of all. */
  possibleSources(key?: string): Source[] {
    return [...this.sources(key).map(({ source }) => source), ...this.strays(key)];
  }

  generatedSources(): Source[] {
    return [...this.#generated];
  }

  present(key: string): PresentTuned[] {
    return [...(this.#parts.get(key)?.present ?? [])];
  }

  get hasSources(): boolean {
    return this.#sources.size > 0;
  }

  get hasGenerated(): boolean {
    return this.#generated.size > 0;
  }

  /** Whether a source of one part, or of any, is still being parsed. */
  isParsing(key?: string): boolean {
    const sources = key === undefined ? [...this.#unreadable] : this.sources(key);
    return sources.some(({ source }) => source.reading.state === 'unread');
  }

  /** Returns the keys whose plans may have changed. */
  setSource(name: string, after: AddressedSource | undefined): string[] {
    const before = this.#sources.get(name);
    const touched: string[] = [];
    if (before !== undefined) {
      this.#sources.delete(name);
      this.#generated.delete(before.source);
      if (this.#unreadable.delete(before)) touched.push(...this.#claimed);
      touched.push(this.#edit(keyOfPool(before.source), (part) => part.sources.delete(before)));
    }
    if (after !== undefined) {
      this.#sources.set(name, after);
      if (after.source.isGenerated) this.#generated.add(after.source);
      if (after.source.reading.state !== 'read') this.#unreadable.add(after);
      touched.push(this.#edit(keyOfPool(after.source), (part) => part.sources.add(after)));
    }
    return touched;
  }

  /** Returns those of the keys with new strays whose plans may have changed. */
  setStrays(strays: Strays, changed: readonly string[]): string[] {
    this.#strays = strays;
    return changed.filter((key) => this.#changing.has(key));
  }

  /** Returns the key whose plan may have changed. */
  setPresent(before: PresentTuned | undefined, after: PresentTuned | undefined): string {
    return this.#edit(keyOfTuned((after ?? before)?.name ?? ''), (part) => {
      if (before !== undefined) part.present.delete(before);
      if (after !== undefined) part.present.add(after);
    });
  }

  planAll(): Plan {
    return this.#plan(this.#sources.values(), [...this.#parts.values()], () => this.strays());
  }

  /** The share of `planAll` that falls to one key. */
  plan(key: string): Plan {
    const part = this.#parts.get(key);
    const addressed = new Set([...(part?.sources ?? []), ...this.#unreadable]);
    const alone = this.#plan(addressed, part ? [part] : [], () => this.strays(key));
    if (alone.changes.some(({ verb }) => verb !== 'create')) this.#changing.add(key);
    else this.#changing.delete(key);
    if (alone.claims.size === 0) {
      this.#claimed.delete(key);
      return alone;
    }
    // Seen alone, an unreadable source claims more than it must: its own objects may be in another part.
    this.#claimed.add(key);
    return { ...alone, claims: this.planAll().claims };
  }

  #plan(addressed: Iterable<AddressedSource>, parts: readonly Part[], strays: () => Source[]): Plan {
    const sources: Source[] = [];
    const misdirected: Source[] = [];
    for (const one of addressed) (one.misdirected ? misdirected : sources).push(one.source);
    const present = parts.flatMap((part) => [...part.present]);
    const input = { sources, misdirected, present, targetNamespace: this.#targetNamespace, isNto: this.isNto };
    const first = plan(input);
    const more = first.changes.some(({ verb }) => verb === 'delete') ? strays() : [];
    return more.length === 0 ? first : plan({ ...input, misdirected: [...misdirected, ...more] });
  }

  #edit(key: string, edit: (part: Part) => void): string {
    const part = this.#parts.get(key) ?? { sources: new Set(), present: new Set() };
    edit(part);
    if (part.sources.size + part.present.size === 0) this.#parts.delete(key);
    else this.#parts.set(key, part);
    return key;
  }
}
