import isEqual from 'lodash/isEqual.js';
import sortBy from 'lodash/sortBy.js';
import { annotationPrefix, clusterLabel, defaultTargetNamespace } from '../../api/names.js';
import { isError, type Problem } from '../../api/problem.js';
import { pruneHeldReason } from '../../api/prune.js';
import { type ClusterState, type PoolStatus, untuningReason } from '../../api/status.js';
import { type Cluster, maxClustersTold } from '../../fleet/cluster.js';
import type { ObjectReference } from '../../kube/events.js';
import { stillTunedReason } from '../../nodes/counts.js';
import type { AddressedSource, ClusterView } from '../../plan/cluster-view.js';
import { keyOfSource } from '../../plan/model.js';
import type { Logger } from '../../runtime/logger.js';
import { announce } from '../announce.js';
import type { ControllerContext } from '../context.js';
import type { HostedCluster } from '../hosted/cluster.js';
import { noNodes, summariseNodes, withNodes } from '../pools/node-summary.js';
import type { Pools } from '../pools/pools.js';
import type { NamespaceSources } from '../sources/namespace.js';
import type { Snapshot } from '../status/snapshots.js';
import type { Caches } from './caches.js';
import { isAbout, type PoolResult } from './pass.js';
import { WriteAnnouncer } from './write-announcer.js';

/**
 * @reference status The states of a cluster
 * | State | Meaning |
 * |---|---|
 * | `Synced` | It holds every declared Tuned, and no node is behind or degraded. Nodes may be silent, paused, unseen or await a reboot, each with a warning |
 * | `Syncing` | A write is still to be made, a node is behind, or the cluster is being untuned |
 * | `Degraded` | Some tuning has not arrived, a source has an error, or a node is degraded |
 * | `Unknown` | It cannot be seen |
 * | `Paused` | It is paused, and is not being looked at |
 *
 * `NODES` counts the current nodes, of all in pools that have sources or layers; `?` means that they cannot be seen.
 * Nodes are watched once a cluster has had a source, or while any FleetTuning exists. The pool `ALL` stands for every pool
 * that has no source. A pool that loses its sources keeps its cluster `Syncing` until its agents have restored their nodes.
 */

export interface ClusterReporterOptions {
  readonly cluster: Cluster;
  readonly context: ControllerContext;
  readonly caches: Caches;
  readonly logger: Logger;
  readonly view: ClusterView;
}

type Report = Pick<
  Snapshot,
  'state' | 'pools' | 'problems' | 'rollCall' | 'pending' | 'inheritedLayers' | 'inheritedTuneds'
>;

interface Reported {
  readonly report: Report;
  /** It is not while a first list or review is under way, or a text is being parsed. */
  readonly isComplete: boolean;
  /** When the report may change with no event. */
  readonly dueInMs: number;
}

/** Without a limit, a namespace of observed clusters with a source each would get the square of that in warnings. */
const maxNarrowedNamed = 10;

const sourcesUnwatched: Problem = {
  severity: 'error',
  reason: 'SourcesUnwatched',
  message: "the sources cannot be watched, so edits are not arriving; see the controller's log for the cause",
};

/** Puts together what a snapshot says of one cluster, and gives each new problem its log line and Event. */
export class ClusterReporter {
  readonly #options: ClusterReporterOptions;
  /** The last pass of each key. */
  readonly #results = new Map<string, PoolResult>();
  readonly #writes: WriteAnnouncer;
  #nodes = noNodes;
  #ofCluster: readonly Problem[] = [];
  #ofNodes: readonly Problem[] = [];

  constructor(options: ClusterReporterOptions) {
    this.#options = options;
    this.#writes = new WriteAnnouncer(options);
  }

  keys(): Iterable<string> {
    return this.#results.keys();
  }

  /** In a large namespace it tells only of the sources for no known cluster that may be keeping a Tuned in place. */
  get tellsOfAllStrays(): boolean {
    const { cluster, caches } = this.#options;
    return caches.fleet.countIn(cluster.namespace) <= maxClustersTold;
  }

  record(key: string, result: PoolResult): void {
    const last = this.#results.get(key);
    this.#writes.announceKeys(result, last);
    const problems = this.#announce(last?.problems ?? [], result.problems);
    if (result.sources.length + result.pending.length + problems.length === 0) this.#results.delete(key);
    else this.#results.set(key, { ...result, problems });
    this.#writes.announceUntuned(key, result.written);
  }

