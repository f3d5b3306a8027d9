import isEqual from 'lodash/isEqual.js';
import type { Finding } from '../../api/problem.js';
import { LazyMap, LazySet } from '../../runtime/lazy-collections.js';
import { MultiMap } from '../../runtime/multi-map.js';
import type { Envelope } from '../../source/source.js';
import type { TuningReading } from '../../source/tuning.js';
import { checkAcrossPools } from '../../validate/across-pools.js';
import { Findings } from '../../validate/findings.js';
import { type Input, inputOf } from '../../validate/model.js';
import type { InputGroup } from '../../validate/pool.js';
import { inputGroupsOf } from '../../validate/validate.js';
import type { Reviewer } from './reviewer.js';

export interface ReviewsOptions {
  readonly reviewer: Reviewer;
  /** Whether the Node Tuning Operator, with its `default` Tuned, runs in a cluster of this namespace. */
  readonly isOpenShift: () => boolean;
  /** A source's findings have changed. */
  readonly onChange: (name: string) => void;
  /** `isPending` has become false. */
  readonly onSettled: () => void;
}

interface ReviewedSource {
  readonly input: Input;
  readonly state: 'read' | 'unreadable' | 'unread';
}

/** What `validate` finds in one namespace's sources. It follows their edits, and never stands in the way of their sync. */
export class Reviews {
  readonly #options: ReviewsOptions;
  readonly #sources = new Map<string, ReviewedSource>();
  readonly #byPool = new MultiMap<string, string>();
  /** The pools that are due, each with the clusters whose narrowed sources changed. `undefined` stands for all. */
  readonly #due = new LazyMap<string, Set<string | undefined>>();
  /** The latest review of each source, so that an older one that ends later is dropped. */
  readonly #latest = new LazyMap<string, InputGroup>();
  readonly #unreviewed = new LazySet<string>();
  readonly #inPool = new LazyMap<string, readonly Finding[]>();
  #acrossPools = new Map<string, readonly Finding[]>();
  readonly #begin = (): void => this.#review();

  constructor(options: ReviewsOptions) {
    this.#options = options;
  }

  /** Whether some source has not had its first review. */
  get isPending(): boolean {
    return this.#unreviewed.size > 0;
  }

  /** Until an edit has been reviewed, these are of the text before it. */
  findingsOf(name: string): Finding[] {
    if (this.#sources.get(name)?.state === 'unreadable') return [];
    return [...(this.#inPool.get(name) ?? []), ...(this.#acrossPools.get(name) ?? [])];
  }

  /** `tuning` is absent while the text is being parsed. */
  set(envelope: Envelope, tuning: TuningReading | undefined): void {
    const input = inputOf(envelope, tuning ?? { state: 'read', manifests: [], findings: [] });
    const state = envelope.text === undefined ? 'unreadable' : (tuning?.state ?? 'unread');
    if (!this.#sources.has(envelope.name) && envelope.pool !== undefined) this.#unreviewed.add(envelope.name);
    this.#replace(envelope.name, { input, state });
  }

  delete(name: string): void {
    if (this.#sources.has(name)) this.#replace(name, undefined);
  }

  /** Call when `isOpenShift` may have changed. */
  reviewAll(): void {
    for (const { input } of this.#sources.values()) this.#markDue(input);
  }

  /** Drops every review that is under way. */
  close(): void {
    this.#due.clear();
    this.#latest.clear();
    this.#sources.clear();
  }

  #replace(name: string, after: ReviewedSource | undefined): void {
    const before = this.#sources.get(name);
    const pool = after?.input.pools[0];
    this.#byPool.move(name, before?.input.pools[0], pool);
    this.#latest.delete(name);
    if (after === undefined) this.#sources.delete(name);
    else this.#sources.set(name, after);
    if (pool === undefined) {
      this.#inPool.delete(name);
      this.#markReviewed(name);
    }
    for (const source of [before, after]) if (source !== undefined) this.#markDue(source.input);
  }

  #markReviewed(name: string): void {
    if (this.#unreviewed.delete(name) && !this.isPending) this.#options.onSettled();
  }

  #markDue({ pools, cluster }: Input): void {
    for (const pool of pools) this.#due.set(pool, (this.#due.get(pool) ?? new Set<string | undefined>()).add(cluster));
    this.#options.reviewer.soon(this.#begin);
  }

  #review(): void {
    const isOpenShift = this.#options.isOpenShift();
    for (const [pool, clusters] of this.#due) {
      const sources = [...this.#byPool.get(pool)].flatMap((name) => this.#sources.get(name) ?? []);
      for (const group of inputGroupsOf(sources.map(({ input }) => input))) {
        if (clusters.has(undefined) || clusters.has(group.checked[0]?.cluster)) this.#reviewGroup(group, isOpenShift);
      }
    }
    this.#due.clear();
    if (isOpenShift || this.#acrossPools.size > 0) this.#compareAcrossPools(isOpenShift);
  }

  #reviewGroup(group: InputGroup, isOpenShift: boolean): void {
    const states = group.inputs.map(({ name }) => this.#sources.get(name)?.state);
    // The group is due again when that text has been parsed.
    if (states.includes('unread')) return;
    for (const { name } of group.checked) this.#latest.set(name, group);
    const current = (): Input[] => group.checked.filter(({ name }) => this.#latest.get(name) === group);
    this.#options.reviewer.run(
      { group, isOpenShift, isPartial: states.includes('unreadable') },
      () => current().length > 0,
      (found) => {
        for (const { id, name } of current()) {
          const findings = found.get(id) ?? [];
          const changed = !isEqual(this.#inPool.get(name) ?? [], findings);
          this.#latest.delete(name);
          if (findings.length === 0) this.#inPool.delete(name);
          else this.#inPool.set(name, findings);
          if (changed) this.#options.onChange(name);
          this.#markReviewed(name);
        }
      },
    );
  }

  /** Only the Node Tuning Operator minds that two pools give one profile name different texts. */
  #compareAcrossPools(isOpenShift: boolean): void {
    const inputs = isOpenShift ? [...this.#sources.values()].map(({ input }) => input) : [];
    const conflicts = [...checkAcrossPools(inputs)];
    const involved = [...new Set(conflicts.map(({ input }) => input))];
    const findings = new Findings(involved);
    for (const { input, finding } of conflicts) findings.add(input.id, finding);
    const byInput = findings.byInput();

    const before = this.#acrossPools;
    this.#acrossPools = new Map(involved.map(({ id, name }) => [name, byInput.get(id) ?? []]));
    for (const name of new Set([...before.keys(), ...this.#acrossPools.keys()])) {
      if (!isEqual(before.get(name), this.#acrossPools.get(name))) this.#options.onChange(name);
    }
  }
}
