import type { Operation } from 'rfc6902';
import type { AdmissionResponse } from './review.js';

/** The API server may cut each warning to 256 characters, and drops those after 4,096 in all. */
const maxWarningLength = 256;
const maxWarningsLength = 3800;
const maxDenialLength = 4000;
const maxLineLength = 1200;

interface Messages {
  readonly errors?: readonly string[];
  readonly warnings?: Iterable<string>;
  readonly status?: { readonly code: number; readonly reason: string };
}

/** Not "Invalid", whose message some versions of kubectl leave out. */
const badRequest = { code: 400, reason: 'BadRequest' };

/** Denies if there are errors. Of the messages, it carries as much as the API server passes on. */
export function responseOf({ errors = [], warnings = [], status = badRequest }: Messages): AdmissionResponse {
  const wrapped = [...warnings].map((warning) => wrap(oneLine(warning)));
  const advice = wrapped.length > 0 ? { warnings: fitting(wrapped, maxWarningsLength, 'warning') } : {};
  if (errors.length === 0) return { allowed: true, ...advice };
  const lines = errors.map((error) => [oneLine(error)]);
  return {
    allowed: false,
    status: { ...status, message: fitting(lines, maxDenialLength, 'error').join('\n') },
    ...advice,
  };
}

export function withPatch(response: AdmissionResponse, patch: readonly Operation[]): AdmissionResponse {
  if (patch.length === 0) return response;
  return { ...response, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
}

/** The API server drops a warning that has a control character. A long line loses its middle, as the fix comes last. */
function oneLine(text: string): string {
  const line = text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (odd) => `\\u{${odd.codePointAt(0)?.toString(16)}}`);
  if (line.length <= maxLineLength) return line;
  const half = maxLineLength / 2;
  return `${line.slice(0, half)}…${line.slice(1 - half)}`.replace(/\p{Cs}/gu, '');
}

/** A line that is too long for one warning goes on in the next. */
function wrap(line: string): string[] {
  if (line.length <= maxWarningLength) return [line];
  const room = line.slice(0, maxWarningLength - 1).replace(/\p{Cs}$/u, '');
  const breaks = [room.lastIndexOf('; ') + 1, room.lastIndexOf(' ')];
  const end = breaks.find((index) => index > maxWarningLength / 2) ?? room.length;
  return [`${line.slice(0, end)}…`, ...wrap(`…${line.slice(end).trimStart()}`)];
}

/** The lines of the first messages that fit whole, and then a count of the rest. */
function fitting(messages: readonly string[][], maxLength: number, noun: string): string[] {
  let length = 0;
  const shown = messages.filter((lines) => {
    length += lines.join('').length;
    return length <= maxLength;
  });
  const count = messages.length - shown.length;
  const rest = `and ${count} more ${noun}${count === 1 ? '' : 's'}; run "tunebridge validate" to see more`;
  return count === 0 ? shown.flat() : [...shown.flat(), rest];
}