  report(hosted: HostedCluster | undefined, pools: Pools, callsRoll: boolean, further: readonly Problem[]): Reported {
    const { cluster, context, caches, view } = this.#options;
    const sources = caches.sources.in(cluster.namespace);
    const isSeen = hosted?.isReady ?? false;
    const nowMs = context.clock.elapsedMs();

    const ofLayers = caches.layers
      .problemsOf(cluster)
      .filter(({ reason }) => context.command !== 'sync' || reason === pruneHeldReason);
    this.#ofCluster = this.#announce(this.#ofCluster, [
      ...cluster.problems,
      ...(hosted?.problems ?? []),
      ...[caches.clashes.problemOf(cluster) ?? []].flat(),
      ...ignoredSettings(cluster, context.pruneDelayMs, sources),
      ...ofLayers.filter((problem) => !isOfScope(problem)),
      ...pools.beatenByAll(),
    ]);

    // What the passes found may be out of date while the cluster cannot be seen.
    const results = isSeen ? this.#results : new Map<string, PoolResult>();
    const keys = [...new Set([...view.keys(), ...results.keys(), ...(this.tellsOfAllStrays ? view.strayKeys() : [])])];
    const parts = keys.map((key) => reportKey(view.sources(key), this.#problemsOf(key, sources), results.get(key)));

    const stored = caches.statuses?.recall(cluster)?.rollCall?.nodes;
    const nodes = summariseNodes(pools, hosted?.nodes, {
      callsRoll,
      nowMs,
      now: context.clock.date(),
      last: this.#nodes,
      stored,
      layers: () => caches.layers.layersInForce(cluster),
    });
    const ofNodes = [...nodes.problems, ...further];
    this.#nodes = nodes;
    // Nodes come, go and reboot all the time, so only an error gets an Event.
    if (nodes.isSettled) this.#ofNodes = this.#announce(this.#ofNodes, ofNodes, isError);

    const poolStatuses = sortBy(
      parts.flatMap((part) => part.pools),
      'name',
    ).map((pool): PoolStatus => {
      const { name, state, sources: names, tuneds } = pool;
      const layered = { name, state, sources: names, tuneds, layers: pools.layerStatusesOf(name) };
      return isSeen ? withNodes(layered, nodes.pools.get(pool.name)) : { ...layered, state: 'Unknown' };
    });
    const problems = [
      // The log has this once for the whole fleet, and an Event for each cluster would add to the server's trouble.
      ...(caches.sources.isStale ? [sourcesUnwatched] : []),
      ...this.#ofCluster,
      ...parts.flatMap((part) => part.problems),
      ...ofNodes,
      ...ofLayers.filter(isOfScope),
    ];
    const report: Report = {
      state: stateOf(cluster, isSeen, poolStatuses, problems),
      pools: poolStatuses,
      problems,
      rollCall: callsRoll ? { about: pools.digestOfLayers(), nodes: nodes.groups } : undefined,
      ...(isSeen && cluster.settings.mode === 'write' && pools.layersUnknownTo(() => caches.layers.accountOf(cluster))),
      pending: sortBy(
        [...results.values()].flatMap((result) => result.pending),
        'name',
      ),
    };
    // A cluster that cannot be seen is Unknown whatever a review finds, so that report does not wait.
    const isWaiting = hosted?.accessProblem === undefined && (sources.isReviewing || (hosted !== undefined && !isSeen));
    return { report, isComplete: !isWaiting && !view.isParsing() && nodes.isSettled, dueInMs: nodes.dueAtMs - nowMs };
  }

  /** Those of a key's sources. */
  #problemsOf(key: string, sources: NamespaceSources): Problem[] {
    const { view } = this.#options;
    const addressed = view.sources(key);
    const own = addressed.flatMap(({ source, misdirected }) => (misdirected ? [] : source));
    const hasStrays = own.length < addressed.length || view.strayKeys().includes(key);
    const tells = hasStrays && (this.tellsOfAllStrays || view.plan(key).changes.some(({ verb }) => verb === 'delete'));
    return (tells ? view.possibleSources(key) : own).flatMap(({ name }) => sources.problemsOf(name));
  }

  #announce(
    before: readonly Problem[],
    after: readonly Problem[],
    getsEvent: (problem: Problem) => boolean = () => true,
  ): readonly Problem[] {
    const { context, logger } = this.#options;
    const subjectsOf = (problem: Problem): ObjectReference[] => (getsEvent(problem) ? this.#subjectsOf(problem) : []);
    return announce(before, after, { logger, events: context.events, subjectsOf });
  }

  /** A hosted object that no source declares gets no Event: the cluster's owner could make any number of those. */
  #subjectsOf({ source, tuned }: Problem): ObjectReference[] {
    const { cluster, caches, view } = this.#options;
    const sources = caches.sources.in(cluster.namespace);
    if (source !== undefined) return sources.referenceTo(source.slice(cluster.namespace.length + 1));
    if (tuned !== undefined) return [];
    if (cluster.registration !== undefined) return [cluster.registration];
    return view.possibleSources().flatMap((one) => (one.isGenerated ? [] : sources.referenceTo(one.name)));
  }
}

