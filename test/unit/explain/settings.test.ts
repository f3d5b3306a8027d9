import { describe, expect, it } from 'vitest';
import { contentHashOf } from '../../../src/api/content.js';
import { explanationView } from '../../../src/cli/explain/view.js';
import { explain } from '../../../src/explain/explain.js';
import type { PlacedKey, Question } from '../../../src/explain/model.js';
import { accountOf } from '../../../src/explain/report.js';
import { tuned } from './questions.js';

const profile = `[sysctl]
vm.swappiness=1
vm.dirty_bytes=1000000
vm.max_map_count=1048576
net.ipv4.conf.eth0/100.rp_filter=2
kernel.core_pattern=|/bin/dump
[vm]
transparent_hugepages=never
[sysfs]
/sys/block/sd*/queue/scheduler=none
[script]
script=tune.sh`;
const key = (name: string, value: string, more: Partial<PlacedKey> = {}): PlacedKey => ({
  key: name,
  value,
  layer: 'fleettuning/base',
  isOptional: false,
  place: {},
  ...more,
});
const layers = [
  key('vm.swappiness', '30', { isDefault: true }),
  key('kernel.pid_max', '99999', { isDefault: true }),
  key('vm.dirty_ratio', '15'),
  key('vm.max_map_count', '>262144', { layer: 'global' }),
  key('vm.absent', '1', { layer: 'global', isOptional: true }),
];
const ask = (asked?: string, more: Partial<Question> = {}) =>
  explain(
    { tuneds: [tuned({ db: profile })], layers, nodeLabels: {}, problems: [], locate: () => ({}), ...more },
    asked,
  );
const text = (asked?: string, more?: Partial<Question>) => explanationView(ask(asked, more), (_, line) => line);
const keysIn = (asked?: string, more?: Partial<Question>, inEffect = true) =>
  Object.values(ask(asked, more).sections).flatMap((one) =>
    Object.keys(one).filter((name) => one[name]!.inEffect === inEffect),
  );

describe('what is not in effect', () => {
  it('is marked, and listed apart', () => {
    expect(keysIn(undefined, {}, false)).toEqual(['vm.dirty_bytes', 'kernel.core_pattern', 'script']);
    const [held = '', idle] = text().split('Not in effect');
    expect(held).not.toMatch(/script|core_pattern|^ {2}vm.dirty_bytes/m);
    expect(idle).toContain('[script] script = tune.sh is not in effect: [script] is skipped');
    expect(idle).toContain(
      'vm.swappiness = 30 (default) is not in effect: it is a default, and yields to vm.swappiness=1',
    );
  });

  it('does not include a line of the same name in another section', () => {
    const { sections } = ask(undefined, { tuneds: [tuned({ p: '[vm]\ncmdline=a\n[bootloader]\ncmdline=b' })] });
    expect([sections.vm?.cmdline?.inEffect, sections.bootloader?.cmdline?.inEffect]).toEqual([false, true]);
  });

  it('is only what is cancelled, under the Node Tuning Operator', () => {
    const tuneds = [tuned({ db: `${profile}\n[sysctl]\nvm.dirty_ratio=5` })];
    expect(keysIn(undefined, { tuneds, layers: [], isNto: true }, false)).toEqual(['vm.dirty_bytes']);
  });
});

describe('one key', () => {
  it.for<[string, string[]]>([
    ['vm.swappiness', ['vm/swappiness', '/proc/sys/vm/swappiness', '[sysctl] vm.swappiness', 'vm.swappiness=5']],
    ['vm.dirty_ratio', ['dirty_ratio', '[vm] dirty_ratio']],
    ['net.ipv4.conf.eth0/100.rp_filter', ['net/ipv4/conf/eth0.100/rp_filter']],
    ['transparent_hugepages', ['vm.transparent_hugepage', '/sys/kernel/mm/transparent_hugepage/enabled']],
    ['/sys/block/sd*/queue/scheduler', ['/sys/block/sda/queue/scheduler']],
  ])('%s is found by any spelling', ([name, spellings]) => {
    for (const spelling of [name, ...spellings]) expect([spelling, keysIn(spelling)]).toEqual([spelling, [name]]);
  });

  it.for([
    [
      'vm.max_map_count',
      'vm.max_map_count = 1048576\n    from Tuned t, profile db\n    agrees with >262144 from the global scope\n',
    ],
    ['vm.dirty_bytes', 'is not in effect: the FleetTuning base cancels it with vm.dirty_ratio=15'],
    ['vm.dirty_ratio', 'cancels vm.dirty_bytes = 1000000 from Tuned t'],
    ['kernel.pid_max', 'from the FleetTuning base, as a default'],
    ['vm.swappiness', 'overrides 30 from the FleetTuning base, as a default'],
    ['script', 'is not in effect: [script] is skipped'],
    ['vm.swapiness', 'Nothing sets vm.swapiness; did you mean "vm.swappiness"?'],
    ['swappiness', 'did you mean "vm.swappiness"?'],
    ['fs.file-max', 'Nothing sets fs.file-max\n'],
  ])('%s is answered', ([asked, words]) => expect(text(asked)).toContain(words));
});

