import { describe, expect, it } from 'vitest';
import { deferredAnnotation } from '../../../src/api/names.js';
import { joinFile } from '../../../src/mutator/boot-tuning/block.js';
import { workerPoolLabel } from '../../../src/mutator/boot-tuning/pool-inputs.js';
import type { Envelope } from '../../../src/source/source.js';
import { flatten, type Layer } from '../../../src/tuned/layers/stack.js';
import { layersManifest } from '../../../src/tuned/layers/tuned.js';
import { tuned } from '../../support/tuning-files.js';
import { type Admission, admit, sourceOf } from './rig.js';

const sysctls = (...lines: string[]) => ['[sysctl]', ...lines].join('\n');
const ofProfile = (data: string, admission?: Admission) => admit([sourceOf(tuned(data))], admission);
const base = tuned(sysctls('vm.swappiness=10', 'net.core.somaxconn=4096'));
const baseLines = ['net.core.somaxconn = 4096', 'vm.swappiness = 10'];

function generated(pool: string, layers: Layer[], cluster = 'blue'): Envelope {
  const text = layersManifest(pool, flatten(layers, pool));
  return { ...sourceOf(), name: `layers-${cluster}-${pool}`, pool, cluster, isGenerated: true, text };
}
const scope = (values: Layer['sysctls']): Layer => ({ name: 'global', sysctls: values });

describe('the lines', () => {
  it("include those of the image's stock profiles", async () => {
    const stock = [{ name: 'balanced', source: '/stock', content: sysctls('vm.swappiness=10') }];
    const admitted = await ofProfile('[main]\ninclude=balanced', { stock });
    expect(admitted).toMatchObject({ lines: ['-vm.swappiness = 10'], warnings: [] });
  });

  it('are sysctls alone, unquoted and expanded, broad keys first, with "-" where one may fail', async () => {
    const { lines, warnings } = await ofProfile(
      `[variables]\nn=7\n${sysctls(
        'net.ipv4.conf.eth0/100.forwarding=0',
        'net.ipv4.tcp_rmem="4096 87380 6291456"',
        'net.netfilter.nf_conntrack_max=1048576',
        'net.ipv4.ip_forward=1',
        'vm.swappiness=${n}',
      )}\n[vm]\ndirty_bytes=10%\ntransparent_hugepages=never\n[sysfs]\n/sys/a=>1\n[cpu]\ngovernor=performance`,
    );
    expect(lines).toEqual([
      'net.ipv4.ip_forward = 1',
      'net.ipv4.tcp_rmem = 4096 87380 6291456',
      '-net.netfilter.nf_conntrack_max = 1048576',
      'vm.dirty_ratio = 10',
      'vm.swappiness = 7',
      '-net.ipv4.conf.eth0/100.forwarding = 0',
    ]);
    expect(warnings).toEqual([]);
  });

  it.each([
    [['vm.dirty_ratio=10', 'vm.dirty_bytes=8192'], ['vm.dirty_bytes = 8192']],
    [['vm.overcommit_ratio=0', 'vm.overcommit_kbytes=8192'], ['vm.overcommit_kbytes = 8192']],
    [['vm.dirty_ratio=10', 'vm.dirty_bytes=${f:exec:size}'], []],
  ])('have only the key that holds, of %j', async (written, lines) => {
    expect((await ofProfile(sysctls(...written))).lines).toEqual(lines);
  });

  it.each([
    [sysctls('vm.swappiness=>10'), '">" depends on'],
    [sysctls('vm.swappiness=${f:cpulist_online:0-3}'), '"vm.swappiness" is left to the agent'],
    [sysctls('vm.swappiness=1', '[arm]', 'type=sysctl', 'uname_regex=aarch64', 'vm.swappiness=2'), 'uname_regex'],
    [sysctls('vm.swappiness=many'), '"many"'],
    [sysctls('vm.swappiness=1', '  2'), 'several lines'],
    [sysctls('kernel.modprobe=/bin/x'), '--allow-program-keys'],
    [sysctls('kernel.modules_disabled=1'), 'loading its modules'],
    [sysctls('vm.overcommit_memory=2'), 'the kubelet would'],
    [sysctls('net.ipv4.ip_local_reserved_ports='), 'empty value'],
    [sysctls("kernel.domainname='a'"), 'a quote'],
    ['[main]\ninclude=throughput-performance', 'stock profile throughput-performance'],
  ])('leave out %j, with a warning', async (data, words) => {
    expect(await ofProfile(data)).toMatchObject({ file: '', warnings: [expect.stringContaining(words)] });
  });

  it("have a key of the kubelet's with the value that it needs", async () => {
    expect((await ofProfile(sysctls('vm.overcommit_memory=1'))).lines).toEqual(['vm.overcommit_memory = 1']);
  });

  it('never have a glob', async () => {
    expect((await ofProfile(sysctls('net.ipv4.conf.*.rp_filter=1'))).file).toBe('');
  });

  it('have a program key where the flag allows it', async () => {
    const { lines } = await ofProfile(sysctls('kernel.modprobe=/bin/x'), { allowsProgramKeys: true });
    expect(lines).toEqual(['-kernel.modprobe = /bin/x']);
  });

  it('leave out only what a stock profile may override', async () => {
    const early = tuned(sysctls('vm.swappiness=1'), { name: 'early', rule: false });
    const late = tuned(`[main]\ninclude=early,virtual-guest\n${sysctls('net.core.somaxconn=4096')}`);
    const { lines, warnings } = await admit([sourceOf(early, late)]);
    expect(lines).toEqual(['net.core.somaxconn = 4096']);
    expect(warnings).toContainEqual(expect.stringMatching(/"vm.swappiness".*virtual-guest may override it/));
  });

  it('come with a bounded number of short warnings', async () => {
    const floors = Array.from({ length: 50 }, (_, index) => `vm.${'k'.repeat(240)}${index}=>1`);
    const { warnings } = await ofProfile(sysctls(...floors));
    expect(warnings).toHaveLength(11);
    expect(Math.max(...warnings.map(({ length }) => length))).toBeLessThanOrEqual(256);
  });
});

