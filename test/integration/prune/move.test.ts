import { describe, expect, it } from 'vitest';
import { createNode } from '../../../hack/lib/stand-in-agent.js';
import { defaultNodePoolLabel } from '../../../src/api/names.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import { holds, newFleet, until } from '../../support/fleet.js';
import { tunedText, uniqueName, withNodes } from '../../support/index.js';
import { prune } from './scenery.js';

/** A tuned pool with one Node, and a slip for its name. */
async function tunedPool({ hasNode = true, flags = [] as string[] } = {}) {
  const fleet = await newFleet({ hosted: withNodes });
  const pool = uniqueName('workers');
  const addNode = (to: string) => createNode(withNodes.admin, uniqueName('node'), { pool: to });
  const moveTo = (to: string, text?: string) => fleet.sources.putSource({ name: 'source', pool: to, text });
  if (hasNode) await addNode(pool);
  const target = await fleet.register('blue');
  await moveTo(pool);
  const controller = fleet.run(...flags);
  const old = { [hostedName('net', pool)]: '4096' };
  await holds(target, old);
  const slip = pool.replace('workers', 'wrokers');
  return { fleet, target, controller, pool, slip, old, moved: { [hostedName('net', slip)]: '4096' }, addNode, moveTo };
}

describe.concurrent('a source that moves to a pool with no node', () => {
  it('leaves its tuning in place and names the nearest pool, until the pool appears', async () => {
    const { fleet, target, pool, slip, old, moved, addNode, moveTo } = await tunedPool();
    await moveTo(slip);
    const { problems } = await fleet.reaches('blue', 'Degraded', 'PruneHeld');
    expect(problems.find(({ reason }) => reason === 'PruneHeld')).toMatchObject({
      source: fleet.key('source'),
      message: expect.stringContaining(`did you mean "${pool}"?`),
    });
    await holds(target, { ...old, ...moved });
    await addNode(slip);
    await holds(target, moved);
    await fleet.reaches('blue', 'Synced');
  });

  it('is held by sync and diff too, and goes when it is approved', async () => {
    const { fleet, target, controller, pool, slip, old, moved, moveTo } = await tunedPool();
    await controller.stop();
    await moveTo(slip);
    for (const command of ['diff', 'sync'] as const) {
      const { stdout, stderr } = await fleet.command(command);
      expect(stdout + stderr).toContain(`did you mean "${pool}"?`);
    }
    await holds(target, { ...old, ...moved });
    await prune(fleet, 'approve', '--cluster', 'blue');
    fleet.run();
    await holds(target, moved);
  });

  it('loses nothing if the same edit breaks it, and is whole again when both are undone', async () => {
    const { fleet, target, pool, slip, old, moveTo } = await tunedPool({ flags: ['--prune-limit', '0'] });
    await moveTo(slip, `${tunedText()}  - [`);
    expect(JSON.stringify(await fleet.reaches('blue', 'Degraded', 'TunedKept'))).toContain('did you mean');
    await fleet.settle(target);
    await moveTo(slip);
    await fleet.reaches('blue', 'Degraded', 'PruneHeld');
    await moveTo(pool);
    await holds(target, old);
    await until(async () => (await fleet.status('blue'))?.state === 'Synced');
    expect((await target.writes()).filter((write) => write.includes(hostedName('net', pool)))).toHaveLength(1);
  });

  it('is followed to a pool of any name, though its Tuned has no note', async () => {
    const { fleet, target, pool, old, moveTo } = await tunedPool();
    const key = `${target.namespace}/${hostedName('net', pool)}`;
    await withNodes.admin.mergePatch('Tuned', key, { metadata: { annotations: null } });
    await fleet.settle(target);
    await moveTo('no-such-pool');
    await fleet.reaches('blue', 'Degraded', 'PruneHeld');
    expect(await target.values()).toMatchObject(old);
  });

  it('just moves if its old pool has none either', async () => {
    const { target, slip, moved, moveTo } = await tunedPool({ hasNode: false });
    await moveTo(slip);
    await holds(target, moved);
  });
});

describe.concurrent('a rule that is edited to select none of its nodes', () => {
  const matching = (label: string, value = 4096) => `${tunedText({ value })}    match:\n    - label: ${label}\n`;

  it('is a loss under run, sync and diff, until a node has the label', async () => {
    const { fleet, target, controller, pool, old, moveTo } = await tunedPool({ flags: ['--prune-limit', '0'] });
    const name = hostedName('net', pool);
    await moveTo(pool, matching('kubernetes.io/os'));
    await until(async () => (await target.tuned(name))?.spec.recommend[0].match);
    await moveTo(pool, matching('kubernetes.io/so', 1));
    expect(JSON.stringify(await fleet.reaches('blue', 'Degraded', 'PruneHeld'))).toContain('would select none');
    await holds(target, old);

    const [node] = await withNodes.admin.list('v1/Node', undefined, {
      labelSelector: `${defaultNodePoolLabel}=${pool}`,
    });
    await withNodes.admin.mergePatch('Node', node!.metadata.name, {
      metadata: { labels: { 'kubernetes.io/so': 'x' } },
    });
    await holds(target, { [name]: '1' });
    await controller.stop();

    await moveTo(pool, matching('typo', 2));
    for (const command of ['diff', 'sync'] as const) {
      const { stdout, stderr } = await fleet.command(command, '--prune-limit', '0');
      expect(stdout + stderr).toContain('would select none');
    }
    await holds(target, { [name]: '1' });
  });

  it("is a loss if its priority puts it behind the cluster's own Tuned", async () => {
    const { fleet, target, pool, old, moveTo } = await tunedPool({ flags: ['--prune-limit', '0'] });
    await target.createTuned({
      metadata: { name: 'default' },
      spec: { recommend: [{ profile: 'stock', priority: 40 }] },
    });
    await fleet.settle(target);
    await moveTo(pool, tunedText({ priority: 200, value: 1 }));
    await fleet.reaches('blue', 'Degraded', 'PruneHeld');
    expect(await target.values()).toMatchObject(old);
  });
});
