import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { needProgram } from '../../support/processes.js';
import { startAgent, sysctls, type TuneOptions } from './rig.js';

const UNITS = '/etc/systemd/system';
const UNIT = `${UNITS}/tunebridge-boot.service`;
const VALUES = '/var/lib/tunebridge/boot-values.conf';

type Files = Record<string, string | number>;

const newHost = (files: Files) => new ScratchHost({ '/run/systemd/system/other.service': '', ...files });

/** One run of an agent, whose report reaches the server. */
async function tune(host: ScratchHost, data: string | undefined, options?: TuneOptions) {
  const agent = await startAgent(host);
  await agent.tune(data, options);
  await agent.reported();
  return agent;
}

/** The node comes up with these values, and the real systemd-tmpfiles does what the unit asks, under the scratch root. */
async function reboot(host: ScratchHost, files: Files): Promise<void> {
  const program = await needProgram('systemd-tmpfiles');
  host.reboot(files);
  rmSync(host.path('/run/tunebridge'), { recursive: true, force: true });
  if (host.read(VALUES) === undefined) return;
  for (const [, flags] of host.read(UNIT)!.matchAll(/systemd-tmpfiles (.*) \S+$/gm)) {
    execFileSync(program, [`--root=${host.root}`, ...flags!.split(' '), host.path(VALUES)]);
  }
}

test('the node boots with what the agent wrote, as text, and gets back the originals of that boot', async () => {
  const pattern = String.raw`/cores/%e "a" \n\x41 $HOME é`;
  const host = newHost({
    'vm.a': 1,
    'vm.floor': 1,
    'kernel.core_pattern': 'c',
    '/sys/block/a/x': 1,
    '/sys/block/b/x': 1,
  });
  await tune(host, `${sysctls('vm.a=7', 'vm.floor=>5', `kernel.core_pattern=${pattern}`)}\n[sysfs]\n/sys/block/*/x=8`);
  const keys = ['vm.a', 'vm.floor', 'kernel.core_pattern', '/sys/block/a/x', '/sys/block/b/x'];

  await reboot(host, Object.fromEntries(keys.map((key) => [key, 2])));
  expect(keys.map((key) => host.read(key))).toEqual(['7', '5', pattern, '8', '8']);
  const agent = await startAgent(host);
  await agent.offline();
  expect(agent.writes()).toEqual([]);

  await tune(host, undefined);
  expect(keys.map((key) => host.read(key))).toEqual(['2', '2', '2', '2', '2']);
  expect(readdirSync(host.path(UNITS), { recursive: true })).toEqual(['multi-user.target.wants']);
});

test('a revert that is the first to run after a boot restores its originals, and leaves no folder', async () => {
  const host = newHost({ 'vm.a': 1 });
  await tune(host, sysctls('vm.a=7'));
  await reboot(host, { 'vm.a': 2 });
  expect((await (await startAgent(host)).revert()).diagnostics).toEqual([]);
  expect(host.read('vm.a')).toBe('2');
  expect([UNIT, '/run/tunebridge', '/var/lib/tunebridge'].filter((path) => existsSync(host.path(path)))).toEqual([]);
});

test.for([{}, { 'tuned.openshift.io/deferred': 'always' }] as const)(
  "what a key resets gets back that boot's originals: %j",
  async (annotations) => {
    const [redirects, card] = ['net.ipv4.conf.all.accept_redirects', 'net.ipv4.conf.eth0.forwarding'];
    const atBoot = { 'net.ipv4.ip_forward': 0, [redirects]: 0, [card]: 1, '/sys/class/net/eth0/device/x': '' };
    const host = newHost(atBoot);
    await tune(host, sysctls('net.ipv4.ip_forward=1'), { annotations });
    for (const _ of [1, 2]) {
      await reboot(host, atBoot);
      await tune(host, sysctls('net.ipv4.ip_forward=1'));
    }
    // As the kernel leaves them once forwarding is off again.
    host.write(redirects, 1);
    host.write(card, 0);
    await tune(host, undefined);
    expect([host.read('net.ipv4.ip_forward'), host.read(redirects), host.read(card)]).toEqual(['0', '0', '1']);
  },
);

test('a file that is out of reach as the agent starts keeps its original', async () => {
  const [online, file] = ['online', 'power/energy_perf_bias'].map((name) => `/sys/devices/system/cpu/cpu1/${name}`);
  const [host, text] = [newHost({ [online!]: 1, [file!]: 6 }), `[sysfs]\n${file}=0`];
  await tune(host, text);
  await reboot(host, { [file!]: 6 });
  host.write(online!, 0);
  host.remove(file!);
  await tune(host, text);
  host.write(online!, 1);
  host.write(file!, 0);
  await tune(host, undefined);
  expect(host.read(file!)).toBe('6');
});

test('what a service sets after the unit has run is the original', async () => {
  const host = newHost({ 'vm.a': 1 });
  await tune(host, sysctls('vm.a=7'));
  await reboot(host, { 'vm.a': 2 });
  host.write('vm.a', 3);
  await tune(host, sysctls('vm.a=7'));
  await tune(host, undefined);
  expect(host.read('vm.a')).toBe('3');
});

test("where the copies are empty, the last boot's original stands", async () => {
  const host = newHost({ 'vm.a': 1 });
  await tune(host, sysctls('vm.a=7'));
  await reboot(host, { 'vm.a': 2 });
  execFileSync('find', [host.path('/run/tunebridge'), '-type', 'f', '-exec', 'truncate', '-s0', '{}', '+']);
  await tune(host, undefined);
  expect(host.read('vm.a')).toBe('1');
});

