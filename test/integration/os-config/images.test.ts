import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, get, type RequestListener } from 'node:http';
import { buffer } from 'node:stream/consumers';
import zlib from 'node:zlib';
import { expect, test } from 'vitest';
import { RegistryImages } from '../../../src/agent/os-config/image/images.js';
import { ownArchitecture } from '../../../src/agent/os-config/image/manifest.js';
import { HostRoot } from '../../../src/host/root.js';
import { FakeClock } from '../../support/fake-clock.js';
import { mediaTypes, needRegistry, Repository, tarOf } from '../../support/images.js';
import { defer, eventually, freePort, tempFolder, uniqueName } from '../../support/index.js';
import { contentsOf, hexOf } from '../../support/os-config.js';

function client() {
  const [root, clock] = [tempFolder(), new FakeClock()];
  const images = new RegistryImages(new HostRoot(root), clock, new AbortController().signal);
  const bytes = async (image: string, pathInImage = '/tool', digest?: string) =>
    buffer((await images.open({ image, pathInImage }, digest)).content);
  return {
    root,
    clock,
    images,
    bytes,
    read: async (...args: Parameters<typeof bytes>) => String(await bytes(...args)),
  };
}

async function scene() {
  const registry = await needRegistry();
  return { registry, repository: new Repository(registry, uniqueName()), ...client() };
}

/** For what the real registry cannot be made to do. */
async function serve(listener: RequestListener): Promise<string> {
  const port = await freePort();
  const server = createServer(listener).listen(port, '127.0.0.1');
  await once(server, 'listening');
  defer(() => server.close().closeAllConnections());
  return `127.0.0.1:${port}`;
}

test.each(['oci', 'docker'] as const)('an index of %s types leads to the image for this machine', async (kind) => {
  const { repository, read } = await scene();
  const manifests = [];
  for (const architecture of ['mips', ownArchitecture()]) {
    const { descriptor } = await repository.image(architecture, [{ tool: architecture }], mediaTypes[kind]);
    manifests.push({ ...descriptor, platform: { os: 'linux', architecture } });
  }
  await repository.manifest('both', mediaTypes[kind].index, { manifests });
  await repository.manifest('other', mediaTypes[kind].index, { manifests: manifests.slice(0, 1) });
  expect(await read(`${repository.name}:both`)).toBe(ownArchitecture());
  await expect(read(`${repository.name}:other`)).rejects.toThrow('only for: linux/mips');
});

test("an index's entries that are no images are passed over", async () => {
  const { repository, read } = await scene();
  const [note, image] = [
    await repository.image('note', [{ note: '' }]),
    await repository.image('image', [{ tool: 'x' }]),
  ];
  const manifests = [{ ...note.descriptor, mediaType: 'application/vnd.example.note+json' }, image.descriptor];
  await repository.manifest('latest', mediaTypes.oci.index, { manifests });
  expect(await read(repository.name)).toBe('x');
});

test('a file is found as a container would see it, through layers, whiteouts and links', async () => {
  const { repository, read, images, root } = await scene();
  const symlink = (linkname: string) => ({ type: 'symlink', linkname }) as const;
  await repository.image('latest', [
    {
      './usr/bin/tool': 'old',
      'usr/bin/hard': { type: 'link', linkname: 'usr/bin/tool' },
      bin: symlink('usr/bin'),
      empty: '',
      gone: 'x',
      'gone-folder/a': 'x',
      'opaque/old': 'x',
    },
    {
      'usr/bin/tool': 'new',
      '.wh.gone': '',
      '.wh.gone-folder': '',
      'opaque/.wh..wh..opq': '',
      'opaque/new': 'kept',
      'usr/up': symlink('../../../bin/tool'),
      out: symlink('/etc/passwd'),
      loop: symlink('loop'),
    },
  ]);
  const found = { '/bin/tool': 'new', 'usr/up': 'new', '/bin/hard': 'old', '/opaque/new': 'kept', '/empty': '' };
  for (const [path, text] of Object.entries(found)) expect(await read(repository.name, path), path).toBe(text);
  for (const path of ['/gone', '/gone-folder/a', '/opaque/old', '/out']) {
    await expect(read(repository.name, path)).rejects.toThrow(`the image ${repository.name}: it has no ${path}`);
  }
  await expect(read(repository.name, '/loop')).rejects.toThrow('too many links');
  await expect(read(repository.name, '/usr')).rejects.toThrow('not a regular file');
  await images.release();
  expect(contentsOf(root)).toEqual({});
});

