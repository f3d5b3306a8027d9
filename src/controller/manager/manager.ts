import sortBy from 'lodash/sortBy.js';
import type { Cluster } from '../../fleet/cluster.js';
import type { Service } from '../../kube/leadership.js';
import { LeaseReader } from '../../kube/lease-reader.js';
import { keyOf } from '../../kube/resource.js';
import { type EditReach, type InTurn, StartLimiter } from '../../runtime/start-limiter.js';
import type { Caches } from '../cluster/caches.js';
import { ClusterController, type RolloutActivity } from '../cluster/controller.js';
import type { ControllerContext } from '../context.js';
import type { LayerCaches } from '../generator/caches.js';
import type { AgentInstall } from '../install/installer.js';
import { Claims } from '../status/claims.js';
import { StatusPublisher } from '../status/publisher.js';
import { type ControllerName, isSameController } from '../status/records.js';
import { Snapshots } from '../status/snapshots.js';
import { type Backlog, StartProgress } from './start-progress.js';

export interface ManagerOptions {
  readonly context: ControllerContext;
  readonly caches: Caches;
  /** How status names this process. */
  readonly identity: ControllerName;
  readonly agentInstall?: AgentInstall;
}

/** While it is started, runs a controller for each cluster that this process holds, and hands each its share of the news. */
export class Manager implements Service {
  readonly snapshots = new Snapshots();
  readonly #options: ManagerOptions;
  readonly #controllers = new Map<string, ClusterController>();
  readonly #starts: StartLimiter;
  readonly #progress: StartProgress;
  /** Clusters whose controller is waiting for its turn to start. */
  readonly #due = new Set<string>();
  /** A dry run has neither: it looks at every cluster that it selects, and takes none. */
  #claims: Claims | undefined;
  #publisher: StatusPublisher | undefined;
  #isServing = false;
  #rollouts: RolloutActivity;

