import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import mapKeys from 'lodash/mapKeys.js';
import { describe, expect, test, vi } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { KernelFileBackend } from '../../../src/agent/backends/kernel-file.js';
import { HostPrograms } from '../../../src/host/programs.js';
import { HostRoot } from '../../../src/host/root.js';
import { builtInPlugins } from '../../../src/tuned/plugins/registry.js';
import { checkSetting } from '../../../src/validate/settings.js';
import { startAgent } from './rig.js';

type Files = Record<string, string | number>;

const under = (folder: string, files: Files): Files => mapKeys(files, (_, name) => `${folder}/${name}`);
const cpus = '/sys/devices/system/cpu';
const cpu0 = (files: Files) => under(`${cpus}/cpu0`, files);
const sda = (files: Files) => under('/sys/block/sda', { removable: 0, stat: '1 0', ...files });

const cpufreq = cpu0({
  'cpufreq/scaling_available_governors': 'performance powersave ondemand',
  'cpufreq/scaling_governor': 'powersave',
  'cpufreq/energy_performance_preference': 'balance_performance',
  'power/energy_perf_bias': 6,
  'power/pm_qos_resume_latency_us': 0,
});
const pstate = {
  ...cpufreq,
  ...cpu0({ 'cpufreq/scaling_driver': 'intel_pstate' }),
  ...under(`${cpus}/intel_pstate`, { min_perf_pct: 20, max_perf_pct: 100, no_turbo: 0 }),
};
const idle = {
  ...cpufreq,
  ...under(`${cpus}/cpu0/cpuidle`, { 'state0/name': 'POLL', 'state0/latency': 0 }),
  ...under(`${cpus}/cpu0/cpuidle`, { 'state1/name': 'C1', 'state1/latency': 2 }),
  '/dev/cpu_dma_latency': '',
};
const queue = sda({ 'queue/scheduler': '[none] mq-deadline', 'queue/read_ahead_kb': 128, 'queue/iosched/quantum': 8 });
const range = { initial_min_freq_khz: 1e6, initial_max_freq_khz: 3e6, min_freq_khz: 1e6, max_freq_khz: 3e6 };
const uncore = (name: string) => under(`${cpus}/intel_uncore_frequency/${name}`, range);
const acpi = under('/sys/firmware/acpi', { platform_profile: 'balanced', platform_profile_choices: 'quiet balanced' });
const hda = under('/sys/module/snd_hda_intel/parameters', { power_save: 1, power_save_controller: 'N' });
const radeon = (method: string) =>
  under('/sys/class/drm/card0/device', { power_method: method, power_profile: 'default', power_dpm_state: 'balanced' });
const port = (files: Files) => ({
  '/sys/bus/scsi/devices/host0/uevent': '',
  ...under('/sys/class/scsi_host/host0', { link_power_management_policy: 'max_performance', ...files }),
});

/** Each file that no longer has its first value, as `name=value`. */
function changesOn(host: ScratchHost, files: Files): string {
  const isChanged = (path: string) =>
    ![`${files[path]}`, /\[(.*)\]/.exec(`${files[path]}`)?.[1]].includes(host.read(path));
  return Object.keys(files)
    .filter(isChanged)
    .map((path) => `${basename(path)}=${host.read(path)}`)
    .join(' ');
}

