import memoize from 'lodash/memoize.js';
import { AgentProfiles, podMatchSkip } from '../tuned/desired/choose.js';
import { describeOrigin, type NodeTuned, type Skip, withSeverities } from '../tuned/desired/skips.js';
import { Budget } from '../tuned/loader/budget.js';
import { type Rule, rulesOf } from '../tuned/selection/pool.js';
import { alternativesOf, fewestLabelsFor, select } from '../tuned/selection/select.js';
import type { Findings } from './findings.js';
import { type CheckedPool, finding, type Input } from './model.js';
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
export function checkForAgent(pool: CheckedPool, inputs: readonly Input[], findings: Findings): void {
  const { stock = [], plugins } = pool;
  const tuneds = pool.tuneds.map((tuned): NodeTuned => {
    const manifest = inputs.find(({ id }) => id === tuned.source)?.manifests.find(({ name }) => name === tuned.name);
    return { ...tuned, annotations: manifest?.annotations ?? {} };
  });
  const profiles = new AgentProfiles(tuneds, stock, { plugins, allowsProgramKeys: false });
  const budgetOf = memoize((_source: string | undefined) => new Budget());
  const skipsOf = memoize(
    ({ profile, tuned }: Rule) =>
      budgetOf(tuned.source).isSpent
        ? []
        : profiles.read(profile, profiles.resolve(profile, budgetOf(tuned.source))).skips,
    ({ profile }) => profile,
  );

  const report = (rule: Rule, skips: readonly Skip[], winner: Rule | undefined): void => {
    const winning = tuneds.find((tuned) => tuned === winner?.tuned);
    for (const { kind, origin, message, severity } of withSeverities(skips, tuneds, winning)) {
      const isStock = origin !== undefined && origin.tuned === undefined;
      // In a Tuned's text, these have rules of their own.
      if (kind === 'fault' && !isStock) continue;
      const place = origin === undefined || isStock ? { source: rule.tuned.source, line: rule.lines?.profile } : origin;
      const text = isStock ? `${describeOrigin(origin)}: ${message}` : message;
      findings.add(place.source, finding(ruleNames[kind], place.line, text, severity));
    }
  };

  const rules = rulesOf(tuneds);
  for (const rule of rules) {
    report(rule, skipsOf(rule), rule);
    for (const conditions of alternativesOf(rule.match).filter((all) => all.some(({ type }) => type === 'pod'))) {
      const { winner, results } = select(rules, fewestLabelsFor(conditions.filter(({ type }) => type !== 'pod')));
      if (results.some((one) => one.rule === rule && one.outcome === 'unresolved'))
        report(rule, [podMatchSkip(rule)], winner);
    }
  }
}
