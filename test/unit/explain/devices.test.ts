import { describe, expect, it } from 'vitest';
import { explanationView } from '../../../src/cli/explain/view.js';
import { effectsOn, type PoolState } from '../../../src/explain/effects.js';
import { explain } from '../../../src/explain/explain.js';
import { stockProfile } from '../../../src/tuned/selection/pool.js';
import { findingsIn, tuned as manifest, verdicts, yamlOf } from '../../support/tuning-files.js';
import { tuned } from './questions.js';

const fast = '[fast]\ntype=disk\ndevices=nvme*\nreadahead=128';
const rest = '[disk]\nreadahead=4096';
const state = (text: string) => ({ tuneds: [{ ...tuned({ p: text }), annotations: {} }] });
const shown = (text: string, key?: string) =>
  explanationView(
    explain({ tuneds: [tuned({ p: text })], nodeLabels: {}, problems: [], locate: () => ({}) }, key),
    (_, line) => line,
  );

it.for([false, true])('a misspelt condition holds its section back, unless the node runs TuneD: %s', (isNto) => {
  const text = '[sysctl]\nuname_regexp=arm\nvm.swappiness=10';
  const { sections } = explain({
    tuneds: [tuned({ p: text })],
    nodeLabels: {},
    problems: [],
    locate: () => ({}),
    isNto,
  });
  expect(sections.sysctl?.['vm.swappiness']?.inEffect).toBe(isNto);
  expect(effectsOn('w', state('[main]'), state(text), isNto)).toContainEqual(
    expect.objectContaining({ kind: isNto ? 'setting' : 'skipped', key: 'vm.swappiness' }),
  );
});

describe('explain', () => {
  it.for([
    ['readahead', '[fast] readahead = 128\n    on the devices nvme*\n'],
    ['[disk] readahead', '[disk] readahead = 4096\n    on all devices, except those of [fast]\n'],
    ['disk.readahead', '[fast] readahead = 128\n'],
    ['/sys/block/sda/queue/read_ahead_kb', 'unless a key of [fast], [disk] leads to it on the node'],
  ])('answers %s for two sections with one key', ([key, words]) => {
    expect(shown(`${fast}\n${rest}`, key)).toContain(words);
  });

  it.for([
    [`${rest}\n${fast}`, ['[fast] readahead = 128 is not in effect: [disk] comes first']],
    [`${rest}\nuname_regex=aarch64\n${fast}`, []],
    [`${rest}\n${fast}\npriority=-1`, []],
    [`${fast}x\n[disk]\nreadahead=\${f:cpulist_online:1}`, ['[fast] readahead = 128x is not in effect: "readahead"']],
    [`${rest}\ndevices=\${typo}`, ['[disk] devices = ${typo} is not', '4096 is not in effect: the devices of [disk]']],
  ] as const)('says what of %j is not in effect', ([text, lines]) => {
    expect(shown(text).match(/.*is not in effect.*/g) ?? []).toEqual(lines.map((one) => expect.stringContaining(one)));
  });
});

describe('a section for some nodes only', () => {
  const all = '[sysctl]\nvm.swappiness=5';
  const some = (name: string, value: number) => `[${name}]\ntype=sysctl\ncpuinfo_regex=${name}\nvm.swappiness=${value}`;

  it('puts no other line out of effect', () => {
    const text = shown([all, some('AMD', 7), some('Intel', 8)].join('\n'), 'vm.swappiness');
    expect(text).toContain('vm.swappiness = 5\n    on all nodes, except those that match [AMD], [Intel]\n');
    expect(text).toContain('[AMD] vm.swappiness = 7\n    on the nodes that match [AMD]\n');
    expect(text).not.toMatch(/not in effect|overrides/);
  });

  it('loses to a later one for all', () => {
    expect(shown(`${some('AMD', 7)}\n${all}`)).toContain('[AMD] vm.swappiness = 7 is not in effect: vm.swappiness=5');
  });

  it('leaves the others as they are in a diff', () => {
    expect(effectsOn('w', state(all), state(`${all}\n${some('AMD', 7)}`))).toMatchObject([
      { key: 'type' },
      { key: 'cpuinfo_regex' },
      { kind: 'setting', section: 'AMD', before: undefined, after: '7' },
    ]);
  });
});

describe('a stock profile in a diff', () => {
  const stock = [
    stockProfile('throughput-performance', `[sysctl]\nvm.swappiness=10\n${rest}`, 'a'),
    stockProfile('realtime', '[variables]\nm=${f:cpulist_invert:${c}}\n[bootloader]\ncmdline=x=${m}', 'b'),
  ];
  const include = '[main]\ninclude=throughput-performance';
  const between = (before: PoolState, after: PoolState) => effectsOn('w', before, after, false, stock);

  it('is shown by setting', () => {
    expect(between(state('[sysctl]\nvm.swappiness=1'), state(include))).toMatchObject([
      { kind: 'setting', key: 'vm.swappiness', before: '1', after: '10' },
      { kind: 'setting', section: 'disk', key: 'readahead', before: undefined, after: '4096' },
    ]);
  });

  it('loses a key to a layer with no warning', () => {
    const keys = [{ key: 'vm.swappiness', value: '3', isOptional: false, layer: 'global' }];
    expect(between(state(include), { ...state(include), keys })).toMatchObject([{ before: '10', after: '3' }]);
  });

  it('reboots the pool when a variable of its kernel arguments changes', () => {
    const isolating = (cpus: string) => state(`[main]\ninclude=realtime\n[variables]\nprepend=true\nc=${cpus}`);
    expect(between(isolating('2'), isolating('3')).at(-1)?.kind).toBe('reboot');
  });
});