test.for<[string, Files, string]>([
  ['[cpu]\ngovernor=schedutil | other|ondemand|performance', cpufreq, 'scaling_governor=ondemand'],
  ['[cpu]\ngovernor=schedutil', cpufreq, ''],
  ['[cpu]\ngovernor=performance', { ...cpufreq, ...cpu0({ online: 0 }) }, ''],
  ['[cpu]\ngovernor=performance', pstate, 'scaling_governor=performance energy_performance_preference=performance'],
  [
    '[cpu]\ngovernor=performance\nenergy_performance_preference=power|performance',
    pstate,
    'scaling_governor=performance energy_performance_preference=performance',
  ],
  ['[cpu]\nenergy_performance_preference=64|power', pstate, 'energy_performance_preference=64'],
  ['[cpu]\nenergy_perf_bias=powersave|power', cpufreq, 'energy_perf_bias=15'],
  [
    '[cpu]\nsampling_down_factor=100\ngovernor=ondemand',
    { ...cpufreq, [`${cpus}/cpufreq/ondemand/sampling_down_factor`]: 1 },
    'scaling_governor=ondemand sampling_down_factor=100',
  ],
  ['[cpu]\nmin_perf_pct=>50\nmax_perf_pct=>50\nno_turbo=True', pstate, 'min_perf_pct=50 no_turbo=1'],
  ['[a]\ntype=cpu\n[cpu]\nmin_perf_pct=50\n[b]\ntype=cpu\nmin_perf_pct=50', pstate, 'min_perf_pct=50'],
  ['[cpu]\nboost=0', { ...pstate, ...cpu0({ 'cpufreq/boost': 1 }) }, 'boost=0'],
  ['[cpu]\nboost=0', { ...cpufreq, [`${cpus}/cpufreq/boost`]: 1 }, 'boost=0'],
  ['[cpu]\nboost=1', { ...cpu0({ 'cpufreq/boost': 0 }), [`${cpus}/cpufreq/boost`]: 0 }, 'boost=1 boost=1'],
  ['[cpu]\nboost=0', pstate, 'no_turbo=1'],
  ['[cpu]\nboost=0\nno_turbo=0', pstate, ''],
  ['[cpu]\nboost=1', { [`${cpus}/modalias`]: 'cpu:,01C0', ...pstate, [`${cpus}/intel_pstate/no_turbo`]: 1 }, ''],
  ['[cpu]\npm_qos_resume_latency_us=n/a', idle, 'pm_qos_resume_latency_us=n/a'],
  ['[cpu]\npm_qos_resume_latency_us=cstate.name:C6|cstate.id:1|9', idle, 'pm_qos_resume_latency_us=2'],
  ['[cpu]\npm_qos_resume_latency_us=cstate.name_no_zero:POLL|9', idle, 'pm_qos_resume_latency_us=9'],
  ['[cpu]\nforce_latency=cstate.id_no_zero:0|None|9\nload_threshold=0.3\nlatency_low=5', idle, ''],
  ['[cpu]\nforce_latency=cstate.id:1\nmin_perf_pct=100\nenergy_performance_preference=power', cpu0({ online: 1 }), ''],
  ['[disk]\nelevator=deadline\nscheduler_quantum=16\ndynamic=false', queue, 'scheduler=mq-deadline quantum=16'],
  ['[disk]\nelevator=noop', sda({ 'queue/scheduler': '[mq-deadline] none' }), 'scheduler=none'],
  ['[disk]\nelevator=bfq|cfq', queue, 'scheduler=bfq'],
  ['[disk]\nelevator=bfq', queue, 'scheduler=bfq'],
  ['[disk]\nelevator=bfq\napm=128', sda({ 'queue/scheduler': 'none' }), ''],
  ['[disk]\nelevator=adios|kyber', sda({ 'queue/scheduler': '[none] kyber adios' }), 'scheduler=adios'],
  ['[disk]\nelevator=kyber|constructor', queue, 'scheduler=kyber'],
  [
    '[cpu]\ngovernor=interactive|powersave',
    { ...cpufreq, ...cpu0({ 'cpufreq/scaling_available_governors': 'powersave interactive' }) },
    'scaling_governor=interactive',
  ],
  ['[disk]\nreadahead=>4096', queue, 'read_ahead_kb=4096'],
  ['[disk]\nreadahead=>64', queue, ''],
  ['[disk]\nreadahead=8192 s', queue, 'read_ahead_kb=4096'],
  ['[disk]\nreadahead=4096', { ...queue, ...sda({ removable: 1 }) }, ''],
  ['[disk]\nreadahead_multiply=1.5', queue, 'read_ahead_kb=192'],
  ['[disk]\nreadahead_multiply=2\nreadahead=>64', queue, 'read_ahead_kb=256'],
  ['[disk]\nreadahead=64\nreadahead_multiply=4', queue, 'read_ahead_kb=256'],
  ['[uncore]\nmin_freq_khz=50%\nmax_freq_khz=9000000', uncore('package_00_die_00'), 'min_freq_khz=2000000'],
  [
    '[uncore]\nmax_freq_khz=<2500000',
    { ...uncore('package_00_die_00'), ...uncore('uncore00') },
    'max_freq_khz=2500000',
  ],
  ['[selinux]\navc_cache_threshold=8192', { '/sys/fs/selinux/avc/cache_threshold': 512 }, 'cache_threshold=8192'],
  ['[selinux]\navc_cache_threshold=8192\n[acpi]\nplatform_profile=quiet\n[eeepc_she]\nshe_normal=1', {}, ''],
  ['[acpi]\nplatform_profile=low-power|quiet', acpi, 'platform_profile=quiet'],
  ['[audio]\ntimeout=10', hda, 'power_save=10 power_save_controller=1'],
  ['[audio]\nreset_controller=false', hda, 'power_save=0'],
  ['[video]\nradeon_powersave=dpm-battery, auto', radeon('dpm'), 'power_dpm_state=battery'],
  ['[video]\nradeon_powersave=dpm-battery, auto', radeon('dynpm'), 'power_method=profile power_profile=auto'],
  [
    '[video]\npanel_power_savings=3',
    { '/sys/class/drm/card1-eDP-1/amdgpu/panel_power_savings': 0 },
    'panel_power_savings=3',
  ],
  ['[usb]\nautosuspend=true', { '/sys/bus/usb/devices/1-1/power/autosuspend': 2 }, 'autosuspend=1'],
  ['[scsi_host]\nalpm=min_power', port({ ahci_port_cmd: '4017' }), 'link_power_management_policy=min_power'],
  ['[scsi_host]\nalpm=min_power', port({ ahci_port_cmd: '44017' }), ''],
  ['[scsi_host]\nalpm=min_power', port({ link_power_management_supported: 0 }), ''],
])('%j is written once, and restored (%#)', async ([profile, files, expected]) => {
  const host = new ScratchHost(files);
  const { tune, writes } = await startAgent(host);
  expect([(await tune(profile)).diagnostics, changesOn(host, files)]).toEqual([[], expected]);
  writes();
  expect([(await tune(profile)).diagnostics, writes()]).toEqual([[], []]);
  expect([(await tune(undefined)).diagnostics, changesOn(host, files)]).toEqual([[], '']);
});

