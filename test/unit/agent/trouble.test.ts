import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { type AgentSnapshot, profileConditions } from '../../../src/agent/snapshot.js';
import { statePath } from '../../../src/api/names.js';
import { startAgent, sysctls } from './rig.js';

const conditionsOf = (snapshot: AgentSnapshot) =>
  profileConditions(snapshot, [], new Date())
    .map(({ type, status }) => `${type}=${status}`)
    .join(' ');

describe('a state folder that cannot be written', () => {
  const draft = '/var/lib/tunebridge/.state.json.tunebridge-draft';
  async function tunedThenFull(text = sysctls('vm.a=1')): Promise<ScratchHost> {
    const host = new ScratchHost({ 'vm.a': 7, 'vm.b': 7 });
    await (await startAgent(host)).tune(text);
    host.write(`${draft}/blocker`, '');
    return host;
  }

  test.for(['full', 'freed'])(
    "lets a reboot tune, and a later agent restore this boot's original (%s)",
    async (end) => {
      const host = await tunedThenFull();
      host.reboot({ 'vm.a': 8 });
      const first = await startAgent(host);
      await first.offline();
      expect(host.read('vm.a')).toBe('1');
      expect(conditionsOf(await first.tune(sysctls('vm.a=2')))).toBe('Applied=True Degraded=True');
      if (end === 'freed') host.remove(draft);
      const second = await startAgent(host);
      await second.offline();
      expect([host.read('vm.a'), second.writes()]).toEqual(['2', []]);
      await second.tune(undefined);
      expect(host.read('vm.a')).toBe('8');
      if (end === 'full') host.remove(draft);
      expect([(await second.tune(undefined)).diagnostics, readdirSync(host.path('/run/tunebridge'))]).toEqual([[], []]);
    },
  );

  test("with no room in /run either, lets the last boot's originals stand", async () => {
    const host = await tunedThenFull();
    host.write('/run', '');
    host.reboot({ 'vm.a': 8 });
    expect((await (await startAgent(host)).tune(sysctls('vm.a=2'))).warnings).toEqual([]);
    expect(host.read('vm.a')).toBe('2');
    await (await startAgent(host)).tune(undefined);
    expect(host.read('vm.a')).toBe('7');
  });

  test('lets a reboot bring the new keys of a deferred change', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const annotations = { 'tuned.openshift.io/deferred': 'always' };
    await (await startAgent(host)).tune(sysctls('vm.a=1'), { annotations });
    host.write(`${draft}/blocker`, '');
    host.reboot();
    await (await startAgent(host)).offline();
    expect(host.read('vm.a')).toBe('1');
  });

  test('withholds a new key, and says so', async () => {
    const host = await tunedThenFull();
    const { tune } = await startAgent(host);
    const full = await tune(sysctls('vm.a=2'), { layers: { 'vm.b': '2' } });
    expect([host.read('vm.a'), host.read('vm.b'), full.failing]).toEqual(['2', '7', ['vm.b']]);
    expect(conditionsOf(full)).toBe('Applied=False Degraded=True');
    expect(full.errors[0]).toMatch(/vm.b: it is not written.*cannot save/);
    host.remove(draft);
    expect(conditionsOf(await tune(sysctls('vm.a=2'), { layers: { 'vm.b': '2' } }))).toBe(
      'Applied=True Degraded=False',
    );
  });

  test('lets a revert finish', async () => {
    const host = await tunedThenFull(`${sysctls('vm.a=1')}\n[modules]\nkvm=nested=1`);
    expect((await (await startAgent(host)).revert()).diagnostics).toEqual([]);
    expect([host.read('vm.a'), host.read('/etc/modprobe.d/tuned.conf')]).toEqual(['7', undefined]);
    expect(readdirSync(host.path('/run'))).toEqual([]);
  });
});

