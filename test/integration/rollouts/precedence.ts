import { expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { editOfKey } from '../../../src/rollout/edits.js';
import { inForce, ledgerSchema } from '../../../src/rollout/ledger.js';
import { newNode } from '../../support/agent.js';
import { reasonsIn, until } from '../../support/fleet.js';
import { type ApiServer, tunebridge, tunedText, uniqueName, withNodes } from '../../support/index.js';
import { FLEET_TUNING, KEY, newScene, RATIO, type Scene } from './scene.js';

const atOnce = { rollout: { waves: ['100%'] } };

function rollout(scene: Scene, ...words: string[]) {
  return tunebridge(['rollout', ...words, '--kubeconfig', scene.fleet.management.kubeconfigFile()]);
}

export function testPrecedence(server: () => ApiServer): void {
  it('give a renamed FleetTuning its keys in waves, though the old one was deleted while no controller ran', async () => {
    const scene = await newScene(server());
    const [a, b] = await Promise.all([scene.addCluster('a'), scene.addCluster('b')]);
    const heir = `${scene.name}-v2`;
    const first = scene.fleet.run();
    await scene.rollOut({ [KEY]: '10', [RATIO]: '15' }, atOnce);
    await scene.apply({ [KEY]: '20', [RATIO]: '15' }, atOnce, heir);
    await scene.shows('Stalled', `NotInForce: ${KEY}=20 is not in force, because ${KEY}=10 of`, heir);
    expect(await rollout(scene, 'status', heir)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`kubectl edit fleettuning ${scene.name}`),
    });
    await first.stop();

    await scene.apply({ [KEY]: '20', [RATIO]: '15' }, {}, heir);
    await scene.admin.delete(FLEET_TUNING, scene.name);
    a.answer('nothing');
    scene.fleet.run();
    await a.gets({ [KEY]: '20', [RATIO]: '15' });
    expect(await b.keys()).toEqual({ [KEY]: '10', [RATIO]: '15' });
    a.answer('applied');
    await scene.shows('Ready', 'every wave passed', heir);
    await until(async () => expect(reasonsIn((await scene.fleet.status('b'))!)).toEqual([]));

    await scene.rollOut({ [KEY]: '20' }, atOnce, heir);
    await b.gets({ [KEY]: '20' });
  });

  it('let nothing yield to a FleetTuning that is restored before its rival', async () => {
    const scene = await newScene(server());
    const a = await scene.addCluster('a');
    const loser = `${scene.name}-v2`;
    const first = scene.fleet.run();
    await scene.rollOut({ [KEY]: '10' });
    await first.stop();
    await scene.admin.delete(FLEET_TUNING, scene.name);
    await scene.admin.delete('Secret', scene.fleet.key('a'));
    await scene.register('a', {}, a.target);
    await scene.apply({ [KEY]: '20' }, {}, loser);
    scene.fleet.run();
    await scene.shows('Stalled', 'may be yet to come back', loser);
    expect(await a.keys()).toEqual({ [KEY]: '10' });
  });

  it('take no proof from a default that yields or a paused node, and name the profile line that a key overrides', async () => {
    const scene = await newScene(server(), withNodes);
    const [pool, backlog] = [uniqueName('pool'), 'net.core.somaxconn'];
    const { namespace } = await scene.register('a');
    const node = await newNode(new ScratchHost({ [backlog]: 128 }), { namespace, pool });
    await scene.fleet.sources.putSource({ pool, text: tunedText({ value: '4096' }) });
    scene.fleet.run();
    node.start('--verify-interval', '1m');
    await until(() => node.host.read(backlog) === '4096');

    await scene.apply({}, { nodePools: [pool], defaults: { [backlog]: '1024' } });
    await scene.shows('Ready', 'not proven');
    expect(node.host.read(backlog)).toBe('4096');
    await scene.apply({ [backlog]: '1024' }, { nodePools: [pool] });
    await scene.shows('Ready', `every wave passed; warning: ${backlog}=1024 overrides ${backlog}=4096 of the profile`);

    const annotations = { 'tunebridge.dev/paused': 'true' };
    await withNodes.admin.mergePatch('v1/Node', node.name, { metadata: { annotations } });
    await until(async () => (await scene.fleet.status('a'))?.pools.some(({ nodes }) => nodes?.paused));
    const { status } = await scene.rollOut({ [backlog]: '2048' }, { nodePools: [pool] });
    expect([status.conditions[0].message, node.host.read(backlog)]).toEqual([
      'no node could pass or fail it, so it is not proven; 1 unproven',
      '1024',
    ]);
  });

  it('record who changed each key, move one to the defaults, and undo a change only once', async () => {
    const scene = await newScene(server());
    const a = await scene.addCluster('a');
    const editOf = async (key: string, value: string, isDefault?: true) => {
      const [ledger] = await scene.generated('ledger');
      const { holdings } = ledgerSchema.parse(JSON.parse(ledger?.data['ledger.json']));
      return editOfKey(inForce(holdings[scene.name]), { key, value, isOptional: false, isDefault });
    };
    scene.fleet.run();
    const { status } = await scene.rollOut({ [KEY]: '10', [RATIO]: '15' });
    const annotations = { 'kubernetes.io/change-cause': 'INC-7' };
    await scene.admin.mergePatch(FLEET_TUNING, scene.name, { metadata: { annotations } });
    await until(async () => (await editOf(RATIO, '15'))?.cause === 'INC-7');

    const spec = { sysctls: { [KEY]: null }, defaults: { [KEY]: '99' } };
    await scene.admin.mergePatch(FLEET_TUNING, scene.name, { spec }, { fieldManager: 'alice' });
    const { lastGood } = (await scene.shows('Ready', 'every wave passed')).status;
    await a.gets({ [KEY]: '99', [RATIO]: '15' });
    expect(await editOf(RATIO, '15')).toMatchObject({ revision: status.lastGood.id, cause: 'INC-7' });
    expect(await editOf(KEY, '99', true)).toEqual({
      revision: lastGood.id,
      manager: 'alice',
      time: expect.any(String),
      keys: [`defaults.${KEY}=99`],
    });
    const named = `changes ${KEY} 10 → (unset), default ${KEY} (unset) → 99`;
    await until(async () =>
      (await scene.admin.list('v1/Event', 'default')).some(({ message }) => message.includes(named)),
    );

    const refusal = { code: 1, stderr: expect.stringContaining('undone already') };
    a.answer('nothing');
    expect((await rollout(scene, 'undo', scene.name)).stdout).toContain(`default ${KEY} 99 → (unset)`);
    expect(await rollout(scene, 'undo', scene.name)).toMatchObject(refusal);
    a.answer('applied');
    await scene.shows('Ready', 'RolledOut');
    expect(await rollout(scene, 'undo', scene.name)).toMatchObject(refusal);
    await a.gets({ [KEY]: '10', [RATIO]: '15' });
  });
}
