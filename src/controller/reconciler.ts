import { notes } from '../api/names.js';
import { type ClusterView, keyOfTuned } from '../plan/cluster-view.js';
import { awaitsHandover } from '../plan/handover.js';
import type { Change, Delete } from '../plan/model.js';
import { isLayersTuned } from '../tuned/layers/tuned.js';
import { writeProblem } from './failures.js';
import type { Hold, Pass } from './hold.js';
import type { PruneGate } from './prune-gate.js';
import type { WriteHistory } from './write-history.js';
import type { Outcome, Writer } from './writer.js';

export interface ReconcilerOptions {
  readonly view: ClusterView;
  readonly writer: Writer;
  readonly history: WriteHistory;
  readonly gate: PruneGate;
  readonly targetNamespace: string;
  /** Reasons from outside the cluster to leave a change unmade. */
  readonly restrain: (change: Change) => Hold | undefined;
  readonly onOutcome: (outcome: Outcome) => void;
}

/** One pass over one pool of one cluster: plan, write, and only then delete. */
export class Reconciler {
  readonly #options: ReconcilerOptions;

  constructor(options: ReconcilerOptions) {
    this.#options = options;
  }

  async reconcile(key: string): Promise<Pass> {
    const { view, history, gate } = this.#options;
    const { changes, problems } = view.plan(key);
    const inPool = (name: string): boolean => keyOfTuned(name) === key;
    const deletes = changes.filter((change) => change.verb === 'delete');
    const writes = changes.filter((change) => change.verb !== 'delete');
    history.keepRefusals(inPool, writes);
    gate.track(key, deletes);

    const held = await this.#apply(writes);
    if (deletes.length > 0) for (const entry of await this.#prune(key, deletes, [...held.keys()])) held.set(...entry);
    return {
      holds: [...problems.map((problem) => ({ problem })), ...held.values(), ...history.fights(inPool)],
      undone: [...held.keys()],
      wrote: held.size < changes.length,
    };
  }

  async #prune(key: string, deletes: readonly Delete[], unwritten: readonly Change[]): Promise<Map<Change, Hold>> {
    const { view, gate } = this.#options;
    // Layers are never renamed or briefly absent, and to remove them may be a rollback.
    const waitFor = (change: Delete): Hold | undefined =>
      isLayersTuned(change.present)
        ? undefined
        : (gate.delayOn(key, change) ?? awaitingSuccessor(change, unwritten, view));
    const { held, free } = sift(deletes, (change) => waitFor(change) ?? this.#holdOn(change));
    if (free.length === 0) return held;

    const blocked = await gate.check();
    // A source may have come back while we waited. Its event runs this key again.
    const stale = new Set(view.plan(key).changes.map((change) => change.verb === 'delete' && change.present));
    const cleared = sift(free, (change) => blocked ?? (stale.has(change.present) ? undefined : {}));
    return new Map([...held, ...cleared.held, ...(await this.#apply(cleared.free))]);
  }

  /** Returns the changes that were not made. */
  async #apply(changes: readonly Change[]): Promise<Map<Change, Hold>> {
    const { writer, onOutcome } = this.#options;
    const { held, free } = sift(changes, (change) => this.#holdOn(change));
    for (const outcome of await writer.apply(free)) {
      onOutcome(outcome);
      const hold = this.#judge(outcome);
      if (hold !== undefined) held.set(outcome.change, hold);
    }
    return held;
  }

  #holdOn(change: Change): Hold | undefined {
    const { view, restrain, history } = this.#options;
    // If the other Tuned cannot be written, its own pool says why.
    return restrain(change) ?? history.holdOn(change) ?? (awaitsHandover(change, view) ? { retry: true } : undefined);
  }

  #judge(outcome: Outcome): Hold | undefined {
    const { history, targetNamespace } = this.#options;
    const { change } = outcome;
    if (outcome.state !== 'failed') {
      if (outcome.state === 'untried') return { retry: true };
      history.attempted(change);
      return undefined;
    }
    const { error } = outcome;
    if (error.kind === 'cancelled') return { retry: true };
    if (error.kind === 'conflict' || (error.kind === 'not-found' && error.missing === 'tuneds')) {
      // Someone wrote first. The watch is about to say what.
      history.attempted(change);
      return { retry: true };
    }
    const problem = writeProblem(change, error, targetNamespace);
    if (problem.reason !== 'TunedRefused') return { problem, retry: true };
    history.refused(change, problem);
    return { problem };
  }
}

function sift<C extends Change>(
  changes: readonly C[],
  holdOn: (change: C) => Hold | undefined,
): { held: Map<Change, Hold>; free: C[] } {
  const held = new Map<Change, Hold>();
  const free: C[] = [];
  for (const change of changes) {
    const hold = holdOn(change);
    if (hold === undefined) free.push(change);
    else held.set(change, hold);
  }
  return { held, free };
}

/** A renamed Tuned is a create and a delete. If the create failed, the old object is the last good version. */
function awaitingSuccessor(
  { name, present }: Delete,
  unwritten: readonly Change[],
  view: ClusterView,
): Hold | undefined {
  const noted = present.annotations[notes.source];
  // A source that was renamed leaves its old name in the note.
  const author = noted !== undefined && view.keyOfSource(noted) !== undefined ? noted : undefined;
  const successor = unwritten.find(
    (other) => other.verb === 'create' && (author ?? other.source.name) === other.source.name,
  );
  if (successor === undefined) return undefined;
  const message = `it is kept until ${successor.name}, which may replace it, can be created`;
  return { problem: { severity: 'warning', reason: 'PruneWaiting', tuned: name, message } };
}
