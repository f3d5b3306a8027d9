import { relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import { findingsAt, findingsIn, folderWith, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const { spec } = tuned('[sysctl]\nvm.swapiness=10');
const sysctls = '# Databases\n\nvm.swapiness = 10\nvm.dirty_ratio = 10\n';
const profile = '# Databases\n[main]\nsummary=db\n[sysctl]\nvm.swapiness=10\n';

describe.for([
  ['99-db.conf', sysctls],
  ['windows.conf', `\uFEFF${sysctls.replaceAll('\n', '\r\n')}`],
  ['db/tuned.conf', profile],
  ['db.conf', profile],
  ['spec.json', JSON.stringify(spec, undefined, 2)],
  ['spec.yaml', yamlOf(spec)],
  ['wrapped.yaml', yamlOf({ spec })],
])('%s', ([name = '', text = '']) => {
  const expected = [
    { rule: 'UnknownSysctl', line: text.split('\n').findIndex((one) => one.includes('swapiness')) + 1 },
  ];

  it('is checked as what it is, by name, in a folder and on standard input', async () => {
    const folder = folderWith({ [name]: text });
    expect(await findingsAt([`${folder}/${name}`])).toMatchObject(expected);
    expect(await findingsAt([folder])).toMatchObject(expected);
    expect(await findingsIn(text)).toMatchObject(expected);
  });

  it('is not taken by a command that applies or previews it', async () => {
    expect(await findingsIn(text, { isCheck: false })).toMatchObject([{ severity: 'error' }]);
  });
});

it.for([
  [
    '-net.ipv4.conf.lxc*.rp_filter = 0\n-net.ipv4.conf.all.rp_filter\n; note\nvm/swappiness=1\nvm.dirty_*_centisecs=100',
    [],
  ],
  ['-net.ipv4.tcp_tw_recycle = 0', []],
  ['net.ipv4.conf.*.rp_filter = strict', ['error InvalidSysctlValue']],
  ['vm.swappiness 10', ['error InvalidSysctlKey']],
  ['vm.swappiness = "10"', ['error InvalidSysctlValue']],
  ['vm.swappiness = >10', ['error InvalidSysctlValue']],
  ['vm.swappiness = 10 # low', ['warning SurprisingSysctlValue']],
  ['vm.swappiness = 10\nvm.swappiness = 20', ['warning DuplicateSetting']],
  ['vm.dirty_ratio = 10\nvm.dirty_bytes = 1048576', ['warning CancellingSysctls']],
] as const)('%j is read as sysctl.d has it', async ([text, expected]) => {
  expect(verdicts(await findingsIn(text)).filter((one) => !one.startsWith('note'))).toEqual(expected);
});

it.for([
  JSON.stringify({ kind: 'TuningConfig', id: 'a', name: 'x', spec }),
  JSON.stringify({ name: 'x', spec }),
  yamlOf({ kind: 'TuningConfig', name: 'x', spec }),
])('checks the spec of what is no Kubernetes object (%#)', async (text) => {
  expect(verdicts(await findingsIn(text))).toEqual(['warning UnknownSysctl']);
  expect(verdicts(await findingsAt([folderWith({ 'rosa.yaml': text })]))).toEqual(['warning UnknownSysctl']);
});

it("passes over another program's spec that has a profile", async () => {
  expect(await findingsIn(yamlOf({ kind: 'Build', spec: { profile: 'release' } }))).toEqual([]);
});

it('profiles include those beside them, and the agent is asked about each', async () => {
  const folder = folderWith({
    'base/tuned.conf': '[variables]\nn=10\n[bootloader]\ncmdline=quiet',
    'db/tuned.conf': '[main]\ninclude=base\n[sysctl]\nvm.swappiness=${n}\n[bootloader]\ncmdline_a=-quiet',
    'web/tuned.conf': '[script]\nscript=a.sh',
  });
  expect(await findingsAt([folder], { openshift: true })).toEqual([]);
  expect(verdicts(await findingsAt([folder], { target: 'agent' }))).toEqual(['error AgentSkipsSection']);
});

it("a folder's other files are passed over, and tuning in the wrong encoding is not", async () => {
  const folder = folderWith({
    'nginx.conf': 'worker_processes 4;\n',
    'NetworkManager.conf': '[main]\ndns=none\n',
    'realtime-variables.conf': '# for [sysctl]\nisolated_cores=2-3\n',
    'values.yaml': 'profile: [{name: a, data: b}]\nreplicas: 2\n',
    'old.conf': Buffer.from(`# café\n${sysctls}`, 'latin1'),
  });
  const findings = await findingsAt([folder]);
  expect(findings.map(({ file, rule }) => `${relative(folder, file)} ${rule}`)).toEqual(['old.conf InvalidEncoding']);
});

it('a slip in a spec is named', async () => {
  expect(verdicts(await findingsIn(yamlOf({ profiles: spec.profile })))).toEqual(['error MisspeltField']);
});

it('a manifest with a stray first line is not taken for the profile in it', async () => {
  expect(verdicts(await findingsIn(`cat <<END\n${yamlOf(tuned(profile))}`))).toEqual(['error InvalidSyntax']);
});
