import { Connection, hasStatus } from './connection.js';
import { Discovery } from './discovery.js';
import type { KubeObject, Manifest } from './objects.js';
import { startWatch, type Watch, type WatchOptions } from './watch.js';

export interface Selectors {
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface WriteOptions {
  readonly subresource?: string;
  readonly fieldManager?: string;
  readonly fieldValidation?: 'Ignore' | 'Warn' | 'Strict';
  readonly dryRun?: 'All';
}

/**
 * The tests' own client. It shares no code with src/, so that a fault there cannot hide itself.
 * A `kind` is `ConfigMap`, `Tuned` or `group/version/Kind`; a `key` is `namespace/name`, or `name` for a cluster's own.
 */
export class Admin extends Connection {
  readonly #discovery = new Discovery(this);

  async get(kind: string, key: string): Promise<KubeObject> {
    return this.request('GET', await this.#objectPath(kind, key));
  }

  /** As `get`, but gives undefined for an object that is not there. */
  async find(kind: string, key: string): Promise<KubeObject | undefined> {
    const path = await this.#objectPath(kind, key);
    try {
      return await this.request('GET', path);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async list(kind: string, namespace?: string, selectors: Selectors = {}): Promise<KubeObject[]> {
    const resource = await this.#discovery.resource(kind);
    const list: { items: KubeObject[] } = await this.request('GET', withQuery(resource.path(namespace), selectors));
    // Lists of built-in kinds leave these out of their items, which `replace` needs.
    return list.items.map((item) => ({ ...item, apiVersion: resource.apiVersion, kind: resource.kind }));
  }

  async create(manifest: Manifest, options: Omit<WriteOptions, 'subresource'> = {}): Promise<KubeObject> {
    return this.request('POST', withQuery(await this.#collectionOf(manifest), options), { body: manifest });
  }

  async replace(manifest: Manifest, options: WriteOptions = {}): Promise<KubeObject> {
    const path = `${await this.#collectionOf(manifest)}/${manifest.metadata.name}`;
    return this.request('PUT', writePath(path, options), { body: manifest });
  }

  /** A server-side apply that takes over conflicting fields. */
  async apply(manifest: Manifest, options: WriteOptions = {}): Promise<KubeObject> {
    const path = `${await this.#collectionOf(manifest)}/${manifest.metadata.name}`;
    return this.request('PATCH', `${writePath(path, { fieldManager: 'test-admin', ...options })}&force=true`, {
      body: manifest,
      headers: { 'content-type': 'application/apply-patch+yaml' },
    });
  }

  async mergePatch(kind: string, key: string, patch: unknown, options: WriteOptions = {}): Promise<KubeObject> {
    return this.request('PATCH', writePath(await this.#objectPath(kind, key), options), {
      body: patch,
      headers: { 'content-type': 'application/merge-patch+json' },
    });
  }

  async delete(kind: string, key: string): Promise<void> {
    await this.request('DELETE', await this.#objectPath(kind, key));
  }

  /** Records every change made after this resolves. */
  async watch(
    kind: string,
    namespace?: string,
    { onEvent, record, ...selectors }: Selectors & WatchOptions = {},
  ): Promise<Watch> {
    const path = (await this.#discovery.resource(kind)).path(namespace);
    const now = await this.request('GET', withQuery(path, { limit: 1 }));
    const open = (resourceVersion: string) =>
      this.stream(withQuery(path, { ...selectors, watch: true, resourceVersion }));
    return startWatch(open, now.metadata.resourceVersion, { onEvent, record });
  }

  async createNamespace(name: string, labels?: Readonly<Record<string, string>>): Promise<KubeObject> {
    return this.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
  }

  async #collectionOf({ apiVersion, kind, metadata }: Manifest): Promise<string> {
    return (await this.#discovery.resource(`${apiVersion}/${kind}`)).path(metadata.namespace ?? 'default');
  }

  async #objectPath(kind: string, key: string): Promise<string> {
    const resource = await this.#discovery.resource(kind);
    const [name, namespace] = key.split('/').toReversed();
    if (resource.namespaced && !namespace) throw new Error(`a ${kind} needs a key "namespace/name", not "${key}"`);
    return `${resource.path(namespace)}/${name}`;
  }
}

function writePath(path: string, { subresource, ...query }: WriteOptions): string {
  return withQuery(subresource ? `${path}/${subresource}` : path, query);
}

function withQuery(path: string, parameters: object): string {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined));
  return query.size > 0 ? `${path}?${query.toString()}` : path;
}