test('a large file comes whole from a plain layer, and a broken or zstd layer is named', async () => {
  const { repository, bytes, read } = await scene();
  const tool = randomBytes(3 * 2 ** 20);
  const layer = 'application/vnd.oci.image.layer.v1.tar';
  const tar = await tarOf({ before: tool, tool, after: tool });
  await repository.image('plain', [tar], { ...mediaTypes.oci, layer });
  expect(hexOf(await bytes(`${repository.name}:plain`))).toBe(hexOf(tool));

  await repository.image('short', [tar.subarray(0, 5000)], { ...mediaTypes.oci, layer });
  await repository.image('no-gzip', [Buffer.from('not gzip')]);
  await repository.image('zstd', [Buffer.from('not zstd')], { ...mediaTypes.oci, layer: `${layer}+zstd` });
  for (const tag of ['short', 'no-gzip'])
    await expect(read(`${repository.name}:${tag}`)).rejects.toThrow('cannot be unpacked');
  const zstd = 'createZstdDecompress' in zlib ? 'cannot be unpacked' : 'a zstd layer, which Node.js';
  await expect(read(`${repository.name}:zstd`)).rejects.toThrow(zstd);
});

test('a digest pins an image, and a manifest or a layer that does not match its digest is refused', async () => {
  const { registry, repository, read } = await scene();
  const text = uniqueName();
  const { descriptor, layers } = await repository.image('v1', [{ tool: text }]);
  await repository.image('v1', [{ tool: 'moved' }]);
  const pinned = `${repository.name}:v1@${descriptor.digest}`;
  expect([await read(pinned), await read(`${repository.name}:v1`, '/tool', descriptor.digest)]).toEqual([text, text]);

  const layerFile = registry.fileOf(layers[0]?.digest ?? '');
  writeFileSync(layerFile, readFileSync(layerFile).toReversed());
  await expect(client().read(pinned)).rejects.toThrow('the layer that the registry sent does not match its digest');
  appendFileSync(layerFile, 'more');
  await expect(client().read(pinned)).rejects.toThrow('is larger than');
  appendFileSync(registry.fileOf(descriptor.digest), ' ');
  await expect(client().read(pinned)).rejects.toThrow('the manifest that the registry sent does not match its digest');
});

test('an anonymous token answers a challenge, and does not follow a redirect to another server', async () => {
  const { registry, repository, read } = await scene();
  await repository.image('latest', [{ tool: 'guarded' }]);
  const name = repository.name.split('/')[1];
  const seen: string[] = [];
  const storage = await serve(({ url, headers }, reply) => {
    seen.push(`storage: ${headers.authorization}`);
    get(`http://${registry.host}${url}`, { headers: { accept: headers.accept } }, (real) => real.pipe(reply));
  });
  const gate: string = await serve(({ url = '', headers }, reply) => {
    const challenge = `Bearer realm="http://${gate}/token",service="gate"`;
    if (url.startsWith('/token')) {
      seen.push(decodeURIComponent(url));
      reply.end('{"token":"t"}');
    } else if (headers.authorization === 'Bearer t')
      reply.writeHead(307, { location: `http://${storage}${url}` }).end();
    else reply.writeHead(401, { 'www-authenticate': challenge }).end();
  });
  expect(await read(`${gate}/${name}`)).toBe('guarded');
  expect(seen).toEqual([
    `/token?service=gate&scope=repository:${name}:pull`,
    'storage: undefined',
    'storage: undefined',
  ]);
});

test.each<[string, RequestListener]>([
  ['wants credentials', (_, reply) => reply.writeHead(401, { 'www-authenticate': 'Basic realm="x"' }).end()],
  ['redirects more than 5 times', ({ url }, reply) => reply.writeHead(302, { location: url }).end()],
  ['is larger than', (_, reply) => reply.end(Buffer.alloc(5 * 2 ** 20))],
  ['not a valid image manifest', (_, reply) => reply.end('{"layers":[{"digest":"../x","size":1}]}')],
])('a registry is given up on with "%s"', async (cause, listener) => {
  await expect(client().read(`${await serve(listener)}/a`)).rejects.toThrow(cause);
});

test('a registry that stalls meets a deadline, and is then left alone for a while', async () => {
  const { clock, read } = client();
  let requests = 0;
  const host = await serve((_, reply) => (++requests === 1 ? reply.write('{') : reply.writeHead(404).end()));
  const stalled = read(`${host}/a`).catch(String);
  await eventually(() => requests === 1);
  await clock.advance(180_000);
  expect(await stalled).toContain('not fetched within three minutes');
  await expect(read(`${host}/a`)).rejects.toThrow('three minutes');
  await clock.advance(100);
  await expect(read(`${host}/a`)).rejects.toThrow('HTTP 404 for manifests/latest');
});
