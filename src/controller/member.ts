import { hostedPoolLabel } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import { type Cluster, noteFor } from '../fleet/cluster.js';
import { keyOf } from '../kube/resource.js';
import type { Addressed } from '../plan/cluster-view.js';
import type { Change } from '../plan/model.js';
import { isLayersTuned } from '../tuned/layers/tuned.js';
import { Adoption } from './adoption.js';
import { Bridge, type BridgeReport, type Supervisor } from './bridge.js';
import { clashHold, clashProblems } from './clash.js';
import type { Context } from './context.js';
import type { LayerCaches } from './generator/caches.js';
import type { Hold } from './hold.js';
import { ignoredSettings } from './observed.js';
import type { Peers } from './peers.js';
import type { Demand } from './rollout-demand.js';
import type { Catalog } from './sources/catalog.js';
import type { Facts } from './status/document.js';
import type { StatusRecords } from './status/records.js';
import type { Outcome } from './writer.js';

export interface MemberOptions {
  readonly context: Context;
  readonly catalog: Catalog;
  readonly peers: Peers;
  readonly records: StatusRecords | undefined;
  /** Absent for a single pass. */
  readonly layers?: LayerCaches;
  readonly demand?: () => Demand;
  readonly onOutcome?: (outcome: Outcome) => void;
  readonly onReport?: () => void;
}

/** Without a limit, a namespace of observed clusters with a source each would get the square of that in warnings. */
const maxNarrowedNamed = 10;

const sourcesUnwatched: Problem = {
  severity: 'error',
  reason: 'SourcesUnwatched',
  message: "the sources cannot be watched, so edits are not arriving; see the controller's log for the cause",
};

/** One served cluster: its bridge, and what the rest of the fleet means for it. */
export class Member implements Supervisor {
  readonly bridge: Bridge;
  readonly #cluster: Cluster;
  readonly #options: MemberOptions;
  readonly #adoption: Adoption | undefined;
  readonly #stopListening: (() => void) | undefined;

  constructor(cluster: Cluster, options: MemberOptions) {
    const { context, catalog, records } = options;
    this.#cluster = cluster;
    this.#options = options;
    if (cluster.registration !== undefined && context.adoptionDelayMs > 0) {
      const stored = records?.recall(cluster)?.firstSourceAt;
      const firstSourceAt = stored === undefined ? undefined : new Date(stored);
      this.#adoption = new Adoption({
        clock: context.clock,
        delayMs: context.adoptionDelayMs,
        note: noteFor(cluster),
        firstSourceAt,
      });
    }
    this.bridge = new Bridge(cluster, context, catalog, this);
    catalog.join(cluster.namespace, cluster.name, this.bridge);
    // What is said of an observed cluster depends on sources that are not for it.
    if (cluster.settings.mode === 'observe') {
      this.#stopListening = catalog.onNarrowing(cluster.namespace, () => this.bridge.reportCluster());
    }
  }

  /** What its status is made from, once there is a verdict. */
  facts(): Omit<Facts, 'controller'> | undefined {
    if (!this.bridge.isSettled || this.demand() === 'unknown') return undefined;
    const report = this.report();
    return {
      cluster: this.#cluster,
      // The log has this once for the whole fleet, and an Event for each cluster would add to the server's trouble.
      report: this.#options.catalog.isStale ? { ...report, problems: [sourcesUnwatched, ...report.problems] } : report,
      targetUid: this.bridge.hosted?.namespaceUid ?? this.#options.peers.uidOf(keyOf(this.#cluster)),
      firstSourceAt: this.#adoption?.firstSourceAt,
    };
  }

  /** The bridge's, with the faults of the namespace's scopes. */
  report(): BridgeReport {
    const report = this.bridge.report();
    return { ...report, problems: [...report.problems, ...this.#layerProblems().filter(isOfScope)] };
  }

  demand(): Demand {
    return this.#options.demand?.() ?? 'none';
  }

  problems(): readonly Problem[] {
    const { context, catalog, peers } = this.#options;
    const { namespace, name, settings } = this.#cluster;
    const narrowed = settings.mode === 'observe' ? catalog.narrowedAwayFrom(namespace, name, maxNarrowedNamed) : [];
    return [
      ...clashProblems(this.#cluster, peers),
      ...ignoredSettings(this.#cluster, context.pruneDelayMs, narrowed),
      ...this.#layerProblems().filter((problem) => !isOfScope(problem)),
    ];
  }

  holdOn(change: Change): Hold | undefined {
    return (
      clashHold(this.#cluster, this.#options.peers, change) ??
      this.#adoption?.holdOn(change) ??
      this.#lostSourceHold(change)
    );
  }

  hasRival(): boolean {
    return this.#options.peers.rivalsOf(keyOf(this.#cluster)).length > 0;
  }

  onReady(): void {
    const { hosted } = this.bridge;
    this.#adoption?.meet(hosted?.informer.store.values() ?? []);
    this.#options.peers.locate(this.#cluster, hosted?.namespaceUid);
  }

  onOutcome(outcome: Outcome): void {
    this.#options.onOutcome?.(outcome);
  }

  onReport(): void {
    const awaitsSource = this.#adoption !== undefined && this.#adoption.firstSourceAt === undefined;
    // Layers are no sign that the admin's sources have arrived.
    const isAdmins = ({ misdirected, source }: Addressed): boolean => !misdirected && !source.isGenerated;
    if (awaitsSource && this.bridge.view.sources().some(isAdmins) && this.#adoption.sawFirstSource()) {
      this.bridge.revisit();
    }
    this.#options.onReport?.();
  }

  close(): void {
    this.#stopListening?.();
    this.bridge.close();
    this.#options.catalog.leave(this.#cluster.namespace, this.#cluster.name);
  }

  /** Layers are pruned without delay, but a generated source that somebody deleted is about to be written again. */
  #lostSourceHold(change: Change): Hold | undefined {
    if (change.verb !== 'delete' || !isLayersTuned(change.present)) return undefined;
    const pool = change.present.labels[hostedPoolLabel] ?? '';
    return this.#options.layers?.callsFor(this.#cluster, pool) ? { retry: true } : undefined;
  }

  #layerProblems(): readonly Problem[] {
    return this.#options.layers?.problemsOf(this.#cluster) ?? [];
  }
}

/** The generator announces such a problem, once for the whole namespace. */
function isOfScope({ source, reason }: Problem): boolean {
  return source !== undefined && reason !== 'InvalidLedger';
}
