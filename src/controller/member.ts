import type { Problem } from '../api/problem.js';
import type { Cluster } from '../fleet/cluster.js';
import type { Change } from '../plan/model.js';
import { Bridge, type Supervisor } from './bridge.js';
import type { Catalog } from './catalog.js';
import type { Context } from './context.js';
import type { Hold } from './hold.js';
import type { Outcome } from './writer.js';

export interface MemberOptions {
  readonly context: Context;
  readonly catalog: Catalog;
  readonly onOutcome?: (outcome: Outcome) => void;
  readonly onReport?: () => void;
}

/** One served cluster: its bridge, tied to its sources. */
export class Member implements Supervisor {
  readonly bridge: Bridge;
  readonly #options: MemberOptions;

  constructor(cluster: Cluster, options: MemberOptions) {
    this.#options = options;
    this.bridge = new Bridge(cluster, options.context, options.catalog, this);
    options.catalog.join(cluster.namespace, cluster.name, this.bridge);
  }

  problems(): readonly Problem[] {
    return [];
  }

  holdOn(_change: Change): Hold | undefined {
    return undefined;
  }

  onReady(): void {}

  onOutcome(outcome: Outcome): void {
    this.#options.onOutcome?.(outcome);
  }

  onReport(): void {
    this.#options.onReport?.();
  }

  close(): void {
    const { namespace, name } = this.bridge.cluster;
    this.bridge.close();
    this.#options.catalog.leave(namespace, name);
  }
}
