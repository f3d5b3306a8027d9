import { z } from 'zod';
import type { KubeClient } from '../kube/client.js';
import { asApiError, unless } from '../kube/errors.js';
import type { InformerGroup } from '../kube/informer-group.js';
import { keyOf, metadataSchema, parseReply, type Versioned } from '../kube/resource.js';
import type { Clock } from '../runtime/clock.js';
import { KeyedQueue, type Result } from '../runtime/keyed-queue.js';
import { MultiMap } from '../runtime/multi-map.js';
import { decodeSecret, type KubeconfigSecret } from './registration.js';

export interface NamedSecretsOptions {
  readonly client: KubeClient;
  readonly caches: InformerGroup;
  readonly clock: Clock;
  readonly namespace: string | undefined;
  /** The Secret that this user wants has changed. */
  readonly onChange: (user: string) => void;
}

const schema = z.object({ metadata: metadataSchema.pick({ namespace: true, name: true, resourceVersion: true }) });

/**
 * Secrets that no selector can find, because other objects name them. One watch on the metadata of
 * all Secrets, started when first needed, says when one that is wanted changes; it is then fetched.
 * Of the others only the name and version are held.
 */
export class NamedSecrets {
  readonly #options: NamedSecretsOptions;
  readonly #wantedBy = new Map<string, string>();
  readonly #users = new MultiMap<string, string>();
  /** The Secret, or why it could not be fetched. */
  readonly #fetched = new Map<string, KubeconfigSecret | string>();
  readonly #queue: KeyedQueue;
  #watching = false;

  constructor(options: NamedSecretsOptions) {
    this.#options = options;
    const onError = (error: unknown, key: string): void => this.#file(key, asApiError(error).message);
    this.#queue = new KeyedQueue({
      concurrency: 8,
      clock: options.clock,
      reconcile: (key) => this.#fetch(key),
      onError,
    });
  }

  /** Says which Secret, by `namespace/name`, a user wants from now on. Returns what is known of it. */
  want(user: string, key: string | undefined): KubeconfigSecret | string | undefined {
    const before = this.#wantedBy.get(user);
    if (before !== key) {
      this.#users.move(user, before, key);
      if (before !== undefined && this.#users.get(before).size === 0) this.#fetched.delete(before);
      if (key === undefined) this.#wantedBy.delete(user);
      else {
        this.#wantedBy.set(user, key);
        this.#watch();
        this.#queue.add(key);
      }
    }
    return key === undefined ? undefined : this.#fetched.get(key);
  }

  /** Resolves when every wanted Secret has been asked for. */
  idle(): Promise<void> {
    return this.#queue.idle();
  }

  close(): Promise<void> {
    return this.#queue.close();
  }

  #watch(): void {
    if (this.#watching) return;
    this.#watching = true;
    const { caches, namespace } = this.#options;
    const decode = (raw: unknown): Versioned => {
      const { metadata } = parseReply(schema, raw);
      return { ...metadata, uid: '' };
    };
    caches.add({
      collection: { resource: { apiVersion: 'v1', plural: 'secrets', metadataOnly: true, decode }, namespace },
      onChange: (before, after) => {
        const changed = after ?? before;
        if (changed !== undefined && this.#users.get(keyOf(changed)).size > 0) this.#queue.add(keyOf(changed));
      },
    });
  }

  async #fetch(key: string): Promise<Result> {
    if (this.#users.get(key).size === 0) return {};
    const [namespace, name = ''] = key.split('/');
    const from = { resource: { apiVersion: 'v1', plural: 'secrets', decode: decodeSecret }, namespace };
    const secret = await unless('not-found', this.#options.client.get(from, name));
    this.#fetched.delete(key);
    this.#file(key, secret ?? 'it does not exist');
    return {};
  }

  /** A failed fetch does not displace a Secret that was fetched before. */
  #file(key: string, result: KubeconfigSecret | string): void {
    const users = [...this.#users.get(key)];
    if (users.length > 0 && typeof this.#fetched.get(key) !== 'object') this.#fetched.set(key, result);
    for (const user of users) this.#options.onChange(user);
  }
}
