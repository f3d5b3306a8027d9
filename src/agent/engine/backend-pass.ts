import isEmpty from 'lodash/isEmpty.js';
import { isSameData } from '../../api/stored.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import type { Backend, PassReport } from './backend.js';
import { rebased } from './bounds.js';
import { Corrector } from './corrector.js';
import { recentDrift } from './drift.js';
import { type EngineOptions, PassContext, type ValueReading } from './pass-context.js';
import { Recorder } from './recorder.js';
import type { ValueRecords } from './records.js';
import { Restorer } from './restorer.js';
import { planTargets } from './targets.js';
import { writeOnly } from './values.js';

/** One pass over one back end: restore, read, save the originals, write, and read back. */
export class BackendPass {
  readonly #pass: PassContext;
  readonly #restorer: Restorer;
  readonly #recorder: Recorder;
  readonly #corrector: Corrector;

  constructor(backend: Backend, options: EngineOptions, report: PassReport) {
    this.#pass = new PassContext(backend, options, report);
    this.#restorer = new Restorer(this.#pass);
    this.#recorder = new Recorder(this.#pass);
    this.#corrector = new Corrector(this.#pass, this.#recorder);
  }

  /** What was written for an `undecided` key stays. */
  async run(assignments: readonly Assignment[], undecided: ReadonlySet<string>): Promise<void> {
    if (assignments.length + Object.keys(this.#pass.records).length === 0 && !this.#pass.boot) return;
    const { bootValues } = this.#pass.options.store.state;
    const { targets, isNamed } = await planTargets(this.#pass, assignments, undecided);
    const mayRestore = this.#pass.options.isReverting || !isEmpty(this.#pass.records) || !isEmpty(bootValues);
    if (mayRestore) {
      await this.#observeBoot();
      await this.#restorer.restore(isNamed, targets);
    }
    const hasRestored = this.#pass.hasWritten;
    // All is read before anything is written, since one write can change other values.
    const readings = rebased(await this.#corrector.read(targets), this.#pass);
    const fresh = readings.filter(({ id }) => !(id in this.#pass.records));
    // A preset may have arrived since the pass began.
    if (!mayRestore) await this.#observeBoot();
    else if (fresh.length > 0) await this.#pass.boot?.observe(this.#pass.records);
    if (this.#pass.mayWrite) {
      this.#observe(await this.#corrector.write(readings));
      const late = await this.#corrector.readLate();
      if (late.length > 0) this.#observe(await this.#corrector.write(late));
    } else {
      if (!this.#pass.options.dryRun && fresh.length > 0)
        await this.#pass.keep(
          await this.#recorder.recordsWith(fresh.map((one) => ({ ...one, differs: false }))),
          'afterPass',
        );
      for (const { key, value, found, differs } of readings)
        if (differs) this.#pass.describe(key, this.#pass.quote(value), found);
      this.#observe(readings);
    }
    await this.#restorer.finish(isNamed);
    const hasNews = hasRestored || isNews(this.#pass.before, this.#pass.records, this.#pass.report.lacks);
    if (hasNews || !isSameData(bootValues, this.#pass.options.store.state.bootValues))
      await this.#pass.keep(this.#pass.records, 'afterPass');
    this.#warnOfOtherWriters();
  }

  /** Writes only these values, and only to the ids that their keys have held so far. */
  async rewrite(assignments: readonly Assignment[]): Promise<void> {
    const { targets } = await planTargets(this.#pass, assignments, new Set());
    const own = targets.filter(({ id, key }) => this.#pass.records[id]?.key === key);
    await this.#corrector.write(await this.#corrector.read(own));
    // The pass that follows finds nothing new, and would leave the last value on disk as the one that holds.
    await this.#pass.keep(this.#pass.records, 'afterPass');
  }

  async #observeBoot(): Promise<void> {
    if (this.#pass.boot) await this.#pass.keep(await this.#pass.boot.observe(this.#pass.records));
  }

  #observe(readings: readonly ValueReading[]): void {
    const records = this.#pass.records;
    for (const { backend, id, key, standsFor, value, bound, found, differs } of readings) {
      const { original, isSeeded, since, round, readsAs } = records[id] ?? {};
      if (original === writeOnly) {
        const then = found === writeOnly ? ', so it is written once for each change and boot' : '';
        this.#pass.report.warn(key, `there is no original to restore, since the kernel showed none${then}`);
      }
      // The record of a value that is made of others does not outlast a restart.
      const isDated = !differs && standsFor === undefined && since?.value === (bound ?? value);
      this.#pass.report.observations.push({
        backend,
        id,
        key,
        standsFor,
        differs,
        round,
        isRounded: !differs && readsAs !== undefined && original !== writeOnly,
        live: this.#pass.show(found),
        original: original === undefined || isSeeded ? undefined : this.#pass.show(original),
        since: isDated ? since.at : undefined,
      });
    }
  }

  #warnOfOtherWriters(): void {
    const now = this.#pass.options.clock.date();
    const held = Object.entries(this.#pass.records).flatMap(([id, { key, held: value, drift }]) =>
      value === undefined ? [] : { id, key, value, drift: recentDrift(drift, now)?.found },
    );
    if (this.#pass.boot) return this.#pass.boot.warnOfOtherWriters(held);
    for (const { drift, ...one } of held)
      if (drift !== undefined)
        this.#pass.report.drift({ ...one, value: this.#pass.show(one.value) }, this.#pass.show(drift));
  }
}

/** Whether records are worth a write of the disk. That processes and devices have come or gone is not. */
function isNews(before: ValueRecords, after: ValueRecords, lacks: PassReport['lacks']): boolean {
  const [old, next] = [before, after].map((records) => new Set(Object.values(records).map(({ key }) => key)));
  return (
    Object.values(before).some(({ key }) => !next?.has(key) && !lacks.has(key)) ||
    Object.entries(after).some(([id, one]) => (id in before ? !isSameData(before[id], one) : !old?.has(one.key)))
  );
}
