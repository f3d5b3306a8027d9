import { argumentNamed } from './catalogue.js';
import { type Argument, type ArgumentFinding, quoteArgument, warningAt } from './words.js';

/** Arguments that differ over one thing, of which the kernel keeps one. */
export function* checkRepeats(words: readonly Argument[]): Generator<ArgumentFinding> {
  const holders = new Map<string, { readonly word: Argument; readonly value: string }>();
  for (const word of words) {
    if (word.value === undefined) continue;
    const { choices, holds, isList } = argumentNamed(word.name);
    for (const [thing, value] of choices?.(word.value) ?? [[word.name, word.value]]) {
      const earlier = holders.get(thing);
      if (earlier?.value === value) continue;
      const isKept = earlier !== undefined && (holds === 'first' || holds?.value === earlier.value);
      if (!isKept) holders.set(thing, { word, value });
      if (earlier === undefined) continue;
      const joined = isList && word.name === earlier.word.name ? `${earlier.word.text},${word.value}` : undefined;
      yield isKept ? repeatWarning(earlier.word, word, joined) : repeatWarning(word, earlier.word, joined);
      if (isKept) break;
    }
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
