import { posix } from 'node:path';

export type Entry =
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
export class LayerIndex {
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
export type LazyLayer<T> = () => Promise<T>;

/** Finds a regular file as a container would see it. `layers` are uppermost first, and links stay inside the image. */
export async function findFile<T extends { readonly index: LayerIndex }>(
  layers: readonly LazyLayer<T>[],
  path: string,
): Promise<{ readonly layer: T; readonly position: number }> {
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

async function lookUp<T extends { readonly index: LayerIndex }>(
  layers: readonly LazyLayer<T>[],
  path: string,
): Promise<{ readonly entry: Entry; readonly layer: T; readonly depth: number } | undefined> {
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
