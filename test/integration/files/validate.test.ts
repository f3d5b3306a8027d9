import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { fleetTuning } from '../../support/generated.js';
import { tunebridge } from '../../support/index.js';
import { folderWith, source, tuned, yamlOf } from '../../support/tuning-files.js';

const fileWith = (line: string): string => yamlOf(source('a', 'workers', tuned(`[sysctl]\n${line}`)));
const validate = (line: string, ...args: string[]) =>
  tunebridge(['validate', ...args], { cwd: folderWith({ 'my file.yaml': fileWith(line) }), input: fileWith(line) });

describe.concurrent('validate', () => {
  test('prints a finding like a compiler', async () => {
    const { code, stdout } = await validate('vm.swapiness=10', '-f', 'my file.yaml');
    expect(code).toBe(0);
    expect(stdout.split('\n')).toEqual([
      expect.stringMatching(/^my file\.yaml:21: warning: .*"vm\.swappiness"\? \[UnknownSysctl\]$/),
      '    21 | vm.swapiness=10',
      '1 Tuned in 1 file: 1 warning',
      '',
    ]);
  });

  test.for([
    [
      'sysctls',
      'prod',
      1,
      /^db\.yaml:21: warning: .* at fleet\.yaml:10 overrides .*spec\.defaults.* \[KeyOverridden\]$/m,
    ],
    ['sysctls', 'dev', 0, /fine/],
    ['defaults', 'prod', 0, /fine/],
  ] as const)("judges a profile under production's %s, for a %s cluster", async ([field, env, code, output]) => {
    const fleet = fleetTuning({
      clusterSelector: { matchLabels: { env: 'prod' } },
      [field]: { 'vm.swappiness': '10' },
    });
    const cwd = folderWith({ 'db.yaml': fileWith('vm.swappiness=1'), 'fleet.yaml': yamlOf(fleet) });
    const outcome = await tunebridge(['validate', '--strict', '--cluster-labels', `env=${env}`, '.'], { cwd });
    expect(outcome).toMatchObject({ code, stdout: expect.stringMatching(output) });
  });

  test.for([
    ['vm.swappiness=lots', ['-'], 1],
    ['vm.swapiness=10', ['--strict', '.'], 1],
    ['vm.swapiness=10', ['--strict', '--ignore', 'RemovedSysctl,UnknownSysctl', '.'], 0],
    ['net.core.somaxconn=4096', ['--strict', '.'], 0],
  ] as const)('%s with %j exits %i', async ([line, args, code]) => {
    expect(await validate(line, ...args)).toMatchObject({ code, stderr: '' });
  });

  test.for([
    [[], 'name a file'],
    [['missing.yaml'], 'cannot read missing.yaml'],
    [['--ignore', 'UnknownSysctls', '.'], 'did you mean "UnknownSysctl"'],
    [['--ignore', 'InvalidSyntax', '.'], 'cannot be ignored'],
    [['--profile-dir', '.', '.'], 'holds no profile'],
  ] as const)('%j is a usage error', async ([args, words]) => {
    expect(await validate('', ...args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(words) });
  });

  test('lists what the agent would skip, also in SARIF', async () => {
    const { code, stdout } = await validate('[script]\nscript=tune.sh', '--target', 'agent', '-o', 'sarif', '.');
    expect(code).toBe(1);
    expect(JSON.parse(stdout).runs[0].results).toMatchObject([
      { ruleId: 'AgentSkipsSection', level: 'error', locations: [{ physicalLocation: { region: { startLine: 21 } } }] },
    ]);
  });

  test.for([
    ['validate', '--strict'],
    ['explain', '-f'],
  ])("%s says in one line how to get stock profiles, and reads the machine's", async (command) => {
    const input = yamlOf(tuned('[main]\ninclude=balanced,powersave'));
    const { code, stderr } = await tunebridge([...command, '-'], { input });
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/^note: .*"balanced".*tuned package.*--profile-dir.*\n$/),
    ]);
    const root = folderWith({ 'usr/lib/tuned/profiles/balanced/tuned.conf': '[variables]\na=${f:assertion:x:1:2}' });
    const found = await tunebridge([...command, ...(command[0] === 'validate' ? ['--target=agent'] : []), '-'], {
      input,
      env: { TUNEBRIDGE_STOCK_ROOT: root },
    });
    expect(found).toMatchObject({ code: 1, stderr: '', stdout: expect.stringContaining('assertion "x" fails') });
  });

  test('passes no control character to the terminal', async () => {
    const cwd = folderWith({ 'a\x1b[2J.yaml': 'kind: Tuned\nmetadata: {name: \x1b[2J\u202e}\n' });
    const { stdout } = await tunebridge(['validate', '.'], { cwd });
    expect(stdout).toContain('<U+001B>[2J<U+202E>');
    expect(stdout).not.toMatch(/(?!\n)\p{C}/u);
  });

  test('prints data', async () => {
    expect(parse((await validate('vm.swapiness=10', '-o', 'json', '.')).stdout)).toMatchObject({
      findings: [{ file: 'my file.yaml', line: 21, severity: 'warning', rule: 'UnknownSysctl' }],
      summary: { files: 1, tuneds: 1, errors: 0, warnings: 1, notes: 0 },
    });
  });

  test('prints SARIF whose results point at their rules and files', async () => {
    const log = JSON.parse((await validate('vm.swappiness=lots', '-o', 'sarif', '.')).stdout);
    const physicalLocation = { artifactLocation: { uri: 'my%20file.yaml' }, region: { startLine: 21 } };
    expect(log).toMatchObject({
      version: '2.1.0',
      runs: [{ results: [{ ruleId: 'InvalidSysctlValue', level: 'error', locations: [{ physicalLocation }] }] }],
    });
    const [{ tool, results }] = log.runs;
    expect(tool.driver.rules[results[0].ruleIndex].id).toBe('InvalidSysctlValue');
  });
});
