import { type Finding, isError } from '../api/problem.js';

type ErrorReason =
  | 'InvalidEncoding'
  | 'InvalidSyntax'
  | 'LimitExceeded'
  | 'WrongKind'
  | 'WrongType'
  | 'MissingName'
  | 'MisspeltField'
  | 'MisplacedField';

type WarningReason = 'UnknownField' | 'IgnoredField' | 'DuplicateKey' | 'ValueChanged' | 'ListNotPortable';

const maxFindings = 20;
const maxQuotedLength = 60;

export function error(reason: ErrorReason, line: number, message: string): Finding {
  return { severity: 'error', reason, message, line };
}

export function warning(reason: WarningReason, line: number, message: string): Finding {
  return { severity: 'warning', reason, message, line };
}

/** Someone else's text, made fit for a message: short, on one line, and with nothing invisible. */
export function excerpt(text: string, maxLength: number = maxQuotedLength): string {
  const shown = text.slice(0, maxLength).replace(/(?! )[\p{C}\p{Z}]/gu, (character) => `<${codePointOf(character)}>`);
  return text.length > maxLength ? `${shown}...` : shown;
}

export function quote(text: string): string {
  return `"${excerpt(text)}"`;
}

/** For people: `a, b, c and 4 more`. */
export function firstOf(names: readonly string[], maxNamed = 3): string {
  const all = [...new Set(names)].toSorted();
  return all.slice(0, maxNamed).join(', ') + (all.length > maxNamed ? ` and ${all.length - maxNamed} more` : '');
}

export function codePointOf(character: string): string {
  return `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;
}

/** Ends the reading of a text. `readDocuments` turns it into its finding. */
export class ParseError extends Error {
  readonly finding: Finding;

  constructor(line: number, message: string, reason: ErrorReason = 'InvalidSyntax') {
    super(message);
    this.finding = error(reason, line, message);
  }
}

export interface Unreadable {
  readonly state: 'unreadable';
  /** At least one is an error. */
  readonly findings: readonly Finding[];
}

export function unreadable(findings: readonly Finding[]): Unreadable {
  return { state: 'unreadable', findings: summarise(findings) };
}

/** The findings to show: errors first, each once, and past a screenful only a count of the rest. */
export function summarise(findings: readonly Finding[]): readonly Finding[] {
  // An alias repeats its anchor's faults.
  const distinct = new Map(findings.map((finding) => [`${finding.line} ${finding.message}`, finding]));
  const sorted = [...distinct.values()].toSorted(
    (a, b) => Number(isError(b)) - Number(isError(a)) || (a.line ?? 0) - (b.line ?? 0),
  );
  const next = sorted[maxFindings];
  if (next === undefined || sorted.length === maxFindings + 1) return sorted;
  const message = `${sorted.length - maxFindings} more problems are not shown; fix the others to see them`;
  return [...sorted.slice(0, maxFindings), { ...next, reason: 'MoreProblems', message }];
}
