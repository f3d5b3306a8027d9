import { describeProblem, isError, type Problem } from '../api/problem.js';
import type { Outcome } from './judges.js';
import type { Verdict } from './review.js';

/** The API server may cut each warning to 256 characters, and drops those after 4,096 in all. */
const maxWarningLength = 256;
const maxWarningsLength = 3800;
const maxDenialLength = 4000;
const maxProblemLength = 1200;

const unchecked = {
  time: { code: 504, reason: 'Timeout', fix: 'try again, or split it up' },
  memory: { code: 400, reason: 'BadRequest', fix: 'split it up' },
  fault: { code: 500, reason: 'InternalError', fix: 'try again, and report this if it lasts' },
} as const;

/** The answer for the ConfigMap `source`. What was not checked is denied, so that no text gets in by being slow. */
export function verdictOf(source: string, { judgement, cutShort }: Outcome): Verdict {
  const cause = cutShort?.cause ?? 'there was no answer';
  if (judgement === undefined) {
    const { code, reason, fix } = unchecked[cutShort?.by ?? 'fault'];
    const message = oneLine(`${source}: the tuning could not be checked (${cause}); ${fix}`);
    return { allowed: false, status: { code, reason, message } };
  }
  const { problems, isFinal } = judgement;
  const caveat = `${source}: it was checked without the other sources of its pool (with them, ${cause}); run "tunebridge validate" on them all`;
  const warnings = warningsOf([
    ...(isFinal ? [] : [oneLine(caveat)]),
    ...problems.filter(({ severity }) => severity === 'warning').map(describe),
  ]);
  const advice = warnings.length > 0 ? { warnings } : {};
  const errors = problems.filter(isError).map(describe);
  if (errors.length === 0) return { allowed: true, ...advice };
  const shown = fitting(errors, maxDenialLength);
  const message = [...shown, ...restOf(errors.length - shown.length, 'error')].join('\n');
  // Not "Invalid", whose message some versions of kubectl leave out.
  return { allowed: false, status: { code: 400, reason: 'BadRequest', message }, ...advice };
}

function describe(problem: Problem): string {
  return oneLine(`${describeProblem(problem)} [${problem.reason}]`);
}

/** The API server drops a warning that has a control character. A long line loses its middle, as the fix comes last. */
export function oneLine(text: string): string {
  const line = text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (odd) => `\\u{${odd.codePointAt(0)?.toString(16)}}`);
  if (line.length <= maxProblemLength) return line;
  const half = maxProblemLength / 2;
  return `${line.slice(0, half)}…${line.slice(1 - half)}`.replace(/\p{Cs}/gu, '');
}

export function warningsOf(lines: readonly string[]): string[] {
  const shown = fitting(lines, maxWarningsLength, (line) => wrap(line).join('').length);
  return [...shown.flatMap((line) => wrap(line)), ...restOf(lines.length - shown.length, 'warning')];
}

/** A line that is too long for one warning goes on in the next. */
function wrap(line: string): string[] {
  if (line.length <= maxWarningLength) return [line];
  const room = line.slice(0, maxWarningLength - 1).replace(/\p{Cs}$/u, '');
  const breaks = [room.lastIndexOf('; ') + 1, room.lastIndexOf(' ')];
  const end = breaks.find((index) => index > maxWarningLength / 2) ?? room.length;
  return [`${line.slice(0, end)}…`, ...wrap(`…${line.slice(end).trimStart()}`)];
}

function fitting(lines: readonly string[], maxLength: number, lengthOf = (line: string) => line.length): string[] {
  let length = 0;
  return lines.filter((line) => {
    length += lengthOf(line);
    return length <= maxLength;
  });
}

function restOf(count: number, noun: string): string[] {
  return count === 0
    ? []
    : [`and ${count} more ${noun}${count === 1 ? '' : 's'}; run "tunebridge validate" to see more`];
}
