import sortedLastIndex from 'lodash/sortedLastIndex.js';
import { ParseError } from '../findings.js';
import { limits, overLimit } from '../limits.js';

/** The line, counted from 1, of an offset in some text. */
export type LineAt = (offset: number) => number;

/** The text of one document. Its `lineAt` takes offsets in that text and gives lines of the whole. */
export interface Chunk {
  readonly format: 'json' | 'yaml';
  readonly text: string;
  readonly lineAt: LineAt;
}

/**
 * Cuts text into documents before any is parsed, as Kubernetes does: JSON objects while there are any,
 * then YAML between `---` lines. Blank and comment-only documents are left out.
 */
export function splitDocuments(text: string): readonly Chunk[] {
  const lineAt = indexLines(text);
  const chunks: Chunk[] = [];
  const add = (format: Chunk['format'], start: number, body: string): void => {
    if (chunks.length === limits.maxDocuments) throw overLimit('maxDocuments', lineAt(start));
    chunks.push({ format, text: body, lineAt: (offset) => lineAt(start + Math.min(offset, body.length - 1)) });
  };

  let position = 0;
  for (;;) {
    const start = skipSpace(text, position);
    const object = jsonObjectAt(text, start, lineAt);
    if (object === undefined) break;
    add('json', start, object);
    position = start + object.length;
  }
  // Kubernetes gives up on JSON in favour of YAML only up to the second document.
  const rest = skipSpace(text, position);
  if (chunks.length > 1 && rest < text.length) {
    const message = 'what starts here follows JSON objects but is not valid JSON; fix it, or put "---" between all';
    throw new ParseError(lineAt(rest), message);
  }

  for (const [start, end] of yamlRanges(text, position, lineAt)) {
    const from = text[start] === '\uFEFF' ? start + 1 : start;
    const body = text.slice(from, end);
    // Kubernetes ends the last line too, which shows in a block of text that comes last.
    if (/(?:^|\n)[ \t]*[^ \t\n#]/.test(body)) add('yaml', from, body.endsWith('\n') ? body : `${body}\n`);
  }
  return chunks;
}

function indexLines(text: string): LineAt {
  // A final line end starts no line, so a fault at the very end is on a line that the reader can find.
  const starts = [0, ...Array.from(text.matchAll(/\n(?!$)/g), ({ index }) => index + 1)];
  return (offset) => sortedLastIndex(starts, offset);
}

function skipSpace(text: string, from: number): number {
  return from + text.slice(from).search(/[^ \n\t]|$/);
}

function jsonObjectAt(text: string, start: number, lineAt: LineAt): string | undefined {
  if (text[start] !== '{') return undefined;
  let depth = 0;
  for (const { 0: token, index } of text.slice(start).matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"?|[{}[\]'#]/gs)) {
    // This is YAML, whose quotes and comments may hold brackets that must not be counted.
    if (token === "'" || token === '#') break;
    if (token === '{' || token === '[') depth += 1;
    if (token === '}' || token === ']') depth -= 1;
    if (depth > limits.maxDepth) throw overLimit('maxDepth', lineAt(start + index));
    if (depth === 0) return ifJson(text.slice(start, start + index + 1));
  }
  return undefined;
}

function ifJson(text: string): string | undefined {
  try {
    JSON.parse(text);
    return text;
  } catch {
    return undefined;
  }
}

function* yamlRanges(text: string, from: number, lineAt: LineAt): Generator<readonly [number, number]> {
  const separator = /(?<=^|\n)---([^\n]*)\n?/g;
  separator.lastIndex = from;
  let start = from;
  for (const match of text.matchAll(separator)) {
    const trailer = (match[1] ?? '').trim();
    if (trailer !== '' && !trailer.startsWith('#')) {
      const message = 'only a comment may follow the separator "---"; move the rest to the next line, or remove it';
      throw new ParseError(lineAt(match.index), message);
    }
    yield [start, match.index];
    start = match.index + match[0].length;
  }
  yield [start, text.length];
}
