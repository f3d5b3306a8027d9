import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { startAgent } from './rig.js';

const sysctls = (...lines: string[]) => ['[sysctl]', ...lines].join('\n');
const broken = '[main]\ninclude=nowhere';
const annotations = { 'tuned.openshift.io/deferred': 'always' };

describe('layers', () => {
  test("lie over the profile, and a rollback gives the profile's value or the original", async () => {
    const { tune, writes } = await startAgent(new ScratchHost({ 'vm.a': 7, 'vm.b': 8, 'vm.c': 9 }));
    const text = sysctls('vm.a=1', 'vm.b=1');
    const layered = await tune(text, { layers: { 'vm.b': '2', 'vm.c': '2' } });
    expect(layered).toMatchObject({ profile: 'p', diagnostics: [], idle: [], onlyLayersFail: false });
    expect(writes()).toEqual(['vm.a=1', 'vm.b=2', 'vm.c=2']);
    await tune(text);
    expect(writes()).toEqual(['vm.c=9', 'vm.b=1']);
  });

  test('apply alone where no rule wins, and a revert undoes them', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune, revert } = await startAgent(host);
    expect(await tune(undefined, { layers: { 'vm.a': '2' } })).toMatchObject({ profile: '', diagnostics: [] });
    expect(host.read('vm.a')).toBe('2');
    await revert();
    expect(host.read('vm.a')).toBe('7');
  });

  test.for([
    ['a floor above the original', 'vm.a=>50', '50'],
    ['a floor below it', 'vm.a=>5', '7'],
    ['a value that cannot be known', 'vm.a=${nothing}', '7'],
  ])('are rolled back in one write under %s', async ([, line = '', value]) => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune, writes } = await startAgent(host);
    expect((await tune(sysctls(line), { layers: { 'vm.a': '100' } })).diagnostics).toEqual([]);
    writes();
    await tune(sysctls(line));
    host.write('vm.a', 200);
    await tune(sysctls(line));
    expect(writes()).toEqual([`vm.a=${value}`]);
  });

  test('return from one floor to a lower one', async () => {
    const { tune, writes } = await startAgent(new ScratchHost({ 'vm.a': 7 }));
    for (const floor of ['>10', '>90', '>10', '>10']) await tune(undefined, { layers: { 'vm.a': floor } });
    expect(writes()).toEqual(['vm.a=10', 'vm.a=90', 'vm.a=10']);
  });

  test("hold against a profile's key that cancels theirs", async () => {
    const { tune, writes } = await startAgent(new ScratchHost({ 'vm.dirty_ratio': 20, 'vm.dirty_bytes': 0 }));
    const { errors } = await tune(sysctls('vm.dirty_ratio=10'), { layers: { 'vm.dirty_bytes': '8192' } });
    expect([errors, writes()]).toEqual([[], ['vm.dirty_bytes=8192']]);
  });

  test('skip an optional key until it appears, and fault a value that does not hold', async () => {
    const host = new ScratchHost({});
    const { tune } = await startAgent(host);
    const layers = { '-vm.a': '>1' };
    expect(await tune(undefined, { layers })).toMatchObject({ diagnostics: [], idle: ['vm.a'] });
    host.write('vm.a', 0);
    expect(await tune(undefined, { layers })).toMatchObject({ diagnostics: [], idle: [] });
    expect(host.read('vm.a')).toBe('1');
    host.write('vm.a', 'junk');
    expect(await tune(undefined, { layers })).toMatchObject({ idle: [], onlyLayersFail: true });
  });

  test("are named in their faults, which are told from the profile's", async () => {
    const { tune } = await startAgent(new ScratchHost({}));
    const layers = { 'vm.a': '1' };
    expect(await tune(sysctls('vm.a=2'), { layers })).toMatchObject({
      errors: [expect.stringMatching(/^the global scope: vm.a: .*no such key/)],
      onlyLayersFail: true,
    });
    expect((await tune(sysctls('vm.b=2'), { layers })).onlyLayersFail).toBe(false);
    expect((await tune('[bootloader]\ncmdline=absent', { layers })).onlyLayersFail).toBe(false);
  });

  test('are data, and are refused as a profile is', async () => {
    const { tune, writes } = await startAgent(new ScratchHost({ 'kernel.core_pattern': 'core', 'vm.a': 7 }));
    const layers = { 'kernel.core_pattern': '"|/bin/x"', 'vm.//.//.x': '1', 'vm.a': '${f:strip: 1}' };
    const { errors } = await tune(sysctls('kernel.core_pattern=ours'), { layers });
    expect(errors).toEqual([
      expect.stringMatching(/^the global scope: "kernel.core_pattern" is refused/),
      expect.stringMatching(/^the global scope: "vm.\/\//),
    ]);
    expect(writes()).toEqual(['kernel.core_pattern=ours', 'vm.a=${f:strip: 1}']);
  });

  test('move while the profile does not resolve, and outlast a reboot with no server', async () => {
    const host = new ScratchHost({ 'vm.a': 7, 'vm.b': 8 });
    const { tune, writes } = await startAgent(host);
    await tune(sysctls('vm.a=1'), { layers: { 'vm.a': '2' } });
    expect(await tune(broken, { layers: { 'vm.b': '3' } })).toMatchObject({
      selected: 'p',
      isResolved: false,
      onlyLayersFail: false,
    });
    expect(writes()).toEqual(['vm.a=2', 'vm.a=1', 'vm.b=3']);
    host.reboot();
    await (await startAgent(host)).offline();
    expect([host.read('vm.a'), host.read('vm.b')]).toEqual(['1', '3']);
  });

  test('are all idle under a dry run', async () => {
    const { tune, writes } = await startAgent(new ScratchHost({ 'vm.a': 7 }), { dryRun: true });
    expect([(await tune(undefined, { layers: { 'vm.a': '1' } })).idle, writes()]).toEqual([['vm.a'], []]);
  });
});

