import { argumentNamed } from './catalogue.js';
import { settleArguments } from './decisions.js';
import { type Argument, type ArgumentFinding, quoteArgument, warningAt } from './words.js';

/** Arguments that differ over one thing, of which the kernel keeps one. */
export function* checkRepeats(words: readonly Argument[]): Generator<ArgumentFinding> {
  for (const { earlier, later, holder } of settleArguments(words).contests) {
    const canJoin = argumentNamed(later.name).isList && later.name === earlier.name;
    const joined = canJoin ? `${earlier.text},${later.value}` : undefined;
    yield repeatWarning(holder, holder === later ? earlier : later, joined);
  }
}

/** `joined` is one argument that does the work of both. */
export function repeatWarning(holder: Argument, loser: Argument, joined?: string): ArgumentFinding {
  const { profile } = loser.part.origin;
  const removal =
    profile === holder.part.origin.profile
      ? 'remove one'
      : 'remove one, or take an inherited one out with a cmdline key that starts with "-"';
  const fix = joined === undefined ? removal : `for both, write ${quoteArgument(joined)}`;
  const message = `the kernel takes only one of these: ${quoteArgument(holder.text)} holds, and ${quoteArgument(loser.text)} has no effect; ${fix}`;
  return warningAt([loser, holder], 'RepeatedKernelArgument', message);
}
