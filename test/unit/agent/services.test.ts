import { chmodSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { HostPrograms } from '../../../src/host/programs.js';
import { HostRoot } from '../../../src/host/root.js';
import { builtInPlugins } from '../../../src/tuned/plugins/registry.js';
import { checkSetting } from '../../../src/validate/settings.js';
import { startAgent } from './rig.js';

const socketFile = '/run/systemd/transient/tunebridge-timestamping.socket';
const up = { ActiveState: 'active', file: 'enabled' };
/** As systemd shows a unit that has never run, or that it has forgotten. */
const unloaded = { ConditionResult: 'no', ConditionTimestampMonotonic: '0' };

/** Stands in for systemctl, systemd-run and mount. */
class Programs extends HostPrograms {
  readonly changes: string[] = [];
  /** The first word of the next change, if that is to fail, and what it then says. */
  failure: [string, string] | undefined;
  readonly units: Record<string, Record<string, string>> = {
    'stalld.service': { ActiveState: 'inactive', file: 'disabled' },
    'once.service': { ActiveState: 'inactive', file: 'static', Type: 'oneshot', RemainAfterExit: 'no', ...unloaded },
    'rival.service': { ActiveState: 'inactive', Conflicts: 'shutdown.target NetworkManager.service' },
    'irqbalance.service': { ...up },
    'timemaster.service': { ActiveState: 'inactive', Conflicts: 'chronyd.service ntpd.service' },
    'chronyd.service': { ...up },
    'ntpd.service': { ActiveState: 'inactive' },
    'rpcbind.service': { ...up, RequiredBy: 'statd.service' },
    'statd.service': { ...up, BoundBy: 'notify.service' },
    'notify.service': { ...up },
    'ssh.service': { ...up },
    'sshd.service': { ...up, Id: 'ssh.service' },
    'node.service': { ...up, Id: 'kubelet.service' },
    'kubelet.service': { ...up },
    'certs.service': { ...up, RequiredBy: 'proxy.service' },
    'proxy.service': { ...up, BoundBy: 'certs.service kubelet.service' },
    'NetworkManager.service': { ...up },
    'networking.service': { ActiveState: 'inactive', file: 'enabled' },
  };
  /** What a start makes of a unit. */
  started: Record<string, string> = { ActiveState: 'active' };
  readonly #host: ScratchHost;

  constructor(host: ScratchHost) {
    super(new HostRoot(host.root), ['false']);
    this.#host = host;
  }

  override async run(program: string, args: readonly string[]): Promise<string> {
    const [verb = '', ...names] = args.filter((word) => !word.startsWith('--'));
    const propertiesOf = (Id: string) => ({ Id, ...(this.units[Id] ?? { LoadState: 'not-found' }) });
    const linesOf = (name: string) => Object.entries(propertiesOf(name)).map((pair) => pair.join('='));
    if (verb === 'show') return names.map((name) => linesOf(name).join('\n')).join('\n\n');
    if (verb === 'list-unit-files') return names.map((name) => `${name} ${this.units[name]?.file}`).join('\n');
    if (this.failure?.[0] === verb) throw new Error(this.failure[1]);
    this.changes.push(program === 'systemd-run' ? program : [verb, ...names].join(' '));
    const unit = this.units[names[0] ?? ''] ?? {};
    if (verb === 'start' && unit.Type === undefined) Object.assign(unit, this.started);
    if (verb === 'start') this.#stop(unit.Conflicts);
    if (verb === 'stop') this.#stop(names[0]);
    if (verb.endsWith('able')) unit.file = `${verb}d`;
    if (program === 'systemd-run') this.#host.write(socketFile, '');
    if (verb === 'stop' && socketFile.endsWith(`/${names[0]}`)) this.#host.remove(socketFile);
    if (program === 'mount') {
      const table = this.#host.read('/proc/1/mountinfo') ?? '';
      const line = new RegExp(`( ${names[1]?.replace(' ', '.040')} .* rw).*`);
      this.#host.write('/proc/1/mountinfo', table.replace(line, names[0]?.endsWith('0') ? '$1,nobarrier' : '$1'));
    }
    return '';
  }

  #stop(names = ''): void {
    for (const name of names.split(' ')) {
      const unit = this.units[name];
      if (unit === undefined) continue;
      Object.assign(unit, { ActiveState: 'inactive', SubState: 'dead' });
      this.#stop(unit.RequiredBy ?? unit.BoundBy);
    }
  }
}

