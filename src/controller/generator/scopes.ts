import once from 'lodash/once.js';
import type { Problem } from '../../api/problem.js';
import { type Fleet, maxClustersTold } from '../../fleet/cluster.js';
import type { ScopeObject } from '../../fleet/layer-objects.js';
import { keyOf, type Versioned } from '../../kube/resource.js';
import { MultiMap } from '../../runtime/multi-map.js';
import { type MisdirectedScope, misdirectedAmong, scopesFor, withMisdirectedKept } from '../../scopes/narrowing.js';
import { narrowingOf, type Scopes, scopesIn } from '../../scopes/scope.js';
import type { Layer } from '../../tuned/layers/stack.js';

type ClusterName = Pick<Versioned, 'namespace' | 'name'>;
type Clusters = Pick<Fleet, 'on' | 'isKnown' | 'namesIn' | 'namesToSuggestIn' | 'countIn'>;

/** Which scopes reach which cluster. A whole fleet may share a namespace, so one cluster's cost nothing for the others'. */
export class ScopeIndex {
  readonly #fleet: Clusters;
  readonly #byNamespace = new MultiMap<string, ScopeObject>();
  readonly #byPlace = new MultiMap<string, ScopeObject>();
  /** By namespace, until its scopes or its clusters change. */
  readonly #misdirected = new Map<string, readonly MisdirectedScope[]>();

  /** Build it before anyone else listens to the fleet. */
  constructor(fleet: Clusters) {
    this.#fleet = fleet;
    fleet.on('change', (namespace, _, hasComeOrGone) => hasComeOrGone && this.#misdirected.delete(namespace));
  }

  replace(before: ScopeObject | undefined, after: ScopeObject | undefined): void {
    if (before !== undefined) this.#file(before, 'delete');
    if (after !== undefined) this.#file(after, 'add');
  }

  in(namespace: string): ScopeObject[] {
    return [...this.#byNamespace.get(namespace)];
  }

  hasOwn({ namespace, name }: ClusterName): boolean {
    return this.#byPlace.get(placeOf(namespace, name)).size > 0;
  }

  reaching({ namespace, name }: ClusterName): ScopeObject[] {
    return [...this.#byPlace.get(placeOf(namespace, undefined)), ...this.#byPlace.get(placeOf(namespace, name))];
  }

  /** The keys of the clusters that a change of these may concern. Any cluster may be the one that a typo was meant for. */
  concernedBy(namespace: string, ...versions: readonly (ScopeObject | undefined)[]): string[] {
    const named = versions.flatMap((one) => (one === undefined ? [] : [narrowingOf(one)]));
    const known = named.filter((name): name is string => name !== undefined && this.#fleet.isKnown(namespace, name));
    const names = known.length > 0 && known.length === named.length ? new Set(known) : this.#fleet.namesIn(namespace);
    return Array.from(names, (name) => keyOf({ namespace, name }));
  }

  /** `had` gives the scopes behind the cluster's present sources. */
  of(cluster: ClusterName, had: () => readonly Layer[]): Scopes {
    const own = scopesFor(this.reaching(cluster), cluster.name);
    const misdirected = this.#misdirectedIn(cluster.namespace);
    const tellsOfAll = this.#fleet.countIn(cluster.namespace) <= maxClustersTold;
    return misdirected.length === 0 ? own : withMisdirectedKept(own, misdirected, had(), tellsOfAll);
  }

  problemsIn(namespace: string): Problem[] {
    return [...scopesIn(this.in(namespace)).problems, ...this.#misdirectedIn(namespace).map(({ problem }) => problem)];
  }

  #file(scope: ScopeObject, verb: 'add' | 'delete'): void {
    this.#byNamespace[verb](scope.namespace, scope);
    this.#byPlace[verb](placeOf(scope.namespace, narrowingOf(scope)), scope);
    this.#misdirected.delete(scope.namespace);
  }

  #misdirectedIn(namespace: string): readonly MisdirectedScope[] {
    if (this.#byNamespace.get(namespace).size === 0) return [];
    const isKnown = (name: string): boolean => this.#fleet.isKnown(namespace, name);
    const names = once(() => this.#fleet.namesToSuggestIn(namespace));
    const found = this.#misdirected.get(namespace) ?? misdirectedAmong(this.in(namespace), isKnown, names);
    this.#misdirected.set(namespace, found);
    return found;
  }
}

function placeOf(namespace: string, cluster: string | undefined): string {
  return cluster === undefined ? namespace : `${namespace}/${cluster}`;
}