it('explains a section that acts with no key', () => {
  expect(shown('[rtentsk]')).toContain('[rtentsk]\n  timestamping = true');
});

describe("diff's summary", () => {
  it.for([
    ['', '[rtentsk]', ['setting rtentsk timestamping']],
    [fast, fast.replace('nvme*', 'sd*'), ['setting fast devices']],
    [`${fast}\n${rest}`, `${fast}0\n${rest}`, ['setting fast readahead']],
    [`${rest}\n${fast}`, `${rest}\n${fast}0`, ['skipped fast readahead']],
    [`${rest}\n${fast}`, `${fast}\n${rest}`, ['setting fast leaves devices to', 'setting disk leaves devices to']],
  ] as const)('has the change from %j to %j', ([before, after, lines]) => {
    const effects = effectsOn('w', state(before), state(after));
    expect(effects.map((one) => ('section' in one ? `${one.kind} ${one.section} ${one.key}` : one.kind))).toEqual(
      lines,
    );
  });
});

it.for([
  [`${fast}\n${rest}`, []],
  [`${rest}\n${fast}`, ['warning AgentSkipsSetting']],
  [`${rest}\ndevices_udev_regex=(?i)^ID_MODEL=[]a]+`, []],
  [`${rest}\ndevices_udev_regex=^(?=ID_BUS=usb)`, ['error AgentSkipsSetting']],
  ['[net]\ndevices_udev_regex=^INTERFACE=(?!eno1)\nchannels=combined 4', []],
  [`${rest}\ndevices_udev_regex=*SSD*`, ['error AgentSkipsSetting', 'error InvalidSetting']],
  [`${rest}\nuname_regex=(x86`, ['error InvalidSetting']],
] as const)('validate --target agent finds in %j %j', async ([text, expected]) => {
  expect(verdicts(await findingsIn(yamlOf(manifest(text)), { target: 'agent' })).toSorted()).toEqual(expected);
});

it.for([
  [`${rest}\ndevices=^sda`, '"^sda" matches no device; write a glob'],
  [`${rest}\ndevices=sd.*`, '"sd.*" matches no device; write a glob'],
  [`${rest}\ndevices=sd*, !/dev/sda`, '"!/dev/sda" matches no device; write the name that /sys/block has'],
  [`${rest}\ndevices=nvme0n1p2`, 'name the whole disk, "nvme0n1"'],
  [`${rest}\ndevices="sda"`, 'use no quotes'],
  [`${rest}\ndevices=sda;sdb`, 'separate names with commas'],
  [`${rest}\ndevices=sd*\ndevices_udev_regex=SSD`, 'devices_udev_regex takes its place'],
  ['[cpu]\ndevices=2-5\ngovernor=performance', 'cpulist2devs'],
  ['[net]\ndevices=bond0\nring=rx 512', 'name those below a bond'],
  ['[cpu]\nforce_latency=5\n[b]\ntype=cpu\nforce_latency=1', '[cpu] comes first, and decides it for the whole node'],
  ['[cpu]\nmin_perf_pct=100\nmax_perf_pct=80', 'the profile "p" has min_perf_pct=100, so lower that too'],
  ['[cpu]\nmin_perf_pct=90\n[b]\ntype=cpu\nmax_perf_pct=80', 'has min_perf_pct=90'],
  ['[uncore]\nmin_freq_khz=90%\nmax_freq_khz=50%', 'has min_freq_khz=90%'],
] as const)('validate and explain name the slip in %j', async ([text, words]) => {
  const findings = await findingsIn(yamlOf(manifest(text)), { target: 'agent' });
  expect(findings).toMatchObject([{ message: expect.stringContaining(words.replace('the profile "p" ', '')) }]);
  expect(shown(text)).toContain(words);
});

it.for([
  '[cpu]\ndevices=${f:cpulist2devs:2-5}\ngovernor=performance',
  '[cpu]\nforce_latency=5\n[b]\ntype=cpu\nforce_latency=5',
  '[cpu]\nuname_regex=x86\nforce_latency=5\n[b]\ntype=cpu\nforce_latency=1',
  '[a]\ntype=cpu\nuname_regex=x86\nmin_perf_pct=30\n[cpu]\nmin_perf_pct=100\nmax_perf_pct=80',
  '[uncore]\nmin_freq_khz=800000\nmax_freq_khz=90%',
  '[net]\ntxqueuelen=>0\nnf_conntrack_hashsize=>1024\ncoalesce=tx-aggr-max-frames 4',
])('validate finds nothing in %j', async (text) => {
  expect(await findingsIn(yamlOf(manifest(text)), { target: 'agent' })).toEqual([]);
});
