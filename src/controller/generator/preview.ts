import compact from 'lodash/compact.js';
import sortBy from 'lodash/sortBy.js';
import type { Finding, Problem } from '../../api/problem.js';
import type { Cluster } from '../../fleet/cluster.js';
import {
  type FleetTuningObject,
  generatedObjectsIn,
  ledgerConfigMap,
  sourceConfigMap,
} from '../../fleet/layer-objects.js';
import { FleetMetadata } from '../../fleet/metadata.js';
import { sourcesIn } from '../../fleet/sources.js';
import type { ConfigMapContent } from '../../kube/configmaps.js';
import { type Collection, keyOf } from '../../kube/resource.js';
import type { ObservedLayers, SourcesByPool } from '../../rollout/generate.js';
import { nextHoldings, planLayers } from '../../rollout/holdings.js';
import { hasSameKeys, inForce, layersOf, ledgerVersion } from '../../rollout/ledger.js';
import { layerOfKept, scopesInForce } from '../../rollout/losses.js';
import { orphansIn } from '../../rollout/orphans.js';
import { planOf } from '../../rollout/plan.js';
import { type Forecast, forecastOf, type Outlook } from '../../rollout/preview.js';
import { type ClusterLabels, contentFor, selectorOf, selectsCluster } from '../../rollout/revision.js';
import { stageFor } from '../../rollout/stages.js';
import { goesNowhere, type RolloutCluster } from '../../rollout/targets.js';
import { fleetLayer, type Layer } from '../../tuned/layers/stack.js';
import type { ControllerContext } from '../context.js';
import type { PruneRecords } from '../prune/records.js';
import type { SourceCache } from '../sources/cache.js';
import { LayerLosses } from './losses.js';
import { type FleetCaches, observeLabels, observeLayers } from './observe.js';

/** What a cluster's layers will come to. */
export interface PreviewedLayers {
  readonly layers: readonly Layer[];
  /** The sources that it would have if its losses were approved. Absent if none is held. */
  readonly ifApproved?: SourcesByPool;
  readonly stages: readonly PreviewedStage[];
}

/** When a FleetTuning that has stages changes a cluster. It is part of `diff -o json`. */
export interface PreviewedStage {
  readonly fleetTuning: string;
  /** Absent for a cluster that is in none, and so goes last. */
  readonly stage?: string;
  /** Of the stage, counted from 1. */
  readonly order: number;
  readonly approval: 'Automatic' | 'Manual';
}

interface Foreseen extends Pick<Forecast, 'outlooks'> {
  /** By cluster. */
  readonly stages: ReadonlyMap<string, PreviewedStage>;
  readonly problems: readonly Problem[];
}

/** Gives a cluster's labels as they are proposed. */
export type Relabel = (cluster: Cluster, live: ClusterLabels) => ClusterLabels;

interface PreviewCaches extends Omit<FleetCaches, 'directory'> {
  readonly sources: SourceCache;
  readonly prunes: PruneRecords;
}

/** A ConfigMap as a cache would hold it, had it been applied. */
export function asApplied<T>(into: Collection<T>, namespace: string, content: ConfigMapContent): T | undefined {
  const { data, ...metadata } = content;
  return into.resource.decode({ metadata: { ...metadata, namespace, uid: '', resourceVersion: '' }, data });
}

/**
 * The generator of a preview. It puts into the caches, and nowhere else, the ledgers and sources that the clusters will
 * have once every wave has passed, so that the ordinary pass finds them there.
 */
export class LayersPreview {
  readonly #caches: PreviewCaches & FleetCaches;
  readonly #losses: LayerLosses;
  readonly #relabel: Relabel;
  readonly #clusters: readonly Cluster[];

  constructor(context: ControllerContext, caches: PreviewCaches, relabel: Relabel) {
    const { fleet, prunes } = caches;
    const directory = new FleetMetadata({ client: context.management, clock: context.clock, fleet });
    this.#caches = { ...caches, directory };
    this.#losses = new LayerLosses(context, prunes);
    this.#relabel = relabel;
    this.#clusters = sortBy(fleet.served(), keyOf);
  }

