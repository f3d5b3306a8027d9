import isEqual from 'lodash/isEqual.js';
import { z } from 'zod';
import type { KubeClient } from '../../kube/client.js';
import type { ApiError } from '../../kube/errors.js';
import { type Health, Informer, type InformerOptions } from '../../kube/informer.js';
import { keyOf, parseReply, type Versioned } from '../../kube/resource.js';
import type { Cancel, Clock } from '../../runtime/clock.js';
import { backoffMs } from '../../runtime/clock.js';

type Held<T> = Versioned & { readonly record: T };

export interface RecordWatchOptions<T> {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly apiVersion: string;
  readonly plural: string;
  readonly namespace?: string;
  readonly schema: z.ZodType<T>;
  readonly meter: InformerOptions<T>['meter'];
  /** A record has changed. A new version of an object that leaves its record as it was is no change. */
  readonly onChange: () => void;
  readonly onHealth: () => void;
}

/** About 10,000 ordinary Nodes or Profiles. */
const maxBytes = 16 * 2 ** 20;
/** Only a person can mend these, so they are tried again after 3 s, and in the end once a minute. */
const lasting: readonly ApiError['kind'][] = ['forbidden', 'not-found', 'too-large'];
const firstRetryStep = 6;
const maxRetryDelayMs = 60_000;

const versionSchema = z.object({ metadata: z.object({ uid: z.string(), resourceVersion: z.string() }) });

/**
 * A watch of a hosted collection that we can do without, as small records by name. It starts at once.
 * A missing CRD is a failure here, where an optional `Informer` takes it for an empty collection.
 */
export class RecordWatch<T extends { readonly name: string }> {
  readonly #options: RecordWatchOptions<T>;
  #informer: Informer<Held<T>> | undefined;
  #stop: Cancel | undefined;
  #failure: ApiError | undefined;
  #refusals = 0;

  constructor(options: RecordWatchOptions<T>) {
    this.#options = options;
    this.#start();
  }

  get isCurrent(): boolean {
    return this.#informer?.health.phase === 'current';
  }

  /** It lasts until the watch works again. */
  get failure(): ApiError | undefined {
    return this.#failure;
  }

  get isEmpty(): boolean {
    return this.#informer?.store.values().next().done ?? true;
  }

  get(name: string): T | undefined {
    return this.#informer?.store.get(keyOf({ namespace: this.#options.namespace ?? '', name }))?.record;
  }

  records(): T[] {
    return Array.from(this.#informer?.store.values() ?? [], ({ record }) => record);
  }

  close(): void {
    this.#stop?.();
    this.#informer = undefined;
  }

  #start(): void {
    const { client, clock, apiVersion, plural, namespace, schema, meter, onChange } = this.#options;
    const decode = (raw: unknown): Held<T> => {
      const record = parseReply(schema, raw);
      const { uid, resourceVersion } = parseReply(versionSchema, raw).metadata;
      return { namespace: namespace ?? '', name: record.name, uid, resourceVersion, record };
    };
    const running = new AbortController();
    this.#stop = () => running.abort();
    this.#informer = new Informer({
      client,
      clock,
      meter,
      collection: { resource: { apiVersion, plural, decode }, namespace },
      capacity: { maxBytes, bytesOf: (held) => 512 + JSON.stringify(held).length },
      onChange: (before, after) => {
        if (!isEqual(before?.record, after?.record)) onChange();
      },
      onHealth: (health) => {
        if (!running.signal.aborted) this.#note(health);
      },
    });
    void this.#informer.run(running.signal);
  }

  #note(health: Health): void {
    if (health.phase !== 'filling') this.#failure = health.phase === 'failed' ? health.error : undefined;
    if (health.phase === 'failed' && lasting.includes(health.error.kind)) {
      this.close();
      const delayMs = backoffMs(firstRetryStep + this.#refusals++, maxRetryDelayMs);
      this.#stop = this.#options.clock.after(delayMs, () => this.#start());
    }
    this.#options.onHealth();
  }
}
