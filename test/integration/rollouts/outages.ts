import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { layersTunedOf } from '../../../src/tuned/layers/tuned.js';
import { until } from '../../support/fleet.js';
import { type ApiServer, defer, tunebridge } from '../../support/index.js';
import { type Intercepted, intercept } from '../bridge/interceptor.js';
import { KEY, newScene, RATIO } from './scene.js';

/** They run beside the other rollout tests, which saves starting a server. */
export function testOutages(serverOf: () => ApiServer): void {
  it('stand still, and remove nothing, while the labels that they select by are unknown', async () => {
    const server = serverOf();
    const scene = await newScene(server);
    const a = await scene.addCluster('a');
    const isList = (path: string) => /^\/api\/v1\/namespaces(\?|$)/.test(path);
    let isForbidden = true;
    const kubeconfig = await intercept(server, ({ path }) => (isForbidden && isList(path) ? 403 : undefined));
    scene.fleet.run('--kubeconfig', kubeconfig);
    await scene.rollOut({ [KEY]: '10' });

    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': scene.name } };
    await scene.apply({ [KEY]: '20' }, { namespaceSelector });
    await scene.shows('Reconciling', 'LabelsUnknown: Namespaces cannot be watched; grant list and watch');
    await scene.putScope(`${RATIO} = 5`);
    await a.gets({ [KEY]: '10', [RATIO]: '5' });
    isForbidden = false;
    await scene.shows('Ready', 'every wave passed');
    expect(await a.keys()).toEqual({ [KEY]: '20', [RATIO]: '5' });
  });

  it("keep a pool's keys while it moves between its own Tuned and ALL's, and explain names their layers", async () => {
    const server = serverOf();
    const scene = await newScene(server);
    const { fleet } = scene;
    let refusalsLeft = 0;
    const kubeconfig = await intercept(server, ({ method }) =>
      method === 'POST' && refusalsLeft-- > 0 ? 500 : undefined,
    );
    const target = await fleet.register('a', {
      kubeconfig: readFileSync(kubeconfig, 'utf8'),
      labels: { scene: scene.name },
    });
    const events: string[] = [];
    const poolOf = (name: string) => (name === layersTunedOf('ALL') ? 'ALL' : 'own');
    const watch = await server.admin.watch('Tuned', target.namespace, {
      record: false,
      onEvent: ({ type, object }) => void events.push(`${type} ${poolOf(object.metadata.name)}`),
    });
    defer(() => watch.stop());
    const sees = async (...expected: string[]) => {
      await until(() => events.length >= expected.length);
      expect(events.splice(0)).toEqual(expected);
    };
    const explains = async (sysctl: object) => {
      const flags = [...fleet.flags(), '--cluster', 'a', '--node', 'worker', '-o', 'json'];
      expect(JSON.parse((await tunebridge(['explain', ...flags])).stdout)).toMatchObject({
        sections: { sysctl },
        problems: [],
      });
    };
    // One edit of one scope moves the pool, so both sources change in one pass.
    const move = (data: object) => {
      refusalsLeft = 2;
      return server.admin.mergePatch('ConfigMap', fleet.key('scope-global'), { data });
    };
    await scene.putScope(`${KEY} = 10`);
    fleet.run();
    await sees('ADDED ALL');
    await explains({ [KEY]: { value: '10', origin: { layer: 'global' } } });
    await move({ scope: 'nodepool', nodepool: 'workers' });
    await sees('ADDED own', 'DELETED ALL');
    await move({ scope: 'global', nodepool: null });
    await sees('ADDED ALL', 'DELETED own');

    await scene.apply({ [RATIO]: '5' });
    await sees('MODIFIED ALL');
    refusalsLeft = 2;
    await scene.apply({ [RATIO]: '5' }, { nodePools: ['workers'] });
    await sees('ADDED own', 'MODIFIED ALL');
    await explains({
      [KEY]: { origin: { layer: 'global' } },
      [RATIO]: { origin: { layer: `fleettuning/${scene.name}` } },
    });
  });

  it('keep the hosted Tuned of a source that is deleted while the ledger or a scope still calls for it', async () => {
    const server = serverOf();
    const scene = await newScene(server);
    const a = await scene.addCluster('a');
    let refusals: number | undefined;
    const isCreate = ({ method, path }: Intercepted) => method === 'POST' && path.includes('/configmaps');
    const kubeconfig = await intercept(server, (request) =>
      refusals !== undefined && isCreate(request) && ++refusals <= 2 ? 500 : undefined,
    );
    await scene.putScope(`${RATIO} = 5`, 'db');
    scene.fleet.run('--kubeconfig', kubeconfig);
    await scene.rollOut({ [KEY]: '10' });
    const uids = async () => (await a.target.tuneds()).map(({ metadata }) => metadata.uid);
    const before = await uids();

    for (const { metadata } of await scene.generated('source')) {
      refusals = 0;
      await server.admin.delete('ConfigMap', scene.fleet.key(metadata.name));
      await until(async () => (await scene.generated('source')).length === 2);
    }
    expect([before.length, await uids()]).toEqual([2, before]);
  });
}
