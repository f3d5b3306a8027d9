import isEqual from 'lodash/isEqual.js';
import { defaultNodePoolLabel } from '../../api/names.js';
import { isError, type Problem } from '../../api/problem.js';
import type { NodeGroup } from '../../api/roll-call.js';
import { settleMs } from '../../nodes/settle.js';
import type { ClusterView } from '../../plan/cluster-view.js';
import type { Cancel } from '../../runtime/clock.js';
import { type Audience, announce } from '../announce.js';
import type { HostedCluster } from '../hosted-cluster.js';
import { type Census, groupsWithoutProfiles, noCensus, takeCensus } from './census.js';
import { KernelArguments, type KernelArgumentsOptions } from './kernel-arguments.js';
import { LookTimer } from './look-timer.js';
import { Pools } from './pools.js';
import { NodeWatch } from './watch.js';

export interface NodeSideOptions extends Omit<KernelArgumentsOptions, 'logger' | 'invalidate' | 'look'> {
  readonly view: ClusterView;
  readonly hosted: HostedCluster;
  readonly audience: Audience;
  /** Whether status has a roll call. */
  readonly callsRoll: () => boolean;
  /** Whether a rollout may be waiting for it. */
  readonly isAwaited: () => boolean;
  /** `report()` or `isSettled` may have changed. */
  readonly onReport: () => void;
}

export interface NodesReport {
  /** Empty while nodes cannot be seen. */
  readonly pools: Census['pools'];
  readonly groups?: readonly NodeGroup[];
  readonly problems: readonly Problem[];
}

/** What comes back from one cluster's nodes. An event only sets a timer; the nodes are judged together, outside the bridge's queue. */
export class NodeSide {
  readonly #options: NodeSideOptions;
  readonly #timer: LookTimer;
  readonly #arguments: KernelArguments;
  #watch: NodeWatch | undefined;
  #census: Census = noCensus;
  #report: NodesReport = noCensus;
  #announced: readonly Problem[] = [];
  #isStale = false;
  /** The first census holds back the Node Tuning Operator's verdicts. Publishing that would cost two writes at every restart. */
  #verdictDueAtMs: number | undefined;
  #isWithheld = false;
  #cancelDue: Cancel | undefined;
  #closed = false;

  constructor(options: NodeSideOptions) {
    this.#options = options;
    this.#timer = new LookTimer({
      ...options.context,
      isAwaited: options.isAwaited,
      look: () => this.#look(),
    });
    this.#arguments = new KernelArguments({
      ...options,
      logger: options.audience.logger,
      invalidate: () => this.invalidate(),
      look: () => this.#look(),
    });
  }

  /** Whether `report()` is a verdict. */
  get isSettled(): boolean {
    if (this.#isStale) this.#look();
    return !this.#isWithheld;
  }

  /** It may lag behind the nodes, but never behind the sources or the Tuneds, so no node is current for older content. */
  report(): NodesReport {
    if (this.#isStale) this.#look();
    return this.#report;
  }

  /** Call when the sources, the Tuneds or the cluster's condition may have changed. */
  invalidate(): void {
    // A write that ends after the last look may have outdated it.
    this.#isWithheld ||= this.#closed;
    if (this.#closed) return;
    const { cluster, context, hosted, view, callsRoll } = this.#options;
    if (hosted.accessProblem !== undefined || !(view.hasSources || callsRoll())) this.#unwatch();
    else if (hosted.isReady) {
      this.#watch ??= new NodeWatch({
        clock: context.clock,
        client: hosted.client,
        targetNamespace: cluster.settings.targetNamespace,
        onChange: () => this.#lookSoon(),
        onHealth: () => this.invalidate(),
      });
    }
    this.#isStale = true;
    this.#lookSoon();
  }

  /** Stops watching, and resolves when the writes in flight have finished. */
  close(): Promise<void> {
    if (this.#isStale) this.#look();
    this.#closed = true;
    this.#timer.cancel();
    this.#cancelDue?.();
    this.#watch?.close();
    return this.#arguments.drain();
  }

  #unwatch(): void {
    this.#watch?.close();
    this.#watch = undefined;
    this.#census = noCensus;
    this.#verdictDueAtMs = undefined;
  }

  #lookSoon(): void {
    if (!this.#closed) this.#timer.soon();
  }

  #look(): void {
    if (this.#closed) return;
    const { cluster, context, view, hosted, callsRoll, onReport } = this.#options;
    const { clock } = context;
    const nowMs = clock.elapsedMs();
    const poolLabel = cluster.settings.nodePoolLabel ?? defaultNodePoolLabel;
    const watch = hosted.isReady ? this.#watch : undefined;
    const pools = new Pools(view, hosted.informer.store.values(), watch?.nodes() ?? [], poolLabel);
    this.#isStale = false;
    const census = watch?.seesAll ? this.#count(pools, watch, poolLabel, nowMs) : noCensus;
    const ofArguments = this.#arguments.review(hosted.isReady ? pools : undefined, watch);
    const problems = [watch?.problem ?? [], census.problems, ofArguments].flat();
    const groups = watch?.lacksProfiles && callsRoll() ? groupsWithoutProfiles(pools) : census.groups;

    const report = { pools: census.pools, groups, problems };
    const hasChanged = !isEqual(comparable(report), comparable(this.#report));
    this.#report = report;
    this.#timer.charge(hasChanged, clock.elapsedMs() - nowMs);
    const wasWithheld = this.#isWithheld;
    this.#isWithheld = watch?.isFilling || this.#arguments.isTrying || nowMs < (this.#verdictDueAtMs ?? -Infinity);
    if (!this.#isWithheld) this.#announce(problems);
    if (hasChanged || wasWithheld !== this.#isWithheld) onReport();
  }

  #count(pools: Pools, watch: NodeWatch, poolLabel: string, nowMs: number): Census {
    const { clock } = this.#options.context;
    const census = takeCensus(pools, watch, {
      poolLabel,
      nowMs,
      callsRoll: this.#options.callsRoll(),
      last: this.#census,
    });
    this.#census = census;
    this.#verdictDueAtMs ??= census.dueAtMs === Infinity ? nowMs : nowMs + settleMs;
    const dueAtMs = this.#verdictDueAtMs > nowMs ? this.#verdictDueAtMs : census.dueAtMs;
    this.#cancelDue?.();
    this.#cancelDue = dueAtMs === Infinity ? undefined : clock.after(dueAtMs - nowMs, () => this.#lookSoon());
    return census;
  }

  /** Nodes come, go and reboot all the time, so only an error gets an Event. */
  #announce(problems: readonly Problem[]): void {
    const { audience } = this.#options;
    const subjectsOf: Audience['subjectsOf'] = (problem) => (isError(problem) ? audience.subjectsOf(problem) : []);
    this.#announced = announce(this.#announced, problems, { ...audience, subjectsOf });
  }
}

/** As lists, since lodash compares two Maps in quadratic time. */
function comparable({ pools, groups, problems }: NodesReport): unknown {
  return [Array.from(pools, ([pool, { nodes, idle }]) => [pool, nodes, [...idle]]), groups, problems];
}
