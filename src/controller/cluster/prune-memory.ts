import { notes } from '../../api/names.js';
import type { HeldLoss, PruneRecord } from '../../api/prune.js';
import { type Cluster, keyInNote, noteFor } from '../../fleet/cluster.js';
import { asApiError } from '../../kube/errors.js';
import { keyOf } from '../../kube/resource.js';
import { type AddressedSource, type ClusterView, keyOfTuned } from '../../plan/cluster-view.js';
import type { AdoptionWait, GuardFacts } from '../../plan/facts.js';
import { type Hold, lossIdOf } from '../../plan/hold.js';
import { isFromBridge } from '../../plan/loss.js';
import type { Plan, PresentTuned } from '../../plan/model.js';
import type { HostedTuned } from '../../source/source.js';
import { isGeneratedTuned } from '../../tuned/layers/tuned.js';
import type { ControllerContext } from '../context.js';
import { withHolds } from '../prune/records.js';
import type { Caches } from './caches.js';
import type { Setback } from './write-history.js';
import type { WriteAttempt } from './writer.js';

interface PruneMemoryOptions {
  readonly cluster: Cluster;
  readonly context: ControllerContext;
  readonly caches: Caches;
  readonly view: ClusterView;
}

const deliberate: HeldLoss = { cause: 'limit', what: 'all its tuning', approved: true };

/** Whether a bridge wrote it, and not under the cluster's present registration. */
export function mayBeInherited(tuned: PresentTuned, cluster: Cluster): boolean {
  const ours = noteFor(cluster);
  return isFromBridge(tuned) && (ours === undefined || tuned.annotations[notes.registration] !== ours);
}

/** What one cluster's passes leave for the guards of later ones. All that errs on the unsafe side if forgotten is stored. */
export class PruneMemory {
  readonly #options: PruneMemoryOptions;
  /** Declarations that the hosted cluster has been seen to hold. */
  readonly #delivered = new WeakSet<HostedTuned>();
  /** Who declares each hosted Tuned. Its note may be stale or missing, since none is worth a write. */
  readonly #authors = new WeakMap<PresentTuned, string>();
  #wasRegisteredBefore: boolean | undefined;

  constructor(options: PruneMemoryOptions) {
    this.#options = options;
  }

  /** `adoption` and `sinceMs` are as in the guards' facts and their `Confirmation`. */
  facts(
    adoption: AdoptionWait | undefined,
    sinceMs: number | undefined,
  ): Pick<GuardFacts, 'held' | 'authorOf' | 'isInherited' | 'isRepair'> {
    const { cluster, caches } = this.#options;
    const record = caches.prunes.of(cluster);
    return {
      // To untune a cluster is to approve its losses, but not that of a Tuned without its copy.
      held: (id) => (cluster.settings.untuned && !id.endsWith('/copy') ? deliberate : record.held[id]),
      authorOf: (tuned) => this.#authors.get(tuned) ?? tuned.annotations[notes.source],
      isInherited: (tuned) => this.#isInherited(tuned, adoption, sinceMs),
      isRepair: (change) => change.verb === 'update' && this.#delivered.has(change.tuned),
    };
  }

