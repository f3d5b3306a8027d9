import PQueue from 'p-queue';
import type { KubeClient } from '../kube/client.js';
import { type ApiError, asApiError, unless } from '../kube/errors.js';
import type { Collection } from '../kube/resource.js';
import type { Store } from '../kube/store.js';
import type { Change, PresentTuned } from '../plan/model.js';
import { objectFor } from '../plan/objects.js';
import type { Clock } from '../runtime/clock.js';

export type Outcome =
  | { readonly change: Change; readonly state: 'written' | 'untried' }
  | { readonly change: Change; readonly state: 'failed'; readonly error: ApiError };

export interface WriterOptions {
  readonly hosted: KubeClient;
  readonly tuneds: Collection<PresentTuned>;
  readonly store: Store<PresentTuned>;
  readonly targetNamespace: string;
  readonly registration?: string;
  readonly clock: Clock;
  /** Once this is true, writes under way finish and no other starts. */
  readonly isStopping: () => boolean;
}

const writesPerPool = 4;
/** A batch starts no write after this long, so that a slow server never looks like a stuck controller. */
const batchBudgetMs = 20_000;

/** Makes changes in one hosted cluster, once each, and files the replies so that the next plan sees them. */
export class Writer {
  readonly #options: WriterOptions;

  constructor(options: WriterOptions) {
    this.#options = options;
  }

  /** Writes side by side. One object's refusal stops no other; a server that is away or throttling stops all. */
  apply(changes: readonly Change[]): Promise<Outcome[]> {
    const { clock, isStopping } = this.#options;
    let untilMs = clock.elapsedMs() + batchBudgetMs;
    const attempt = async (change: Change): Promise<Outcome> => {
      if (clock.elapsedMs() >= untilMs || isStopping()) return { change, state: 'untried' };
      try {
        await this.#write(change);
        return { change, state: 'written' };
      } catch (thrown) {
        const error = asApiError(thrown);
        if (error.kind === 'unreachable' || error.kind === 'throttled' || error.kind === 'unauthorised') untilMs = 0;
        return { change, state: 'failed', error };
      }
    };
    if (changes.length <= writesPerPool) return Promise.all(changes.map(attempt));
    return new PQueue({ concurrency: writesPerPool }).addAll(changes.map((change) => () => attempt(change)));
  }

  async #write(change: Change): Promise<void> {
    const { hosted, tuneds, store, targetNamespace, registration } = this.#options;
    if (change.verb === 'delete') {
      await unless('not-found', hosted.delete(tuneds, change.present));
      store.deleted(change.present);
      return;
    }
    const object = objectFor(change, targetNamespace, registration);
    const written = await (change.verb === 'create'
      ? hosted.create(tuneds, object)
      : hosted.replace(tuneds, {
          ...object,
          metadata: { ...object.metadata, uid: change.present.uid, resourceVersion: change.present.resourceVersion },
        }));
    if (written !== undefined) store.written(written);
  }
}
