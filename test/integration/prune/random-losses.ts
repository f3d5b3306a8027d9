import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { logged, NET, until } from '../../support/fleet.js';
import { type ApiServer, defer, hasStatus, relayTo, tunedText } from '../../support/index.js';
import { FLEET_TUNING, KEY, newScene, RATIO } from '../rollouts/scene.js';
import { prune } from './scenery.js';

const seeds = process.env.SEED ? [Number(process.env.SEED)] : [1, 2];
const names = ['a', 'b', 'c', 'd', 'e'];
const limit = 2;
const keys = ['net.core.somaxconn', KEY, RATIO];

function unlessMissing(error: unknown): void {
  if (!hasStatus(error, 404)) throw error;
}

export function testRandomLosses(serverOf: () => ApiServer): void {
  describe.concurrent('a random run of slips, rebuilds, restarts and cut connections', () => {
    it.for(seeds)(
      'untunes no more clusters than the limit, but for those approved (SEED=%i)',
      { tags: 'slow' },
      async (seed) => {
        const server = serverOf();
        const scene = await newScene(server);
        const { fleet, admin } = scene;
        const tenants = await Promise.all(names.map((name) => scene.addCluster(name, { tier: 'gold' })));
        const register = (index: number, tier: string) =>
          scene.register(names[index]!, { tier }, tenants[index]!.target);
        const select = (tier: string) =>
          scene.apply(
            { [KEY]: '10' },
            { clusterSelector: { matchLabels: { scene: scene.name, tier } }, rollout: { waves: ['100%'] } },
          );
        const relay = await relayTo(server);
        const flags = ['--kubeconfig', server.kubeconfigFile({ server: relay.url }), '--prune-limit', String(limit)];
        const start = () => fleet.run(...flags, '--adoption-delay', '0');
        const mend = async () => {
          await Promise.all([fleet.edit(1), scene.putScope(`${RATIO} = 5`), select('gold')]);
          await Promise.all(names.map((_, index) => register(index, 'gold')));
        };
        const converge = async () => {
          await mend();
          await fleet.settle(tenants[0]!.target, 1);
          for (const tenant of tenants) await tenant.gets({ [KEY]: '10', [RATIO]: '5' });
          await scene.shows('Ready', 'RolledOut');
          for (const name of names) await fleet.reaches(name, 'Synced');
          for (const { target } of tenants) await until(async () => (await target.values())[NET] === '1');
        };
        let controller = start();
        await converge();

        // A rebuild loses the count with everything else, so the limit starts again.
        const untuned = new Set<string>();
        const [approved, everUntuned] = [new Set<string>(), new Set<string>()];
        for (const [index, { target }] of tenants.entries()) {
          const texts = new Map<string, string>();
          for (const { metadata, spec } of await target.tuneds()) texts.set(metadata.name, JSON.stringify(spec));
          const held = () => keys.filter((key) => [...texts.values()].some((text) => text.includes(`${key}=`)));
          const watch = await admin.watch('Tuned', target.namespace, {
            record: false,
            onEvent: ({ type, object: { metadata, spec } }) => {
              const before = held();
              if (!/^(barrier|typo)/.test(metadata.name))
                texts.set(metadata.name, type === 'DELETED' ? '' : JSON.stringify(spec));
              if (before.some((key) => !held().includes(key)))
                for (const set of [untuned, everUntuned]) set.add(names[index]!);
            },
          });
          defer(() => watch.stop());
        }
        const remove = (name: string) => admin.delete('ConfigMap', fleet.key(name)).catch(unlessMissing);
        const check = () =>
          expect([...untuned].filter((name) => !approved.has(name)).length).toBeLessThanOrEqual(limit);

        const actions: Record<string, (index: number) => unknown> = {
          'delete the source': () => remove('tuned-workers'),
          'empty the source': () => fleet.sources.putSource({ text: '' }),
          'drop its key': () => fleet.sources.putSource({ text: tunedText().replace(/net\.core.*/, '# none') }),
          'move it': () =>
            fleet.sources.putSource({ name: 'tuned-workers', pool: 'wrokers', text: tunedText({ name: 'typo' }) }),
          'break and move it': () => fleet.sources.putSource({ name: 'tuned-workers', pool: 'wrokers', text: '- [' }),
          'clear the scope': () => scene.putScope(''),
          'delete the scope': () => remove('scope-global'),
          'misspell the selector': () => select('glod'),
          'relabel a cluster': (index) => register(index, 'tin'),
          mend,
          converge,
          'cut the connections': () => relay.cut(),
          async 'approve a cluster'(index) {
            approved.add(names[index]!);
            await prune(fleet, 'approve', '--cluster', names[index]!);
          },
          async restart(index) {
            await (index % 2 ? controller.kill() : controller.stop());
            controller = start();
            await logged(controller, 'leading');
          },
          async rebuild() {
            await converge();
            await controller.stop();
            await admin.delete(FLEET_TUNING, scene.name).catch(unlessMissing);
            for (const kind of ['Secret', 'ConfigMap'])
              for (const { metadata } of await admin.list(kind, fleet.namespace))
                await admin.delete(kind, fleet.key(metadata.name));
            check();
            for (const set of [untuned, approved]) set.clear();
            await Promise.all(names.map((_, index) => register(index, 'gold')));
            controller = start();
            await fleet.settleStatus();
            await converge();
            expect(untuned).toEqual(new Set());
          },
        };
        const step = fc.tuple(fc.constantFrom(...Object.keys(actions)), fc.nat(names.length - 1), fc.boolean());
        for (const [action, index, waits] of fc.sample(step, { seed, numRuns: 25, unbiased: true })) {
          await actions[action]?.(index);
          if (waits) await fleet.settle(tenants[index]!.target, 1);
          check();
        }
        await converge();
        check();
        expect(everUntuned.size).toBeGreaterThan(0);
      },
    );
  });
}
