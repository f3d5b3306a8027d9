import isEqual from 'lodash/isEqual.js';
import sortBy from 'lodash/sortBy.js';
import { isError, type Problem } from '../api/problem.js';
import type { PoolStatus } from '../api/status.js';
import type { Addressed } from '../plan/cluster-view.js';
import { keyOfSource } from '../plan/model.js';
import { type Audience, announce } from './announce.js';
import type { Pass } from './hold.js';

interface Report {
  readonly pools: readonly PoolStatus[];
  /** The sources' own. Their namespace announces them, once for all its clusters. */
  readonly sourceProblems: readonly Problem[];
  readonly problems: readonly Problem[];
}

/** How each pool of one cluster stood after its last pass. Status is made from this, so it is never ahead of a write. */
export class PoolReports {
  readonly #reports = new Map<string, Report>();
  readonly #audience: Audience;
  readonly #problemsOf: (source: string) => readonly Problem[];

  constructor(audience: Audience, problemsOf: (source: string) => readonly Problem[]) {
    this.#audience = audience;
    this.#problemsOf = problemsOf;
  }

  keys(): string[] {
    return [...this.#reports.keys()];
  }

  /** `pass` is absent when the hosted cluster could not be looked at. Returns whether the report changed. */
  file(key: string, sources: readonly Addressed[], pass: Pass | undefined): boolean {
    const before = this.#reports.get(key);
    const found = pass?.holds.flatMap((hold) => hold.problem ?? []);
    const problems =
      found === undefined ? (before?.problems ?? []) : announce(before?.problems ?? [], found, this.#audience);
    const sourceProblems = sources.flatMap(({ source }) => this.#problemsOf(source.name));
    const pools = poolsOf(sources, [...problems, ...sourceProblems], pass);
    if (pools.length + problems.length + sourceProblems.length === 0) return this.#reports.delete(key);
    const after = { pools, problems, sourceProblems };
    this.#reports.set(key, after);
    return !isEqual(before, after);
  }

  pools(): PoolStatus[] {
    return sortBy(
      [...this.#reports.values()].flatMap((report) => report.pools),
      'name',
    );
  }

  /** What the passes found is left out when it may be out of date. */
  problems(withHosted: boolean): Problem[] {
    return [...this.#reports.values()].flatMap((report) => [
      ...report.sourceProblems,
      ...(withHosted ? report.problems : []),
    ]);
  }
}

/** A key nearly always has one pool. It has two when their hashes collide. */
function poolsOf(addressed: readonly Addressed[], problems: readonly Problem[], pass: Pass | undefined): PoolStatus[] {
  const sources = addressed.filter((one) => !one.misdirected).map((one) => one.source);
  const names = new Set(sources.flatMap((source) => source.reading.pool ?? []));
  return [...names].toSorted().map((name) => {
    const own = sources.filter((source) => source.reading.pool === name);
    const keys = new Set(own.map(keyOfSource));
    const tuneds = own.flatMap(({ reading }) =>
      reading.state === 'read' ? reading.tuneds.map((tuned) => tuned.name) : [],
    );
    const failing = problems.some((problem) => isError(problem) && keys.has(problem.source ?? ''));
    const behind = pass?.undone.some((change) => change.verb !== 'delete' && own.includes(change.source));
    return {
      name,
      state: pass === undefined ? 'Unknown' : failing ? 'Degraded' : behind ? 'Syncing' : 'Synced',
      sources: own.map((source) => source.name).toSorted(),
      tuneds: new Set(tuneds).size,
    };
  });
}
