import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { mustRun } from '../../../hack/lib/child.js';
import { type EnvtestArchive, pinnedArchive } from '../../../hack/lib/envtest.js';
import { tempFolder } from '../../../hack/lib/owned.js';
import { freePort, LOOPBACK, onFreePort } from '../../../hack/lib/ports.js';
import { getProgram, MissingProgram, type Program } from '../../../hack/lib/programs.js';
import { defer } from '../../support/scope.js';

function writeScript(path: string, body = ''): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

/** A machine with an empty cache, a bare PATH, and no archive within reach unless one is given. */
async function machine(archive?: EnvtestArchive) {
  const root = tempFolder();
  const env: NodeJS.ProcessEnv = { PATH: join(root, 'bin'), XDG_CACHE_HOME: join(root, 'cache') };
  const unreachable = { name: 'envtest', url: `http://${LOOPBACK}:${await freePort()}/`, sha512: '' };
  const calls = join(root, 'calls');
  writeFileSync(calls, '');
  return {
    root,
    env,
    cache: join(root, 'cache', 'tunebridge'),
    get: (program: Program) => getProgram(program, { env, archive: archive ?? unreachable, announce: () => {} }),
    condaCalls: () => readFileSync(calls, 'utf8').split('\n').slice(0, -1),
    addConda: (name: string, { exitCode = 0 } = {}) => {
      const install = `/bin/mkdir -p "$5/bin" && /bin/cp "$0" "$5/bin/etcd"`;
      writeScript(
        join(root, 'bin', name),
        `echo "$*" >> '${calls}'; ${install}; echo solver said so; exit ${exitCode}`,
      );
    },
  };
}

async function servedArchive(): Promise<EnvtestArchive> {
  const folder = tempFolder();
  for (const name of ['etcd', 'kube-apiserver']) writeScript(join(folder, 'controller-tools', 'envtest', name));
  await mustRun('tar', ['-czf', 'envtest.tar.gz', 'controller-tools'], { cwd: folder });
  const bytes = readFileSync(join(folder, 'envtest.tar.gz'));

  // Like the real host, it answers with a redirect.
  const server = createServer(({ url }, response) => {
    if (url === '/release') response.writeHead(302, { location: '/asset' }).end();
    else if (url === '/asset') response.end(bytes);
    else response.writeHead(404).end();
  });
  const port = await onFreePort((free) => once(server.listen(free, LOOPBACK), 'listening').then(() => free));
  defer(() => server.close().closeAllConnections());
  const sha512 = createHash('sha512').update(bytes).digest('hex');
  return { name: 'envtest', url: `http://${LOOPBACK}:${port}/release`, sha512 };
}

describe('a program that is already there', () => {
  test('is taken from KUBEBUILDER_ASSETS, else from PATH, and nothing is installed', async () => {
    const { root, env, get, addConda, condaCalls } = await machine();
    addConda('micromamba');
    const onPath = writeScript(join(root, 'bin', 'etcd'));
    expect(await get('etcd')).toBe(onPath);

    env.KUBEBUILDER_ASSETS = join(root, 'assets');
    symlinkSync(onPath, join(root, 'bin', 'kubectl'));
    const asset = writeScript(join(root, 'assets', 'etcd'));
    expect(await get('etcd')).toBe(asset);
    expect(await get('kubectl')).toBe(join(root, 'bin', 'kubectl'));
    expect(condaCalls()).toEqual([]);
  });
});

describe('conda-forge', () => {
  test.for(['micromamba', 'mamba', 'conda'])('is reached through %s, with no other channel', async (client) => {
    const { cache, get, addConda, condaCalls } = await machine();
    addConda(client);
    expect(await get('etcd')).toContain(cache);
    expect(condaCalls()).toEqual([expect.stringMatching(/--override-channels -c conda-forge etcd$/)]);
  });

  test('is asked once by callers at the same time, and not again later', async () => {
    const { get, addConda, condaCalls } = await machine();
    addConda('micromamba');
    const paths = [...(await Promise.all([get('etcd'), get('etcd'), get('etcd')])), await get('etcd')];
    expect(new Set(paths).size).toBe(1);
    expect(condaCalls()).toHaveLength(1);
  });

  test('is asked again after an install that was killed, whatever that left', async () => {
    const { cache, get, addConda, condaCalls } = await machine();
    addConda('micromamba');
    const folder = join(cache, `etcd-${process.arch}`);
    const leftover = writeScript(join(folder, 'leftover'));
    writeScript(join(folder, 'bin', 'etcd'));
    mkdirSync(`${folder}.lock`);
    utimesSync(`${folder}.lock`, 0, 0);

    await get('etcd');
    expect(condaCalls()).toHaveLength(1);
    expect(existsSync(leftover)).toBe(false);
  });
});

describe('the envtest archive', () => {
  test('steps in when conda fails, and then serves from the cache', async () => {
    const { cache, get, addConda, condaCalls } = await machine(await servedArchive());
    addConda('conda', { exitCode: 1 });
    expect(await get('etcd')).toBe(join(cache, 'envtest', 'etcd'));
    expect(await get('kube-apiserver')).toBe(join(cache, 'envtest', 'kube-apiserver'));
    expect(condaCalls()).toHaveLength(1);
  });

  test('is refused, and leaves nothing behind, when its checksum is wrong', async () => {
    const { cache, get } = await machine({ ...(await servedArchive()), sha512: '0'.repeat(128) });
    await expect(get('etcd')).rejects.toThrow('wrong checksum');
    expect(readdirSync(cache)).toEqual([]);
  });

  test('is reported with the status when it is gone', async () => {
    const archive = await servedArchive();
    const { get } = await machine({ ...archive, url: `${archive.url}-gone` });
    await expect(get('etcd')).rejects.toThrow('answered 404');
  });

  test('is pinned for Linux on amd64 and arm64 only', () => {
    const sha512 = expect.stringMatching(/^[0-9a-f]{128}$/);
    expect(pinnedArchive('linux', 'x64')).toMatchObject({ url: expect.stringContaining('linux-amd64'), sha512 });
    expect(pinnedArchive('linux', 'arm64')).toMatchObject({ url: expect.stringContaining('linux-arm64'), sha512 });
    expect(pinnedArchive('linux', 's390x')).toBeUndefined();
  });
});

test('when every source fails, the error says what to install and why each failed', async () => {
  const { get, addConda } = await machine();
  addConda('mamba', { exitCode: 1 });
  await expect(get('etcd')).rejects.toThrow(/Install micromamba.*KUBEBUILDER_ASSETS.*solver said so.*ECONNREFUSED/s);
  await expect(get('promtool')).rejects.toThrow('"prometheus"');
  await expect(get('promtool')).rejects.toBeInstanceOf(MissingProgram);
});
