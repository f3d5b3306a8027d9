import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { type OciRegistry, startRegistry } from '../../hack/lib/registry.js';
import { hexOf } from './os-config.js';
import { needProgram } from './processes.js';
import { fileScope } from './scope.js';

/** By name, a file's content or a link. */
export type LayerFiles = Record<string, string | Buffer | { type: 'symlink' | 'link'; linkname: string }>;

export const mediaTypes = {
  oci: {
    index: 'application/vnd.oci.image.index.v1+json',
    manifest: 'application/vnd.oci.image.manifest.v1+json',
    config: 'application/vnd.oci.image.config.v1+json',
    layer: 'application/vnd.oci.image.layer.v1.tar+gzip',
  },
  docker: {
    index: 'application/vnd.docker.distribution.manifest.list.v2+json',
    manifest: 'application/vnd.docker.distribution.manifest.v2+json',
    config: 'application/vnd.docker.container.image.v1+json',
    layer: 'application/vnd.docker.image.rootfs.diff.tar.gzip',
  },
};

let shared: Promise<OciRegistry> | undefined;

/** One real registry for the calling file. */
export async function needRegistry(): Promise<OciRegistry> {
  const program = await needProgram('docker-registry');
  shared ??= startRegistry(program).then((registry) => {
    fileScope.defer(() => {
      shared = undefined;
      return registry.stop();
    });
    return registry;
  });
  return shared;
}

export function tarOf(files: LayerFiles): Promise<Buffer> {
  const archive = pack();
  for (const [name, file] of Object.entries(files)) {
    if (typeof file === 'string' || Buffer.isBuffer(file)) archive.entry({ name }, file);
    else archive.entry({ name, ...file });
  }
  archive.finalize();
  return buffer(archive);
}

/** Pushes to one repository. */
export class Repository {
  readonly name: string;
  readonly #url: string;

  constructor({ host }: OciRegistry, name: string) {
    this.name = `${host}/${name}`;
    this.#url = `http://${host}/v2/${name}`;
  }

  /** Layers are lowest first. One that is given as bytes is pushed as it is. */
  async image(tag: string, layers: readonly (LayerFiles | Buffer)[], types = mediaTypes.oci) {
    const packed = layers.map(async (it) => (Buffer.isBuffer(it) ? it : gzipSync(await tarOf(it))));
    const blobs = await Promise.all(packed.map(async (bytes) => this.#blob(types.layer, await bytes)));
    const config = await this.#blob(types.config, Buffer.from('{}'));
    return { descriptor: await this.manifest(tag, types.manifest, { config, layers: blobs }), layers: blobs };
  }

  async manifest(tag: string, mediaType: string, fields: object) {
    const body = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType, ...fields }));
    await send('PUT', `${this.#url}/manifests/${tag}`, body, mediaType);
    return { mediaType, digest: `sha256:${hexOf(body)}`, size: body.length };
  }

  async #blob(mediaType: string, body: Buffer) {
    const digest = `sha256:${hexOf(body)}`;
    const upload = await send('POST', `${this.#url}/blobs/uploads/`);
    await send('PUT', `${upload.headers.get('location')}&digest=${digest}`, body);
    return { mediaType, digest, size: body.length };
  }
}

async function send(method: 'PUT' | 'POST', url: string, body?: Buffer, type = 'application/octet-stream') {
  const reply = await fetch(url, { method, body, headers: { 'content-type': type } });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${method} ${url}: ${reply.status} ${text}`);
  return reply;
}
