import groupBy from 'lodash/groupBy.js';
import sumBy from 'lodash/sumBy.js';
import uniqBy from 'lodash/uniqBy.js';
import { formatDuration } from '../../api/duration.js';
import { generatorAnnotation } from '../../api/names.js';
import { type ClusterStatus, parseStatus } from '../../api/status.js';
import { clusterNameIn, statusesIn } from '../../controller/status/configmap.js';
import { type GeneratedObject, generatedIn, scopeObjectsIn } from '../../fleet/layer-objects.js';
import { InformerGroup } from '../../kube/informer-group.js';
import { isHeldAt, leasesIn } from '../../kube/lease.js';
import { systemClock as clock, sleep } from '../../runtime/clock.js';
import { createLogger } from '../../runtime/logger.js';
import { type Arrival, arrivalAt } from '../../scopes/arrival.js';
import { scopesIn } from '../../scopes/namespace.js';
import type { Scope } from '../../scopes/scope.js';
import { type ExitCode, exit, type Io } from '../common/io.js';
import type { Management } from '../common/management.js';
import { say } from '../common/terminal.js';
import { visible } from '../common/visible.js';
import type { EditFlags } from './command.js';

/** A scope as a command left it, and the keys that the command set or removed, without their `-`. */
type Written = Scope & { readonly keys: readonly string[] };
type Reported = { readonly name: string; readonly status: ClusterStatus | string };

const lookEveryMs = 500;
const maxNamed = 3;

/** Follows a change to the nodes of all the namespace's clusters. */
export async function awaitNodes(management: Management, change: Written, flags: EditFlags, io: Io): Promise<ExitCode> {
  const { client, namespace } = management;
  const caches = new InformerGroup(client, clock, createLogger(flags.logLevel ?? 'error'));
  const scopes = caches.add({ collection: scopeObjectsIn(namespace) }).store;
  const generated = caches.add({ collection: generatedIn(namespace) }).store;
  const statuses = caches.add({ collection: statusesIn(namespace, (text) => ({ status: parseStatus(text) })) }).store;
  const look = async (): Promise<Arrival> => {
    if (!caches.isHealthy) return { state: 'waiting', why: 'the management cluster cannot be watched' };
    const current = scopesIn([...scopes.values()]).scopes;
    if (current === undefined)
      return { state: 'failed', why: 'a scope cannot be read; see "tunebridge sysctls report"' };
    const lost = overwritten(change, current);
    if (lost !== undefined) return { state: 'failed', why: `someone else has changed ${lost} in this scope since` };
    const arrival = together(arrivals([...statuses.values()], [...generated.values()], current, change.pool));
    return arrival.state === 'waiting' ? arrival : ((await lapsed(management, [...statuses.values()])) ?? arrival);
  };

  const deadlineMs = clock.elapsedMs() + (flags.timeout || Infinity);
  const watching = new AbortController();
  await caches.fill();
  caches.start(watching.signal);
  try {
    for (let shown = ''; ; ) {
      const arrival = await look();
      if (arrival.state === 'arrived') {
        const idle = arrival.idle.filter((key) => change.keys.includes(key));
        if (idle.length > 0)
          say(io, 'warning', `some nodes skip, defer or override ${idle.join(', ')}; see "tunebridge explain" for why`);
        if (arrival.nodes === 0)
          say(io, 'warning', 'every cluster has the change, but none reports a node in this scope');
        else io.stdout.write(`${arrival.nodes === 1 ? '1 node has' : `${arrival.nodes} nodes have`} the change\n`);
        return exit.fine;
      }
      const why = visible(arrival.why);
      if (arrival.state === 'untraceable' && change.keys.length === 0) return exit.fine;
      if (arrival.state !== 'waiting' || clock.elapsedMs() >= deadlineMs) {
        const late = arrival.state !== 'waiting' ? '' : `timed out after ${formatDuration(flags.timeout)}: `;
        say(io, 'error', `${late}${why}\nThe change stays stored.`);
        return exit.findings;
      }
      if (why !== shown) io.stderr.write(`waiting: ${why}\n`);
      shown = why;
      await sleep(clock, Math.min(lookEveryMs, deadlineMs - clock.elapsedMs()));
    }
  } finally {
    watching.abort();
  }
}

function overwritten({ pool, sysctls, keys }: Written, scopes: readonly Scope[]): string | undefined {
  const now = scopes.find((scope) => scope.pool === pool)?.sysctls ?? {};
  return keys.find((key) => [key, `-${key}`].some((written) => now[written] !== sysctls[written]));
}

function arrivals(
  reported: readonly Reported[],
  generated: readonly GeneratedObject[],
  scopes: readonly Scope[],
  pool: string | undefined,
): [cluster: string, Arrival][] {
  const sources = generated.filter((object) => object.kind === 'source');
  const sourcesOf = new Map(Object.entries(groupBy(sources, 'cluster')));
  const statuses = new Map<string, ClusterStatus | string>([
    // Sources without a generator outlive their cluster's registration.
    ...sources
      .filter(({ annotations }) => annotations[generatorAnnotation])
      .map(({ cluster }) => [cluster, 'it has no status'] as const),
    ...reported.map(({ name, status }) =>
      typeof status === 'string'
        ? ([clusterNameIn(name), `its status cannot be read: ${status}`] as const)
        : ([status.name, status] as const),
    ),
  ]);
  return Array.from(statuses, ([cluster, status]) => {
    const own = new Map(sourcesOf.get(cluster)?.map((source) => [source.pool, source.keys]));
    return [cluster, arrivalAt({ sources: own, status }, scopes, pool)];
  });
}

function together(clusters: readonly [string, Arrival][]): Arrival {
  if (clusters.length === 0)
    return { state: 'waiting', why: 'no cluster in this namespace has a status; check that a controller runs' };
  for (const state of ['failed', 'waiting', 'untraceable'] as const) {
    const whys = clusters.flatMap(([name, one]) => (one.state === state ? `${name}: ${one.why}` : [])).toSorted();
    const more = whys.length > maxNamed ? [`and ${whys.length - maxNamed} more clusters`] : [];
    if (whys.length > 0) return { state, why: [...whys.slice(0, maxNamed), ...more].join('; ') };
  }
  const arrived = clusters.flatMap(([, one]) => (one.state === 'arrived' ? one : []));
  return { state: 'arrived', nodes: sumBy(arrived, 'nodes'), idle: [...new Set(arrived.flatMap(({ idle }) => idle))] };
}

/** A Lease that the user may not read tells nothing. */
async function lapsed({ client }: Management, reported: readonly Reported[]): Promise<Arrival | undefined> {
  const controllers = reported.flatMap(({ status }) => (typeof status === 'string' ? [] : status.controller));
  for (const { name, leaseNamespace } of uniqBy(controllers, 'name')) {
    if (leaseNamespace === undefined) continue;
    const lease = await client.get(leasesIn(leaseNamespace), name).catch(() => undefined);
    if (lease !== undefined && !isHeldAt(lease, clock.date()))
      return { state: 'waiting', why: `the controller ${name} is not running, so its statuses may be old` };
  }
  return undefined;
}
