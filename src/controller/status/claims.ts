import type { Problem } from '../../api/problem.js';
import type { Cluster, Fleet } from '../../fleet/cluster.js';
import { asApiError } from '../../kube/errors.js';
import type { ObjectReference } from '../../kube/events.js';
import { type LeaseReader, leasePollMs } from '../../kube/lease-reader.js';
import { keyOf } from '../../kube/resource.js';
import { printable } from '../../runtime/errors.js';
import { KeyedQueue, type Result } from '../../runtime/keyed-queue.js';
import { announce } from '../announce.js';
import type { ControllerContext } from '../context.js';
import { claimOf } from './document.js';
import { HolderProbe } from './holder-probe.js';
import { handOverLimitMs } from './overlaps.js';
import {
  type ControllerName,
  describeHolder,
  isRefusal,
  isSameController,
  isSync,
  nobody,
  type StatusRecord,
  type StatusRecords,
} from './records.js';

/**
 * @reference clusters One writer for each cluster
 * A cluster belongs to the controller that its status names. Any other that selects it waits, and does not connect. So an
 * upgrade may change `-n`, the selectors, the shards or the Lease's namespace.
 *
 * | The controller that the status names | Another takes the cluster |
 * |---|---|
 * | No longer selects it | In about a second |
 * | Has released its Lease, or was killed on the same host | After 3 s, in which its own standby goes first |
 * | Has crashed, is frozen or is cut off | Once its Lease has stood still for 18 s |
 * | Runs, and selects it too | Never. After 20 s the other reports `ControllerOverlap`, or after 10 minutes while the number of `shards` changes |
 * | Has no Lease that the other can read | Once it leaves a blank line in the status that the other added: for 5 s, or 8 s if it is a `sync`, or 18 s if it has a Lease |
 *
 * `--hosted-kubeconfig` can give a cluster a second name. Controllers then know it by the target namespace's UID, and if
 * both have recorded that, the name that sorts first wins. Processes that read different namespaces or management
 * clusters cannot see each other's claims, so never point them at one cluster.
 *
 * Release 0.1.0 ignores claims. A later release stops writing about a second after 0.1.0 starts on its cluster.
 */

export interface ClaimsOptions {
  readonly context: ControllerContext;
  readonly fleet: Fleet;
  readonly statuses: StatusRecords;
  readonly leases: LeaseReader;
  readonly clashes: { uidOf(key: string): string | undefined };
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

/** A status that names somebody else. */
interface Rival {
  readonly key: string;
  readonly record: StatusRecord;
  readonly holder: ControllerName;
}

/** A controller that serves a cluster has by then written its first status. */
const firstStatusMs = 5000;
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
  /** Claimed, from a holder who may have come back meanwhile. */
  readonly #unconfirmed = new Set<string>();
  /** The versions of other names' statuses whose holders were found to have gone. */
  readonly #outlived = new WeakSet<StatusRecord>();
  /** When we stored a cluster's UID ahead of our first write, for those whose clusters had none yet. */
  readonly #identifiedAtMs = new Map<string, number>();
  /** Others may have taken clusters while we did not lead, and the watch may not have told of it yet. */
  #isCurrent = false;
  #catchingUp: Promise<void> | undefined;
  /** When another controller was last seen to hold a cluster that we select. */
  #contestedAtMs = -Infinity;

