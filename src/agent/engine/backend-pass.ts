import groupBy from 'lodash/groupBy.js';
import omitBy from 'lodash/omitBy.js';
import partition from 'lodash/partition.js';
import unionBy from 'lodash/unionBy.js';
import { excerpt, quote } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import type { Plugin } from '../../tuned/plugins/plugin.js';
import { parseSysctlValue } from '../../tuned/sysctl/parse-value.js';
import {
  type Backend,
  type BootSettings,
  type EngineContext,
  type HeldValue,
  hasValue,
  type IsNamed,
  type PassReport,
  type WriteTarget,
} from './backend.js';
import { type EngineState, recordsOf, type ValueRecord, type ValueRecords } from './records.js';
import { correctionFor, meansTheSame, tidy } from './values.js';

export interface EngineOptions extends EngineContext {
  /** In the order of writing. */
  readonly backends: readonly Backend[];
  readonly plugins?: readonly Plugin[];
  /** Undoes even the presets that are still asked for. */
  readonly isReverting?: boolean;
  /** Writes no value. Unlike a dry run it saves originals, so that none is taken from a later change by hand. */
  readonly isPaused?: boolean;
}

/** How long a repair stays in the Profile, for someone to see. */
const driftMemoryMs = 3_600_000;
/** Enough for somebody who tries values by hand. */
const maxDriftChanges = 5;

interface Reading extends WriteTarget {
  readonly found: string;
  readonly differs: boolean;
  /** The bound that is wanted, where `value` stands in for it. */
  readonly bound?: string;
}

/** One pass over one back end: restore, read, save the originals, write, and read back. */
export class BackendPass {
  readonly #backend: Backend;
  readonly #options: EngineOptions;
  readonly #report: PassReport;
  readonly #boot: BootSettings | undefined;
  readonly #mayWrite: boolean;
  /** A restored value can change others, so what differs after one is not known to be drift. */
  #hasRestored = false;

  constructor(backend: Backend, options: EngineOptions, report: PassReport) {
    this.#backend = backend;
    this.#options = options;
    this.#report = report;
    this.#mayWrite = !options.dryRun && !options.isPaused;
    this.#boot = backend.bootSettings?.(report, options.isReverting === true);
  }