describe('a floor', () => {
  const layers = { 'vm.max_map_count': '>262144' };
  const profile = sysctls('vm.max_map_count=1048576');

  test("leaves a profile's higher value, also after a reboot with no server, and takes over when that goes", async () => {
    const host = new ScratchHost({ 'vm.max_map_count': 65_530 });
    expect(await (await startAgent(host)).tune(profile, { layers })).toMatchObject({ idle: [], overrides: [] });
    host.reboot({ 'vm.max_map_count': 65_530 });
    const { offline, tune, writes } = await startAgent(host);
    await offline();
    await tune('', { layers });
    await tune('', { layers });
    await tune('');
    expect(writes()).toEqual(['1048576', '262144', '65530'].map((value) => `vm.max_map_count=${value}`));
  });

  test("holds until the reboot that brings a deferred profile's higher value", async () => {
    const host = new ScratchHost({ 'vm.max_map_count': 65_530 });
    const { offline, tune, writes } = await startAgent(host);
    await tune('', { layers });
    const { settings } = await tune(profile, { layers, annotations });
    expect(settings).toMatchObject([{ state: 'held', wanted: '>262144', live: '262144', deferred: '1048576' }]);
    host.reboot({ 'vm.max_map_count': 65_530 });
    await offline();
    expect(writes()).toEqual(['vm.max_map_count=262144', 'vm.max_map_count=1048576']);
  });

  test('does not lower what another writer has raised, when it changes', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startAgent(host);
    await tune(undefined, { layers: { 'vm.a': '>10' } });
    host.write('vm.a', 500);
    await tune(undefined, { layers: { 'vm.a': '>20' } });
    expect(host.read('vm.a')).toBe('500');
  });
});

describe('defaults', () => {
  const defaults = { 'vm.a': '2', 'vm.b': '2', 'vm.dirty_ratio': '15' };
  const profile = sysctls('vm.a=1', 'vm.dirty_bytes=8192');
  const originals = { 'vm.a': 7, 'vm.b': 8, 'vm.dirty_ratio': 20, 'vm.dirty_bytes': 0 };

  test('yield without a word, also after a reboot with no server, and are stored where no overrides are', async () => {
    const host = new ScratchHost(originals);
    const yielded = { idle: ['vm.a', 'vm.dirty_ratio'], diagnostics: [], overrides: [] };
    expect(await (await startAgent(host)).tune(profile, { defaults })).toMatchObject(yielded);
    expect(JSON.parse(host.read('/var/lib/tunebridge/state.json')!).layers.assignments).toEqual([]);
    host.reboot(originals);
    const { offline, writes } = await startAgent(host);
    await offline();
    expect(writes()).toEqual(['vm.b=2', 'vm.a=1', 'vm.dirty_bytes=8192']);
  });

  test('do not become overrides under a deferral', async () => {
    const host = new ScratchHost(originals);
    const { tune } = await startAgent(host);
    await tune(profile, { defaults: { 'vm.a': '2' } });
    await tune(profile, { layers: { 'vm.a': '2' }, annotations });
    expect(host.read('vm.a')).toBe('1');
  });
});

describe('a deferral', () => {
  const layers = { 'vm.a': '2' };

  test.for(['', broken])('holds layers until a reboot, but not their withdrawal before it (%#)', async (text) => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune, writes } = await startAgent(host);
    const held = { idle: ['vm.a'], awaitsReboot: expect.stringContaining('deferred'), onlyLayersFail: text === '' };
    expect(await tune(text, { annotations, layers })).toMatchObject(held);
    expect(await tune(text, { annotations })).toMatchObject({ idle: [], awaitsReboot: undefined });
    await tune(text, { annotations, layers });
    expect(writes()).toEqual([]);

    host.reboot();
    expect(await tune(text, { annotations, layers })).toMatchObject({ idle: [], awaitsReboot: undefined });
    expect(await tune(text, { annotations })).toMatchObject(held);
    expect(writes()).toEqual(['vm.a=2']);
  });

  test('does not hold the removal of a key that failed', async () => {
    const { tune } = await startAgent(new ScratchHost({}));
    expect((await tune('', { layers })).errors).toHaveLength(1);
    expect(await tune('', { annotations })).toMatchObject({ errors: [], awaitsReboot: undefined });
  });
});

const pool = '/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages';

test.for([
  [2048, ['vm.nr_hugepages=0']],
  [1048576, [`${pool}=0`, 'vm.nr_hugepages=128']],
] as const)('with huge pages of %i kB by default, a pool and the sysctl are undone as %j', async ([sizeKb, undone]) => {
  const host = new ScratchHost({ '/proc/meminfo': `Hugepagesize: ${sizeKb} kB`, [pool]: 0, 'vm.nr_hugepages': 0 });
  const { tune, writes } = await startAgent(host);
  const [text, layers] = [`[sysfs]\n${pool}=128`, { 'vm.nr_hugepages': '512' }];
  await tune(text);
  // The scratch host's two files are not one, as the kernel's may be.
  host.write('vm.nr_hugepages', 128);
  writes();
  for (const _ of [1, 2]) {
    const { errors, overrides } = await tune(text, { layers });
    expect([errors, overrides.length]).toEqual([[], sizeKb === 2048 ? 1 : 0]);
  }
  expect(writes()).toEqual(['vm.nr_hugepages=512']);
  await tune(undefined, { layers });
  await tune(undefined);
  expect(writes()).toEqual(undone);
});
