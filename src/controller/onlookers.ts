import type { Problem } from '../api/problem.js';
import type { ClusterView } from '../plan/cluster-view.js';
import { type Change, keyOfSource } from '../plan/model.js';
import { isSameIntent } from '../plan/wanted.js';
import type { Clock } from '../runtime/clock.js';
import type { Logger } from '../runtime/logger.js';
import { placeOfChange } from './failures.js';
import type { Hold, Pass } from './hold.js';

interface Sighting {
  readonly change: Change;
  readonly sinceMs: number;
}

/** Plans as the reconciler does and writes nothing. `describe` says what to make of each change, given its age. */
export class Onlooker {
  readonly #view: ClusterView;
  readonly #clock: Clock;
  readonly #describe: (change: Change, ageMs: number | undefined) => Hold;
  readonly #seen = new Map<string, ReadonlyMap<string, Sighting>>();

  constructor(view: ClusterView, clock: Clock, describe: (change: Change, ageMs: number | undefined) => Hold) {
    this.#view = view;
    this.#clock = clock;
    this.#describe = describe;
  }

  reconcile(key: string): Pass {
    const { changes, problems } = this.#view.plan(key);
    const nowMs = this.#clock.elapsedMs();
    const seen = new Map<string, Sighting>();
    const holds = changes.map((change) => {
      const last = this.#seen.get(key)?.get(change.name);
      const known = last !== undefined && isSameIntent(last.change, change) ? last : undefined;
      seen.set(change.name, known ?? { change, sinceMs: nowMs });
      return this.#describe(change, known && nowMs - known.sinceMs);
    });
    if (seen.size === 0) this.#seen.delete(key);
    else this.#seen.set(key, seen);
    return { holds: [...problems.map((problem) => ({ problem })), ...holds], undone: changes };
  }
}

/** `--dry-run`: logs each change once. */
export function logOnce(logger: Logger): (change: Change, ageMs: number | undefined) => Hold {
  return (change, ageMs) => {
    if (ageMs === undefined)
      logger.info({ ...fieldsOf(change), dryRun: true }, `would ${change.verb} Tuned ${change.name}`);
    return {};
  };
}

/** Observe mode: reports each difference that outlasts the time that the other bridge needs to follow an edit. */
export function reportAfter(settleMs: number): (change: Change, ageMs: number | undefined) => Hold {
  return (change, ageMs = 0) =>
    ageMs < settleMs ? { requeueAfterMs: settleMs - ageMs } : { problem: difference(change) };
}

export function fieldsOf(change: Change): Record<string, string | undefined> {
  return {
    verb: change.verb,
    tuned: change.name,
    source: change.verb === 'delete' ? undefined : keyOfSource(change.source),
  };
}

function difference(change: Change): Problem {
  const what = {
    create: `${change.name} is missing from the hosted cluster`,
    update: `${change.name} in the hosted cluster differs from this manifest`,
    delete: 'no source declares it, yet it is in the hosted cluster',
  }[change.verb];
  const message = `${what}; this cluster is only observed, so see the Node Tuning Operator's log, or "tunebridge diff"`;
  return {
    ...placeOfChange(change),
    severity: change.verb === 'delete' ? 'warning' : 'error',
    reason: 'ResultDiffers',
    message,
  };
}