test('of two sections with a key for the whole node, the first decides', async () => {
  const host = new ScratchHost(pstate);
  const { warnings } = await (await startAgent(host)).tune('[cpu]\nmin_perf_pct=50\n[b]\ntype=cpu\nmin_perf_pct=60');
  expect([warnings, changesOn(host, pstate)]).toEqual([[expect.stringContaining('comes first')], 'min_perf_pct=50']);
});

test('every kind of device is tuned when it appears, repaired after drift, and restored once its section is skipped', async () => {
  const sections = {
    cpu: 'energy_perf_bias=performance',
    disk: 'readahead=>4096',
    uncore: 'max_freq_khz=50%',
    acpi: 'platform_profile=quiet',
    audio: 'timeout=10\nreset_controller=false',
    video: 'radeon_powersave=dpm-battery',
    usb: 'autosuspend=5',
    scsi_host: 'alpm=min_power',
    selinux: 'avc_cache_threshold=8192',
    net: 'nf_conntrack_hashsize=>131072',
  };
  const profile = Object.entries(sections)
    .map(([type, lines]) => `[${type}]\n${lines}`)
    .join('\n');
  const files: Files = {
    ...cpufreq,
    ...queue,
    ...uncore('uncore00'),
    ...acpi,
    ...hda,
    ...radeon('dpm'),
    ...port({}),
    '/sys/bus/usb/devices/1-1/power/autosuspend': 2,
    '/sys/fs/selinux/avc/cache_threshold': 512,
    '/sys/module/nf_conntrack/parameters/hashsize': 16_384,
  };
  const host = new ScratchHost();
  const { tune } = await startAgent(host);
  expect((await tune(profile)).diagnostics).toEqual([]);
  for (const warned of [0, 10]) {
    for (const [path, value] of Object.entries(files)) host.write(path, value);
    const { errors, warnings } = await tune(profile);
    expect([errors, warnings.length, changesOn(host, files).split(' ').length]).toEqual([[], warned, 10]);
  }
  await (await startAgent(host, { skipSections: Object.keys(sections) })).tune(profile);
  expect(changesOn(host, files)).toBe('');
});

