import type { EventRecorder } from '../../kube/events.js';
import type { Clock } from '../../runtime/clock.js';
import type { Logger } from '../../runtime/logger.js';
import type { OwnNode } from '../own-node.js';
import type { Notice } from './model.js';

export interface ReporterOptions {
  /** Absent in a dry run. */
  readonly events: EventRecorder | undefined;
  readonly node: () => OwnNode | undefined;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Tells the log, and the Node's Events once there is a Node. */
export class Reporter {
  readonly #options: ReporterOptions;
  #standing = new Map<string, 'logged' | 'recorded'>();

  constructor(options: ReporterOptions) {
    this.#options = options;
  }

  /** Something happened. Repeats of one `occasion` are one Event. */
  tell(notice: Notice, occasion: string = this.#options.clock.date().toISOString()): void {
    this.#options.logger.info({ reason: notice.reason }, notice.message);
    this.#record(notice, 'Normal', occasion);
  }

  /** All that is wrong now with this version of the config. Each fault is told once while it lasts. */
  warn(faults: readonly Notice[], version: string): void {
    const before = this.#standing;
    this.#standing = new Map();
    for (const fault of faults) {
      const key = `${version}\n${fault.message}`;
      if (!before.has(key)) this.#options.logger.warn({ reason: fault.reason }, fault.message);
      const isRecorded = before.get(key) === 'recorded' || this.#record(fault, 'Warning', version);
      this.#standing.set(key, isRecorded ? 'recorded' : 'logged');
    }
  }

  #record({ reason, message }: Notice, type: 'Normal' | 'Warning', occasion: string): boolean {
    const node = this.#options.node();
    if (node === undefined) return false;
    const about = { apiVersion: 'v1', kind: 'Node', namespace: '', name: node.name, uid: node.uid };
    this.#options.events?.record({ about, reason, message, identity: `${occasion}\n${message}` }, type);
    return true;
  }
}

/** As many items as an Event has room for, in each text. */
export function inBatches(items: readonly string[], maxLength = 800): string[] {
  const batches: string[] = [];
  for (const item of items) {
    const last = batches.at(-1);
    if (last === undefined || last.length + item.length > maxLength) batches.push(item);
    else batches[batches.length - 1] = `${last}; ${item}`;
  }
  return batches;
}
