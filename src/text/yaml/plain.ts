/** The package's own `parse` goes on after a fault, and takes quadratic time over many faults or keys. These stop at the first. */
import {
  Composer,
  type CST,
  type Document,
  type DocumentOptions,
  type ErrorCode,
  isScalar,
  Lexer,
  Parser,
  type SchemaOptions,
  visit,
} from 'yaml';

/** A fault has only a code and a line, because the parser's own messages quote the text, which may be secret. */
export type PlainYaml =
  | { readonly state: 'read'; readonly document: Document }
  | { readonly state: 'invalid'; readonly code: string; readonly line: number };

type Options = DocumentOptions & SchemaOptions;
type Place = number | readonly [number, ...number[]] | { readonly offset: number };

const maxPlainDepth = 200;
/** Each costs a search of the document. */
const maxAliases = 1000;

export class YamlFault extends Error {
  readonly code: ErrorCode | 'TOO_DEEP' | 'TOO_MANY_ALIASES';
  readonly offset: number;

  constructor(code: YamlFault['code'], place: Place = 0, message = '') {
    super(message);
    this.code = code;
    this.offset = typeof place === 'number' ? place : 'offset' in place ? place.offset : place[0];
  }
}

/** One document, as the package reads it and not as Kubernetes does. */
export function parsePlainYaml(
  text: string,
  { uniqueKeys, ...options }: Options & { readonly uniqueKeys: boolean },
): PlainYaml {
  try {
    const document = composeDocument(new Lexer().lex(text), options, maxPlainDepth);
    check(document, uniqueKeys);
    return { state: 'read', document };
  } catch (error) {
    if (!(error instanceof YamlFault)) throw error;
    return { state: 'invalid', code: error.code, line: text.slice(0, error.offset).split('\n').length };
  }
}

/** The one document that the lexemes hold, with any repeated keys. It throws a `YamlFault`. */
export function composeDocument(lexemes: Iterable<string>, options: Options, maxDepth: number): Document.Parsed {
  const composer = new Composer({ ...options, logLevel: 'error', uniqueKeys: false });
  // The composer catches what this throws, and reports that as another fault.
  let first: YamlFault | undefined;
  const onError = (place: Place, code: ErrorCode, message: string, isWarning?: boolean): void => {
    // Go's readers take a comment right after a value.
    if (isWarning === true || message.startsWith('Comments must be separated')) return;
    first ??= new YamlFault(code, place, message);
    throw first;
  };
  Object.assign(composer, { onError });
  const [document] = composer.compose(ofOneDocument(tokensOf(lexemes, maxDepth)), true, 0);
  const fault = document?.errors[0];
  if (document === undefined || fault) throw new YamlFault(fault?.code ?? 'IMPOSSIBLE', fault?.pos, fault?.message);
  return document;
}

function* ofOneDocument(tokens: Iterable<CST.Token>): Generator<CST.Token> {
  let documents = 0;
  for (const token of tokens) {
    if (token.type === 'error') throw new YamlFault('UNEXPECTED_TOKEN', token, token.message);
    // Kubernetes would drop a document after "..." without a word, and its tuning would be pruned.
    if (token.type === 'document' && ++documents > 1) throw new YamlFault('MULTIPLE_DOCS', token);
    yield token;
  }
}

/** Stops runaway nesting before anything recurses over it. */
function* tokensOf(lexemes: Iterable<string>, maxDepth: number): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of lexemes) {
    yield* parser.next(lexeme);
    // The stack also holds the document and the current scalar.
    if (parser.stack.length > maxDepth + 2) throw new YamlFault('TOO_DEEP', parser.stack.at(-1));
  }
  yield* parser.end();
}

function check(document: Document, uniqueKeys: boolean): void {
  let aliases = 0;
  visit(document, {
    Alias(_, { range }) {
      if (++aliases > maxAliases) throw new YamlFault('TOO_MANY_ALIASES', range?.[0]);
    },
    Map(_, { items }) {
      if (!uniqueKeys) return;
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) throw new YamlFault('DUPLICATE_KEY', key.range?.[0]);
        seen.add(key.value);
      }
    },
  });
}
