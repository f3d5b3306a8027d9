import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import sortedLastIndexBy from 'lodash/sortedLastIndexBy.js';
import { ApiError } from '../../../hack/lib/connection.js';
import type { KubeObject, Manifest } from '../../../hack/lib/objects.js';

export interface Query {
  /** Empty for all, and for a resource that has none. */
  readonly namespace: string;
  matches(object: KubeObject): boolean;
}

interface Change {
  readonly version: number;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
}

type Watcher = (change: Change) => void;

/** The objects of one resource, with the versions, preconditions and watches that an API server gives them. */
export class Objects {
  readonly #byNamespace = new Map<string, Map<string, KubeObject>>();
  readonly #changes: Change[] = [];
  readonly #watchers = new Map<string, Set<Watcher>>();

  get version(): string {
    return String(this.#changes.length + 1);
  }

  find(namespace: string, name: string): KubeObject | undefined {
    return this.#byNamespace.get(namespace)?.get(name);
  }

  list(query: Query): KubeObject[] {
    const groups = query.namespace ? [this.#byNamespace.get(query.namespace)] : [...this.#byNamespace.values()];
    return groups.flatMap((group) => [...(group?.values() ?? [])]).filter((object) => query.matches(object));
  }

  /** Creates it, or replaces the version that it names. A write that changes nothing makes no version. */
  put(namespace: string, wanted: Manifest, before: KubeObject | undefined): KubeObject {
    const { name = '', resourceVersion } = wanted.metadata;
    if (resourceVersion && resourceVersion !== before?.metadata.resourceVersion)
      throw new ApiError(409, 'it has changed');
    const {
      uid = randomUUID(),
      creationTimestamp = new Date().toISOString(),
      generation = 0,
    } = before?.metadata ?? wanted.metadata;
    const metadata = {
      ...wanted.metadata,
      ...(namespace && { namespace }),
      name,
      uid,
      creationTimestamp,
      resourceVersion: before?.metadata.resourceVersion ?? '',
      generation: generation + Number(!before || !isDeepStrictEqual(before.spec, wanted.spec)),
    };
    const after = { ...wanted, metadata };
    if (before && isDeepStrictEqual(before, after)) return before;
    metadata.resourceVersion = String(Number(this.version) + 1);
    this.#byNamespace.set(namespace, (this.#byNamespace.get(namespace) ?? new Map()).set(name, after));
    this.#tell(namespace, before, after);
    return after;
  }

  delete(namespace: string, before: KubeObject): void {
    this.#byNamespace.get(namespace)?.delete(before.metadata.name);
    this.#tell(namespace, before, undefined);
  }

  /** Returns what ends it. */
  watch(query: Query, from: number, onEvent: (event: object) => void): () => void {
    const isIn = (one?: KubeObject) =>
      one !== undefined && (!query.namespace || one.metadata.namespace === query.namespace) && query.matches(one);
    const watcher: Watcher = ({ version, before, after }) => {
      if (isIn(after)) onEvent({ type: isIn(before) ? 'MODIFIED' : 'ADDED', object: after });
      else if (isIn(before))
        onEvent({
          type: 'DELETED',
          object: { ...before, metadata: { ...before?.metadata, resourceVersion: `${version}` } },
        });
    };
    this.#changes.slice(sortedLastIndexBy(this.#changes, { version: from }, 'version')).forEach(watcher);
    const watchers = this.#watchers.get(query.namespace) ?? new Set();
    this.#watchers.set(query.namespace, watchers.add(watcher));
    return () => void watchers.delete(watcher);
  }

  #tell(namespace: string, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const change = { version: Number(this.version) + 1, before, after };
    this.#changes.push(change);
    for (const scope of new Set([namespace, '']))
      for (const watcher of this.#watchers.get(scope) ?? []) watcher(change);
  }
}
