import { stripVTControlCharacters } from 'node:util';
import sumBy from 'lodash/sumBy.js';

type Terminal = Partial<Pick<NodeJS.WriteStream, 'columns' | 'rows'>>;

/** What takes back the text that was written last, and leaves what is above it. */
export function erasing(text: string, { columns, rows }: Terminal): string {
  const lines = stripVTControlCharacters(text).split('\n').slice(0, -1);
  const height = sumBy(lines, ({ length }) => Math.max(1, Math.ceil(length / (columns || Infinity))));
  // The cursor cannot reach what has scrolled away.
  return height < (rows || Infinity) ? `\r\x1b[${height}A\x1b[J` : '\x1b[H\x1b[2J';
}
