import sumBy from 'lodash/sumBy.js';
import uniqBy from 'lodash/uniqBy.js';
import {
  conditionOf,
  type FleetTuningStatus,
  fleetTuningApiVersion,
  fleetTuningKind,
  fleetTuningStatusSchema,
} from '../../api/fleet-tuning.js';
import { isSameData, keepUnknownFields } from '../../api/stored.js';
import { type FleetTuningObject, fleetTunings } from '../../fleet/layer-objects.js';
import { isHeldAt, type Lease, leasesIn } from '../../kube/elector.js';
import { asApiError, unless } from '../../kube/errors.js';
import { leasePollMs } from '../../kube/lease-reader.js';
import { isFleeting, isHeldByCheck } from '../../rollout/hold-reasons.js';
import type { Trial } from '../../rollout/ledger.js';
import type { RolloutInput } from '../../rollout/model.js';
import { planOf } from '../../rollout/plan.js';
import { selectsCluster } from '../../rollout/revision.js';
import { rolloutStatusOf } from '../../rollout/status.js';
import { stepRollout } from '../../rollout/step.js';
import { goesNowhere } from '../../rollout/targets.js';
import type { Result } from '../../runtime/keyed-queue.js';
import type { ControllerContext } from '../context.js';
import type { StatusRecords } from '../status/records.js';
import type { ApprovalCache } from './approvals.js';
import type { LayerCaches } from './caches.js';
import type { CheckRunner } from './checks.js';
import type { LayerClaims } from './claims.js';
import { DroppedFields } from './dropped-fields.js';
import type { ShardState } from './observe.js';
import type { RolloutObserver } from './rollout-observer.js';

/**
 * @reference rollouts Several controllers
 * Among shards, the holder of the Lease `tunebridge-layers` generates every source and drives every rollout. A shard's
 * clusters are `Waiting` while nobody holds its own Lease. For the first 30 s that does not start a soak again.
 *
 * A controller that is limited by `-n`, `--namespace-selector` or `--hosted-kubeconfig` drives a FleetTuning only if
 * that selects one of its clusters and nobody drives it yet. Until then the FleetTuning has no status. The controller
 * writes its name in `status.controller`, and rolls out to its own clusters alone, so give each such controller its own
 * FleetTunings. Changing those flags changes the name, and a FleetTuning follows its clusters once the old controller
 * has stopped.
 *
 * A controller for the whole fleet takes over every FleetTuning whose controller has stopped. With the chart's
 * `watchNamespace`, the controller may not read FleetTunings or NodePools. It serves only scopes, and none for an
 * observed HyperShift cluster.
 */

export interface RolloutDriverOptions {
  readonly context: ControllerContext;
  readonly statuses: StatusRecords;
  readonly layers: LayerCaches;
  readonly observer: RolloutObserver;
  readonly claims: LayerClaims;
  readonly approvals: ApprovalCache;
  readonly checks: CheckRunner;
  /** This controller's name in FleetTunings and in what it generates. Shards share it. */
  readonly name: string;
  /** This shard's name in statuses. */
  readonly shardName: string;
}

/** What a stored step lets clusters have. It is void once the FleetTuning has been edited or replaced. */
export interface Grants extends Pick<FleetTuningObject, 'uid' | 'generation'> {
  readonly byCluster: ReadonlyMap<string, Trial>;
  readonly goesNowhere: boolean;
}

/** The name of a controller that covers every cluster, in one process or in shards. */
export const wholeFleet = 'tunebridge';
/** A Lease lapses with no event. */
const leaseCheckMs = 10_000;
/** From a Lease's last renewal. After a crash it first has to lapse. */
const changeOfLeaderMs = 30_000;

function stateOfShard(lease: Lease | undefined, now: Date): ShardState {
  if (lease !== undefined && isHeldAt(lease, now)) return 'led';
  return now.getTime() < Date.parse(lease?.spec.renewTime ?? '') + changeOfLeaderMs ? 'changing' : 'down';
}

function concernsUs({ plan, clusters }: RolloutInput): boolean {
  return typeof plan === 'string' || clusters.some((cluster) => selectsCluster(plan.revision, cluster));
}