describe('the whole pool', () => {
  const special = (match: object[], priority = 10) =>
    tuned(sysctls('vm.swappiness=1', 'net.core.somaxconn=4096'), { name: 'special', rule: { match, priority } });
  const [shared, specialLines] = [baseLines.slice(0, 1), ['net.core.somaxconn = 4096', 'vm.swappiness = 1']];

  it.each([
    ['some nodes', special([{ label: 'db' }]), shared],
    ['some nodes, and is outranked', special([{ label: 'db' }], 30), baseLines],
    ['the pool', special([{ label: workerPoolLabel, value: 'w' }]), specialLines],
    ['Linux', special([{ label: 'kubernetes.io/os', value: 'linux' }]), specialLines],
    ['some nodes of the pool', special([{ label: workerPoolLabel, match: [{ label: 'db', value: 'a' }] }]), shared],
    ['another pool', special([{ label: workerPoolLabel, value: 'x' }]), baseLines],
    ['a pod, which the agent skips', special([{ label: 'db', type: 'pod' }]), baseLines],
  ])('counts a rule that matches %s', async (_, other, lines) => {
    expect((await admit([sourceOf(base, other)])).lines).toEqual(lines);
  });

  it('has only the layers if on some node no rule matches', async () => {
    const sources = [sourceOf(special([{ label: 'db' }])), generated('ALL', [scope({ '-vm.swappiness': '5' })])];
    expect((await admit(sources)).lines).toEqual(['-vm.swappiness = 5']);
  });

  it("takes no other pool's or cluster's source, and of several clusters what holds for all", async () => {
    const red = { ...sourceOf(special([])), name: 'red', cluster: 'red' };
    const sources = [sourceOf(base), red, { ...sourceOf(), name: 'broken', pool: 'x', text: '[' }];
    expect((await admit(sources)).lines).toEqual(baseLines);
    expect((await admit(sources, { clusters: ['blue', 'red'] })).lines).toEqual(shared);
  });

  it('is nothing to an object without the label', async () => {
    expect((await admit([sourceOf(base)], { labels: {}, text: 'a' })).file).toBe('a');
  });
});

