import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import { type NodeGroup, nodeIdOf } from '../../api/roll-call.js';
import type { Verdict } from '../../nodes/judge.js';
import type { Idler } from './idle.js';

/** How one node stands against its layers. */
export interface Answer extends Idler {
  readonly pool: string;
  readonly verdict: Verdict;
}

/** The cluster's owner decides how many nodes and pools there are. */
const maxNodes = 5000;
const maxGroups = 200;
const maxBytes = 150_000;

/** The same answers give the same groups in any order. `undefined` if they would not fit in a status. */
export function groupsOf(answers: readonly Answer[]): NodeGroup[] | undefined {
  if (answers.length > maxNodes) return undefined;
  const alike = Object.entries(
    groupBy(sortBy(answers, 'name'), ({ pool, verdict, idle }) =>
      JSON.stringify([pool, healthOf(verdict), idle.map(({ key }) => key)]),
    ),
  );
  if (alike.length > maxGroups) return undefined;
  const groups = sortBy(alike, 0).flatMap(([, members]) =>
    members.slice(0, 1).map(({ name, pool, verdict, idle }): NodeGroup => {
      const health = healthOf(verdict);
      const ids = members.map((member) => nodeIdOf(member.name)).toSorted();
      return {
        pool,
        health,
        idle: idle.length === 0 ? undefined : idle.map(({ key }) => key),
        ids: ids.join(' '),
        example: health === 'healthy' ? undefined : `${name}: ${verdict.message}`,
      };
    }),
  );
  // As it is stored: indented, and two levels down.
  return Buffer.byteLength(JSON.stringify([[groups]], undefined, 2)) > maxBytes ? undefined : groups;
}

/** A node that awaits a reboot, or whose agent may not write, has done all that it will. */
export function healthOf({ state, reason }: Verdict): NodeGroup['health'] {
  if (state === 'silent') return reason === 'NotReady' ? 'notReady' : 'noProfile';
  if (state === 'degraded') return 'degraded';
  return state === 'behind' && reason !== 'DryRun' ? 'behind' : 'healthy';
}
