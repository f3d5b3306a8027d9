import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { hostedPoolLabel } from '../../../src/api/names.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import { holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { management, newPair, Pair, tunedText, uniqueName } from '../../support/index.js';
import { beforeFirst, intercept } from '../bridge/interceptor.js';
import { prune } from './scenery.js';

it.concurrent('a cluster that nothing registers keeps its Tuneds when the namespace of its sources is made anew', async () => {
  const before = await newPair();
  await before.putSource();
  await before.sync();
  const { metadata } = (await before.tuned(NET))!;
  await until(() => Date.now() >= Date.parse(metadata.creationTimestamp) + 1000);

  const rebuilt = new Pair(management, before.hosted, uniqueName());
  await management.admin.createNamespace(rebuilt.namespace);
  expect(await before.sync('-n', rebuilt.namespace)).toMatchObject({ code: 1 });
  await logged(before.run('-n', rebuilt.namespace), 'its source has not come back');
  expect(await before.writes()).toEqual([`create ${NET}`]);

  await rebuilt.putSource();
  await until(async () => !(await management.admin.find('ConfigMap', `${rebuilt.namespace}/tunebridge-prune-hosted`)));
  await rebuilt.deleteSource();
  await holds(before, {});
});

it.concurrent("the operator's Tuneds stay if they are older than the registration, or than the sources' namespace", async () => {
  const fleet = await newFleet();
  const target = await fleet.newTarget();
  const { metadata } = await target.createTuned({
    metadata: { name: NET, labels: { [hostedPoolLabel]: 'workers' } },
    spec: parse(tunedText()).spec,
  });
  await until(() => Date.now() >= Date.parse(metadata.creationTimestamp) + 1000);
  await Promise.all([fleet.register('blue', { target }), management.admin.createNamespace(target.namespace)]);

  for (const { stdout, stderr } of [await fleet.command('diff'), await target.sync(), await fleet.command('sync')])
    expect(stdout + stderr).toContain('its source has not come back');
  await management.admin.delete('ConfigMap', fleet.key('tunebridge-prune-blue'));
  fleet.run('--adoption-delay', '0');
  await fleet.reaches('blue', 'Degraded', 'PruneHeld');
  await fleet.edit(4096);
  await fleet.reaches('blue', 'Synced');
  expect(await target.writes()).toEqual([]);
  await fleet.sources.deleteSource();
  await holds(target, {});
});

it.concurrent('controllers of one named cluster each share the limit of their namespace', async () => {
  const fleet = await newFleet();
  const targets = await Promise.all([fleet.newTarget(), fleet.newTarget()]);
  const flags = (index: number) => ['-n', fleet.namespace, '--cluster', `c${index}`, '--prune-limit', '1'];
  const syncAll = () => Promise.all(targets.map(async (target, index) => (await target.sync(...flags(index))).code));
  await fleet.edit(1);
  expect(await syncAll()).toEqual([0, 0]);
  await fleet.sources.deleteSource();
  expect(await targets[0].sync(...flags(0))).toMatchObject({ code: 0 });
  await logged(targets[1].run(...flags(1)), 'the prune limit lets only 1');
  await holds(targets[1], { [NET]: '1' });
  await until(async () => (await prune(fleet, 'approve', '--all')).stdout.includes('c1: approved'));
  await holds(targets[1], {});
});

it.concurrent('a loss that comes while an edit is being written is held like any other', async () => {
  const pair = await newPair();
  await pair.putSource();
  await pair.sync();
  await pair.putSource({ text: tunedText({ value: 1 }) });
  const emptyMeanwhile = beforeFirst('PUT', async () => {
    await pair.putSource({ text: tunedText().replace(/ *net\.core.*\n/, '') });
    // Sources come by one watch, so the controller has seen that edit when it has acted on a later one.
    await pair.putSource({ pool: 'later' });
    await until(() => pair.tuned(hostedName('net', 'later')));
  });
  const kubeconfig = await intercept(pair.hosted, emptyMeanwhile);
  await logged(pair.run('--hosted-kubeconfig', kubeconfig, '--prune-limit', '0'), 'would lose tuning');
  expect(await pair.values()).toMatchObject({ [NET]: '1' });
});
