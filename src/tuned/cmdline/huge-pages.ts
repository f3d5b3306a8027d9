import { harmOf } from '../sysctl/harm.js';
import { defaultPageSizeOf, isAboutHugePages, pageCountsIn, pageSizeIn, pagesIn, usualPageSize } from './decisions.js';
import { repeatWarning } from './repeats.js';
import { bytesOf, hugePageSize, sizeText } from './values.js';
import { type Argument, type ArgumentFinding, quoteArgument, warningAt } from './words.js';

/** The file that holds the count of pages of a size in bytes. */
export function pathOfPool(size: number): string {
  return `/sys/kernel/mm/hugepages/hugepages-${size / 1024}kB/nr_hugepages`;
}

export function* checkHugePages(all: readonly Argument[]): Generator<ArgumentFinding> {
  const words = all.filter(isAboutHugePages);
  const counts = pageCountsIn(words);
  for (const { word, size, earlier, repeated } of counts) {
    const fault = word.isKnown ? countFault(word, size ?? usualPageSize) : undefined;
    if (fault !== undefined) yield warningAt([word], 'MisreadKernelArgument', fault);
    if (size === undefined) continue;
    if (earlier) {
      if (earlier.value !== word.value && earlier.isKnown && word.isKnown) yield repeatWarning(earlier, word);
    } else if (repeated) {
      const what = repeated.name === 'hugepagesz' ? `the size ${sizeText(size)}` : 'the default size';
      const message = `${what} is named twice, so the kernel ignores ${quoteArgument(word.text)}; put it after the first, and remove the second`;
      yield warningAt([word], 'RepeatedKernelArgument', message);
    } else if (word.isKnown && fault === undefined) {
      const harm = harmOf(pathOfPool(size), String(pagesIn(word)));
      if (harm !== undefined) yield warningAt([word], 'HarmfulValue', `${quoteArgument(word.text)}: ${harm}`);
    }
  }

  const [count, after] = words;
  const meant = after?.name === 'hugepagesz' ? pageSizeIn(after) : undefined;
  if (count?.name !== 'hugepages' || !after || !meant || !defaultPageSizeOf(words)) return;
  if (counts.some(({ size }) => size === meant)) return;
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
