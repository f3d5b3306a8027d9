import { describe, expect, it } from 'vitest';
import { findingsIn, source, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const swappiness = (value: number): string => `[sysctl]\nvm.swappiness=${value}`;
const inPool = (...tuneds: unknown[]): string => yamlOf(source('a', 'workers', ...tuneds));
const containing = (text: string): unknown => expect.stringContaining(text);

describe('one profile name', () => {
  const pair = (pool: string, value: number): string =>
    yamlOf(
      source('a', 'workers', tuned(swappiness(10), { name: 'one', profile: 'p' })),
      source('b', pool, tuned(swappiness(value), { name: 'two', profile: 'p' })),
    );

  it('with two texts in a pool is an error that names both Tuneds', async () => {
    const findings = await findingsIn(pair('workers', 20));
    expect(verdicts(findings)).toEqual(['error ProfileConflict', 'error ProfileConflict']);
    expect(findings[0]?.message).toMatch(/"one".*"two"/);
  });

  it('with two texts in two pools is a warning', async () => {
    expect(verdicts(await findingsIn(pair('infra', 20)))).toEqual(['warning ProfileConflict']);
  });

  it('with the same text twice is fine', async () => {
    expect(await findingsIn(pair('workers', 10))).toEqual([]);
  });
});

describe('a rule that never wins', () => {
  const two = (first: object, second: object): string =>
    inPool(tuned(swappiness(1), { name: 'a', rule: first }), tuned(swappiness(2), { name: 'b', rule: second }));

  it.for([10, 20])('behind a pool-wide rule at %i gets a warning that names the winner', async (priority) => {
    expect(await findingsIn(two({ priority }, {}))).toMatchObject([
      { severity: 'warning', rule: 'RuleNeverWins', message: containing(`"a" at priority ${priority}`) },
    ]);
  });

  it("behind OpenShift's default gets one only where that is present", async () => {
    const text = inPool(tuned('[main]\ninclude=openshift-node', { rule: { priority: 50 } }));
    expect(await findingsIn(text)).toEqual([]);
    expect(await findingsIn(text, { openshift: true })).toMatchObject([{ message: containing('at priority 40') }]);
  });

  it('is not claimed of rules that cannot match the same node', async () => {
    const [ssd, hdd] = ['ssd', 'hdd'].map((value) => ({ match: [{ label: 'disk', value }] }));
    expect(await findingsIn(two({ ...ssd }, { ...hdd }))).toEqual([]);
  });
});

it.for([
  ['[main]\ninclude=openshift-nodee', 'warning UnknownProfile', '"openshift-node"'],
  ['[sysctl]\nnet.ipv4.tcp_tw_recycle=1', 'warning RemovedSysctl', '4.12'],
  ['[sysctl]\nnet.bridge.bridge-nf-call-iptables=1', 'note SysctlNeedsModule', 'br_netfilter'],
  ['[sysctl]\nnet.ipv4.vs.conntrack=1', 'note SysctlNeedsModule', 'ip_vs'],
  ['[sysctl]\nvm.swappiness=10 ; databases', 'error InvalidSysctlValue', '"10"'],
  ['[sysctl]\nvm.swappiness: 10', 'error ProfileSyntax', 'TuneD'],
  ['vm.swappiness=10', 'error ProfileSyntax', 'section'],
  ['[sysctl]\nvm.swappiness=10\n  vm.dirty_ratio=10', 'error UnevenIndentation', 'TuneD reads'],
  ['[sysctl]\nvm.overcommit_memory=0', 'warning KubernetesOwnsSysctl', 'kubelet'],
  ['[sysctl]\nnet.netfilter.nf_conntrack_max=1048576', 'warning KubernetesOwnsSysctl', 'kube-proxy'],
  ['[sysctl]\nnet.core.somaxconn=4096', 'note NotInheritedByPods', 'pods'],
  ['[sysctl]\nvm.dirty_ratio=10\nvm.dirty_bytes=1073741824', 'warning CancellingSysctls', 'vm.dirty_ratio'],
  ['[sysctl]\nkernel.yama.ptrace_scope=3', 'warning IrreversibleSysctl', 'reboot'],
  ['[sysctl]\nkernel.modules_disabled=1', 'warning IrreversibleSysctl', 'reboot'],
  ['[variables]\nx=lots\n[sysctl]\nvm.swappiness=${x}', 'error InvalidSysctlValue', 'lots'],
] as const)('%j gives "%s" on its own line of the file', async ([data, verdict, words]) => {
  const text = inPool(tuned(data));
  const found = (await findingsIn(text)).find(({ severity, rule }) => `${severity} ${rule}` === verdict);
  expect(found).toMatchObject({ message: containing(words), text: data.split('\n').at(-1)?.trim() });
  expect(text.split('\n')[(found?.line ?? 0) - 1]?.trim()).toBe(found?.text);
});

it.for([
  [{ nodeSelector: { disk: 'ssd' } }, 'error UnknownField', 'nodeSelector'],
  [{ machineConfigLabels: { role: 'db' } }, 'warning MachineConfigLabelsIgnored', 'whole pool'],
] as const)('the selector %j, which selects nothing, gives "%s"', async ([rule, verdict, words]) => {
  const findings = await findingsIn(inPool(tuned(swappiness(10), { rule })));
  expect(verdicts(findings)).toEqual([verdict]);
  expect(findings[0]?.message).toContain(words);
});

it("a winner with no include loses the base profile, where the cluster's default is among the inputs", async () => {
  const builtin = tuned('[main]', { name: 'default', profile: 'openshift-node', rule: { priority: 40 } });
  const text = `${inPool(tuned(swappiness(10)))}---\n${yamlOf(builtin)}`;
  expect(await findingsIn(text)).toMatchObject([{ severity: 'warning', rule: 'BaseProfileLost' }]);
});

it('kernel arguments under a match get a warning that no MachineConfig carries them', async () => {
  const text = inPool(tuned('[bootloader]\ncmdline=nosmt', { rule: { match: [{ label: 'fast' }] } }));
  expect(await findingsIn(text)).toMatchObject([{ severity: 'warning', message: containing('no MachineConfig') }]);
});

it.for([
  '[main]\nsummary=Databases\ninclude=openshift-node\n[sysctl]\nvm.swappiness = 10 # low\nkernel.pid_max=>131072',
  '[main]\ninclude=openshift-node-performance-fast\n[service]\nservice.stalld=start,enable',
  '[main]\ninclude=openshift-node\n[bootloader]\ncmdline_huge=hugepagesz=2M hugepages=50',
  '[main]\ninclude=openshift-node,realtime\n[variables]\ncores=2-3\nrest=${f:cpulist_invert:${cores}}',
  '[main]\ninclude=throughput-performance\n[sysctl]\nvm.overcommit_memory=1\n[vm]\ntransparent_hugepages=never',
])('the clean profile %j gives nothing', async (data) => {
  expect(await findingsIn(inPool(tuned(data)), { openshift: true })).toEqual([]);
});

describe('switching a rule off', () => {
  const typo = '[sysctl]\nvm.swapiness=10';
  const annotations = { 'tunebridge.dev/ignore': 'UnknownSysctl, RemovedSysctl' };
  const annotated = (...tuneds: unknown[]): string => {
    const plain = source('a', 'workers', ...tuneds);
    const metadata = { ...plain.metadata, annotations: { ...plain.metadata.annotations, ...annotations } };
    return yamlOf({ ...plain, metadata });
  };

  it('works for a run and for a ConfigMap', async () => {
    expect(await findingsIn(inPool(tuned(typo)), { ignore: ['UnknownSysctl'] })).toEqual([]);
    expect(await findingsIn(annotated(tuned(typo)))).toEqual([]);
  });

  it('on a Tuned leaves it on for the next', async () => {
    const first = tuned(typo, { metadata: { annotations }, rule: { priority: 10, match: [{ label: 'a' }] } });
    const text = inPool(first, tuned('[sysctl]\nvm.dirty_ration=10', { name: 'other' }));
    expect(await findingsIn(text)).toMatchObject([{ text: 'vm.dirty_ration=10' }]);
  });

  it('cannot hide that a source is unreadable', async () => {
    const text = annotated(tuned(typo, { rule: { priority: 'high' } })).replace('RemovedSysctl', 'WrongType');
    expect(verdicts(await findingsIn(text))).toEqual(['warning UnknownRule', 'error WrongType']);
  });
});
