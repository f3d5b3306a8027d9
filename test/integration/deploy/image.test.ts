/** @module-tag slow */
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import { expect, it } from 'vitest';
import { mustRun } from '../../../hack/lib/child.js';
import { newPair, REPO_ROOT, runProcess, startProcess, tempFolder } from '../../support/index.js';
import { deployFile, soon } from './release.js';

interface Stage {
  /** The folder that stands for `/`. */
  readonly root: string;
  readonly env: Record<string, string>;
  workdir: string;
  user?: string;
  entrypoint: string[];
  cmd: string[];
}

/** The files that .dockerignore lets through. It is a list of exceptions to `*`. */
function buildContext(): string {
  const [first, ...exceptions] = readFileSync(join(REPO_ROOT, '.dockerignore'), 'utf8').trim().split('\n');
  expect(first).toBe('*');
  const context = tempFolder('context');
  for (const path of exceptions.map((line) => line.slice(1))) {
    cpSync(join(REPO_ROOT, path), join(context, path), { recursive: true });
  }
  return context;
}

function copy(from: string, sources: readonly string[], destination: string): void {
  for (const source of sources) {
    const path = join(from, source);
    const to = statSync(path).isFile() && destination.endsWith('/') ? join(destination, basename(path)) : destination;
    cpSync(path, to, { recursive: true, verbatimSymlinks: true });
  }
}

/** Follows the Dockerfile with a folder for each stage and this machine's Node.js for the base image. Gives the last. */
async function build(dockerfile: string): Promise<Stage> {
  const context = buildContext();
  const stages = new Map<string | undefined, Stage>();
  let stage!: Stage;
  const lines = dockerfile.replaceAll('\\\n', '').split('\n');
  // What comes from Debian's packages is left to hack/e2e, which builds the real image.
  for (const line of lines.filter((one) => /^[^#]/.test(one) && !/apt-get|--from=profiles/.test(one))) {
    const [instruction, ...words] = line.split(' ');
    const rest = words.join(' ');
    if (instruction === 'ARG') expect(rest).toMatch(/^BASE=node:24\b/);
    else if (instruction === 'FROM') {
      expect(words[0]).toBe('$BASE');
      stage = { root: tempFolder('stage'), env: {}, workdir: '/', entrypoint: [], cmd: [] };
      stages.set(words[2], stage);
    } else if (instruction === 'WORKDIR') {
      stage.workdir = posix.resolve(stage.workdir, rest);
      mkdirSync(join(stage.root, stage.workdir), { recursive: true });
    } else if (instruction === 'COPY') {
      const from = words[0]?.startsWith('--from=') ? stages.get(words.shift()?.split('=')[1])!.root : context;
      copy(from, words.slice(0, -1), join(stage.root, stage.workdir, words.at(-1)!));
    } else if (instruction === 'RUN') {
      // The repository's own tools must not stand in for one that the stage lacks.
      const PATH = process.env.PATH?.replace(/[^:]*node_modules\/\.bin:/g, '');
      const env = { ...process.env, PATH, NODE_ENV: undefined, npm_config_prefer_offline: 'true', ...stage.env };
      await mustRun('sh', ['-c', rest], { cwd: join(stage.root, stage.workdir), env });
    } else if (instruction === 'ENV') Object.assign(stage.env, Object.fromEntries(words.map((w) => w.split('='))));
    else if (instruction === 'USER') stage.user = rest;
    else if (instruction === 'ENTRYPOINT') stage.entrypoint = JSON.parse(rest);
    else if (instruction === 'CMD') stage.cmd = JSON.parse(rest);
    else throw new Error(`this test cannot follow "${line}"`);
  }
  return stage;
}

function modificationTimes(root: string): Record<string, number> {
  const paths = ['.', ...readdirSync(root, { recursive: true, encoding: 'utf8' })];
  return Object.fromEntries(paths.map((path) => [path, statSync(join(root, path)).mtimeMs]));
}

it("builds, by the Dockerfile's steps, a controller that works and writes no file", { timeout: 600_000 }, async () => {
  const { root, workdir, env, user, entrypoint, cmd } = await build(deployFile('Dockerfile'));
  expect(user).toMatch(/^[1-9]\d*:\d+$/);
  expect(existsSync(join(root, workdir, 'node_modules/typescript'))).toBe(false);

  const before = modificationTimes(root);
  const [program = '', ...args] = entrypoint.map((word) => (word.startsWith('/') ? join(root, word) : word));
  const options = { cwd: join(root, workdir), env: { ...env, HOME: root, TMPDIR: root } };
  const usage = await runProcess(program, [...args, ...cmd], options);
  expect(usage).toMatchObject({ code: 0, stdout: expect.stringContaining('Usage: tunebridge') });

  const pair = await newPair();
  await pair.putSource();
  const flags = [...pair.flags(), '--metrics-bind-address=127.0.0.1:0'];
  const controller = startProcess(program, [...args, 'run', ...flags], options);
  await soon(async () => expect(Object.values(await pair.values())).toEqual(['4096']));
  expect(await controller.stop()).toBe(0);
  expect(modificationTimes(root)).toEqual(before);
});
