import type { StringMap } from '../api/tuned.js';
import type { Scope } from '../scopes/scope.js';
import type { Source } from '../source/source.js';
import { keyStatement, listChanges, type Statement, statementsOfSpecs } from '../tuned/desired/statements.js';
import { bareKey } from '../tuned/layers/sysctls.js';

/**
 * @reference events Edits in Events and the log
 * `TuningEdited`, `TuningDeleted` and `DriftRepaired` name as many keys as fit in 600 characters. Past 64 KiB in a source,
 * only profiles are named. An edit made while its namespace is between two controllers, or has none, has no
 * Event, and is logged without its keys. Events for edits are limited to 25 at once in a namespace, then one every 2 s;
 * for drift, to 10 in a cluster, then one a minute. The log has them all, except that with 1,000 edits waiting in a
 * namespace, an object's further edits count as one.
 */
const maxChangesLength = 600;

export function statementsOfSysctls(sysctls: StringMap, section = 'sysctl'): Statement[] {
  return Object.entries(sysctls).map(([key, value]) => keyStatement(section, bareKey(key), value.trim()));
}

/** `undefined` if it cannot be read. */
export function statementsOfSource({ reading, cluster }: Source): Statement[] | undefined {
  if (reading.state !== 'read') return undefined;
  return [...statementsOfSpecs(reading.tuneds.map(({ spec }) => spec)), ...statementsOfReach(reading.pool, cluster)];
}

export function statementsOfScope({ sysctls, pool }: Scope, cluster: string | undefined): Statement[] {
  return [...statementsOfSysctls(sysctls), ...statementsOfReach(pool, cluster)];
}

export function statementsOfReach(pool: string | undefined, cluster: string | undefined): Statement[] {
  return Object.entries({ pool, cluster }).flatMap(([name, value]) => (value === undefined ? [] : { name, value }));
}

/**
 * One short line, such as `vm.swappiness 60 → 10, [vm] dirty_ratio 20 → (unset)`, or an empty one if nothing differs.
 * Where `before` is not known, it gives the values alone.
 */
export function describeChanges(before: readonly Statement[] | undefined, after: readonly Statement[]): string {
  const changes = listChanges(before, after);
  let length = 0;
  const fitting = changes.filter((change) => {
    length += change.length + 2;
    return length <= maxChangesLength;
  });
  const rest = changes.length - fitting.length;
  return [...fitting, ...(rest > 0 ? [`and ${rest} more`] : [])].join(', ');
}
