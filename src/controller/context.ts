import type { PruneLimit } from '../api/prune.js';
import type { KubeClient } from '../kube/client.js';
import type { EventRecorder } from '../kube/events.js';
import type { TlsContexts } from '../kube/tls-contexts.js';
import type { Change } from '../plan/model.js';
import type { BackgroundTimers } from '../runtime/background-timers.js';
import type { Clock } from '../runtime/clock.js';
import type { QueueObserver } from '../runtime/keyed-queue.js';
import type { Logger } from '../runtime/logger.js';

export interface Telemetry {
  readonly queue: QueueObserver;
  wrote?(verb: Change['verb'], result: 'success' | 'error'): void;
  /** An edit of a source has reached a hosted cluster, this long after we heard of it. */
  arrived?(latencyMs: number): void;
  /** `code` is absent if no answer came. */
  requested?(host: 'management' | 'hosted', method: string, code: number | undefined): void;
}

/** What all the controllers of one process share. */
export interface ControllerContext {
  /** `run` watches. `sync` and `diff` list, and make one pass. */
  readonly command: 'run' | 'sync' | 'diff';
  /** Always true for `diff`. */
  readonly dryRun: boolean;
  readonly pruneDelayMs: number;
  readonly adoptionDelayMs: number;
  readonly pruneLimit: PruneLimit;
  readonly pruneWindowMs: number;
  readonly management: KubeClient;
  readonly tlsContexts: TlsContexts;
  readonly clock: Clock;
  readonly background: BackgroundTimers;
  readonly logger: Logger;
  /** Absent when nothing may be written. */
  readonly events?: EventRecorder;
  readonly telemetry?: Telemetry;
  readonly mayWrite?: () => boolean;
}
