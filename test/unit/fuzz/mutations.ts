import * as fc from 'fast-check';
import { parseDocument, visit } from 'yaml';

export const seed = Number(process.env.SEED ?? 1);
/** How many times the usual number of inputs to try. */
export const scale = Number(process.env.FUZZ_SCALE ?? 1);

/** What means something in one of our formats, or to JavaScript. */
const marks = [
  ...' \t\n\r\0\\"\'`[]{}()<>*?!&|^#;:=,.-+/@%$_01a\u00a0\u2028\ufeff\ud800'.split(''),
  ...'${|${f:|\\\n|\r\n|\n---\n|\n  |- |: |? |<<: |&a |*a|!!binary |!!set '.split('|'),
  ...'0x|1e999|__proto__|constructor|null|\n# BEGIN tunebridge\n|\n# END tunebridge\n'.split('|'),
  '9'.repeat(400),
];
const mark = fc.constantFrom(...marks);
const place = fc.noBias(fc.nat(2 ** 20));

type Mutation = (text: string) => string;

function atPiece(separator: RegExp): fc.Arbitrary<Mutation> {
  const kind = fc.constantFrom('drop', 'copy', 'replace', 'insert', 'cut');
  return fc.tuple(kind, place, place, mark).map(([how, at, from, word]) => (text) => {
    const pieces = text.split(separator);
    const index = at % pieces.length;
    const removed = { drop: 1, copy: 0, replace: 1, insert: 0, cut: Infinity }[how];
    const added = { drop: '', copy: pieces[from % pieces.length] ?? '', replace: word, insert: word, cut: '' }[how];
    return pieces.toSpliced(index, removed, added).join('');
  });
}

/** Gives one key or value of a YAML or JSON text another type, and keeps the syntax sound. */
const atNode: fc.Arbitrary<Mutation> = fc
  .tuple(
    place,
    fc.oneof(mark, fc.constantFrom(null, true, -1, 2 ** 53, 0.5, [], [null], {}), fc.jsonValue({ maxDepth: 2 })),
  )
  .map(([at, value]) => (text) => {
    const ranges: (readonly number[])[] = [];
    visit(parseDocument(text), { Node: (_, { range }) => void ranges.push(range ?? []) });
    const [start = 0, end = 0] = ranges[at % ranges.length] ?? [];
    return text.slice(0, start) + JSON.stringify(value) + (text[end - 1] === '\n' ? '\n' : '') + text.slice(end);
  });

/** Mostly a valid text with a few slips in its characters, words, lines or values; sometimes noise. */
export function damaged(valid: string): fc.Arbitrary<string> {
  const mutation = fc.oneof(atPiece(/(?:)/), atPiece(/\b/), atPiece(/(?<=\n)/), atNode);
  const slips = fc
    .array(mutation, { minLength: 1, maxLength: 3 })
    .map((all) => all.reduce((text, slip) => slip(text), valid));
  return fc.oneof({ arbitrary: slips, weight: 8 }, fc.string({ unit: mark }), fc.string({ unit: 'binary' }));
}

/** A text with one part repeated to a length. A `№` in the part becomes a count, so that the repeats differ. */
export interface Swelling {
  readonly before: string;
  readonly part: string;
  readonly after: string;
  readonly length: number;
}

export function swollen({ before, part, after, length }: Swelling): string {
  const room = length - before.length - after.length;
  if (!part.includes('№')) return before + part.repeat(Math.max(0, room / part.length)) + after;
  let middle = '';
  for (let count = 0; ; count++) {
    const next = part.replaceAll('№', String(count));
    if (middle.length + next.length > room) return before + middle + after;
    middle += next;
  }
}

/** At the limit, or just past it. */
export function swellings(valid: string, maxLength: number): fc.Arbitrary<Swelling> {
  const words = valid.split(/\b/);
  const lines = valid.split(/(?<=\n)/);
  const repeating = (pieces: readonly string[], part: (piece: string) => fc.Arbitrary<string>) =>
    fc.nat(pieces.length - 1).chain((at) =>
      fc.record({
        before: fc.constant(pieces.slice(0, at).join('')),
        part: part(pieces[at] ?? ' '),
        after: fc.constantFrom('', '!').map((spoiler) => spoiler + pieces.slice(at).join('')),
        length: fc.constantFrom(maxLength, maxLength, maxLength, maxLength + 500),
      }),
    );
  return fc.oneof(
    repeating(words, () => fc.string({ unit: mark, minLength: 1, maxLength: 2 })),
    repeating(words, (word) => fc.constantFrom(word, `${word}1`, ' ', 'a', '1')),
    repeating(lines, (line) => fc.constantFrom(line, line.replace(/\w\b/, '$&№'))),
  );
}
