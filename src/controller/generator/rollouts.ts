import uniqBy from 'lodash/uniqBy.js';
import { type FleetTuningStatus, fleetTuningApiVersion, fleetTuningKind } from '../../api/fleet-tuning.js';
import { isSameData } from '../../api/stored.js';
import type { Cluster, Roster } from '../../fleet/cluster.js';
import { type FleetTuningObject, fleetTunings } from '../../fleet/layer-objects.js';
import { unless } from '../../kube/errors.js';
import { isHeldAt, leasesIn } from '../../kube/lease.js';
import type { Trial } from '../../rollout/ledger.js';
import { isOnTrial, type Site } from '../../rollout/members.js';
import { type Plan, planOf, selectsCluster } from '../../rollout/plan.js';
import { blockedStatus, statusOf } from '../../rollout/status.js';
import { step } from '../../rollout/step.js';
import type { Result } from '../../runtime/keyed-queue.js';
import type { Context } from '../context.js';
import type { StatusRecords } from '../status/records.js';
import type { LayerCaches } from './caches.js';
import type { Inputs } from './inputs.js';
import { siteOf } from './sites.js';

export interface RolloutsOptions {
  readonly context: Context;
  readonly roster: Roster;
  readonly caches: LayerCaches;
  readonly inputs: Inputs;
  readonly records: StatusRecords;
  /** This controller's name in FleetTunings. Shards share it. */
  readonly name: string;
  /** This shard's name in statuses. */
  readonly shardName: string;
  readonly awakeSinceMs: () => number;
  /** Why the generator's last pass over a cluster failed. */
  readonly failureOf: (clusterKey: string) => string | undefined;
  /** A cluster may now be given a revision. */
  readonly onGrant: (clusterKey: string) => void;
}

interface Grants {
  readonly generation: number;
  readonly byCluster: ReadonlyMap<string, Trial>;
}

/** The name of a controller that covers every cluster, in one process or in shards. */
export const wholeFleet = 'tunebridge';
/** A Lease lapses with no event. */
const leaseCheckMs = 10_000;
const unreadableSpec = [
  'the spec has a field that this release cannot read; install its own CRD, and apply the spec again',
];

/** The shell around `step`: it gathers the facts, stores the outcome, and only then lets clusters have anything. */
export class Rollouts {
  readonly #options: RolloutsOptions;
  /** By the FleetTuning's UID. */
  readonly #grants = new Map<string, Grants>();
  readonly #foreign = new Set<string>();

  constructor(options: RolloutsOptions) {
    this.#options = options;
  }

  grantFor({ uid, generation }: FleetTuningObject, clusterKey: string): Trial | undefined {
    const grants = this.#grants.get(uid);
    return grants?.generation === generation ? grants.byCluster.get(clusterKey) : undefined;
  }

  /** Takes back the grants of one FleetTuning, or of all. */
  revoke(uid?: string): void {
    if (uid === undefined) this.#grants.clear();
    else this.#grants.delete(uid);
  }