/** The shell around `stepRollout`. It writes only the FleetTuning's status, and returns what clusters may then have. */
export class RolloutDriver {
  readonly #options: RolloutDriverOptions;
  /** The UIDs of other controllers' FleetTunings that have been warned of. */
  readonly #warned = new Set<string>();
  /** The UIDs of those that we have driven. One that is taken from us stays so, or two with no Lease would fight. */
  readonly #driven = new Set<string>();
  readonly #dropped = new DroppedFields();
  /** By name, when a step was last turned away with 429. Until then, clusters may not have been able to report either. */
  readonly #throttledAtMs = new Map<string, number>();
  /** By name. */
  readonly #stepMs = new Map<string, number>();

  constructor(options: RolloutDriverOptions) {
    this.#options = options;
  }

  /** For how long the last steps of all held the event loop. */
  get stepMs(): number {
    return sumBy(this.#options.layers.tunings(), ({ name }) => this.#stepMs.get(name) ?? 0);
  }

  async reconcile(name: string, awakeSinceMs: number): Promise<Result & { grants?: Grants }> {
    const { context, layers, claims, checks, name: ours } = this.#options;
    const driver = layers.fleetTunings.store.get(name)?.status?.controller;
    const isTaken = await claims.isRunning(driver ?? ours);
    const isUnderWay = layers.fleetTunings.store.get(name)?.status?.progress?.phase === 'Progressing';
    const leases = isUnderWay ? await this.#readShardLeases() : [];
    const shards = new Map(leases.map(([shard, lease]) => [shard, stateOfShard(lease, context.clock.date())]));
    const ledSinceMs = leases.map(([, lease]) => Date.parse(lease?.spec.acquireTime ?? '') || 0);
    if (!isUnderWay) {
      checks.forget(name);
      this.#throttledAtMs.delete(name);
    }
    const tuning = layers.fleetTunings.store.get(name);
    if (tuning === undefined) this.#stepMs.delete(name);
    // A status that a newer release wrote is not ours to replace.
    if (tuning?.status === undefined || !layers.fleetTunings.isKnown || !layers.isCurrent) return {};
    const approvals = this.#options.approvals.watchFor(tuning);
    if (approvals === undefined) return {};
    const restMs = this.#dropped.waitMs(tuning, context.clock.elapsedMs());
    if (restMs > 0) return { requeueAfterMs: restMs };
    const [stored, startMs] = [tuning.status, context.clock.elapsedMs()];
    const input = {
      ...this.#options.observer.observe(tuning, shards),
      controller: ours,
      plan: planOf(tuning.spec),
      checked: checks.latest(name),
      nowMs: context.clock.date().getTime(),
      tuning: { ...tuning, status: stored },
      approvals,
      storeFault: this.#dropped.faultOf(tuning),
      awakeSinceMs: Math.max(awakeSinceMs, this.#throttledAtMs.get(name) ?? 0, ...ledSinceMs),
    };
    const isDue = this.#isDue(input);
    if (!isDue || isTaken || stored.controller !== driver) {
      this.#warnOfDriver(input);
      return isDue ? { requeueAfterMs: 2 * leasePollMs } : {};
    }

    const step = stepRollout(input);
    const status = rolloutStatusOf(input, step);
    this.#stepMs.set(name, context.clock.elapsedMs() - startMs);
    await this.#writeStatus(tuning, status).catch((error: unknown) => {
      if (asApiError(error).kind === 'throttled') this.#throttledAtMs.set(name, context.clock.date().getTime());
      throw error;
    });
    this.#driven.add(tuning.uid);
    if (step === undefined) return {};

    const { plan, clusters } = input;
    if (step.ask && typeof plan !== 'string') checks.ask(name, plan, step.ask);
    const isAstray = typeof plan !== 'string' && goesNowhere(plan.revision, clusters);
    const { uid, generation } = tuning;
    const grants = step.grants && { uid, generation, byCluster: step.grants, goesNowhere: isAstray };
    if (!isSameData(step.progress, stored.progress)) return { requeueAfterMs: 0 };
    const waitMs = Math.min((step.dueAtMs ?? Infinity) - input.nowMs, shards.size > 0 ? leaseCheckMs : Infinity);
    return { grants, requeueAfterMs: waitMs === Infinity ? undefined : Math.max(1, waitMs) };
  }

