import { describe, expect, it } from 'vitest';
import { layersTunedOf } from '../../../src/tuned/layers/tuned.js';
import { type Fleet, holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { generatedTuned, scopeConfigMap } from '../../support/generated.js';
import { type IsolatedProcess, management, type Pair } from '../../support/index.js';
import { intercept } from '../bridge/interceptor.js';
import { prune } from '../prune/scenery.js';

const eager = ['--adoption-delay', '0'];
const stray = { metadata: { name: 'stray' } };
const intents = (process: IsolatedProcess) => process.logs().flatMap(({ dryRun, msg }) => (dryRun ? msg : []));

/** Each sets up a reason to keep a Tuned, and gives the flags that go with it and the words that tell of it. */
const keepers: Record<string, (fleet: Fleet, target: Pair) => Promise<[flags: string[], words: string]>> = {
  'a new cluster came with': async (_fleet, target) => {
    await target.createTuned(stray);
    return [[], 'it was there before the cluster was registered'];
  },
  'the prune delay holds': async (_fleet, target) => {
    await target.createTuned(stray);
    return [[...eager, '--prune-delay', '1h'], 'it is deleted once that has been so for'];
  },
  'a clash protects': async (fleet, target) => {
    await Promise.all([target.createTuned(stray), fleet.register('green', { target })]);
    return [eager, 'it leads to the same cluster'];
  },
  'a scope still calls for': async (fleet, target) => {
    const { name, labels, spec } = generatedTuned('ALL', { 'vm.swappiness': '1' });
    await target.createTuned({ metadata: { name, labels }, spec });
    await management.admin.create(scopeConfigMap({ 'vm.swappiness': '1' }, undefined, fleet.namespace));
    return [eager, 'its generated source is missing'];
  },
  "stays while the sources' namespace may not be read": async (fleet, target) => {
    await target.createTuned(stray);
    const refusing = await intercept(management, ({ path }) => (path.endsWith(fleet.namespace) ? 403 : undefined));
    return [[...eager, '--kubeconfig', refusing], 'grant "get"'];
  },
};

describe.concurrent('run --dry-run', () => {
  it.for(Object.entries(keepers))('would not delete a Tuned that %s, and says why', async ([, setUp]) => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    const [flags, words] = await setUp(fleet, target);
    const preview = fleet.run('--dry-run', ...flags);
    await logged(preview, words);
    await fleet.edit(1);
    await logged(preview, `would create Tuned ${NET}`);
    expect(await preview.stop()).toBe(0);
    expect(intents(preview).filter((line) => line.includes('delete'))).toEqual([]);
    expect(await target.writes()).toEqual([]);
  });

  it('would delete it once the wait is over', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    await target.createTuned(stray);
    const preview = fleet.run('--dry-run', ...eager, '--prune-delay', '1s');
    await until(() => intents(preview).length > 0);
    const reasons = preview.logs().flatMap(({ reason, verb }) => reason ?? verb ?? []);
    expect(reasons).toEqual(['PruneWaiting', 'delete']);
    expect(await target.writes()).toEqual([]);
  });
});

it('sync keeps layers whose generated source is missing, until their scope goes too and that is approved', async () => {
  const fleet = await newFleet();
  const target = await fleet.register('blue');
  await keepers['a scope still calls for']?.(fleet, target);
  expect((await fleet.command('diff')).stdout).toBe('');
  expect((await fleet.command('sync')).stdout).toContain('its generated source is missing');
  expect(Object.keys(await target.values())).toEqual([layersTunedOf('ALL')]);

  await management.admin.delete('ConfigMap', fleet.key(scopeConfigMap({}).metadata.name));
  expect((await fleet.command('sync')).stdout).toContain('prune approve');
  await prune(fleet, 'approve', '--all');
  await fleet.command('sync');
  await holds(target, {});
});
