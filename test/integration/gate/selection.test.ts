import { expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode, started, type TestNode } from '../../support/agent.js';
import { freePort, startTunebridge } from '../../support/index.js';
import { soon } from '../deploy/release.js';
import { newWorkload } from './scene.js';

const POOL = 'hypershift.openshift.io/nodePool';
const KEY = 'vm.swappiness';

/** A running pod on the node, and a gate for its namespace. */
async function gated(node: TestNode) {
  const [db, port] = await Promise.all([newWorkload(node), freePort()]);
  const place = ['-n', db.namespace, '--target-namespace', node.namespace];
  const metrics = `--metrics-bind-address=127.0.0.1:${port}`;
  startTunebridge(['gate', '--kubeconfig', node.server.kubeconfigFile(), ...place, metrics]);
  await db.run('c://1');
  const serves = (line: string) =>
    soon(async () => expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toContain(`\n${line}\n`));
  return { db, serves };
}

it("holds a pod until its Node has a pool and that pool's tuning, and counts it meanwhile", async () => {
  const node = await newNode(new ScratchHost({ [KEY]: 60 }));
  const label = (pool: string | null) =>
    node.server.admin.mergePatch('Node', node.name, { metadata: { labels: { [POOL]: pool } } });
  await Promise.all([label(null), node.tune(`[sysctl]\n${KEY}=10`)]);
  node.start();
  const { db, serves } = await gated(node);
  await node.reports('Applied=True');
  await db.shows({ containerId: 'c://1', blocking: [{ reason: 'PoolUnknown' }] });
  await db.isTold(`kubectl label node ${node.name} ${POOL}=default`);
  await serves('tunebridge_gate_held_pods{reason="PoolUnknown"} 1');

  await label(node.pool);
  await db.shows({ tuneds: ['main'], blocking: [] });
  expect(node.host.read(KEY)).toBe('10');
  await serves('tunebridge_gate_hold_seconds_count 1');
  await label(null);
  await db.shows({ blocking: [{ reason: 'PoolUnknown' }] });
  await serves('tunebridge_gate_pods{state="held"} 0');
  await label('default');
  await db.shows({ tuneds: [], blocking: [] });
});

it.for([
  ['HyperShift', { metadata: { labels: { 'node.openshift.io/os_id': 'rhcos' } } }],
  ['Cluster API', { spec: { taints: [{ key: 'node.cluster.x-k8s.io/uninitialized', effect: 'NoSchedule' }] } }],
] as const)('keeps the tuning of the pool default off a Node that %s is about to label', async ([, sign]) => {
  const node = await newNode(new ScratchHost({ [KEY]: 60, 'vm.dirty_ratio': 20 }));
  const patch = (change: object) => node.server.admin.mergePatch('Node', node.name, change);
  await Promise.all([
    patch(sign),
    patch({ metadata: { labels: { [POOL]: null } } }),
    node.tune(`[sysctl]\n${KEY}=10`),
    node.tune('[sysctl]\nvm.dirty_ratio=5', { name: 'other', pool: 'default' }),
  ]);
  const agent = await started(node.start());
  await soon(() => expect(JSON.stringify(agent.logs())).toContain(`has no label ${POOL}`));
  expect(node.host.read('vm.dirty_ratio')).toBe('20');
  await patch({ metadata: { labels: { [POOL]: node.pool } }, spec: { taints: null } });
  await node.reports('the profile "main" is applied');
});

it('holds a pod for a rule about pods only if that pod would make it win', async () => {
  const node = await newNode(new ScratchHost({ [KEY]: 60 }));
  const match = [{ type: 'pod', label: 'app', value: 'cache' }];
  await node.tune(`[sysctl]\n${KEY}=10`);
  await node.tune(`[sysctl]\n${KEY}=1`, { name: 'cache', priority: 5, match });
  node.start();
  const { db } = await gated(node);
  await node.reports('Degraded=True');
  await db.shows({ tuneds: ['main'], blocking: [] });
  await db.patch({ labels: { app: 'cache' } });
  await db.shows({ blocking: [{ tuned: 'cache', reason: 'TunedError' }] });
});