  constructor(options: ClaimsOptions) {
    const { context, statuses } = options;
    this.#options = options;
    this.#probe = new HolderProbe(statuses, context.clock);
    this.#queue = new KeyedQueue({
      concurrency: 16,
      clock: context.clock,
      reconcile: (key) => this.#claim(key),
      onError: (error, cluster) => {
        const { kind, message } = asApiError(error);
        if (kind === 'conflict' || kind === 'cancelled') return;
        context.logger[kind === 'throttled' ? 'warn' : 'error'](
          { cluster },
          `cannot claim the cluster, and will keep trying: ${message}`,
        );
      },
    });
  }

  /** Returns whether the cluster is ours to write to, and else sets about claiming it. Call it on each change to it or its status. */
  review(key: string): boolean {
    const { context, fleet, statuses } = this.#options;
    const { head, holder: named } = statuses.get(key) ?? {};
    const holder = this.#rivalFor(key)?.holder;
    const wasOurs = this.#held.delete(key);
    const isSelected = fleet.serving(key) !== undefined;
    // A status that is deleted or damaged takes nothing from its holder, who writes it again.
    const isOurs = holder === undefined && (head === undefined ? wasOurs : named !== undefined);
    const isSure = this.#isCurrent && !this.#unconfirmed.has(key);
    if (!isSelected || (isOurs && isSure && this.#possibleRivalFor(key) === undefined)) {
      this.#identifiedAtMs.delete(key);
      this.#waits.delete(key);
      this.#probe.forget(key);
      if (isSelected) this.#held.add(key);
      return isSelected;
    }
    const nowMs = context.clock.elapsedMs();
    if (holder !== undefined) this.#contestedAtMs = nowMs;
    const wait = this.#waits.get(key);
    if (wait === undefined || !isSameController(wait.holder, holder)) this.#waits.set(key, { holder, sinceMs: nowMs });
    this.#queue.add(key);
    return false;
  }

  /** How many clusters wait for their turn to be claimed. */
  get backlog(): number {
    return this.#queue.backlog;
  }

  hurry(key: string, priority: number): void {
    this.#queue.hurry(key, priority);
  }

  /** The clusters for which it has waited longer than a hand-over takes. */
  overlaps(): string[] {
    return [...this.#waits].flatMap(([key, { announced }]) => (announced?.length ? key : []));
  }

  close(): Promise<void> {
    return this.#queue.close();
  }

  /** The cluster's own status, or else that of another name for it. Two registrations of one cluster are a clash instead. */
  #rivalFor(key: string): Rival | undefined {
    const { fleet, statuses, clashes, controller } = this.#options;
    const cluster = fleet.serving(key);
    const aliases = cluster?.settings.mode === 'write' ? statuses.keysAt(clashes.uidOf(key)) : [];
    for (const one of [key, ...aliases]) {
      const record = statuses.get(one);
      const holder = one === key ? record?.holder : record?.writer;
      if (record === undefined || holder === undefined || isSameController(holder, controller)) continue;
      const isClash = cluster?.registration && record.isRegistered && !isSync(holder);
      if (one === key || !(isClash || this.#outlived.has(record))) return { key: one, record, holder };
    }
    return undefined;
  }

  /** A status with no UID yet may be another name's. It holds up our first write until its holder has had time to tell. */
  #possibleRivalFor(key: string): Rival | undefined {
    const { context, fleet, statuses, clashes, controller } = this.#options;
    const [cluster, uid, head] = [fleet.serving(key), clashes.uidOf(key), statuses.get(key)?.head];
    if (cluster?.settings.mode !== 'write' || uid === undefined || head === undefined) return undefined;
    const waitedMs = context.clock.elapsedMs() - (this.#identifiedAtMs.get(key) ?? -Infinity);
    if (head.target.uid === uid && waitedMs >= firstStatusMs) return undefined;
    for (const one of statuses.unidentifiedBeside(cluster)) {
      const record = statuses.get(one);
      if (record?.writer === undefined || isSameController(record.writer, controller)) continue;
      if (!this.#outlived.has(record)) return { key: one, record, holder: record.writer };
    }
    return undefined;
  }

  async #claim(key: string): Promise<Result> {
    const { context, fleet, statuses, controller, onClaim } = this.#options;
    if (!this.#isCurrent) await this.#catchUp();
    const [cluster, record, wait] = [fleet.serving(key), statuses.get(key), this.#waits.get(key)];
    if (cluster === undefined || wait === undefined) return {};
    const nowMs = context.clock.elapsedMs();

    const rival = this.#rivalFor(key);
    const isNamed = record !== undefined && isSameController(record.holder, controller);
    if (rival !== undefined && (await this.#mustWait(cluster, rival, wait))) {
      // Of two that wait for each other, the name that sorts last lets go. A status with no UID only holds others up.
      if (isNamed && (rival.key < key || record.head?.target.uid !== rival.record.head?.target.uid))
        await statuses.assign(record, nobody);
      return again;
    }
    if (rival !== undefined && rival.key !== key) this.#outlived.add(rival.record);
    else if (record?.head !== undefined && !isNamed) await this.#takeOver(key, record);
    else if (isNamed && (await this.#isInDoubt(key, record))) return again;
    if (rival !== undefined || record?.head !== undefined) {
      onClaim(key);
      return {};
    }
    // A controller that also selects it may be of a release that starts on a cluster without a claim.
    if (nowMs < Math.min(wait.sinceMs, this.#contestedAtMs) + firstStatusMs) return again;
    try {
      await statuses.put(claimOf(cluster, controller, context.clock.date()), cluster.registration);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // A cluster that can have no status still gets its tuning, and the publisher reports the refusal.
      this.#held.add(key);
      onClaim(key);
    }
    return {};
  }

  /** Whether a possible rival runs. If so we store our UID, so that it either sees that or shows us its own. */
  async #isInDoubt(key: string, record: StatusRecord): Promise<boolean> {
    const { context, statuses, clashes } = this.#options;
    const [other, uid] = [this.#possibleRivalFor(key), clashes.uidOf(key)];
    if (other === undefined || uid === undefined) return false;
    if (!(await this.#signsOf(other)).mayBeRunning) {
      this.#outlived.add(other.record);
      return false;
    }
    if (record.head?.target.uid !== uid) {
      this.#identifiedAtMs.set(key, context.clock.elapsedMs());
      await statuses.identify(record, uid);
    }
    return true;
  }

  /** A controller takes its Lease and then reads the statuses. So either it sees this claim, or we then see its Lease. */
  async #takeOver(key: string, record: StatusRecord): Promise<void> {
    const { statuses, leases, controller } = this.#options;
    const { holder } = record;
    this.#unconfirmed.add(key);
    try {
      await statuses.assign(record, controller);
      if (holder?.leaseNamespace === undefined) return;
      const { isLed, failure } = await leases.reread(holder.leaseNamespace, holder.name);
      const claimed = statuses.get(key);
      if (isLed && failure?.kind !== 'forbidden' && claimed && isSameController(claimed.holder, controller))
        await statuses.assign(claimed, holder);
    } finally {
      this.#unconfirmed.delete(key);
    }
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

  /** By the holder's Lease, or else by its answer. A Lease that fails to be read is a guess, and counts as held. */
  async #signsOf({ key, record, holder }: Rival): Promise<{ mayBeRunning: boolean; isGuess?: boolean }> {
    const { name, leaseNamespace } = holder;
    const lease = leaseNamespace === undefined ? undefined : await this.#options.leases.read(leaseNamespace, name);
    if (lease === undefined || lease.failure?.kind === 'forbidden')
      return { mayBeRunning: await this.#probe.mayBeRunning(key, record) };
    return { mayBeRunning: lease.isHeld, isGuess: lease.failure !== undefined };
  }

  /** Whether the holder may still be writing. A wait that outlasts a hand-over is reported. */
  async #mustWait(cluster: Cluster, rival: Rival, wait: Wait): Promise<boolean> {
    const { key, holder } = rival;
    const { context } = this.#options;
    const { mayBeRunning, isGuess } = await this.#signsOf(rival);
    if (!mayBeRunning) return false;

    const nowMs = context.clock.elapsedMs();
    const waitedMs = nowMs - wait.sinceMs;
    this.#contestedAtMs = nowMs;
    const logger = context.logger.child({ cluster: keyOf(cluster) });
    const who = describeHolder(holder) + (key === keyOf(cluster) ? '' : `, which knows it as ${printable(key)},`);
    if (wait.announced === undefined) logger.info(`waiting for ${who} to let go of the cluster`);
    const message = `${who} serves this cluster too, and keeps it while it runs; stop one of the two, or give them selectors that do not overlap`;
    const isDue = waitedMs >= handOverLimitMs(holder, this.#options.controller) && !isGuess;
    const problems: Problem[] = isDue ? [{ severity: 'error', reason: 'ControllerOverlap', message }] : [];
    const subjectsOf = (): ObjectReference[] => (cluster.registration === undefined ? [] : [cluster.registration]);
    wait.announced = announce(wait.announced ?? [], problems, { logger, events: context.events, subjectsOf });
    return true;
  }
}
