/** Writes by which the kernel changes, or refuses, other values. */
import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { KernelFileBackend } from '../../../src/agent/backends/kernel-file.js';
import { statePath } from '../../../src/api/names.js';
import { startAgent } from './rig.js';

const cpus = '/sys/devices/system/cpu';
const refusal = (code: string) => Object.assign(new Error(code), { code });

/** `kernel` sees each write first. */
function agentOn(host: ScratchHost, kernel: (path: string, value: string) => void) {
  class Files extends KernelFileBackend {
    override async write(path: string, value: string): Promise<void> {
      kernel(path, value);
      await super.write(path, value);
    }
  }
  return startAgent(host, { backends: (context) => [new Files(context)] });
}

test.for([
  [['governor=powersave', 'governor=performance']],
  [['governor=powersave', 'governor=performance\nenergy_performance_preference=performance']],
  [
    [
      'governor=powersave',
      'governor=powersave\nenergy_performance_preference=power',
      'energy_performance_preference=performance',
    ],
  ],
])('a node that boots with the governor "performance" is as it was after %j', async ([edits = []]) => {
  const policy = `${cpus}/cpu0/cpufreq`;
  const [governor, preference] = [`${policy}/scaling_governor`, `${policy}/energy_performance_preference`];
  const host = new ScratchHost({
    [`${policy}/scaling_driver`]: 'intel_pstate',
    [`${policy}/scaling_available_governors`]: 'performance powersave',
    [governor]: 'performance',
    [preference]: 'performance',
  });
  const { tune, store } = await agentOn(host, (path, value) => {
    if (path === governor) host.write(preference, value === 'performance' ? value : 'balance_performance');
    else if (host.read(governor) === 'performance' && value !== 'performance') throw refusal('EBUSY');
  });
  for (const text of [...edits.map((lines) => `[cpu]\n${lines}`), undefined])
    expect((await tune(text)).diagnostics).toEqual([]);
  expect([host.read(governor), host.read(preference), store.state.backends['kernel-file']]).toEqual([
    'performance',
    'performance',
    undefined,
  ]);
});

test.for(['EINVAL', 'ENOTSUP'])('a policy that refuses boost with %s is a note', async (code) => {
  const host = new ScratchHost({ [`${cpus}/cpufreq/boost`]: 1, [`${cpus}/cpu0/cpufreq/boost`]: 0 });
  const { tune } = await agentOn(host, () => {
    throw refusal(code);
  });
  expect(await tune('[cpu]\nboost=1')).toMatchObject({
    diagnostics: [],
    settings: [{ state: 'skipped', why: expect.stringContaining('lacks it on cpu0') }],
  });
  expect((await tune(undefined)).diagnostics).toEqual([]);
});

test('boost turns on the switch for all CPUs, and a section can still keep its own off', async () => {
  const common = `${cpus}/cpufreq/boost`;
  const own = [0, 1, 2].map((number) => `${cpus}/cpu${number}/cpufreq/boost`);
  const host = new ScratchHost(Object.fromEntries([common, ...own].map((path) => [path, 0])));
  const { tune } = await agentOn(host, (path, value) => {
    if (path === common) for (const one of own) host.write(one, value);
    else if (host.read(common) === '0') throw refusal('EINVAL');
  });
  const after = async (text?: string) => [
    (await tune(text)).diagnostics,
    [common, ...own].map((one) => host.read(one)),
  ];
  const profile = '[quiet]\ntype=cpu\ndevices=cpu0\nboost=0\n[cpu]\nboost=1';
  for (const _ of [1, 2]) expect(await after(profile)).toEqual([[], ['1', '0', '1', '1']]);
  expect(await after()).toEqual([[], ['0', '0', '0', '0']]);
});

