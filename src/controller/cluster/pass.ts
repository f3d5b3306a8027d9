import max from 'lodash/max.js';
import memoize from 'lodash/memoize.js';
import once from 'lodash/once.js';
import partition from 'lodash/partition.js';
import { defaultTunedName } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import { type Cluster, noteFor } from '../../fleet/cluster.js';
import { keyOf } from '../../kube/resource.js';
import { type AddressedSource, type ClusterView, keyOfTuned } from '../../plan/cluster-view.js';
import { type Answers, type GuardFacts, withoutWaits } from '../../plan/facts.js';
import { type Guarded, guard } from '../../plan/guards.js';
import type { Hold } from '../../plan/hold.js';
import type { Change, Plan } from '../../plan/model.js';
import type { Result } from '../../runtime/keyed-queue.js';
import type { Logger } from '../../runtime/logger.js';
import type { Source } from '../../source/source.js';
import type { ControllerContext } from '../context.js';
import type { HostedCluster } from '../hosted/cluster.js';
import { TunedCopies } from '../prune/copies.js';
import type { Adoption } from './adoption.js';
import type { Caches } from './caches.js';
import { ChangeAges } from './change-ages.js';
import { PruneMemory } from './prune-memory.js';
import { Questions } from './questions.js';
import { type Setback, WriteHistory } from './write-history.js';
import { ApiWriter, observingWriter, previewWriter, type WriteAttempt, type Writer } from './writer.js';

export interface PoolReconcilerOptions {
  readonly cluster: Cluster;
  readonly context: ControllerContext;
  readonly caches: Caches;
  readonly logger: Logger;
  readonly view: ClusterView;
  readonly hosted: HostedCluster;
  readonly adoption: Adoption | undefined;
  readonly stopping: AbortSignal;
}

/** How one pool stood at the end of a pass. */
export interface PoolResult {
  /** The sources that the pass was about. */
  readonly sources: readonly AddressedSource[];
  readonly written: readonly Change[];
  /** Allowed by the guards, and not made. */
  readonly pending: readonly Change[];
  /** Not allowed until an admin approves them. */
  readonly held: readonly Change[];
  /** The sources whose Tuneds are still to be created or updated, whatever the cause. */
  readonly undelivered: readonly Source[];
  readonly problems: readonly Problem[];
  readonly next: Result;
  /** Whether a change of the Nodes may end one of its holds. */
  readonly awaitsNodes: boolean;
  /** For how long the hosted server has asked to be left alone. */
  readonly pauseMs: number;
}

/** The time that the Node Tuning Operator is given to follow an edit. */
export const observeSettleMs = 5000;

const unguarded: Guarded = { allowed: [], holds: [] };

/** The pass over one pool of one cluster. `run`, `sync`, their previews and observe mode differ only in its writer. */
export class PoolReconciler {
  readonly #options: PoolReconcilerOptions;
  readonly #writer: Writer;
  readonly #history: WriteHistory;
  readonly #memory: PruneMemory;
  readonly #copies: TunedCopies;
  readonly #questions: Questions;
  /** The two count from when a change was first planned, and from when the guards first allowed it. */
  readonly #planned: ChangeAges;
  readonly #allowed: ChangeAges;
  readonly #isObserving: boolean;
  readonly #pruneDelayMs: number;

