import { describe, expect, it } from 'vitest';
import type { HostFacts } from '../../../../src/tuned/loader/host.js';
import { blankHost, choiceOf, diagnosticsOf, tuningOf, twoSockets, writesOf } from '../../../support/node-tuning.js';

const calls = [
  ['cpulist_invert:0,2-3', '1,4,5,6'],
  ['cpulist_invert:0x3:6', '2,3,4,5'],
  ['cpulist2hex_invert:0-3', '00000070'],
  ['cpulist_online:5-9', '5,6'],
  ['cpulist_present:5-9', '5,6,7'],
  ['calc_isolated_cores', '2,3,4,5,6'],
  ['calc_isolated_cores:3', '6'],
  ['virt_check:guest:metal', 'guest'],
  ['cpuinfo_check:Intel:a:^vendor_id.*AMD$:b:c', 'b'],
  ['cpuinfo_check:Intel:a:c', 'c'],
  ['cpuinfo_check:Intel:a', ''],
  ['check_net_queue_count:many', '7'],
  ['package2cpus:1', 'cpu1,cpu3,cpu5'],
  ['package2cpus:00:[1-3]', 'cpu0,cpu2,cpu4,cpu6,cpu1,cpu3,cpu5'],
  ['package2cpus:2', 'none'],
  ['lscpu_check:Vendor ID\\:\\s*GenuineIntel:intel:Vendor ID\\:\\s*AuthenticAMD:amd', 'amd'],
  ['lscpu_check:^Architecture\\:\\s+aarch64$:arm:^Socket\\(s\\)\\:\\s+2$:two:other', 'two'],
  ['lscpu_check:GenuineIntel:intel:amx_tile|aarch64:new:other', 'other'],
  ['lscpu_check:Vendor.*Intel|Xeon Gold:a:(?i)intel:b:other', 'other'],
] as const;

