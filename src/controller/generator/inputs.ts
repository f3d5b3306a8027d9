import type { Wish } from '../../api/fleet-tuning.js';
import { allPools } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import { isLabelValue } from '../../api/syntax.js';
import type { Cluster } from '../../fleet/cluster.js';
import { type Directory, isControlPlane } from '../../fleet/directory.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';
import { keyOf } from '../../kube/resource.js';
import { type Generated, generate, generateKeeping, holdingsBehind, scopesBehind } from '../../rollout/generate.js';
import { type Holdings, layersOf } from '../../rollout/ledger.js';
import { type Labelled, selectorOf } from '../../rollout/plan.js';
import { layerOfScope } from '../../scopes/scope.js';
import { type Layer, poolsNamedBy } from '../../tuned/layers/stack.js';
import type { LayerCaches } from './caches.js';
import { undelivered } from './writer.js';

export interface Wanted {
  /** Absent while they cannot be known. */
  readonly sources?: Generated;
  readonly problems: readonly Problem[];
}

/** Reads the caches for one cluster, in the same way for the generator and for the rollouts. */
export class Inputs {
  readonly #caches: LayerCaches;
  readonly directory: Directory;

  constructor(caches: LayerCaches, directory: Directory) {
    this.#caches = caches;
    this.directory = directory;
  }

  presentSources(cluster: Cluster): Generated {
    return new Map(this.#caches.sourcesOf(keyOf(cluster)).map(({ pool, keys }) => [pool, keys]));
  }

  /** `undefined` if its ledger cannot be read. */
  holdingsOf(cluster: Cluster): Holdings | undefined {
    const ledger = this.#caches.ledgerOf(cluster)?.ledger;
    if (ledger === undefined) return holdingsBehind(this.presentSources(cluster));
    return typeof ledger === 'string' ? undefined : ledger.holdings;
  }

  scopeLayersOf(cluster: Cluster): Layer[] {
    return (
      this.#caches.scopesIn(cluster.namespace).scopes?.map(layerOfScope) ?? scopesBehind(this.presentSources(cluster))
    );
  }

  wantedFor(cluster: Cluster, holdings: Holdings): Wanted {
    const layers = [...layersOf(holdings), ...this.scopeLayersOf(cluster)];
    const { mode, prune } = cluster.settings;
    const generated =
      mode === 'write' && prune === 'none' ? generateKeeping(layers, this.presentSources(cluster)) : generate(layers);
    if (generated.size === 0) return { sources: generated, problems: [] };
    const problem = (severity: Problem['severity'], message: string): Problem[] => [
      { severity, reason: undelivered, message },
    ];
    if (!isLabelValue(cluster.name)) {
      return {
        problems: problem(
          'error',
          'it gets no layers, because its name cannot be a label; register it under one of up to 63 characters',
        ),
      };
    }
    if (mode === 'write') return { sources: generated, problems: [] };

    if (!isControlPlane(cluster)) {
      const message =
        'layers for every pool reach only those that some layer names, since it is observed and has no NodePools; give each pool a scope';
      const sources = generate(
        layers,
        poolsNamedBy(layers).filter((pool) => pool !== allPools),
      );
      return { sources, problems: generated.has(allPools) ? problem('warning', message) : [] };
    }
    const pools = this.directory.nodePoolsOf(cluster);
    if (pools !== undefined) return { sources: generate(layers, pools.filter(isLabelValue)), problems: [] };
    const failure = this.directory.poolFailure;
    return {
      problems: failure === undefined ? [] : problem('error', `its layers stay as they are, because ${failure}`),
    };
  }

  /** The labels that a FleetTuning's selectors look at, or `undefined` while those are unknown. */
  labelledFor({ spec, status }: FleetTuningObject, cluster: Cluster): Labelled | undefined {
    const uses = (field: 'clusterSelector' | 'namespaceSelector'): boolean =>
      [spec, status?.lastGood].some((wish: Wish | undefined) => selectorOf(wish?.[field]).length > 0);
    const labels = uses('clusterSelector') ? this.directory.labelsOf(cluster) : {};
    const namespaceLabels = uses('namespaceSelector') ? this.directory.namespaceLabelsOf(cluster) : {};
    return labels && namespaceLabels && { labels, namespaceLabels };
  }
}
