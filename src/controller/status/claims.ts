import type { Problem } from '../../api/problem.js';
import type { Cluster, Fleet } from '../../fleet/cluster.js';
import { asApiError } from '../../kube/errors.js';
import type { ObjectReference } from '../../kube/events.js';
import { type LeaseReader, leasePollMs } from '../../kube/lease-reader.js';
import { keyOf } from '../../kube/resource.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import { announce } from '../announce.js';
import type { ControllerContext } from '../context.js';
import { statusOf } from './document.js';
import { HolderProbe } from './holder-probe.js';
import { type ControllerName, isSameController, type StatusRecord, type StatusRecords } from './records.js';

export interface ClaimsOptions {
  readonly context: ControllerContext;
  readonly fleet: Fleet;
  readonly statuses: StatusRecords;
  readonly leases: LeaseReader;
  readonly controller: ControllerName;
  /** A cluster may have become ours, with no change to its status. */
  readonly onClaim: (key: string) => void;
}

/** A cluster that we select and do not hold. */
interface Wait {
  readonly holder: ControllerName | undefined;
  readonly sinceMs: number;
  announced?: readonly Problem[];
}

/** A controller that serves a cluster has by then written its first status. */
const firstStatusMs = 5000;
/** No hand-over takes longer. */
const overlapMs = 20_000;
const again: Result = { requeueAfterMs: leasePollMs };

/**
 * Gives each cluster one writer: the controller that its stored status names. A cluster is claimed by a conditional
 * write of that name, once the last holder has let go or shows no sign of life. One instance serves one term as leader.
 */
export class Claims {
  readonly #options: ClaimsOptions;
  readonly #queue: KeyedQueue;
  readonly #probe: HolderProbe;
  readonly #held = new Set<string>();
  readonly #waits = new Map<string, Wait>();
  /** Others may have taken clusters while we did not lead, and the watch may not have told of it yet. */
  #isCurrent: boolean;
  #catchingUp: Promise<void> | undefined;
  /** When another controller was last seen to hold a cluster that we select. */
  #contestedAtMs = -Infinity;

  constructor(options: ClaimsOptions) {
    const { context, statuses, controller } = options;
    this.#options = options;
    this.#isCurrent = controller.leaseNamespace === undefined;
    this.#probe = new HolderProbe(statuses, context.clock);
    this.#queue = new KeyedQueue({
      concurrency: 16,
      clock: context.clock,
      reconcile: (key) => this.#claim(key),
      onError: (error, cluster) => {
        const { kind, message } = asApiError(error);
        if (kind === 'conflict' || kind === 'cancelled') return;
        context.logger.error({ cluster }, `cannot claim the cluster, and will keep trying: ${message}`);
      },
    });
  }

  /** Returns whether the cluster is ours to write to, and else sets about claiming it. Call it on each change to it or its status. */
  review(key: string): boolean {
    const { context, fleet, statuses } = this.#options;
    const { head, holder } = statuses.get(key) ?? {};
    const isOthers = this.#isOther(holder);
    const wasOurs = this.#held.delete(key);
    const isSelected = fleet.serving(key) !== undefined;
    // A status that is deleted or damaged takes nothing from its holder, who writes it again.
    const isOurs = head === undefined ? wasOurs : holder !== undefined && !isOthers;
    if (!isSelected || (isOurs && this.#isCurrent)) {
      this.#waits.delete(key);
      this.#probe.forget(key);
      if (isSelected) this.#held.add(key);
      return isSelected;
    }
    const nowMs = context.clock.elapsedMs();
    if (isOthers) this.#contestedAtMs = nowMs;
    const wait = this.#waits.get(key);
    if (wait === undefined || !isSameController(wait.holder, holder)) this.#waits.set(key, { holder, sinceMs: nowMs });
    this.#queue.add(key);
    return false;
  }

  /** The clusters for which it has waited longer than a hand-over takes. */
  overlaps(): string[] {
    return [...this.#waits].flatMap(([key, { announced }]) => (announced?.length ? key : []));
  }

  close(): Promise<void> {
    return this.#queue.close();
  }

  #isOther(holder: ControllerName | undefined): boolean {
    return holder !== undefined && !isSameController(holder, this.#options.controller);
  }

  async #claim(key: string): Promise<Result> {
    const { context, fleet, statuses, controller, onClaim } = this.#options;
    if (!this.#isCurrent) await this.#catchUp();
    const [cluster, record, wait] = [fleet.serving(key), statuses.get(key), this.#waits.get(key)];
    if (cluster === undefined || wait === undefined) return {};
    const nowMs = context.clock.elapsedMs();

    if (record?.head !== undefined) {
      if (wait.holder !== undefined && (await this.#mustWait(cluster, record, wait.holder, wait))) return again;
      await statuses.assign(record, controller);
      return {};
    }
    // A controller that also selects it may be of a release that starts on a cluster without a claim.
    if (nowMs < Math.min(wait.sinceMs, this.#contestedAtMs) + firstStatusMs) return again;
    const blank = { cluster, revision: 0, state: 'Syncing', pools: [], problems: [], pending: [] } as const;
    const status = statusOf(blank, controller, undefined, context.clock.date());
    // It names no registration and no server, so nobody takes it for a report on them.
    const claim = { ...status, registration: undefined, target: { namespace: status.target.namespace } };
    try {
      await statuses.put(claim, cluster.registration);
    } catch (error) {
      if (!['invalid', 'forbidden'].includes(asApiError(error).kind)) throw error;
      // A cluster that can have no status still gets its tuning, and the publisher reports the refusal.
      this.#held.add(key);
      onClaim(key);
    }
    return {};
  }

  async #catchUp(): Promise<void> {
    this.#catchingUp ??= this.#options.statuses.refresh().finally(() => {
      this.#catchingUp = undefined;
    });
    await this.#catchingUp;
    if (this.#isCurrent) return;
    this.#isCurrent = true;
    for (const key of this.#waits.keys()) this.#options.onClaim(key);
  }

  /** Whether the holder may still be writing. A wait that outlasts a hand-over is reported. */
  async #mustWait(
    cluster: Cluster,
    record: StatusRecord,
    { name, leaseNamespace }: ControllerName,
    wait: Wait,
  ): Promise<boolean> {
    const { context, leases } = this.#options;
    const lease = leaseNamespace === undefined ? undefined : await leases.read(leaseNamespace, name);
    const isReadable = lease !== undefined && lease.failure?.kind !== 'forbidden';
    if (!(isReadable ? lease.isHeld : await this.#probe.mayBeRunning(keyOf(cluster), record))) return false;

    const nowMs = context.clock.elapsedMs();
    const waitedMs = nowMs - wait.sinceMs;
    this.#contestedAtMs = nowMs;
    const logger = context.logger.child({ cluster: keyOf(cluster) });
    if (wait.announced === undefined) logger.info(`waiting for the controller ${name} to let go of the cluster`);
    const message = `the controller ${name} serves this cluster too, and keeps it while it runs; stop one of the two, or give them selectors that do not overlap`;
    const isDue = waitedMs >= overlapMs && !(isReadable && lease.failure);
    const problems: Problem[] = isDue ? [{ severity: 'error', reason: 'ControllerOverlap', message }] : [];
    const subjectsOf = (): ObjectReference[] => (cluster.registration === undefined ? [] : [cluster.registration]);
    wait.announced = announce(wait.announced ?? [], problems, { logger, events: context.events, subjectsOf });
    return true;
  }
}
