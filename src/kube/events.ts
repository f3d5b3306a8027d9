import { createHash } from 'node:crypto';
import type { CoreV1Event } from '@kubernetes/client-node';
import type { Clock } from '../runtime/clock.js';
import { KeyedQueue, type Result } from '../runtime/keyed-queue.js';
import type { Logger } from '../runtime/logger.js';
import type { KubeClient } from './client.js';
import { type ApiErrorKind, asApiError, unless } from './errors.js';
import type { Resource } from './resource.js';

export interface ObjectReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion?: string;
}

export interface Warning {
  readonly about: ObjectReference;
  readonly reason: string;
  readonly message: string;
  /** Warnings with the same identity, about the same version of an object, are one Event. */
  readonly identity: string;
  /** It tells of a moment that no restart brings back, so there is no use in looking for it first. */
  readonly isNews?: true;
}

interface Entry {
  readonly type: 'Normal' | 'Warning';
  readonly event: Warning;
  attempts: number;
}

const events: Resource<true> = { apiVersion: 'v1', plural: 'events', decode: () => true };
const maxBacklog = 10_000;
const maxMessageLength = 1024;
/** `unauthorised` and `expired` are how a rotation of credentials shows. */
const passingKinds: readonly ApiErrorKind[] = ['unreachable', 'throttled', 'server', 'unauthorised', 'expired'];

export interface EventRecorderOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly logger: Logger;
  /** How often to try an Event while the server is away. Unless it is 1, one that is throttled waits for as long as it takes. */
  readonly maxAttempts: number;
}

/**
 * Records Events in the background. An Event's name is derived from what it says, so a
 * restarted process finds the one that it recorded before, and writes nothing.
 */
export class EventRecorder {
  readonly #options: EventRecorderOptions;
  readonly #backlog = new Map<string, Entry>();
  readonly #queue: KeyedQueue;

  constructor(options: EventRecorderOptions) {
    this.#options = options;
    this.#queue = new KeyedQueue({
      concurrency: 2,
      clock: options.clock,
      reconcile: (name) => this.#send(name),
      onError: (err) => options.logger.error({ err }, 'recording an Event failed'),
    });
  }

  record(event: Warning, type: Entry['type'] = 'Warning'): void {
    if (this.#backlog.size >= maxBacklog) return;
    const { name, uid, resourceVersion } = event.about;
    const digest = createHash('sha256').update(`${uid}\n${resourceVersion}\n${event.identity}`).digest('hex');
    const eventName = `${name.slice(0, 200).replace(/[.-]+$/, '')}.${digest.slice(0, 16)}`;
    this.#backlog.set(eventName, { type, event, attempts: 0 });
    this.#queue.add(eventName);
  }

  /** Resolves when every Event has been tried. */
  flush(): Promise<void> {
    return this.#queue.idle();
  }

  close(): Promise<void> {
    return this.#queue.close();
  }

  async #send(name: string): Promise<Result> {
    const { client, clock, logger, maxAttempts } = this.#options;
    const entry = this.#backlog.get(name);
    if (entry === undefined) return {};
    const into = { resource: events, namespace: namespaceFor(entry.event.about) };
    try {
      const exists = !entry.event.isNews && (await unless('forbidden', unless('not-found', client.get(into, name))));
      if (!exists) await unless('conflict', client.create(into, eventOf(name, entry, clock.date())));
    } catch (thrown) {
      const { kind, message, retryAfterMs } = asApiError(thrown);
      // We may lead again. Another leader would find a lasting problem anew, but has no word of news.
      const mayPass = passingKinds.includes(kind) || (kind === 'cancelled' && entry.event.isNews);
      const mayRetry = kind === 'throttled' ? maxAttempts > 1 : ++entry.attempts < maxAttempts;
      if (mayRetry && mayPass) {
        if (retryAfterMs !== undefined) this.#queue.pause(retryAfterMs);
        return { retry: true };
      }
      if (kind !== 'cancelled')
        logger.warn({ event: `${into.namespace}/${name}` }, `cannot record an Event: ${message}`);
    }
    this.#backlog.delete(name);
    return {};
  }
}

function namespaceFor(about: ObjectReference): string {
  return about.namespace || 'default';
}

function eventOf(name: string, { type, event: { about, reason, message } }: Entry, now: Date): CoreV1Event {
  return {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name, namespace: namespaceFor(about) },
    involvedObject: about,
    type,
    reason,
    message: message.slice(0, maxMessageLength),
    source: { component: 'tunebridge' },
    reportingComponent: 'tunebridge',
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
  };
}