  constructor(options: PoolReconcilerOptions) {
    const { cluster, context, logger } = options;
    this.#options = options;
    this.#history = new WriteHistory(context.clock);
    this.#memory = new PruneMemory(options);
    this.#copies = new TunedCopies(cluster, context, options.hosted);
    this.#questions = new Questions(options, this.#copies);
    this.#planned = new ChangeAges(context.clock);
    this.#allowed = new ChangeAges(context.clock);
    // `sync` would wait the delay out, so its preview need not.
    this.#pruneDelayMs = context.dryRun && context.command !== 'run' ? 0 : context.pruneDelayMs;
    this.#isObserving = cluster.settings.mode === 'observe';
    // To `diff`, what the other bridge has yet to do is a change, and no fault.
    if (this.#isObserving && context.command !== 'diff')
      this.#writer = observingWriter(context.command === 'run' ? observeSettleMs : 0);
    else if (context.dryRun) this.#writer = previewWriter(logger);
    else this.#writer = new ApiWriter({ ...options, history: this.#history, registration: noteFor(cluster) });
  }

  /** A guard may have a question for a server. The pass then asks it and goes round again, on a new plan. */
  async reconcile(key: string): Promise<PoolResult> {
    const { view } = this.#options;
    const attempts = new Map<string, WriteAttempt>();
    if (this.#pruneDelayMs > 0) this.#planned.track(key, this.#differences(key));

    for (let answers: Partial<Answers> = {}; ; ) {
      const [sources, plan] = [view.sources(key), view.plan(key)];
      // Every write is followed by a pass that finds nothing to do, and so has no use for the facts.
      const { allowed, holds } = plan.changes.length > 0 ? guard(plan, this.#observe(key, answers)) : unguarded;
      const untried = allowed.filter(({ name }) => !attempts.has(name));
      for (const attempt of await this.#writer.apply(untried, (change) => this.#allowed.ageMs(key, change)))
        attempts.set(attempt.change.name, attempt);

      const more = await this.#questions.answer(holds, answers);
      answers = { ...answers, ...more };
      // An edit that came meanwhile brings this key back once it has been parsed.
      if (more !== undefined && !view.isParsing(key)) continue;
      const tried = [...attempts.values()];
      await this.#copies.saveReplaced(tried.flatMap((one) => (one.isWritten ? one.change : [])));
      const stored = this.#isObserving ? [] : await this.#memory.remember(key, plan, sources, holds, tried);
      const awaitsNodes = answers.pools !== undefined && holds.some(({ loss }) => loss);
      return { sources, awaitsNodes, ...this.#conclude(key, plan, holds, tried, stored) };
    }
  }

  /** Those that may need a pass though the view has nothing under them. */
  storedKeys(): string[] {
    return this.#memory.keys();
  }

  #observe(key: string, answers: Partial<Answers>): GuardFacts {
    const { cluster, context, caches, view, adoption } = this.#options;
    const { prune } = cluster.settings;
    // The other bridge waits for none of the things that we would, and our policy does not bind it.
    if (this.#isObserving)
      return context.command === 'diff' ? { ...withoutWaits('all'), isNto: true } : withoutWaits(prune);
    const wait = adoption?.wait();
    const { held, authorOf, isInherited, isRepair } = this.#memory.facts(wait, answers.confirmation?.sinceMs);
    return {
      held,
      authorOf,
      isInherited,
      isRepair,
      cluster: keyOf(cluster),
      prune,
      answers,
      pruneDelayMs: this.#pruneDelayMs,
      ageMs: (change) => this.#planned.ageMs(key, change) ?? 0,
      clash: caches.clashes.clashOf(cluster),
      adoption: wait,
      limit: caches.limiter,
      layers: once(() => caches.layers.accountOf(cluster)),
      sources: memoize((of?: string) => view.possibleSources(of)),
      generatedSources: () => view.generatedSources(),
      stock: () => view.present(keyOfTuned(defaultTunedName)).find(({ name }) => name === defaultTunedName),
      // A preview takes its own writes for made.
      unmade: context.dryRun ? () => [] : memoize((other: string) => this.#differences(other)),
    };
  }

  #differences(key: string): readonly Change[] {
    const { cluster, view } = this.#options;
    return guard(view.plan(key), withoutWaits(cluster.settings.prune)).allowed;
  }

  #conclude(
    key: string,
    plan: Plan,
    holds: readonly Hold[],
    attempts: readonly WriteAttempt[],
    stored: readonly Setback[],
  ): Omit<PoolResult, 'sources' | 'awaitsNodes'> {
    const inPool = (name: string): boolean => keyOfTuned(name) === key;
    const [made, unmade] = partition(attempts, 'isWritten');
    const pending = unmade.map(({ change }) => change);
    this.#allowed.track(key, pending);
    this.#history.keepRefusals(inPool, pending);

    const waits = [...holds, ...unmade, ...stored, ...this.#history.fights(inPool)];
    const found = [...plan.problems, ...waits.flatMap(({ problem }) => problem ?? [])];
    const [notes, problems] = partition(found, ({ severity }) => severity === 'note');
    for (const { tuned, reason, message } of notes)
      this.#options.logger.debug({ tuned, guard: reason }, `Tuned ${tuned} stays as it is: ${message}`);
    return {
      written: made.map(({ change }) => change),
      pending,
      held: holds.flatMap(({ change, loss }) => (loss ? change : [])),
      undelivered: [...holds, ...unmade].flatMap(({ change }) => (change.verb === 'delete' ? [] : change.source)),
      problems,
      next: soonestOf(waits),
      pauseMs: max(unmade.map(({ pauseMs }) => pauseMs)) ?? 0,
    };
  }
}

/** Whether a pass was about exactly these sources. */
export function isAbout({ sources }: PoolResult, addressed: readonly AddressedSource[]): boolean {
  return sources.length === addressed.length && addressed.every((one, at) => one === sources[at]);
}

export function soonestOf(results: readonly Result[]): Result {
  const soonestMs = results.reduce((soonest, one) => Math.min(soonest, one.requeueAfterMs ?? Infinity), Infinity);
  return { retry: results.some((one) => one.retry), requeueAfterMs: soonestMs === Infinity ? undefined : soonestMs };
}
