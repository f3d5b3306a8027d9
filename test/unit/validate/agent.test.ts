import { describe, expect, it } from 'vitest';
import { acceptAnnotation } from '../../../src/api/names.js';
import { findingsIn, folderWith, source, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const accepting = (entries: string, key = acceptAnnotation) => ({ metadata: { annotations: { [key]: entries } } });
const pod = [{ label: 'app', type: 'pod' }];

async function forAgent(tuneds: unknown[], profileDirs?: string[]) {
  const findings = await findingsIn(yamlOf(source('a', 'workers', ...tuneds)), { target: 'agent', profileDirs });
  return findings.filter(({ rule }) => rule.startsWith('Agent'));
}

describe('--target agent', () => {
  it('is needed for any of its findings', async () => {
    expect(await findingsIn(yamlOf(tuned('[script]\nscript=tune.sh')))).toEqual([]);
  });

  it.for([
    ['[script]\nscript=tune.sh', 'AgentSkipsSection', '[script]', 'section=script'],
    [
      '[sysctl]\nvm.swappiness=${f:cpulist_invert:${f:exec:id}}',
      'AgentSkipsSetting',
      'vm.swappiness',
      'key=vm.swappiness',
    ],
    ['[bootloader]\ncmdline=${f:virt_check:a:b} ${f:exec:id}', 'AgentSkipsSetting', 'cmdline', 'key=cmdline'],
    ['[main]\ninclude=ours', 'AgentSkipsProfile', 'include=ours', 'include=ours'],
    ['[variables]\ninclude=/opt/v', 'AgentSkipsProfile', 'include=/opt/v', 'include=/opt/v'],
  ])('shows %j at its line, and as a warning once accepted', async ([text = '', rule, line = '', entry = '']) => {
    expect(await forAgent([tuned(text)])).toMatchObject([
      { severity: 'error', rule, text: expect.stringContaining(line), message: expect.stringContaining(`"${entry}"`) },
    ]);
    expect(verdicts(await forAgent([tuned(text, accepting(entry))]))).toEqual([`warning ${rule}`]);
  });

  it.for([
    '[sysfs]\n/sys/x=${f:cpulist2hex_invert:${f:calc_isolated_cores:2}}',
    '[vm]\nuname_regex=aarch64\ntransparent_hugepages=${f:cpuinfo_check:a:never:always}',
    '[variables]\ninclude=/etc/tuned/v.conf\n[bootloader]\ncmdline=isolcpus=${cores}',
    '[main]\ninclude=${f:virt_check:virtual-guest:balanced},-optional,-powersave',
  ])('leaves %j to the node', async (text) => {
    expect(await forAgent([tuned(text)])).toEqual([]);
  });

  it('checks every recommended profile, and no other', async () => {
    const tuneds = [
      tuned('[one]\nx=1', { name: 'a', rule: { priority: 1, match: [{ label: 'gpu' }] } }),
      tuned('[two]\nx=1', { name: 'b' }),
      tuned('[three]\nx=1', { name: 'c', rule: false }),
    ];
    expect((await forAgent(tuneds)).map(({ text }) => text)).toEqual(['[one]', '[two]']);
  });

  it('asks for a stock profile, and checks it once it is given', async () => {
    const tuneds = [tuned('[main]\ninclude=balanced,openshift-node')];
    expect(verdicts(await forAgent(tuneds)).toSorted()).toEqual([
      'warning AgentNeedsProfile',
      'warning AgentNeedsProfile',
    ]);
    const folder = folderWith({ 'balanced/tuned.conf': '\n[script]\nx=1', 'openshift-node/tuned.conf': 'oops' });
    expect(await forAgent(tuneds, [folder])).toMatchObject([
      { severity: 'error', message: expect.stringContaining('openshift-node/tuned.conf, line 1: TuneD refuses') },
      {
        severity: 'warning',
        text: '- profile: net',
        message: expect.stringContaining('balanced/tuned.conf, line 2: [script]'),
      },
    ]);
  });

  it.for([
    [10, {}, ['error AgentSkipsRule']],
    [10, accepting('pod-match'), ['warning AgentSkipsRule']],
    [30, {}, []],
  ] as const)(
    'judges a pod match at priority %i, beside a pool-wide rule at 20 with %j',
    async ([priority, shape, expected]) => {
      const tuneds = [
        tuned('', { name: 'a', rule: { priority, match: [{ label: 'gpu', match: pod }] } }),
        tuned('', shape),
      ];
      expect(verdicts(await forAgent(tuneds))).toEqual(expected);
    },
  );
});

describe('the accept annotation', () => {
  const messagesFor = async (entries: string, key?: string) =>
    (await findingsIn(yamlOf(tuned('', accepting(entries, key))))).map(({ message }) => message);

  it('may hold every form', async () => {
    expect(await messagesFor('section=my cpu, include = x,key=a.b,\npod-match,all,')).toEqual([]);
  });

  it.for([
    ['sectoin=cpu', 'did you mean "section=cpu"?'],
    ['section: cpu', 'did you mean "section=cpu"?'],
    ['section=[cpu]', 'did you mean "section=cpu"?'],
    ['podmatch', 'did you mean "pod-match"?'],
    ['section=cpu key=a.b', 'with commas'],
    ['cpu', 'write section=NAME'],
    ['key=', 'write section=NAME'],
  ])('gets a fix for %j', async ([entry = '', words = '']) => {
    expect(await messagesFor(entry)).toEqual([expect.stringContaining(words)]);
  });

  it('gets its own name spelt', async () => {
    expect(await messagesFor('all', 'tunebridge.dev/accept-skiped')).toEqual([
      expect.stringContaining(`"${acceptAnnotation}"?`),
    ]);
  });
});

it('says that a section which extends another has lost its type', async () => {
  const profileDirs = [folderWith({ 'store/tuned.conf': '[slow]\ntype=disk\ndevices=sd*\nreadahead=64' })];
  expect(await forAgent([tuned('[main]\ninclude=store\n[slow]\nreadahead=128')], profileDirs)).toMatchObject([
    { text: '[slow]', message: expect.stringContaining('repeat the "type=" and "devices="') },
  ]);
});

it("points a section's option that is written as a sysctl to that section", async () => {
  expect(await findingsIn(yamlOf(tuned('[sysctl]\nvm.transparent_hugepages=never\nvm.dirty_ratio=20')))).toMatchObject([
    { rule: 'UnknownSysctl', message: expect.stringContaining('write "transparent_hugepages" in [vm]') },
  ]);
});
