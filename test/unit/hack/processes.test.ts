import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import { createAuthority } from '../../../hack/lib/certificates.js';
import { noteCredential, redactCredentials } from '../../../hack/lib/credentials.js';
import { eventually } from '../../../hack/lib/eventually.js';
import { type IsolatedProcess, REPO_ROOT } from '../../../hack/lib/tunebridge.js';
import { runProcess, startProcess } from '../../support/processes.js';
import { Scope, testScopes } from '../../support/scope.js';

const node = process.execPath;
const STAY = 'setInterval(() => {}, 1000)';

const base64 = (text: string) => Buffer.from(text).toString('base64');

// An orphan stays in /proc as a zombie where nothing collects it, as in many containers.
function isAlive(pid: number): boolean {
  return existsSync(`/proc/${pid}`) && !readFileSync(`/proc/${pid}/status`, 'utf8').includes('State:\tZ');
}

test('a process gets its input, an empty home and nothing of our environment but PATH', async () => {
  const script = `console.log(Object.keys(process.env).sort().join(), fs.readdirSync(os.homedir()), fs.readFileSync(0, 'utf8'));
    process.exitCode = 3`;
  const outcome = await runProcess(node, ['-e', script], { env: { EXTRA: '1' }, input: 'hello' });
  expect(outcome).toEqual({ code: 3, stdout: 'EXTRA,HOME,PATH,TUNEBRIDGE_STOCK_ROOT [] hello\n', stderr: '' });
});

test('logs are the complete JSON lines, and stop gives the exit code', async () => {
  const script = `process.on('SIGTERM', () => process.exit(7)); ${STAY};
    process.stderr.write('plain\\n{"level":30,"msg":"up"}\\n{"level":')`;
  const child = startProcess(node, ['-e', script]);
  await eventually(() => expect(child.logs()).toEqual([{ level: 30, msg: 'up' }]));
  expect(await child.stop()).toBe(7);
});

describe('concurrent tests each end their own process', () => {
  const children: Record<string, IsolatedProcess> = {};
  afterAll(() => expect(children.long?.running).toBe(false));

  test.concurrent('the one that ends first', async () => {
    await eventually(() => children.long !== undefined);
    children.short = startProcess(node, ['-e', STAY]);
  });

  test.concurrent('the one that outlasts it', async () => {
    children.long = startProcess(node, ['-e', STAY]);
    await eventually(() => expect(children.short?.running).toBe(false));
    expect(children.long.running).toBe(true);
  });
});

test('output that holds a credential fails its test, without repeating the credential', async () => {
  const token = randomBytes(24).toString('hex');
  noteCredential(token);
  const scope = new Scope();
  scope.reportOnFailure = () => {};
  await testScopes.run(scope, () => runProcess(node, ['-p', '"Bearer " + process.env.T'], { env: { T: token } }));
  await expect(scope.close(false)).rejects.toThrow(/printed a credential:\nBearer \[CREDENTIAL\]$/);
});

test.for(['', 'x', 'xx'])('a private key is found raw, in a kubeconfig and in a Secret, after "%s"', async (before) => {
  const { cert, key } = await createAuthority();
  for (const text of [JSON.stringify(key), base64(before + key), base64(before + base64(key))]) {
    expect(redactCredentials(text)).toContain('[CREDENTIAL]');
  }
  expect(redactCredentials(cert)).toBe(cert);
});

test.for(['SIGKILL', 'SIGTERM', 'SIGUSR2'] as const)('children and folders go with a parent after %s', async (how) => {
  const script = `
    import { Child } from './hack/lib/child.ts';
    import { tempFolder } from './hack/lib/owned.ts';
    process.on('SIGUSR2', () => process.exit(0));
    const child = new Child('sleep', ['60']);
    child.signal('SIGSTOP');
    console.log(JSON.stringify({ child: child.pid, folder: tempFolder() }));`;
  const parent = startProcess(node, ['--import=tsx', '--input-type=module', '-e', script], { cwd: REPO_ROOT });
  const { child, folder } = await eventually(() => JSON.parse(parent.stdout));
  expect([isAlive(child), existsSync(folder)]).toEqual([true, true]);

  parent.signal(how);
  await eventually(() => expect([isAlive(child), existsSync(folder)]).toEqual([false, false]));
});
