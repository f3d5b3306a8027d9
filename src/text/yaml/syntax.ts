import { Composer, type CST, type ErrorCode, type ParsedNode, Parser } from 'yaml';
import { codePointOf, error, excerpt, Refusal } from '../findings.js';
import { limits, tooDeep } from '../limits.js';
import { lexemesOf } from './lexemes.js';
import type { Chunk } from './split.js';

type Place = number | readonly [number, ...number[]] | { readonly offset: number };

/** One document's syntax tree, with every scalar still text and no alias resolved. Refuses at the first fault. */
export function parseChunk(chunk: Chunk): ParsedNode | null {
  if (chunk.format === 'yaml') {
    checkCharacters(chunk);
    checkJsonPreamble(chunk);
  }
  const composer = new Composer({ schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false });
  // Left alone, the composer goes on and builds an Error for each fault, which takes seconds over a text full of them.
  // It also catches what is thrown and reports that as a fault, hence `first`.
  let first: Refusal | undefined;
  const onError = (place: Place, code: ErrorCode, message: string, isWarning?: boolean): void => {
    if (isWarning === true || message.startsWith('Comments must be separated')) return;
    first ??= syntaxFault(chunk, offsetOf(place), code, message);
    throw first;
  };
  Object.assign(composer, { onError });

  const [document] = composer.compose(tokensOf(chunk));
  const fault = document?.errors[0];
  if (fault !== undefined) throw syntaxFault(chunk, fault.pos[0], fault.code, fault.message);
  return document?.contents ?? null;
}

function offsetOf(place: Place): number {
  if (typeof place === 'number') return place;
  return 'offset' in place ? place.offset : place[0];
}

function checkCharacters({ text, lineAt }: Chunk): void {
  const found = /[^\t\n -~\u0085\u00A0-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u.exec(text);
  if (found === null) return;
  const message = `YAML does not allow the invisible character ${codePointOf(found[0])}; remove it`;
  throw new Refusal(error('InvalidEncoding', lineAt(found.index), message));
}

/** Such a line turns the JSON below it into plain text, and the parser would blame its last bracket. */
function checkJsonPreamble({ text, lineAt }: Chunk): void {
  const start = text.search(/\S/);
  if (!/^(?:```|\/\/)[^\n]*\n\s*\{/.test(text.slice(start))) return;
  const message = explainLine(text.slice(start, start + 3)) ?? 'JSON has no comments; remove this line';
  throw new Refusal(error('InvalidSyntax', lineAt(start), message));
}

function* tokensOf(chunk: Chunk): Generator<CST.Token> {
  let documents = 0;
  for (const token of parseWithinDepth(chunk)) {
    if (token.type === 'error') throw syntaxFault(chunk, token.offset, 'UNEXPECTED_TOKEN', token.message);
    if (token.type === 'directive') throw syntaxFault(chunk, token.offset, 'BAD_DIRECTIVE', '');
    if (token.type === 'document') documents += 1;
    // Kubernetes would drop a document after "..." without a word, and its tuning would be pruned.
    if (documents > 1) throw syntaxFault(chunk, token.offset, 'MULTIPLE_DOCS', '');
    yield token;
  }
}

/** Stops runaway nesting before anything recurses over it. The exact depth is judged on the finished tree. */
function* parseWithinDepth(chunk: Chunk): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of lexemesOf(chunk)) {
    yield* parser.next(lexeme);
    // The stack also holds the document and the current scalar.
    if (parser.stack.length > limits.maxDepth + 2) {
      throw new Refusal(tooDeep(chunk.lineAt(parser.stack.at(-1)?.offset ?? 0)));
    }
  }
  yield* parser.end();
}

function syntaxFault({ text, lineAt }: Chunk, offset: number, code: ErrorCode, message: string): Refusal {
  const at = Math.min(offset, text.length - 1);
  const start = at === 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1;
  const line = text.slice(start, text.indexOf('\n', at) + 1 || undefined);
  return new Refusal(error('InvalidSyntax', lineAt(at), explainLine(line) ?? explainCode(code, message)));
}

/** Slips that the parser reports in many different ways. */
function explainLine(line: string): string | undefined {
  if (/^ *\t/.test(line)) return 'this line is indented with a tab; use spaces';
  if (/^ *\p{Zs}(?<! )/u.test(line)) return 'this line is indented with a non-breaking or wide space; use plain spaces';
  if (/^[^:]*:\p{Zs}(?<! )/u.test(line)) return 'a non-breaking or wide space follows the ":"; use a plain space';
  if (/^(?:<{7}|={7}|>{7})/.test(line)) return 'this line is a merge conflict marker; resolve the conflict';
  if (line.startsWith('```')) return 'this line is a Markdown code fence; remove it';
  return undefined;
}

function explainCode(code: ErrorCode, message: string): string {
  switch (code) {
    case 'TAB_AS_INDENT':
      return 'a tab is used as indentation; use spaces';
    case 'BAD_INDENT':
      return 'this line does not line up with the lines around it; correct its indentation';
    case 'BLOCK_AS_IMPLICIT_KEY':
      return 'a value here runs into another "key:"; check the indentation of the next line, and quote a value that holds ": "';
    case 'MULTILINE_IMPLICIT_KEY':
      return 'this line is not "key: value"; add the missing ": ", or indent it if it belongs to the text above';
    case 'BLOCK_IN_FLOW':
      return 'entries in brackets need commas between them and no "- "; add the comma, or drop the brackets';
    case 'BAD_DQ_ESCAPE':
      return 'a backslash in double quotes starts an unknown escape; write "\\\\", or use single quotes';
    case 'BAD_SCALAR_START':
      return 'a value starts with a character that YAML reserves; put the value in quotes';
    case 'BAD_DIRECTIVE':
      return 'Kubernetes does not read directives such as "%YAML"; remove this line';
    case 'MULTIPLE_DOCS':
      return 'another document starts here without a separator; put a "---" line before it';
    default:
      return message.startsWith('Implicit map keys need')
        ? explainCode('MULTILINE_IMPLICIT_KEY', message)
        : `this is not valid YAML or JSON (${excerpt(message, 100)}); check the indentation, quotes and commas here and just above`;
  }
}
