/** What Tuneds say, setting by setting, and how two versions differ. */
import sumBy from 'lodash/sumBy.js';
import { shortDigest } from '../../api/content.js';
import type { Match, TunedSpec } from '../../api/tuned.js';
import { excerpt } from '../../text/findings.js';
import { parseIni } from '../loader/ini.js';

/** Something that an object says, as it is written there. */
export interface Statement {
  readonly name: string;
  readonly value: string;
  readonly profile?: string;
}

/** Profiles longer than this together count as wholes, since to read their keys would hold up other work. */
const maxReadLength = 65_536;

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

/** Such as `gpu or (zone=a and ssd)`. */
export function describeMatch(matches: readonly Match[]): string {
  const alternatives = matches.map(({ label = '', value, type, match: nested = [] }) => {
    const own = `${type === 'pod' ? 'a pod with ' : ''}${label}${value === undefined ? '' : `=${value}`}`;
    if (nested.length === 0) return own;
    const both = `${own} and ${nested.length > 1 ? `(${describeMatch(nested)})` : describeMatch(nested)}`;
    return matches.length > 1 ? `(${both})` : both;
  });
  return alternatives.join(' or ');
}

/** One for each statement that differs. Where `before` is not known, it gives the values alone. */
export function listChanges(before: readonly Statement[] | undefined, after: readonly Statement[]): string[] {
  const byId = (side: readonly Statement[]): Map<string, Statement> =>
    new Map(side.map((one) => [`${one.profile}\n${one.name}`, one]));
  const [old, next] = [byId(before ?? []), byId(after)];
  const all = new Map([...next, ...old]);
  const namesProfiles = new Set([...all.values()].flatMap(({ profile }) => profile ?? [])).size > 1;
  const shown = (one: Statement | undefined): string => (one === undefined ? '(unset)' : excerpt(one.value) || '""');
  return [...all].flatMap(([id, { name, profile }]) => {
    const [from, to] = [old.get(id), next.get(id)];
    if (from?.value === to?.value) return [];
    const subject = excerpt(name, 120) + (namesProfiles && profile !== undefined ? ` in ${excerpt(profile)}` : '');
    return `${subject} ${before === undefined ? '=' : `${shown(from)} →`} ${shown(to)}`;
  });
}
