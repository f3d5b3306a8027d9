import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { SourceParser } from '../../../src/controller/sources/parser.js';
import { readTuning, type TuningReading } from '../../../src/source/tuning.js';
import { FakeClock } from '../../support/fake-clock.js';

// The worker thread runs built code, so the integration tests cover it.
const text = tunedText();
const longText = `${text}#${'x'.repeat(100_000)}`;

/** Every parse seems to take 3 ms. */
class SlowClock extends FakeClock {
  override elapsedMs(): number {
    this.skip(3);
    return super.elapsedMs();
  }
}

it('a short text is read at once, and a long one is not', () => {
  const parser = new SourceParser(new FakeClock());
  expect(parser.now(text)).toEqual(readTuning(text));
  expect(parser.now(longText)).toBeUndefined();
});

it('a profile of 500 keys is read at once, and far less of dense YAML is not', () => {
  const parser = new SourceParser(new FakeClock());
  const keys = Array.from({ length: 500 }, (_, index) => `      net.ipv4.conf.eth${index}.rp_filter=2\n`).join('');
  expect(parser.now(text.replace('  recommend:', `${keys}$&`))?.state).toBe('read');
  for (const token of ['a,', '[]', '- a\n', '\n', '\r', '&a ', '"":'])
    expect(parser.now(token.repeat(8000 / token.length)), token).toBeUndefined();
});

it('one turn of the event loop parses only so much', async () => {
  const parser = new SourceParser(new SlowClock());
  expect([1, 2, 3].map((value) => parser.now(tunedText({ value }))?.state)).toEqual(['read', 'read', undefined]);
  await nextTurn();
  expect(parser.now(text)?.state).toBe('read');
});

it('a text that another source has, or that differs from its last only in a value, needs no parsing', () => {
  const parser = new SourceParser(new FakeClock());
  const reading = parser.now(text);
  expect(reading).toBeDefined();
  expect(parser.now(text)).toBe(reading);

  const edited = longText.replace('4096', '1');
  expect(parser.now(edited, { text: longText, reading: readTuning(longText) })).toEqual(readTuning(edited));
});

it('texts that wait are all read, in order, with other work in between', async () => {
  const parser = new SourceParser(new SlowClock());
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const seen: unknown[] = [];
  const note = (reading: TuningReading) => seen.push(reading.state === 'read' && reading.manifests[0]?.name);
  for (const name of names) parser.later(tunedText({ name }), () => true, note);
  setImmediate(() => seen.push('other work'));
  await parser.idle();
  expect(seen.filter((one) => one !== 'other work')).toEqual(names);
  expect(seen.slice(0, -1)).toContain('other work');
});

it('a text that is no longer wanted is not reported', async () => {
  const parser = new SourceParser(new FakeClock());
  const readings: TuningReading[] = [];
  const note = (reading: TuningReading) => readings.push(reading);
  let wanted = true;
  parser.later(text, () => wanted, note);
  wanted = false;
  parser.later(longText, () => wanted, note);
  await parser.idle();
  expect(readings).toEqual([]);
});
