import { describe, expect, it } from 'vitest';
import { hostedName } from '../../../src/source/hosted-name.js';
import { holds, NET, newFleet, reasonsIn, until } from '../../support/fleet.js';
import {
  hosted,
  management,
  relayTo,
  startTunebridge,
  tunebridge,
  tunedText,
  uniqueName,
} from '../../support/index.js';

const OTHER = hostedName('other', 'workers');
const eager = ['--adoption-delay', '0'];

/** Two namespaces with a source each, whose clusters are one place. */
async function rivals(addresses: 'one address' | 'two addresses') {
  const tenant = uniqueName();
  const [a, b] = await Promise.all([newFleet({ labels: { tenant } }), newFleet({ labels: { tenant } })]);
  const relay = await relayTo(hosted);
  const target = await a.register('blue', { labels: { shard: 'a' } });
  const kubeconfig = hosted.kubeconfig(addresses === 'two addresses' ? { server: relay.url } : {});
  await b.register('blue', { target, kubeconfig, labels: { shard: 'b' } });
  await Promise.all([a.edit(1), b.sources.putSource({ text: tunedText({ name: 'other', value: 1 }) })]);
  const flags = ['--kubeconfig', management.kubeconfigFile(), '--namespace-selector', `tenant=${tenant}`];
  return { a, b, target, flags };
}

describe.concurrent('two registrations that lead to one place', () => {
  it.for([
    ['one address', 'one process', ['']],
    ['two addresses', 'one process', ['']],
    ['one address', 'two shards', ['shard=a', 'shard=b']],
    ['two addresses', 'two shards', ['shard=a', 'shard=b']],
  ] as const)('are reported and delete nothing, by %s in %s', async ([addresses, , shards]) => {
    const { a, b, target, flags } = await rivals(addresses);
    for (const shard of shards) startTunebridge(['run', ...flags, ...eager, '--shard-selector', shard]);
    await until(async () => {
      expect((await a.reaches('blue', 'Degraded')).problems[0]?.message).toContain(b.key('blue'));
      expect((await b.reaches('blue', 'Degraded')).problems[0]?.message).toContain(a.key('blue'));
    });
    await a.edit(2);
    await holds(target, { [NET]: '2', [OTHER]: '1' });
    await a.settle(target);
    expect((await target.writes()).toSorted()).toEqual([`create ${NET}`, `create ${OTHER}`, `update ${NET}`]);

    await b.unregister('blue');
    await holds(target, { [NET]: '2' });
    await until(async () => expect(reasonsIn(await a.reaches('blue', 'Synced'))).toEqual([]));
  });

  it("do not overwrite each other's Tuned of the same name", async () => {
    const { a, b, target, flags } = await rivals('one address');
    startTunebridge(['run', ...flags, ...eager]);
    await holds(target, { [NET]: '1', [OTHER]: '1' });
    await b.edit(2);
    await until(async () => (await b.status('blue'))?.pools[0]?.state === 'Syncing');
    await a.settle(target);
    expect(await target.writes()).toHaveLength(2);
  });

  it('delete nothing when each has a controller that is limited to its namespace', async () => {
    const { a, b, target } = await rivals('one address');
    a.run(...eager);
    const second = b.run(...eager);
    const { problems } = await a.reaches('blue', 'Degraded', 'RegistrationClash');
    expect(problems).toMatchObject([{ tuned: OTHER, detail: `written by ${b.key('blue')}` }]);
    await b.reaches('blue', 'Degraded', 'RegistrationClash');
    expect((await target.writes()).toSorted()).toEqual([`create ${NET}`, `create ${OTHER}`]);

    await second.stop();
    const metadata = { annotations: { 'tunebridge.dev/registration': null } };
    await hosted.admin.mergePatch('Tuned', `${target.namespace}/${OTHER}`, { metadata });
    await holds(target, { [NET]: '1' });
  });

  it('both fail under sync, which deletes nothing however often it runs', async () => {
    const { target, flags } = await rivals('two addresses');
    for (let pass = 0; pass < 2; pass++) {
      const { code, stdout } = await tunebridge(['sync', ...flags, '-o', 'json']);
      expect(code).toBe(1);
      expect(JSON.parse(stdout).clusters.map(reasonsIn)).toEqual([['RegistrationClash'], ['RegistrationClash']]);
    }
    expect(await target.values()).toEqual({ [NET]: '1', [OTHER]: '1' });
    expect(await target.writes()).toHaveLength(2);
  });
});
