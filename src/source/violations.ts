import type { Finding } from '../api/problem.js';
import type { Match } from '../api/tuned.js';
import { quote } from '../text/findings.js';
import type { Manifest } from './manifest.js';

const managementStates = ['Managed', 'Unmanaged', 'Force', 'Removed'];

/** Why a hosted cluster's server would refuse a Tuned's spec. */
export function schemaViolationsOf(manifest: Manifest): Finding[] {
  return Array.from(specFaults(manifest), ([line, message]) => ({
    severity: 'error',
    reason: 'SchemaViolation',
    message,
    line,
  }));
}

function* specFaults({ spec, lines }: Manifest): Generator<readonly [line: number | undefined, message: string]> {
  const state = spec.managementState;
  if (state && !managementStates.includes(state))
    yield [lines.managementState, `managementState is ${quote(state)}; write one of ${managementStates.join(', ')}`];
  for (const [index, { name, data }] of (spec.profile ?? []).entries()) {
    const line = lines.profiles[index]?.item;
    if (!name) yield [line, 'this profile has no name; add "name"'];
    if (data === undefined) yield [line, 'this profile has no text; add "data: |" with the text below it'];
  }
  for (const [index, { profile, priority, match }] of (spec.recommend ?? []).entries()) {
    const at = lines.rules[index];
    if (!profile) yield [at?.item, 'this rule names no profile; add "profile"'];
    if (priority === undefined) yield [at?.item, 'this rule has no priority; add one, such as "priority: 20"'];
    else if (priority < 0) yield [at?.priority, `the priority is ${priority}; use 0, which is the highest, or more`];
    for (const message of matchFaults(match)) yield [at?.match, message];
  }
}

function matchFaults(matches: readonly Match[] = []): string[] {
  return matches.flatMap(({ label, type, match }) => [
    ...(label === undefined ? ['an item of this match has no label; add "label"'] : []),
    ...(type === undefined || type === 'node' || type === 'pod'
      ? []
      : [`a match has the type ${quote(type)}; write "node" or "pod"`]),
    ...matchFaults(match),
  ]);
}