async function node(files: Record<string, string> = {}) {
  const host = new ScratchHost({ '/run/systemd/system/x': '', '/sys/devices/system/cpu/present': '0-7', ...files });
  const programs = new Programs(host);
  const changes = () => programs.changes.splice(0).join('; ').replaceAll('.service', '');
  return { host, programs, changes, ...(await startAgent(host, { programs })) };
}

test.for([
  ['[service]\nservice.stalld=start,enable', 'start stalld; enable stalld', 'disable stalld; stop stalld'],
  ['[service]\nservice.irqbalance.service=start; stop', 'stop irqbalance', 'start irqbalance'],
  ['[service]\nservice.once=start,enable', 'start once', 'stop once'],
  ['[service]\nservice.networking=stop,disable', 'disable networking', 'enable networking'],
  ['[service]\nservice.timemaster=start', 'start timemaster', 'stop timemaster; start chronyd'],
  ['[service]\nservice.rpcbind=stop', 'stop rpcbind', 'start rpcbind; start statd; start notify'],
  ['[service]\nservice.absent=stop,disable', '', ''],
  ['[rtentsk]', 'systemd-run', 'stop tunebridge-timestamping.socket'],
  ['[rtentsk]\ntimestamping=false', '', ''],
])('%j is done once, also across a restart, and undone', async ([text, done, undone]) => {
  const { host, programs, tune, changes } = await node();
  expect([(await tune(text)).diagnostics, changes()]).toEqual([[], done]);
  const again = await startAgent(host, { programs });
  expect([(await again.tune(text)).diagnostics, changes()]).toEqual([[], '']);
  expect([(await again.tune(undefined)).diagnostics, changes()]).toEqual([[], undone]);
});

test.for<[string, string[]]>([
  ['chronyd', ['timemaster=start', 'timemaster=start\nservice.chronyd=stop', 'chronyd=stop']],
  ['chronyd', ['timemaster=start', 'chronyd=stop']],
  ['statd', ['rpcbind=stop', 'statd=stop']],
  ['statd', ['rpcbind=start,disable', 'rpcbind=stop,disable']],
])('%s, which another unit has stopped, runs again after %j', async ([unit, edits]) => {
  const { programs, tune } = await node();
  for (const text of edits) expect((await tune(`[service]\nservice.${text}`)).errors).toEqual([]);
  expect(programs.units[`${unit}.service`]?.ActiveState).toBe('inactive');
  expect((await tune(undefined)).diagnostics).toEqual([]);
  expect(programs.units[`${unit}.service`]?.ActiveState).toBe('active');
});

test.for([
  ['kubelet=stop', 'no pod'],
  ['containerd.service=start,disable', 'no pod'],
  ['tunebridge-boot=disable', 'the agent needs it'],
  ['systemd-reboot=start', 'takes the node down'],
  ['reboot.target=start', 'names no service'],
  ['-H=start', 'names no service'],
  ['k*=stop', 'names no service'],
  ['stalld=start,file:/tmp/x.conf', 'programs to run'],
  ['node=stop', 'no pod'],
  ['certs=stop', 'kubelet.service would stop too'],
  ['rival=start', 'NetworkManager.service would stop too'],
  ['NetworkManager=disable', 'cut off'],
  ['sshd=disable', 'name ssh.service itself'],
] as const)('service.%s is refused: %s', async ([line, why]) => {
  const { tune, changes } = await node();
  expect([(await tune(`[service]\nservice.${line}`)).errors, changes()]).toEqual([[expect.stringContaining(why)], '']);
});