  /** By cluster, the layers that the caches now show. */
  layers(): Map<string, readonly Layer[]> {
    return new Map(
      this.#clusters.map((cluster) => {
        const { holdings, scopes } = observeLayers(cluster, this.#caches);
        return [keyOf(cluster), [...layersOf(holdings), ...scopes]];
      }),
    );
  }

  /** `proposed` names the FleetTunings that are not applied yet. The clusters' own problems are in their ledgers. */
  async generate(
    proposed: readonly string[],
  ): Promise<{ clusters: Map<string, PreviewedLayers>; problems: Problem[] }> {
    const { layers } = this.#caches;
    const tunings = layers.tunings();
    // The directory lists only what it has been asked about.
    for (const cluster of this.#caches.fleet.all()) {
      for (const tuning of tunings) observeLabels(cluster, tuning, this.#caches.directory);
      observeLayers(cluster, this.#caches);
    }
    await this.#caches.directory.fill();

    const observed = new Map(this.#caches.fleet.all().map((one) => [one, observeLayers(one, this.#caches)]));
    const foreseen = tunings.flatMap((tuning) => this.#foresee(tuning, observed, proposed.includes(tuning.name)) ?? []);
    const clusters = new Map<string, PreviewedLayers>();
    for (const cluster of this.#clusters) {
      const outlooks = foreseen.flatMap((one) => one.outlooks.get(keyOf(cluster)) ?? []);
      const previewed = await this.#generateFor(cluster, outlooks, layers.fleetTunings.isKnown ? tunings : undefined);
      const stages = foreseen.flatMap((one) => one.stages.get(keyOf(cluster)) ?? []);
      if (previewed !== undefined) clusters.set(keyOf(cluster), { ...previewed, stages });
    }
    return { clusters, problems: foreseen.flatMap(({ problems }) => problems) };
  }

  /** A status that a newer release wrote gives its FleetTuning no say. */
  #foresee(
    tuning: FleetTuningObject,
    observed: ReadonlyMap<Cluster, ObservedLayers>,
    isProposed: boolean,
  ): Foreseen | undefined {
    const { layers, directory } = this.#caches;
    const { name, status, spec } = tuning;
    if (status === undefined) return undefined;
    const existing = layers.tunings();
    const revisions = [typeof spec === 'string' ? undefined : spec, status.lastGood];
    const selectsByLabel = revisions.some((one) => selectorOf(one?.clusterSelector).length > 0);
    const tuned = [...observed].filter(([, { isUntuned }]) => !isUntuned);
    const clusters = tuned.flatMap(([cluster, { holdings, scopes, populatedPools }]): RolloutCluster | [] => {
      const labels = observeLabels(cluster, tuning, directory);
      // A cluster that is reached by its kubeconfig may be registered all the same, with labels that we cannot see.
      if (labels === undefined || (cluster.registration === undefined && selectsByLabel)) return [];
      return {
        ...this.#relabel(cluster, labels),
        key: keyOf(cluster),
        holding: Object.hasOwn(holdings, name) ? holdings[name] : undefined,
        otherLayers: [...layersOf(holdings).filter((layer) => layer.name !== fleetLayer(name)), ...scopes],
        orphans: orphansIn(holdings, existing),
        idle: [],
        overrides: [],
        pools: populatedPools,
        nodes: [],
      };
    });
    const { outlooks, hasWavesToGo, delay } = forecastOf({ ...tuning, status }, clusters);

    const concernsUs = clusters.some((one) => one.holding ?? (typeof spec !== 'string' && selectsCluster(spec, one)));
    const findings: Finding[] = concernsUs && delay ? [delay] : [];
    const isHeld = tuned.some(([, { holdings }]) => Object.hasOwn(holdings, name));
    if (clusters.length < tuned.length && (isProposed || isHeld || hasWavesToGo)) {
      const why = directory.labelFailure ?? "--hosted-kubeconfig does not give a cluster's labels";
      const message = `what it does to ${tuned.length - clusters.length} of the clusters is not shown, because ${why}`;
      findings.push({ severity: isProposed && hasWavesToGo ? 'error' : 'warning', reason: 'NotPreviewed', message });
    } else if (isProposed && typeof spec !== 'string' && goesNowhere(spec, clusters)) {
      const message = 'it reaches no node of these clusters; check its selectors and its nodePools';
      findings.push({ severity: 'warning', reason: 'UnknownCluster', message });
    }
    // The stage of a cluster whose labels cannot be seen is not known.
    const labelled = new Set(tuned.flatMap(([cluster]) => (cluster.registration ? keyOf(cluster) : [])));
    const stages = stagesOf(tuning, hasWavesToGo ? clusters.filter(({ key }) => labelled.has(key)) : []);
    return { outlooks, stages, problems: findings.map((one) => ({ ...one, source: fleetLayer(name) })) };
  }

  async #generateFor(
    cluster: Cluster,
    outlooks: readonly Outlook[],
    existing: readonly FleetTuningObject[] | undefined,
  ): Promise<Omit<PreviewedLayers, 'stages'> | undefined> {
    const present = observeLayers(cluster, this.#caches);
    if (!present.isReadable) return undefined;
    const granted = outlooks.map((one) => one.granted);
    // A scope goes at once, before any wave can bring its keys back.
    const beforeWaves = nextHoldings(
      present.holdings,
      granted.map((input) => ({ ...input, grant: undefined })),
    );
    const { held } = await this.#losses.guard(cluster, present, beforeWaves, granted);
    const finished = nextHoldings(
      present.holdings,
      outlooks.map((one) => one.finished),
    );
    const { holdings, keptScopes, removed, sources, problems } = planLayers(
      present,
      finished,
      new Set(held.keys()),
      existing,
    );

    const to = { cluster: cluster.name, generator: undefined };
    const ledger = { version: ledgerVersion, cluster: cluster.name, holdings, keptScopes, removed } as const;
    const problemsOfLedger = [...problems, ...compact([...held.values()])];
    this.#put(cluster, ledgerConfigMap(to, { ...ledger, problems: problemsOfLedger }));
    if (sources !== undefined) {
      for (const stale of this.#caches.layers.sourcesOf(keyOf(cluster))) this.#caches.sources.delete(stale);
      for (const [pool, content] of sources) this.#put(cluster, sourceConfigMap(to, pool, content));
    }
    const scopes = scopesInForce(present.declaredScopes ?? present.scopes, (keptScopes ?? []).map(layerOfKept));
    return {
      layers: [...layersOf(holdings), ...scopes],
      ifApproved: held.size > 0 ? planLayers(present, finished, new Set(), existing).sources : undefined,
    };
  }

  #put({ namespace }: Cluster, content: ConfigMapContent): void {
    const { layers, sources } = this.#caches;
    const generated = asApplied(generatedObjectsIn(namespace), namespace, content);
    if (generated?.kind === 'ledger') layers.generated.store.assume(keyOf(generated), generated);
    const source = asApplied(sourcesIn(namespace), namespace, content);
    if (source !== undefined) sources.set(source);
  }
}

/** For each of the clusters that the spec would change. */
function stagesOf({ name, spec }: FleetTuningObject, clusters: readonly RolloutCluster[]): Foreseen['stages'] {
  const plan = planOf(spec);
  if (typeof plan === 'string' || plan.stages.length === 1) return new Map();
  const changed = clusters.filter((one) => !hasSameKeys(inForce(one.holding), contentFor(plan.revision, one)));
  return new Map(
    changed.map(({ key, labels }) => {
      const stage = stageFor(plan, labels);
      const approval = stage.isManual ? 'Manual' : 'Automatic';
      return [key, { fleetTuning: name, stage: stage.name, order: plan.stages.indexOf(stage) + 1, approval }];
    }),
  );
}
