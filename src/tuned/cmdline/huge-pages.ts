import { repeatWarning } from './repeats.js';
import { bytesOf, hugePageSize, sizeText } from './values.js';
import { type Argument, type ArgumentFinding, quoteArgument, warningAt } from './words.js';

/** On x86, and on Arm with pages of 4K. */
const usualSize = 2 * 1024 * 1024;

/**
 * Each `hugepages` counts pages of the size that was named last, or of the default size if none was.
 * The first count of a size holds, and a size can be named only once, besides as the default.
 */
export function* checkHugePages(all: readonly Argument[]): Generator<ArgumentFinding> {
  const words = all.filter(({ name }) => /^(?:hugepages|(?:default_)?hugepagesz)$/.test(name));
  const sizeOf = ({ isKnown, value = '' }: Argument): number | undefined => (isKnown ? bytesOf(value) : undefined);
  const chosen = words.find(({ name }) => name === 'default_hugepagesz');
  const defaultSize = chosen ? sizeOf(chosen) : usualSize;
  const counts = new Map<number | undefined, Argument>();
  const named = new Set<number | undefined>();
  let [size, isNamedAgain] = [defaultSize, false];
  for (const word of words) {
    if (word.name !== 'hugepages') {
      size = sizeOf(word);
      isNamedAgain = word !== chosen && named.has(size) && !(chosen && size === defaultSize);
      named.add(size);
      continue;
    }
    const [fault, earlier] = [word.isKnown ? countFault(word, size ?? usualSize) : undefined, counts.get(size)];
    if (fault !== undefined) yield warningAt([word], 'MisreadKernelArgument', fault);
    if (size === undefined) continue;
    if (earlier === undefined) counts.set(size, word);
    else if (earlier.value !== word.value && earlier.isKnown && word.isKnown) yield repeatWarning(earlier, word);
    if (earlier === undefined && isNamedAgain) {
      const message = `the size ${sizeText(size)} is named twice, so the kernel ignores ${quoteArgument(word.text)}; put it after the first, and remove the second`;
      yield warningAt([word], 'RepeatedKernelArgument', message);
    }
  }

  const [count, after] = words;
  const meant = after?.name === 'hugepagesz' ? sizeOf(after) : undefined;
  if (count?.name !== 'hugepages' || !after || !meant || !defaultSize || counts.has(meant)) return;
  const message = `${quoteArgument(count.text)} comes before its size, so the kernel counts pages of the default size; did you mean ${quoteArgument(`${after.text} ${count.text}`)}?`;
  yield warningAt([count, after], 'MisreadKernelArgument', message);
}

function countFault({ text, value = '' }: Argument, size: number): string | undefined {
  if (/^(?:\d+|\d+:\d+(?:,\d+:\d+)*)$/.test(value)) return undefined;
  const count = /^\d+(?![\d:])/.exec(value)?.[0];
  const outcome = count === undefined ? 'cannot read it' : `stops after ${count}, and reserves that many pages`;
  return `${quoteArgument(text)} is not a number of pages: the kernel ${outcome}; ${countFix(value, size)}`;
}

function countFix(value: string, size: number): string {
  if (/^\d{1,3}(?:[,_.]\d{3})+$/.test(value)) return `did you mean "hugepages=${value.replace(/\D/g, '')}"?`;
  const bytes = /^\d+[KMGT]/i.test(value) ? bytesOf(value) : undefined;
  if (bytes === undefined) return 'write a count, or one for each NUMA node, as in "0:512,1:512"';
  const orSize = hugePageSize(value) ? '' : `, or ${quoteArgument(`hugepagesz=${value}`)} for the size of a page`;
  return `for that much memory in pages of ${sizeText(size)}, write "hugepages=${Math.ceil(bytes / size)}"${orSize}`;
}
