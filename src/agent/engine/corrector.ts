import unionBy from 'lodash/unionBy.js';
import { viewOf } from '../../host/view.js';
import { codeOf } from '../../runtime/errors.js';
import { excerpt } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { fixForAbsent } from '../../tuned/sysctl/check.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import type { WriteTarget } from './backend.js';
import { withBoundIfMet } from './bounds.js';
import { isOutOfBounds, NotKept, type PassContext, type ValueReading } from './pass-context.js';
import type { Recorder } from './recorder.js';
import { isLayerGlob } from './targets.js';
import { correctionFor, writeOnly } from './values.js';

/**
 * @reference agent Writing a key
 * The agent saves the original, writes, and reads back. Tabs, hexadecimal, sizes, switches, masks, port ranges and sets of words are
 * compared by meaning. No key, glob or link leads outside `/proc/sys` and `/sys`, and no file is created there.
 *
 * | Case | Result |
 * |---|---|
 * | `>N` or `<N` | It only raises, or only lowers. When a bound replaces a value that the agent wrote, it is held against the original. A value that meets it stays where the kernel would refuse that original, and beside a key that resets or limits this one |
 * | The kernel rounds the value, or shows `y` or `-1` as a number of its own | It holds, and a note gives the value in force. Too few huge pages are an error |
 * | A sysctl cannot be read, as `net.ipv4.route.flush` | It is written once for each change and boot, with a warning. TuneD skips it |
 * | A layer's key is a glob | Each file that it matches gets the value, a new one at the next pass. No match is no fault |
 * | Keys bound or reset each other | They are ordered so that all hold. TuneD writes once, from the top |
 * | Keys cancel each other, as `vm.dirty_ratio` and `vm.dirty_bytes` | The [stronger](layers.md) holds. Within a profile that is the later one, with a warning |
 * | A file lists flags, as `sched/features` does | Each flag that is named is set. The others stay, until the key goes and all are restored |
 * | The node lacks the hardware, also that of a `[sysfs]` path | A note in the log and in the Profile's values. It is applied if the device appears |
 * | The kernel lacks the key, or refuses or ignores the value | An error, and a retry at each pass. A layer's optional key, a stock profile's, or the file of a plugin's own option may be absent |
 * | A namespace has its own value, as of `net.*` or, since Linux 6.14, `kernel.pid_max` | An agent outside the node's namespace writes nothing. Its error names the pod setting |
 */

/** One write can undo another, or make room for it. Two that undo each other must not go on for ever. */
const maxSweeps = 3;

/** Compares the node with what is wanted, writes what differs, and reads it back. */
export class Corrector {
  readonly #pass: PassContext;
  readonly #recorder: Recorder;
  /** Devices' settings that were not there to be read. */
  readonly #absent: WriteTarget[] = [];

  constructor(pass: PassContext, recorder: Recorder) {
    this.#pass = pass;
    this.#recorder = recorder;
  }

  async read(targets: readonly WriteTarget[]): Promise<ValueReading[]> {
    const readings: ValueReading[] = [];
    for (const target of targets) {
      const { id, key, value, layer, subject } = target;
      try {
        const found = await this.#pass.backend.read(id);
        if (found !== undefined) {
          const correction = correctionFor(value, found, this.#pass.isSame);
          if (correction instanceof Error) throw correction;
          readings.push({
            ...target,
            found,
            differs: correction !== undefined && !this.#recorder.countsAs(target, found),
          });
        } else if (!target.isOptional) throw new Error(`this kernel has no such key; ${fixForAbsent(sysctlAt(id))}`);
        else if (layer === undefined) {
          this.#absent.push(target);
          this.#pass.report.lack(key, id.startsWith('/') ? id : `it on ${subject ?? id}`);
        } else if (!isLayerGlob(target)) this.#pass.report.skipped.push(key);
      } catch (error) {
        const { backend, options, records, report } = this.#pass;
        if (backend.tracker?.isAway(id, records[id]?.device, viewOf(options.root))) report.lack(key, id);
        else report.fail(key, `it cannot be set${forSubject(target)}`, error);
      }
    }
    return readings;
  }

  /** A write can bring new files, as a governor brings its own settings. */
  async readLate(): Promise<ValueReading[]> {
    return this.#pass.hasWritten ? this.read(this.#absent.splice(0)) : [];
  }

  /** Writes what differs, until no write helps any more. Returns what was last read of each. */
  async write(readings: readonly ValueReading[]): Promise<ValueReading[]> {
    const errors = new Map<string, unknown>();
    const mayHelp = ({ id, differs }: ValueReading): boolean =>
      differs && (!errors.has(id) || isOutOfBounds(errors.get(id)));
    const safe = await this.#recorder.saveOriginals(readings);
    let [latest, due] = [safe, safe.filter(mayHelp)];
    for (let sweep = 1; due.length > 0; sweep++) {
      for (const reading of due) {
        errors.delete(reading.id);
        await this.#correct(reading).catch((error: unknown) => errors.set(reading.id, error));
      }
      latest = await this.read(latest);
      const isDone = sweep === maxSweeps || due.every(({ id }) => errors.has(id)) || !latest.some(mayHelp);
      due = isDone ? [] : [...(await this.#recorder.saveOriginals(latest.filter(mayHelp)))];
    }
    const isUnsupported = ({ id, subject, differs, unsupportedCode }: ValueReading): boolean =>
      differs && !!subject && ['ENOTSUP', unsupportedCode].includes(codeOf(errors.get(id)) ?? '');
    for (const { key, subject } of latest.filter(isUnsupported)) this.#pass.report.lack(key, `it on ${subject}`);
    latest = latest.filter((one) => !isUnsupported(one)).map((one) => withBoundIfMet(one, this.#pass));
    for (const reading of latest.filter(({ differs }) => differs)) {
      const { key, id, value, found } = reading;
      const text = `wanted ${this.#pass.quote(value)}${forSubject(reading)}, but it is ${this.#pass.quote(found)}`;
      this.#pass.report.fail(key, text, errors.get(id) ?? 'another key undoes it; keep one of them');
    }
    await this.#recorder.keepHeld(latest);
    return safe.length === readings.length ? [...latest] : unionBy(latest, readings, 'id');
  }

  /** Rejects unless the value then holds. */
  async #correct(reading: ValueReading): Promise<void> {
    const { key, id, value } = reading;
    const backend = this.#pass.backend;
    // An earlier write may have changed it.
    const found = this.#pass.hasWritten ? await backend.read(id) : reading.found;
    const to = found === undefined ? undefined : correctionFor(value, found, this.#pass.isSame);
    if (typeof to !== 'string') return;
    await backend.write(id, to);
    this.#pass.hasWritten = true;
    this.#pass.options.logger.info({ key, backend: backend.name, id, from: found, to }, 'wrote a key');
    const kept = await backend.read(id);
    if (kept === undefined || correctionFor(value, kept, this.#pass.isSame) === undefined) return;
    const isOpaque = kept === writeOnly || this.#pass.records[id]?.original === writeOnly;
    if (!isOpaque && !reading.mayReadAs?.(kept)) {
      if (!this.#pass.isRounded(id, to, kept))
        throw new NotKept('the kernel took the value and kept another; use one that it can hold');
      // A kernel rounds alike each time, whereas another writer has only come between the write and the read.
      await backend.write(id, to);
      if ((await backend.read(id)) !== kept) return;
    }
    this.#recorder.accept(reading, kept);
  }
}

function forSubject({ subject }: Assignment): string {
  return subject === undefined ? '' : ` for ${excerpt(subject)}`;
}
