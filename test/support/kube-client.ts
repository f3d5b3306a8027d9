import { expect } from 'vitest';
import { eventually } from '../../hack/lib/eventually.js';
import { type ClientOptions, KubeClient } from '../../src/kube/client.js';
import { ApiError } from '../../src/kube/errors.js';
import { type Health, Informer, type InformerOptions } from '../../src/kube/informer.js';
import { loadRotatingEndpoint } from '../../src/kube/kubeconfig.js';
import type { Collection, Versioned } from '../../src/kube/resource.js';
import { systemClock } from '../../src/runtime/clock.js';
import { FakeClock } from './fake-clock.js';
import { defer } from './scope.js';

export interface ConfigMap extends Versioned {
  readonly value?: string;
}

export function configMaps(namespace = 'default'): Collection<ConfigMap> {
  const decode = ({ metadata: { name, uid, resourceVersion }, data }: any): ConfigMap => {
    return { namespace, name, uid, resourceVersion, value: data?.value };
  };
  return { namespace, resource: { apiVersion: 'v1', plural: 'configmaps', decode } };
}

export function configMap(namespace: string, name: string, value = '', metadata: object = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name, ...metadata }, data: { value } };
}

/** The client is closed when the test ends, and the test fails if that leaves a timer. */
export async function clientFor(kubeconfigFile: string, options: Partial<ClientOptions> = {}): Promise<KubeClient> {
  const clock = new FakeClock({ ticks: true });
  const client = new KubeClient(await loadRotatingEndpoint(kubeconfigFile), { clock, ...options });
  defer(async () => {
    client.close();
    await eventually(() => expect(clock.pendingMs, 'timers left after close').toEqual([]), { timeoutMs: 5000 });
  });
  return client;
}

/** Runs an informer until the test ends. */
export function inform(
  client: KubeClient,
  collection: Collection<ConfigMap>,
  options: Partial<InformerOptions<ConfigMap>> = {},
) {
  const healths: Health[] = [];
  const onHealth = (health: Health) => void healths.push(health);
  const informer = new Informer({ client, collection, clock: systemClock, onHealth, ...options });
  const stop = new AbortController();
  const running = informer.run(stop.signal);
  defer(() => {
    stop.abort();
    return running;
  });
  const names = () => [...informer.store.values()].map(({ name }) => name).toSorted();
  return {
    informer,
    names,
    phases: () => healths.map(({ phase }) => phase),
    errors: () => healths.flatMap((health) => (health.phase === 'failed' ? [health.error] : [])),
    /** Waits until the cache is current and has exactly these objects. */
    holds: (...wanted: string[]) =>
      eventually(() => expect([informer.health.phase, names()]).toEqual(['current', wanted]), { timeoutMs: 60_000 }),
  };
}

export async function failureOf(request: Promise<unknown>): Promise<ApiError> {
  const error = await request.then(
    () => new Error('the request succeeded'),
    (thrown: unknown) => thrown,
  );
  if (error instanceof ApiError) return error;
  throw error;
}

/** Resolves once the server has accepted the watch. `ended` gives its error, or undefined after a clean end. */
export async function openWatch(client: KubeClient, collection: Collection<unknown>, resourceVersion = '0') {
  const events: any[] = [];
  let ended: Promise<ApiError | undefined> = Promise.resolve(undefined);
  await new Promise((onOpen, reject) => {
    const onEvent = (event: unknown) => void events.push(event);
    const watch = client.watch(collection, resourceVersion, { onOpen, onEvent }, new AbortController().signal);
    watch.catch(reject);
    ended = watch.then(
      () => undefined,
      (error: ApiError) => error,
    );
  });
  return { events, ended };
}
