import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { parse } from 'yaml';
import { type ApiServer, startApiServer } from '../../hack/lib/api-server.js';
import { installCrds } from '../../hack/lib/crds.js';
import { CONTROLLER_USER } from '../../hack/lib/endpoint.js';
import { startEtcd } from '../../hack/lib/etcd.js';
import { eventually } from '../../hack/lib/eventually.js';
import type { KubeObject } from '../../hack/lib/objects.js';
import { kubeconfigSecret, sourceConfigMap, tunedText, valueIn } from '../../hack/lib/tuning.js';

const ARRIVAL_TIMEOUT_MS = 300_000;
/** How many writes the bench keeps in flight when it has many to make. */
const WRITES_AT_ONCE = 50;
const TEMPLATE = parse(tunedText());

/** A source and its Tuned. A `limit` pool looks the same, but the controller does not see it and the bench writes both. */
export interface Pool {
  readonly cluster: string;
  readonly name: string;
  readonly limit: boolean;
}

export function each<T, R>(items: readonly T[], task: (item: T) => Promise<R>): Promise<R[]> {
  return new PQueue({ concurrency: WRITES_AT_ONCE }).addAll(items.map((item) => () => task(item)));
}

export function range(length: number, from = 0): number[] {
  return Array.from({ length }, (_, index) => from + index);
}

/** A management server and a hosted one, which plays every hosted cluster, with one watch that times all arrivals. */
export class Rig {
  readonly #tuneds = new Map<string, KubeObject>();
  readonly #waiting = new Map<string, { value: string; arrived: (atMs: number) => void }>();
  #lastValue = 100_000;

  private constructor(
    readonly management: ApiServer,
    readonly hosted: ApiServer,
  ) {}

  static async with<T>(use: (rig: Rig) => Promise<T>): Promise<T> {
    const etcd = await startEtcd();
    const rig = new Rig(...(await Promise.all([startApiServer(etcd), startApiServer(etcd)])));
    await installCrds(rig.hosted);
    // A server delays every create of a resource whose CRD is less than five seconds old.
    await sleep(5000);
    const watch = await rig.hosted.admin.watch('Tuned', undefined, {
      onEvent: ({ object }) => rig.#saw(object),
      record: false,
    });
    try {
      return await use(rig);
    } finally {
      watch.stop();
      await Promise.all([rig.management.stop(), rig.hosted.stop()]);
      await etcd.stop();
    }
  }

  /** Registers a cluster with its own namespaces, client certificate and sources. */
  async addCluster(cluster: string, pools: number, server?: string): Promise<Pool[]> {
    await Promise.all([this.management, this.hosted].map(({ admin }) => admin.createNamespace(cluster)));
    await this.register(cluster, server);
    return each(range(pools), async (index) => {
      const pool = { cluster, name: `pool-${index}`, limit: false };
      await this.management.admin.create(this.#configMap(pool, tunedText({ value: ++this.#lastValue })));
      return pool;
    });
  }

  async register(cluster: string, server?: string): Promise<void> {
    const { user } = await this.hosted.clientCertificate();
    const kubeconfig = this.hosted.kubeconfig({ user, server });
    const settings = { 'target-namespace': cluster };
    await this.management.admin.apply(kubeconfigSecret({ namespace: cluster, name: cluster, kubeconfig, settings }));
  }

  async addLimitPools(pools: number): Promise<Pool[]> {
    const cluster = `limit-${++this.#lastValue}`;
    await Promise.all([this.management, this.hosted].map(({ admin }) => admin.createNamespace(cluster)));
    return each(range(pools), async (index) => {
      const pool = { cluster, name: `pool-${index}`, limit: true };
      await this.management.admin.create(this.#configMap(pool, tunedText()));
      const labels = { 'hypershift.openshift.io/nodePoolName': pool.name };
      const arrival = this.#arrival(pool, '4096');
      await this.hosted.admin.create({ ...TEMPLATE, metadata: { namespace: cluster, name: `net-${index}`, labels } });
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
    if (tuned !== undefined) await this.hosted.admin.replace(tuned);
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

  /** Checks, by the bench's own watch, that a controller which says it is done has written this many Tuneds. */
  async holds(tuneds: number): Promise<void> {
    await eventually(() => this.#tuneds.size === tuneds, { timeoutMs: 3000 });
  }

  /** Everything but Leases and watches that either side's audit log has from the controller, or from everyone. */
  async requests(
    filter: { readonly user?: string; readonly verbs?: readonly string[] } = { user: CONTROLLER_USER },
  ): Promise<number> {
    const entries = (await Promise.all([this.management.audit(filter), this.hosted.audit(filter)])).flat();
    return entries.filter(({ objectRef, verb }) => objectRef?.resource !== 'leases' && verb !== 'watch').length;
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
