import { diffArrays } from 'diff';
import isEqual from 'lodash/isEqual.js';
import takeWhile from 'lodash/takeWhile.js';
import { quote } from '../text/findings.js';
import type { UnitOption } from './ensurer.js';

/** A line with its continuations. One that is neither a header nor an option means nothing to systemd, and is kept. */
interface Statement {
  readonly raw: string;
  readonly header?: string;
  readonly option?: UnitOption;
}

/** Editing takes quadratic time. */
const maxLines = 5000;
const comment = /^[ \t]*[#;]/;
/** A backslash that ends a line, and the comments that systemd skips after it. */
const continuation = /\\\r?\n(?:[ \t]*[#;][^\n]*\n)*/g;
const gap = new RegExp(`((?:[ \\t]|${continuation.source})+)`);

export function readUnit(text: string): UnitOption[] {
  return statementsOf(text).flatMap(({ option }) => option ?? []);
}

/** Edits `text` until it has these options. All that need not change stays byte for byte. */
export function writeUnit(text: string, options: readonly UnitOption[]): string {
  if (text.split('\n').length > maxLines)
    throw new Error(`the unit is over the limit of ${maxLines} lines; shorten it`);
  const wanted = options.map(({ section, name, value }) => ({ section, name, value: value.trim() }));
  const faulty = wanted.find((option) => !isEqual(readUnit(`[${option.section}]\n${lineOf(option)}\n`), [option]));
  if (faulty)
    throw new Error(`the option ${quote(faulty.name)} cannot be written; give it a section and a value of one line`);

  return join(edited(statementsOf(text), wanted, eolOf(text)), eolOf(text));
}

export function eolOf(text: string): string {
  return text.includes('\r\n') ? '\r\n' : '\n';
}

/** Options are paired by name first, so that a changed one keeps its place, its comments and its layout. */
function edited(statements: readonly Statement[], wanted: UnitOption[], eol: string): Statement[] {
  // What precedes the first header stays there, where systemd ignores it.
  const result = takeWhile(statements, ({ header }) => header === undefined);
  const rest = statements.slice(result.length);
  const upToOption = (): number => rest.findIndex(({ option }, index) => option ?? index === rest.length - 1);
  const present = statements.flatMap(({ option }) => option ?? []);
  for (const [before, after] of aligned(
    present,
    wanted,
    isEqual,
    (a, b) => a.section === b.section && a.name === b.name,
  )) {
    if (before !== undefined) {
      result.push(...rest.splice(0, upToOption()));
      const raw = rest.shift()?.raw ?? '';
      if (after) result.push({ option: after, raw: before.value === after.value ? raw : reworded(raw, after, eol) });
    } else if (after !== undefined) {
      // Its section may begin before the next option, or be there and empty.
      const header = rest.slice(0, upToOption() + 1).findIndex((it) => it.header === after.section);
      if (result.at(-1)?.option?.section !== after.section) result.push(...rest.splice(0, header + 1));
      result.push({ option: after, raw: lineOf(after) + eol });
    }
  }
  return [...result, ...rest];
}

type Pair<T> = readonly [before: T | undefined, after: T | undefined];

/** Pairs the items that are alike by the first test, and between those, the ones that are alike by the next. */
function aligned<T>(before: T[], after: T[], ...[isAlike, ...weaker]: ((a: T, b: T) => boolean)[]): Pair<T>[] {
  if (isAlike === undefined)
    return [...before.map((item): Pair<T> => [item, undefined]), ...after.map((item): Pair<T> => [undefined, item])];
  const [rest, gone, come]: [T[], T[], T[]] = [[...before], [], []];
  const flush = (): Pair<T>[] => aligned(gone.splice(0), come.splice(0), ...weaker);
  const pairs = diffArrays(before, after, { comparator: isAlike }).flatMap(({ added, removed, value }) => {
    const olds = added ? [] : rest.splice(0, value.length);
    if (!added && !removed) return [...flush(), ...value.map((item, index): Pair<T> => [olds[index], item])];
    for (const item of value) (added ? come : gone).push(item);
    return [];
  });
  return [...pairs, ...flush()];
}

/** Keeps the words that stay, and the continuations and comments between them, if that gives the value exactly. */
function reworded(raw: string, option: UnitOption, eol: string): string {
  const start = raw.indexOf('=') + 1;
  const [head, body] = [raw.slice(0, start), raw.slice(start).trim()];
  const [lead, tail] =
    body === '' ? ['', eol] : [raw.slice(start, raw.indexOf(body, start)), raw.slice(raw.trimEnd().length)];
  const words = aligned(body.split(gap), option.value.split(gap), (a, b) => a.replace(continuation, ' ') === b);
  const kept =
    head + lead + words.map(([old, wanted]) => (wanted === undefined ? '' : (old ?? wanted))).join('') + tail;
  return isEqual(readUnit(`[${option.section}]\n${kept}`), [option]) ? kept : lineOf(option) + eol;
}

/** Adds the headers that options need, and ends a last line that is no longer the last. */
function join(statements: readonly Statement[], eol: string): string {
  let text = '';
  let last = '';
  let section: string | undefined;
  for (const { raw, header, option } of statements) {
    if (last !== '' && !last.endsWith('\n')) [text, last] = [text + eol, last + eol];
    if (last !== '' && statementsOf(`${last}x`).length === 1) text += eol;
    if (option && option.section !== section) text += `[${option.section}]${eol}`;
    section = header ?? option?.section ?? section;
    text += raw;
    last = raw;
  }
  return text;
}

function statementsOf(text: string): Statement[] {
  const statements: Statement[] = [];
  let section: string | undefined;
  let [raw, joined] = ['', ''];
  const end = (): void => {
    const line = joined.trim();
    const header = /^\[(.*)\]$/.exec(line)?.[1];
    const equals = header === undefined ? line.indexOf('=') : -1;
    const [name, value] = [line.slice(0, equals).trim(), line.slice(equals + 1).trim()];
    section = header ?? section;
    statements.push({
      raw,
      header,
      option: section === undefined || equals < 1 ? undefined : { section, name, value },
    });
    [raw, joined] = ['', ''];
  };
  for (const line of text.split(/(?<=\n)/)) {
    raw += line;
    const content = line.replace(/\r?\n$/, '');
    if (comment.test(content)) {
      if (joined === '') end();
    } else if (content.replaceAll('\\\\', '').endsWith('\\')) {
      joined += `${content.slice(0, -1)} `;
    } else {
      joined += content;
      end();
    }
  }
  if (raw !== '') end();
  return statements;
}

function lineOf({ name, value }: UnitOption): string {
  return `${name}=${value}`;
}
