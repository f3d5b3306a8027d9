import type { Problem } from '../../api/problem.js';
import {
  type FleetTuningObject,
  fleetTunings,
  type GeneratedObject,
  type GeneratedSource,
  generatedIn,
  type LedgerObject,
  ledgerNameFor,
  type ScopeObject,
  scopeObjectsIn,
} from '../../fleet/layer-objects.js';
import type { Informer } from '../../kube/informer.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import { OptionalWatch } from '../../kube/optional.js';
import { keyOf } from '../../kube/resource.js';
import { generate } from '../../rollout/generate.js';
import { layersOf } from '../../rollout/ledger.js';
import { MultiMap } from '../../runtime/multi-map.js';
import { type Scopes, scopesIn } from '../../scopes/namespace.js';
import { layerOfScope } from '../../scopes/scope.js';
import type { Context } from '../context.js';

export type LayerEvent =
  | { readonly kind: 'scope'; readonly namespace: string }
  /** A cluster's ledger or generated sources, by the cluster's key. */
  | { readonly kind: 'generated'; readonly key: string }
  | { readonly kind: 'fleetTuning'; readonly before?: FleetTuningObject; readonly after?: FleetTuningObject }
  | { readonly kind: 'health' };

/** The scopes, the FleetTunings and what was generated from them. Every shard has these, and one shard acts on them. */
export class LayerCaches {
  readonly fleetTunings: OptionalWatch<FleetTuningObject>;
  readonly generated: Informer<GeneratedObject>;
  readonly #scopes: Informer<ScopeObject>;
  readonly #caches: InformerGroup;
  readonly #scopesByNamespace = new MultiMap<string, ScopeObject>();
  readonly #read = new Map<string, Scopes>();
  readonly #byCluster = new MultiMap<string, GeneratedObject>();
  readonly #listeners = new Set<(event: LayerEvent) => void>();

  constructor({ management: client, clock, logger }: Context, caches: InformerGroup, namespace: string | undefined) {
    this.#caches = caches;
    this.#scopes = caches.add({
      collection: scopeObjectsIn(namespace),
      onChange: (before, after) => {
        const changed = (after ?? before)?.namespace ?? '';
        if (before !== undefined) this.#scopesByNamespace.delete(changed, before);
        if (after !== undefined) this.#scopesByNamespace.add(changed, after);
        this.#read.delete(changed);
        this.#tell({ kind: 'scope', namespace: changed });
      },
    });
    this.generated = caches.add({
      collection: generatedIn(namespace),
      onChange: (before, after) => {
        if (before !== undefined) this.#byCluster.delete(clusterKeyOf(before), before);
        if (after !== undefined) this.#byCluster.add(clusterKeyOf(after), after);
        for (const one of [before, after])
          if (one !== undefined) this.#tell({ kind: 'generated', key: clusterKeyOf(one) });
      },
    });
    this.fleetTunings = new OptionalWatch({
      client,
      clock,
      collection: fleetTunings,
      onChange: (before, after) => this.#tell({ kind: 'fleetTuning', before, after }),
      onHealth: () => {
        const { failure } = this.fleetTunings;
        // A controller for one namespace is not expected to have this permission.
        const level = namespace !== undefined && failure?.kind === 'forbidden' ? 'debug' : 'warn';
        if (failure !== undefined)
          logger[level](`no FleetTuning is rolled out while they cannot be watched: ${failure.message}`);
        this.#tell({ kind: 'health' });
      },
    });
    caches.onHealth(() => this.#tell({ kind: 'health' }));
  }

  /** Whether the registrations, statuses, scopes and generated objects can be acted on. */
  get isCurrent(): boolean {
    const isFresh = [this.#scopes, this.generated].every(({ health }) => health.phase === 'current');
    return isFresh && this.#caches.isFilled && this.#caches.isHealthy;
  }

  /** Returns what ends the calls. */
  listen(listener: (event: LayerEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  scopeObjectsIn(namespace: string): ScopeObject[] {
    return [...this.#scopesByNamespace.get(namespace)];
  }

  scopesIn(namespace: string): Scopes {
    const objects = this.scopeObjectsIn(namespace);
    const scopes = this.#read.get(namespace) ?? scopesIn(objects);
    if (objects.length > 0) this.#read.set(namespace, scopes);
    return scopes;
  }

  objectsOf(clusterKey: string): GeneratedObject[] {
    return [...this.#byCluster.get(clusterKey)];
  }

  sourcesOf(clusterKey: string): GeneratedSource[] {
    return this.objectsOf(clusterKey).filter((object) => object.kind === 'source');
  }

  ledgerOf({ namespace, name }: { readonly namespace: string; readonly name: string }): LedgerObject | undefined {
    const object = this.generated.store.get(keyOf({ namespace, name: ledgerNameFor(name) }));
    return object?.kind === 'ledger' ? object : undefined;
  }

  /** Whether the cluster's ledger or scopes call for a source for this pool. An unreadable ledger may. */
  callsFor(cluster: { readonly namespace: string; readonly name: string }, pool: string): boolean {
    const ledger = this.ledgerOf(cluster)?.ledger;
    if (typeof ledger === 'string') return true;
    const { scopes = [] } = this.scopesIn(cluster.namespace);
    return generate([...layersOf(ledger?.holdings ?? {}), ...scopes.map(layerOfScope)]).has(pool);
  }

  /** What the generator has to say in a cluster's status. */
  problemsOf(cluster: { readonly namespace: string; readonly name: string }): readonly Problem[] {
    const object = this.ledgerOf(cluster);
    if (object === undefined) return [];
    if (typeof object.ledger !== 'string') return object.ledger.problems;
    const message = `the cluster's layers stay as they are, because ${object.ledger}; unless a newer release wrote it, delete it and it is made again`;
    return [{ severity: 'error', reason: 'InvalidLedger', source: keyOf(object), message }];
  }

  #tell(event: LayerEvent): void {
    for (const listener of this.#listeners) listener(event);
  }
}

export function clusterKeyOf({ namespace, cluster }: GeneratedObject): string {
  return keyOf({ namespace, name: cluster });
}
