import sumBy from 'lodash/sumBy.js';
import { shortDigest } from '../api/content.js';
import type { StringMap, TunedSpec } from '../api/tuned.js';
import type { Scope } from '../scopes/scope.js';
import type { Source } from '../source/source.js';
import { excerpt } from '../text/findings.js';
import { bareKey } from '../tuned/layers/sysctls.js';
import { parseIni } from '../tuned/loader/ini.js';
import { describeMatch } from './rules.js';

/** Something that an object says, as it is written there. */
export interface Statement {
  readonly name: string;
  readonly value: string;
  readonly profile?: string;
}

/** Profiles longer than this together count as wholes, since to read their keys would hold up other work. */
const maxReadLength = 65_536;
const maxChangesLength = 600;

export function keyStatement(section: string, key: string, value: string, profile?: string): Statement {
  return { name: section === 'sysctl' ? key : `[${section}] ${key}`, value, profile };
}

export function ruleName(profile: string | undefined): string {
  return `the rule for ${profile}`;
}

export function statementsOfSpecs(specs: readonly TunedSpec[]): Statement[] {
  const profiles = specs.flatMap(({ profile = [] }) => profile);
  const isLong = sumBy(profiles, ({ data = '' }) => data.length) > maxReadLength;
  const keys = profiles.flatMap(({ name: profile, data = '' }): Statement[] => {
    if (isLong) return [{ name: `the text of ${profile}`, value: `#${shortDigest(data, 6)}` }];
    return [...parseIni(data).sections.values()].flatMap(({ name, entries }) =>
      Array.from(entries.values(), ({ key, value }) => keyStatement(name, key, value, profile)),
    );
  });
  const rules = new Map<string, string[]>();
  for (const { profile, priority, match = [] } of specs.flatMap(({ recommend = [] }) => recommend)) {
    const name = ruleName(profile);
    const earlier = rules.get(name) ?? [];
    earlier.push(`priority ${priority}${match.length === 0 ? '' : ` if ${describeMatch(match)}`}`);
    rules.set(name, earlier);
  }
  return [...keys, ...Array.from(rules, ([name, values]) => ({ name, value: values.join('; ') }))];
}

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
  const byId = (side: readonly Statement[]): Map<string, Statement> =>
    new Map(side.map((one) => [`${one.profile}\n${one.name}`, one]));
  const [old, next] = [byId(before ?? []), byId(after)];
  const all = new Map([...next, ...old]);
  const namesProfiles = new Set([...all.values()].flatMap(({ profile }) => profile ?? [])).size > 1;
  const shown = (one: Statement | undefined): string => (one === undefined ? '(unset)' : excerpt(one.value) || '""');
  const changes = [...all].flatMap(([id, { name, profile }]) => {
    const [from, to] = [old.get(id), next.get(id)];
    if (from?.value === to?.value) return [];
    const subject = excerpt(name, 120) + (namesProfiles && profile !== undefined ? ` in ${excerpt(profile)}` : '');
    return `${subject} ${before === undefined ? '=' : `${shown(from)} →`} ${shown(to)}`;
  });
  let length = 0;
  const fitting = changes.filter((change) => {
    length += change.length + 2;
    return length <= maxChangesLength;
  });
  const rest = changes.length - fitting.length;
  return [...fitting, ...(rest > 0 ? [`and ${rest} more`] : [])].join(', ');
}
