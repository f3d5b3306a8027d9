import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { readInput } from '../../../src/cli/common/input.js';
import { formatData } from '../../../src/cli/common/output.js';
import { decodeWithinLimit } from '../../../src/text/encoding.js';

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
