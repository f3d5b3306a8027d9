import {
  Composer,
  type CST,
  type Document,
  type DocumentOptions,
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

type Place = number | readonly [number, ...number[]] | { readonly offset: number };

const maxDepth = 200;
/** Each costs a search of the document. */
const maxAliases = 1000;

class Fault extends Error {
  readonly offset: number;

  constructor(code: string, offset: number) {
    super(code);
    this.offset = offset;
  }
}

/** One document. The package's own `parse` goes on after a fault, and takes quadratic time over many faults or keys. */
export function parsePlainYaml(
  text: string,
  { uniqueKeys, ...options }: DocumentOptions & SchemaOptions & { readonly uniqueKeys: boolean },
): PlainYaml {
  const composer = new Composer({ ...options, logLevel: 'error', uniqueKeys: false });
  // The composer catches what this throws, and reports that as another fault.
  let first: Fault | undefined;
  const onError = (place: Place, code: string, _message: string, isWarning?: boolean): void => {
    if (isWarning === true) return;
    first ??= new Fault(code, typeof place === 'number' ? place : 'offset' in place ? place.offset : place[0]);
    throw first;
  };
  Object.assign(composer, { onError });
  try {
    const [document, extra] = composer.compose(tokensOf(text), true, text.length);
    if (document === undefined || extra !== undefined) throw new Fault('MULTIPLE_DOCS', extra?.range[0] ?? 0);
    const [error] = document.errors;
    if (error !== undefined) throw new Fault(error.code, error.pos[0]);
    check(document, uniqueKeys);
    return { state: 'read', document };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return { state: 'invalid', code: error.message, line: text.slice(0, error.offset).split('\n').length };
  }
}

function* tokensOf(text: string): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === 'error') throw new Fault('UNEXPECTED_TOKEN', token.offset);
      yield token;
    }
    if (parser.stack.length > maxDepth) throw new Fault('TOO_DEEP', parser.offset);
  }
  yield* parser.end();
}

function check(document: Document, uniqueKeys: boolean): void {
  let aliases = 0;
  visit(document, {
    Alias(_, { range }) {
      if (++aliases > maxAliases) throw new Fault('TOO_MANY_ALIASES', range?.[0] ?? 0);
    },
    Map(_, { items }) {
      if (!uniqueKeys) return;
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) throw new Fault('DUPLICATE_KEY', key.range?.[0] ?? 0);
        seen.add(key.value);
      }
    },
  });
}
