import type { StringMap } from '../api/tuned.js';
import type { Scope } from '../scopes/scope.js';
import type { Source } from '../source/source.js';
import { keyStatement, listChanges, type Statement, statementsOfSpecs } from '../tuned/desired/statements.js';
import { bareKey } from '../tuned/layers/sysctls.js';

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
