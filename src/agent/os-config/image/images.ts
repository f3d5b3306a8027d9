import { rm } from 'node:fs/promises';
import once from 'lodash/once.js';
import type { HostRoot } from '../../../host/root.js';
import type { Clock } from '../../../runtime/clock.js';
import { backoffMs } from '../../../runtime/clock.js';
import { messageOf, printable } from '../../../runtime/errors.js';
import { stateFolder } from '../../context.js';
import { fetchLayer, findFile, type LazyLayer } from './layer.js';
import { fetchManifest } from './manifest.js';
import { parseReference } from './reference.js';
import { RegistryClient } from './registry.js';

export interface ImageSource {
  readonly image: string;
  readonly pathInImage: string;
}

interface ImageFile {
  /** Pins the image, whatever becomes of its tag. */
  readonly digest: string;
  readonly content: AsyncIterable<Uint8Array>;
}

export interface Images {
  /** `digest` takes the place of the image's tag. Files of one image share its downloads until `release`. */
  open(source: ImageSource, digest?: string): Promise<ImageFile>;
  /** Ends a pass, and removes its downloads. */
  release(): Promise<void>;
}

interface Image {
  readonly key: string;
  readonly digest: string;
  readonly layers: readonly LazyLayer[];
}

const layerFolder = `${stateFolder}/layers`;
const timeoutMs = 180_000;
/** A failure may have cost a whole download, on every node of a pool, so it is repeated less often than a pass. */
const maxRestMs = 300_000;

export class RegistryImages implements Images {
  readonly #root: HostRoot;
  readonly #clock: Clock;
  readonly #stop: AbortSignal;
  readonly #failures = new Map<string, { readonly error: Error; readonly count: number; readonly untilMs: number }>();
  readonly #asked = new Set<string>();
  #latest: Image | undefined;
  #deadline = new AbortController();

  constructor(root: HostRoot, clock: Clock, stop: AbortSignal) {
    this.#root = root;
    this.#clock = clock;
    this.#stop = stop;
    stop.addEventListener('abort', () => this.#deadline.abort(), { once: true });
  }

  async open({ image, pathInImage }: ImageSource, digest?: string): Promise<ImageFile> {
    const key = `${image}\n${pathInImage}`;
    this.#asked.add(key);
    const failure = this.#failures.get(key);
    if (failure !== undefined && this.#clock.elapsedMs() < failure.untilMs) throw failure.error;

    this.#stop.throwIfAborted();
    const deadline = new AbortController();
    this.#deadline = deadline;
    const cancel = this.#clock.after(timeoutMs, () => deadline.abort());
    try {
      const found = await this.#image(image, digest);
      const { layer, position } = await findFile(found.layers, pathInImage);
      return { digest: found.digest, content: layer.read(position, this.#stop) };
    } catch (thrown) {
      this.#latest = undefined;
      const cause = deadline.signal.aborted ? 'it was not fetched within three minutes' : printable(messageOf(thrown));
      const error = new Error(`the image ${image}: ${cause}`);
      const count = (failure?.count ?? 0) + 1;
      this.#failures.set(key, { error, count, untilMs: this.#clock.elapsedMs() + backoffMs(count, maxRestMs) });
      throw error;
    } finally {
      cancel();
    }
  }

  async release(): Promise<void> {
    this.#latest = undefined;
    for (const key of this.#failures.keys()) if (!this.#asked.has(key)) this.#failures.delete(key);
    this.#asked.clear();
    await rm(await this.#root.locate(layerFolder), { recursive: true, force: true });
  }

  /** Only the latest image is kept, which bounds the memory that indexes take. */
  async #image(image: string, pinned: string | undefined): Promise<Image> {
    const key = `${image}\n${pinned}`;
    if (this.#latest?.key === key) return this.#latest;
    const reference = parseReference(image);
    if (reference === undefined) throw new Error('its name is not valid');
    const registry = new RegistryClient(reference);
    const folder = await this.#root.locate(layerFolder);
    const { digest, layers } = await fetchManifest(registry, pinned ?? reference.version, this.#deadline.signal);
    const lazy = layers.map((layer) => once(() => fetchLayer(registry, layer, folder, this.#deadline.signal)));
    this.#latest = { key, digest, layers: lazy.toReversed() };
    return this.#latest;
  }
}
