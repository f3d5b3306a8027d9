import { beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { report } from '../../../hack/lib/stand-in-agent.js';
import type { BridgeFlags } from '../../../src/cli/common/flags.js';
import { configMapFor } from '../../../src/controller/machine-config/format.js';
import { newFleet, until } from '../../support/fleet.js';
import {
  type ApiServer,
  HOSTED_CONTROL_PLANE,
  installOtherCrd,
  ownServer,
  tunedText,
  uniqueName,
} from '../../support/index.js';
import { createControlPlane, putSecret, SERVICE_NETWORK_SECRET } from '../../support/registrants.js';
import { Scene } from './scenery.js';

const GENERATED = 'hypershift.openshift.io/nto-generated-machine-config';
const text = tunedText().replace('[sysctl]', '[bootloader]\n      cmdline=a=1 b\n      [sysctl]');
let server: ApiServer;

beforeAll(async () => {
  server = await ownServer({ crds: true });
  await Promise.all(
    ['HostedControlPlane', 'NodePool'].map((kind) => installOtherCrd(server, { ...HOSTED_CONTROL_PLANE, kind })),
  );
});

/** The HostedCluster `blue`, whose NodePools lie in `home`, and whose control plane has a namespace of its own. */
async function hostedCluster({ nodeTuning = false } = {}) {
  const { admin } = server;
  const fleet = await newFleet({ management: server, hosted: server });
  const scene = new Scene(fleet, await fleet.newTarget());
  const home = (await admin.createNamespace(uniqueName('clusters'))).metadata.name;
  const annotations = { 'hypershift.openshift.io/cluster': `${home}/blue`, 'tunebridge.dev/mode': 'write' };
  await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig: server.kubeconfig() });
  await createControlPlane(fleet, 'blue', scene.target, { annotations, nodeTuning });
  const name = `nto-mc-${scene.pool}`;
  const find = (namespace = home) => admin.find('ConfigMap', `${namespace}/${name}`);
  return {
    scene,
    home,
    name,
    find,
    putNodePool: (config: string[], { pool = scene.pool, clusterName = 'blue' } = {}) =>
      admin.apply({
        apiVersion: 'hypershift.openshift.io/v1beta1',
        kind: 'NodePool',
        metadata: { namespace: home, name: pool },
        spec: { clusterName, config: config.map((one) => ({ name: one })) },
      }),
    start: async (flags: Partial<BridgeFlags> = {}) => {
      const { stop, snapshot } = await scene.start({ discover: ['hypershift'], machineConfigs: true, ...flags });
      const messages = async () => (await snapshot()).problems.map(({ message }) => message).join('\n');
      const says = (words: string) => until(async () => expect(await messages()).toContain(words));
      const omits = (words: string) => until(async () => expect(await messages()).not.toContain(words));
      return { stop, messages, says, omits };
    },
    tune: async () => {
      const nodes = await scene.addNodes(['a']);
      await scene.deliver(text);
      await report(admin, scene.target.namespace, nodes, { cmdline: 'a=1 b' });
    },
    holds: (expected: string[] | undefined, namespace = home) =>
      until(async () => {
        const found = await find(namespace);
        expect(found && parse(found.data.config).spec.kernelArguments).toEqual(expected);
      }),
    writes: async () => {
      const all = await server.writes({ resource: 'configmaps' });
      return all.filter(({ objectRef }) => objectRef?.name === name).map(({ verb }) => verb);
    },
  };
}

describe.concurrent('where NodeTuning is disabled, a MachineConfig', () => {
  it('lies beside its NodePool, which status asks to name it, and outlasts its source while that does', async () => {
    const { scene, home, name, find, putNodePool, start, tune, holds, writes } = await hostedCluster();
    const { name: _, data, ...metadata } = configMapFor(scene.pool, ['unread'], []);
    await scene.fleet.sources.put({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data });
    await putNodePool(['theirs']);
    const first = await start();
    await tune();
    await holds(['a=1', 'b']);
    // With that label, HyperShift would not look for the NodePools that name it when it changes.
    expect((await find())?.metadata.labels).not.toHaveProperty([GENERATED]);
    const advice = `add "- name: ${name}" to spec.config of the NodePool ${home}/${scene.pool}`;
    await first.says(advice);
    await first.stop();

    const running = await start();
    expect(await running.messages()).toContain(advice);
    await putNodePool(['theirs', name]);
    await running.omits('spec.config');
    await scene.fleet.sources.deleteSource('source');
    await running.says('will be updated');
    scene.clock.skip(60_000);
    await holds([]);
    await putNodePool(['theirs']);
    await running.says('will be deleted');
    await putNodePool([name], { pool: 'copy' });
    await running.omits('will be deleted');
    await putNodePool([], { pool: 'copy' });
    await running.says('will be deleted');
    scene.clock.skip(60_000);
    await holds(undefined);
    await until(async () => expect(await writes()).toEqual(['create', 'update', 'delete']));
    await holds(['unread'], scene.fleet.namespace);
  });

  it('is there for a new NodePool that names it, which could otherwise boot no node', async () => {
    const { scene, home, name, putNodePool, start, holds } = await hostedCluster();
    await putNodePool([name]);
    await start();
    await scene.deliver(text);
    await holds([]);
    await report(server.admin, scene.target.namespace, await scene.addNodes(['a']), { cmdline: 'a=1 b' });
    await holds(['a=1', 'b']);
    await server.admin.delete('ConfigMap', `${home}/${name}`);
    await holds(['a=1', 'b']);
  });

  it("is not written for another cluster's NodePool, or over a stranger", async () => {
    const { home, name, putNodePool, start, tune, writes } = await hostedCluster();
    await putNodePool([name], { clusterName: 'green' });
    const running = await start();
    await tune();
    await running.says('has no NodePool of that name');
    await server.admin.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: home, name } });
    await putNodePool([name]);
    await running.says("somebody else's");
    expect(await writes()).toEqual([]);
  });

  it("awaits a Role in the NodePool's namespace, which status asks for", async () => {
    const { scene, home, putNodePool, start, tune, holds } = await hostedCluster();
    const account = { namespace: scene.fleet.namespace, name: 'tunebridge' };
    const grantIn = (namespace: string) =>
      server.admin.create({
        apiVersion: 'rbac.authorization.k8s.io/v1',
        kind: 'RoleBinding',
        metadata: { ...account, namespace },
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
        subjects: [{ kind: 'ServiceAccount', ...account }],
      });
    await server.admin.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: account });
    await Promise.all([grantIn(account.namespace), putNodePool([])]);
    const token = await server.serviceAccountToken(account.namespace, account.name);
    const running = await start({ kubeconfig: server.kubeconfigFile({ token }) });
    await tune();
    await running.says('grant it list and watch on NodePools');
    await grantIn(home);
    scene.clock.skip(15_000);
    await holds(['a=1', 'b']);
  });
});

it('finds the NodePools for a controller of all namespaces too', async () => {
  const { putNodePool, start, tune, holds } = await hostedCluster();
  await putNodePool([]);
  await start({ namespace: undefined });
  await tune();
  await holds(['a=1', 'b']);
});

it('lies beside the sources where NodeTuning is enabled, since HyperShift finds it there', async () => {
  const { scene, find, putNodePool, start, tune, holds } = await hostedCluster({ nodeTuning: true });
  await putNodePool([]);
  const running = await start();
  await tune();
  await holds(['a=1', 'b'], scene.fleet.namespace);
  await running.omits('kernel arguments');
  expect(await find()).toBeUndefined();
});
