import { readFileSync, writeFileSync } from 'node:fs';
import lodash from 'lodash';

const COLUMNS = 112;
const CELL = { width: 7.83, height: 17 };
const MARGIN = 20;

/** The first that matches a line gives its style. */
const STYLES: readonly (readonly [RegExp, string])[] = [
  [/^ *\$ /, 'fill="#79c0ff"'],
  [/^ *✓ /, 'fill="#56d364"'],
  [/^ *(Warning|error:|waiting:)/, 'fill="#e3b341"'],
  [/^\S/, 'fill="#ffffff" font-weight="bold"'],
];

/** Breaks a long line at spaces, and goes on under its last column. */
function wrap(line: string): string[] {
  if (line.length <= COLUMNS) return [line];
  const indent = /^.{0,40} {3}/.exec(line)?.[0].length ?? 0;
  const space = line.lastIndexOf(' ', COLUMNS);
  const end = space > indent ? space : COLUMNS;
  return [line.slice(0, end), ...wrap(' '.repeat(indent) + line.slice(end).trimStart())];
}

function draw(output: string): string {
  const rows = `$ hack/demo\n${output.trim()}`.split('\n').flatMap((line) => {
    const style = STYLES.find(([pattern]) => pattern.test(line))?.[1] ?? 'fill="#b1bac4"';
    return wrap(line).map((text) => ({ text, style }));
  });
  // Browsers collapse ordinary spaces, which would break the tables.
  const texts = rows.map(({ text, style }, row) => {
    const content = lodash.escape(text).replaceAll(' ', '\u00a0');
    return text && `<text x="${MARGIN}" y="${MARGIN + (row + 1) * CELL.height}" ${style}>${content}</text>\n`;
  });
  const width = Math.ceil(COLUMNS * CELL.width) + 2 * MARGIN;
  const height = (rows.length + 1) * CELL.height + 2 * MARGIN;
  const font = 'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="13"';
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" viewBox="0 0 ${width} ${height}" ${font}>
<title>The output of hack/demo</title>
<rect width="${width}" height="${height}" rx="8" fill="#0d1117"/>
${texts.join('')}</svg>
`;
}

const [, , path] = process.argv;
if (path === undefined) throw new Error('name the file to write; hack/demo-picture does');
writeFileSync(path, draw(readFileSync(0, 'utf8')));
