import memoize from 'lodash/memoize.js';
import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import type { Include, Resolution } from '../tuned/loader/model.js';
import type { Rule } from '../tuned/selection/pool.js';
import { isPoolWide } from '../tuned/selection/select.js';
import { isLayersProfile } from './layers.js';
import { checkMatches } from './matches.js';
import { type CheckedPool, finding } from './model.js';

/** `resolutions` are by the profile that a rule names. */
export function checkSelection(
  resolutions: ReadonlyMap<string, Resolution>,
  { rivalries, defaultTuned, add }: CheckedPool,
): void {
  const base = defaultTuned?.spec.recommend?.find(isPoolWide)?.profile;
  const standingOf = memoize((resolution: Resolution) => baseStanding(resolution, base));
  for (const { rule, beatenBy, tiedWith } of rivalries) {
    const resolution = resolutions.get(rule.profile);
    const found = beatenBy
      ? checkLoser(rule, beatenBy)
      : [
          ...checkTie(rule, tiedWith),
          ...(resolution && base && rule.tuned !== defaultTuned ? checkBase(rule, base, standingOf(resolution)) : []),
          ...checkArguments(rule, resolution),
        ];
    for (const one of [...checkLabels(rule), ...checkMatches(rule), ...found]) add(rule.tuned.source, one);
  }
}

function describe({ profile, priority, tuned }: Rule): string {
  return `the rule for ${quote(profile)} at priority ${priority} in the Tuned ${quote(tuned.name)}`;
}

function checkLoser(rule: Rule, winner: Rule): Finding[] {
  if (rule.profile === winner.profile) return [];
  const fix =
    winner.priority === 0
      ? 'narrow or remove that rule'
      : `give this one a priority below ${winner.priority}, or narrow that one with a match`;
  const message = `this rule for ${quote(rule.profile)} never wins: ${describe(winner)} comes first on every node that it matches; ${fix}`;
  return [finding('RuleNeverWins', rule.lines?.priority, message)];
}

function checkTie(rule: Rule, tied: Rule | undefined): Finding[] {
  if (tied === undefined) return [];
  const message = `on a node that matches both, ${describe(tied)} wins, by the order of names alone; give the two different priorities`;
  return [finding('PriorityTie', rule.lines?.priority, message)];
}

function checkArguments(rule: Rule, resolution: Resolution | undefined): Finding[] {
  if (isPoolWide(rule) || !resolution?.cmdline?.value) return [];
  const message = `${quote(rule.profile)} has kernel arguments, but no MachineConfig will carry them, because this rule has a match; give these nodes a pool of their own, and remove the match, unless their agents have --write-kernel-arguments`;
  return [finding('BootArgumentsNotCarried', rule.lines?.match, message)];
}

/** `layers`: the layers' profile includes the base, but is there only while the pool has layers. */
type BaseStanding = 'fine' | 'layers' | 'lost';

function baseStanding(resolution: Resolution, base: string | undefined): BaseStanding {
  if (!resolution.includes.every(({ state }) => state === 'loaded')) return 'fine';
  const includes = allIncludes(resolution);
  // Choosing another base is no accident.
  if (includes.some((one) => one.name === base || isOutsidePool(one))) return 'fine';
  return includes.some(({ name, state }) => state === 'absent' && isLayersProfile(name)) ? 'layers' : 'lost';
}

function checkBase({ profile, lines }: Rule, base: string, standing: BaseStanding): Finding[] {
  if (standing === 'fine') return [];
  const message =
    standing === 'layers'
      ? `${quote(profile)} gets ${base}'s settings only while a scope or FleetTuning reaches the pool; to keep them always, put "${base}" first in its include`
      : `${quote(profile)} wins over ${quote(base)} and includes no stock profile, so ${base}'s settings no longer apply; add "include=${base}" under [main]`;
  return [finding('BaseProfileLost', lines?.profile, message, standing === 'layers' ? 'note' : 'warning')];
}

export function allIncludes({ includes }: Pick<Include, 'includes'>): Include[] {
  return includes.flatMap((include) => [include, ...allIncludes(include)]);
}

function isOutsidePool({ state, origin }: Include): boolean {
  return state === 'unresolved' || state === 'missing' || (state === 'loaded' && origin?.tuned === undefined);
}

function checkLabels(rule: Rule): Finding[] {
  if (Object.keys(rule.machineConfigLabels ?? {}).length === 0) return [];
  const effect = isPoolWide(rule)
    ? 'this rule reaches the whole pool'
    : 'only the match decides which nodes this rule reaches';
  const message = `hosted clusters ignore machineConfigLabels, so ${effect}; remove them, and select nodes by pool or with a match`;
  return [finding('MachineConfigLabelsIgnored', rule.lines?.machineConfigLabels, message)];
}