describe('layers', () => {
  const fleet = (value: string) => ({ name: 'fleettuning/f', sysctls: { 'vm.swappiness': value } });
  const trial = (value?: string) => ({
    content: value && fleet(value),
    givenAt: '2026-01-01T00:00:00Z',
    witnesses: '',
  });
  const ledgerOf = (holding: object) =>
    JSON.stringify({ version: 1, cluster: 'blue', holdings: { f: { uid: 'u', ...holding } }, problems: [] });

  it("lie over the profile: the pool's, or else those of ALL", async () => {
    const all = [sourceOf(base), generated('ALL', [scope({ 'vm.swappiness': '5' })])];
    expect((await admit(all)).lines).toEqual([baseLines[0], 'vm.swappiness = 5']);
    const own = generated('w', [scope({ 'net.core.somaxconn': '9000' })]);
    expect((await admit([...all, own])).lines).toEqual(['net.core.somaxconn = 9000', baseLines[1]]);
  });

  it.each([
    ['a first trial', [fleet('2')], { trial: trial('2') }, []],
    ['a trial', [fleet('2')], { stable: fleet('1'), trial: trial('2') }, ['vm.swappiness = 1']],
    ['a trial removal', [], { stable: fleet('1'), trial: trial() }, ['vm.swappiness = 1']],
    ['a finished rollout', [fleet('2')], { stable: fleet('2') }, ['vm.swappiness = 2']],
    ["another pool's rollout", [], { stable: { ...fleet('2'), nodePools: ['x'] } }, []],
    ['a rollout under a scope', [scope({ 'vm.swappiness': '3' })], { stable: fleet('2') }, ['vm.swappiness = 3']],
  ])('hold only what has finished, in %s', async (_, layers, holding, lines) => {
    const sources = layers.length === 0 ? [] : [generated('ALL', layers)];
    expect((await admit(sources, { ledger: ledgerOf(holding) })).lines).toEqual(lines);
  });

  it.each([
    ['', ['vm.dirty_ratio = 15', 'vm.swappiness = 2']],
    [sysctls('vm.swappiness=1', 'vm.dirty_bytes=8192'), ['vm.dirty_bytes = 8192', 'vm.swappiness = 1']],
    ['[main]\ninclude=throughput-performance', []],
  ])('give a default only where the profile %j cannot set it', async (profile, lines) => {
    const stable = { sysctls: {}, defaults: { 'vm.swappiness': '2', 'vm.dirty_ratio': '15' } };
    const sources = profile === '' ? [] : [sourceOf(tuned(profile))];
    expect((await admit(sources, { ledger: ledgerOf({ stable }) })).lines).toEqual(lines);
  });

  it("have the finished version of a whole Tuned, in place of an admin's of its name", async () => {
    const contentWith = (value: number) => {
      const profile = [{ name: 'db', data: sysctls(`vm.swappiness=${value}`) }];
      return {
        sysctls: {},
        tuneds: [{ name: base.metadata.name, profile, recommend: [{ profile: 'db', priority: 99 }] }],
      };
    };
    const ledger = ledgerOf({ stable: contentWith(1), trial: { ...trial(), content: contentWith(2) } });
    expect((await admit([sourceOf(base)], { ledger })).lines).toEqual(['vm.swappiness = 1']);
  });

  it.each([undefined, '{'])('are not known with the ledger %j', async (ledger) => {
    const old = joinFile('', baseLines);
    expect(await admit([generated('ALL', [fleet('2')])], { ledger, old })).toMatchObject({
      file: old,
      warnings: [expect.stringContaining('ledger')],
    });
  });
});

it('adds and changes no line for a Tuned that defers, and drops a key that has left', async () => {
  const metadata = { annotations: { [deferredAnnotation]: 'update' } };
  const sources = [sourceOf(tuned(sysctls('vm.swappiness=1', 'vm.max_map_count=262144'), { metadata }))];
  expect(await admit(sources, { old: joinFile('', baseLines) })).toMatchObject({
    lines: ['vm.swappiness = 10'],
    warnings: [expect.stringContaining(deferredAnnotation)],
  });
  expect((await admit(sources)).file).toBe('');
});

it.each([
  ['a source is unreadable', [{ ...sourceOf(), text: 'spec: [' }], 'the source mine cannot be read'],
  ['a source names no pool', [sourceOf(base), { ...sourceOf(base), name: 'lost', pool: undefined }], 'source lost'],
  ['the profile does not resolve', [sourceOf(tuned('[main]\ninclude=absent'))], '"absent"'],
  ['the cache has nothing', 'it is empty', 'because it is empty'],
])("keeps the old object's block while %s", async (_, sources, words) => {
  const old = joinFile('was = 1\n', ['vm.swappiness = 3']);
  expect(await admit(sources, { old, text: 'is = 1\n' })).toMatchObject({
    file: joinFile('is = 1\n', ['vm.swappiness = 3']),
    warnings: [expect.stringContaining(words)],
  });
});
