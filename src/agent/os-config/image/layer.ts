import { createReadStream } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { PassThrough, Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import zlib from 'node:zlib';
import { extract, type Header } from 'tar-stream';
import { messageOf, printable } from '../../../runtime/errors.js';
import { checkDigest, type Descriptor, hashFor } from './manifest.js';
import { atMost, type RegistryClient } from './registry.js';

const maxPackedBytes = 2 * 2 ** 30;
const maxUnpackedBytes = 8 * 2 ** 30;
const maxFileBytes = 2 ** 30;
const layerType = /^application\/vnd\.(?:oci\.image\.layer|docker\.image\.rootfs)\..*tar(?:[+.](gzip|zstd))?$/;

/** A layer that is on the disk, and whose digest held before any of it was unpacked. */
interface Layer {
  readonly index: LayerIndex;
  read(position: number, signal: AbortSignal): AsyncIterable<Uint8Array>;
}

export async function fetchLayer(
  registry: RegistryClient,
  { mediaType, digest, size }: Descriptor,
  folder: string,
  signal: AbortSignal,
): Promise<Layer> {
  const unpacker = unpackerFor(mediaType);
  if (size > maxPackedBytes) throw new Error(`the layer ${digest} is larger than ${maxPackedBytes} bytes`);
  const local = join(folder, digest.replace(':', '-'));
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const reply = await registry.get(`blobs/${digest}`, '*/*', signal);
  const hash = hashFor(digest);
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const chunk of atMost(reply, size, `the layer ${digest}, against its manifest,`)) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await writeFile(local, hashed(), { mode: 0o600 }).finally(() => reply.destroy());
  checkDigest(hash, digest, 'layer');

  const index = new LayerIndex();
  for await (const { header, position } of membersOf(local, unpacker(), signal)) {
    index.add(posix.resolve('/', header.name), entryOf(header, position));
  }
  return {
    index,
    async *read(wanted, readSignal) {
      for await (const { header, position, body } of membersOf(local, unpacker(), readSignal)) {
        if (position !== wanted) continue;
        if (header.size > maxFileBytes) throw new Error(`the file is larger than ${maxFileBytes} bytes`);
        for await (const chunk of body) if (chunk instanceof Uint8Array) yield chunk;
        return;
      }
      throw new Error(`the layer ${digest} changed on the disk`);
    },
  };
}

interface Member {
  readonly header: Header;
  readonly position: number;
  readonly body: AsyncIterable<unknown>;
}

