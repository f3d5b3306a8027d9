import { statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { KernelFileBackend } from '../../../src/agent/backends/kernel-file.js';
import type { EngineContext } from '../../../src/agent/engine/backend.js';
import { isRounded, writeOnly } from '../../../src/agent/engine/values.js';
import { profileConditions } from '../../../src/agent/snapshot.js';
import { Volatility } from '../../../src/agent/volatility.js';
import { statePath } from '../../../src/api/names.js';
import { startAgent, sysctls } from './rig.js';

/** An agent whose kernel counts its reads, and may bend a value. */
async function agentOn(host: ScratchHost, bend = (_path: string, value: string) => value) {
  const reads: string[] = [];
  class Kernel extends KernelFileBackend {
    override read(path: string) {
      reads.push(path);
      return super.read(path);
    }
    override async write(path: string, value: string) {
      return super.write(path, bend(path, value));
    }
  }
  return { ...(await startAgent(host, { backends: (context: EngineContext) => [new Kernel(context)] })), reads };
}

const versionOfState = (host: ScratchHost) => statSync(host.path(statePath), { bigint: true }).ctimeNs;

describe('an edit', () => {
  const keys = Array.from({ length: 40 }, (_, index) => `vm.k${index}`);
  const hostWithKeys = () => new ScratchHost(Object.fromEntries(keys.map((key) => [key, 7])));
  const valuesWith = (last: string) => Object.fromEntries(keys.map((key) => [key, key === 'vm.k39' ? last : '1']));
  const profileWith = (last: string) => sysctls(...Object.entries(valuesWith(last)).map((pair) => pair.join('=')));

  test.for([
    ['a profile', (last: string) => [profileWith(last), {}] as const],
    ['a scope', (last: string) => [undefined, { layers: valuesWith(last) }] as const],
    ['defaults', (last: string) => [undefined, { defaults: valuesWith(last) }] as const],
  ] as const)('of one value in %s touches only that key, and is stored with its original', async ([, inputs]) => {
    const host = hostWithKeys();
    const agent = await agentOn(host);
    const [[text, options], ...edits] = [inputs('7'), inputs('2'), inputs('3')];
    await agent.tune(text, options);
    agent.writes();
    agent.reads.length = 0;
    for (const [data, layers] of edits) expect(await agent.edit(data, layers)).toBe(true);
    expect([agent.writes(), new Set(agent.reads).size]).toEqual([['vm.k39=2', 'vm.k39=3'], 1]);

    const restarted = await startAgent(host);
    await restarted.offline();
    expect(restarted.writes()).toEqual([]);
    await restarted.revert();
    expect(host.read('vm.k39')).toBe('7');
  });

  test.for([
    ['a later line replaces', '[sysctl]\nvm.k0=@\nvm.k0=1', {}],
    ['a later section replaces', '[sysctl]\nvm.k0=@\n[more]\ntype=sysctl\nvm.k0=1', {}],
    ['a scope overrides', '[sysctl]\nvm.k0=@', { layers: { 'vm.k0': '1' } }],
    ['is disabled', '[sysctl]\nenabled=false\nvm.k0=@', {}],
    ['is deferred', '[sysctl]\nvm.k0=@', { annotations: { 'tuned.openshift.io/deferred': 'update' } }],
    ['is paused', '[sysctl]\nvm.k0=@', { paused: true }],
    ['is a floor that is met', '[sysctl]\nvm.k0=>@', {}],
    ['is cancelled', '[sysctl]\nvm.dirty_ratio=@\nvm.dirty_bytes=65536', {}],
  ] as const)('of a line that %s writes nothing', async ([, text, options]) => {
    const { tune, writes } = await startAgent(
      new ScratchHost({ 'vm.k0': 7, 'vm.dirty_ratio': 7, 'vm.dirty_bytes': 0 }),
    );
    await tune(text.replace('@', '1'), options);
    writes();
    await tune(text.replace('@', '2'), options);
    expect(writes()).toEqual([]);
  });

  test('takes no key through its original, however the key moves', async () => {
    const host = hostWithKeys();
    host.write('/usr/lib/tuned/base/tuned.conf', sysctls('vm.k0=4'));
    const { tune, writes } = await startAgent(host);
    await tune(sysctls('vm.k0=1', 'vm.k1=1'));
    await tune(sysctls('vm.k2=1', 'vm.k1=1', 'vm.k0=2'));
    await tune(sysctls('vm.k1=1', 'vm.k0=3'), { profile: 'other' });
    await tune('[main]\ninclude=base\n[renamed]\ntype=sysctl\nvm.k1=1');
    await tune(undefined, { layers: { 'vm.k0': '5', 'vm.k1': '1' } });
    await tune(undefined, { layers: { 'vm.k[01]': '1' } });
    expect(writes().join(' ')).toBe('vm.k0=1 vm.k1=1 vm.k2=1 vm.k0=2 vm.k2=7 vm.k0=3 vm.k0=4 vm.k0=5 vm.k[01]=1');
  });
});

describe('a value that the kernel rounds', () => {
  test.for([
    ['250', '252', true],
    ['1', '4', true],
    ['255', '260', true],
    ['1000', '1024', true],
    ['130', '128', true],
    ['5000 9', '4096 9', true],
    ['1', '0', false],
    ['2', '1', false],
    ['3', '2', false],
    ['100', '4096', false],
    ['1000000', '65536', false],
    ['bbr', 'cubic', false],
    ['y', '0x0007', true],
    ['y', '0x0000', false],
    ['-1', '100', true],
    ['-1', '0', false],
  ] as const)('%s reading back as %s: %s', ([written, found, expected]) => {
    expect(isRounded('/proc/sys/a', written, found)).toBe(expected);
  });

  test("is not taken from another writer's", async () => {
    const host = new ScratchHost({ 'net.a': 1000 });
    const others = ['256'];
    const { tune } = await agentOn(host, (_path, value) => others.pop() ?? value);
    await tune(sysctls('net.a=250'));
    expect(host.read('net.a')).toBe('250');
  });

  test('holds, with a note, and is written once, also over a restart', async () => {
    const host = new ScratchHost({ 'net.a': 1000, 'vm.nr_hugepages': 0 });
    const toTicks = (_path: string, value: string) => String(Math.ceil(Number(value) / 4) * 4);
    const first = await agentOn(host, toTicks);
    await first.tune(sysctls('net.a=101'));
    await first.tune(sysctls('net.a=250'));
    const second = await agentOn(host, toTicks);
    const snapshot = await second.tune(sysctls('net.a=250'));
    expect([first.writes(), second.writes()]).toEqual([['net.a=101', 'net.a=250'], []]);
    expect(profileConditions(snapshot, [], new Date())[1]).toMatchObject({
      reason: 'AsExpected',
      message: expect.stringContaining('note: net.a: the kernel has rounded or restated it, and "252" is in force'),
    });
    host.write('net.a', 256);
    expect((await second.tune(sysctls('net.a=250', 'vm.nr_hugepages=510'))).errors).toHaveLength(1);
    expect(host.read('net.a')).toBe('252');
  });
});

test('a key that cannot be read is written once for each change and boot, and never restored', async () => {
  const host = new ScratchHost({ 'vm.drop_caches': 0 });
  const tuneAnew = async (text: string | undefined) => {
    const { tune, writes } = await startAgent(host);
    await tune(text);
    return { ...(await tune(text)), writes: writes() };
  };
  expect(await tuneAnew(sysctls('vm.drop_caches=1'))).toMatchObject({
    writes: ['vm.drop_caches=1'],
    errors: [],
    warnings: [expect.stringContaining('no original to restore')],
    settings: [{ state: 'held', live: writeOnly }],
  });
  expect((await tuneAnew(sysctls('vm.drop_caches=1'))).writes).toEqual([]);
  expect((await tuneAnew(sysctls('vm.drop_caches=3'))).writes).toHaveLength(1);
  host.reboot();
  expect((await tuneAnew(sysctls('vm.drop_caches=3'))).writes).toHaveLength(1);
  expect(await tuneAnew(undefined)).toMatchObject({ writes: [], diagnostics: [] });
});

describe('what comes and goes', () => {
  const filterOf = (name: string) => `net.ipv4.conf.${name}.rp_filter`;

  test('costs no write of the state, the boot unit or the Profile, but to save an original', async () => {
    const host = new ScratchHost({ [filterOf('lxcb')]: 2, [filterOf('all')]: 2, '/run/systemd/system/x': '' });
    const { tune, reported, clock } = await startAgent(host);
    const pass = async () => {
      await clock.advance(30_000);
      const snapshot = await tune(undefined, { layers: { [filterOf('*')]: '0' } });
      await reported();
      return [snapshot, host.read('/var/lib/tunebridge/boot-values.conf')];
    };
    const [first, version] = [await pass(), versionOfState(host)];
    host.write(filterOf('a'), 0);
    expect(await pass()).toEqual(first);
    host.remove('net.ipv4.conf.lxcb');
    expect([await pass(), versionOfState(host)]).toEqual([first, version]);
    host.write(filterOf('ab'), 1);
    expect([await pass(), host.read(filterOf('ab'))]).toEqual([first, '0']);
    await (await startAgent(host)).revert();
    expect(host.read(filterOf('ab'))).toBe('1');
  });

  test('stops changing what is published, even where a key is left with nothing at times', () => {
    const volatility = new Volatility();
    const texts: string[] = [];
    for (let pass = 0; pass < 20; pass++) {
      const found = pass % 2 ? { state: 'held' as const, live: '1', since: `${pass}` } : { state: 'skipped' as const };
      const settings = [{ key: 'group.a', wanted: '1', ...found }];
      volatility.observe(settings);
      texts.push(JSON.stringify(volatility.steadied(settings, JSON.parse(texts.at(-1) ?? '[]'))));
    }
    expect(new Set(texts.slice(10)).size).toBe(1);
  });

  test.for([
    ['', 'it lacks /sys/class/scsi_host/host0/link_power_management_policy'],
    ['devices=host7', 'it lacks a device for [scsi_host] that matches "host7"'],
  ])('missing hardware is named in a note (%s)', async ([line, note = '']) => {
    const host = new ScratchHost({ '/sys/bus/scsi/devices/host0/uevent': '' });
    const { diagnostics, settings } = await (await startAgent(host)).tune(`[scsi_host]\nalpm=min_power\n${line}`);
    expect([diagnostics, settings[0]?.why]).toEqual([[], expect.stringContaining(note)]);
  });
});

test('the boot unit writes keys that bound each other in the order that the kernel takes', async () => {
  const [low, high] = ['low', 'high'].map((end) => `net.ipv4.ipfrag_${end}_thresh`);
  const host = new ScratchHost({ [`${low}`]: 300, [`${high}`]: 400, '/run/systemd/system/x': '' });
  const { tune, reported } = await startAgent(host);
  const orderOf = async (...lines: string[]) => {
    await tune(sysctls(...lines));
    await reported();
    return host.read('/var/lib/tunebridge/boot-values.conf')?.match(/(?<=^w \S+ipfrag_)[a-z]+/gm);
  };
  expect(await orderOf(`${high}=20`, `${low}=10`)).toEqual(['low', 'high']);
  expect(await orderOf(`${low}=800`, `${high}=900`)).toEqual(['high', 'low']);
});

test('an edit that is taken back while the agent is down is not blamed on another writer', async () => {
  const host = new ScratchHost({ 'vm.swappiness': 60 });
  const { tune } = await startAgent(host);
  for (const value of [60, 10]) await tune(`[sysctl]\nvm.swappiness=${value}`);
  const { diagnostics } = await (await startAgent(host)).tune('[sysctl]\nvm.swappiness=60');
  expect([diagnostics, host.read('vm.swappiness')]).toEqual([[], '60']);
});