test("the VLANs that a card's MTU has lowered return with it", async () => {
  const stack = ['pci0/net/eth0', 'virtual/net/outer', 'virtual/net/inner'].map((name) => `/sys/devices/${name}`);
  const files = stack.map((folder) => `${folder}/mtu`);
  const host = new ScratchHost(Object.fromEntries(files.map((path, depth) => [path, 9000 - 4 * depth])));
  host.link('/sys/class/net/eth0', stack[0]!);
  host.link(`${stack[0]}/upper_outer`, stack[1]!);
  host.link(`${stack[1]}/upper_inner`, stack[2]!);
  const { tune } = await agentOn(host, (path, value) => {
    const depth = files.indexOf(path);
    if (depth > 0 && Number(value) > Number(host.read(files[depth - 1]!))) throw refusal('ERANGE');
    for (const upper of files.slice(depth + 1)) host.write(upper, Math.min(Number(value), Number(host.read(upper))));
  });
  await tune('[net]\nmtu=1500');
  expect(files.map((path) => host.read(path))).toEqual(['1500', '1500', '1500']);
  expect((await tune(undefined)).diagnostics).toEqual([]);
  expect(files.map((path) => host.read(path))).toEqual(['9000', '8996', '8992']);
});

test.for([
  ['128', []],
  ['>64', ['vm.nr_hugepages=64']],
] as const)('a pool that is renamed to the sysctl with %s is not freed on the way', async ([value, expected]) => {
  const pool = '/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages';
  const host = new ScratchHost({ '/proc/meminfo': 'Hugepagesize: 2048 kB', [pool]: 0, 'vm.nr_hugepages': 0 });
  const { tune, writes } = await agentOn(host, (_, pages) => {
    for (const name of [pool, 'vm.nr_hugepages']) host.write(name, pages);
  });
  await tune(`[sysfs]\n${pool}=128`);
  writes();
  expect([(await tune(`[sysctl]\nvm.nr_hugepages=${value}`)).diagnostics, writes()]).toEqual([[], expected]);
  await tune(undefined);
  expect(host.read(pool)).toBe('0');
});

test('a key that changes to its other name still restores what it reset', async () => {
  const [forward, all, card] = ['net.ipv4.ip_forward', 'net.ipv4.conf.all.forwarding', 'net.ipv4.conf.eth0.forwarding'];
  const host = new ScratchHost({ [forward]: 0, [all]: 0, [card]: 1 });
  const { tune } = await agentOn(host, (path, value) => {
    if (!path.includes('eth0')) for (const key of [forward, all, card]) host.write(key, value);
  });
  for (const text of [`[sysctl]\n${forward}=1`, `[sysctl]\n${all}=1`, undefined]) await tune(text);
  expect([forward, card].map((key) => host.read(key))).toEqual(['0', '1']);
});

test('a raised MTU that goes leaves a VLAN as the host has since set it', async () => {
  const [card, vlan] = ['/sys/devices/pci0/net/eth0', '/sys/devices/virtual/net/eth0.100'];
  const host = new ScratchHost({ [`${card}/mtu`]: 1500, [`${vlan}/mtu`]: 1500 });
  host.link(`${card}/upper_eth0.100`, vlan);
  const { tune } = await startAgent(host);
  await tune(`[sysfs]\n${card}/mtu=9000`);
  host.write(`${vlan}/mtu`, 1400);
  await tune(undefined);
  expect([card, vlan].map((one) => host.read(`${one}/mtu`))).toEqual(['1500', '1400']);
});

test.for<[Record<string, number>, string, string, string]>([
  [{ 'net.netfilter.nf_conntrack_count': 900_000 }, 'net.netfilter.nf_conntrack_max', '2000000', '>262144'],
  [{ 'vm.dirty_ratio': 20 }, 'vm.dirty_bytes', '100000000', '<500000000'],
])(
  'beside %j, %s stays at %s under the bound %s, though its original would do',
  async ([others, key, value, bound]) => {
    const host = new ScratchHost({ ...others, [key]: key === 'vm.dirty_bytes' ? 0 : 131_072 });
    const { tune } = await startAgent(host);
    await tune(`[sysctl]\n${key}=${value}`);
    expect([(await tune(`[sysctl]\n${key}=${bound}`)).diagnostics, host.read(key)]).toEqual([[], value]);
  },
);

