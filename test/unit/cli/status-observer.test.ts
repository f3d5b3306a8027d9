import { expect, it } from 'vitest';
import { Observer } from '../../../src/cli/status/observer.js';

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
