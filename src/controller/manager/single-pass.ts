import max from 'lodash/max.js';
import sortBy from 'lodash/sortBy.js';
import PQueue from 'p-queue';
import { notes } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import { noteFor } from '../../fleet/cluster.js';
import { leasePollMs } from '../../kube/lease-reader.js';
import { keyOf } from '../../kube/resource.js';
import { keyOfTuned } from '../../plan/cluster-view.js';
import { withoutWaits } from '../../plan/facts.js';
import { guard } from '../../plan/guards.js';
import { isLoss } from '../../plan/loss.js';
import type { Change, PresentTuned } from '../../plan/model.js';
import { backoffMs, type Clock, sleep } from '../../runtime/clock.js';
import { StartLimiter } from '../../runtime/start-limiter.js';
import type { Caches } from '../cluster/caches.js';
import { ClusterController, poolsAtOnce } from '../cluster/controller.js';
import { soonestOf } from '../cluster/pass.js';
import { isPaused } from '../cluster/report.js';
import type { ControllerContext } from '../context.js';
import { type Snapshot, Snapshots } from '../status/snapshots.js';
import type { Turns } from './turns.js';

export interface ClusterResult extends Snapshot {
  readonly written: readonly Change[];
  /** The changes that wait for an approval. */
  readonly held: readonly Change[];
  /** The hosted Tuneds that `pending` starts from. Only `diff` keeps their specs. */
  readonly present: readonly PresentTuned[];
}

export interface SinglePassOptions {
  readonly context: ControllerContext;
  /** Already filled. */
  readonly caches: Caches;
  /** A preview has none. */
  readonly turns?: Turns;
  readonly onProgress?: (done: number, total: number) => void;
}

interface Progress {
  readonly controller: ClusterController;
  readonly written: Change[];
  held: readonly Change[];
  idleRounds: number;
  /** Its last round left changes that the guards allow. */
  hasPending?: boolean;
  /** Present while the cluster is somebody else's to write to. */
  blocked?: { readonly problem: Problem; readonly sinceMs: number };
  /** How long until its next round, or `undefined` once it is done. */
  waitMs: number | undefined;
}

/** Rounds in which a cluster may get nothing written before the pass gives up on it. */
const maxIdleRounds = 4;
/** How long another writer is given to bring a cluster in step. The Lease of one that has crashed runs out sooner. */
const maxBlockedMs = 25_000;

/**
 * `sync` and `diff`: the same controllers as under `run`, driven by lists in place of watches. A cluster gets
 * another round, on fresh lists, if a write lost a race or was throttled, if a prune delay is running, or if its
 * changes are another writer's to make.
 */
export async function singlePass({ context, caches, turns, onProgress }: SinglePassOptions): Promise<ClusterResult[]> {
  const options = { caches, snapshots: new Snapshots(), rollouts: () => 'none' as const };
  const all = sortBy(caches.fleet.served(), keyOf).map((cluster): Progress => {
    const mayWrite = (): boolean => turns?.mayWrite(cluster) === true;
    const controller = new ClusterController(cluster, { ...options, context: { ...context, mayWrite } });
    return { controller, written: [], held: [], idleRounds: 0, waitMs: 0 };
  });
  const starts = new StartLimiter(context.clock);
  try {
    let done = 0;
    onProgress?.(done, all.length);
    for (let due = all; due.length > 0; ) {
      await caches.sources.parsed();
      const lists = due.map(({ controller }) =>
        starts.add(keyOf(controller.cluster), 'connection', () => list(controller)),
      );
      const allListed = Promise.all(lists);
      const losing = new Set<Progress>();
      const finish = async (progress: Progress): Promise<void> => {
        await roundInTurn(progress, context.clock, turns);
        if (progress.waitMs === undefined) onProgress?.(++done, all.length);
      };
      await Promise.all(
        due.map(async (progress, index) => {
          await lists[index];
          const changes = differencesOf(progress.controller);
          if (caches.limiter.isBinding && changes.some((change) => wouldLose(progress.controller, change)))
            return void losing.add(progress);
          // Only when every cluster has been identified is it certain that no other registration leads here.
          if (context.dryRun || changes.some((change) => wouldOverwrite(progress.controller, change))) await allListed;
          await finish(progress);
        }),
      );
      // In order, so that `sync` and `diff` give the places under the prune limit to the same clusters.
      // A paused cluster loses nothing now, so it takes no other's place.
      for (const progress of sortBy(due, ({ controller }) => isPaused(controller.cluster)))
        if (losing.has(progress)) await finish(progress);
      due = due.filter(({ waitMs }) => waitMs !== undefined);
      if (due.length === 0) break;
      await sleep(context.clock, max(due.map(({ waitMs }) => waitMs)) ?? 0);
      // The caches of `diff` hold objects that are only proposed.
      if (context.command !== 'diff') await caches.informers.fill();
    }
    // A clash may have come to light after a cluster's last round, so the snapshots are taken together.
    return all.map(({ controller, written, held, blocked }) => {
      const snapshot = controller.refresh();
      const problems = [
        ...snapshot.problems.map((one) => rated(one, controller)),
        ...(blocked ? [blocked.problem] : []),
      ];
      return { ...snapshot, problems, written, held, present: [...(controller.hosted?.tuneds.values() ?? [])] };
    });
  } finally {
    for (const { controller } of all) controller.close();
  }
}