test.for<[string, Files, string]>([
  ['[cpu]\nforce_latency=cstate.name:C6', idle, "none of this node's C-states (POLL, C1)"],
  ['[disk]\nelevator=cfq', queue, '"cfq|bfq"'],
  ['[uncore]\nmax_freq_khz=500000', uncore('uncore00'), 'is above its maximum, 500000 kHz'],
])('%j does not suit the node', async ([profile, files, message]) => {
  const { errors } = await (await startAgent(new ScratchHost(files))).tune(profile);
  expect(errors).toEqual([expect.stringContaining(message)]);
});

test.for([
  ['cpu', 'governor', 'perfomance|powersave', '"performance"'],
  ['cpu', 'governor', 'fastest', 'one of performance'],
  ['cpu', 'energy_perf_bias', 'fastest', 'one of performance'],
  ['disk', 'elevator', 'mq_deadline', '"mq-deadline"'],
  ['cpu', 'governor', 'performance|', 'one of performance'],
  ['cpu', 'energy_perf_bias', '16', 'from 0 to 15'],
  ['cpu', 'force_latency', 'cstate.id:C1', 'microseconds'],
  ['cpu', 'force_latency', 'n/a', 'microseconds'],
  ['cpu', 'min_perf_pct', '101', 'from 0 to 100'],
  ['disk', 'readahead', '4 MB', 'KiB'],
  ['disk', 'readahead_multiply', '-1', '0.5'],
  ['disk', 'apm', '--security-erase', 'from 1 to 255'],
  ['uncore', 'max_freq_khz', '110%', 'percentage'],
  ['uncore', 'min_freq_khz', '2400', '"2400000"'],
  ['video', 'radeon_powersave', 'dpm-perfomance, auto', '"dpm-performance"'],
] as const)('validate gives the fix for [%s] %s=%s', ([type, key, value, fix]) => {
  expect(checkSetting(type, key, value, builtInPlugins)).toMatchObject([{ message: expect.stringContaining(fix) }]);
});

test.for<[string, Files, string]>([
  ['[cpu]\ngovernor=schedutil', cpufreq, 'lacks that governor, and offers "performance powersave ondemand"'],
  ['[vm]\ntransparent_hugepages=never', {}, 'lacks /sys/kernel/mm/transparent_hugepage/enabled'],
  ['[acpi]\nplatform_profile=performance', acpi, 'lacks that profile, and offers "quiet balanced"'],
])('the note on %j says what the node has instead', async ([profile, files, why]) => {
  const { settings } = await (await startAgent(new ScratchHost(files))).tune(profile);
  expect(settings).toMatchObject([{ state: 'skipped', why: expect.stringContaining(why) }]);
});

test('a preference that the governor rules out is a note, and its original comes back', async () => {
  const host = new ScratchHost(pstate);
  const { tune } = await startAgent(host);
  const { diagnostics, settings } = await tune('[cpu]\ngovernor=performance\nenergy_performance_preference=power');
  expect(diagnostics).toEqual([]);
  expect(settings).toContainEqual(
    expect.objectContaining({ state: 'skipped', why: expect.stringContaining('remove the key') }),
  );
  expect(changesOn(host, pstate)).toBe('scaling_governor=performance energy_performance_preference=performance');
  await tune(undefined);
  expect(changesOn(host, pstate)).toBe('');
});

/** Scratch files that answer a write as the kernel's drivers do. */
function driversOf(host: ScratchHost): typeof KernelFileBackend {
  const [policy, limits] = [`${cpus}/cpu0/cpufreq`, `${cpus}/intel_pstate`];
  const refusal = (code: string) => Object.assign(new Error(code), { code });
  return class extends KernelFileBackend {
    override async write(path: string, value: string): Promise<void> {
      const [name, number] = [basename(path), Number(value)];
      const isPinned = host.read(`${policy}/scaling_governor`) === 'performance';
      if (name === 'link_power_management_policy') throw refusal('ENOTSUP');
      if (name === 'energy_performance_preference' && isPinned && value !== 'performance') throw refusal('EBUSY');
      if (value === 'performance') host.write(`${policy}/energy_performance_preference`, value);
      if (value === 'ondemand') host.write(`${cpus}/cpufreq/ondemand/sampling_down_factor`, 1);
      const kept: Files = {
        energy_performance_preference: value === '255' ? 'power' : value,
        min_perf_pct: Math.min(Math.max(number, 10), Number(host.read(`${limits}/max_perf_pct`))),
        max_freq_khz: number - (number % 100_000),
      };
      await super.write(path, String(kept[name] ?? value));
    }
  };
}

