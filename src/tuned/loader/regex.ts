import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';
import { quote } from '../../text/findings.js';
import { type Budget, profileLimits } from './budget.js';

/** Few profiles have a regular expression, so the engine is loaded only for those. */
const load: (name: 're2js') => { RE2JS: typeof RE2JS } = createRequire(import.meta.url);

const chargedFactLength = 4096;

/**
 * Python's `re.search`, on an engine that takes linear time. It returns `undefined` for a pattern that
 * only a backtracking engine can run, such as one with a look-ahead, and for one that is malformed.
 */
export function search(pattern: string, text: string, budget: Budget): boolean | undefined {
  return find(pattern, text, text.length, budget);
}

/** The same in a fact of the node's, where `^` and `$` match at each line. A node's size must not decide whether its profile resolves. */
export function searchFact(pattern: string, fact: string, budget: Budget): boolean | undefined {
  return find(`(?m)${pattern}`, fact, chargedFactLength, budget);
}

export function needsPython(pattern: string): string {
  return `the regular expression ${quote(pattern)} needs Python's engine`;
}

function find(pattern: string, text: string, chargedLength: number, budget: Budget): boolean | undefined {
  // Python reads `{,n}` as a repeat and `[[:x:]]` as a plain set, and the engine reads each the other way.
  if (pattern.length > profileLimits.maxRegexLength || /\{,\d+\}|\[:/.test(pattern)) return undefined;
  budget.spend(10_000);
  const compiled = compile(pattern.replaceAll('\\Z', '\\z'));
  if (compiled === undefined) return undefined;
  budget.spend(compiled.programSize() * (chargedLength + 100));
  return compiled.matcher(text).find();
}

function compile(pattern: string): RE2JS | undefined {
  const engine = load('re2js').RE2JS;
  try {
    return engine.compile(pattern);
  } catch {
    return undefined;
  }
}