  /** Of each other shard that has one. */
  async #readShardLeases(): Promise<[shard: string, lease: Lease | undefined][]> {
    const { context, statuses, shardName } = this.#options;
    const controllers = [...statuses.store.values()].flatMap(({ head }) => head?.controller ?? []);
    const leases: [string, Lease | undefined][] = [];
    for (const { name, leaseNamespace } of uniqBy(controllers, 'name')) {
      if (name === shardName || leaseNamespace === undefined) continue;
      const request = context.management.get(leasesIn(leaseNamespace), name);
      leases.push([name, await unless('forbidden', unless('not-found', request))]);
    }
    return leases;
  }

  /** Whether it is ours to drive, once no other process does. A FleetTuning goes with the clusters that it has reached. */
  #isDue(input: RolloutInput): boolean {
    const { tuning, clusters, controller: ours } = input;
    const theirs = tuning.status.controller;
    if (ours === wholeFleet || ours === theirs) return true;
    if (theirs === undefined) return concernsUs(input);
    if (this.#driven.has(tuning.uid)) return false;
    return clusters.some(({ holding }) => holding) || (concernsUs(input) && this.#options.claims.succeeds(theirs));
  }

  #warnOfDriver(input: RolloutInput): void {
    const { tuning, controller: ours } = input;
    const theirs = tuning.status.controller ?? ours;
    if (theirs === ours || this.#warned.has(tuning.uid) || !concernsUs(input)) return;
    this.#warned.add(tuning.uid);
    this.#options.context.logger.warn(
      { fleetTuning: tuning.name },
      `the controller ${theirs} drives it, so it may not reach this controller's clusters; unless this one is to replace that one, give each its own FleetTunings, or run one for the whole fleet`,
    );
  }

  /** Each change of reason, revision or wave is also logged, and is an Event. */
  async #writeStatus(tuning: FleetTuningObject, status: FleetTuningStatus): Promise<void> {
    const { context, layers } = this.#options;
    const { name, uid, resourceVersion, status: before = {} } = tuning;
    if (isSameData(status, before)) return;
    const type = { apiVersion: fleetTuningApiVersion, kind: fleetTuningKind };
    const whole = keepUnknownFields(fleetTuningStatusSchema, tuning.rawStatus, status, ['id', 'type', 'cluster']);
    const object = { ...type, metadata: { name, uid, resourceVersion }, status: whole };
    const written = await context.management.replaceStatus(fleetTunings, object);
    if (written !== undefined) layers.fleetTunings.store.written(written);
    const fault = this.#dropped.compare(
      tuning,
      status.progress,
      (written?.status ?? status).progress,
      context.clock.elapsedMs(),
    );
    if (fault !== undefined) context.logger.error({ fleetTuning: name }, fault);

    const stageOf = (one: FleetTuningStatus): unknown[] => [
      conditionOf(one, 'Ready')?.reason,
      one.progress?.revision,
      one.progress?.stage,
      one.progress?.wave,
      isFleeting(one),
    ];
    if (isFleeting(status) || isSameData(stageOf(status), stageOf(before))) return;
    const { reason = '', message: news = '' } = conditionOf(status, 'Ready') ?? {};
    const { revision, changes = [] } = status.progress ?? {};
    const message = changes.length > 0 ? `${news}; revision ${revision} changes ${changes.join(', ')}` : news;
    const isStalled = conditionOf(status, 'Stalled') !== undefined;
    const level = isStalled ? 'error' : isHeldByCheck(reason) ? 'warn' : 'info';
    context.logger[level]({ fleetTuning: name, reason }, message);
    const about = { ...type, namespace: '', name, uid, resourceVersion };
    context.events?.record({ about, reason, message, identity: reason }, level === 'info' ? 'Normal' : 'Warning');
  }
}