test.for<[string[], string[]]>([
  [
    ['[cpu]\ngovernor=performance', '[cpu]\nenergy_performance_preference=255\ngovernor=powersave'],
    ['governor=powersave', 'energy_performance_preference=255'],
  ],
  [
    ['[cpu]\ngovernor=performance', '[cpu]\ngovernor=powersave'],
    ['governor=powersave', 'governor=balance_performance'],
  ],
  [['[cpu]\nsampling_down_factor=9\ngovernor=ondemand'], ['governor=ondemand', 'sampling_down_factor=9']],
  [
    ['[cpu]\nmax_perf_pct=50', '[cpu]\nmin_perf_pct=80\nmax_perf_pct=90'],
    ['min_perf_pct=80', 'max_perf_pct=90', 'min_perf_pct=80'],
  ],
  [['[cpu]\nmin_perf_pct=0'], ['min_perf_pct=0']],
  [['[uncore]\nmax_freq_khz=90%'], ['max_freq_khz=2240000']],
  [['[scsi_host]\nalpm=min_power'], []],
])('with drivers that refuse, clamp and round, %j holds after one pass', async ([profiles, expected]) => {
  const files = {
    ...pstate,
    ...port({}),
    ...under(`${cpus}/intel_uncore_frequency/uncore00`, { initial_min_freq_khz: 800_000, min_freq_khz: 800_000 }),
    ...under(`${cpus}/intel_uncore_frequency/uncore00`, { initial_max_freq_khz: 2_400_000, max_freq_khz: 2_400_000 }),
  };
  const host = new ScratchHost(files);
  const { tune, writes } = await startAgent(host, { backends: (context) => [new (driversOf(host))(context)] });
  const passes: string[][] = [];
  for (const profile of [...profiles, profiles.at(-1), undefined]) {
    expect((await tune(profile)).diagnostics).toEqual([]);
    passes.push(writes());
  }
  expect([passes.at(-3), passes.at(-2), changesOn(host, files)]).toEqual([expected, [], '']);
});

test('a disk counts by its bus, and a factor is never applied to its own product', async () => {
  const host = new ScratchHost();
  const buses = { 'dm-0': undefined, nvme0n1: 'nvme-subsystem', rbd0: 'rbd', vda: 'virtio' };
  for (const [name, bus] of Object.entries(buses)) {
    host.write(`/sys/devices/${name}/queue/read_ahead_kb`, 128);
    host.link(`/sys/block/${name}`, `../devices/${name}`);
    if (bus === undefined) continue;
    host.write(`/sys/bus/${bus}/uevent`, '');
    host.link(`/sys/devices/${name}/device/subsystem`, `/sys/bus/${bus}`);
  }
  for (const factor of [2, 2, 4]) await (await startAgent(host)).tune(`[disk]\nreadahead_multiply=${factor}`);
  const found = Object.keys(buses).map((name) => host.read(`/sys/block/${name}/queue/read_ahead_kb`));
  expect(found).toEqual(['512', '512', '128', '512']);
});

test.for(['readahead=4O96\nreadahead_multiply=2', 'readahead=4096\nreadahead_multiply=2x'])(
  'a typo in %j changes nothing through the other key',
  async (lines) => {
    const { tune, writes } = await startAgent(new ScratchHost(queue));
    await tune('[disk]\nreadahead=4096\nreadahead_multiply=2');
    expect(writes()).toEqual(['readahead_multiply=8192']);
    expect([(await tune(`[disk]\n${lines}`)).errors[0], writes()]).toEqual([expect.stringContaining('cannot be'), []]);
  },
);

