/** @module-tag slow */
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { hostedName } from '../../../src/source/hosted-name.js';
import { holds, logged, newFleet } from '../../support/fleet.js';
import { hasStatus, hosted, management, relayTo, tunedText } from '../../support/index.js';

const seeds = process.env.SEED ? [Number(process.env.SEED)] : [1, 2];
const actions = [
  'edit',
  'edit',
  'edit',
  'add',
  'drop',
  'typo',
  'remove',
  'drift',
  'drift',
  'cut',
  'rotate',
  'restart',
] as const;
const step = fc.record({
  action: fc.constantFrom(...actions),
  pool: fc.constantFrom('workers', 'databases', 'edge'),
  cluster: fc.constantFrom('blue', 'green'),
  coin: fc.boolean(),
  /** Whether to let the controller catch up afterwards. Without that, steps pile up on it. */
  waits: fc.boolean(),
});

function unlessMissing(error: unknown): void {
  if (!hasStatus(error, 404)) throw error;
}

describe.concurrent('a random run of edits, typos, drift, restarts and cut connections', () => {
  it.for(seeds)('converges, and never deletes what a source declares (SEED=%i)', async (seed) => {
    const fleet = await newFleet();
    const [toManagement, toHosted] = await Promise.all([relayTo(management), relayTo(hosted)]);
    const kubeconfig = hosted.kubeconfig({ server: toHosted.url });
    const targets = {
      blue: await fleet.register('blue', { kubeconfig }),
      green: await fleet.register('green', { kubeconfig }),
    };
    const flags = ['--kubeconfig', management.kubeconfigFile({ server: toManagement.url }), '--adoption-delay', '0'];
    let controller = fleet.run(...flags);
    await fleet.settle(targets.blue);

    // Each pool's last readable declaration. No name is used twice, so a name is declared for one stretch of time.
    const declared = new Map<string, Map<string, number>>();
    const withdrawnAtMs = new Map<string, number>();
    const write = (pool: string, typo = '') => {
      const texts = [...(declared.get(pool) ?? [])].map(([name, value]) => tunedText({ name, value }));
      return texts.length === 0
        ? fleet.sources.deleteSource(`tuned-${pool}`).catch(unlessMissing)
        : fleet.sources.putSource({ pool, text: texts.join('---\n') + typo });
    };

    const steps = fc.sample(step, { seed, numRuns: 100, unbiased: true });
    for (const [index, { action, pool, cluster, coin, waits }] of steps.entries()) {
      const tuneds = declared.get(pool) ?? new Map<string, number>();
      declared.set(pool, tuneds);
      const [oldest = `t${index}`] = tuneds.keys();
      const key = `${targets[cluster].namespace}/${hostedName(oldest, pool)}`;
      switch (action) {
        case 'edit':
        case 'add':
          tuneds.set(action === 'edit' ? oldest : `t${index}`, index);
          await write(pool);
          break;
        case 'drop':
        case 'remove':
          for (const name of action === 'drop' ? [oldest] : [...tuneds.keys()]) {
            withdrawnAtMs.set(hostedName(name, pool), Date.now());
            tuneds.delete(name);
          }
          await write(pool);
          break;
        case 'typo':
          await write(pool, coin ? '  - [' : '\tspec: 1\n');
          break;
        case 'drift':
          await (coin
            ? hosted.admin.delete('Tuned', key)
            : hosted.admin.mergePatch('Tuned', key, { spec: { profile: [] } })
          ).catch(unlessMissing);
          break;
        case 'cut':
          (coin ? toManagement : toHosted).cut();
          break;
        case 'rotate':
          await fleet.register(cluster, { target: targets[cluster], kubeconfig: `${kubeconfig}# ${index}\n` });
          break;
        case 'restart':
          await (coin ? controller.kill() : controller.stop());
          controller = fleet.run(...flags);
          await logged(controller, 'leading');
      }
      if (waits) await fleet.settle(targets[cluster], 1);
    }

    for (const pool of declared.keys()) await write(pool);
    const wanted = [...declared].flatMap(([pool, tuneds]) =>
      [...tuneds].map(([name, value]) => [hostedName(name, pool), String(value)]),
    );
    for (const [cluster, target] of Object.entries(targets)) {
      await holds(target, Object.fromEntries(wanted));
      await fleet.reaches(cluster, 'Synced');
      const deletions = await hosted.writes({ namespace: target.namespace, verbs: ['delete'] });
      const premature = deletions.filter(
        ({ objectRef, requestReceivedTimestamp }) =>
          Date.parse(requestReceivedTimestamp) < (withdrawnAtMs.get(objectRef?.name ?? '') ?? Infinity),
      );
      expect(premature).toEqual([]);
      expect(deletions).not.toEqual([]);
    }
  });
});