  /**
   * Stores the pass's holds, so that they can be approved and outlast the process. Returns what went wrong.
   * `sources` are those of the plan: an edit that has come since is not delivered, and must not pass for a repair.
   */
  async remember(
    key: string,
    plan: Plan,
    sources: readonly AddressedSource[],
    holds: readonly Hold[],
    attempts: readonly WriteAttempt[],
  ): Promise<Setback[]> {
    const { cluster, context, caches, view } = this.#options;
    const written = new Set(attempts.flatMap(({ change, isWritten }) => (isWritten ? change.name : [])));
    const unmade = plan.changes.filter(({ name }) => !written.has(name));
    const differing = new Set(unmade.map(({ name }) => name));
    const wanted = new Map<string, string>();
    for (const { source } of sources)
      for (const tuned of source.reading.state === 'read' ? source.reading.tuneds : []) {
        wanted.set(tuned.name, source.name);
        if (!differing.has(tuned.name)) this.#delivered.add(tuned);
      }
    const present = view.present(key);
    for (const tuned of present) {
      const author = wanted.get(tuned.name);
      if (author !== undefined) this.#authors.set(tuned, author);
    }

    if (context.dryRun) return [];
    const earlier = present.flatMap((tuned) => (this.#isOfEarlierRegistration(tuned) ? tuned.name : []));
    const declared = earlier.filter((name) => wanted.has(name));
    if (declared.length === 0 && !holds.some(({ loss }) => loss) && !caches.prunes.has(cluster)) return [];
    const planned = new Set(unmade.flatMap((change) => (change.verb === 'create' ? [] : lossIdOf(change))));
    const isOver = (id: string): boolean => {
      const [kind, name = ''] = id.split('/');
      return kind === 'tuned' && keyOfTuned(name) === key && !planned.has(id.replace(/\/copy$/, ''));
    };
    const held = new Map<string, HeldLoss>(holds.flatMap(({ loss }) => (loss ? [loss] : [])));
    const edit = (record: PruneRecord): PruneRecord => {
      const stays = this.#declaredIn(record).filter((name) => keyOfTuned(name) !== key || earlier.includes(name));
      const tuneds = [...new Set([...stays, ...declared])].toSorted();
      const registration = cluster.registration?.uid ?? '';
      return { ...withHolds(held, isOver)(record), declared: tuneds.length > 0 ? { registration, tuneds } : undefined };
    };
    try {
      await caches.prunes.update(context.management, cluster, edit);
      return [];
    } catch (error) {
      const { kind, message: detail } = asApiError(error);
      const message =
        "the cluster's prune record cannot be written, so what is held cannot be approved; check that ConfigMaps can be written in its namespace";
      const isPassing = kind === 'conflict' || kind === 'cancelled';
      return [
        {
          retry: true,
          problem: isPassing ? undefined : { severity: 'warning', reason: 'PruneBlocked', message, detail },
        },
      ];
    }
  }

  /** The keys whose holds are stored. They need a pass even if nothing is left of their pool. */
  keys(): string[] {
    const record = this.#options.caches.prunes.of(this.#options.cluster);
    const names = Object.keys(record.held).flatMap((id) => /^tuned\/([^/]+)/.exec(id)?.[1] ?? []);
    return [...names, ...(record.declared?.tuneds ?? [])].map(keyOfTuned);
  }

  /**
   * Notes show an earlier registration, and what has been declared since is stored. The other signs also fit a takeover
   * from another bridge, which must cause no write, so there only this process remembers what it has seen declared.
   */
  #isInherited(tuned: PresentTuned, adoption: AdoptionWait | undefined, sinceMs = -Infinity): boolean {
    const { cluster, caches } = this.#options;
    if (this.#authors.has(tuned) || this.#declaredIn(caches.prunes.of(cluster)).includes(tuned.name)) return false;
    if (this.#isOfEarlierRegistration(tuned)) return true;
    if (!mayBeInherited(tuned, cluster)) return false;
    return adoption?.inherited.has(tuned.uid) || (tuned.createdAtMs ?? Infinity) < sinceMs;
  }

  #declaredIn({ declared }: PruneRecord): readonly string[] {
    return declared?.registration === this.#options.cluster.registration?.uid ? (declared?.tuneds ?? []) : [];
  }

  /** One that was taken over from another bridge has no note, so it goes by its neighbours'. Layers have a rule of their own. */
  #isOfEarlierRegistration(tuned: PresentTuned): boolean {
    const { view } = this.#options;
    if (isGeneratedTuned(tuned)) return false;
    if (notes.registration in tuned.annotations) return this.#hasEarlierNote(tuned);
    this.#wasRegisteredBefore ??= view.keys().some((key) => view.present(key).some((one) => this.#hasEarlierNote(one)));
    return this.#wasRegisteredBefore && isFromBridge(tuned);
  }

  #hasEarlierNote({ annotations }: PresentTuned): boolean {
    const { cluster } = this.#options;
    const [note, ours] = [annotations[notes.registration], noteFor(cluster)];
    return note !== undefined && ours !== undefined && note !== ours && keyInNote(note) === keyOf(cluster);
  }
}