it.for([
  ['the rule for top', undefined, 'the rule for top'],
  ['[main] include', 'top', '[main] include in top'],
  ['pool', undefined, "its source's pool"],
  ['[main] include', 'aside', undefined],
  ['vm.swappiness', 'db', undefined],
])('a later edit of %s in %s is named if it leads the node to the line', ([edited, within, named]) => {
  const profiles = { top: '[main]\ninclude=db,aside', db: profile, aside: '[main]\ninclude=-absent' };
  const editOf: Question['editOf'] = (_, one) => ({
    revision: one.name === edited && one.profile === within ? '9' : '1',
  });
  const shown = text('vm.swappiness', { tuneds: [tuned(profiles)], pool: 'w', editOf });
  expect(/reached through (.*), set in revision 9/.exec(shown)?.[1]).toBe(named);
});

describe("a node's report", () => {
  const setting = (name: string, more: object) => ({
    key: name,
    backend: 'kernel-file',
    id: `/proc/sys/${name.replace('.', '/')}`,
    state: 'held',
    ...more,
  });
  const settings = [
    setting('vm.swappiness', { wanted: '1', live: '1', original: '60', since: '2026-01-05T10:00:00Z' }),
    setting('vm.dirty_ratio', {
      beat: [
        { key: 'vm.dirty_ratio', value: '40', fate: 'overridden', from: { profile: 'stock', source: '/s', line: 3 } },
      ],
    }),
    setting('vm.absent', { state: 'skipped', why: 'this kernel lacks it' }),
    setting('kernel.pid_max', { wanted: '4194304', from: { profile: 'stock', source: '/usr/lib/tuned/stock' } }),
    setting('fs.nr_open', { wanted: '9', live: '9', from: { profile: 'stock' } }),
  ];
  const reporting = ({ node = {}, values = {}, report = {}, hash = contentHashOf([]), by = 'agent' }) => {
    const annotations = {
      'tunebridge.dev/content-hash': hash,
      'tunebridge.dev/report': JSON.stringify({ version: 1, tuneds: {}, features: ['values', 'defaults'], ...report }),
      'tunebridge.dev/values': JSON.stringify({ version: 1, settings, ...values }),
    };
    const live: any = { annotations, evidence: { by } };
    return { account: accountOf({ name: 'n', labels: {}, isReady: true, ...node }, live, []) };
  };

  it('shows that it has a profile which is missing here, unless it is about older Tuneds', () => {
    const tuneds = [tuned({ db: '[main]\ninclude=site' })];
    const faults = (hash?: string) => ask(undefined, { tuneds, ...reporting({ hash }) }).faults.length;
    expect([faults(), faults('old')]).toEqual([0, 1]);
  });

  it.for<[string, Parameters<typeof reporting>[0], string]>([
    ['vm.swappiness', {}, 'vm.swappiness = 1\n    live 1, since 2026-01-05T10:00:00Z, original 60\n'],
    ['vm.dirty_ratio', {}, 'overrides 40 from profile stock, /s:3'],
    ['vm.absent', {}, 'is not in effect: this kernel lacks it'],
    ['kernel.pid_max', {}, "is not in effect: the node's agent keeps it at 4194304, from /usr/lib/tuned/stock"],
    ['kernel.pid_max', {}, '\nkernel.pid_max = 4194304\n    from profile stock, /usr/lib/tuned/stock'],
    ['fs.nr_open', {}, 'fs.nr_open = 9\n    live 9\n    from profile stock'],
    ['vm.swappiness', { hash: 'old' }, 'its report is about older Tuneds'],
    [
      'vm.swappiness',
      { node: { resume: 'RESUME' }, values: { paused: true } },
      'paused, and its agent changes nothing',
    ],
    ['vm.swappiness', { node: { resume: 'RESUME' } }, 'may still write; to resume, run: RESUME'],
    ['vm.swappiness', { by: 'operator' }, 'the Node Tuning Operator tunes it'],
    ['vm.swappiness', { values: { version: 2 } }, 'it reports no values: it is not in format version 1'],
    ['vm.swappiness', { report: { features: undefined } }, 'its agent is of an earlier release'],
    ['kernel.pid_max', { report: { features: undefined } }, 'is not in effect: its agent knows no defaults'],
    ['vm.absent', { report: { features: undefined, idle: ['vm.absent'] } }, 'is not in effect'],
  ])('shows for %s, with %o', ([asked, state, words]) => expect(text(asked, reporting(state))).toContain(words));
});
