import { createRequire } from 'node:module';
import groupBy from 'lodash/groupBy.js';
import type { RE2JS } from 're2js';
import { quote } from '../../text/findings.js';
import { Budget, profileLimits } from './budget.js';

/** Few profiles have a regular expression, so the engine is loaded only for those. */
const load: (name: 're2js') => { RE2JS: typeof RE2JS } = createRequire(import.meta.url);

const chargedFactLength = 4096;

/**
 * Python's `re.search`, on an engine that takes linear time. It says why there is no answer for a pattern that only a
 * backtracking engine can run, such as one with a back-reference, and for one that is malformed. In a `fact` of the node's,
 * `^` and `$` match at each line, and the cost is fixed: a node's size must not decide whether its profile resolves.
 */
export function search(pattern: string, text: string, kind: 'text' | 'fact', budget: Budget): boolean | string {
  // Stock profiles ask for `aarch64`, which is not worth loading the engine on every other node.
  if (kind === 'fact' && /^\w{1,64}$/.test(pattern)) return text.includes(pattern);
  const compiled = compile(kind === 'fact' ? `(?m)${pattern}` : pattern, budget);
  if (compiled === undefined) return describeFlaw(pattern);
  budget.spend(compiled.programSize() * ((kind === 'fact' ? chargedFactLength : text.length) + 100));
  return compiled.matcher(text).find();
}

/** For a pattern that is tried on many texts. One that `search` has no answer for has no matcher. */
export function matcherFor(pattern: string): ((text: string) => boolean) | undefined {
  const compiled = compile(pattern, new Budget());
  return compiled && ((text) => compiled.matcher(text).find());
}

/** Why `search` has no answer for a pattern, if it has none. */
export function flawOf(pattern: string, budget: Budget): string | undefined {
  return compile(pattern, budget) === undefined ? describeFlaw(pattern) : undefined;
}

function describeFlaw(pattern: string): string {
  const fault = syntaxFaultOf(pattern);
  return `the regular expression ${quote(pattern)} ${fault ? `is malformed (${fault})` : "needs Python's engine"}`;
}

/** What is wrong with a pattern in Python too. JavaScript only parses it, and never runs it. */
export function syntaxFaultOf(pattern: string): string | undefined {
  try {
    // A possessive repeat, and a "]" that opens a set, are Python's alone.
    RegExp(pattern.replace(/(?<=[*+?}])\+|(?<=\[\^?)\]/g, 'x'));
    return undefined;
  } catch (error) {
    const fault = /: ((?:Unterminated|Unmatched|Nothing to|Range out|\\ at end)[^:]*)$/.exec(String(error))?.[1];
    return fault?.toLowerCase();
  }
}

function compile(pattern: string, budget: Budget): RE2JS | undefined {
  // Python reads `{,n}` as a repeat and `[[:x:]]` as a plain set, and the engine reads each the other way.
  if (pattern.length > profileLimits.maxRegexLength || /\{,\d+\}|\[:/.test(pattern)) return undefined;
  budget.spend(10_000);
  const engine = load('re2js').RE2JS;
  try {
    return engine.compile(withoutFinalLookAhead(pattern).replaceAll('\\Z', '\\z'));
  } catch {
    return undefined;
  }
}

/**
 * A PerformanceProfile leaves a card out with `^INTERFACE=(?!eno1)`. At the very end of a pattern, a look-ahead that
 * forbids some words can be spelt out letter by letter, and the search has the same answer.
 */
function withoutFinalLookAhead(pattern: string): string {
  const [, before, list = ''] = /^(|.*[^\\])\(\?!([\w=:|.*-]{1,200})\)$/s.exec(pattern) ?? [];
  const words = list.split('|').map((word) => word.replace(/\.\*$/, ''));
  return before !== undefined && words.every((word) => /^[\w=:-]+$/.test(word)) ? before + noneOf(words) : pattern;
}

function noneOf(words: readonly string[]): string {
  const byFirst = Object.entries(groupBy(words, (word) => word.charAt(0).replace('-', '\\-')));
  const branches = byFirst.flatMap(([first, some]) =>
    some.some(({ length }) => length === 1) ? [] : first + noneOf(some.map((word) => word.slice(1))),
  );
  return `(?:${['\\z', `[^${byFirst.map(([first]) => first).join('')}]`, ...branches].join('|')})`;
}