  constructor(options: ManagerOptions) {
    const { informers, fleet, sources, layers, clashes, statuses, machineConfigs } = options.caches;
    this.#options = options;
    this.#starts = new StartLimiter(options.context.clock);
    this.#progress = new StartProgress(options.context, () => this.backlog());
    // A dry run drives no rollout, and so does not watch FleetTunings.
    this.#rollouts = options.context.dryRun ? 'none' : activityOf(layers);

    fleet.on('change', (namespace, name, hasComeOrGone) => {
      this.#align(keyOf({ namespace, name }));
      if (hasComeOrGone) this.#invalidate(fleet.atLimitOfTelling(namespace));
    });
    clashes.on('change', (key) => this.#controllers.get(key)?.resync());
    options.caches.prunes.on('approve', (key) => this.#controllers.get(key)?.resync());
    options.agentInstall?.waves.on('change', (key) => this.#controllers.get(key)?.installer?.resync());
    sources.on('staleness', () => this.#invalidate());
    sources.on('edit', ({ namespace, cluster, isGenerated }) => {
      const names = cluster === undefined ? fleet.namesIn(namespace) : [cluster];
      // A generated source is for one cluster, but may come of an edit for all.
      const reach = names.length === 1 && !isGenerated ? 'own' : 'shared';
      for (const name of names) this.#hurry(keyOf({ namespace, name }), reach);
    });
    sources.on('untold', (namespace, tell) => {
      if (this.#isServing && fleet.namesIn(namespace).some((name) => this.#awaitsTurn(keyOf({ namespace, name }))))
        tell();
    });
    layers.on('scope', (...edit) => sources.scopeChanged(...edit));
    layers.on('generated', (key) => this.#invalidate([key]));
    // A scope's key that is overridden changes no generated source, only the status.
    layers.on('scope', (...edit) => {
      const keys = this.#isServing ? layers.scopeIndex.concernedBy(...edit) : [];
      this.#invalidate(keys);
      for (const key of keys.length === 1 ? keys : []) this.#hurry(key, 'own');
    });
    for (const event of ['fleetTuning', 'health'] as const)
      layers.on(event, () => this.#noteRollouts(activityOf(layers)));
    this.snapshots.on('publish', (key) => this.#publisher?.touch(key));
    statuses?.on('change', (key) => {
      for (const one of new Set([key, ...clashes.keysAt(statuses.get(key)?.head?.target.uid)])) this.#align(one);
    });

    if (machineConfigs === undefined) return;
    // Only the sole cluster of a namespace has MachineConfigs, so with more than two nothing can have changed for any.
    const invalidateIn = (namespace: string): void => {
      if (!this.#isServing || fleet.countIn(namespace) > 2) return;
      this.#invalidate(fleet.namesIn(namespace).map((name) => keyOf({ namespace, name })));
    };
    machineConfigs.on('change', invalidateIn);
    fleet.on('change', invalidateIn);
    let wasHealthy = informers.isHealthy;
    informers.on('health', () => {
      if (wasHealthy !== informers.isHealthy) this.#invalidate();
      wasHealthy = informers.isHealthy;
    });
  }

  /** Call it when the management caches are current, and we lead. */
  start(): void {
    const { context, caches, identity: controller } = this.#options;
    const { fleet, statuses, clashes } = caches;
    this.#isServing = true;
    if (statuses !== undefined && !context.dryRun) {
      const shared = { context, fleet, statuses, controller };
      const leases = new LeaseReader(context.management, context.clock);
      this.#claims = new Claims({ ...shared, leases, clashes, onClaim: (key) => this.#align(key) });
      this.#publisher = new StatusPublisher({ ...shared, snapshots: this.snapshots });
      // Some may have lost their registration while no controller ran.
      for (const key of statuses.clusterKeys()) this.#publisher.touch(key);
    }
    const editedFirst = sortBy(fleet.served().map(keyOf), (key) => -this.#starts.urgencyOf(key));
    for (const key of editedFirst) this.#align(key);
    this.#progress.watch();
  }

  backlog(): Backlog {
    const { connection, retry, nodes } = this.#starts.backlog;
    return { claim: this.#claims?.backlog ?? 0, connection: connection + retry, nodes };
  }

  /** Whether some cluster may be yet to have its first turn. */
  get isStarting(): boolean {
    return this.#progress.isStarting;
  }

  /** How many clusters are about to get a controller. */
  get unstarted(): number {
    return this.#due.size + (this.#claims?.backlog ?? 0);
  }

  /** The clusters that this process selects, and that another keeps from it. */
  overlaps(): string[] {
    return this.#claims?.overlaps() ?? [];
  }

  /** Lets writes in flight finish, starts no other, and brings status up to date. */
  async drain(): Promise<void> {
    this.#isServing = false;
    await Promise.all([this.#claims?.close(), ...Array.from(this.#controllers.values(), (one) => one.drain())]);
    await Promise.all([this.#publisher?.flush(), this.#options.caches.sources.edits.flush()]);
  }

  /** Ends every connection to a hosted cluster at once. It can be started again. */
  stop(): void {
    this.#isServing = false;
    this.#progress.close();
    void this.#claims?.close();
    this.#claims = undefined;
    this.#publisher?.close();
    this.#publisher = undefined;
    for (const controller of this.#controllers.values()) controller.close();
    this.#controllers.clear();
  }

  /** Any change to a cluster, its credentials included, replaces its controller. Its hosted objects are left as they are. */
  #align(key: string): void {
    const cluster = this.#held(key);
    const controller = this.#controllers.get(key);
    const held = cluster?.settings.paused && controller?.cluster !== cluster ? controller?.held() : undefined;
    if (controller !== undefined && controller.cluster !== cluster) {
      this.#options.context.logger.info(
        { cluster: key },
        cluster ? 'the registration has changed' : 'the cluster is no longer served',
      );
      controller.close();
      this.#controllers.delete(key);
    }
    this.#publisher?.touch(key);
    if (!this.#isServing || cluster === undefined || this.#controllers.has(key) || this.#due.has(key)) return;
    this.#due.add(key);
    // No turn comes at once, so everyone who listens to the fleet hears of this change before the controller is built on it.
    this.#turnsOf(key)('connection', () => this.#startController(key, held));
  }

  #turnsOf(key: string): InTurn {
    return (kind, task) => {
      void this.#starts.add(key, kind, task);
      this.#progress.watch();
    };
  }

  /** An edit does not wait behind the start of the rest of the fleet. */
  #hurry(key: string, edit: EditReach): void {
    if (this.#options.caches.fleet.serving(key) === undefined) return;
    this.#starts.hurry(key, edit);
    this.#claims?.hurry(key, this.#starts.urgencyOf(key));
  }

  /** Of a cluster with no controller: we select it, and nobody else holds it. */
  #awaitsTurn(key: string): boolean {
    const { caches, identity } = this.#options;
    const holder = caches.statuses?.get(key)?.holder ?? identity;
    return caches.fleet.serving(key) !== undefined && isSameController(holder, identity);
  }

  #held(key: string): Cluster | undefined {
    return this.#claims?.review(key) === false ? undefined : this.#options.caches.fleet.serving(key);
  }

  async #startController(key: string, held: string | undefined): Promise<void> {
    const { context, caches, agentInstall } = this.#options;
    this.#due.delete(key);
    const cluster = this.#held(key);
    if (!this.#isServing || cluster === undefined || this.#controllers.has(key)) return;
    context.logger.info({ cluster: key, mode: cluster.settings.mode }, 'serving the cluster');
    const { snapshots } = this;
    const controller = new ClusterController(cluster, {
      context,
      caches,
      snapshots,
      rollouts: () => this.#rollouts,
      held,
      onReady: () => this.#align(key),
      inTurn: this.#turnsOf(key),
      agentInstall,
    });
    this.#controllers.set(key, controller);
    await controller.hosted?.watch();
  }

  #noteRollouts(activity: RolloutActivity): void {
    if (activity === this.#rollouts || activity === 'unknown') return;
    this.#rollouts = activity;
    this.#invalidate();
  }

  #invalidate(keys: Iterable<string> = this.#controllers.keys()): void {
    for (const key of keys) this.#controllers.get(key)?.invalidate();
  }
}

/** While their watch fails, the FleetTunings that it last saw count. */
function activityOf({ fleetTunings }: LayerCaches): RolloutActivity {
  if (!fleetTunings.isKnown && fleetTunings.failure === undefined) return 'unknown';
  const phases = Array.from(fleetTunings.store.values(), ({ status }) => status?.progress?.phase);
  if (phases.length === 0) return 'none';
  return phases.some((phase) => phase === 'Progressing' || phase === 'RollingBack') ? 'active' : 'idle';
}
