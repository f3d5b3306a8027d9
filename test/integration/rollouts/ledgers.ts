import { expect, it } from 'vitest';
import { sourceConfigMap } from '../../../src/fleet/layer-objects.js';
import { reasonsIn, until } from '../../support/fleet.js';
import type { ApiServer } from '../../support/index.js';
import { FLEET_TUNING, KEY, newScene, RATIO } from './scene.js';

/** They run beside the other rollout tests, which saves starting a server. */
export function testLedgers(serverOf: () => ApiServer): void {
  it('roll back past an unreadable scope, and mend ledgers and sources that are lost or edited', async () => {
    const server = serverOf();
    const scene = await newScene(server);
    const a = await scene.addCluster('a');
    await scene.putScope(`${RATIO} = 5`);
    scene.fleet.run();
    await scene.rollOut({ [KEY]: '10' });
    await scene.putScope('vm.dirty_ratio 6');
    await scene.reports('a', 'InvalidScope');
    a.answer('nothing');
    await scene.apply({ [KEY]: '20' });
    await a.gets({ [KEY]: '20', [RATIO]: '5' });
    a.answer('error');
    await scene.shows('Stalled', 'RolledBack');
    await a.gets({ [KEY]: '10', [RATIO]: '5' });
    await scene.putScope(`${RATIO} = 6`);
    await a.gets({ [KEY]: '10', [RATIO]: '6' });

    for (const kind of ['source', 'ledger'] as const) {
      const { metadata, data } = (await scene.generated(kind))[0]!;
      const key = scene.fleet.key(metadata.name);
      const isMended = () => until(async () => expect((await server.admin.get('ConfigMap', key)).data).toEqual(data));
      await server.admin.mergePatch('ConfigMap', key, {
        data: JSON.parse(JSON.stringify(data).replace(/(swappiness\W+)10/, '$199')),
      });
      await isMended();
      await server.admin.delete('ConfigMap', key);
      await isMended();
    }

    const ledger = scene.fleet.key('tunebridge-ledger-a');
    await server.admin.mergePatch('ConfigMap', ledger, { data: { 'ledger.json': '{"version": 2}' } });
    await scene.reports('a', 'InvalidLedger');
    await server.admin.delete(FLEET_TUNING, scene.name);
    await server.admin.delete('ConfigMap', ledger);
    await scene.reports('a', 'OrphanedTuning');
    await a.gets({ [KEY]: '10', [RATIO]: '6' });
  });

  it("leave alone a ConfigMap that has a ledger's or a source's name, and say so", async () => {
    const server = serverOf();
    const scene = await newScene(server);
    const a = await scene.addCluster('a');
    const occupy = (name: string) =>
      scene.fleet.sources.put({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { mine: 'yes' } });
    const vacate = async ({ metadata }: Awaited<ReturnType<typeof occupy>>) => {
      const key = scene.fleet.key(metadata.name);
      await until(async () =>
        (await scene.fleet.sources.events()).some(({ involvedObject }) => involvedObject.uid === metadata.uid),
      );
      expect((await server.admin.get('ConfigMap', key)).metadata.resourceVersion).toBe(metadata.resourceVersion);
      await server.admin.delete('ConfigMap', key);
    };
    const ofLedger = await occupy('tunebridge-ledger-a');
    const ofSource = await occupy(
      sourceConfigMap({ cluster: 'a', generator: undefined }, 'ALL', { keys: [], tuneds: [] }).name,
    );
    scene.fleet.run();
    await scene.apply({ [KEY]: '10' });
    await until(async () =>
      expect((await scene.tuning()).status.summary.notable[0].message).toContain(
        'tunebridge-ledger-a was not generated',
      ),
    );
    await vacate(ofLedger);
    expect(await scene.reports('a', 'LayersUndelivered')).toMatchObject({
      source: scene.fleet.key(ofSource.metadata.name),
    });
    await vacate(ofSource);
    await scene.shows('Ready', 'every wave passed');
    expect(await a.keys()).toEqual({ [KEY]: '10' });
    await until(async () => expect(reasonsIn((await scene.fleet.status('a'))!)).not.toContain('LayersUndelivered'));
  });

  it('undo a first revision whose ledger was lost, and delete no Tuned where none may be pruned', async () => {
    const server = serverOf();
    const scene = await newScene(server);
    const a = await scene.addCluster('a');
    scene.fleet.run('--prune', 'none');
    await scene.apply({ [KEY]: '10' }, { rollout: { soak: '1h' } });
    await scene.shows('Reconciling', 'Soaking');
    const uids = async () => (await a.target.tuneds()).map(({ metadata }) => metadata.uid);
    const before = await uids();

    await server.admin.delete('ConfigMap', scene.fleet.key('tunebridge-ledger-a'));
    await until(async () => expect(JSON.stringify(await scene.generated('ledger'))).toContain('trial'));
    await a.gets({ [KEY]: '10' });
    a.answer('error');
    await scene.shows('Stalled', 'RolledBack');
    await a.gets({});
    a.answer('applied');
    await until(async () => expect(await scene.fleet.status('a')).toMatchObject({ state: 'Synced', problems: [] }));
    expect([before.length, await uids()]).toEqual([1, before]);
  });
}
