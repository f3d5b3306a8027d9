import type { Finding } from '../api/problem.js';
import type { Match } from '../api/tuned.js';
import { quote } from '../text/findings.js';
import type { Include, Resolution } from '../tuned/loader/model.js';
import type { PoolTuned, Rule } from '../tuned/selection/pool.js';
import { alternativesOf, isPoolWide } from '../tuned/selection/select.js';
import { isLayersProfile } from './layers.js';
import { type CheckedPool, finding } from './model.js';

/** Rules are compared in pairs, so only this many alternatives of the earliest rules are held against a later one. */
const maxCompared = 200;

interface Alternative {
  readonly rule: Rule;
  readonly conditions: readonly Match[];
}

/** `rules` are in the order in which they are tried, and `resolutions` are by the profile that a rule names. */
export function checkSelection(
  rules: readonly Rule[],
  resolutions: ReadonlyMap<string, Resolution>,
  { defaultTuned, add }: CheckedPool,
): void {
  const earlier: Alternative[] = [];
  let poolWide: Rule | undefined;
  for (const rule of rules) {
    const alternatives = alternativesOf(rule.match);
    const winner = poolWide ?? coveringRule(alternatives, earlier);
    const found =
      winner === undefined
        ? [...checkTie(rule, alternatives, earlier), ...checkWinner(rule, resolutions.get(rule.profile), defaultTuned)]
        : checkLoser(rule, winner);
    for (const one of [...checkLabels(rule), ...found]) add(rule.tuned.source, one);

    if (isPoolWide(rule)) poolWide ??= rule;
    for (const conditions of alternatives.slice(0, maxCompared - earlier.length)) earlier.push({ rule, conditions });
  }
}

/** An earlier rule that stands in the way, if together they match every node that these alternatives do. */
function coveringRule(alternatives: readonly Match[][], earlier: readonly Alternative[]): Rule | undefined {
  const covering = alternatives.map((ours) =>
    earlier.find(({ conditions }) => conditions.every((theirs) => ours.some((one) => implies(one, theirs)))),
  );
  return covering.includes(undefined) ? undefined : covering[0]?.rule;
}

function isSameLabel(a: Match, b: Match): boolean {
  return a.label === b.label && (a.type ?? 'node') === (b.type ?? 'node');
}

function implies(ours: Match, theirs: Match): boolean {
  return isSameLabel(ours, theirs) && (theirs.value === undefined || theirs.value === ours.value);
}

function excludes(a: Match, b: Match): boolean {
  return isSameLabel(a, b) && a.type !== 'pod' && a.value !== undefined && b.value !== undefined && a.value !== b.value;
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

function checkTie(rule: Rule, alternatives: readonly Match[][], earlier: readonly Alternative[]): Finding[] {
  const tied = earlier.find(
    ({ rule: other, conditions }) =>
      other.priority === rule.priority &&
      other.profile !== rule.profile &&
      alternatives.some((ours) => !ours.some((one) => conditions.some((theirs) => excludes(one, theirs)))),
  );
  if (tied === undefined) return [];
  const message = `on a node that matches both, ${describe(tied.rule)} wins, by the order of names alone; give the two different priorities`;
  return [finding('PriorityTie', rule.lines?.priority, message)];
}

function* checkWinner(rule: Rule, resolution: Resolution | undefined, defaultTuned?: PoolTuned): Generator<Finding> {
  if (resolution === undefined) return;
  const base = rule.tuned === defaultTuned ? undefined : defaultTuned?.spec.recommend?.find(isPoolWide)?.profile;
  if (base !== undefined && resolution.includes.every(({ state }) => state === 'loaded')) {
    const includes = allIncludes(resolution);
    const hasLayers = includes.some(({ name, state }) => state === 'absent' && isLayersProfile(name));
    // Choosing another base is no accident.
    if (!includes.some((one) => one.name === base || isOutsidePool(one))) yield baseLost(rule, base, hasLayers);
  }
  if (!isPoolWide(rule) && resolution.cmdline?.value) {
    const message = `${quote(rule.profile)} has kernel arguments, but no MachineConfig will carry them, because this rule has a match; give these nodes a pool of their own, and remove the match`;
    yield finding('BootArgumentsNotCarried', rule.lines?.match, message);
  }
}

/** The layers' profile includes the base, but is there only while the pool has layers. */
function baseLost({ profile, lines }: Rule, base: string, hasLayers: boolean): Finding {
  const message = hasLayers
    ? `${quote(profile)} gets ${base}'s settings only while a scope or FleetTuning reaches the pool; to keep them always, put "${base}" first in its include`
    : `${quote(profile)} wins over ${quote(base)} and includes no stock profile, so ${base}'s settings no longer apply; add "include=${base}" under [main]`;
  return finding('BaseProfileLost', lines?.profile, message, hasLayers ? 'note' : 'warning');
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
