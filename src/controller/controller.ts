import type { ClusterStatus } from '../api/status.js';
import type { Roster } from '../fleet/cluster.js';
import type { Service } from '../kube/leadership.js';
import { keyOf } from '../kube/resource.js';
import { Pacer } from '../runtime/pacer.js';
import { Member, type MemberOptions } from './member.js';
import { type Demand, demandOf } from './rollout-demand.js';
import { StatusPublisher } from './status/publisher.js';

export interface ControllerOptions extends Omit<MemberOptions, 'demand' | 'onOutcome' | 'onReport'> {
  readonly roster: Roster;
  /** How status names this controller. */
  readonly identity: ClusterStatus['controller'];
}

/** While it is started, keeps one bridge running for each cluster that this process serves. */
export class Controller implements Service {
  readonly #options: ControllerOptions;
  readonly #members = new Map<string, Member>();
  readonly #starts = new Pacer();
  /** Clusters whose bridge is waiting for its turn to start. */
  readonly #due = new Set<string>();
  #publisher: StatusPublisher | undefined;
  #serving = false;
  #demand: Demand;

  constructor(options: ControllerOptions) {
    const { roster, peers, records, catalog, layers, context } = options;
    this.#options = options;
    this.#demand = layers === undefined ? 'none' : demandOf(layers);
    layers?.listen((event) => {
      if (event.kind === 'generated') this.#members.get(event.key)?.bridge.reportCluster();
      else this.#noteDemand(demandOf(layers));
      if (event.kind === 'fleetTuning') context.telemetry?.fleetTuningChanged?.(event.before, event.after);
    });
    roster.onChange((namespace, name) => this.#align(keyOf({ namespace, name })));
    peers.onChange((key) => this.#members.get(key)?.bridge.revisit());
    records?.onChange((key) => this.#publisher?.touch(key));
    catalog.onStaleness(() => {
      for (const key of this.#members.keys()) this.#publisher?.touch(key);
    });
  }

  members(): IterableIterator<Member> {
    return this.#members.values();
  }

  /** Call it when the management caches are current, and we lead. */
  start(): void {
    const { context, roster, records, identity } = this.#options;
    this.#serving = true;
    if (records !== undefined && !context.dryRun) {
      const factsOf = (key: string): ReturnType<Member['facts']> => this.#members.get(key)?.facts();
      this.#publisher = new StatusPublisher({ context, roster, records, controller: identity, factsOf });
      // Some may have lost their registration while no controller ran.
      for (const key of records.clusterKeys()) this.#publisher.touch(key);
    }
    for (const cluster of roster.served()) this.#align(keyOf(cluster));
  }

  /** Lets writes in flight finish, starts no other, and brings status up to date. */
  async drain(): Promise<void> {
    this.#serving = false;
    await Promise.all([...this.#members.values()].map((member) => member.bridge.drain()));
    await this.#publisher?.flush();
  }

  /** Ends every connection to a hosted cluster at once. It can be started again. */
  stop(): void {
    this.#serving = false;
    this.#publisher?.close();
    this.#publisher = undefined;
    for (const member of this.#members.values()) member.close();
    this.#members.clear();
  }

  #noteDemand(demand: Demand): void {
    if (demand === this.#demand || demand === 'unknown') return;
    this.#demand = demand;
    for (const { bridge } of this.#members.values()) bridge.reportCluster();
  }

  /** Any change to a cluster, its credentials included, replaces its bridge. Its hosted objects are left as they are. */
  #align(key: string): void {
    const { roster, context } = this.#options;
    const cluster = roster.serving(key);
    const member = this.#members.get(key);
    if (!this.#serving || (member !== undefined && member.bridge.cluster === cluster)) return;
    if (member !== undefined) {
      context.logger.info(
        { cluster: key },
        cluster ? 'the registration has changed' : 'the cluster is no longer served',
      );
      member.close();
      this.#members.delete(key);
    }
    this.#publisher?.touch(key);
    if (cluster === undefined || this.#due.has(key)) return;
    this.#due.add(key);
    // Everyone who listens to the roster hears of this change before the bridge is built on it.
    queueMicrotask(() => void this.#starts.add(() => this.#admit(key)));
  }

  async #admit(key: string): Promise<void> {
    this.#due.delete(key);
    const cluster = this.#options.roster.serving(key);
    if (!this.#serving || cluster === undefined || this.#members.has(key)) return;
    const member = new Member(cluster, {
      ...this.#options,
      demand: () => this.#demand,
      onReport: () => this.#publisher?.touch(key),
    });
    this.#members.set(key, member);
    this.#options.context.logger.info({ cluster: key, mode: cluster.settings.mode }, 'serving the cluster');
    member.bridge.revisit();
    await member.bridge.hosted?.watch();
  }
}
