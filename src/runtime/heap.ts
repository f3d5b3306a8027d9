/** How each kind of process has V8 trade memory for time. */
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import keyBy from 'lodash/keyBy.js';

const growthPercent = 20;

/**
 * A controller is sized by its peak, which a burst of edits sets. So V8 is told to:
 * - collect at a fifth above what is live, where it would wait for four times as much;
 * - keep the young generation from growing to 32 MiB or more;
 * - not guess from the start, when the caches fill, that whatever the same code makes later will last too.
 *
 * Buffers are cut from smaller pools, since the few bytes that each socket keeps hold on to a whole one.
 */
export function keepHeapSmall(): void {
  setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--no-allocation-site-pretenuring');
  Buffer.poolSize = 1024;
}

export interface HeapRoom {
  /** The young generation may grow to this. Then what lasts only for a request or two dies there, which costs nothing. */
  readonly youngBytes: number;
  /** What is sure to be needed soon. Garbage may fill it meanwhile, which saves collections and leaves the peak as it is. */
  readonly comingBytes: number;
}

/** Loosens `keepHeapSmall` by the room of the moment. V8 reads its flags for sizes only at its start, so this steers its growth. */
export function lendHeapRoom(room: () => HeapRoom): void {
  const setYoungGrowth = setterOf('--semi-space-growth-factor');
  const setOldGrowth = setterOf('--heap-growing-percent');
  new PerformanceObserver(() => {
    const { youngBytes, comingBytes } = room();
    const { new_space: young, old_space: old } = keyBy(getHeapSpaceStatistics(), 'space_name');
    if (young === undefined || old === undefined) return;
    setYoungGrowth(2 * young.space_size <= youngBytes ? 2 : 1);
    setOldGrowth(Math.max(growthPercent, Math.floor((100 * comingBytes) / old.space_used_size)));
  }).observe({ entryTypes: ['gc'] });
}

function setterOf(name: string): (value: number) => void {
  let last: number | undefined;
  return (value) => {
    if (value !== last) setFlagsFromString(`${name}=${value}`);
    last = value;
  };
}

/**
 * Has V8 compact its pages, and collect more often. That halves the speed of a burst of work, so it pays only where the
 * process is one of many.
 */
export function keepHeapCompact(): void {
  setFlagsFromString('--optimize-for-size');
}

/**
 * For a process that runs on every node and mostly sleeps, where V8's compilers cost more memory than they save time.
 * Call it before loading the command's code, which is enough to bring them on, and to grow the young generation.
 */
export function favourMemoryOverSpeed(): void {
  keepHeapSmall();
  keepHeapCompact();
  for (const flag of ['--no-sparkplug', '--no-maglev', '--no-turbofan']) setFlagsFromString(flag);
}
