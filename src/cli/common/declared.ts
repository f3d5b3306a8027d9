import memoize from 'lodash/memoize.js';
import sortBy from 'lodash/sortBy.js';
import type { EditHistory } from '../../api/edit.js';
import { allPools, generatedLabel } from '../../api/names.js';
import { editOf } from '../../explain/history.js';
import type { DeclaredLayers } from '../../explain/layers.js';
import type { Cluster } from '../../fleet/cluster.js';
import { historiesIn, parseHistory } from '../../fleet/edit-histories.js';
import { fleetTunings, generatedObjectsIn, ledgerNameFor, scopeObjectsIn } from '../../fleet/layer-objects.js';
import { sourcesIn } from '../../fleet/sources.js';
import type { KubeClient } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { list } from '../../kube/list.js';
import { keyOf, type Versioned } from '../../kube/resource.js';
import { narrowingOf } from '../../scopes/scope.js';
import { readSource, type Source } from '../../source/source.js';
import { indexBy } from '../../validate/model.js';

/** By the name of a source or a scope. */
type EditHistories = (object: string) => EditHistory | undefined;

/** The sources are those that are for this cluster and pool, or that name no pool and so may be. */
export type DeclaredFor = (
  cluster: Cluster,
  pool: string,
  histories?: EditHistories,
) => DeclaredLayers & { readonly sources: Source[] };

/** What the management cluster declares for these clusters. It takes four lists, however many they are. */
export async function readDeclared(client: KubeClient, clusters: readonly Cluster[]): Promise<DeclaredFor> {
  const [first, second] = clusters;
  const within = clusters.every((one) => one.namespace === first?.namespace) ? first?.namespace : undefined;
  const fieldSelector = first && !second ? `metadata.name=${ledgerNameFor(first.name)}` : undefined;
  const [sources, scopes, stored, tunings] = await Promise.all([
    list(client, sourcesIn(within)),
    list(client, scopeObjectsIn(within)),
    list(client, { ...generatedObjectsIn(within), labelSelector: `${generatedLabel}=ledger`, fieldSelector }),
    // The ledger has their keys. Without them, only their revisions are unknown.
    unless('forbidden', unless('not-found', list(client, fleetTunings))),
  ]);
  const objects = new Map([...sources.items, ...scopes.items].map((object) => [keyOf(object), object]));
  const sourcesOf = byReach(sources.items, ({ envelope }) => envelope.cluster);
  const scopesOf = byReach(scopes.items, narrowingOf);
  const ledgers = new Map(
    stored.items.flatMap((one) =>
      one.kind === 'ledger' && typeof one.ledger !== 'string' ? [[keyOf(one), one.ledger] as const] : [],
    ),
  );
  const statuses = new Map(tunings?.items.map((tuning) => [tuning.name, tuning.status]));
  return ({ namespace, name }, pool, histories) => ({
    sources: sourcesOf(namespace, name)
      .filter(
        ({ envelope }) => (envelope.pool ?? pool) === pool || (envelope.isGenerated && envelope.pool === allPools),
      )
      .map(({ envelope }) => readSource(envelope)),
    scopes: scopesOf(namespace, name),
    ledger: ledgers.get(keyOf({ namespace, name: ledgerNameFor(name) })),
    statuses,
    editOf:
      histories &&
      ((source, statement) => {
        const object = objects.get(source);
        return object && editOf(histories(object.name), object, statement);
      }),
  });
}

/** Gives those that reach a cluster, in order of name, with no look at the other clusters' own. */
function byReach<T extends Versioned>(
  objects: readonly T[],
  narrowedTo: (one: T) => string | undefined,
): (namespace: string, cluster: string) => T[] {
  const byPlace = indexBy(objects, (one) => [JSON.stringify([one.namespace, narrowedTo(one)])]);
  return (namespace, cluster) =>
    sortBy(
      [undefined, cluster].flatMap((one) => byPlace.get(JSON.stringify([namespace, one])) ?? []),
      'name',
    );
}

export async function readEdits(client: KubeClient, namespace: string): Promise<EditHistories> {
  const { items } = await list(client, historiesIn(namespace));
  return memoize((object: string) => parseHistory(items[0]?.data[object]));
}
