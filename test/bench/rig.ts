import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { parse } from 'yaml';
import { Admin } from '../../hack/lib/admin.js';
import type { ApiServer } from '../../hack/lib/api-server.js';
import { WRITE_VERBS } from '../../hack/lib/audit.js';
import { type ApiEndpoint, CONTROLLER_USER } from '../../hack/lib/endpoint.js';
import { eventually } from '../../hack/lib/eventually.js';
import type { KubeObject } from '../../hack/lib/objects.js';
import { kubeconfigSecret, sourceConfigMap, tunedText, valueIn } from '../../hack/lib/tuning.js';
import { statusLabel } from '../../src/api/names.js';
import { type ClusterIdentity, getIdentities, type Identities } from './identities.js';
import { realServers, type Servers, simulatedServers } from './servers.js';
import type { SimulatedServer } from './simulated/server.js';

const ARRIVAL_TIMEOUT_MS = 300_000;
/** How many writes the bench keeps in flight when it has many to make. */
const WRITES_AT_ONCE = 50;
const TEMPLATE = parse(tunedText());

/** A source and its Tuned. A `limit` pool looks the same, but the controller does not see it and the bench writes both. */
export interface Pool {
  readonly cluster: string;
  readonly name: string;
  readonly limit: boolean;
  /** The connection over which the bench writes the Tuned of a `limit` pool. */
  readonly hosted?: Admin;
}

export function each<T, R>(items: readonly T[], task: (item: T) => Promise<R>): Promise<R[]> {
  return new PQueue({ concurrency: WRITES_AT_ONCE }).addAll(items.map((item) => () => task(item)));
}

export function range(length: number, from = 0): number[] {
  return Array.from({ length }, (_, index) => from + index);
}

/** Repeats `chore` for as long as `work` takes. */
export async function during<T>(
  chore: (turn: number) => Promise<unknown>,
  gapMs: number,
  work: () => Promise<T>,
): Promise<T> {
  const done = new AbortController();
  const repeat = async () => {
    for (let turn = 0; !done.signal.aborted; turn++) await Promise.all([chore(turn), sleep(gapMs)]);
  };
  const [result] = await Promise.all([work().finally(() => done.abort()), repeat()]);
  return result;
}

/** A management server and a hosted one, which plays every hosted cluster, with one watch that times all arrivals. */
export class Rig<Server extends ApiEndpoint = ApiEndpoint> {
  readonly #tuneds = new Map<string, KubeObject>();
  readonly #uids = new Set<string | undefined>();
  readonly #waiting = new Map<string, { value: string; arrived: (atMs: number) => void }>();
  #lastValue = 100_000;
  #registered = 0;

  private constructor(
    readonly management: Server,
    readonly hosted: Server,
    private readonly identities: readonly ClusterIdentity[],
  ) {}

  /** With room for so many clusters. */
  static real<T>(clusters: number, use: (rig: Rig<ApiServer>) => Promise<T>): Promise<T> {
    return Rig.#on(realServers, clusters, use);
  }

  static simulated<T>(clusters: number, use: (rig: Rig<SimulatedServer>) => Promise<T>): Promise<T> {
    return Rig.#on(simulatedServers, clusters, use);
  }

