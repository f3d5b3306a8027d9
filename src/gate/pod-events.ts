import { type Block, type Clearance, describeBlocks } from '../api/gate.js';
import type { EventRecorder } from '../kube/events.js';
import type { GatedPod } from './pod.js';

/** For one run of a container, however its node flaps. */
const maxEvents = 10;

/** One pod's Events: one for each cause, and none once its container has gone on. */
export class PodEvents {
  readonly #events: Pick<EventRecorder, 'record'>;
  readonly #said = new Set<string>();
  #containerId: string | undefined;
  #clearedId: string | undefined;

  constructor(events: Pick<EventRecorder, 'record'>) {
    this.#events = events;
  }

  /** Takes what the pod's ConfigMap holds. */
  observe({ containerId, blocking }: Clearance): void {
    if (blocking.length === 0) this.#clearedId = containerId;
  }

  waiting({ namespace, name, uid, run, override }: GatedPod, blocking: readonly Block[]): void {
    const hasGoneOn = run?.state === 'ended' || (run?.id !== undefined && run.id === this.#clearedId);
    if (blocking.length === 0 || override === 'open' || hasGoneOn) return;
    if (run?.id !== this.#containerId) this.#said.clear();
    this.#containerId = run?.id;
    const identity = JSON.stringify([run?.id, blocking.map(({ tuned, reason }) => [tuned, reason])]);
    if (this.#said.has(identity) || this.#said.size >= maxEvents) return;
    this.#said.add(identity);
    const about = { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
    this.#events.record({ about, identity, reason: 'WaitingForTuning', message: describeBlocks(blocking) });
  }
}
