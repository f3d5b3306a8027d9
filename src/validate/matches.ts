import type { Finding } from '../api/problem.js';
import { isLabelKey, parseSelector } from '../api/selector.js';
import { isLabelValue } from '../api/syntax.js';
import type { Match } from '../api/tuned.js';
import { quote } from '../text/findings.js';
import type { Rule } from '../tuned/selection/pool.js';
import { finding } from './model.js';

/** Longer than any label with its value. */
const maxSelectorLength = 400;

/** Conditions that no node or pod can meet, since Kubernetes allows no such label. */
export function checkMatches({ match = [], lines }: Rule): Finding[] {
  const all: Match[] = [];
  const visit = (one: Match): void => {
    all.push(one);
    one.match?.forEach(visit);
  };
  match.forEach(visit);
  return all.flatMap((one, index) => {
    const fault = faultIn(one);
    return fault === undefined ? [] : finding('ImpossibleMatch', lines?.conditions?.[index] ?? lines?.match, fault);
  });
}

function faultIn({ label, value }: Match): string | undefined {
  if (label !== undefined && !isLabelKey(label))
    return `no label can have the name ${quote(label)}, so this never matches; ${labelFix(label)}`;
  if (!value || isLabelValue(value)) return undefined;
  const fix = isLabelValue(value.trim())
    ? 'remove its spaces'
    : 'write one plain value in each item of the match, or leave "value" out to match any';
  return `no label can have the value ${quote(value)}, so this never matches; ${fix}`;
}

function labelFix(label: string): string {
  const written = label.slice(0, maxSelectorLength).replace(/["']/g, '').trim();
  const selector = parseSelector(written) ?? parseSelector(written.replace(/: *| +/, '='));
  const [first, second] = selector ?? [];
  if (first === undefined) return 'write only its name in "label", and any value in "value"';
  if (selector?.some(({ negated }) => negated))
    return 'a match cannot exclude, so give those nodes a rule of their own with a lower priority number';
  const [value, another] = first.values ?? [];
  const item = `write "label: ${first.key}"${value === undefined ? '' : ` and "value: ${value || "''"}"`}`;
  if (second !== undefined) return `${item}, with the next label in a "match" inside that item`;
  return another === undefined ? item : `${item}, and a further item for each other value`;
}
