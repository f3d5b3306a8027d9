import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { ruleNamed, rules } from '../../../src/validate/rules.js';
import { findingsIn, tuned, yamlOf } from '../../support/tuning-files.js';

const page = readFileSync(new URL('../../../docs/rules.md', import.meta.url), 'utf8');
const entries = Array.from(
  page.matchAll(/^### (\w+)\n\n\*\*(\w+)\.\*\*([^]*?)```(yaml|ini)\n([^]*?)\n```/gm),
  ([, rule = '', severity = '', prose = '', language, example = '']) => ({ rule, severity, prose, language, example }),
);

it('the page lists every rule once, with its severity', () => {
  expect(entries.map(({ rule }) => rule).toSorted()).toEqual(Object.keys(rules).toSorted());
  for (const { rule, severity } of entries) expect(severity.toLowerCase()).toBe(ruleNamed(rule)?.severity);
});

it.for(entries)('the example for $rule gives that rule', async ({ rule, prose, language, example }) => {
  const text = language === 'ini' ? yamlOf(tuned(example)) : example;
  const findings = await findingsIn(text, {
    openshift: prose.includes('--openshift'),
    target: rule.startsWith('Agent') ? 'agent' : undefined,
  });
  expect(findings.map((one) => one.rule)).toContain(rule);
});
