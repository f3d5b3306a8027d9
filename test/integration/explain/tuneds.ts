import { stringify } from 'yaml';

/** A Tuned with one profile, which it recommends to nodes with the label, or else to all. */
export function tunedWith(data: string, { name = 'net', priority = 20, label = '' } = {}): string {
  const rule = { profile: name, priority, ...(label ? { match: [{ label }] } : {}) };
  const spec = { profile: [{ name, data: `${data}\n` }], recommend: [rule] };
  return stringify({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: { name }, spec });
}

export function lineOf(text: string, part: string): number {
  return text.split('\n').findIndex((line) => line.includes(part)) + 1;
}
