import { describe, expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { WriteHistory } from '../../../src/controller/cluster/write-history.js';
import type { Change } from '../../../src/plan/model.js';
import { FakeClock } from '../../support/fake-clock.js';
import { onlyChange, source } from '../plan/world.js';

const writeOf = (text: string) => onlyChange({ sources: [source('a', 'workers', text)] });
const write = writeOf(tunedText());
const edited = writeOf(tunedText({ value: 1 }));
const everyName = () => true;

function historyAfter(changes: readonly Change[]) {
  const clock = new FakeClock();
  const history = new WriteHistory(clock);
  for (const change of changes) history.attempted(change);
  return { clock, history };
}

const times = (count: number) => Array.from({ length: count }, () => write);

describe('a refused write', () => {
  const refused = () => {
    const both = historyAfter([]);
    both.history.refused(write, { severity: 'error', reason: 'TunedRefused', message: 'no' });
    return both;
  };

  it('is held, with no time to retry, until its content changes', () => {
    const { clock, history } = refused();
    clock.skip(86_400_000);
    expect(history.holdOn(write)).toEqual({ problem: expect.objectContaining({ reason: 'TunedRefused' }) });
    expect(history.holdOn(edited)).toBeUndefined();
  });

  it('is reported at its new line when only a comment moves it', () => {
    expect(refused().history.holdOn(writeOf(`# note\n${tunedText()}`))?.problem?.line).toBe(2);
  });

  it('is forgotten once its own pool no longer plans it', () => {
    const { history } = refused();
    history.keepRefusals(() => false, []);
    history.keepRefusals(everyName, [write]);
    expect(history.holdOn(write)).toBeDefined();
    history.keepRefusals(everyName, []);
    expect(history.holdOn(write)).toBeUndefined();
  });
});

describe('a repeated write', () => {
  it('is ordinary drift the first few times', () => {
    const { history } = historyAfter(times(5));
    expect([history.holdOn(write), history.fights(everyName)]).toEqual([undefined, []]);
  });

  it('is then reported, and waits longer each time, up to 30 s', () => {
    const { clock, history } = historyAfter(times(5));
    const waitsMs = times(20).map((change) => {
      history.attempted(change);
      const waitMs = history.holdOn(change)?.requeueAfterMs ?? 0;
      clock.skip(Math.ceil(waitMs));
      expect(history.holdOn(change)).toBeUndefined();
      return waitMs;
    });
    expect(waitsMs[0]).toBeLessThan(1000);
    expect(Math.min(...waitsMs.slice(-10))).toBeGreaterThanOrEqual(15_000);
    expect(Math.max(...waitsMs)).toBeLessThanOrEqual(30_000);
    expect(new Set(waitsMs.slice(-10)).size).toBeGreaterThan(1);
    expect(history.fights(everyName)).toMatchObject([{ problem: { reason: 'Contested', source: 'cp/a' } }]);
  });

  it('does not hold up an edit', () => {
    expect(historyAfter(times(20)).history.holdOn(edited)).toBeUndefined();
  });

  it('is no fight when the source itself goes back and forth', () => {
    expect(historyAfter(times(20).flatMap((one) => [one, edited])).history.fights(everyName)).toEqual([]);
  });

  it('is no longer a fight once it has stood for a minute', () => {
    const { clock, history } = historyAfter(times(20));
    clock.skip(60_000);
    expect(history.fights(everyName)).toEqual([]);
    history.attempted(write);
    expect(history.holdOn(write)).toBeUndefined();
  });

  it('is forgotten when thousands of other names follow it', () => {
    const others = times(2000).map((one, index) => ({ ...one, name: `other-${index}` }));
    expect(historyAfter([...times(20), ...others]).history.holdOn(write)).toBeUndefined();
  });
});
