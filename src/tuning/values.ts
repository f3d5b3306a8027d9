import type { Origin, Setting } from '../tuned/loader/model.js';
import { leftoverIn } from '../tuned/loader/text.js';

export type Expanded = Pick<Setting, 'text' | 'value' | 'unresolved' | 'unknowable'>;

/** Why the agent cannot know a value, and the fix. Away from a node, one that a node can know is in no doubt. */
export function doubtOf(expanded: Expanded, isOnNode: boolean): string | undefined {
  const why = expanded.unknowable ?? (isOnNode ? expanded.unresolved : undefined);
  if (why !== undefined) return `${why}; correct that, or write the value itself`;
  const leftover = expanded.unresolved === undefined ? leftoverIn(expanded) : undefined;
  if (leftover === undefined) return undefined;
  return `${leftover} does not expand; ${leftover.includes(':') ? 'correct the call' : 'define it in [variables]'}`;
}

/** Where a bad value is to be mended. That of a stock profile may have it from a variable that a Tuned sets. */
export function culpritOf(
  setting: Setting,
  variables: ReadonlyMap<string, Setting>,
  isBad: (variable: Setting) => boolean,
): Origin {
  const reached = new Set([setting]);
  for (const { origin, text } of reached) {
    if (origin.tuned !== undefined) return origin;
    for (const [, name = ''] of text.matchAll(/\$\{(\w+)\}/g)) {
      const variable = variables.get(name);
      if (variable !== undefined && isBad(variable)) reached.add(variable);
    }
  }
  return setting.origin;
}
