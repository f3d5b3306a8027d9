import { expect, it } from 'vitest';
import { sysctlsOf } from '../../../src/tuned/layers/stack.js';
import { layeredKeysOf } from '../../../src/tuned/layers/tuned.js';
import { newFleet, until } from '../../support/fleet.js';
import { scopeConfigMap } from '../../support/generated.js';
import { management } from '../../support/index.js';
import { start } from './command.js';

it('hands a hotfix over to Git, key by key and for good', async () => {
  const fleet = await newFleet();
  const { namespace } = fleet;
  const blue = await fleet.register('blue');
  const hotfix = async (...pairs: string[]) => {
    const { ended } = start(['sysctls', 'set', '--kubeconfig', management.kubeconfigFile({ namespace }), ...pairs]);
    expect(await ended).toMatchObject({ code: 0 });
  };
  const commit = (sysctls: Record<string, string>) => {
    const metadata = { name: 'from-git', labels: { 'tunebridge.dev/sysctls': 'true' } };
    return fleet.sources.put({ ...scopeConfigMap(sysctls), metadata });
  };
  const gets = (swappiness?: string) =>
    until(async () => {
      const keys = sysctlsOf((await blue.tuneds()).flatMap(({ spec }) => layeredKeysOf(spec)));
      expect(keys).toEqual({ 'vm.swappiness': swappiness, 'vm.dirty_ratio': '20' });
    });
  await hotfix('vm.swappiness=5', 'vm.dirty_ratio=20');
  fleet.run();
  await gets('5');

  await commit({ 'vm.swappiness': '5' });
  await commit({ 'vm.swappiness': '7' });
  await gets('7');
  await hotfix('vm.swappiness=9');
  await gets('9');
  await commit({ 'vm.swappiness': '7' });
  await gets('7');
  await commit({ 'vm.dirty_ratio': '20' });
  await gets();

  const scopes = await management.admin.list('ConfigMap', namespace, { labelSelector: 'tunebridge.dev/sysctls' });
  expect(scopes.map(({ metadata }) => metadata.name)).toEqual(['from-git']);
  // One for each value above, so none came between them.
  const writes = await management.writes({ namespace, resource: 'configmaps' });
  expect(writes.filter(({ objectRef }) => objectRef?.name?.startsWith('tunebridge-layers-'))).toHaveLength(5);
  expect((await fleet.status('blue'))?.problems).toEqual([]);
});
