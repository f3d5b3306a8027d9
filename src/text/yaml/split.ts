import { error, Refusal } from '../findings.js';
import { limits, tooDeep, tooManyDocuments } from '../limits.js';
import type { LineAt } from '../lines.js';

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
export function splitDocuments(text: string, lineAt: LineAt): readonly Chunk[] {
  const chunks: Chunk[] = [];
  const add = (format: Chunk['format'], start: number, body: string): void => {
    if (chunks.length === limits.maxDocuments) throw new Refusal(tooManyDocuments(lineAt(start)));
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
    throw new Refusal(error('InvalidSyntax', lineAt(rest), message));
  }

  for (const [start, end] of yamlRanges(text, position, lineAt)) {
    const from = text[start] === '\uFEFF' ? start + 1 : start;
    const body = text.slice(from, end);
    // Kubernetes ends the last line too, which shows in a block of text that comes last.
    if (/(?:^|\n)[ \t]*[^ \t\n#]/.test(body)) add('yaml', from, body.endsWith('\n') ? body : `${body}\n`);
  }
  return chunks;
}

function skipSpace(text: string, from: number): number {
  let position = from;
  while (text[position] === ' ' || text[position] === '\n' || text[position] === '\t') position += 1;
  return position;
}

function jsonObjectAt(text: string, start: number, lineAt: LineAt): string | undefined {
  if (text[start] !== '{') return undefined;
  let depth = 0;
  let inString = false;
  for (let position = start; position < text.length; position += 1) {
    const character = text.charAt(position);
    if (inString) {
      if (character === '\\') position += 1;
      else if (character === '"') inString = false;
    } else if (character === '"') {
      inString = true;
    } else if (character === '{' || character === '[') {
      depth += 1;
      if (depth > limits.maxDepth) throw new Refusal(tooDeep(lineAt(position)));
    } else if (character === '}' || character === ']') {
      depth -= 1;
      if (depth === 0) return ifJson(text.slice(start, position + 1));
    } else if (character === "'" || character === '#') {
      // This is YAML, whose quotes and comments may hold brackets that must not be counted.
      return undefined;
    }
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
      throw new Refusal(error('InvalidSyntax', lineAt(match.index), message));
    }
    yield [start, match.index];
    start = match.index + match[0].length;
  }
  yield [start, text.length];
}
