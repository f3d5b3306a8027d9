import { CST, Lexer } from 'yaml';
import { ParseError } from '../findings.js';
import { limits, overLimit } from '../limits.js';
import type { Chunk } from './split.js';

interface Lexeme {
  readonly type: CST.TokenType | 'text' | null;
  readonly source: string;
  readonly offset: number;
}

type Take<T> = (item: T) => void;

/** The lexer's markers, which stand for no text. */
function isMarker(type: Lexeme['type']): boolean {
  return type === 'doc-mode' || type === 'scalar' || type === 'flow-error-end';
}

function isOpener({ type }: Lexeme): boolean {
  return type === 'flow-map-start' || type === 'flow-seq-start';
}

function isQuoted({ type }: Lexeme): boolean {
  return type === 'single-quoted-scalar' || type === 'double-quoted-scalar';
}

/**
 * Hands over a document's lexemes for the parser. An unclosed bracket or quote is refused on the line that opens it.
 * The steps call each other, because a chain of generators would take as long as the parsing itself.
 */
export function eachLexeme(chunk: Chunk, take: Take<string>): void {
  const open: Lexeme[] = [];
  // Held back until the brackets close, or the parser would trip over some later line first.
  const held: Lexeme[] = [];
  const release = ({ type, source }: Lexeme): void =>
    type === 'double-quoted-scalar' ? withoutEscapedApostrophes(source, take) : take(source);
  const check = (lexeme: Lexeme): void => {
    if (lexeme.type === 'directive-line') {
      const message = 'Kubernetes does not read directives such as "%YAML"; remove this line';
      throw new ParseError(chunk.lineAt(lexeme.offset), message);
    }
    if (isQuoted(lexeme)) checkQuote(lexeme, chunk);
    else trackBrackets(lexeme, open, chunk);
    if (open.length > 0) return void held.push(lexeme);
    drain(held, release);
    release(lexeme);
  };
  lexLeniently(chunk.text, joiningBlankLines(check));
  const unclosed = open.at(-1);
  if (unclosed !== undefined) throw notClosed(unclosed, chunk);
}

function drain(lexemes: Lexeme[], take: Take<Lexeme>): void {
  if (lexemes.length > 0) for (const lexeme of lexemes.splice(0)) take(lexeme);
}

/** Kubernetes knows the escape `\'` and YAML does not. Spaces after the value keep later offsets true. */
function withoutEscapedApostrophes(source: string, take: Take<string>): void {
  const plain = source.replace(/\\./g, (escape) => (escape === "\\'" ? "'" : escape));
  take(plain);
  if (plain.length < source.length) take(' '.repeat(source.length - plain.length));
}

/**
 * Kubernetes lets the later lines of a bracketed or quoted value have any indentation, and YAML 1.2 does not.
 * A new lexer knows of no indentation to demand, so one takes over at the start of each such value.
 */
function lexLeniently(text: string, take: Take<Lexeme>): void {
  for (let start: number | undefined = 0; start !== undefined; ) start = lexToNextValue(text, start, take);
}

function lexToNextValue(text: string, start: number, take: Take<Lexeme>): number | undefined {
  let offset = start;
  let depth = 0;
  let type: Lexeme['type'] = null;
  for (const source of new Lexer().lex(text.slice(start))) {
    type = type === 'scalar' ? 'text' : CST.tokenType(source);
    if (type === 'doc-mode' && start > 0 && offset === start) continue;
    const lexeme: Lexeme = { type, source, offset };
    const mayContinue = isOpener(lexeme) || (isQuoted(lexeme) && text[offset + source.length] === '\n');
    if (mayContinue && depth === 0 && offset > start) return offset;
    if (isOpener(lexeme)) depth += 1;
    else if (type === 'flow-map-end' || type === 'flow-seq-end') depth -= 1;
    if (!isMarker(type)) offset += source.length;
    take(lexeme);
  }
  return undefined;
}

/**
 * The parser takes quadratic time over a run of blank and comment lines. Each run becomes one line of
 * spaces of the same length, which keeps every offset true.
 */
function joiningBlankLines(take: Take<Lexeme>): Take<Lexeme> {
  let lineStart: number | undefined;
  let lastEnd: Lexeme | undefined;
  let indent: Lexeme[] = [];
  return (lexeme) => {
    if (lineStart !== undefined && (lexeme.type === 'space' || lexeme.type === 'comment')) {
      indent.push(lexeme);
    } else if (lineStart !== undefined && lexeme.type === 'newline') {
      lastEnd = lexeme;
      indent = [];
    } else {
      if (lineStart !== undefined && lastEnd !== undefined) {
        const length = lastEnd.offset - lineStart;
        if (length > 0) take({ type: 'space', source: ' '.repeat(length), offset: lineStart });
        take(lastEnd);
      }
      drain(indent, take);
      take(lexeme);
      lineStart = lexeme.type === 'newline' ? lexeme.offset + 1 : undefined;
      lastEnd = undefined;
    }
  };
}

function trackBrackets(lexeme: Lexeme, open: Lexeme[], chunk: Chunk): void {
  if (isOpener(lexeme)) {
    if (open.push(lexeme) > limits.maxDepth) throw overLimit('maxDepth', chunk.lineAt(lexeme.offset));
  } else if (lexeme.type === 'flow-map-end' || lexeme.type === 'flow-seq-end') {
    const opener = open.pop();
    if (opener === undefined) {
      const message = `this "${lexeme.source}" closes nothing; remove it, or put the value in quotes`;
      throw new ParseError(chunk.lineAt(lexeme.offset), message);
    }
    if (closerOf(opener) !== lexeme.source) throw notClosed(opener, chunk);
  }
}

function closerOf(opener: Lexeme): string {
  return opener.source === '[' ? ']' : '}';
}

function notClosed(opener: Lexeme, chunk: Chunk): ParseError {
  const message = `the "${opener.source}" on this line is never closed; add "${closerOf(opener)}", or put the value in quotes`;
  return new ParseError(chunk.lineAt(opener.offset), message);
}

/** An unclosed quote runs to the end of the text, or up to the quote that opens some later value. */
function checkQuote({ source, offset }: Lexeme, chunk: Chunk): void {
  if (!source.includes('\n')) return;
  const next = chunk.text.charAt(offset + source.length);
  if (next !== '' && ' \t\n#,]}'.includes(next)) return;
  const message = `the quote on this line is never closed; add ${source.charAt(0)} at the end of the value`;
  throw new ParseError(chunk.lineAt(offset), message);
}
