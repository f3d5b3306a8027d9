import type { Problem } from '../api/problem.js';
import type { ClusterView } from '../plan/cluster-view.js';
import { type Change, keyOfSource } from '../plan/model.js';
import { isSameIntent } from '../plan/wanted.js';
import type { Clock } from '../runtime/clock.js';
import type { Logger } from '../runtime/logger.js';
import { placeOfChange } from './failures.js';
import type { Hold, Pass } from './hold.js';
import type { PruneGate } from './prune-gate.js';

/** What to make of a change. `ageMs` is absent when it is first seen. */
type Describe = (change: Change, ageMs: number | undefined) => Hold;

interface Sighting {
  readonly change: Change;
  readonly sinceMs: number;
}

/** Plans as the reconciler does and writes nothing. With a gate, it leaves out the deletes that the gate would stop. */
export class Onlooker {
  readonly #view: ClusterView;
  readonly #clock: Clock;
  readonly #describe: Describe;
  readonly #gate: PruneGate | undefined;
  readonly #seen = new Map<string, ReadonlyMap<string, Sighting>>();

  constructor(view: ClusterView, clock: Clock, describe: Describe, gate?: PruneGate) {
    this.#gate = gate;
    this.#view = view;
    this.#clock = clock;
    this.#describe = describe;
  }

  async reconcile(key: string): Promise<Pass> {
    const { changes: planned, problems } = this.#view.plan(key);
    const blocked = planned.some((change) => change.verb === 'delete') ? await this.#gate?.check() : undefined;
    const changes = planned.filter((change) => blocked === undefined || change.verb !== 'delete');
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
    return { holds: [...problems.map((problem) => ({ problem })), ...holds, blocked ?? {}], undone: changes };
  }
}

/** `--dry-run`: logs each change once. */
export function logOnce(logger: Logger): Describe {
  return (change, ageMs) => {
    if (ageMs === undefined)
      logger.info({ ...fieldsOf(change), dryRun: true }, `would ${change.verb} Tuned ${change.name}`);
    return {};
  };
}

/** Observe mode: reports each difference that outlasts the time that the other bridge needs to follow an edit. */
export function reportAfter(settleMs: number): Describe {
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
