import type { FleetTuningObject } from '../fleet/layer-objects.js';
import type { KubeClient } from '../kube/client.js';
import type { EventRecorder } from '../kube/events.js';
import type { TlsContexts } from '../kube/tls-contexts.js';
import type { Clock } from '../runtime/clock.js';
import type { QueueObserver } from '../runtime/keyed-queue.js';
import type { Logger } from '../runtime/logger.js';
import type { Rush } from '../runtime/rush.js';
import type { MachineConfigs } from './nodes/machine-configs.js';
import type { Outcome } from './writer.js';

export interface Telemetry {
  readonly queue: QueueObserver;
  wrote?(outcome: Outcome): void;
  /** An edit of a source has reached a hosted cluster, this long after we heard of it. */
  arrived?(latencyMs: number): void;
  fleetTuningChanged?(before: FleetTuningObject | undefined, after: FleetTuningObject | undefined): void;
  /** `code` is absent if no answer came. */
  requested?(host: 'management' | 'hosted', method: string, code: number | undefined): void;
}

/** What all the bridges of one process share. */
export interface Context {
  /** `run` watches; `sync` makes one pass; `diff` only plans. */
  readonly command: 'run' | 'sync' | 'diff';
  readonly dryRun: boolean;
  readonly pruneDelayMs: number;
  readonly adoptionDelayMs: number;
  readonly management: KubeClient;
  readonly tlsContexts: TlsContexts;
  readonly clock: Clock;
  readonly rush: Rush;
  readonly logger: Logger;
  /** Absent when nothing may be written. */
  readonly events?: EventRecorder;
  /** Absent without `--machine-configs`. */
  readonly machineConfigs?: MachineConfigs;
  readonly telemetry?: Telemetry;
  readonly mayWrite?: () => boolean;
}
