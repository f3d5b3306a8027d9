import type { Progress } from '../../api/fleet-tuning.js';
import type { FleetTuningObject } from '../../fleet/layer-objects.js';

type Version = Pick<FleetTuningObject, 'uid' | 'generation'>;

/** A rollout that cannot store one of these makes the same transition for ever. It can do without its other new fields. */
const needed = ['harmed', 'replaces'] as const;
const retryAfterMs = 15_000;

/** Notices that release 0.1.0's CRD has pruned what a step decided, and spaces out the tries until it is replaced. */
export class DroppedFields {
  readonly #byUid = new Map<string, { generation: number; retryAtMs: number; fault: string }>();

  /** Why the last write did not hold. */
  faultOf({ uid }: Version): string | undefined {
    return this.#byUid.get(uid)?.fault;
  }

  /** How long the next step must wait. One for a new spec need not. */
  waitMs({ uid, generation }: Version, nowMs: number): number {
    const last = this.#byUid.get(uid);
    return last?.generation === generation ? Math.max(0, last.retryAtMs - nowMs) : 0;
  }

  /** Returns the fault if it is news. */
  compare(tuning: Version, sent: Progress | undefined, kept: Progress | undefined, nowMs: number): string | undefined {
    const { uid, generation } = tuning;
    const isKnown = this.#byUid.delete(uid);
    const field = needed.find((one) => sent?.[one] !== undefined && kept?.[one] === undefined);
    if (field === undefined) return undefined;
    const fault = `it cannot go on, because an earlier release's CRD drops status.progress.${field}; apply deploy/crds/fleettunings.yaml`;
    // The first retry puts the fault into the status.
    this.#byUid.set(uid, { generation, retryAtMs: isKnown ? nowMs + retryAfterMs : nowMs, fault });
    return isKnown ? undefined : fault;
  }
}
