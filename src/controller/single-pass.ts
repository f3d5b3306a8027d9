import PQueue from 'p-queue';
import { notes } from '../api/names.js';
import { type Cluster, noteFor } from '../fleet/cluster.js';
import type { InformerGroup } from '../kube/informer-group.js';
import type { Change, PresentTuned } from '../plan/model.js';
import { backoffMs } from '../runtime/backoff.js';
import { sleep } from '../runtime/clock.js';
import { Pacer } from '../runtime/pacer.js';
import type { BridgeReport } from './bridge.js';
import { resultOf } from './hold.js';
import { Member, type MemberOptions } from './member.js';
import { pruneBlockedReason } from './prune-gate.js';
import type { Outcome } from './writer.js';

export interface ClusterResult extends BridgeReport {
  readonly cluster: Cluster;
  readonly written: readonly Change[];
  /** What the last plan still wants changed, and nothing forbids. */
  readonly planned: readonly Change[];
  /** The hosted Tuneds that this plan starts from. Only `diff` keeps their specs. */
  readonly present: readonly PresentTuned[];
}

export interface SinglePassOptions extends Omit<MemberOptions, 'onOutcome' | 'onReport'> {
  /** Already filled. */
  readonly caches: InformerGroup;
  readonly onProgress?: (done: number, total: number) => void;
}

/** Rounds in which a cluster may get nothing written before the pass gives up on it. */
const maxIdleRounds = 4;
const poolsAtOnce = 16;

/**
 * `sync` and `diff`: the controller's own bridges, driven by lists in place of watches. A cluster gets
 * another round, on fresh lists, if a write lost a race or was throttled, or if a prune delay is running.
 */
export async function singlePass(clusters: readonly Cluster[], options: SinglePassOptions): Promise<ClusterResult[]> {
  const { context, catalog, caches, onProgress } = options;
  const visits = clusters.map((cluster) => new Visit(cluster, options));
  const starts = new Pacer();
  try {
    let due = visits;
    let done = 0;
    onProgress?.(done, visits.length);
    while (due.length > 0) {
      await catalog.parsed();
      const looks = due.map((visit) => starts.add(() => visit.look()));
      const allSeen = Promise.all(looks);
      await Promise.all(
        due.map(async (visit, index) => {
          await looks[index];
          // Only when every cluster has been identified is it certain that no other registration leads here.
          if (context.command === 'diff' || visit.wouldOverwrite()) await allSeen;
          await visit.pass();
          if (visit.waitMs === undefined) onProgress?.(++done, visits.length);
        }),
      );
      due = due.filter((visit) => visit.waitMs !== undefined);
      if (due.length === 0) break;
      await sleep(
        context.clock,
        due.reduce((longest, visit) => Math.max(longest, visit.waitMs ?? 0), 0),
      );
      await caches.fill();
    }
    return visits.map((visit) => visit.result());
  } finally {
    for (const visit of visits) visit.member.close();
  }
}

class Visit {
  readonly member: Member;
  /** How long until its next round, or `undefined` once it is done. */
  waitMs: number | undefined = 0;
  readonly #written: Change[] = [];
  #idleRounds = 0;
  #retryAfterMs = 0;

  constructor(cluster: Cluster, options: SinglePassOptions) {
    this.member = new Member(cluster, { ...options, onOutcome: (outcome) => this.#record(outcome) });
  }

  async look(): Promise<void> {
    await this.member.bridge.hosted?.look();
    if (this.member.bridge.hosted?.isReady) this.member.onReady();
  }

  wouldOverwrite(): boolean {
    const { cluster, view } = this.member.bridge;
    const isOurs = (present: PresentTuned): boolean => present.annotations[notes.registration] === noteFor(cluster);
    return view
      .planAll()
      .changes.some((change) => change.verb === 'delete' || (change.verb === 'update' && !isOurs(change.present)));
  }

  async pass(): Promise<void> {
    const { bridge } = this.member;
    const writtenBefore = this.#written.length;
    this.#retryAfterMs = 0;
    const passes = bridge.revisit().map((key) => () => bridge.reconcile(key));
    const { retry, requeueAfterMs } = resultOf(await new PQueue({ concurrency: poolsAtOnce }).addAll(passes));

    if (this.#written.length === writtenBefore) this.#idleRounds++;
    const again = (retry || requeueAfterMs !== undefined) && this.#idleRounds < maxIdleRounds;
    const retryMs = retry ? Math.max(backoffMs(this.#idleRounds), this.#retryAfterMs) : 0;
    this.waitMs = again ? Math.max(retryMs, requeueAfterMs ?? 0) : undefined;
  }

  result(): ClusterResult {
    const { bridge } = this.member;
    // A rival may have been identified after this cluster's last pass.
    bridge.reportCluster();
    const report = bridge.report();
    const mayPrune = !report.problems.some(({ reason }) => reason === pruneBlockedReason);
    const isAllowed = (change: Change): boolean =>
      !this.member.holdOn(change) && (mayPrune || change.verb !== 'delete');
    const planned = report.isSeen ? bridge.view.planAll().changes.filter(isAllowed) : [];
    const present = [...(bridge.hosted?.informer.store.values() ?? [])];
    return { ...report, cluster: bridge.cluster, written: this.#written, planned, present };
  }

  #record(outcome: Outcome): void {
    if (outcome.state === 'written') this.#written.push(outcome.change);
    if (outcome.state === 'failed') this.#retryAfterMs = Math.max(this.#retryAfterMs, outcome.error.retryAfterMs ?? 0);
  }
}
