import type { ParsedNode } from 'yaml';
import { codePointOf, excerpt, ParseError } from '../findings.js';
import { limits, overLimit } from '../limits.js';
import { lexemesOf } from './lexemes.js';
import { composeDocument, YamlFault } from './plain.js';
import type { Chunk } from './split.js';

const notAnEntry = 'this line is not "key: value"; add the missing ": ", or indent it if it belongs to the text above';
const explanations: Partial<Record<YamlFault['code'], string>> = {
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

/** One document's syntax tree, with every scalar still text and no alias resolved. Refuses at the first fault. */
export function parseChunk(chunk: Chunk): ParsedNode | null {
  if (chunk.format === 'yaml') {
    checkCharacters(chunk);
    checkJsonPreamble(chunk);
  }
  try {
    // The exact depth is checked on the finished tree.
    return composeDocument(lexemesOf(chunk), { schema: 'failsafe', resolveKnownTags: false }, limits.maxDepth).contents;
  } catch (error) {
    throw error instanceof YamlFault ? explained(error, chunk) : error;
  }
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

function explained({ code, offset, message }: YamlFault, { text, lineAt }: Chunk): ParseError {
  if (code === 'TOO_DEEP') return overLimit('maxDepth', lineAt(offset));
  const at = Math.min(offset, text.length - 1);
  const start = at === 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1;
  const line = text.slice(start, text.indexOf('\n', at) + 1 || undefined);
  const general = message.startsWith('Implicit map keys need')
    ? notAnEntry
    : `this is not valid YAML or JSON (${excerpt(message, 100)}); check the indentation, quotes and commas here and just above`;
  return new ParseError(lineAt(at), explainLine(line) ?? explanations[code] ?? general);
}

/** Slips that the parser reports in many different ways. */
function explainLine(line: string): string | undefined {
  if (/^ *\t/.test(line)) return 'this line is indented with a tab; use spaces';
  if (/^ *\p{Zs}(?<! )/u.test(line)) return 'this line is indented with a non-breaking or wide space; use plain spaces';
  if (/^[^:]*:\p{Zs}(?<! )/u.test(line)) return 'a non-breaking or wide space follows the ":"; use a plain space';
  if (/^(?:[^:]*:)? *[“”]/.test(line)) return 'this line has curly quotes, which quote nothing; use straight ones';
  if (/^ *[–—] /.test(line)) return 'this line starts with a long dash, which starts no list item; write "-"';
  if (/^(?:<{7}|={7}|>{7})/.test(line)) return 'this line is a merge conflict marker; resolve the conflict';
  if (line.startsWith('```')) return 'this line is a Markdown code fence; remove it';
  return undefined;
}
