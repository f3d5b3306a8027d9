import once from 'lodash/once.js';
import { defaultTunedName, hostedPoolLabel } from '../../api/names.js';
import { contentOf, type PoolContent } from '../../nodes/content.js';
import { type NodeRecord, poolOf } from '../../nodes/records.js';
import type { ClusterView } from '../../plan/cluster-view.js';
import type { PresentTuned } from '../../plan/model.js';
import { keptReason } from '../../plan/plan.js';
import { poolHash } from '../../source/hosted-name.js';
import type { Source } from '../../source/source.js';

/** One cluster's sources, Tuneds and nodes by pool, at one moment. Each is sorted out only when first asked for. */
export class Pools {
  readonly #view: ClusterView;
  readonly #sources: ReadonlyMap<string | undefined, readonly Source[]>;
  readonly #tuneds: () => ReadonlyMap<string | undefined, readonly PresentTuned[]>;
  readonly #nodes: ReadonlyMap<string | undefined, readonly NodeRecord[]>;

  constructor(view: ClusterView, tuneds: Iterable<PresentTuned>, nodes: readonly NodeRecord[], poolLabel: string) {
    this.#view = view;
    const sources = view.sources().flatMap(({ source, misdirected }) => (misdirected ? [] : source));
    this.#sources = grouped(sources, ({ reading }) => reading.pool);
    this.#tuneds = once(() =>
      grouped(tuneds, ({ name, labels }) => (name === defaultTunedName ? undefined : (labels[hostedPoolLabel] ?? ''))),
    );
    this.#nodes = grouped(nodes, (node) => poolOf(node, poolLabel));
  }

  /** Those that sources name. A pool is never learned from Nodes, which the cluster's owner controls. */
  names(): string[] {
    return [...this.#sources.keys()].filter((name) => name !== undefined);
  }

  get hasNodes(): boolean {
    return this.#nodes.size > 0;
  }

  sourcesOf(pool: string): readonly Source[] {
    return this.#sources.get(pool) ?? [];
  }

  nodesOf(pool: string): readonly NodeRecord[] {
    return this.#nodes.get(pool) ?? [];
  }

  contentOf(pool: string): PoolContent {
    const tuneds = this.#tuneds();
    return contentOf([...(tuneds.get(pool) ?? []), ...(tuneds.get(undefined) ?? [])]);
  }

  /** Whether the pool's hosted Tuneds are known to be what its sources declare. */
  deliveryOf(pool: string): 'delivered' | 'pending' | 'unreadable' {
    if (this.sourcesOf(pool).some(({ reading }) => reading.state !== 'read')) return 'unreadable';
    const { changes, problems } = this.#view.plan(poolHash(pool));
    if (problems.some(({ reason }) => reason === keptReason)) return 'unreadable';
    return changes.length === 0 ? 'delivered' : 'pending';
  }
}

function grouped<T>(items: Iterable<T>, keyOf: (item: T) => string | undefined): Map<string | undefined, T[]> {
  const groups = new Map<string | undefined, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group === undefined) groups.set(key, [item]);
    else group.push(item);
  }
  return groups;
}