test.for<[string, number, string[]]>([
  ['only by a later value', 1500, ['[net]\nmtu=9000', '[net]\nmtu=1400']],
  ['and then named', 9000, ['[net]\nmtu=1500', '[net]\nmtu=1500\nVLAN', 'VLAN']],
  ['and named in its place', 9000, ['[net]\nmtu=1500', 'VLAN']],
])("a VLAN that is lowered by its card's MTU %s returns in the end", async ([, mtu, edits]) => {
  const [card, vlan] = ['/sys/devices/pci0/net/eth0', '/sys/devices/virtual/net/eth0.100'];
  const host = new ScratchHost({ [`${card}/mtu`]: mtu, [`${vlan}/mtu`]: mtu });
  host.link('/sys/class/net/eth0', card);
  host.link(`${card}/upper_eth0.100`, vlan);
  const { tune } = await agentOn(host, (path, value) => {
    if (path === `${card}/mtu`) host.write(`${vlan}/mtu`, Math.min(Number(value), Number(host.read(`${vlan}/mtu`))));
  });
  for (const text of [...edits, undefined])
    expect((await tune(text?.replace('VLAN', `[sysfs]\n${vlan}/mtu=1500`))).diagnostics).toEqual([]);
  expect([card, vlan].map((one) => host.read(`${one}/mtu`))).toEqual([`${mtu}`, `${mtu}`]);
});

test('what appeared under our value is not given that value back', async () => {
  const [all, late] = ['net.ipv4.conf.all.forwarding', 'net.ipv4.conf.veth0.forwarding'];
  const host = new ScratchHost({ [all]: 0 });
  const { tune } = await agentOn(host, (path, value) => {
    if (path.includes('/all/') && host.read(late) !== undefined) host.write(late, value);
  });
  await tune(`[sysctl]\n${all}=1`);
  host.write(late, 1);
  for (const text of [`[sysctl]\n${all}=0`, undefined]) await tune(text);
  expect(host.read(late)).toBe('0');
});

test.for(['262144', '>262144'])("a profile's %s returns when a layer that used the other name goes", async (value) => {
  const names = ['net.netfilter.nf_conntrack_max', 'net.nf_conntrack_max'] as const;
  const host = new ScratchHost({ [names[0]]: 65536, [names[1]]: 65536 });
  const { tune } = await agentOn(host, (_, written) => {
    for (const name of names) host.write(name, written);
  });
  const profile = `[sysctl]\n${names[0]}=${value}`;
  await tune(profile);
  await tune(profile, { layers: { [names[1]]: '2000000' } });
  expect([(await tune(profile)).diagnostics, host.read(names[0])]).toEqual([[], '262144']);
  await tune(undefined);
  expect(host.read(names[0])).toBe('65536');
});

test('an original that is stored as the kernel showed it, "(null)", is restored', async () => {
  const file = '/sys/module/zswap/parameters/compressor';
  const host = new ScratchHost({ [file]: '(null)' });
  await (await startAgent(host)).tune(`[sysfs]\n${file}=lzo`);
  const state = JSON.parse(host.read(statePath)!);
  state.files[file].original = '(null)';
  host.write(statePath, JSON.stringify(state));
  expect([(await (await startAgent(host)).revert()).diagnostics, host.read(file)]).toEqual([[], '(null)']);
});

test.for([
  ['<10', '10'],
  ['<30', '20'],
])('the bound %s is not met by the 0 that the key which it cancels has left', async ([bound, expected]) => {
  const [ratio, bytes] = ['vm.dirty_ratio', 'vm.dirty_bytes'];
  const host = new ScratchHost({ [ratio]: 20, [bytes]: 0 });
  const { tune, writes } = await agentOn(host, (path) => host.write(path.endsWith('bytes') ? ratio : bytes, 0));
  const profile = `[sysctl]\n${bytes}=8000000000`;
  await tune(profile);
  for (const _ of [1, 2]) {
    writes();
    expect((await tune(profile, { layers: { [ratio]: bound! } })).errors).toEqual([]);
    expect([host.read(ratio), host.read(bytes)]).toEqual([expected, '0']);
  }
  expect(writes()).toEqual([]);
  await tune(undefined);
  expect([host.read(ratio), host.read(bytes)]).toEqual(['20', '0']);
});

