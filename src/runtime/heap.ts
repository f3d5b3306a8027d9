/** How each kind of process has V8 trade memory for time. */
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import clamp from 'lodash/clamp.js';
import keyBy from 'lodash/keyBy.js';

const growthPercent = 20;
/** What a large heap may grow by. A fifth of that of 5,000 clusters would be three times as much. */
const maxGarbageBytes = 24 * 2 ** 20;
/** A collection visits the whole heap, so with no such floor a fleet's work would grow by the square of its size. */
const minGrowthPercent = 6;
/** For a start. Beyond the usual share, it allows no more than twice `maxGarbageBytes`. */
const hurriedGrowthPercent = 50;
/** Long enough for a busy process to collect once. An idle one gives memory back by itself. */
const compactingMs = 15_000;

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
  /** Time counts for more than memory now, so even a large heap may grow by the usual share. */
  readonly isHurried: boolean;
}

/** Fits `keepHeapSmall` to the room of the moment. V8 reads its flags for sizes only at its start, so this steers its growth. */
export function steerHeap(room: () => HeapRoom): void {
  const setFlag = flagSetter();
  const hasShrunk = shrinkDetector();
  new PerformanceObserver(() => {
    const { youngBytes, comingBytes, isHurried } = room();
    const { new_space: young, old_space: old } = keyBy(getHeapSpaceStatistics(), 'space_name');
    if (young === undefined || old === undefined) return;
    const percentFor = (bytes: number): number => Math.ceil((100 * bytes) / old.space_used_size);
    const usualPercent = isHurried
      ? clamp(percentFor(2 * maxGarbageBytes), growthPercent, hurriedGrowthPercent)
      : clamp(percentFor(maxGarbageBytes), minGrowthPercent, growthPercent);
    setFlag('semi-space-growth-factor', 2 * young.space_size <= youngBytes ? 2 : 1);
    setFlag('heap-growing-percent', Math.max(usualPercent, percentFor(comingBytes)));
    // Only such a collection gives V8's spare pages back to the system, as an outage leaves them.
    setFlag('optimize-for-size', hasShrunk(old.space_size) && !isHurried);
  }).observe({ entryTypes: ['gc'] });
}

function flagSetter(): (name: string, value: number | boolean) => void {
  const flags = new Map<string, number | boolean>();
  return (name, value) => {
    if (value === flags.get(name)) return;
    flags.set(name, value);
    setFlagsFromString(typeof value === 'number' ? `--${name}=${value}` : `--${value ? '' : 'no-'}${name}`);
  };
}

/** Given each size in turn, it says whether there has lately been a fall that the usual garbage does not explain. */
function shrinkDetector(): (bytes: number) => boolean {
  let largestBytes = 0;
  let fellAtMs = -Infinity;
  return (bytes) => {
    const hasFallen = bytes < largestBytes - 2 * maxGarbageBytes;
    if (hasFallen) fellAtMs = performance.now();
    if (hasFallen || bytes > largestBytes) largestBytes = bytes;
    return performance.now() < fellAtMs + compactingMs;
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
