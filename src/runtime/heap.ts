import { setFlagsFromString } from 'node:v8';

/**
 * Left alone, V8 lets the heap grow to four times what is live before it collects, and a burst of
 * edits then sets the process's peak. A controller is sized by its peak, so it collects sooner.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=30');
}
