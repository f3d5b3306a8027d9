/** @module-tag slow */
import { expect, test } from 'vitest';
import { sourceConfigMap } from '../../../hack/lib/tuning.js';
import { until } from '../../support/fleet.js';
import { tunedWith } from '../explain/tuneds.js';
import { NAMESPACE, newPlatform, type Platform } from './platform.js';

type Keys = Record<string, string>;

const database = sourceConfigMap({
  namespace: NAMESPACE,
  pool: 'db',
  text: tunedWith('[sysctl]\nvm.swappiness=1\nvm.dirty_bytes=9000000\nvm.max_map_count=1048576', { name: 'postgres' }),
});
const fleetTuning = (name: string, spec: { sysctls?: Keys; defaults?: Keys }) => ({
  apiVersion: 'tunebridge.dev/v1alpha1',
  kind: 'FleetTuning',
  metadata: { name },
  spec: { ...spec, rollout: { waves: [1, 2], soak: '0s' } },
});
const scope = (name: string, sysctls: string, nodepool?: string) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace: NAMESPACE, name, labels: { 'tunebridge.dev/sysctls': 'true' } },
  data: { version: '1', scope: nodepool ? 'nodepool' : 'global', nodepool, sysctls },
});
const baseline = { 'vm.swappiness': '10', 'vm.dirty_ratio': '15' };

test('a platform team lives with two clusters, a database pool and everything in Git', {
  timeout: 300_000,
}, async () => {
  const platform = await newPlatform();
  await platform.merge(platform.branch({ 'db.yaml': database }), 'onboarding');
  await platform.everyNodeHolds('vm.swappiness', 1);
  for (const step of [aBaselineOverrides, defaultsAndFloorsYield, aRename, aHotfix, aBadRollout, aPause, retiring])
    await step(platform);
  expect(platform.nodes.green.host.read('vm.swappiness')).toBe('1');
});

async function aBaselineOverrides(platform: Platform) {
  const tree = platform.branch({ 'baseline.yaml': fleetTuning('baseline', { sysctls: baseline }) });
  const folder = platform.checkOut(tree);
  const [checked, preview] = await Promise.all([
    platform.run('validate', '--strict', folder),
    platform.run('diff', '-f', folder, '--prune'),
  ]);
  expect(checked.code).toBe(1);
  expect(checked.said.match(/KeyOverridden/g)).toHaveLength(2);
  for (const line of ['in all 2 clusters', 'db: vm.swappiness 1 → 10', 'db: vm.dirty_bytes 9000000 → (unset)'])
    expect(preview.stdout).toContain(line);

  await platform.merge(tree, 'PR 2');
  await platform.everyNodeHolds('vm.swappiness', 10);
  await platform.statusShows(0, 'KeyOverridden', 'vm.swappiness=1 ', 'vm.dirty_bytes=9000000', 'RolledOut');
  const { stdout } = await platform.run('explain', '--node', platform.nodes.blue.name, 'vm.swappiness');
  expect(stdout).toMatch(
    /live 10, since .*, original 60\n.*FleetTuning baseline\n.*by gitops .*"PR 2"\n.*overrides 1 .*tuned-db, line \d/,
  );
}

async function defaultsAndFloorsYield(platform: Platform) {
  const tree = platform.branch({
    'baseline.yaml': fleetTuning('baseline', { defaults: baseline, sysctls: { 'kernel.pid_max': '100000' } }),
    'site.yaml': scope('site', 'vm.max_map_count=>262144'),
  });
  expect(await platform.run('validate', '--strict', platform.checkOut(tree))).toMatchObject({ code: 0 });
  await platform.merge(tree, 'PR 3');
  await platform.everyNodeHolds('kernel.pid_max', 100_000);
  await platform.everyNodeHolds('vm.swappiness', 1);
  await platform.everyNodeHolds('vm.dirty_bytes', 9_000_000);
  await until(async () =>
    expect(await platform.statusShows(0, '2 Synced', 'RolledOut')).not.toContain('KeyOverridden'),
  );
  await platform.everyNodeHolds('vm.max_map_count', 1_048_576);
}

