import { expect, it } from 'vitest';
import { newFleet, reasonsIn, until } from '../../support/fleet.js';
import { scopeConfigMap } from '../../support/generated.js';
import { management } from '../../support/index.js';

it('gives a labelled scope to the cluster that it names alone, and loses nothing to a typo in the label', async () => {
  const fleet = await newFleet();
  const { admin } = management;
  const [blue, green] = [await fleet.register('blue'), await fleet.register('green')];
  const linesIn = async (target: typeof blue) =>
    JSON.stringify((await target.tuneds()).map(({ spec }) => spec))
      .match(/vm\.\w+ ?= ?\d+/g)
      ?.join(' ');
  const hold = (inBlue: string, inGreen: string) =>
    until(async () => expect([await linesIn(blue), await linesIn(green)]).toEqual([inBlue, inGreen]));
  const greens = scopeConfigMap({ 'vm.swappiness': '2', 'vm.dirty_ratio': '5' }, undefined, fleet.namespace, 'green');
  await admin.create(scopeConfigMap({ 'vm.swappiness': '1' }, undefined, fleet.namespace));
  await admin.create(greens);
  fleet.run();
  await hold('vm.swappiness=1', 'vm.dirty_ratio=5 vm.swappiness=2');
  await until(async () => expect(await fleet.command('diff')).toMatchObject({ code: 0, stdout: '' }));

  const labels = { 'tunebridge.dev/cluster': 'grene' };
  await admin.mergePatch('ConfigMap', fleet.key(greens.metadata.name), { metadata: { labels } });
  await hold('vm.swappiness=1', 'vm.dirty_ratio=5 vm.swappiness=1');
  await until(async () => {
    expect(reasonsIn((await fleet.status('green'))!)).toEqual(['UnknownCluster']);
    expect(await fleet.sources.events()).toMatchObject([{ message: expect.stringContaining('did you mean "green"') }]);
  });

  const grene = await fleet.register('grene');
  await hold('vm.swappiness=1', 'vm.swappiness=1');
  await until(async () => expect(await linesIn(grene)).toBe('vm.dirty_ratio=5 vm.swappiness=2'));
});