describe("a host's file that the tuning relies on", () => {
  const [base, variables] = ['/etc/tuned/base/tuned.conf', '/etc/tuned/v.conf'];
  const newHost = () =>
    new ScratchHost({
      'vm.a': 7,
      [base]: `[main]\ninclude=blank\n${sysctls('vm.a=1')}`,
      '/usr/lib/tuned/blank/tuned.conf': '[main]\nsummary=nothing',
      '/usr/lib/tuned/outer/tuned.conf': '[main]\ninclude=base',
      [variables]: 'x=1',
    });
  const uses = [
    [base, '[main]\ninclude=base'],
    [base, '[main]\ninclude=-base'],
    ['/usr/lib/tuned/outer/tuned.conf', '[main]\ninclude=outer'],
    [variables, `[variables]\nx=2\ninclude=${variables}\n${sysctls('vm.a=${x}')}`],
  ] as const;
  const damages: Record<string, (host: ScratchHost, path: string) => void> = {
    ...Object.fromEntries(
      ['', '# note\n\n', '\0\0\0\0', '[main]\n', '[sysctl]\n'].map((text) => [
        `cut to ${JSON.stringify(text)}`,
        (host: ScratchHost, path: string) => writeFileSync(host.path(path), text),
      ]),
    ),
    deleted: (host, path) => host.remove(path),
    'made a folder': (host, path) => {
      host.remove(path);
      mkdirSync(host.path(path));
    },
  };

  test.for(Object.entries(damages))('keeps its keys when it is %s, also over a reboot', async ([, damage]) => {
    for (const [path, text] of uses) {
      const host = newHost();
      const before = host.read(path)!;
      expect((await (await startAgent(host)).tune(text)).diagnostics).toEqual([]);
      damage(host, path);
      host.reboot({ 'vm.a': 7 });
      const { tune } = await startAgent(host);
      await tune(text);
      const after = await tune(text);
      expect([host.read('vm.a'), conditionsOf(after)], text).toEqual(['1', 'Applied=False Degraded=True']);
      expect(after.errors.join()).toMatch(/base|outer|v\.conf/);
      rmSync(host.path(path), { recursive: true, force: true });
      host.write(path, before);
      expect((await tune(text)).diagnostics).toEqual([]);
    }
  });

  test.for([
    ['is no longer included', '[main]\ninclude=blank', {}],
    ['is accepted as empty', '[main]\ninclude=base', { 'tunebridge.dev/accept-skipped': 'include=base' }],
  ] as const)('gives up its keys once it %s', async ([, text, annotations]) => {
    const host = newHost();
    const { tune } = await startAgent(host);
    await tune('[main]\ninclude=base');
    host.write(base, '[main]\ninclude=blank');
    expect((await tune('[main]\ninclude=base')).isResolved).toBe(false);
    expect([(await tune(text, { annotations })).errors, host.read('vm.a')]).toEqual([[], '7']);
    expect((await tune(text)).diagnostics).toEqual([]);
  });

  test('is not believed when it is blank and keys would go, even if the state lists no files', async () => {
    const host = newHost();
    await (await startAgent(host)).tune('[main]\ninclude=base');
    const state = JSON.parse(host.read(statePath)!);
    delete state.tuning.hostFiles;
    host.write(statePath, JSON.stringify(state));
    host.write(base, '');
    const { isResolved } = await (await startAgent(host)).tune('[main]\ninclude=base');
    expect([isResolved, host.read('vm.a')]).toEqual([false, '1']);
  });

  test("is not held against the layers' keys", async () => {
    const host = newHost();
    host.write('vm.b', 7);
    const { tune } = await startAgent(host);
    await tune('[main]\ninclude=base');
    host.write(base, '');
    const { isResolved, failing } = await tune('[main]\ninclude=base', { layers: { 'vm.b': '2' } });
    expect([isResolved, failing, host.read('vm.b')]).toEqual([false, [], '2']);
  });

  test('does not include one that was always blank', async () => {
    const host = new ScratchHost({ 'vm.a': 7, [base]: '' });
    const { tune } = await startAgent(host);
    await tune(`[main]\ninclude=base\n${sysctls('vm.a=1')}`);
    expect([(await tune('[main]\ninclude=base')).diagnostics, host.read('vm.a')]).toEqual([[], '7']);
  });

  test('may be edited, and may move to another folder', async () => {
    const host = newHost();
    const { tune } = await startAgent(host);
    await tune('[main]\ninclude=base');
    host.remove(base);
    host.write('/etc/tuned/profiles/base/tuned.conf', sysctls('vm.a=2'));
    expect([(await tune('[main]\ninclude=base')).diagnostics, host.read('vm.a')]).toEqual([[], '2']);
  });
});

test.for([
  ['net.ipv4.tcp_tw_recycle', 'it has been gone since Linux 4.12'],
  ['net.bridge.bridge-nf-call-iptables', 'load the module br_netfilter'],
  ['vm.swapiness', 'did you mean "vm.swappiness"?'],
  ['vm.of_a_vendor', 'check its spelling'],
])('says why the kernel may lack %s', async ([key, advice = '']) => {
  const { errors } = await (await startAgent(new ScratchHost())).tune(`[sysctl]\n${key}=0`);
  expect(errors).toEqual([expect.stringContaining(`this kernel has no such key; ${advice}`)]);
});

test('does not say that a device is missing when an earlier section has it', async () => {
  const host = new ScratchHost({
    '/sys/class/scsi_host/host0/link_power_management_policy': 'max_performance',
    '/sys/bus/scsi/devices/host0/uevent': '',
  });
  const text = '[most]\ntype=scsi_host\ndevices=host*\nalpm=min_power\n[scsi_host]\ndevices=host0\nalpm=medium_power';
  const { settings } = await (await startAgent(host)).tune(text);
  expect(settings.map(({ why }) => why)).toContainEqual(expect.stringContaining('that no earlier section has taken'));
});