  /** What was written for an `undecided` key stays. */
  async run(assignments: readonly Assignment[], undecided: ReadonlySet<string>): Promise<void> {
    if (assignments.length + Object.keys(this.#records).length === 0 && !this.#boot) return;
    const { targets, isNamed } = await this.#plan(assignments, undecided);
    await this.#restore(isNamed);
    // All is read before anything is written, since one write can change other values.
    const readings = (await this.#read(targets)).map((reading) => this.#rebased(reading));
    const fresh = readings.filter(({ id }) => !(id in this.#records));
    // A preset may have arrived since the pass began.
    if (fresh.length > 0) await this.#boot?.observe(this.#records);
    if (this.#mayWrite) {
      const safe = await this.#saveOriginals(readings);
      const readBack = safe.some(({ differs }) => differs) ? await this.#write(safe) : safe;
      await this.#saveHeld(readBack);
      this.#observe(unionBy(readBack, readings, 'id'));
    } else {
      if (!this.#options.dryRun)
        await this.#keep(await this.#recordsWith(fresh.map((one) => ({ ...one, differs: false }))));
      for (const { key, value, found, differs } of readings)
        if (differs) this.#describe(key, this.#quote(value), found);
      this.#observe(readings);
    }
    this.#warnOfOtherWriters();
  }

  async #plan(
    assignments: readonly Assignment[],
    undecided: ReadonlySet<string>,
  ): Promise<{ targets: WriteTarget[]; isNamed: IsNamed }> {
    const byId = new Map<string, Assignment>();
    const lostKeys = new Set(undecided);
    for (const assignment of assignments) {
      try {
        const ids = (await this.#backend.find?.(assignment.id)) ?? [assignment.id];
        if (ids.length === 0) this.#report.warn(assignment.key, 'it matches nothing on this node');
        for (const id of ids) {
          byId.delete(id);
          byId.set(id, { ...assignment, id });
        }
      } catch (error) {
        lostKeys.add(assignment.key);
        this.#report.fail(assignment.key, 'it is not written', error);
      }
    }
    const found = [...byId.values()];
    const targets = (await this.#backend.plan?.(found, this.#report, undecided)) ?? found.filter(hasValue);
    for (const target of targets) byId.set(target.id, target);

    // What a layer wrote does not outlast the layer for the sake of a value that is not known.
    const names: IsNamed = (id, { key, layered }) =>
      lostKeys.has(key) || (layered === undefined ? byId.has(id) : byId.get(id)?.value !== undefined);
    return {
      targets: targets.map((one) => ({ ...one, layered: one.layer === undefined ? undefined : one.value })),
      isNamed: (id, record) => names(id, record) || names(this.#backend.partnerOf?.(id)?.id ?? id, record),
    };
  }

  async #restore(isNamed: IsNamed): Promise<void> {
    if (this.#boot) await this.#keep(await this.#boot.observe(this.#records));
    const unnamed = omitBy(this.#records, (record, id) => isNamed(id, record));
    const due = Object.entries((await this.#boot?.release(unnamed)) ?? unnamed).toReversed();
    const stuck = new Set<string>();
    // Restoring a broad key, such as `conf.all.forwarding`, can undo a narrow one. A second sweep mends that, but only
    // among originals that were read together: one that was read later may be the broad key's work.
    const rounds = Object.values(groupBy(due, ([, { round = 0 }]) => round)).toReversed();
    for (const [id, record] of rounds.flatMap((some) => (this.#mayWrite ? [...some, ...some] : some))) {
      try {
        if (!stuck.has(id)) await this.#putBack(id, record);
      } catch (error) {
        stuck.add(id);
        const stays = `so our value stays${this.#backend.isPerBoot ? ' until a reboot' : ''}`;
        const text = `its original ${this.#quote(record.original)} cannot be restored, ${stays}`;
        this.#report.warn(record.key, text, error, this.#backend.isPerBoot ? 'warning' : 'error');
      }
    }
    if (this.#options.isPaused) return;
    const kept = omitBy(this.#records, (_, id) => id in unnamed && !stuck.has(id));
    await this.#boot?.undo((id, record) => id in kept || isNamed(id, record), this.#writeBack.bind(this));
    if (this.#mayWrite) await this.#keep(kept);
  }

  async #putBack(id: string, { key, original, isWritten }: ValueRecord): Promise<void> {
    const backend = this.#backend;
    // The kernel refuses a 0 here, and writes it itself when the partner is restored.
    const partner = this.#records[backend.partnerOf?.(id)?.id ?? id];
    const isZeroedByPartner = original === '0' && (partner?.original ?? '0') !== '0';
    const found = isWritten && !isZeroedByPartner ? await backend.read(id) : undefined;
    if (found === undefined || this.#isSame(original, found)) return;
    await this.#writeBack({ id, key, value: original }, found, 'its original');
  }

  async #writeBack({ id, key, value }: HeldValue, found: string, whose: string): Promise<void> {
    const backend = this.#backend;
    if (!this.#mayWrite) {
      const [live, original] = [this.#show(found), this.#show(value)];
      this.#report.observations.push({
        backend: backend.name,
        id,
        key,
        live,
        original,
        differs: true,
        isLeftOver: true,
      });
      return this.#describe(key, `${whose} ${this.#quote(value)}`, found);
    }
    await backend.write(id, value);
    this.#hasRestored = true;
    if (!this.#isSame(value, (await backend.read(id)) ?? value)) throw new Error('the kernel did not keep it');
    this.#options.logger.info({ key, backend: backend.name, id, from: found, to: value }, 'restored a key');
  }

  /**
   * A bound such as `>N` would be met by what we wrote for the value before it, and keep that. So where a layer comes,
   * goes or changes, it is held against the original, once. What another writer has put there is not ours to lower.
   */
  #rebased(reading: Reading): Reading {
    const { id, value: bound, found, layered } = reading;
    const record = this.#records[id];
    const last = record?.held ?? record?.layered;
    if (!record?.isWritten || last === undefined || last === bound || (record.layered ?? layered) === undefined)
      return reading;
    if (parseSysctlValue(bound).operator === '' || !this.#isSame(parseSysctlValue(last).operand, found)) return reading;
    const value = correctionFor(bound, record.original, this.#isSame) ?? record.original;
    return value instanceof Error ? reading : { ...reading, value, bound, differs: !this.#isSame(value, found) };
  }

  async #read(targets: readonly WriteTarget[]): Promise<Reading[]> {
    const readings: Reading[] = [];
    for (const target of targets) {
      try {
        const found = await this.#backend.read(target.id);
        if (found !== undefined) {
          const correction = correctionFor(target.value, found, this.#isSame);
          if (correction instanceof Error) throw correction;
          readings.push({ ...target, found, differs: correction !== undefined });
        } else if (target.isOptional) this.#report.skipped.push(target.key);
        else throw new Error('this kernel has no such key; check its spelling, and that its module is loaded');
      } catch (error) {
        this.#report.fail(target.key, `it cannot be set${forSubject(target)}`, error);
      }
    }
    return readings;
  }

  /** Returns the readings that may be written. A full disk stops only those whose originals it does not hold already. */
  async #saveOriginals(readings: readonly Reading[]): Promise<readonly Reading[]> {
    const { store } = this.#options;
    const records = await this.#recordsWith(readings);
    try {
      await store.save(this.#stateWith(records));
      return readings;
    } catch (error) {
      const [safe, unsafe] = partition(readings, (one) => one.isOneWay || store.knows(one));
      for (const { key, differs } of unsafe)
        if (differs) this.#report.withhold(key, 'it is not written, since its original would be lost', error);
      await this.#keep(await this.#recordsWith(safe));
      return safe;
    }
  }

  /** The records with these readings' originals in them, and with any drift that they show. */
  async #recordsWith(readings: readonly Reading[]): Promise<ValueRecords> {
    const { clock, logger } = this.#options;
    const records = { ...this.#records };
    const round = Object.values(records).reduce((next, one) => Math.max(next, (one.round ?? 0) + 1), 0) || undefined;
    const first = (id: string, key: string, found: string, layered?: string): ValueRecord => {
      const preset = this.#boot?.originalOf(id, found);
      return preset === undefined ? { key, original: found, isWritten: false } : { key, ...preset, layered };
    };
    for (const { key, id, value, found, differs, layered } of readings.filter(({ isOneWay }) => !isOneWay)) {
      const record = records[id] ?? { ...first(id, key, found, layered), round };
      const wasHeld = record.held === value;
      const hasDrifted = differs && wasHeld && !this.#hasRestored && !this.#backend.expectsDrift;
      if (hasDrifted) logger.warn({ key, wanted: value, found }, 'another writer has changed a key');
      records[id] = {
        ...record,
        key,
        isWritten: record.isWritten || differs,
        layered: record.layered ?? (differs ? layered : undefined),
        drift: hasDrifted ? driftAfter(record.drift, found, clock.date()) : wasHeld ? record.drift : undefined,
      };

      const partner = this.#backend.partnerOf?.(id);
      if (partner === undefined) continue;
      const original = records[partner.id]?.original ?? (await this.#backend.read(partner.id).catch(() => undefined));
      if (original === undefined) continue;
      const other = records[partner.id] ?? first(partner.id, partner.key, original);
      // What we zero ourselves is no drift, if it is asked for again.
      const held = readings.some((one) => one.id === partner.id) ? other.held : undefined;
      records[partner.id] = { ...other, isWritten: differs || other.isWritten, held };
    }
    return records;
  }

  /** Writes what differs, and returns what is then read back. */
  async #write(readings: readonly Reading[]): Promise<Reading[]> {
    const errors = new Map<string, unknown>();
    const holding = new Set<string>();
    const sweep = async (some: readonly Reading[]): Promise<void> => {
      for (const reading of some) {
        const { id } = reading;
        if (await this.#correct(reading).catch((error: unknown) => void errors.set(id, error))) holding.add(id);
      }
    };
    // One that held is looked at again only from the first write on, which may have changed it.
    const first = readings.findIndex(({ differs }) => differs);
    for (const { id } of readings.slice(0, first)) holding.add(id);
    await sweep(readings.slice(first));
    let readBack = await this.#read(readings);
    // A broad key can undo a narrow one before it here too.
    if (readBack.some(({ id, differs }) => differs && holding.has(id))) {
      await sweep(readBack.filter(({ id }) => holding.has(id)));
      readBack = await this.#read(readBack);
    }
    for (const reading of readBack.filter(({ differs }) => differs)) {
      const { key, id, value, found } = reading;
      const cause = errors.get(id) ?? 'the kernel took the value and kept another; use one that it can hold';
      const text = `wanted ${this.#quote(value)}${forSubject(reading)}, but it is ${this.#quote(found)}`;
      this.#report.fail(key, text, cause);
    }
    return readBack;
  }

  /** Resolves to whether the value now holds. */
  async #correct(reading: Reading): Promise<boolean> {
    const { key, id, value, isOneWay } = reading;
    const backend = this.#backend;
    const found = (await backend.read(id)) ?? reading.found;
    const to = correctionFor(value, found, this.#isSame);
    if (typeof to !== 'string') return true;
    // Nearly always this is saved already. If it cannot be, the write must not happen.
    const isSaved = isOneWay || this.#records[id]?.isWritten === true;
    if (!isSaved && (await this.#saveOriginals([{ ...reading, differs: true }])).length === 0) return false;
    await backend.write(id, to);
    this.#options.logger.info({ key, backend: backend.name, id, from: found, to }, 'wrote a key');
    return correctionFor(value, (await backend.read(id)) ?? found, this.#isSame) === undefined;
  }

  async #saveHeld(readings: readonly Reading[]): Promise<void> {
    const records = { ...this.#records };
    const at = this.#options.clock.date().toISOString();
    for (const { id, value, bound, differs, layered } of readings) {
      const [record, held] = [records[id], bound ?? value];
      if (record === undefined) continue;
      // A value that an earlier release wrote has no time, and gets none: that would be a guess, and a write.
      const since = record.held === held ? record.since : { value: held, at };
      records[id] = differs
        ? { ...record, held: undefined, since: undefined }
        : { ...record, held, since, layered: record.layered && layered };
    }
    await this.#keep(records);
  }

  #observe(readings: readonly Reading[]): void {
    for (const { backend, id, key, standsFor, value, bound, found, differs } of readings) {
      const { original, isSeeded, since } = this.#records[id] ?? {};
      // The record of a value that is made of others does not outlast a restart.
      const isDated = !differs && standsFor === undefined && since?.value === (bound ?? value);
      this.#report.observations.push({
        backend,
        id,
        key,
        standsFor,
        differs,
        live: this.#show(found),
        original: original === undefined || isSeeded ? undefined : this.#show(original),
        since: isDated ? since.at : undefined,
      });
    }
  }

  #warnOfOtherWriters(): void {
    const now = this.#options.clock.date();
    const held = Object.entries(this.#records).flatMap(([id, { key, held: value, drift }]) =>
      value === undefined ? [] : { id, key, value, drift: recent(drift, now)?.found },
    );
    if (this.#boot) return this.#boot.warnOfOtherWriters(held);
    for (const { drift, ...one } of held)
      if (drift !== undefined) this.#report.drift({ ...one, value: this.#show(one.value) }, this.#show(drift));
  }

  get #records(): ValueRecords {
    return recordsOf(this.#options.store.state, this.#backend.name);
  }

  #stateWith(records: ValueRecords): Partial<EngineState> {
    const [{ store }, { name, isPerBoot }] = [this.#options, this.#backend];
    const backends = { ...store.state.backends, [name]: { isPerBoot: isPerBoot || undefined, records } };
    if (Object.keys(records).length === 0) delete backends[name];
    return { backends, ...this.#boot?.stateBeside(records) };
  }

  #keep(records: ValueRecords): Promise<void> {
    return this.#options.store.keep(this.#stateWith(records));
  }

  #describe(key: string, wanted: string, found: string): void {
    this.#report.differences.push(`${excerpt(key, 200)}: wanted ${wanted}, found ${this.#quote(found)}`);
  }

  readonly #isSame = (written: string, found: string): boolean =>
    this.#backend.isSame?.(written, found) ?? meansTheSame(written, found);
  readonly #show = (value: string): string => this.#backend.show?.(value) ?? tidy(value);
  readonly #quote = (value: string): string => quote(this.#show(value));
}

function forSubject({ subject }: Assignment): string {
  return subject === undefined ? '' : ` for ${excerpt(subject)}`;
}

/** Past a few changes the value on show stays, or a writer of ever new ones would cost a write of the Profile at each pass. */
function driftAfter(before: ValueRecord['drift'], found: string, now: Date): ValueRecord['drift'] {
  const [last, at] = [recent(before, now), now.toISOString()];
  if (last === undefined) return { found, at };
  const { changes = 0 } = last;
  return last.found === found || changes >= maxDriftChanges ? { ...last, at } : { found, at, changes: changes + 1 };
}

function recent(drift: ValueRecord['drift'], now: Date): ValueRecord['drift'] {
  return drift && Date.parse(drift.at) > now.getTime() - driftMemoryMs ? drift : undefined;
}
