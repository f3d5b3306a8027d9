import memoize from 'lodash/memoize.js';
import type { StringMap } from '../api/tuned.js';
import { Budget } from '../tuned/loader/budget.js';
import type { ProfileFile } from '../tuned/loader/model.js';
import { type PoolTuned, type Rule, rulesOf } from '../tuned/selection/pool.js';
import { alternativesOf, select } from '../tuned/selection/select.js';
import { placeOf, podMatchSkip } from '../tuning/choose.js';
import { AgentProfiles } from '../tuning/profiles.js';
import { judge, type NodeTuned, type Skip } from '../tuning/skip.js';
import type { Findings } from './findings.js';
import { finding, type Input } from './model.js';
import type { RuleName } from './rules.js';

const ruleNames: Readonly<Record<Skip['kind'], RuleName>> = {
  section: 'AgentSkipsSection',
  setting: 'AgentSkipsSetting',
  refusal: 'AgentRefusesValue',
  include: 'AgentSkipsProfile',
  fault: 'AgentSkipsProfile',
  'pod-match': 'AgentSkipsRule',
  stock: 'AgentNeedsProfile',
};

/** What the agent would skip or refuse on the nodes that see these Tuneds, whichever rule wins there. */
export function checkForAgent(
  pool: readonly PoolTuned[],
  inputs: readonly Input[],
  stock: readonly ProfileFile[],
  findings: Findings,
): void {
  const tuneds = pool.map((tuned): NodeTuned => ({ ...tuned, annotations: annotationsOf(tuned, inputs) }));
  const profiles = new AgentProfiles(tuneds, stock, { allowsProgramKeys: false });
  const budgetOf = memoize((_source: string | undefined) => new Budget());
  const skipsOf = memoize(
    ({ profile, tuned }: Rule) =>
      budgetOf(tuned.source).isSpent ? [] : profiles.read(profile, budgetOf(tuned.source)).skips,
    ({ profile }) => profile,
  );

  const report = (rule: Rule, skips: readonly Skip[], winner: Rule | undefined): void => {
    const winning = tuneds.find((tuned) => tuned === winner?.tuned);
    for (const { kind, origin, message, severity } of judge(skips, tuneds, winning)) {
      const isStock = origin !== undefined && origin.tuned === undefined;
      // In a Tuned's text, these have rules of their own.
      if (kind === 'fault' && !isStock) continue;
      const place = origin === undefined || isStock ? { source: rule.tuned.source, line: rule.lines?.profile } : origin;
      const text = isStock ? `${placeOf(origin)}: ${message}` : message;
      findings.add(place.source, finding(ruleNames[kind], place.line, text, severity));
    }
  };

  const rules = rulesOf(tuneds);
  for (const rule of rules) {
    report(rule, skipsOf(rule), rule);
    for (const labels of nodesWithPodsFor(rule)) {
      const { winner, verdicts } = select(rules, labels);
      if (verdicts.some((one) => one.rule === rule && one.outcome === 'unresolved'))
        report(rule, [podMatchSkip(rule)], winner);
    }
  }
}

function annotationsOf({ name, source }: PoolTuned, inputs: readonly Input[]): StringMap {
  return inputs.find(({ id }) => id === source)?.manifests.find((one) => one.name === name)?.annotations ?? {};
}

/** No label can have this value, so a rule that asks for a certain one does not match it. */
const anyValue = '*';

/** For each way in which a rule can match through a pod, the fewest labels that its node needs. */
function nodesWithPodsFor({ match }: Rule): StringMap[] {
  return alternativesOf(match)
    .filter((conditions) => conditions.some(({ type }) => type === 'pod'))
    .map((conditions) => {
      const labels = new Map<string, string>();
      for (const { type, label = '', value } of conditions)
        if (type !== 'pod') labels.set(label, value ?? labels.get(label) ?? anyValue);
      return Object.fromEntries(labels);
    });
}