describe('a CPU that goes offline', () => {
  const [profile, bias] = ['[cpu]\nenergy_perf_bias=performance', `${cpus}/cpu0/power/energy_perf_bias`];

  async function offline() {
    const host = new ScratchHost(cpufreq);
    const agent = await startAgent(host);
    await agent.tune(profile);
    host.write(`${cpus}/cpu0/online`, 0);
    host.remove(bias);
    const comeBack = () => {
      host.write(`${cpus}/cpu0/online`, 1);
      host.write(bias, 0);
    };
    return { host, comeBack, ...agent };
  }

  test.for([profile, undefined])('keeps its original while the profile is %j', async (meanwhile) => {
    const { host, comeBack, tune } = await offline();
    expect((await tune(meanwhile)).diagnostics).toEqual([]);
    comeBack();
    for (const text of [meanwhile, undefined]) await (await startAgent(host)).tune(text);
    expect(host.read(bias)).toBe('6');
  });

  test('is no fault for a [sysfs] key that names its file', async () => {
    const { tune } = await offline();
    expect(await tune(`[sysfs]\n${bias}=0`)).toMatchObject({ diagnostics: [], settings: [{ state: 'skipped' }] });
  });

  test('is named by a revert, which can be run again', async () => {
    const { host, comeBack, revert } = await offline();
    expect((await revert()).diagnostics).toMatchObject([{ message: expect.stringContaining('revert again') }]);
    comeBack();
    expect([(await (await startAgent(host)).revert()).diagnostics, host.read(bias)]).toEqual([[], '6']);
  });
});

describe('force_latency', () => {
  function latencyHost() {
    const host = new ScratchHost(idle);
    const device = host.path('/dev/cpu_dma_latency');
    const isOnDevice = (descriptor: string) => {
      try {
        return readlinkSync(`/proc/self/fd/${descriptor}`) === device;
      } catch {
        return false;
      }
    };
    const requests = () => readdirSync('/proc/self/fd').filter(isOnDevice).length;
    return { host, requests, latency: () => readFileSync(device).readInt32LE() };
  }

  test('is one open request for as long as the profile has it', async () => {
    const { host, requests, latency } = latencyHost();
    const { tune, writes } = await startAgent(host);
    for (const value of ['cstate.id:1', 'cstate.id:1', '70']) await tune(`[cpu]\nforce_latency=${value}`);
    expect([requests(), latency(), writes()]).toEqual([1, 70, ['force_latency=2', 'force_latency=70']]);
    await tune(undefined);
    expect(requests()).toBe(0);
  });

  test.for([
    [{}, 1],
    [{ paused: true }, 1],
    [{ dryRun: true }, 0],
  ] as const)('an agent that restarts with %j makes %i request, and reports no drift', async ([options, count]) => {
    const { host, requests } = latencyHost();
    await (await startAgent(host)).tune('[cpu]\nforce_latency=5');
    const before = requests();
    const agent = await startAgent(host, { dryRun: 'dryRun' in options });
    const { errors } = await agent.tune('[cpu]\nforce_latency=5', { paused: 'paused' in options });
    expect([requests() - before, errors]).toEqual([count, []]);
    expect(JSON.stringify(agent.store.state)).not.toContain('drift');
  });
});

test('hdparm leaves an idle disk alone, and a later agent restores what it set', async () => {
  const host = new ScratchHost(sda({ 'device/vendor': 'ATA     ' }));
  const programs = new HostPrograms(new HostRoot(host.root), ['false']);
  const calls: string[] = [];
  let level = 'off';
  vi.spyOn(programs, 'runOwn').mockImplementation(async (_, args) => {
    calls.push(args.join(' ').replace(host.root, ''));
    if (args.length === 3 && args[0] === '-B') level = args[1]!;
    return `/dev/sda:\n APM_level\t= ${level}\n`;
  });
  const profile = '[disk]\napm=128\nspindown=6';
  const { tune } = await startAgent(host, { programs });
  expect((await tune(profile)).diagnostics).toEqual([]);
  expect(calls.splice(0)).toEqual(['-B /dev/sda', '-B 128 /dev/sda', '-B /dev/sda', '-S 6 /dev/sda']);
  await tune(profile);
  expect(calls).toEqual([]);

  level = '254';
  host.write('/sys/block/sda/stat', '2 0');
  await (await startAgent(host, { programs })).tune(profile);
  expect(calls.splice(0)).toEqual(['-B /dev/sda', '-B 128 /dev/sda', '-B /dev/sda']);
  level = 'not supported';
  expect((await (await startAgent(host, { programs })).revert()).diagnostics).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining('cannot be restored') }),
  );
  expect(calls.splice(0)).toEqual(['-S 0 /dev/sda', '-B /dev/sda']);
  level = '128';
  expect((await (await startAgent(host, { programs })).revert()).diagnostics).toEqual([]);
  expect(calls).toEqual(['-B /dev/sda', '-B 255 /dev/sda', '-B /dev/sda']);
});
