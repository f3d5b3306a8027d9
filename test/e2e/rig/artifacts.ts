import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cacheRoot, fillOnce } from '../../../hack/lib/cache.js';
import { mustRun } from '../../../hack/lib/child.js';
import { removeFolder, tempFolder } from '../../../hack/lib/owned.js';
import { getCondaPackage } from '../../../hack/lib/programs.js';
import { getRelease } from '../../../hack/lib/released.js';
import { REPO_ROOT } from '../../../hack/lib/tunebridge.js';

export const REPOSITORY = 'localhost/tunebridge';

/** The images are archives, as `docker save` writes them. */
export interface Artifacts {
  /** The folder that make-guest.sh filled. */
  readonly guest: string;
  readonly base: string;
  readonly pause: string;
  /** This tree, with the tag `today`. */
  readonly image: string;
  /** What a container of that image sees, as a folder and as a disk. */
  readonly rootfs: { readonly folder: string; readonly disk: string };
  /** The last release, with the tag `released`. */
  readonly releasedImage: string;
}

const RIG = join(REPO_ROOT, 'test/e2e/rig');
const DOCKERFILE = 'deploy/Dockerfile';

/** Builds what the cache lacks. */
export async function getArtifacts(): Promise<Artifacts> {
  const [makeGuest, makeBase] = [join(RIG, 'make-guest.sh'), join(RIG, 'make-base.sh')];
  const guest = await cached('guest', [makeGuest, join(RIG, 'guest')], async (folder) =>
    mustRun(makeGuest, [folder, await getCondaPackage('kubernetes-server=1.34')]),
  );
  const bases = await cached('base', [makeBase], async (folder) =>
    mustRun(makeBase, [folder, await getCondaPackage('nodejs=24')]),
  );
  const base = join(bases, 'base.tar');

  const inputsOf = (tree: string): string[] => {
    const context = readFileSync(join(tree, '.dockerignore'), 'utf8').match(/(?<=^!).+/gm) ?? [];
    return [makeBase, ...[DOCKERFILE, ...context].map((path) => join(tree, path))];
  };
  const imageOf = async (tag: string, tree: string): Promise<string> => {
    const folder = await cached(`image-${tag}`, inputsOf(tree), (to) =>
      buildImage(tree, base, join(to, 'image.tar'), tag),
    );
    return join(folder, 'image.tar');
  };
  const image = await imageOf('today', REPO_ROOT);
  const unpacked = await cached('rootfs', inputsOf(REPO_ROOT), (folder) => unpack(image, folder));
  return {
    guest,
    base,
    pause: join(bases, 'pause.tar'),
    image,
    rootfs: { folder: join(unpacked, 'root'), disk: join(unpacked, 'disk.raw') },
    releasedImage: await imageOf('released', (await getRelease()).folder),
  };
}

/** A folder that is filled anew when a file among `inputs` changes. Only the newest is kept. */
async function cached(name: string, inputs: readonly string[], fill: (folder: string) => Promise<void>) {
  const hash = createHash('sha256');
  for (const input of inputs) {
    const names = statSync(input).isFile() ? [''] : readdirSync(input, { recursive: true, encoding: 'utf8' });
    for (const one of names.toSorted()) {
      if (statSync(join(input, one)).isFile()) hash.update(`${one}\0`).update(readFileSync(join(input, one)));
    }
  }
  const digest = hash.digest('hex').slice(0, 16);
  const folder = join(cacheRoot(process.env), 'e2e', name, digest);
  await fillOnce(folder, async () => {
    console.error(`Building ${folder}`);
    const stale = readdirSync(dirname(folder)).filter((one) => !one.startsWith(digest));
    for (const one of stale) removeFolder(join(dirname(folder), one));
    mkdirSync(folder);
    await fill(folder);
  });
  return folder;
}

async function buildImage(context: string, base: string, archive: string, tag: string): Promise<void> {
  const folder = tempFolder('buildah');
  const storage = [`--root=${folder}/root`, `--runroot=${folder}/run`, '--storage-driver=vfs'];
  await mustRun('buildah', [...storage, 'pull', `docker-archive:${base}`]);
  // The release's Dockerfile takes no argument.
  await mustRun('buildah', [...storage, 'tag', 'localhost/base', 'node:24-slim']);

  // The build's npm gets this machine's registry, authorities and cache.
  const npm = (key: string): string => execFileSync('npm', ['config', 'get', key], { encoding: 'utf8' }).trim();
  const settings = { registry: npm('registry'), cafile: '/run/ca.crt', cache: '/run/npm', 'prefer-offline': true };
  const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`);
  writeFileSync(join(folder, 'npmrc'), lines.join(''));
  await mustRun('buildah', [
    ...storage,
    'build',
    '--isolation=chroot',
    '--pull-never',
    '--build-arg=BASE=localhost/base',
    `--volume=${folder}/npmrc:/root/.npmrc:ro`,
    `--volume=/etc/ssl/certs/ca-certificates.crt:${settings.cafile}:ro`,
    `--volume=${npm('cache')}:${settings.cache}`,
    `--file=${join(context, DOCKERFILE)}`,
    `--tag=docker-archive:${archive}:${REPOSITORY}:${tag}`,
    context,
  ]);
  removeFolder(folder);
}

async function unpack(archive: string, folder: string): Promise<void> {
  const [layers, root] = [tempFolder('layers'), join(folder, 'root')];
  await mustRun('tar', ['--extract', '--file', archive, '--directory', layers]);
  mkdirSync(root);
  for (const layer of JSON.parse(readFileSync(join(layers, 'manifest.json'), 'utf8'))[0].Layers) {
    await mustRun('tar', ['--extract', '--file', join(layers, layer), '--directory', root]);
  }
  await mustRun('mke2fs', ['-q', '-t', 'ext2', '-d', root, join(folder, 'disk.raw'), '1G']);
  removeFolder(layers);
}
