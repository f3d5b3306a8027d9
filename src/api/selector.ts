import { isLabelValue } from './syntax.js';
import type { StringMap } from './tuned.js';

interface Requirement {
  readonly key: string;
  readonly negated: boolean;
  /** Absent when the key need only exist. */
  readonly values?: readonly string[];
}

export type Selector = readonly Requirement[];

const key = String.raw`(?<key>(?:[a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?)`;
const forms = [
  new RegExp(String.raw`^(?<not>!)?\s*${key}$`),
  new RegExp(String.raw`^${key}\s*(?:(?<not>!=)|==?)(?<values>[^,=]*)$`),
  new RegExp(String.raw`^${key}\s+(?<not>not)?in\s*\((?<values>[^()]*)\)$`),
];

/** Splitting takes quadratic time. */
const maxLength = 16 * 1024;

const wholeKey = new RegExp(`^${key}$`);

export function isLabelKey(text: string): boolean {
  const [name = '', prefix = ''] = text.split('/').toReversed();
  return name.length <= 63 && prefix.length <= 253 && wholeKey.test(text);
}

/** Reads a label selector as kubectl's `-l` takes it: `a`, `!a`, `a=1`, `a!=1`, `a in (1,2)`, `a notin (1,2)`. */
export function parseSelector(text: string): Selector | undefined {
  if (text.trim() === '') return [];
  if (text.length > maxLength) return undefined;
  const requirements = text.split(/,(?![^(]*\))/).map((part) => parseRequirement(part.trim()));
  return requirements.every((requirement) => requirement !== undefined) ? requirements : undefined;
}

export function selects(selector: Selector, labels: StringMap): boolean {
  return selector.every(({ key: name, negated, values }) => {
    const value = Object.hasOwn(labels, name) ? labels[name] : undefined;
    return (value !== undefined && (values?.includes(value) ?? true)) !== negated;
  });
}

/** One spelling for all that mean the same but for order, spacing and the choice of operator. */
export function formatSelector(selector: Selector): string {
  return selector
    .map(({ key: name, negated, values }) =>
      values === undefined
        ? `${negated ? '!' : ''}${name}`
        : `${name} ${negated ? 'notin' : 'in'} (${values.toSorted().join(',')})`,
    )
    .toSorted()
    .join(',');
}

function parseRequirement(text: string): Requirement | undefined {
  const found = forms.map((form) => form.exec(text)?.groups).find(Boolean);
  const values = found?.values?.split(',').map((value) => value.trim());
  if (found?.key === undefined || !isLabelKey(found.key)) return undefined;
  if (values?.some((value) => value !== '' && !isLabelValue(value))) return undefined;
  return { key: found.key, negated: found.not !== undefined, values };
}
