import type { Budget } from './budget.js';
import type { HostFacts } from './host.js';
import type { Section } from './model.js';
import { search } from './regex.js';
import { leftoverIn } from './text.js';

const conditions = [
  { key: 'uname_regex', fact: 'uname', source: 'uname, in /proc/sys/kernel,' },
  { key: 'cpuinfo_regex', fact: 'cpuinfo', source: '/proc/cpuinfo' },
] as const;

/** Why only the node can tell whether a section applies at all. */
export function hostConditionOf({ controls }: Section): string | undefined {
  const tests = conditions.map(({ key }) => key).filter((key) => controls.has(key));
  return tests.length === 0 ? undefined : `the section applies only where the node matches its ${tests.join(' and ')}`;
}

/** Whether a section applies to a node, or else why that cannot be known. Without facts, it may. */
export function appliesTo(
  controls: Section['controls'],
  host: HostFacts | undefined,
  budget: Budget,
): boolean | string {
  let doubt: string | undefined;
  for (const { key, fact, source } of conditions) {
    const pattern = controls.get(key);
    if (pattern === undefined) continue;
    const unknown = host === undefined ? pattern.unknowable : pattern.unresolved;
    const leftover = leftoverIn(pattern);
    const text = host?.[fact];
    if (unknown !== undefined) doubt ??= `its ${key} cannot be known, since ${unknown}`;
    else if (leftover !== undefined) doubt ??= `${leftover} in its ${key} does not expand`;
    else if (host !== undefined) {
      const matches =
        text === undefined ? `the node's ${source} cannot be read` : search(pattern.value, text, 'fact', budget);
      if (matches === false) return false;
      if (matches !== true) doubt ??= matches;
    }
  }
  return doubt ?? true;
}
