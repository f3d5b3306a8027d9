import { expect, it } from 'vitest';
import { Observer } from '../../../src/cli/status/observer.js';
import { ApiError } from '../../../src/kube/errors.js';

/** The selectors of the ConfigMaps that are listed in every namespace. */
async function listedEverywhere(cluster: string): Promise<string[]> {
  const selectors: string[] = [];
  const client: any = {
    page: async ({ resource, namespace, labelSelector }: any) => {
      if (resource.plural === 'configmaps' && namespace === undefined) selectors.push(labelSelector);
      return { items: [], resourceVersion: '1' };
    },
  };
  const flags: any = { cluster };
  await new Observer(client, flags).fill();
  return selectors;
}

it('status lists no ConfigMap but statuses beyond the namespace that --cluster names', async () => {
  expect(await listedEverywhere('cp/blue')).toEqual([expect.stringContaining('tunebridge.dev/status')]);
});

it.for(['blue', '/blue', '../blue'])('status looks everywhere for the cluster %s', async (cluster) => {
  expect((await listedEverywhere(cluster)).length).toBeGreaterThan(1);
});

const metadata = { uid: '', resourceVersion: '1' };

/** Each cluster has a namespace and a controller of its own, and another controller waits for the first. */
async function observeFleet(size: number, refusal: (request: string) => ApiError | undefined = () => undefined) {
  const homes = Array.from({ length: size }, (_, at) => `cp-${at}`);
  const statuses = homes.map((namespace) => {
    const controller = { name: 'own', leaseNamespace: namespace };
    const head = { version: 1, namespace, name: 'blue', state: 'Synced', since: '2026-01-01T00:00:00Z', mode: 'write' };
    const text = JSON.stringify({ ...head, target: { namespace: 'tuning' }, controller, pools: [], problems: [] });
    return { metadata: { ...metadata, namespace, name: 'tunebridge-status-blue' }, data: { 'status.json': text } };
  });
  const spec = { holderIdentity: 'a', renewTime: new Date().toISOString(), leaseDurationSeconds: 3600 };
  const annotations = { 'tunebridge.dev/waits-for': 'cp-0/blue' };
  const leases = [
    ...homes.map((namespace) => ({ metadata: { ...metadata, namespace, name: 'own' }, spec })),
    { metadata: { ...metadata, namespace: 'cp-0', name: 'rival', annotations }, spec },
  ];
  let requests = 0;
  const ask = (request: string, namespace?: string) => {
    requests++;
    const error = refusal(request);
    if (error) throw error;
    return leases.filter((one) => one.metadata.namespace === (namespace ?? one.metadata.namespace));
  };
  const client: any = {
    get: async ({ resource, namespace }: any) => resource.decode(ask('get', namespace)[0]),
    page: async ({ resource, namespace, labelSelector }: any) => {
      if (resource.plural === 'leases') return { items: ask(namespace ? 'list' : 'list all', namespace) };
      requests++;
      return { items: labelSelector === 'tunebridge.dev/status=true' ? statuses : [], resourceVersion: '1' };
    },
  };
  const flags: any = {};
  const observer = new Observer(client, flags);
  await observer.fill();
  return { statuses: (await observer.observe()).statuses, requests };
}

const overlapped = { controller: { liveness: 'alive' }, problems: [{ reason: 'ControllerOverlap' }] };
const forbidden = new ApiError('forbidden', 'refused');
const throttled = new ApiError('throttled', 'busy', { retryAfterMs: 0 });

it('status asks again for a Lease that a busy server has turned away', async () => {
  const refusals = [throttled, throttled];
  const { statuses } = await observeFleet(1, (request) => (request === 'get' ? refusals.pop() : forbidden));
  expect(statuses).toMatchObject([{ controller: { liveness: 'alive' } }]);
});

it('status misses no overlap because a busy server has turned its list of Leases away', async () => {
  const refusals = [throttled, throttled];
  const { statuses } = await observeFleet(1, (request) => (request === 'list' ? refusals.pop() : undefined));
  expect(statuses).toMatchObject([overlapped]);
});

it('status makes no more requests for a larger fleet, though each cluster has its own Lease', async () => {
  const [small, large] = [await observeFleet(10), await observeFleet(50)];
  expect(large.requests).toBe(small.requests);
  expect(large.statuses.slice(0, 2)).toMatchObject([overlapped, { controller: { liveness: 'alive' }, problems: [] }]);
});

it('status lists Leases by namespace if it may not list them all', async () => {
  const { statuses } = await observeFleet(2, (request) => (request === 'list all' ? forbidden : undefined));
  expect(statuses).toMatchObject([overlapped, { problems: [] }]);
});
