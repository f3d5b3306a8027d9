import { describe, expect, test } from 'vitest';
import { hosted, management, newPair, relayTo, tunebridge } from '../../support/index.js';
import { fileWith } from './scenery.js';

function expectRefusal({ code, stdout, stderr }: Awaited<ReturnType<typeof tunebridge>>, mention: string): void {
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toContain(mention);
  expect(stderr).not.toMatch(/^\s+at /m);
}

describe.concurrent('exit 2, with the cause, follows', () => {
  test.for([
    [[], 'Usage:'],
    [['synk'], 'Did you mean sync?'],
    [['sync', '--prun', 'all'], 'Did you mean --prune?'],
    [['sync', '--prune=some'], 'all, managed, none'],
    [['run', '--prune-delay=30'], 'such as 30s'],
    [['sync', '-n', 'Not/A/Name'], 'A namespace is'],
    [['diff', '-o', 'xml'], 'json, yaml'],
    [['diff', 'edit.yaml'], 'too many arguments'],
    [['sync', '--hosted-kubeconfig', 'hosted.yaml'], 'pass --kubeconfig'],
  ] as const)('the arguments %j', async ([args, mention]) => {
    expectRefusal(await tunebridge(args), mention);
  });

  test.for<[string, () => string[], string]>([
    ['is missing', () => ['--hosted-kubeconfig', 'nowhere.yaml'], 'nowhere.yaml'],
    ['is empty', () => ['--hosted-kubeconfig', fileWith('')], 'edit.yaml'],
    [
      'is broken',
      () => ['--kubeconfig', fileWith(management.kubeconfig().replace('token: ', 'token: "'))],
      'edit.yaml',
    ],
    ['lacks the context', () => ['--context', 'other'], '"other"'],
  ])('a kubeconfig that %s', async ([, flags, mention]) => {
    const controller = (await newPair()).run(...flags());
    const code = await controller.exited;
    expectRefusal({ code, stdout: controller.stdout, stderr: controller.stderr }, mention);
  });

  test('a management server that refuses the credentials', async () => {
    const pair = await newPair();
    expectRefusal(await pair.sync('--kubeconfig', management.kubeconfigFile({ token: 'wrong' })), 'Unauthorized');
  });

  test('a file that cannot be read', async () => {
    expectRefusal(await (await newPair()).diff('-f', 'nowhere.yaml'), 'cannot read nowhere.yaml');
  });
});

describe.concurrent('exit 1, with the cause, follows a hosted cluster that', () => {
  test('refuses the credentials', async () => {
    const outcome = await (await newPair()).sync('--hosted-kubeconfig', hosted.kubeconfigFile({ token: 'wrong' }));
    expect(outcome).toMatchObject({ code: 1, stdout: expect.stringContaining('renew the kubeconfig') });
  });

  test('cannot be reached', async () => {
    const relay = await relayTo(hosted);
    relay.refuse();
    const outcome = await (await newPair()).diff('--hosted-kubeconfig', hosted.kubeconfigFile({ server: relay.url }));
    expect(outcome).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('cannot be reached') });
  });
});

test('--help names the commands on standard output, and exits 0', async () => {
  const { code, stdout } = await tunebridge(['--help']);
  expect(code).toBe(0);
  expect(stdout.match(/(?<=^ {2})[a-z]+/gm)).toEqual(expect.arrayContaining(['run', 'sync', 'diff']));
});
