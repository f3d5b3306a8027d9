import { type Cluster, noteFor } from '../fleet/cluster.js';
import type { Logger } from '../runtime/logger.js';
import type { Context } from './context.js';
import type { Pass } from './hold.js';
import type { HostedCluster } from './hosted-cluster.js';
import { logOnce, Onlooker, reportAfter } from './onlookers.js';
import { PruneGate } from './prune-gate.js';
import { Reconciler, type ReconcilerOptions } from './reconciler.js';
import { WriteHistory } from './write-history.js';
import { Writer } from './writer.js';

/** What is done with a pool's plan. */
export interface Strategy {
  reconcile(key: string): Promise<Pass>;
}

export interface StrategyOptions extends Pick<ReconcilerOptions, 'view' | 'restrain' | 'onOutcome'> {
  readonly cluster: Cluster;
  readonly context: Context;
  readonly hosted: HostedCluster;
  readonly logger: Logger;
  readonly sourcesAreCurrent: () => boolean;
  readonly isStopping: () => boolean;
}

export const observeSettleMs = 5000;

export function strategyFor(options: StrategyOptions): Strategy {
  const { cluster, context, hosted, view, logger, sourcesAreCurrent, isStopping, restrain, onOutcome } = options;
  const { clock, command, management, pruneDelayMs } = context;
  const { targetNamespace, mode } = cluster.settings;
  const gate = new PruneGate({
    management,
    sourcesAreCurrent,
    clock,
    sourceNamespace: cluster.namespace,
    delayMs: pruneDelayMs,
    isPreview: context.dryRun,
  });
  if (command === 'diff') return new Onlooker(view, clock, () => ({}), gate);
  if (mode === 'observe') return new Onlooker(view, clock, reportAfter(command === 'run' ? observeSettleMs : 0));
  if (context.dryRun) return new Onlooker(view, clock, logOnce(logger), gate);
  return new Reconciler({
    view,
    targetNamespace,
    restrain,
    onOutcome,
    history: new WriteHistory(clock),
    gate,
    writer: new Writer({
      hosted: hosted.client,
      tuneds: hosted.tuneds,
      store: hosted.informer.store,
      registration: noteFor(cluster),
      targetNamespace,
      clock,
      isStopping,
    }),
  });
}