export function isPaused({ settings }: Cluster): boolean {
  return settings.paused && settings.mode === 'write';
}

export function isSameReport(a: Report, b: Report | undefined): boolean {
  return isEqual([a.pools, a.problems, a.rollCall], [b?.pools, b?.problems, b?.rollCall]);
}

function stateOf(
  cluster: Cluster,
  isSeen: boolean,
  pools: readonly PoolStatus[],
  problems: readonly Problem[],
): ClusterState {
  if (isPaused(cluster)) return 'Paused';
  if (!isSeen) return 'Unknown';
  if (problems.some(isError)) return 'Degraded';
  const isBehind =
    pools.some(({ state }) => state === 'Syncing') ||
    problems.some(({ reason }) => reason === stillTunedReason || reason === untuningReason);
  return isBehind ? 'Syncing' : 'Synced';
}

/** A key nearly always has one pool. It has two when their hashes collide. */
function reportKey(
  addressed: readonly AddressedSource[],
  ofSources: readonly Problem[],
  result: PoolResult | undefined,
): Pick<Report, 'pools' | 'problems'> {
  const problems = [...ofSources, ...(result?.problems ?? [])];
  const isAboutThese = result !== undefined && isAbout(result, addressed);
  const sources = addressed.flatMap(({ source, misdirected }) => (misdirected ? [] : source));
  const pools = [...new Set(sources.flatMap(({ reading }) => reading.pool ?? []))].map((name): PoolStatus => {
    const own = sources.filter(({ reading }) => reading.pool === name);
    const keys = new Set(own.map(keyOfSource));
    const tuneds = own.flatMap(({ reading }) => (reading.state === 'read' ? reading.tuneds : []));
    const isFailing = problems.some((problem) => isError(problem) && keys.has(problem.source ?? ''));
    const isBehind = !isAboutThese || result.undelivered.some((source) => own.includes(source));
    return {
      name,
      state: isFailing ? 'Degraded' : isBehind ? 'Syncing' : 'Synced',
      sources: own.map((source) => source.name).toSorted(),
      tuneds: new Set(tuneds.map((tuned) => tuned.name)).size,
    };
  });
  return { pools, problems };
}

/** The generator announces such a problem, once for the whole namespace. */
function isOfScope({ source, reason }: Problem): boolean {
  return source !== undefined && reason !== 'InvalidLedger';
}

/** Which of our settings do nothing for a cluster that the Node Tuning Operator writes to. */
function ignoredSettings({ name, settings }: Cluster, pruneDelayMs: number, sources: NamespaceSources): Problem[] {
  if (settings.mode !== 'observe') return [];
  const ignored = (setting: string, what: string, source?: string): Problem => ({
    severity: 'warning',
    reason: 'SettingIgnored',
    source,
    message: `${setting} has no effect on a cluster that is only observed: the Node Tuning Operator ${what}; remove the setting`,
  });
  return [
    settings.paused && ignored(`${annotationPrefix}paused`, 'goes on writing'),
    settings.prune !== 'all' && ignored(`the prune policy "${settings.prune}"`, 'deletes every undeclared Tuned'),
    pruneDelayMs > 0 && ignored('--prune-delay', 'deletes at once'),
    settings.targetNamespace !== defaultTargetNamespace &&
      ignored('the target namespace', `writes to ${defaultTargetNamespace}`),
    ...sources
      .narrowedAwayFrom(name, maxNarrowedNamed)
      .map((source) =>
        ignored(`the label ${clusterLabel}`, 'applies every source in the namespace', keyOfSource(source)),
      ),
  ].filter((problem) => problem !== false);
}