/** A cluster may well have been paused because it is down. */
function rated(problem: Problem, { cluster, hosted }: ClusterController): Problem {
  const isExcused = isPaused(cluster) && problem.reason === hosted?.accessProblem?.reason;
  return isExcused ? { ...problem, severity: 'warning' } : problem;
}

async function list(controller: ClusterController): Promise<void> {
  await controller.hosted?.list();
  if (controller.hosted?.isReady) controller.ready();
}

function differencesOf({ cluster, view }: ClusterController): readonly Change[] {
  return guard(view.planAll(), withoutWaits(cluster.settings.prune)).allowed;
}

function wouldOverwrite({ cluster }: ClusterController, change: Change): boolean {
  if (change.verb !== 'update') return change.verb === 'delete';
  return change.present.annotations[notes.registration] !== noteFor(cluster);
}

function wouldLose({ view }: ClusterController, change: Change): boolean {
  return change.verb !== 'create' && isLoss(change, view.possibleSources(keyOfTuned(change.name)));
}

function roundInTurn(progress: Progress, clock: Clock, turns: Turns | undefined): Promise<void> {
  const { cluster, hosted } = progress.controller;
  const mayHaveWork = progress.hasPending || differencesOf(progress.controller).length > 0;
  if (turns === undefined || cluster.settings.mode !== 'write' || !hosted?.isReady || !mayHaveWork)
    return round(progress, clock);
  return turns.during(cluster, hosted.namespaceUid, (problem) => round(progress, clock, problem));
}

/** `problem` says why its writes will be refused. */
async function round(progress: Progress, clock: Clock, problem?: Problem): Promise<void> {
  const { controller } = progress;
  const passes = controller.resync().map((key) => () => controller.reconcile(key));
  const results = (await new PQueue({ concurrency: poolsAtOnce }).addAll(passes)).filter((one) => one !== undefined);
  const written = results.flatMap((result) => result.written);
  progress.written.push(...written);
  progress.held = results.flatMap((result) => result.held);

  const sinceMs = progress.blocked?.sinceMs ?? clock.elapsedMs();
  progress.hasPending = results.some(({ pending }) => pending.length > 0);
  progress.blocked = problem && progress.hasPending ? { problem, sinceMs } : undefined;
  if (progress.blocked !== undefined) {
    const mayPass = problem?.reason === 'ControllerOverlap' && clock.elapsedMs() - sinceMs < maxBlockedMs;
    progress.waitMs = mayPass ? leasePollMs : undefined;
    return;
  }
  if (written.length === 0) progress.idleRounds++;

  const { retry, requeueAfterMs } = soonestOf(results.map(({ next }) => next));
  const retryMs = retry ? Math.max(backoffMs(progress.idleRounds), ...results.map(({ pauseMs }) => pauseMs)) : 0;
  const isAgain = (retry || requeueAfterMs !== undefined) && progress.idleRounds < maxIdleRounds;
  progress.waitMs = isAgain ? Math.max(retryMs, requeueAfterMs ?? 0) : undefined;
}
