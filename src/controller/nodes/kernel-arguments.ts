import { isError, type Problem } from '../../api/problem.js';
import type { Cluster } from '../../fleet/cluster.js';
import type { MachineConfig } from '../../nodes/machine-config.js';
import type { Logger } from '../../runtime/logger.js';
import type { Context } from '../context.js';
import type { Catalog } from '../sources/catalog.js';
import { type Obstacle, uncarried } from './argument-problems.js';
import { Keeper } from './keeper.js';
import type { Pools } from './pools.js';
import type { NodeWatch } from './watch.js';

export interface KernelArgumentsOptions {
  readonly cluster: Cluster;
  readonly context: Context;
  readonly catalog: Catalog;
  readonly logger: Logger;
  /** Whether another registration leads to the same place. */
  readonly hasRival: () => boolean;
  /** Has `review` called soon. */
  readonly invalidate: () => void;
  /** Has `review` called at once. */
  readonly look: () => void;
}

/** Whether one cluster may have MachineConfigs at all, and what status says of its pools' kernel arguments. */
export class KernelArguments {
  readonly #options: KernelArgumentsOptions;
  readonly #unfollow: readonly (() => void)[] = [];
  #keeper: Keeper | undefined;

  constructor(options: KernelArgumentsOptions) {
    const { cluster, context, catalog, invalidate } = options;
    this.#options = options;
    if (context.machineConfigs === undefined || cluster.settings.mode === 'observe') return;
    this.#unfollow = [
      context.machineConfigs.follow(cluster.namespace, invalidate),
      catalog.onNarrowing(cluster.namespace, invalidate),
    ];
  }

  get isTrying(): boolean {
    return this.#keeper?.isTrying ?? false;
  }

  /** `pools` is absent while the hosted cluster cannot be seen. */
  review(pools: Pools | undefined, watch: NodeWatch | undefined): Problem[] {
    const { cluster, context, catalog, hasRival } = this.#options;
    const { machineConfigs: configs } = context;
    const obstacle = this.#obstacle();
    const problems = pools === undefined ? [] : uncarried(pools, obstacle);
    const mayWrite = cluster.settings.mode === 'write' && obstacle !== 'shared' && !hasRival();
    if (pools === undefined || !configs?.isHealthy || !mayWrite) {
      this.#keeper?.suspend();
      return problems;
    }
    this.#keeper ??= new Keeper({
      ...this.#options,
      configs,
      namespace: cluster.namespace,
      sourcesAreCurrent: () => catalog.isCurrent,
      isDoubtful: (now, pool) => this.#isDoubtful(now, pool),
    });
    return [...problems, ...this.#keeper.review(pools, watch)];
  }

  /** Lets writes in flight finish. Do not call `review` afterwards. */
  async drain(): Promise<void> {
    for (const unfollow of this.#unfollow) unfollow();
    await this.#keeper?.drain();
  }

  #obstacle(): Obstacle | undefined {
    const { cluster, context, catalog } = this.#options;
    const { namespace, name, registration, settings } = cluster;
    if (settings.mode === 'observe') return undefined;
    if (context.machineConfigs === undefined) return 'off';
    if (context.machineConfigs.isShared(namespace)) return 'shared';
    // With --hosted-kubeconfig, only a source that is narrowed to another cluster shows that there is one.
    if (registration === undefined)
      return catalog.narrowedAwayFrom(namespace, name, 1).length > 0 ? 'shared' : undefined;
    return registration.kind === 'HostedControlPlane' ? undefined : 'platform';
  }

  #isDoubtful(pools: Pools, pool: string): boolean {
    const { cluster, catalog, context } = this.#options;
    const sources = catalog.sourcesOf(cluster.namespace);
    const configOf = (name: string): MachineConfig | undefined => context.machineConfigs?.get(cluster.namespace, name);
    // A pool with a MachineConfig has had nodes, so its name is no slip.
    const isMisspelt = pools.misspellingsOf(pool, configOf(pool)?.tuneds ?? []).some((other) => !configOf(other));
    return (
      isMisspelt ||
      pools.mayLackSource(pool) ||
      pools.sourcesOf(pool).some(({ name }) => sources.problemsOf(name).some(isError))
    );
  }
}
