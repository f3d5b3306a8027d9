import memoize from 'lodash/memoize.js';
import sumBy from 'lodash/sumBy.js';
import { checkArgumentsIn, checkLengthOf } from '../tuned/cmdline/check.js';
import { misreadingOf } from '../tuned/cmdline/misread.js';
import { type Removal, removalsIn } from '../tuned/cmdline/removals.js';
import { type Argument, type ArgumentFinding, isRemoval } from '../tuned/cmdline/words.js';
import type { Origin, Resolution, Setting } from '../tuned/loader/model.js';
import { variablesIn } from '../tuned/loader/variables.js';
import { type CheckedPool, finding } from './model.js';

/**
 * In characters. Many rules may share one long command line, so without a bound the work would grow with their product.
 * Past either, only the length is checked.
 */
const allowance = { ofOne: 8 * 1024, base: 256 * 1024, perProfile: 1024 } as const;
/** One more than an input shows. */
const maxExplained = 101;

/** Checks the command line that each of a pool's resolved profiles comes to. */
export function checkKernelArguments(resolutions: readonly Resolution[], { checked, add }: CheckedPool): void {
  const isChecked = ({ source }: Origin): boolean => checked.has(source);
  const faultOf = memoize(misreadingOf, ({ text, isKnown, part }: Argument) => `${isKnown} ${part.text[0]} ${text}`);
  const removals = new Map<string, Removal>();
  let left: number = allowance.base;
  for (const resolution of resolutions) {
    const { value = '', parts: entries = [] } = resolution.cmdline ?? {};
    const parts = entries.map(([, part]) => part).filter(({ text }) => text !== '');
    const size = sumBy(parts, (part) => part.value.length);
    left += allowance.perProfile;
    const isAffordable = size <= Math.min(left, allowance.ofOne);
    if (isAffordable) left -= size;

    const adding = parts.filter((part) => !isRemoval(part));
    const blame = blamerFor(resolution, isChecked);
    for (const found of [
      ...checkLengthOf(value, adding),
      ...(isAffordable ? checkArgumentsIn(value, adding, faultOf) : []),
    ]) {
      const origin = blame(found);
      add(origin?.source, { ...found.finding, line: origin?.line });
    }
    // A profile that several include may remove what only some of them add.
    for (const removal of isAffordable ? removalsIn(resolution) : []) {
      const { origin } = removal.part;
      const key = `${origin.source} ${origin.line} ${removal.text}`;
      if (isChecked(origin) && !(removals.has(key) && removal.fault)) removals.set(key, removal);
    }
  }
  for (const { part, fault } of [...removals.values()].filter((one) => one.fault).slice(0, maxExplained))
    add(part.origin.source, finding('NothingRemoved', part.origin.line, fault?.() ?? ''));
}

/** The first of a finding's keys that is an input's. Failing that, an input's variable that went into a stock key. */
function blamerFor(
  { variables }: Resolution,
  isChecked: (origin: Origin) => boolean,
): (found: ArgumentFinding) => Origin | undefined {
  const ownVariablesOf = memoize(({ text }: Setting) =>
    [...new Set(variablesIn(text))]
      .flatMap((name) => variables.get(name) ?? [])
      .filter(({ origin, value }) => isChecked(origin) && value !== ''),
  );
  return ({ words }) =>
    words.map(({ part }) => part.origin).find(isChecked) ??
    words.flatMap(({ text, part }) =>
      ownVariablesOf(part).filter(({ value }) => text.includes(value) && !part.text.includes(text)),
    )[0]?.origin;
}
