import { generatedLabel, sourceLabel, statusKey } from '../../api/names.js';
import { type ClusterStatus, statusVersion } from '../../api/status.js';
import { isNamespaceName } from '../../api/syntax.js';
import type { StringMap } from '../../api/tuned.js';
import { overlapReader } from '../../controller/status/overlaps.js';
import { unheld } from '../../controller/status/unheld.js';
import { historiesIn } from '../../fleet/edit-histories.js';
import {
  type FleetTuningObject,
  fleetTunings,
  type GeneratedObject,
  generatedObjectsIn,
  type ScopeObject,
  scopeObjectsIn,
} from '../../fleet/layer-objects.js';
import { type SavedObject, savedObjectsIn } from '../../fleet/prune-objects.js';
import { type SourceObject, sourcesIn } from '../../fleet/sources.js';
import { clusterNameIn } from '../../fleet/statuses.js';
import type { KubeClient } from '../../kube/client.js';
import type { Lease } from '../../kube/elector.js';
import { Informer } from '../../kube/informer.js';
import { InformerGroup } from '../../kube/informer-group.js';
import { type Collection, keyOf, type Namespace, namespaces, type Versioned } from '../../kube/resource.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { createLogger } from '../../runtime/logger.js';
import { metadataOf, type RegisteringObject, registeringObjectsIn, underClusterName } from '../common/registrations.js';
import {
  type Liveness,
  livenessOf,
  livenessReader,
  namesCluster,
  type StatusObject,
  statusObjectsIn,
} from '../common/statuses.js';
import type { StatusFlags } from './command.js';
import { leasesBeside } from './leases.js';
import { unlabelledReader } from './unlabelled.js';

/**
 * @reference status What `status` reads and prints
 * It needs to list ConfigMaps. It also lists FleetTunings, Leases, Namespaces and the metadata of registrations, and says
 * if you may not list FleetTunings or Secrets. Without Secrets, it offers no delete in a namespace where no cluster has a status.
 * A state is marked `(stale)` if its controller's Lease was released, or has lapsed by your machine's clock.
 *
 * | Field of `-o json` | Holds; all but the first are absent when empty |
 * |---|---|
 * | `clusters` | [Each status](formats.md#a-clusters-status), with `controller.liveness`: `alive`, `lapsed` or `unknown` |
 * | `rollouts` | The FleetTunings, as [`rollout status`](commands.md#json-outputs) prints them |
 * | `findings` | Whatever is not among the clusters' `problems`: `subjects`, `severity`, `reason`, `message`, `isFault`, the `next` commands, and any `causes` or `hotfix` |
 * | `unchecked` | What could not be listed, and why |
 */

/** This is what `-o json` prints of a cluster. */
export type ShownStatus = ClusterStatus & { readonly controller: { readonly liveness: Liveness } };

/** What the management cluster holds at one moment. */
export interface Observed {
  readonly now: Date;
  readonly statuses: readonly ShownStatus[];
  /** The admins' own. */
  readonly sources: readonly SourceObject[];
  /** What lacks only the label to be a source, in the namespaces of the clusters asked for that have none. */
  readonly unlabelled?: readonly Versioned[];
  readonly scopes: readonly ScopeObject[];
  readonly generated: readonly GeneratedObject[];
  readonly saved: readonly SavedObject[];
  readonly histories: readonly Versioned[];
  readonly fleetTunings: readonly FleetTuningObject[];
  readonly registrations: readonly RegisteringObject[];
  /** The names of Argo CD's cluster Secrets, by UID. */
  readonly argoCdSecrets?: ReadonlyMap<string, string>;
  readonly seesSecrets: boolean;
  readonly labelsOfNamespace: (name: string) => StringMap | undefined;
  /** Ours, beside the statuses' controllers. */
  readonly leases: readonly Lease[];
  /** What cannot be listed, and is therefore missing above. */
  readonly unchecked: readonly string[];
}

/** The caches behind `status`. It needs ConfigMaps, and does without whatever else its user may not list. */
export class Observer {
  readonly caches: InformerGroup;
  readonly #client: KubeClient;
  readonly #statuses: Informer<StatusObject>;
  readonly #sources: Informer<SourceObject>;
  readonly #scopes: Informer<ScopeObject>;
  readonly #generated: Informer<GeneratedObject>;
  readonly #saved: Informer<SavedObject>;
  readonly #histories: Informer<Versioned>;
  readonly #fleetTunings: Informer<FleetTuningObject>;
  readonly #registrations: readonly Informer<RegisteringObject>[];
  readonly #namespaces: Informer<Namespace>;
  readonly #livenessOf: (status: ClusterStatus) => Promise<Liveness>;
  readonly #unlabelledIn: (namespaces: readonly string[]) => Promise<Versioned[]>;
  readonly #cluster: string | undefined;

