import sortedLastIndex from 'lodash/sortedLastIndex.js';

/** The line, counted from 1, of an offset in some text. */
export type LineAt = (offset: number) => number;

export function withUnixLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

export function indexLines(text: string): LineAt {
  const starts = [0];
  // A final line end starts no line, so a fault at the very end is on a line that the reader can find.
  for (let end = text.indexOf('\n'); end !== -1 && end < text.length - 1; end = text.indexOf('\n', end + 1)) {
    starts.push(end + 1);
  }
  return (offset) => sortedLastIndex(starts, offset);
}
