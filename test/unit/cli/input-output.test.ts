import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { findFiles, readInput } from '../../../src/cli/common/files.js';
import { formatData } from '../../../src/cli/common/output.js';
import { visible } from '../../../src/cli/common/terminal.js';
import { decodeWithinLimit } from '../../../src/text/encoding.js';
import { folderWith } from '../../support/tuning-files.js';

function* endless() {
  for (;;) yield Buffer.alloc(65_536, 'a');
}

it('endless input is cut off, and refused by the name of the limit', async () => {
  expect(decodeWithinLimit(await readInput('-', Readable.from(endless())))).toMatchObject({
    findings: [{ message: expect.stringContaining('512 KiB') }],
  });
});

it.for(['1.1', '1.2'] as const)('YAML output means the same to a reader of version %s', (version) => {
  const data = { values: ['on', 'no', 'y', '010', '0o10', '1e3', '1_000', '12:30', '2024-01-01', '~', '', 'a\n b\n'] };
  expect(parse(formatData(data, 'yaml'), { version })).toEqual(data);
});

it('follows links in a folder, and finds each file once', () => {
  const root = folderWith({
    'in/a/x.yaml': '',
    'in/b.YML': '',
    'in/.git/c.yaml': '',
    'in/d.txt': '',
    'out/e.json': '',
  });
  const links = { 'a/up': '..', again: 'a', 'dead.yaml': 'nowhere', outside: '../out' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, 'in', name));
  const found = findFiles([join(root, 'in'), join(root, 'in/b.YML')]).map(({ path }) => relative(root, path));
  expect(found).toEqual(['in/a/x.yaml', 'in/b.YML', 'in/outside/e.json']);
});

it('escapes what a terminal would obey, hide or show as a space', () => {
  expect(visible('é 1\t2\n\x1b\u202e\u00a0')).toBe('é 1\\t2\\n\\u{1b}\\u{202e}\\u{a0}');
});