  async reconcile(name: string): Promise<Result> {
    const { context, roster, caches, inputs, name: controller, awakeSinceMs, onGrant } = this.#options;
    const isUnderWay = caches.fleetTunings.store.get(name)?.status?.progress?.phase === 'Progressing';
    const shards = isUnderWay ? await this.#otherShards() : new Map<string, boolean>();
    const tuning = caches.fleetTunings.store.get(name);
    // A status that a newer release wrote is not ours to replace.
    if (tuning?.status === undefined || !caches.fleetTunings.isKnown || !caches.isCurrent) return {};
    const { uid, generation, spec, status: stored } = tuning;
    this.revoke(uid);

    const now = context.clock.date();
    const plan = spec === undefined ? unreadableSpec : planOf(spec);
    const hasLapsed = (shard: { readonly name: string }): boolean => shards.get(shard.name) === false;
    const from = { ...this.#options, hasLapsed };
    const clusters = roster.all();
    const found = clusters.map((cluster) => siteOf(tuning, cluster, from));
    const sites = found.filter((site) => site !== undefined);
    if (!this.#drives(tuning, plan, sites)) return {};
    const unknown = clusters.filter((_, index) => found[index] === undefined);
    const caveat = unknown.length > 0 ? inputs.directory.labelFailure : undefined;
    if (unknown.length > 0 && !this.#canLeaveOut(unknown, plan, sites)) {
      if (caveat !== undefined) await this.#store(tuning, blockedStatus(stored, generation, caveat, now));
      return {};
    }

    const { lastGood, previous, progress } = stored;
    const memory = { lastGood, previous, progress };
    const usable = Array.isArray(plan) ? undefined : plan;
    const next = step({ name, uid, memory, plan: usable, sites, nowMs: now.getTime(), awakeSinceMs: awakeSinceMs() });
    await this.#store(tuning, statusOf({ name, generation, controller, plan, sites, step: next, stored, now, caveat }));
    this.#grants.set(uid, { generation, byCluster: next.grants });
    for (const key of next.grants.keys()) onGrant(key);

    if (!isSameData(next.memory, memory)) return { requeueAfterMs: 0 };
    const waitMs = Math.min((next.dueAtMs ?? Infinity) - now.getTime(), shards.size > 0 ? leaseCheckMs : Infinity);
    return waitMs === Infinity ? {} : { requeueAfterMs: Math.max(1, waitMs) };
  }

  /** With no other cluster to try it on, a revision would become the last good one unproven. */
  #canLeaveOut(unknown: readonly Cluster[], plan: Plan | string[], sites: readonly Site[]): boolean {
    const hasOthers =
      Array.isArray(plan) || sites.some((site) => isOnTrial(site) || selectsCluster(plan.revision, site));
    return hasOthers && unknown.every((cluster) => this.#options.inputs.directory.isOrphan(cluster));
  }

  /** Two controllers that each cover a part of the fleet must not both keep one FleetTuning's progress. */
  #drives({ name, uid, status }: FleetTuningObject, plan: Plan | string[], sites: readonly Site[]): boolean {
    const { context, name: ours } = this.#options;
    const theirs = status?.controller;
    if (ours === wholeFleet || ours === theirs) return true;
    const concernsUs = Array.isArray(plan) || sites.some((site) => selectsCluster(plan.revision, site));
    if (theirs !== undefined && concernsUs && !this.#foreign.has(uid)) {
      this.#foreign.add(uid);
      context.logger.warn(
        { fleetTuning: name },
        `the controller ${theirs} drives it, so it may not reach our clusters; run one controller for the whole fleet, or clear its status.controller`,
      );
    }
    return theirs === undefined && concernsUs;
  }

  /** Whether each other shard that has a Lease still holds it, by name. */
  async #otherShards(): Promise<Map<string, boolean>> {
    const { context, records, shardName } = this.#options;
    const controllers = uniqBy(
      [...records.store.values()].flatMap(({ head }) => head?.controller ?? []),
      'name',
    );
    const isAlive = new Map<string, boolean>();
    for (const { name, leaseNamespace } of controllers) {
      if (name === shardName || leaseNamespace === undefined) continue;
      const lease = await unless(
        'forbidden',
        unless('not-found', context.management.get(leasesIn(leaseNamespace), name)),
      );
      isAlive.set(name, lease !== undefined && isHeldAt(lease, context.clock.date()));
    }
    return isAlive;
  }

  async #store(
    { name, uid, resourceVersion, status: before = {} }: FleetTuningObject,
    status: FleetTuningStatus,
  ): Promise<void> {
    if (isSameData(status, before)) return;
    const { context, caches } = this.#options;
    const [apiVersion, kind] = [fleetTuningApiVersion, fleetTuningKind];
    const object = { apiVersion, kind, metadata: { name, uid, resourceVersion }, status };
    const written = await context.management.replaceStatus(fleetTunings, object);
    if (written !== undefined) caches.fleetTunings.store.written(written);

    const [last, ready] = [before, status].map(({ conditions }) => conditions?.find(({ type }) => type === 'Ready'));
    if (ready === undefined || (ready.reason === last?.reason && status.progress?.wave === before.progress?.wave))
      return;
    const { reason = '', message = '' } = ready;
    const isStalled = status.conditions?.some(({ type }) => type === 'Stalled');
    context.logger[isStalled ? 'error' : 'info']({ fleetTuning: name, reason }, message);
    const about = { apiVersion, kind, namespace: '', name, uid, resourceVersion };
    context.events?.record({ about, reason, message, identity: reason }, isStalled ? 'Warning' : 'Normal');
  }
}
