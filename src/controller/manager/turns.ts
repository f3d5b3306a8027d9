import type { Problem } from '../../api/problem.js';
import type { Cluster } from '../../fleet/cluster.js';
import { Elector, isHeldAt, leasesIn } from '../../kube/elector.js';
import { asApiError, unless } from '../../kube/errors.js';
import { LeaseReader } from '../../kube/lease-reader.js';
import { keyOf } from '../../kube/resource.js';
import { createLogger } from '../../runtime/logger.js';
import type { ControllerContext } from '../context.js';
import { HolderProbe } from '../status/holder-probe.js';
import { overlapNote } from '../status/overlaps.js';
import { type ControllerName, isSameController, nobody, type StatusRecords } from '../status/records.js';

export interface TurnsOptions {
  readonly context: ControllerContext;
  readonly statuses: StatusRecords;
  /** The one that `run` would take with the same flags. */
  readonly lease: { readonly name: string; readonly leaseNamespace: string };
  readonly identity: string;
}

/** What is known for one round of a pass. */
interface Round {
  readonly ended: AbortController;
  readonly granted: Set<Cluster>;
  readonly expiries: Map<string, Promise<boolean>>;
  election?: ReturnType<Elector['tryToAcquire']>;
  renewing?: Promise<void>;
}

/** A Lease that ran out this long ago by our clock need not be watched to be sure. */
const maxSkewMs = 5 * 60_000;
const releaseMs = 2000;

/** Lets `sync` write to a cluster only while no running controller writes to it, and no other `sync` has the Lease. */
export class Turns {
  readonly #options: TurnsOptions;
  readonly #elector: Elector;
  readonly #leases: LeaseReader;
  readonly #probe: HolderProbe;
  #round = newRound();

  constructor(options: TurnsOptions) {
    const { context, statuses, lease, identity } = options;
    const { management: client, clock } = context;
    this.#options = options;
    const [{ name, leaseNamespace: namespace }, logger] = [lease, createLogger('silent')];
    this.#elector = new Elector({
      client,
      clock,
      logger,
      identity,
      name,
      namespace,
      annotations: () => overlapNote([]),
    });
    this.#leases = new LeaseReader(client, clock);
    this.#probe = new HolderProbe(statuses, clock);
  }

  mayWrite(cluster: Cluster): boolean {
    const { granted, renewing } = this.#round;
    return granted.has(cluster) && (renewing === undefined || this.#elector.isLeader);
  }

  /** Allows writes to the cluster until `end`, or returns why not. `targetUid` finds a holder that knows it by another name. */
  async take(cluster: Cluster, targetUid: string | undefined): Promise<Problem | undefined> {
    const { statuses, lease } = this.#options;
    const overlap = (message: string): Problem => ({ severity: 'error', reason: 'ControllerOverlap', message });
    let isObserversLease = false;
    for (const { namespace, head, holder } of statuses.store.values()) {
      if (head === undefined || holder === undefined) continue;
      const [key, { uid }] = [keyOf({ namespace, name: head.name }), head.target];
      if (uid && targetUid ? uid !== targetUid : key !== keyOf(cluster)) continue;
      if (head.mode === 'observe') {
        isObserversLease ||= isSameController(holder, lease);
        continue;
      }
      const why = await this.#mayBeRunning(key, holder).then(
        (isRunning) => isRunning && 'has not made these changes; see "tunebridge status", or stop it first',
        (error: unknown) => `may be running: ${asApiError(error).message}`,
      );
      if (why) return overlap(`the controller ${holder.name} holds this cluster, and ${why}`);
    }
    if ((await this.#elect()) === 'busy' && !isObserversLease) {
      const taken = `the Lease ${lease.leaseNamespace}/${lease.name} could not be taken`;
      return overlap(`${taken}, so a controller or another sync may be writing; try again once it has ended`);
    }
    this.#round.granted.add(cluster);
    return undefined;
  }

  /** Call it when the writes of a round have ended. */
  async end(): Promise<void> {
    const { ended, renewing } = this.#round;
    this.#round = newRound();
    ended.abort();
    await renewing?.then(() => this.#elector.release(AbortSignal.timeout(releaseMs)));
  }

  /** One that may have no Lease still does its work, as `run` does without `--leader-elect`. */
  async #elect(): ReturnType<Elector['tryToAcquire']> {
    const round = this.#round;
    round.election ??= this.#elector.tryToAcquire(round.ended.signal);
    const outcome = await round.election;
    if (outcome === 'held') round.renewing ??= this.#elector.hold(round.ended.signal);
    return outcome;
  }

  async #mayBeRunning(key: string, holder: ControllerName): Promise<boolean> {
    const { statuses, lease } = this.#options;
    const { name, leaseNamespace } = holder;
    if (isSameController(holder, lease) && (await this.#elect()) === 'held') return false;
    if (leaseNamespace !== undefined) {
      const { isHeld, failure } = await this.#leases.read(leaseNamespace, name);
      if (failure?.kind !== 'forbidden') return isHeld && !(await this.#hasExpired(leaseNamespace, name));
    }
    const record = statuses.get(key);
    if (record === undefined || (await this.#probe.mayBeRunning(key, record))) return true;
    // That spares the next pass the wait. A status that names a Lease keeps it, since that shows the status to be stale.
    if (leaseNamespace === undefined) await statuses.assign(record, nobody);
    return false;
  }

  #hasExpired(namespace: string, name: string): Promise<boolean> {
    const { management, clock } = this.#options.context;
    const { expiries } = this.#round;
    const read = async (): Promise<boolean> => {
      const lease = await unless('not-found', management.get(leasesIn(namespace), name));
      return lease !== undefined && !isHeldAt(lease, new Date(clock.date().getTime() - maxSkewMs));
    };
    const key = keyOf({ namespace, name });
    const expiry = expiries.get(key) ?? read();
    expiries.set(key, expiry);
    return expiry;
  }
}

function newRound(): Round {
  return { ended: new AbortController(), granted: new Set(), expiries: new Map() };
}