test.for([
  [5000, '1024'],
  [100_000, '1024'],
  [4096, '4096'],
] as const)("a profile's pool of %d pages is not counted beside a layer's %s", async ([own, layered]) => {
  const pool = '/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages';
  const meminfo = 'MemTotal: 16777216 kB\nMemAvailable: 15000000 kB\nHugepagesize: 2048 kB';
  const host = new ScratchHost({ '/proc/meminfo': meminfo, [pool]: 0, 'vm.nr_hugepages': 0 });
  const { tune, writes } = await agentOn(host, (_, pages) => {
    for (const name of [pool, 'vm.nr_hugepages']) host.write(name, pages);
  });
  expect((await tune(`[sysfs]\n${pool}=${own}`, { layers: { 'vm.nr_hugepages': layered } })).errors).toEqual([]);
  expect(writes()).toEqual([expect.stringMatching(new RegExp(`=${layered}$`))]);
});

test.for([
  ['that agreed with it', ['ALL=1\nCARD=1', 'ALL=1'], ['1', '0']],
  ['that overruled it', ['ALL=1\nCARD=0\nREDIRECTS=1', 'ALL=1'], ['1', '0']],
  ['that was first read under another of its values', ['ALL=1', 'ALL=1\nCARD=0', 'ALL=0\nCARD=0', 'ALL=0'], ['0', '1']],
] as const)('a key %s leaves, and gets what the broad key gives a new node', async ([, edits, expected]) => {
  const [all, card] = ['net.ipv4.ip_forward', 'net.ipv4.conf.eth0.forwarding'];
  const redirects = 'net.ipv4.conf.all.accept_redirects';
  const host = new ScratchHost({ [all]: 0, [card]: 0, [redirects]: 1 });
  const { tune } = await agentOn(host, (path, value) => {
    if (!path.endsWith('ip_forward') || value === host.read(all)) return;
    host.write(card, value);
    host.write(redirects, 1 - Number(value));
  });
  for (const text of edits) {
    const lines = text.replace('ALL', all).replace('CARD', card).replace('REDIRECTS', redirects);
    expect((await tune(`[sysctl]\n${lines}`)).diagnostics).toEqual([]);
  }
  expect([host.read(card), host.read(redirects)]).toEqual(expected);
  await tune(undefined);
  expect([all, card, redirects].map((key) => host.read(key))).toEqual(['0', '0', '1']);
});

test.for([
  [1500, 1400],
  [8500, 7000],
])(
  "a VLAN's MTU that leaves follows its card's, once %i, and has its original with the card",
  async ([ofCard, own]) => {
    const [card, vlan] = ['/sys/devices/pci0/net/eth0/mtu', '/sys/devices/virtual/net/eth0.100/mtu'];
    const host = new ScratchHost({ [card]: 9000, [vlan]: 8000 });
    host.link(card.replace('mtu', 'upper_eth0.100'), vlan.replace('/mtu', ''));
    const { tune } = await agentOn(host, (path, value) => {
      if (path === card) host.write(vlan, Math.min(Number(value), Number(host.read(vlan))));
      else if (Number(value) > Number(host.read(card))) throw refusal('ERANGE');
    });
    await tune(`[sysfs]\n${card}=${ofCard}\n${vlan}=${own}`);
    expect([(await tune(`[sysfs]\n${card}=1500`)).diagnostics, host.read(vlan)]).toEqual([[], '1500']);
    expect([(await tune(undefined)).diagnostics, host.read(vlan)]).toEqual([[], '8000']);
  },
);

test('the CPUs whose governor allows no other preference get a note, though others take it', async () => {
  const policyOf = (name: string, governor: string) => [
    [`${cpus}/${name}/cpufreq/scaling_driver`, 'intel_pstate'],
    [`${cpus}/${name}/cpufreq/scaling_governor`, governor],
    [`${cpus}/${name}/cpufreq/energy_performance_preference`, 'performance'],
  ];
  const host = new ScratchHost(
    Object.fromEntries([...policyOf('cpu0', 'powersave'), ...policyOf('cpu1', 'performance')]),
  );
  expect(await (await startAgent(host)).tune('[cpu]\nenergy_performance_preference=power')).toMatchObject({
    diagnostics: [],
    settings: [
      { state: 'held', live: 'power', why: expect.stringMatching(/skipped for cpu1: .*governor "performance"/) },
    ],
  });
});
