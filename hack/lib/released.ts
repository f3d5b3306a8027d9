import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { cacheRoot, fillOnce } from './cache.js';
import { Child, mustRun } from './child.js';
import { tempFolder } from './owned.js';
import { MissingProgram } from './programs.js';
import { REPO_ROOT } from './tunebridge.js';

/** The release that users upgrade from. */
const RELEASED_COMMIT = '3fec083d50f974714775a2d11c6ab158f463fbed';

export interface Release {
  /** Its whole tree. */
  readonly folder: string;
  /** The program, for `node`. */
  readonly main: string;
  /** The folder of its CRDs. */
  readonly crds: string;
}

/** The last release, built from this clone's history into the user's cache. Throws MissingProgram if it is not there. */
export async function getRelease(): Promise<Release> {
  const folder = join(cacheRoot(process.env), `release-${RELEASED_COMMIT.slice(0, 12)}`);
  await fillOnce(folder, async () => {
    await unpack(folder);
    await build(folder);
  });
  return { folder, main: join(folder, 'dist/main.js'), crds: join(folder, 'deploy/crds') };
}

async function unpack(folder: string): Promise<void> {
  const archive = join(tempFolder('release'), 'release.tar');
  const git = new Child('git', ['archive', '--output', archive, RELEASED_COMMIT], { cwd: REPO_ROOT });
  if ((await git.exited) !== 0) {
    const advice = 'Use a git clone, and run "git fetch --unshallow" in a shallow one';
    throw new MissingProgram(`The released commit ${RELEASED_COMMIT} was not found. ${advice}.\n${git.lastLines()}`);
  }
  await mkdir(folder);
  await mustRun('tar', ['--extract', '--file', archive, '--directory', folder]);
}

/** What it runs with comes from its own lock file. Its tools would take far longer to install, so our compiler emits it. */
async function build(cwd: string): Promise<void> {
  await mustRun('npm', ['ci', '--omit=dev', '--ignore-scripts', '--prefer-offline', '--no-audit'], { cwd });
  await mustRun(join(REPO_ROOT, 'node_modules/.bin/tsc'), ['--noCheck', '--declaration', 'false'], { cwd });
}
