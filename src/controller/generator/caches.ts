import { EventEmitter } from 'node:events';
import type { Problem } from '../../api/problem.js';
import type { Fleet } from '../../fleet/cluster.js';
import {
  type FleetTuningObject,
  fleetTunings,
  type GeneratedObject,
  type GeneratedSource,
  generatedObjectsIn,
  type LedgerObject,
  ledgerNameFor,
  type ScopeObject,
  scopeObjectsIn,
} from '../../fleet/layer-objects.js';
import { Informer } from '../../kube/informer.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { keyOf, type Versioned } from '../../kube/resource.js';
import { type Index, onEach } from '../../kube/store.js';
import type { LayerAccount } from '../../plan/facts.js';
import { generate, type ObservedLayers, type SourcesByPool, scopesBehind } from '../../rollout/generate.js';
import { layersOf } from '../../rollout/ledger.js';
import { layerIdsOf, layerOfKept, scopesInForce } from '../../rollout/losses.js';
import { layerOfScope, type Scopes } from '../../scopes/scope.js';
import type { Layer } from '../../tuned/layers/stack.js';
import type { ControllerContext } from '../context.js';
import { ScopeIndex } from './scopes.js';

type ClusterName = Pick<Versioned, 'namespace' | 'name'>;

interface LayerEvents {
  scope: [namespace: string, before: ScopeObject | undefined, after: ScopeObject | undefined];
  /** A cluster's ledger or generated sources have changed. */
  generated: [clusterKey: string];
  fleetTuning: [before: FleetTuningObject | undefined, after: FleetTuningObject | undefined];
  health: [];
}

/** The scopes, the FleetTunings and what was generated from them. Every shard has these, and one shard acts on them. */
export class LayerCaches extends EventEmitter<LayerEvents> {
  readonly fleetTunings: Informer<FleetTuningObject>;
  readonly generated: Informer<GeneratedObject>;
  readonly scopes: Informer<ScopeObject>;
  readonly scopeIndex: ScopeIndex;
  readonly #caches: InformerGroup;
  readonly #fleet: Fleet;
  readonly #byCluster: Index<GeneratedObject>;

  constructor(
    { management, clock, logger }: ControllerContext,
    caches: InformerGroup,
    fleet: Fleet,
    namespace: string | undefined,
  ) {
    super();
    this.#caches = caches;
    this.#fleet = fleet;
    this.scopeIndex = new ScopeIndex(fleet);
    this.scopes = caches.add({
      collection: scopeObjectsIn(namespace),
      onChange: (before, after) => {
        this.scopeIndex.replace(before, after);
        this.emit('scope', (after ?? before)?.namespace ?? '', before, after);
      },
    });
    this.generated = caches.add({
      collection: generatedObjectsIn(namespace),
      onChange: onEach((object) => this.emit('generated', clusterKeyOf(object))),
    });
    this.#byCluster = this.generated.store.index(clusterKeyOf);
    this.fleetTunings = new Informer({
      client: management,
      clock,
      collection: fleetTunings,
      onChange: (before, after) => this.emit('fleetTuning', before, after),
      optional: true,
      onTransition: () => {
        const { failure } = this.fleetTunings;
        // A controller for one namespace is not expected to have this permission.
        const level = namespace !== undefined && failure?.kind === 'forbidden' ? 'debug' : 'warn';
        if (failure !== undefined)
          logger[level](`no FleetTuning is rolled out while FleetTunings cannot be watched: ${failure.message}`);
        this.emit('health');
      },
    });
    caches.on('health', () => this.emit('health'));
  }

  /** Whether the registrations, statuses, scopes and generated objects can be acted on. */
  get isCurrent(): boolean {
    const isFresh = [this.scopes, this.generated].every(({ health }) => health.phase === 'current');
    return isFresh && this.#caches.isFilled && this.#caches.isHealthy;
  }

  tunings(): FleetTuningObject[] {
    return [...this.fleetTunings.store.values()];
  }

  scopesOf(cluster: ClusterName): Scopes {
    if (this.#fleet.registered(keyOf(cluster))?.settings.untuned) return { scopes: [], problems: [] };
    return this.scopeIndex.of(cluster, () => scopesBehind(this.sourcesByPool(cluster)));
  }

  objectsOf(clusterKey: string): GeneratedObject[] {
    return [...this.#byCluster.get(clusterKey)];
  }

  sourcesOf(clusterKey: string): GeneratedSource[] {
    return this.objectsOf(clusterKey).filter((object) => object.kind === 'source');
  }

  ledgerOf({ namespace, name }: ClusterName): LedgerObject | undefined {
    const object = this.generated.store.get(keyOf({ namespace, name: ledgerNameFor(name) }));
    return object?.kind === 'ledger' ? object : undefined;
  }

  sourcesByPool(cluster: ClusterName): SourcesByPool {
    return new Map(this.sourcesOf(keyOf(cluster)).map(({ pool, content }) => [pool, content]));
  }

  /** The ids of the layers that a cluster has, or has had removed on purpose. */
  knownLayersOf(cluster: ClusterName): Set<string> {
    const { holdings, scopes, removed } = this.#layersOf(cluster);
    return new Set([...removed, ...layerIdsOf(holdings, scopes, this.sourcesByPool(cluster))]);
  }

  layersInForce(cluster: ClusterName): Layer[] {
    const { holdings, scopes } = this.#layersOf(cluster);
    return [...layersOf(holdings), ...scopes];
  }

  /** For the guards. */
  accountOf(cluster: ClusterName): LayerAccount {
    const isReadable = typeof this.ledgerOf(cluster)?.ledger !== 'string';
    const [sources, known] = [generate(this.layersInForce(cluster)), this.knownLayersOf(cluster)];
    return {
      keysFor: (pool) => (isReadable ? (sources.get(pool)?.keys ?? []) : undefined),
      tunedsFor: (pool) => (isReadable ? (sources.get(pool)?.tuneds ?? []) : undefined),
      knows: (id) => known.has(id),
    };
  }

  /** What the generator has to say in a cluster's status. */
  problemsOf(cluster: ClusterName): readonly Problem[] {
    const object = this.ledgerOf(cluster);
    if (object === undefined) return [];
    if (typeof object.ledger !== 'string') return object.ledger.problems;
    const message = `the cluster's layers stay as they are, because ${object.ledger}; unless a newer release wrote it, delete it and it is made again`;
    return [{ severity: 'error', reason: 'InvalidLedger', source: keyOf(object), message }];
  }

  #layersOf(cluster: ClusterName): Pick<ObservedLayers, 'holdings' | 'scopes' | 'removed'> {
    const ledger = this.ledgerOf(cluster)?.ledger;
    const { holdings = {}, keptScopes = [], removed = [] } = typeof ledger === 'object' ? ledger : {};
    const { scopes = [] } = this.scopesOf(cluster);
    return { holdings, removed, scopes: scopesInForce(scopes.map(layerOfScope), keptScopes.map(layerOfKept)) };
  }
}

export function clusterKeyOf({ namespace, cluster }: GeneratedObject): string {
  return keyOf({ namespace, name: cluster });
}
