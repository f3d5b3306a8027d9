import { enumOf, kernelFile, type Option, type Plugin } from './plugin.js';

const folder = '/sys/kernel/mm/transparent_hugepage';
const modes = ['always', 'madvise', 'never'];

const hugePages: Option = {
  ...kernelFile(`${folder}/enabled`, enumOf(...modes)),
  skipOn: ({ cmdline }) =>
    /(?:^|\s)transparent_hugepage=/.test(cmdline)
      ? 'the node was booted with transparent_hugepage=; set it in one place only'
      : undefined,
};

/**
 * | Option | Value |
 * |---|---|
 * | `transparent_hugepages`, `transparent_hugepage` | `always`, `madvise` or `never`, for `/sys/kernel/mm/transparent_hugepage/enabled`. It is skipped with a warning if the node was booted with `transparent_hugepage=` |
 * | `transparent_hugepage.defrag` | Those, `defer` or `defer+madvise`, for the file `defrag` beside it |
 * | `dirty_bytes`, `dirty_background_bytes` | Bytes, for the sysctl of that name. A percentage such as `10%` sets the ratio instead |
 * | `dirty_ratio`, `dirty_background_ratio` | A percentage, for the sysctl of that name |
 *
 * A real-time kernel has no transparent huge pages, so there these keys get only a note.
 *
 * TuneD 2.25 ignores a quoted `transparent_hugepages`. The agent takes it.
 */
export const vm: Plugin = {
  type: 'vm',
  options: {
    transparent_hugepages: hugePages,
    transparent_hugepage: hugePages,
    'transparent_hugepage.defrag': kernelFile(`${folder}/defrag`, enumOf(...modes, 'defer', 'defer+madvise')),
    dirty_bytes: (value) => bytesOrRatio('dirty', value),
    dirty_background_bytes: (value) => bytesOrRatio('dirty_background', value),
    dirty_ratio: ratio('dirty'),
    dirty_background_ratio: ratio('dirty_background'),
  },
};

function ratio(stem: string): Option {
  return kernelFile(`/proc/sys/vm/${stem}_ratio`, (value) => {
    const percent = Number(/^(\d+)\s*%?$/.exec(value)?.[1]);
    return percent <= 100 ? { value: String(percent) } : { fix: 'write a percentage from 0 to 100' };
  });
}

function bytesOrRatio(stem: string, written: string): Option {
  if (/%"?$/.test(written)) return ratio(stem);
  return kernelFile(`/proc/sys/vm/${stem}_bytes`, (value) =>
    /^\d+$/.test(value) ? { value } : { fix: 'write a number of bytes, or a percentage such as "10%"' },
  );
}