async function* membersOf(local: string, unpacker: Transform, signal: AbortSignal): AsyncGenerator<Member> {
  const archive = extract();
  const limited = (chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> => atMost(chunks, maxUnpackedBytes, 'it');
  const tar = new PassThrough();
  pipeline(createReadStream(local), unpacker, limited, tar, { signal }).catch((error: unknown) =>
    archive.destroy(new Error(messageOf(error))),
  );
  tar.on('data', (chunk) => archive.write(chunk) || tar.pause()).on('end', () => archive.end(undefined));
  archive.on('drain', () => tar.resume());
  let position = 0;
  try {
    for await (const body of archive) {
      yield { header: body.header, position: position++, body };
      body.resume();
    }
  } catch (error) {
    throw new Error(`a layer cannot be unpacked: ${printable(messageOf(error))}`, { cause: error });
  } finally {
    tar.destroy();
  }
}

function entryOf({ type, linkname }: Header, position: number): Entry {
  if (type === 'file' || type === 'contiguous-file') return { type: 'file', position };
  if (type === 'symlink') return { type, target: linkname ?? '' };
  if (type === 'link') return { type, target: posix.resolve('/', linkname ?? '') };
  return { type: type === 'directory' ? type : 'special' };
}

function unpackerFor(mediaType: string): () => Transform {
  const match = layerType.exec(mediaType);
  if (match === null) throw new Error(`it has a layer of the type "${printable(mediaType)}", which is no tar archive`);
  if (match[1] === undefined) return () => new PassThrough();
  if (match[1] === 'gzip') return () => zlib.createGunzip();
  const create: unknown = Reflect.get(zlib, 'createZstdDecompress');
  const unpacker = (): Transform => {
    const stream: unknown = typeof create === 'function' ? Reflect.apply(create, zlib, []) : undefined;
    if (stream instanceof Transform) return stream;
    throw new Error(`it has a zstd layer, which Node.js ${process.version} cannot unpack; use gzip, or Node.js 22.15`);
  };
  // Fails before the download, and not after it.
  unpacker().destroy();
  return unpacker;
}

type Entry =
  | { readonly type: 'file'; readonly position: number }
  | { readonly type: 'symlink' | 'link'; readonly target: string }
  | { readonly type: 'directory' | 'special' };

const whiteout = '.wh.';
const opaque = '.wh..wh..opq';
const maxLinks = 40;
/** An estimate of memory: each name and link target, and the cost of an entry. */
const maxIndexBytes = 24 * 2 ** 20;
const directory: Entry = { type: 'directory' };

/** The names in one layer. */
class LayerIndex {
  readonly #entries = new Map<string, Entry>();
  #bytes = 0;

  add(path: string, entry: Entry): void {
    this.#set(path, entry);
    for (const folder of foldersAbove(path)) if (!this.#entries.has(folder)) this.#set(folder, directory);
  }

  get(path: string): Entry | undefined {
    return this.#entries.get(path);
  }

  /** Whether what lower layers have at this path is deleted here, by itself or with a folder above it. */
  hides(path: string): boolean {
    const folders = [...foldersAbove(path)];
    const isWhitedOut = (it: string): boolean =>
      this.#entries.has(posix.join(posix.dirname(it), whiteout + posix.basename(it)));
    const isReplaced = (it: string): boolean =>
      this.#entries.has(posix.join(it, opaque)) || (this.get(it) ?? directory).type !== 'directory';
    return [path, ...folders].some(isWhitedOut) || folders.some(isReplaced);
  }

  #set(path: string, entry: Entry): void {
    this.#bytes += 100 + path.length + ('target' in entry ? entry.target.length : 0);
    if (this.#bytes > maxIndexBytes) throw new Error('a layer has too many files; put the file in a smaller image');
    this.#entries.set(path, entry);
  }
}

/** Fetches a layer the first time that it is needed. */
export type LazyLayer = () => Promise<Layer>;

/** Finds a regular file as a container would see it. `layers` are uppermost first, and links stay inside the image. */
export async function findFile(
  layers: readonly LazyLayer[],
  path: string,
): Promise<{ readonly layer: Layer; readonly position: number }> {
  const ahead = path.split('/').toReversed();
  let reached = '/';
  let visible = layers;
  let links = 0;
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    const next = posix.join(reached, name);
    if (name === '' || name === '.' || name === '..') {
      reached = next;
      continue;
    }
    const found = await lookUp(visible, next);
    if (found === undefined) throw new Error(`it has no ${path}`);
    const { entry, layer, depth } = found;
    if (entry.type === 'file' && ahead.length === 0) return { layer, position: entry.position };
    if (entry.type === 'directory') reached = next;
    else if (!('target' in entry)) break;
    else {
      if (++links > maxLinks) throw new Error(`${path} leads through too many links`);
      // A hard link means the file as it was when the link was made, whatever later layers did to that name.
      if (entry.type === 'link') visible = visible.slice(depth);
      if (entry.target.startsWith('/')) reached = '/';
      ahead.push(...entry.target.split('/').toReversed());
    }
  }
  throw new Error(`${path} is not a regular file in it`);
}

async function lookUp(
  layers: readonly LazyLayer[],
  path: string,
): Promise<{ readonly entry: Entry; readonly layer: Layer; readonly depth: number } | undefined> {
  for (const [depth, fetch] of layers.entries()) {
    const layer = await fetch();
    const entry = layer.index.get(path);
    if (entry !== undefined) return { entry, layer, depth };
    if (layer.index.hides(path)) break;
  }
  return undefined;
}

function* foldersAbove(path: string): Generator<string> {
  for (let folder = path; folder !== '/'; ) {
    folder = posix.dirname(folder);
    yield folder;
  }
}
