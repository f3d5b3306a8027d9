import { Cron } from 'croner';
import min from 'lodash/min.js';
import { parseDuration } from '../api/duration.js';
import type { RolloutWindow } from '../api/fleet-tuning.js';
import { quote } from '../text/findings.js';

/** A window, checked. It is open for `durationMs` from each time that `cron` names. */
export interface OpeningHours {
  readonly cron: Cron;
  readonly durationMs: number;
}

interface WindowFault {
  readonly field: keyof RolloutWindow;
  readonly fix: string;
}

const example = 'write the five fields of cron, such as "0 22 * * MON-FRI"';

export function readWindow({ schedule, duration, timeZone = 'UTC' }: RolloutWindow): OpeningHours | WindowFault {
  const durationMs = parseDuration(duration);
  if (!durationMs) return { field: 'duration', fix: 'write a duration above zero, such as 4h' };
  if (!isTimeZone(timeZone))
    return { field: 'timeZone', fix: `${quote(timeZone)} is no time zone; write one such as Europe/Berlin` };
  // The library would take it for a single date.
  if (schedule.includes(':')) return { field: 'schedule', fix: example };
  try {
    // With no function to run, it sets no timer. `sloppyRanges` allows `0/15`, as a CronJob does.
    const cron = new Cron(schedule.trim(), { timezone: timeZone, mode: '5-part', sloppyRanges: true });
    const isEverOpen = cron.nextRun(new Date(0)) !== null;
    return isEverOpen ? { cron, durationMs } : { field: 'schedule', fix: `no day matches it; ${example}` };
  } catch (error) {
    const why = error instanceof Error ? error.message.replace(/^CronPattern: |\.$/g, '') : '';
    return { field: 'schedule', fix: `${why}; ${example}` };
  }
}

/** When the next window opens, or `undefined` if one is open or none is asked for. */
export function closedUntilMs(windows: readonly OpeningHours[], nowMs: number): number | undefined {
  const starts = windows.map((window) => startOf(window, nowMs));
  return starts.some((startMs) => startMs <= nowMs) ? undefined : min(starts);
}

/** The next time that one closes. Another may be open by then. */
export function windowClosesAtMs(windows: readonly OpeningHours[], nowMs: number): number | undefined {
  return min(windows.map((window) => startOf(window, nowMs) + window.durationMs));
}

/** Of its first opening that has not ended. */
function startOf({ cron, durationMs }: OpeningHours, nowMs: number): number {
  return cron.nextRun(new Date(nowMs - durationMs))?.getTime() ?? Infinity;
}

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}