/** The new name sorts after the old, which would win a conflict. */
async function aRename(platform: Platform) {
  const renamed = fleetTuning('platform', { defaults: baseline, sysctls: { 'kernel.pid_max': '200000' } });
  const tree = platform.branch({ 'baseline.yaml': undefined, 'platform.yaml': renamed });
  const { said } = await platform.run('diff', '-f', platform.checkOut(tree), '--prune');
  expect(said).toContain('db: kernel.pid_max 100000 → 200000');
  expect(said).not.toContain('KeySetTwice');
  await platform.merge(tree, 'PR 4');
  await platform.everyNodeHolds('kernel.pid_max', 200_000);
  await platform.statusShows(0, '2 Synced', 'RolledOut');
}

async function aHotfix(platform: Platform) {
  expect(await platform.run('sysctls', 'set', '--nodepool', 'db', 'kernel.pid_max=300000', '--wait')).toMatchObject({
    code: 0,
  });
  await platform.statusShows(1, 'NotInForce', 'of the hotfix overrides', 'sysctls unset');
  const committed = (sysctls: string) => platform.branch({ 'db-nodes.yaml': scope('db-nodes', sysctls, 'db') });
  await platform.merge(committed('kernel.pid_max=300000'), 'PR 5');
  await platform.merge(committed('kernel.pid_max=400000'), 'PR 6');
  await platform.everyNodeHolds('kernel.pid_max', 400_000);
  await platform.merge(committed(''), 'PR 7');
  await platform.everyNodeHolds('kernel.pid_max', 200_000);
  await platform.statusShows(0, '2 Synced');
}

async function aBadRollout(platform: Platform) {
  const sysctls = { 'kernel.pid_max': '200000', 'vm.vfs_cache_pressure': '50' };
  await platform.merge(
    platform.branch({ 'platform.yaml': fleetTuning('platform', { defaults: baseline, sysctls }) }),
    'PR 8',
  );
  await platform.statusShows(1, 'RolledBack', 'vm.vfs_cache_pressure', 'tunebridge rollout');
  const undone = await platform.run('rollout', 'undo', 'platform');
  expect(undone).toMatchObject({ code: 0, said: expect.stringContaining('vm.vfs_cache_pressure 50 → (unset)') });
  await platform.statusShows(0, '2 Synced', 'RolledOut');
  await platform.run('rollout', 'undo', 'platform');
  const { spec } = await platform.management.admin.get('tunebridge.dev/v1alpha1/FleetTuning', 'platform');
  expect(spec.sysctls).not.toHaveProperty(['vm.vfs_cache_pressure']);
}

async function aPause(platform: Platform) {
  const { blue, green } = platform.nodes;
  const annotate = (paused: string | null) =>
    blue.server.admin.mergePatch('Node', blue.name, { metadata: { annotations: { 'tunebridge.dev/paused': paused } } });
  await annotate('true');
  await platform.statusShows(1, 'NodesPaused', blue.name);
  blue.host.write('vm.swappiness', 33);
  const next = fleetTuning('platform', { defaults: baseline, sysctls: { 'kernel.pid_max': '500000' } });
  await platform.merge(platform.branch({ 'platform.yaml': next }), 'PR 9');
  await green.holds('kernel.pid_max', 500_000);
  expect(await platform.run('rollout', 'status', 'platform')).toMatchObject({ code: 0 });
  const { stdout } = await platform.run('explain', '--node', blue.name, 'vm.swappiness');
  expect(stdout).toMatch(/paused.*live 33/s);
  expect(blue.host.read('kernel.pid_max')).toBe('200000');

  await annotate(null);
  await blue.holds('vm.swappiness', 1);
  await blue.holds('kernel.pid_max', 500_000);
}

async function retiring(platform: Platform) {
  const { admin } = platform.management;
  const { blue } = platform.nodes;
  const annotations = { 'tunebridge.dev/untuned': 'true' };
  await admin.mergePatch('Secret', `${NAMESPACE}/blue`, { metadata: { annotations } });
  await platform.statusShows(0, 'Untuned');
  expect(['vm.swappiness', 'kernel.pid_max'].map((key) => blue.host.read(key))).toEqual(['60', '32768']);
  for (const cluster of ['blue', 'green']) await admin.delete('Secret', `${NAMESPACE}/${cluster}`);
  await platform.statusShows(1, 'kubectl -n fleet delete configmap db-nodes site tuned-db');
}