  constructor(client: KubeClient, { namespace, cluster, logLevel = 'error' }: StatusFlags) {
    // Statuses and registrations bear on other namespaces: they lead to the controllers' Leases, and to a name that was meant.
    const home = namespace ?? namespaceIn(cluster);
    const needed = <T extends Versioned>(collection: Collection<T>): Informer<T> => this.caches.add({ collection });
    const extra = <T extends Versioned>(collection: Collection<T>): Informer<T> =>
      new Informer({ client, clock, collection, optional: true, dispensable: true });
    this.caches = new InformerGroup(client, clock, createLogger(logLevel));
    this.#client = client;
    this.#statuses = needed(statusObjectsIn(namespace));
    this.#sources = needed({ ...sourcesIn(home), labelSelector: `${sourceLabel}=true,!${generatedLabel}` });
    this.#scopes = needed(scopeObjectsIn(home));
    this.#generated = needed(generatedObjectsIn(home));
    this.#saved = needed(savedObjectsIn(home));
    this.#histories = needed<Versioned>(metadataOf(historiesIn(home)));
    this.#fleetTunings = extra(fleetTunings);
    this.#registrations = registeringObjectsIn(namespace).map(extra);
    this.#namespaces = extra({ ...namespaces, fieldSelector: home && `metadata.name=${home}` });
    this.#livenessOf = livenessReader(client);
    this.#unlabelledIn = unlabelledReader(client);
    this.#cluster = cluster;
  }

  async fill(): Promise<void> {
    await Promise.all([this.caches.fill(), Promise.allSettled(this.#extras().map((informer) => informer.fill()))]);
  }

  /** Starts those that are not among `caches`. */
  watch(signal: AbortSignal): void {
    for (const informer of this.#extras()) informer.start(signal);
  }

  async observe(): Promise<Observed> {
    const stored = itemsOf(this.#statuses).map(statusIn);
    const unlabelled = await this.#unlabelledIn(this.#namespacesWithoutSources(stored));
    const [leases, now] = [await leasesBeside(this.#client, stored), clock.date()];
    const listed = new Map(leases.map((lease) => [keyOf(lease), livenessOf(lease, now)]));
    const overlapsOf = overlapReader(leases, now);
    const statuses = stored.map(async (one): Promise<ShownStatus> => {
      const { name, leaseNamespace } = one.controller;
      // While our own watch is broken, what we hold may be old however alive the controller is.
      const liveness = this.caches.isHealthy
        ? (listed.get(`${leaseNamespace}/${name}`) ?? (await this.#livenessOf(one)))
        : 'unknown';
      const overlaps = overlapsOf(one);
      const problems = [...(overlaps.length > 0 ? overlaps : unheld(one)), ...one.problems];
      return { ...one, problems, controller: { ...one.controller, liveness } };
    });
    const served = new Set(stored.map(keyOf));
    const registrations = this.#registrations
      .flatMap(itemsOf)
      .map((one) => underClusterName(one, (name) => served.has(keyOf(name))));
    const extras = { FleetTunings: this.#fleetTunings, 'the Secrets that register clusters': this.#registrations[0] };
    return {
      now,
      leases,
      statuses: await Promise.all(statuses),
      sources: itemsOf(this.#sources),
      unlabelled,
      scopes: itemsOf(this.#scopes),
      generated: itemsOf(this.#generated),
      saved: itemsOf(this.#saved),
      histories: itemsOf(this.#histories),
      fleetTunings: itemsOf(this.#fleetTunings),
      registrations: [...new Map(registrations.map((one) => [keyOf(one), one])).values()],
      argoCdSecrets: new Map(
        registrations.flatMap(({ uid, argoCdSecret }) => (argoCdSecret ? [[uid, argoCdSecret]] : [])),
      ),
      seesSecrets: this.#registrations[0]?.failure === undefined,
      labelsOfNamespace: (name) => this.#namespaces.store.get(name)?.labels,
      unchecked: Object.entries(extras).flatMap(([what, informer]) => {
        const failure = informer?.failure;
        return failure ? `${what}: ${failure.kind === 'forbidden' ? 'you may not list them' : failure.message}` : [];
      }),
    };
  }

  #extras(): Pick<Informer<Versioned>, 'fill' | 'start'>[] {
    return [this.#fleetTunings, this.#namespaces, ...this.#registrations];
  }

  #namespacesWithoutSources(statuses: readonly ClusterStatus[]): string[] {
    const tuned = new Set(itemsOf(this.#sources).map(({ namespace }) => namespace));
    const asked = statuses.filter((one) => this.#cluster === undefined || namesCluster(this.#cluster, keyOf(one)));
    return asked.map(({ namespace }) => namespace).filter((namespace) => !tuned.has(namespace));
  }
}

/** Of a `--cluster` that is given as `namespace/name`. */
function namespaceIn(cluster = ''): string | undefined {
  const [namespace = '', name] = cluster.split('/');
  return name !== undefined && isNamespaceName(namespace) ? namespace : undefined;
}

function itemsOf<T extends Versioned>({ store }: Informer<T>): T[] {
  return [...store.values()];
}

/** A status that cannot be read is shown as any other is: as an Unknown cluster with a problem. */
function statusIn({ namespace, name, status: stored }: StatusObject): ClusterStatus {
  if (typeof stored !== 'string') return { ...stored, namespace };
  const message = `${statusKey} in the ConfigMap ${name} cannot be read: ${stored}; use the controller's release of tunebridge, or delete the ConfigMap`;
  return {
    version: statusVersion,
    namespace,
    name: clusterNameIn(name),
    state: 'Unknown',
    since: new Date(0).toISOString(),
    mode: 'write',
    target: { namespace: '' },
    controller: { name: '' },
    pools: [],
    problems: [{ severity: 'error', reason: 'StatusUnreadable', message }],
  };
}