test('a deferred change is what the node boots with', async () => {
  const host = newHost({ 'vm.a': 1, 'vm.b': 1 });
  await tune(host, sysctls('vm.a=7'));
  await tune(host, sysctls('vm.b=8'), { annotations: { 'tuned.openshift.io/deferred': 'always' } });
  await reboot(host, { 'vm.a': 1, 'vm.b': 1 });
  expect([host.read('vm.a'), host.read('vm.b')]).toEqual(['1', '8']);
});

const readahead = (disk: string) => `/sys/block/${disk}/queue/read_ahead_kb`;
const disks = { [readahead('sda')]: 128, [readahead('sdb')]: 128 };
const twoSections = (data: string, value: number) =>
  `[data]\ntype=disk\ndevices=${data}\nreadahead=${value}\n[disk]\nreadahead=4096`;

test('a key that two sections share is there at boot, for the devices of each', async () => {
  const host = newHost(disks);
  await tune(host, twoSections('sdb', 16));
  await reboot(host, disks);
  expect(Object.keys(disks).map((path) => host.read(path))).toEqual(['4096', '16']);
});

test.for([
  ['value', twoSections('sdb', 32), ['4096', '32']],
  ['devices', twoSections('sda', 16), ['16', '4096']],
  ['factor', `${twoSections('sdb', 16)}\nreadahead_multiply=2`, ['8192', '16']],
] as const)("a deferred change of a section's %s is what its devices boot with", async ([, edited, expected]) => {
  const host = newHost(disks);
  await tune(host, twoSections('sdb', 16));
  await tune(host, edited, { annotations: { 'tuned.openshift.io/deferred': 'always' } });
  await reboot(host, disks);
  expect(Object.keys(disks).map((path) => host.read(path))).toEqual(expected);
});

test('an MTU that the network manager has come to set stays when its key goes', async () => {
  const [card, profile] = ['/sys/devices/pci0/net/eth0', '[net]\nmtu=9000'];
  const host = newHost({ [`${card}/mtu`]: 1500 });
  host.link('/sys/class/net/eth0', card);
  await tune(host, profile);
  await reboot(host, { [`${card}/mtu`]: 1500 });
  host.write(`${card}/mtu`, 9000);
  for (const text of [profile, undefined]) await tune(host, text);
  expect(host.read(`${card}/mtu`)).toBe('9000');
});

test('at boot a governor comes before the preference that it must allow', async () => {
  const policy = '/sys/devices/system/cpu/cpu0/cpufreq';
  const host = newHost({
    [`${policy}/scaling_available_governors`]: 'performance powersave',
    [`${policy}/scaling_governor`]: 'performance',
    [`${policy}/energy_performance_preference`]: 'performance',
  });
  await tune(host, '[cpu]\nenergy_performance_preference=power\ngovernor=powersave');
  expect(host.read(VALUES)?.match(/(?<=^w \S+\/)\w+(?= )/gm)).toEqual([
    'scaling_governor',
    'energy_performance_preference',
  ]);
});

test('broad keys come first, and what would harm a boot or was not written is left out', async () => {
  const [narrow, broad] = ['net.ipv4.conf.eth0.forwarding', 'net.ipv4.ip_forward'];
  const host = newHost({ [narrow]: 1, [broad]: 0, 'kernel.panic': 10, 'kernel.modules_disabled': 0, 'vm.same': 1 });
  await tune(
    host,
    sysctls(`${narrow}=0`, `${broad}=1`, 'kernel.panic=0', 'kernel.modules_disabled=1', 'vm.same=1', 'vm.absent=1'),
  );
  expect(host.read(VALUES)?.match(/(?<=^w )\S+/gm)).toEqual([
    '/proc/sys/net/ipv4/ip_forward',
    '/proc/sys/net/ipv4/conf/eth0/forwarding',
  ]);
});

test('a paused node boots untuned', async () => {
  const host = newHost({ 'vm.a': 1 });
  await tune(host, sysctls('vm.a=7'));
  await tune(host, sysctls('vm.a=7'), { paused: true });
  await reboot(host, { 'vm.a': 1 });
  expect(host.read('vm.a')).toBe('1');
});

test('a node without systemd, a dry run and a masked unit get nothing', async () => {
  const [plain, dry, masked] = [new ScratchHost({ 'vm.a': 1 }), newHost({ 'vm.a': 1 }), newHost({ 'vm.a': 1 })];
  mkdirSync(masked.path(UNITS), { recursive: true });
  symlinkSync('/dev/null', masked.path(UNIT));
  for (const host of [plain, dry, masked]) {
    const agent = await startAgent(host, { dryRun: host === dry });
    await agent.tune(`${sysctls('vm.a=7')}\n[modules]\nloop=+r`);
    await agent.reported();
    expect(host.read(VALUES)).toBeUndefined();
  }
  expect(readdirSync(masked.path(UNITS))).toEqual(['tunebridge-boot.service']);
});

test('a unit that cannot be written is a warning', async () => {
  const host = newHost({ 'vm.a': 1, [UNITS]: 'a file' });
  const agent = await tune(host, sysctls('vm.a=7'));
  expect(await agent.tune(sysctls('vm.a=7'))).toMatchObject({
    errors: [],
    warnings: [expect.stringContaining('after a reboot')],
  });
});
