/**
 * A bound such as `>N` would be met by what we wrote before it, and keep that. So a new one is held against the original,
 * once, and an old node ends as a new one would.
 */
import { viewOf } from '../../host/view.js';
import { parseSysctlValue } from '../../tuned/sysctl/parse-value.js';
import type { PassContext, ValueReading } from './pass-context.js';
import { starvationOn } from './starvation.js';
import { correctionFor } from './values.js';

/** Gives each such bound the value that stands in for it. */
export function rebased(readings: readonly ValueReading[], pass: PassContext): ValueReading[] {
  return readings.map((reading) => {
    const { id, value: bound, found } = reading;
    const value = parseSysctlValue(bound).operator === '' ? undefined : standInFor(reading, readings, pass);
    // The bound is met as things stand, so it is no reason for a value that the node could not bear, or would refuse.
    const isZeroed = value === '0' && pass.backend.partnerOf?.(id) !== undefined;
    if (value === undefined || isZeroed || starvationOn(viewOf(pass.options.root), [{ id, value }]).size > 0)
      return reading;
    return { ...reading, value, bound, differs: !pass.isSame(value, found) };
  });
}

/** Where another key is in the way of the value that stands in for a bound, it is enough that the bound is met. */
export function withBoundIfMet(reading: ValueReading, { isSame }: PassContext): ValueReading {
  const { bound, found, differs } = reading;
  const isMet = differs && bound !== undefined && correctionFor(bound, found, isSame) === undefined;
  return isMet ? { ...reading, value: bound, differs: false } : reading;
}

/** The names of one setting share its original, and what is wanted under each counts. */
function standInFor(reading: ValueReading, all: readonly ValueReading[], pass: PassContext): string | undefined {
  const { backend, records, before, isSame } = pass;
  const past = [records[reading.id], ...pass.namesakesOf(reading.id, before).map(([, one]) => one)];
  const setting = backend.settingOf?.(reading.id);
  const names = setting === undefined ? [reading] : all.filter(({ id }) => backend.settingOf?.(id) === setting);
  const wanted = names.map(({ value }) => value);
  let value = past.find((one) => one?.isWritten)?.original;
  if (value === undefined || !isOurWork(reading, wanted, pass)) return undefined;
  for (const one of wanted) {
    const correction = correctionFor(one, value, isSame);
    if (correction instanceof Error) return undefined;
    value = correction ?? value;
  }
  return value;
}

/** Whether we left what is found, for something that is no longer wanted. What another writer has put there is not ours to lower. */
function isOurWork({ id, value, found }: ValueReading, wanted: readonly string[], pass: PassContext): boolean {
  const { backend, records, before, released, isSame } = pass;
  const own = records[id];
  const isZeroedByPartner = found === '0' && backend.partnerOf?.(id) !== undefined && own?.held !== value;
  const lasts = [
    own?.held ?? own?.layered,
    before[id]?.held,
    ...pass.namesakesOf(id, before).map(([, one]) => one.held),
  ];
  return (
    released.has(id) ||
    isZeroedByPartner ||
    lasts.some((last) => last !== undefined && !wanted.includes(last) && isSame(parseSysctlValue(last).operand, found))
  );
}
