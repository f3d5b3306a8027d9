import { type Block, describeBlocks } from '../api/gate.js';
import type { EventRecorder } from '../kube/events.js';
import type { GatedPod } from './pod.js';

/** For one run of a container, however its node flaps. */
const maxEvents = 10;

/** One pod's Events: one for each cause. */
export class PodEvents {
  readonly #events: Pick<EventRecorder, 'record'>;
  readonly #said = new Set<string>();
  #containerId: string | undefined;

  constructor(events: Pick<EventRecorder, 'record'>) {
    this.#events = events;
  }

  waiting({ namespace, name, uid, run }: GatedPod, blocking: readonly Block[]): void {
    if (run?.id !== this.#containerId) this.#said.clear();
    this.#containerId = run?.id;
    const identity = JSON.stringify([run?.id, blocking.map(({ tuned, reason }) => [tuned, reason])]);
    if (this.#said.has(identity) || this.#said.size >= maxEvents) return;
    this.#said.add(identity);
    const about = { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
    this.#events.record({ about, identity, reason: 'WaitingForTuning', message: describeBlocks(blocking) });
  }
}
