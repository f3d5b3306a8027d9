import type { KubeClient } from '../kube/client.js';
import type { ApiError } from '../kube/errors.js';
import { Informer } from '../kube/informer.js';
import { type Collection, keyOf, type Versioned } from '../kube/resource.js';
import type { Clock } from '../runtime/clock.js';
import { configMapsIn, type Stored } from './configmap.js';
import { closed, overridden, type Passage, passageOf, type Whereabouts } from './passage.js';
import { type GatedPod, pods } from './pod.js';

export interface LookoutOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly namespace: string;
  readonly name: string;
  readonly here: Whereabouts;
  readonly signal: AbortSignal;
}

export interface Outlook extends Passage {
  readonly containerId?: string;
  /** It will never open. */
  readonly isFinal?: true;
}

/** Watches one pod and its ConfigMaps, from inside that pod, until the signal aborts. */
export class Lookout {
  readonly #options: LookoutOptions;
  readonly #pod: Informer<GatedPod>;
  /** Of the first pod seen under the name. A later one is not the pod that this process is in. */
  #own: { readonly uid: string; readonly configMaps: Informer<Stored> } | undefined;
  #news = (): void => {};

  constructor(options: LookoutOptions) {
    const { namespace, name, signal } = options;
    this.#options = options;
    this.#pod = this.#watch({ resource: pods, namespace, fieldSelector: `metadata.name=${name}` }, (pod) => {
      this.#own ??= { uid: pod.uid, configMaps: this.#watch(configMapsIn(namespace, pod.uid)) };
    });
    signal.addEventListener('abort', () => this.#news());
  }

  /** Gives the outlook whenever it may have changed. A slow reader gets the latest, and no backlog. */
  async *outlooks(): AsyncGenerator<Outlook> {
    while (!this.#options.signal.aborted) {
      const news = new Promise<void>((resolve) => (this.#news = resolve));
      const outlook = this.#look();
      if (outlook !== undefined) yield outlook;
      await news;
    }
  }

  /** `undefined` while a cache fills. */
  #look(): Outlook | undefined {
    const { here } = this.#options;
    const key = keyOf(this.#options);
    const pod = this.#pod.store.get(key);
    if (pod !== undefined && pod.uid !== this.#own?.uid) {
      return { ...closed(`the pod ${key} has been replaced by another of its name`), isFinal: true };
    }
    const containerId = pod?.run?.id;
    const word = pod && overridden(pod);
    if (word !== undefined) return { ...word, containerId };
    for (const [what, informer] of [
      ['pods', this.#pod],
      ['ConfigMaps', this.#own?.configMaps],
    ] as const) {
      if (informer?.health.phase === 'failed') return unseen(what, informer.health.error);
      if (informer?.health.phase === 'filling') return undefined;
    }
    if (pod === undefined) return closed(`there is no pod ${key}; check --namespace and --pod`);
    return { ...passageOf(pod, [...(this.#own?.configMaps.store.values() ?? [])], here), containerId };
  }

  #watch<T extends Versioned>(collection: Collection<T>, onItem?: (item: T) => void): Informer<T> {
    const { client, clock, signal } = this.#options;
    const informer = new Informer({
      client,
      clock,
      collection,
      onHealth: () => this.#news(),
      onChange: (_, after) => {
        if (after !== undefined) onItem?.(after);
        this.#news();
      },
    });
    void informer.run(signal);
    return informer;
  }
}

function unseen(what: string, { kind, message }: ApiError): Passage {
  const fix = kind === 'forbidden' ? "give the pod's ServiceAccount a Role to list and watch them" : 'still trying';
  return closed(`cannot watch ${what}: ${message}; ${fix}`);
}
