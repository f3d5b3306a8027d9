import { Composer, type CST, type ErrorCode, type ParsedNode, Parser } from 'yaml';
import { codePointOf, excerpt, ParseError } from '../findings.js';
import { limits, overLimit } from '../limits.js';
import { eachLexeme } from './lexemes.js';
import type { Chunk } from './split.js';

type Position = number | readonly [number, ...number[]] | { readonly offset: number };

const notAnEntry = 'this line is not "key: value"; add the missing ": ", or indent it if it belongs to the text above';
const explanations: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'a tab is used as indentation; use spaces',
  BAD_INDENT: 'this line does not line up with the lines around it; correct its indentation',
  BLOCK_AS_IMPLICIT_KEY:
    'a value here runs into another "key:"; check the indentation of the next line, and quote a value that holds ": "',
  MULTILINE_IMPLICIT_KEY: notAnEntry,
  BLOCK_IN_FLOW: 'entries in brackets need commas between them and no "- "; add the comma, or drop the brackets',
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an unknown escape; write "\\\\", or use single quotes',
  BAD_SCALAR_START: 'a value starts with a character that YAML reserves; put the value in quotes',
  MULTIPLE_DOCS: 'another document starts here without a separator; put a "---" line before it',
};

/**
 * One document's syntax tree, with every scalar still text and no alias resolved. It refuses at the first fault: the
 * package's own `parse` goes on, and takes quadratic time over many faults or keys.
 */
export function parseChunk(chunk: Chunk): ParsedNode | null {
  if (chunk.format === 'yaml') {
    checkCharacters(chunk);
    checkJsonPreamble(chunk);
  }
  const composer = new Composer({ schema: 'failsafe', resolveKnownTags: false, logLevel: 'error', uniqueKeys: false });
  // The composer catches what this throws, and reports that as another fault.
  let first: ParseError | undefined;
  const onError = (at: Position, code: ErrorCode, message: string, isWarning?: boolean): void => {
    // Go's readers take a comment right after a value.
    if (isWarning === true || message.startsWith('Comments must be separated')) return;
    first ??= explained(chunk, at, code, message);
    throw first;
  };
  Object.assign(composer, { onError });
  let documents = 0;
  eachToken(chunk, (token) => {
    if (token.type === 'error') throw explained(chunk, token, 'UNEXPECTED_TOKEN', token.message);
    // Kubernetes would drop a document after "..." without a word, and its tuning would be pruned.
    if (token.type === 'document' && ++documents > 1) throw explained(chunk, token, 'MULTIPLE_DOCS', '');
    // It yields nothing before a second document.
    composer.next(token).next();
  });
  const [document] = composer.end(true, 0);
  for (const { pos, code, message } of document?.errors ?? []) onError(pos, code, message);
  return document?.contents ?? null;
}

/** Stops runaway nesting before anything recurses over it. The exact depth is checked on the finished tree. */
function eachToken(chunk: Chunk, take: (token: CST.Token) => void): void {
  const parser = new Parser();
  eachLexeme(chunk, (lexeme) => {
    for (const token of parser.next(lexeme)) take(token);
    // The stack also holds the document and the current scalar.
    if (parser.stack.length > limits.maxDepth + 2)
      throw overLimit('maxDepth', chunk.lineAt(parser.stack.at(-1)?.offset ?? 0));
  });
  for (const token of parser.end()) take(token);
}

function checkCharacters({ text, lineAt }: Chunk): void {
  const found = /[^\t\n -~\u0085\u00A0-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u.exec(text);
  if (found === null) return;
  const message = `YAML does not allow the invisible character ${codePointOf(found[0])}; remove it`;
  throw new ParseError(lineAt(found.index), message, 'InvalidEncoding');
}

/** Such a line turns the JSON below it into plain text, and the parser would blame its last bracket. */
function checkJsonPreamble({ text, lineAt }: Chunk): void {
  const start = text.search(/\S/);
  if (!/^(?:```|\/\/)[^\n]*\n\s*\{/.test(text.slice(start))) return;
  const message = explainLine(text.slice(start, start + 3)) ?? 'JSON has no comments; remove this line';
  throw new ParseError(lineAt(start), message);
}

function explained({ text, lineAt }: Chunk, position: Position, code: ErrorCode, message: string): ParseError {
  const offset = typeof position === 'number' ? position : 'offset' in position ? position.offset : position[0];
  const at = Math.min(offset, text.length - 1);
  const start = at === 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1;
  const line = text.slice(start, text.indexOf('\n', at) + 1 || undefined);
  const general = message.startsWith('Implicit map keys need')
    ? notAnEntry
    : `this is not valid YAML or JSON (${excerpt(message, 100)}); check the indentation, quotes and commas here and just above`;
  return new ParseError(lineAt(at), explainLine(line) ?? explanations[code] ?? general);
}

/** Slips that the parser reports in many different ways. The answer never quotes the line. */
export function explainLine(line: string): string | undefined {
  if (/^ *\t/.test(line)) return 'this line is indented with a tab; use spaces';
  if (/^ *\p{Zs}(?<! )/u.test(line)) return 'this line is indented with a non-breaking or wide space; use plain spaces';
  if (/^[^:]*:\p{Zs}(?<! )/u.test(line)) return 'a non-breaking or wide space follows the ":"; use a plain space';
  if (/^(?:[^:]*:)? *[“”]/.test(line)) return 'this line has curly quotes, which quote nothing; use straight ones';
  if (/^ *[–—] /.test(line)) return 'this line starts with a long dash, which starts no list item; write "-"';
  if (/^(?:<{7}|={7}|>{7})/.test(line)) return 'this line is a merge conflict marker; resolve the conflict';
  if (line.startsWith('```')) return 'this line is a Markdown code fence; remove it';
  return undefined;
}