  static async #on<Server extends ApiEndpoint, T>(
    start: (identities: Identities) => Promise<Servers<Server>>,
    clusters: number,
    use: (rig: Rig<Server>) => Promise<T>,
  ): Promise<T> {
    const identities = await getIdentities(clusters);
    const servers = await start(identities);
    const rig = new Rig(servers.management, servers.hosted, identities.clusters);
    const watch = await rig.hosted.admin.watch('Tuned', undefined, {
      onEvent: ({ type, object }) => (type === 'DELETED' ? rig.#uids.delete(object.metadata.uid) : rig.#saw(object)),
      record: false,
    });
    try {
      return await use(rig);
    } finally {
      watch.stop();
      await servers.stop();
    }
  }

  /** Registers a cluster with its own namespaces, authority, client certificate and sources. */
  async addCluster(cluster: string, pools: number, server?: string): Promise<Pool[]> {
    await Promise.all([this.management, this.hosted].map(({ admin }) => admin.createNamespace(cluster)));
    await this.#register(cluster, server);
    return each(range(pools), async (index) => {
      const pool = { cluster, name: `pool-${index}`, limit: false };
      await this.management.admin.create(this.#configMap(pool, tunedText({ value: ++this.#lastValue })));
      return pool;
    });
  }

  /** `serverOf` may give a cluster another address. */
  addClusters(clusters: number, pools: number, serverOf?: (index: number) => string | undefined): Promise<Pool[][]> {
    return each(range(clusters), (index) => this.addCluster(`c${index}`, pools, serverOf?.(index)));
  }

  async #register(name: string, server?: string): Promise<void> {
    const identity = this.identities[this.#registered++];
    if (identity === undefined) throw new Error('the rig has no room for another cluster');
    const { serverName, ca, client } = identity;
    const kubeconfig = this.hosted.kubeconfig({
      server,
      cluster: { 'tls-server-name': serverName, 'certificate-authority-data': btoa(ca) },
      user: { 'client-certificate-data': btoa(client.cert), 'client-key-data': btoa(client.key) },
    });
    const settings = { 'target-namespace': name };
    await this.management.admin.create(kubeconfigSecret({ namespace: name, name, kubeconfig, settings }));
  }

  /** With `areApart`, each is reached as a cluster of its own is: over its own connection, with a client certificate. */
  async addLimitPools(pools: number, areApart = false): Promise<Pool[]> {
    const cluster = `limit-${++this.#lastValue}`;
    await Promise.all([this.management, this.hosted].map(({ admin }) => admin.createNamespace(cluster)));
    return each(range(pools), async (index) => {
      const { serverName: servername, ca, client } = nth(this.identities, index);
      const hosted = areApart ? new Admin({ url: this.hosted.url, servername, ca, ...client }) : this.hosted.admin;
      const pool = { cluster, name: `pool-${index}`, limit: true, hosted };
      await this.management.admin.create(this.#configMap(pool, tunedText()));
      const labels = { 'hypershift.openshift.io/nodePoolName': pool.name };
      const arrival = this.#arrival(pool, '4096');
      await hosted.create({ ...TEMPLATE, metadata: { namespace: cluster, name: `net-${index}`, labels } });
      await arrival;
      return pool;
    });
  }

  /**
   * Resolves when the bench's own writes are done, with the promise of the time from the first write's
   * start to the new value's appearing on the hosted watch.
   */
  async beginEdit(
    pool: Pool,
    textOf?: (value: string) => string,
  ): Promise<{ tookMs: Promise<number>; startNs: bigint }> {
    const value = String(++this.#lastValue);
    const text = textOf?.(value);
    const configMap = this.#configMap(pool, text ?? tunedText({ value }));
    const tuned = pool.limit ? this.#withValue(pool, value, text) : undefined;
    const arrival = this.#arrival(pool, value);
    const [startMs, startNs] = [performance.now(), process.hrtime.bigint()];
    await this.management.admin.replace(configMap);
    if (tuned !== undefined) await pool.hosted?.replace(tuned);
    return { tookMs: arrival.then((atMs) => atMs - startMs), startNs };
  }

  async edit(pool: Pool, textOf?: (value: string) => string): Promise<number> {
    return (await this.beginEdit(pool, textOf)).tookMs;
  }

  /** An edit that is not expected to arrive. */
  async editBlindly(pool: Pool): Promise<void> {
    await this.management.admin.replace(this.#configMap(pool, tunedText({ value: ++this.#lastValue })));
  }

  /** The time until all have arrived. */
  async editAll(pools: readonly Pool[]): Promise<number> {
    const startMs = performance.now();
    const edits = await each(pools, (pool) => this.beginEdit(pool));
    await Promise.all(edits.map((edit) => edit.tookMs));
    return performance.now() - startMs;
  }

  /** The time from the start of a write that spoils a Tuned to its repair's appearing. */
  async drift(pool: Pool): Promise<number> {
    const arrival = this.#arrival(pool, valueIn(this.#tuneds.get(keyOf(pool))) ?? '');
    const spoilt = this.#withValue(pool, 'drifted');
    const startMs = performance.now();
    await this.hosted.admin.replace(spoilt);
    return (await arrival) - startMs;
  }

  /** Deletes every Tuned and status, so that the next start is a first one. */
  async undeliver(): Promise<void> {
    const clear = async ({ admin }: Server, kind: string, labelSelector?: string) =>
      each(await admin.list(kind, undefined, { labelSelector }), ({ metadata }) =>
        admin.delete(kind, `${metadata.namespace}/${metadata.name}`),
      );
    await Promise.all([clear(this.hosted, 'Tuned'), clear(this.management, 'ConfigMap', `${statusLabel}=true`)]);
    await this.holds(0);
  }

  /** Waits until the bench's own watch shows this many Tuneds. */
  async holds(tuneds: number): Promise<void> {
    await eventually(() => this.#uids.size === tuneds, { timeoutMs: 1_800_000, intervalMs: 50 });
  }

  /** Everything but Leases and watches that either side's audit log has from the controller, or from everyone. */
  async requests(
    filter: { readonly user?: string; readonly verbs?: readonly string[] } = { user: CONTROLLER_USER },
  ): Promise<number> {
    const entries = (await Promise.all([this.management.audit(filter), this.hosted.audit(filter)])).flat();
    return entries.filter(({ objectRef, verb }) => objectRef?.resource !== 'leases' && verb !== 'watch').length;
  }

  /** The controller's, on both sides and without Leases. */
  writes(): Promise<number> {
    return this.requests({ user: CONTROLLER_USER, verbs: WRITE_VERBS });
  }

  /** Waits until the controller has made no request for longer than a status batch takes. */
  async quiet(): Promise<void> {
    for (let before = -1, now = await this.requests(); now !== before; now = await this.requests()) {
      before = now;
      await sleep(2000);
    }
  }

  #configMap({ cluster, name, limit }: Pool, text: string) {
    const labels = limit ? { 'hypershift.openshift.io/tuned-config': 'false' } : undefined;
    return sourceConfigMap({ namespace: cluster, pool: name, text, labels });
  }

  #withValue(pool: Pool, value: string, manifest?: string): KubeObject {
    const tuned = this.#tuneds.get(keyOf(pool));
    if (tuned === undefined) throw new Error(`${keyOf(pool)} has no Tuned yet`);
    const profile = manifest
      ? parse(manifest).spec.profile
      : [{ name: 'net', data: `[sysctl]\nnet.core.somaxconn=${value}\n` }];
    // Without managedFields, as the leanest client would send it.
    return { ...tuned, metadata: { ...tuned.metadata, managedFields: undefined }, spec: { ...tuned.spec, profile } };
  }

  #arrival(pool: Pool, value: string): Promise<number> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`${keyOf(pool)} did not get ${value}`)), ARRIVAL_TIMEOUT_MS);
      const arrived = (atMs: number) => {
        clearTimeout(timer);
        resolve(atMs);
      };
      this.#waiting.set(keyOf(pool), { value, arrived });
    });
  }

  #saw(tuned: KubeObject): void {
    const atMs = performance.now();
    const key = `${tuned.metadata.namespace}/${tuned.metadata.labels?.['hypershift.openshift.io/nodePoolName']}`;
    this.#tuneds.set(key, tuned);
    this.#uids.add(tuned.metadata.uid);
    const waiter = this.#waiting.get(key);
    if (waiter === undefined || waiter.value !== valueIn(tuned)) return;
    this.#waiting.delete(key);
    waiter.arrived(atMs);
  }
}

function keyOf({ cluster, name }: Pool): string {
  return `${cluster}/${name}`;
}

/** The item that `index` reaches when it goes round and round. */
export function nth<T>(items: readonly T[], index: number): T {
  const item = items[index % items.length];
  if (item === undefined) throw new Error('there are no items');
  return item;
}
