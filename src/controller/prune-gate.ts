import { formatDuration } from '../api/duration.js';
import type { Problem } from '../api/problem.js';
import type { KubeClient } from '../kube/client.js';
import { asApiError } from '../kube/errors.js';
import { namespaces } from '../kube/namespaces.js';
import type { Delete } from '../plan/model.js';
import type { Clock } from '../runtime/clock.js';
import type { Hold } from './hold.js';

export interface PruneGateOptions {
  readonly management: Pick<KubeClient, 'get'>;
  readonly sourceNamespace: string;
  /** Whether the cache of sources is known to be up to date. */
  readonly sourcesAreCurrent: () => boolean;
  readonly delayMs: number;
  /** Whoever previews may lack a permission that the controller has, so a refused check then blocks nothing. */
  readonly isPreview?: boolean;
  readonly clock: Clock;
}

export const pruneBlockedReason = 'PruneBlocked';

/** What stands between a planned delete and a real one. A restart only makes it wait longer. */
export class PruneGate {
  readonly #options: PruneGateOptions;
  /** For each key, when each of its objects, by UID, was first found stale. */
  readonly #staleSinceMs = new Map<string, ReadonlyMap<string, number>>();

  constructor(options: PruneGateOptions) {
    this.#options = options;
  }

  /** Starts the delay for a key's planned deletes, and ends it for objects that are wanted again. */
  track(key: string, deletes: readonly Delete[]): void {
    if (deletes.length === 0 || this.#options.delayMs === 0) return void this.#staleSinceMs.delete(key);
    const known = this.#staleSinceMs.get(key);
    const nowMs = this.#options.clock.elapsedMs();
    this.#staleSinceMs.set(key, new Map(deletes.map(({ present: { uid } }) => [uid, known?.get(uid) ?? nowMs])));
  }

  delayOn(key: string, { name, present }: Delete): Hold | undefined {
    const { clock, delayMs } = this.#options;
    const leftMs = (this.#staleSinceMs.get(key)?.get(present.uid) ?? -Infinity) + delayMs - clock.elapsedMs();
    if (leftMs <= 0) return undefined;
    const message = `no source declares it, and it is deleted once that has been so for ${formatDuration(delayMs)}`;
    return { requeueAfterMs: leftMs, problem: { severity: 'warning', reason: 'PruneWaiting', tuned: name, message } };
  }

  /** Asks the management cluster whether missing sources really were removed on purpose. */
  async check(): Promise<Hold | undefined> {
    const { management, sourceNamespace, sourcesAreCurrent, isPreview } = this.#options;
    const blocked = (severity: Problem['severity'], cause: string, detail?: string): Hold => ({
      retry: true,
      problem: { severity, reason: pruneBlockedReason, message: `stale Tuneds are kept, because ${cause}`, detail },
    });
    try {
      const namespace = await management.get(namespaces, sourceNamespace);
      if (namespace?.terminating) return blocked('warning', `the namespace "${sourceNamespace}" is being deleted`);
    } catch (thrown) {
      const { kind, message } = asApiError(thrown);
      if (kind === 'forbidden' && isPreview) return undefined;
      if (kind === 'not-found')
        return blocked('error', `the namespace "${sourceNamespace}" does not exist; check its name`);
      const fix = kind === 'forbidden' ? '; grant "get" on it' : '';
      return blocked('error', `the namespace "${sourceNamespace}" cannot be read${fix}`, message);
    }
    return sourcesAreCurrent() ? undefined : blocked('warning', 'the sources cannot be watched just now');
  }
}