test('a unit that stops is started again, a missing one is a warning, and no restore stops the kubelet', async () => {
  const { programs, tune, changes } = await node();
  for (const _ of [1, 2]) {
    programs.units['kubelet.service'] = { ActiveState: 'failed' };
    const { errors, warnings } = await tune('[service]\nservice.kubelet=start\nservice.absent=start');
    expect([errors, warnings[0], changes()]).toEqual([[], expect.stringContaining('not installed'), 'start kubelet']);
  }
  expect([(await tune(undefined)).diagnostics, changes()]).toEqual([[], '']);
});

test('a reboot that undoes a start or a stop is no drift, and a person who does is', async () => {
  const { host, programs, tune, changes } = await node();
  const text = '[service]\nservice.stalld=start\nservice.irqbalance=stop';
  const undo = () => {
    programs.units['stalld.service']!.ActiveState = 'inactive';
    programs.units['irqbalance.service']!.ActiveState = 'active';
    changes();
  };
  await tune(text);
  undo();
  host.reboot();
  expect([(await tune(text)).diagnostics, changes()]).toEqual([[], 'start stalld; stop irqbalance']);
  undo();
  expect((await tune(text)).warnings).toEqual(Array(2).fill(expect.stringContaining('probably written by')));
  changes();
  await tune(undefined);
  expect(changes()).toBe('start irqbalance; stop stalld');
});

test.for([
  ['irqbalance=stop', 'inactive', 'active', 'stop irqbalance; start irqbalance'],
  ['stalld=start', 'active', 'inactive', 'start stalld; stop stalld'],
])('%s returns to what this boot made of the unit', async ([line = '', first = '', atBoot = '', expected]) => {
  const { host, programs, tune, changes } = await node();
  for (const state of [first, atBoot]) {
    host.reboot();
    programs.units[`${line.split('=')[0]}.service`]!.ActiveState = state;
    await tune(`[service]\nservice.${line}`);
  }
  await tune(undefined);
  expect(changes()).toBe(expected);
});

test('of two spellings of one unit the later holds, and the other says so', async () => {
  const { tune, changes } = await node();
  const { settings } = await tune('[service]\nservice.stalld=stop\nservice.stalld.service=start');
  expect([changes(), settings]).toMatchObject([
    'start stalld',
    [{ state: 'skipped', why: expect.stringContaining('"service.stalld.service" comes later') }, { state: 'held' }],
  ]);
});

test.for(['irqbalance', 'rpcbind'])('%s stays down, with all that needs it, once the host masks it', async (name) => {
  const { programs, tune, changes } = await node();
  await tune(`[service]\nservice.${name}=stop`);
  programs.units[`${name}.service`]!.LoadState = 'masked';
  programs.failure = ['start', `Unit ${name}.service is masked.`];
  expect((await tune(undefined)).diagnostics).toEqual([]);
  programs.failure = undefined;
  expect([(await tune(undefined)).diagnostics, changes()]).toEqual([[], `stop ${name}`]);
});

test.for<Record<string, string>>([
  { ConditionResult: 'no', ConditionTimestampMonotonic: '7' },
  { ConditionResult: 'no', ConditionTimestampMonotonic: '0' },
  { ConditionResult: 'no', ConditionTimestampMonotonic: '7', Type: 'oneshot', RemainAfterExit: 'no' },
  { ConditionResult: 'yes', Result: 'exec-condition' },
])('a unit that a start leaves with %j is a note, and is started once', async (started) => {
  const { programs, tune, changes } = await node();
  programs.started = started;
  for (const done of ['start stalld', '']) {
    const { diagnostics, settings } = await tune('[service]\nservice.stalld=start');
    expect([diagnostics, settings[0]?.state, changes()]).toEqual([[], 'skipped', done]);
    expect(JSON.stringify(settings)).toContain('lacks what stalld.service needs');
  }
  expect([(await tune(undefined)).diagnostics, changes()]).toEqual([[], '']);
});

