import { codeOf } from '../../runtime/errors.js';
import { excerpt, quote } from '../../text/findings.js';
import type { Plugin } from '../../tuned/plugins/plugin.js';
import type { Backend, BootSettings, EngineContext, PassReport, WriteTarget } from './backend.js';
import { type EngineState, recordsOf, type SaveTime, type ValueRecord, type ValueRecords } from './records.js';
import { isRounded, meansTheSame, tidy } from './values.js';

export interface EngineOptions extends EngineContext {
  /** In the order of writing. */
  readonly backends: readonly Backend[];
  readonly plugins?: readonly Plugin[];
  /** Undoes even the presets that are still asked for. */
  readonly isReverting?: boolean;
  /** Writes no value. Unlike a dry run it saves originals, so that none is taken from a later change by hand. */
  readonly isPaused?: boolean;
  /** An edit has been written since the last pass. */
  readonly followsEdit?: boolean;
}

export interface ValueReading extends WriteTarget {
  readonly found: string;
  readonly differs: boolean;
  /** The bound that is wanted, where `value` stands in for it. */
  readonly bound?: string;
}

export class NotKept extends Error {}

/** As the kernel answers where another key's value stands in the way. */
export function isOutOfBounds(error: unknown): boolean {
  return error instanceof NotKept || ['EINVAL', 'ERANGE', 'EBUSY'].includes(codeOf(error) ?? '');
}

/** What the steps of one pass over one back end share. */
export class PassContext {
  readonly backend: Backend;
  readonly options: EngineOptions;
  readonly report: PassReport;
  readonly boot: BootSettings | undefined;
  readonly mayWrite: boolean;
  /** The records as the pass found them. */
  readonly before: ValueRecords;
  /** A write can change other values, so what differs after one is not known to be drift. */
  hasWritten = false;
  /** The ids that keys which leave in this pass had reset. What they hold is our work. */
  readonly released = new Set<string>();

  constructor(backend: Backend, options: EngineOptions, report: PassReport) {
    this.backend = backend;
    this.options = options;
    this.report = report;
    this.mayWrite = !options.dryRun && !options.isPaused;
    this.boot = backend.bootSettings?.(report, options.isReverting === true);
    this.before = this.records;
  }

  get records(): ValueRecords {
    return recordsOf(this.options.store.state, this.backend.name);
  }

  stateWith(records: ValueRecords): Partial<EngineState> {
    const [{ store }, { name, isPerBoot }] = [this.options, this.backend];
    const backends = { ...store.state.backends, [name]: { isPerBoot: isPerBoot || undefined, records } };
    if (Object.keys(records).length === 0) delete backends[name];
    return { backends, ...this.boot?.stateBeside(records) };
  }

  keep(records: ValueRecords, when: SaveTime = 'withNext'): Promise<void> {
    return this.options.store.keep(this.stateWith(records), when);
  }

  describe(key: string, wanted: string, found: string): void {
    this.report.differences.push(`${excerpt(key, 200)}: wanted ${wanted}, found ${this.quote(found)}`);
  }

  /** The records of the setting's other names. */
  namesakesOf(id: string, records = this.records): [id: string, record: ValueRecord][] {
    const setting = this.backend.settingOf?.(id);
    if (setting === undefined) return [];
    return Object.entries(records).filter(([other]) => other !== id && this.backend.settingOf?.(other) === setting);
  }

  isRounded(id: string, written: string, found: string): boolean {
    return this.backend.mayRound === true && isRounded(id, written, found);
  }

  readonly isSame = (written: string, found: string): boolean =>
    this.backend.isSame?.(written, found) ?? meansTheSame(written, found);
  readonly show = (value: string): string => this.backend.show?.(value) ?? tidy(value);
  readonly quote = (value: string): string => quote(this.show(value));
}