describe('host functions', () => {
  it.for(calls)('%s gives %j, and nothing without the fact', ([call, value]) => {
    const text = `[sysfs]\n/sys/x=\${f:${call}}`;
    expect(writesOf(tuningOf(text))).toEqual([`/sys/x=${value}`]);
    const blind = tuningOf(text, { host: blankHost });
    expect([writesOf(blind), diagnosticsOf(blind)]).toEqual([
      ['/sys/x'],
      [expect.stringMatching(/^error: .*the node's/)],
    ]);
  });

  it.for<[string, Partial<HostFacts>, string]>([
    ['log:a:b', {}, 'ab'],
    ['cpulist2devs:0-1:4', {}, 'cpu0,cpu1,cpu4'],
    ['cpulist2devs:', {}, 'none'],
    ['check_net_queue_count:4', {}, '4'],
    ['check_net_queue_count:', { isolatedCpus: '2-7' }, '2'],
    ['intel_recommended_pstate', {}, 'disable'],
    ['intel_recommended_pstate', { pmuName: 'skylake' }, 'disable'],
    ['intel_recommended_pstate', { pmuName: 'icelake' }, 'active'],
    ['package2uncores:1', { uncores: { 0: ['uncore00'], 1: ['uncore01', 'uncore02'] } }, 'uncore01,uncore02'],
    ['package2uncores:*', {}, 'none'],
    ['lscpu_check:Flags.*(vmx|svm)|^Socket\\(s\\)\\:\\s+4:a:b', {}, 'b'],
    ['lscpu_check:Vendor ID\\:\\s*ARM:arm', { cpuinfo: 'CPU implementer\t: 0x41' }, 'arm'],
  ])('%s with %j gives %j', ([call, facts, value]) => {
    const tuning = tuningOf(`[sysfs]\n/sys/x=\${f:${call}}`, { host: { ...twoSockets, ...facts } });
    expect([writesOf(tuning), tuning.diagnostics]).toEqual([[`/sys/x=${value}`], []]);
  });

  it.for([
    'package2cpus',
    'log',
    'lscpu_check:Model\\sname.*Gold:a:b',
    'lscpu_check:Neoverse-V2:a:b',
    'lscpu_check:L3:a:b',
    'lscpu_check:Flags.*vmx|VT-x:a:b',
    'calc_isolated_cores:-1',
    'virt_check:a',
    'cpuinfo_check:a',
    'cpuinfo_check:(?=a):1:2',
  ])('%s has no value', (call) => {
    expect(writesOf(tuningOf(`[sysfs]\n/sys/x=\${f:${call}}`))).toEqual(['/sys/x']);
  });

  it('choose an include', () => {
    const stock = { guest: '[sysctl]\na.b=1', metal: '[sysctl]\na.b=2' };
    const text = '[main]\ninclude=${f:virt_check:guest:metal}';
    expect(writesOf(tuningOf(text, { stock, host: { ...twoSockets, isVirtual: false } }))).toEqual(['/proc/sys/a/b=2']);
    expect(choiceOf(text, { stock, host: blankHost }).state).toBe('unresolved');
  });

  it('warn when they are given an undefined variable', () => {
    const tuning = tuningOf('[sysfs]\n/sys/x=${f:cpulist_invert:${coers}}');
    expect(diagnosticsOf(tuning)).toEqual([expect.stringMatching(/^warning: .*"coers" is not defined/)]);
  });

  it('leave an assertion unchecked, with a warning, if its fact is missing', () => {
    const text = '[variables]\ncheck=${f:assertion:online:9:${f:cpulist_online:9}}';
    expect(choiceOf(text).state).toBe('unresolved');
    expect(diagnosticsOf(tuningOf(text, { host: blankHost }))).toEqual([
      expect.stringMatching(/^warning: .*"check" is not evaluated/),
    ]);
  });

  it('resolve on a node with a long cpuinfo', () => {
    const host = { ...twoSockets, cpuinfo: `vendor_id : AMD\n${'flags : fpu vme de pse\n'.repeat(30_000)}` };
    const text = '[sysctl]\ncpuinfo_regex=^vendor_id\\s+: (AMD|Hygon|Intel|Centaur|Zhaoxin|Ampere)$\na.b=1';
    expect(writesOf(tuningOf(text, { host }))).toEqual(['/proc/sys/a/b=1']);
  });
});

describe("a section's conditions", () => {
  it.for([
    ['uname_regex=x86_64$\ncpuinfo_regex=^vendor_id.*AMD$', twoSockets, ['/proc/sys/a/b=1'], 0],
    ['uname_regex=x86_64\ncpuinfo_regex=Intel', twoSockets, [], 0],
    ['uname_regex=aarch64\ncpuinfo_regex=AMD', { ...twoSockets, cpuinfo: undefined }, [], 0],
    ['uname_regex=x86_64', blankHost, ['/proc/sys/a/b'], 1],
    ['uname_regex=${pattern}', twoSockets, ['/proc/sys/a/b'], 2],
    ['cpuinfo_regex=(?=Intel)', twoSockets, ['/proc/sys/a/b'], 1],
  ] as const)('%j', ([conditions, host, writes, diagnostics]) => {
    const tuning = tuningOf(`[sysctl]\n${conditions}\na.b=1`, { host });
    expect([writesOf(tuning), tuning.diagnostics.length]).toEqual([writes, diagnostics]);
  });

  it('keep an unsupported section for other nodes from being named', () => {
    expect(tuningOf('[cpu]\nuname_regex=aarch64\ngovernor=performance').diagnostics).toEqual([]);
  });
});

describe('[variables] include=', () => {
  const files: Record<string, string | null> = {
    '/etc/tuned/v.conf': '# cores\nbare\nx=${f:cpulist_invert:1-6}',
    '/etc/tuned/bad.conf': 'x=1\n=2',
    '/etc/tuned/link/v.conf': null,
  };
  const including = (path: string) =>
    tuningOf(`[variables]\nx=9\ninclude=${path}\n[sysctl]\na.b=\${x}`, {
      host: { ...twoSockets, variableFile: (one) => files[one] },
    });

  it('reads a file under /etc/tuned', () => {
    expect(including('/etc/tuned/./v.conf')).toMatchObject({ assignments: [{ value: '0' }], diagnostics: [] });
  });

  it.for([
    ['/etc/tuned/none.conf', '/proc/sys/a/b=9', 'no such file'],
    ['/etc/tuned/bad.conf', '/proc/sys/a/b=9', 'its line 2'],
    ['/etc/tuned/../shadow', '/proc/sys/a/b', 'only under /etc/tuned'],
    ['/etc/tuned/link/v.conf', '/proc/sys/a/b', 'leads out of'],
  ])('names %s, and knows only what it could not have changed', ([path = '', write, words = '']) => {
    const tuning = including(path);
    expect(writesOf(tuning)).toEqual([write]);
    expect(tuning.diagnostics[0]).toEqual({ severity: 'error', message: expect.stringContaining(words) });
  });
});

it('gives the isolated cores of a large node as ranges, so that its kernel arguments fit', () => {
  const cpus = Array.from({ length: 384 }, (_, cpu) => cpu);
  const host = { ...twoSockets, sockets: { 0: cpus.slice(0, 192), 1: cpus.slice(192) } };
  const { cmdline } = tuningOf('[bootloader]\ncmdline=isolcpus=${f:calc_isolated_cores:1}', { host });
  expect(cmdline).toBe('isolcpus=1-191,193-383');
});

it('takes variables from a section of that type under any name', () => {
  const tuning = tuningOf('[variables]\na=1\n[mine]\ntype=variables\nb=${a}2\n[sysfs]\n/sys/x=${b}');
  expect([writesOf(tuning), diagnosticsOf(tuning)]).toEqual([['/sys/x=12'], []]);
});

it.for(['nouveau=off', 'br_netfilter=1', 'modprobe=br_netfilter'])('says that %s in [modules] does nothing', (line) => {
  const tuning = tuningOf(`[modules]\n${line}`);
  expect([writesOf(tuning), diagnosticsOf(tuning)]).toEqual([[], [expect.stringMatching(/options, so/)]]);
});