test('a unit in a crash loop is an error, is left to systemd, and is stopped on removal', async () => {
  const { programs, tune, changes } = await node();
  programs.started = { ActiveState: 'activating', SubState: 'auto-restart', Result: 'exit-code' };
  for (const done of ['start stalld', '']) {
    const { errors } = await tune('[service]\nservice.stalld=start');
    expect([errors, changes()]).toEqual([[expect.stringContaining('journalctl -u stalld')], done]);
  }
  expect([(await tune(undefined)).diagnostics, changes()]).toEqual([[], 'stop stalld']);
});

test('a systemd that cannot ask for timestamps is a note', async () => {
  const { programs, tune } = await node();
  programs.failure = ['true', 'Unknown assignment: Timestamping=us'];
  expect([(await tune('[rtentsk]')).diagnostics, (await tune('[rtentsk]')).settings[0]?.state]).toEqual([
    [],
    'skipped',
  ]);
});

test.for([
  ['/etc/default/irqbalance', 'IRQBALANCE_BANNED_CPULIST=1\n# caf\xe9'],
  ['/etc/sysconfig/irqbalance', 'IRQBALANCE_ARGS=a \\\n'],
  ['/etc/sysconfig/irqbalance', ''],
] as const)('%s with %j gets one line, and comes back exactly', async ([file, text]) => {
  const { host, tune, changes } = await node({ [file]: '' });
  const found = () => [readFileSync(host.path(file), 'latin1'), statSync(host.path(file)).mode & 0o777, changes()];
  writeFileSync(host.path(file), text, 'latin1');
  chmodSync(host.path(file), 0o640);
  for (const cpus of ['2', '2,3,4,7', '2-4,7']) await tune(`[irqbalance]\nbanned_cpus=${cpus}`);
  const [tuned, ...rest] = found();
  expect(String(tuned).slice(text.length)).toMatch(/^\n?#.*\nIRQBALANCE_BANNED_CPULIST=2-4,7\n$/);
  expect(rest).toEqual([0o640, 'try-restart irqbalance; try-restart irqbalance']);
  await tune(undefined);
  expect(found()).toEqual([text, 0o640, 'try-restart irqbalance']);
});

test('a line that the host adds later stays, above ours, and a failed restart is tried again', async () => {
  const [file, text] = ['/etc/default/irqbalance', '[irqbalance]\nbanned_cpus=2'];
  const { host, programs, tune, changes } = await node({ [file]: 'A=1' });
  programs.failure = ['try-restart', 'it timed out'];
  expect((await tune(text)).errors).toEqual([expect.stringContaining('it timed out')]);
  programs.failure = undefined;
  await tune(text);
  expect(changes()).toBe('try-restart irqbalance');
  host.write(file, `${host.read(file)}\nIRQBALANCE_BANNED_CPULIST=5`);
  await tune(text);
  expect(host.read(file)).toMatch(/=5\n#.*\n\w+=2$/);
  await tune(undefined);
  expect(host.read(file)).toBe('A=1\nIRQBALANCE_BANNED_CPULIST=5');
});

const [main, dropIns] = ['/etc/systemd/system.conf', '/etc/systemd/system.conf.d'];

test.for([
  [{ [main]: '[Manager]\nCPUAffinity=7' }, main],
  [{ '/etc/systemd/user.conf': '' }, `${dropIns}/zz-tunebridge.conf`],
  [{ [main]: '', '/usr/lib/systemd/system.conf.d/a.conf': 'CPUAffinity=7' }, `${dropIns}/zz-tunebridge.conf`],
] as const)('beside %j, the affinity goes to %s, and leaves nothing behind', async ([files, file]) => {
  const { host, tune, changes } = await node({ ...files, '/proc/1/status': 'Cpus_allowed_list:\t0-7' });
  const before = host.read(main);
  expect((await tune('[systemd]\ncpu_affinity=0-2')).warnings).toEqual([expect.stringContaining('next boots')]);
  host.write('/proc/1/status', 'Cpus_allowed_list:\t0-1');
  expect((await tune('[systemd]\ncpu_affinity=0 1')).diagnostics).toEqual([]);
  expect(host.read(file)).toMatch(/\n\[Manager]\nCPUAffinity=\nCPUAffinity=0 1$/);
  await tune(undefined);
  expect([host.read(main), existsSync(host.path(dropIns)), changes()]).toEqual([before, false, '']);
});

test.for([
  ['0-3', 'ro', 'next boots'],
  ['0', 'ro systemd.cpu_affinity=0-1', 'overrides it'],
  ['0-1,7', 'ro systemd.cpu_affinity=0-1'],
])('cpu_affinity=%s, where systemd has 0-1 and the kernel %j, warns: %s', async ([cpus, cmdline = '', words]) => {
  const { tune } = await node({
    [main]: '',
    '/proc/cmdline': cmdline,
    '/proc/1/status': 'Cpus_allowed_list:\t0-1',
    '/sys/devices/system/cpu/online': '0-6',
  });
  const { warnings } = await tune(`[systemd]\ncpu_affinity=${cpus}`);
  expect(warnings).toEqual(words ? [expect.stringContaining(words)] : []);
});

test.for(['pause', 'dry run'])('under a %s, units and files stay, and the differences are told', async (restraint) => {
  const files = { [main]: '[Manager]', '/etc/default/irqbalance': 'A=1' };
  const { host, programs, changes } = await node(files);
  const { tune } = await startAgent(host, { programs, dryRun: restraint === 'dry run' });
  const text = '[service]\nservice.stalld=start\n[systemd]\ncpu_affinity=0\n[irqbalance]\nbanned_cpus=2';
  for (const _ of [1, 2]) expect((await tune(text, { paused: restraint === 'pause' })).differences).toHaveLength(3);
  expect([changes(), ...Object.keys(files).map((file) => host.read(file))]).toEqual(['', ...Object.values(files)]);
});

test('a unit and an irqbalance that are installed later get their settings', async () => {
  const [file, text] = ['/etc/default/irqbalance', '[service]\nservice.late=start\n[irqbalance]\nbanned_cpus=2'];
  const { host, programs, tune, changes } = await node();
  expect([(await tune(text)).errors, changes()]).toEqual([[], '']);
  programs.units['late.service'] = { ActiveState: 'inactive', file: 'disabled' };
  host.write(file, 'A=1');
  expect([(await tune(text)).diagnostics, changes()]).toEqual([[], 'try-restart irqbalance; start late']);
});

test("a system.conf that is a link to the distribution's is left alone", async () => {
  const { host, tune } = await node({ '/usr/lib/systemd/system.conf': '[Manager]' });
  host.link(main, '../../usr/lib/systemd/system.conf');
  expect((await tune('[systemd]\ncpu_affinity=0')).errors).toEqual([]);
  expect([host.read(main), host.read(`${dropIns}/zz-tunebridge.conf`)]).toEqual([
    '[Manager]',
    expect.stringMatching(/CPUAffinity=0$/),
  ]);
});

test.for(['[Manager]', '[Manager]\n'])('our lines after %j are still ours once the file has CRLF', async (text) => {
  const { host, tune } = await node({ [main]: '' });
  const found = () => readFileSync(host.path(main), 'utf8');
  writeFileSync(host.path(main), text);
  await tune('[systemd]\ncpu_affinity=0');
  writeFileSync(host.path(main), found().replaceAll('\n', '\r\n'));
  expect((await tune('[systemd]\ncpu_affinity=0')).diagnostics).toEqual([]);
  await tune(undefined);
  expect(found()).toBe(text.replace('\n', '\r\n'));
});

test('a line of ours that has outlasted the state file is no original', async () => {
  const [file, text] = ['/etc/default/irqbalance', '[irqbalance]\nbanned_cpus=2'];
  const { host, programs, tune } = await node({ [file]: 'A=1' });
  await tune(text);
  host.remove('/var/lib/tunebridge');
  const again = await startAgent(host, { programs });
  expect((await again.tune(text)).diagnostics).toEqual([]);
  await again.tune(undefined);
  expect(host.read(file)).toBe('A=1');
});

test.for(['[systemd]\ncpu_affinity=8-9', '[irqbalance]\nbanned_cpus=6-9'])(
  '%j names the CPUs that exist',
  async (text) => {
    const { tune } = await node({ [main]: '', '/etc/default/irqbalance': '' });
    expect((await tune(text)).errors).toEqual([expect.stringContaining('only the CPUs 0-7')]);
  },
);

test.for([
  ['true', ['/my data']],
  ['FORCE', ['/', '/my data']],
  ['force\ndevices=/', ['/']],
  ['false', []],
] as const)('disable_barriers=%j reaches %j', async ([value, points]) => {
  const table = [
    ['sda/sda1', '/ /', 'ext4'],
    ['sdb/sdb1', '/ /my\\040data', 'ext4'],
    ['sdb/sdb2', '/ /xfs', 'xfs'],
    ['sdb/sdb3', '/ /var/lib/kubelet/pods/1/volumes/a', 'ext4'],
    ['sdb/sdb4', '/folder /bound', 'ext4'],
    ['usb/usb1', '/ /stick', 'ext4'],
    ['sdb/sdb5', '/ /mnt/local-volume', 'ext4'],
  ];
  const { host, tune, programs } = await node({
    '/proc/1/mountinfo': table
      .map(([, at, type], n) => `1 0 8:${n} ${at} ro shared:1 - ${type} disk rw`)
      .concat(`1 0 8:${table.length - 1} / /var/lib/kubelet/pods/2/volumes/a ro - ext4 disk rw`)
      .join('\n'),
    '/sys/block/sda/queue/write_cache': 'write back',
    '/sys/block/sdb/queue/write_cache': 'write through',
    '/sys/block/usb/removable': '1',
  });
  for (const [n, [path]] of table.entries()) {
    host.write(`/sys/block/${path}/partition`, 1);
    host.link(`/sys/dev/block/8:${n}`, `/sys/block/${path}`);
  }
  const before = host.read('/proc/1/mountinfo');
  expect((await tune(`[mounts]\ndisable_barriers=${value}`)).errors).toEqual([]);
  expect(programs.changes).toEqual(points.map((point) => `-o remount,barrier=0 ${point}`));
  await tune(undefined);
  expect(host.read('/proc/1/mountinfo')).toBe(before);
});

test('under a scratch root, no program of this machine stands in for the node', async () => {
  const programs = new HostPrograms(new HostRoot(new ScratchHost().root));
  await expect(programs.runOnNode('true', [], { timeoutMs: 1000 })).rejects.toThrow('--host-exec');
});

test.for([
  ['service', 'service.stalld', 'strat', '"start"'],
  ['service', 'stalld', 'start', 'service.stalld'],
  ['service', 'service.kubelet', 'stop', 'no pod'],
  ['service', 'service.sshd', 'disable', 'log in'],
  ['service', 'service.systemd-networkd.socket', 'stop', 'cut off'],
  ['service', 'service.firewalld', 'enable', 'cut off'],
  ['service', 'service.wg-quick@wg0', 'stop', 'reach the cluster'],
  ['irqbalance', 'banned_cpus', '2,7-4', 'list of CPUs'],
  ['irqbalance', 'banned_cpus', '1-3-5', 'list of CPUs'],
  ['systemd', 'cpu_affinity', 'all', 'list of CPUs'],
  ['irqbalance', 'banned_cpus', '2;3', 'list of CPUs'],
  ['mounts', 'disable_barriers', 'maybe', 'force'],
  ['mounts', 'disable_barriers', 'force', 'corrupt'],
] as const)('validate says of [%s] %s=%s: %s', ([type, key, value, said]) => {
  expect(checkSetting(type, key, value, builtInPlugins)).toMatchObject([{ message: expect.stringContaining(said) }]);
});
