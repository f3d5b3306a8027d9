/** Whether a new version of the agent has harmed one cluster's nodes. */
import type { AgentStatus, InstallRecord, NodeFaults } from '../../api/agent-install.js';
import type { AgentDaemonSet } from './objects.js';

/**
 * @reference clusters How a new agent is judged
 * A cluster passes once every node runs the new agent, and for `--agent-soak` no more nodes lack an available agent,
 * or are Degraded, than before the upgrade. It fails as soon as more are Degraded, or if it is not well 10 minutes
 * after the upgrade. A cluster that recovers can still pass, and one that has passed is not judged again.
 */
const deadlineMs = 10 * 60_000;

/** What is seen of a cluster that has an agent of ours. */
export interface AgentObservation {
  readonly daemonSet: AgentDaemonSet;
  /** Absent while the nodes cannot be seen. */
  readonly degraded: number | undefined;
  readonly now: Date;
}

/** What one judgement hands on to the next. */
export interface TrialProgress {
  readonly status: AgentStatus;
  /** Since when its nodes have been no worse than before. It is not stored, so a restart soaks again. */
  readonly soundSinceMs?: number;
}

export interface AgentJudgement extends TrialProgress {
  /** How its trial has failed. */
  readonly harm?: string;
  /** When the status may change with no event. */
  readonly dueInMs: number;
}

/** No release has this digest, so an agent whose record is lost is replaced in its turn. */
const unknownVersion = '0'.repeat(16);

export function judgeAgent(seen: AgentObservation, last: TrialProgress | undefined, soakMs: number): AgentJudgement {
  const { daemonSet, now } = seen;
  const { agent: version = unknownVersion, upgrade } = daemonSet.record ?? {};
  const faults = faultsOf(seen);
  const isWell = daemonSet.nodes > 0 && seen.degraded === 0 && faults.unavailable === 0;
  const earlier = last?.status.version === version ? last : undefined;
  const status = (trial: AgentStatus['trial']): AgentStatus => ({ version, trial, isWell });
  if (upgrade === undefined) return { status: status(undefined), dueInMs: Infinity };
  if (earlier?.status.trial === 'Passed') return { status: status('Passed'), dueInMs: Infinity };

  const { before, at } = upgrade;
  if (faults.degraded > before.degraded)
    return { status: status('Failed'), harm: 'more of its nodes are Degraded than before', dueInMs: Infinity };
  const doubt = doubtAbout(seen, before);
  if (doubt !== undefined) {
    const leftMs = Date.parse(at) + deadlineMs - now.getTime();
    if (leftMs > 0) return { status: status('Running'), dueInMs: leftMs };
    return { status: status('Failed'), harm: doubt, dueInMs: Infinity };
  }
  const soundSinceMs = earlier?.soundSinceMs ?? now.getTime();
  const leftMs = soundSinceMs + soakMs - now.getTime();
  return leftMs > 0
    ? { status: status('Running'), soundSinceMs, dueInMs: leftMs }
    : { status: status('Passed'), dueInMs: Infinity };
}

/** The record of an upgrade that starts now. What a version on trial has broken does not excuse the next. */
export function upgradeRecord(agent: string, seen: AgentObservation, status: AgentStatus): InstallRecord {
  const { record } = seen.daemonSet;
  const unfinished = status.trial === 'Passed' ? undefined : record?.upgrade;
  const { from, before } = unfinished ?? { from: record?.agent, before: faultsOf(seen) };
  return { version: 1, agent, upgrade: { at: seen.now.toISOString(), from, before } };
}

/** Whether this version is the one that the cluster had before a trial which it has not passed. That needs no wave. */
export function isWayBack(agent: string, { record }: AgentDaemonSet, { trial }: AgentStatus): boolean {
  return trial !== 'Passed' && record?.upgrade?.from === agent;
}

function faultsOf({ daemonSet, degraded = 0 }: AgentObservation): NodeFaults {
  return { unavailable: Math.max(0, daemonSet.nodes - daemonSet.available), degraded };
}

function doubtAbout(seen: AgentObservation, before: NodeFaults): string | undefined {
  const { isObserved, nodes, updated } = seen.daemonSet;
  if (isObserved && faultsOf(seen).unavailable > before.unavailable) return 'it is not available on some of its nodes';
  if (!isObserved || nodes - updated > before.unavailable || (updated === 0 && nodes > 0))
    return 'it has not reached all of its nodes';
  return seen.degraded === undefined ? 'its nodes cannot be seen' : undefined;
}
