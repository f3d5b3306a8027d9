import { expect, it } from 'vitest';
import { holds, logged, NET, until } from '../../support/fleet.js';
import { management, newPair, Pair, uniqueName } from '../../support/index.js';

it('a cluster that nothing registers keeps its Tuneds when the namespace of its sources is made anew', async () => {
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
