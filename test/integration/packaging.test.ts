/** @module-tag slow */
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { Child, mustRun } from '../../hack/lib/child.js';
import {
  eventually,
  freePort,
  management,
  needProgram,
  newPair,
  REPO_ROOT,
  runProcess,
  startProcess,
  tempFolder,
  tunedText,
} from '../support/index.js';
import { deployment, patched, reviewFor } from '../support/mutator.js';
import { newServing, send } from '../support/webhook.js';

const timeout = 600_000;

/** Packing builds, so it is done in a copy: other tests are running the checkout's dist/. */
function copyOfSources(): string {
  const copy = tempFolder('sources');
  for (const name of ['package.json', 'package-lock.json', 'tsconfig.json', '.gitignore', '.npmrc', 'src', 'deploy']) {
    cpSync(join(REPO_ROOT, name), join(copy, name), { recursive: true });
  }
  return copy;
}

async function expectSyncToWork(packageSpec: string): Promise<string> {
  const project = join(tempFolder('install'), 'project');
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{}');
  await mustRun('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', packageSpec], { cwd: project });
  expect(readdirSync(join(project, 'node_modules/tunebridge/deploy/crds'))).toContain('tuneds.yaml');

  const pair = await newPair();
  // Long enough to need the worker thread, whose file is found by its path.
  await pair.putSource({ text: `${tunedText()}#${'x'.repeat(100_000)}` });
  const outcome = await runProcess(join(project, 'node_modules/.bin/tunebridge'), ['sync', ...pair.flags()], {
    cwd: project,
  });
  expect(outcome.code).toBe(0);
  expect(Object.values(await pair.values())).toEqual(['4096']);
  return project;
}

async function expectProviderExampleToWork(cwd: string): Promise<void> {
  const [, example = ''] =
    /```ts\n([^]*?)```/.exec(readFileSync(join(REPO_ROOT, 'docs/tasks/gardener.md'), 'utf8')) ?? [];
  const [port, { ca, folder }] = [await freePort(), await newServing()];
  const local = example.replace("certDir: '/etc/tls'", `certDir: '${folder}', port: ${port}, bindAddress: '127.0.0.1'`);
  expect(local).not.toBe(example);
  writeFileSync(join(cwd, 'provider.mts'), local);
  const options = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2023', '--types', 'node'];
  await mustRun(join(REPO_ROOT, 'node_modules/.bin/tsc'), [...options, 'provider.mts'], { cwd });

  const KUBECONFIG = management.kubeconfigFile({ token: management.tokens.admin });
  const provider = startProcess(process.execPath, ['provider.mjs'], { cwd, env: { KUBECONFIG } });
  const object = deployment('kube-scheduler');
  const ask = () => send({ port, ca, path: '/mutate-controlplane' }, reviewFor(object));
  const { response } = JSON.parse((await eventually(ask, { timeoutMs: 60_000 })).body);
  expect(patched(object, response).spec.template.spec.priorityClassName).toBe('control-plane');
  provider.signal('SIGTERM');
  expect(await provider.exited).toBe(0);
}

test("sync and a provider's ensurer work when installed from npm pack", { timeout }, async () => {
  const cwd = copyOfSources();
  const packed = tempFolder('packed');
  symlinkSync(join(REPO_ROOT, 'node_modules'), join(cwd, 'node_modules'));
  await mustRun('npm', ['pack', '--pack-destination', packed], { cwd });
  await expectProviderExampleToWork(await expectSyncToWork(join(packed, readdirSync(packed)[0] ?? '')));
});

async function commitAll(cwd: string): Promise<string> {
  // No variable or setting of the developer's, such as a hook's GIT_DIR, may lead git back to the checkout.
  const git = async (...args: string[]) => expect((await runProcess('git', args, { cwd })).code).toBe(0);
  await git('init');
  await git('add', '.');
  await git('-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Sources');
  return cwd;
}

test('sync works when installed from a git URL', { timeout }, async () => {
  await expectSyncToWork(`git+${pathToFileURL(await commitAll(copyOfSources())).href}`);
});

test('pre-commit installs the hook from a git URL, and it finds a typo', { timeout }, async () => {
  const preCommit = await needProgram('pre-commit');
  const [sources, cwd] = [copyOfSources(), tempFolder('repository')];
  for (const name of ['.pre-commit-hooks.yaml', 'hack']) {
    cpSync(join(REPO_ROOT, name), join(sources, name), { recursive: true });
  }
  writeFileSync(join(cwd, 'tuned.yaml'), tunedText().replace('priority:', 'priorty:'));
  await Promise.all([sources, cwd].map(commitAll));

  // npm needs the developer's settings to reach its registry.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('GIT_'));
  const env = { ...Object.fromEntries(inherited), PRE_COMMIT_HOME: tempFolder('pre-commit') };
  const child = new Child(preCommit, ['try-repo', pathToFileURL(sources).href], { cwd, env });
  expect(await child.exited, child.lastLines()).toBe(1);
  expect(child.stdout).toMatch(/tuned\.yaml:\d+: .*priorty/);
});
