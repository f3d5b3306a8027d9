import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { valuesThatFit } from '../../../src/agent/settings.js';
import { Volatility } from '../../../src/agent/volatility.js';
import { maxValuesBytes, type NodeSetting } from '../../../src/api/values.js';
import { startAgent, sysctls } from './rig.js';

const STOCK = '/usr/lib/tuned/base/tuned.conf';

test("a setting has its live value, its original and what it beat, and only the admin's lines count as overridden", async () => {
  const host = new ScratchHost({
    'vm.a': 7,
    'vm.b': 8,
    'vm.dirty_ratio': 20,
    'vm.dirty_bytes': 0,
    [STOCK]: sysctls('vm.a=3', 'vm.b=3'),
  });
  const text = `[main]\ninclude=base\n${sysctls('vm.a=1', 'vm.dirty_bytes=8192')}`;
  const layers = { 'vm.a': '2', 'vm.b': '2', 'vm.dirty_ratio': '15' };
  const { settings, overrides, diagnostics } = await (await startAgent(host)).tune(text, { layers });
  const own = { tuned: 't', profile: 'p' };
  expect(settings).toMatchObject([
    {
      key: 'vm.a',
      id: '/proc/sys/vm/a',
      state: 'held',
      live: '2',
      original: '7',
      from: { layer: 'global' },
      beat: [
        { value: '1', fate: 'overridden', from: { ...own, line: 4 } },
        { value: '3', fate: 'overridden', from: { profile: 'base', source: STOCK, line: 2 } },
      ],
    },
    { key: 'vm.b', beat: [{ from: { profile: 'base', line: 3 } }] },
    { key: 'vm.dirty_bytes', state: 'skipped', why: 'vm.dirty_ratio=15 of the global scope cancels it' },
    { key: 'vm.dirty_ratio', state: 'held', beat: [{ key: 'vm.dirty_bytes', fate: 'cancelled' }] },
  ]);
  expect(overrides).toMatchObject([
    { key: 'vm.a', value: '1', ...own, isCancelled: undefined, by: { value: '2', layer: 'global' } },
    { key: 'vm.dirty_bytes', isCancelled: true, by: { key: 'vm.dirty_ratio' } },
  ]);
  expect(diagnostics).toEqual([]);
});

test('a key that is not in effect says why', async () => {
  const host = new ScratchHost({ 'kernel.core_pattern': 'core', '/sys/block/a/x': 0, '/sys/block/b/x': 0 });
  const text = `${sysctls('vm.absent=1', 'kernel.core_pattern=|/bin/x')}\n[sysfs]\n/sys/block/*/x=1\n/sys/none/*=1\n[vm]\nodd=1`;
  const { settings } = await (await startAgent(host)).tune(text, { layers: { '-vm.optional': '1' } });
  expect(settings).toMatchObject([
    { key: '/sys/block/*/x', state: 'held', live: '1' },
    { key: '/sys/none/*', state: 'skipped', why: expect.stringContaining('matches nothing') },
    { key: 'kernel.core_pattern', state: 'failed', why: expect.stringContaining('refused') },
    { key: 'odd', state: 'failed', why: expect.stringContaining('skipped') },
    { key: 'vm.absent', state: 'failed', why: expect.stringContaining('no such key') },
    { key: 'vm.optional', state: 'skipped', why: expect.stringContaining('optional') },
  ]);
});

test('"since" outlasts a repair and a restart, and not an edit', async () => {
  const host = new ScratchHost({ 'vm.a': 7 });
  const { settings } = await (await startAgent(host)).tune(sysctls('vm.a=1'));
  const { tune, clock } = await startAgent(host);
  await clock.advance(60_000);
  host.write('vm.a', 50);
  expect((await tune(sysctls('vm.a=1'))).settings).toEqual(settings);
  expect((await tune(sysctls('vm.a=2'))).settings).toMatchObject([{ since: clock.date().toISOString() }]);
});

test("the kernel's secrets are not published", async () => {
  const { tune } = await startAgent(new ScratchHost({ 'net.ipv4.tcp_fastopen_key': 'c0ffee' }));
  expect(JSON.stringify((await tune(sysctls('net.ipv4.tcp_fastopen_key=1'))).settings)).not.toContain('c0ffee');
});

test('past the bound, trouble is kept and the rest is counted', () => {
  const many = Array.from({ length: 5000 }, (_, n): NodeSetting => ({ key: `vm.k${n}`, state: 'held' }));
  const values = valuesThatFit([...many, { key: 'vm.z', state: 'failed' }], false);
  expect(JSON.stringify(values).length).toBeLessThanOrEqual(maxValuesBytes);
  expect([values.settings.at(-1)?.key, values.settings.length + values.omitted!]).toEqual(['vm.z', 5001]);
});

test('a value that keeps changing is published a few times, then not even after a restart, and again once steady', () => {
  let [volatility, published, writes] = [new Volatility(), [] as NodeSetting[], 0];
  const pass = (live: number): void => {
    const settings: NodeSetting[] = [{ key: 'k', state: 'held', wanted: '>1', live: String(live) }];
    volatility.observe(settings);
    const next = volatility.steadied(settings, published);
    writes += Number(JSON.stringify(next) !== JSON.stringify(published));
    published = next;
  };
  for (let live = 0; live < 100; live++) pass(live);
  volatility = new Volatility();
  for (let live = 100; live < 200; live++) pass(live);
  expect([writes, published]).toMatchObject([7, [{ live: undefined, isVolatile: true }]]);
  for (let n = 0; n < 20; n++) pass(5);
  expect([writes, published]).toMatchObject([8, [{ live: '5' }]]);
});
