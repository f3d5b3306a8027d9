import { describeBlocks, overrideAnnotation, waitLabel } from '../api/gate.js';
import type { Stored } from './configmap.js';
import type { GatedPod } from './pod.js';

/** What a waiting process knows of itself. */
export interface Whereabouts {
  readonly bootId: string;
  /** It waits on behalf of another container. */
  readonly isSidecar: boolean;
  /** When its own container began, if that is known. */
  readonly startedAtMs?: number;
}

export interface Passage {
  readonly isOpen: boolean;
  readonly why: string;
}

/** A status gives its times in whole seconds, rounded down. */
const statusPrecisionMs = 1000;

export function closed(why: string): Passage {
  return { isOpen: false, why };
}

/** The pod's own word, which needs no gate. */
export function overridden({ override }: GatedPod): Passage | undefined {
  return override && { isOpen: override === 'open', why: `the pod is annotated ${overrideAnnotation}=${override}` };
}

/** Whether the container may go on, given its pod and all the ConfigMaps that are labelled with the pod's UID. */
export function passageOf(pod: GatedPod, configMaps: readonly Stored[], here: Whereabouts): Passage {
  const { named, run, phase } = pod;
  if (named === undefined)
    return closed(`the pod has no label ${waitLabel}; set it to the name of the container that waits`);
  if (run === undefined)
    return closed(`the label ${waitLabel} names "${named}", which is none of the pod's containers; correct it`);
  if (phase !== 'live') return closed(`the pod is ${phase}`);
  if (run.id === undefined || run.state !== 'running' || (here.isSidecar && run.name !== named)) {
    return closed(`the pod's status does not show the container "${named}" running yet`);
  }
  // After a restart, the status and the ConfigMap may still agree with each other about the last run.
  if (!here.isSidecar && (run.startedAtMs ?? Infinity) + statusPrecisionMs <= (here.startedAtMs ?? 0)) {
    return closed(
      `the pod's status shows a run of "${run.name}" that began before this container; if this is another container, use --ready-file`,
    );
  }

  const [stored, ...others] = configMaps;
  if (stored === undefined)
    return closed("the pod has no ConfigMap yet; if this lasts, check the pod's Events and that the gate runs");
  if (others.length > 0)
    return closed(`the pod has ${configMaps.length} ConfigMaps, until the gate deletes the surplus`);
  const { name, clearance } = stored;
  if (typeof clearance === 'string') {
    return closed(
      `the ConfigMap ${name} cannot be read, because ${clearance}; run the gate's release of tunebridge here`,
    );
  }
  if (clearance.containerId !== run.id)
    return closed(`the gate has not yet judged this run of the container "${run.name}"`);
  if (clearance.blocking.length > 0) return closed(describeBlocks(clearance.blocking));
  if (clearance.bootId !== undefined && clearance.bootId !== here.bootId) {
    return closed("the node's agent has not reported since this kernel booted");
  }
  return {
    isOpen: true,
    why:
      clearance.tuneds.length === 0
        ? 'no Tuned counts for this node'
        : `nothing blocks, of Tuned ${clearance.tuneds.join(', ')}`,
  };
}
