import groupBy from 'lodash/groupBy.js';
import once from 'lodash/once.js';
import partition from 'lodash/partition.js';
import unionBy from 'lodash/unionBy.js';
import { isSameData } from '../../api/stored.js';
import { codeOf } from '../../runtime/errors.js';
import { excerpt, quote } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import type { Plugin } from '../../tuned/plugins/plugin.js';
import { parseSysctlValue } from '../../tuned/sysctl/parse-value.js';
import { hasWildcard, wildcardPattern } from '../../tuned/wildcard.js';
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
import { driftAfter, recentDrift } from './drift.js';
import { type EngineState, recordsOf, type SaveTime, type ValueRecord, type ValueRecords } from './records.js';
import { correctionFor, isRounded, meansTheSame, tidy, writeOnly } from './values.js';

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

/** One write can undo another, or make room for it. Two that undo each other must not go on for ever. */
const maxSweeps = 3;

interface Reading extends WriteTarget {
  readonly found: string;
  readonly differs: boolean;
  /** The bound that is wanted, where `value` stands in for it. */
  readonly bound?: string;
}

class NotKept extends Error {}

/** One pass over one back end: restore, read, save the originals, write, and read back. */
export class BackendPass {
  readonly #backend: Backend;
  readonly #options: EngineOptions;
  readonly #report: PassReport;
  readonly #boot: BootSettings | undefined;
  readonly #mayWrite: boolean;
  /** The records as the pass found them, and as the disk is known to have their originals. */
  readonly #before: ValueRecords;
  #saved: ValueRecords;
  /** By id, what this pass's writes read back as, where that is not what was written and yet counts as it. */
  readonly #readsAs = new Map<string, ValueRecord['readsAs']>();
  /** By id, why an original could not be restored. */
  readonly #stuck = new Map<string, unknown>();
  /** Devices' settings that were not there to be read. */
  readonly #absent: WriteTarget[] = [];
  /** A write can change other values, so what differs after one is not known to be drift. */
  #hasWritten = false;

  constructor(backend: Backend, options: EngineOptions, report: PassReport) {
    this.#backend = backend;
    this.#options = options;
    this.#report = report;
    this.#mayWrite = !options.dryRun && !options.isPaused;
    this.#boot = backend.bootSettings?.(report, options.isReverting === true);
    this.#before = this.#records;
    this.#saved = this.#records;
  }

  /** What was written for an `undecided` key stays. */
  async run(assignments: readonly Assignment[], undecided: ReadonlySet<string>): Promise<void> {
    if (assignments.length + Object.keys(this.#records).length === 0 && !this.#boot) return;
    const { bootValues } = this.#options.store.state;
    const { targets, isNamed } = await this.#plan(assignments, undecided);
    await this.#restore(isNamed);
    const hasRestored = this.#hasWritten;
    // All is read before anything is written, since one write can change other values.
    const readings = (await this.#read(targets)).map((reading) => this.#rebased(reading));
    const fresh = readings.filter(({ id }) => !(id in this.#records));
    // A preset may have arrived since the pass began.
    if (fresh.length > 0) await this.#boot?.observe(this.#records);
    if (this.#mayWrite) {
      this.#observe(await this.#write(readings));
      // A write can bring new files, as a governor brings its own settings.
      const late = this.#hasWritten ? await this.#read(this.#absent.splice(0)) : [];
      if (late.length > 0) this.#observe(await this.#write(late));
    } else {
      if (!this.#options.dryRun && fresh.length > 0)
        await this.#keep(await this.#recordsWith(fresh.map((one) => ({ ...one, differs: false }))), 'afterPass');
      for (const { key, value, found, differs } of readings)
        if (differs) this.#describe(key, this.#quote(value), found);
      this.#observe(readings);
    }
    await this.#finishRestoring(isNamed);
    const hasNews = hasRestored || isNews(this.#before, this.#records, this.#report.lacks);
    if (hasNews || !isSameData(bootValues, this.#options.store.state.bootValues))
      await this.#keep(this.#records, 'afterPass');
    this.#warnOfOtherWriters();
  }

  /** Writes only these values, and only to the ids that their keys have held so far. */
  async rewrite(assignments: readonly Assignment[]): Promise<void> {
    const { targets } = await this.#plan(assignments, new Set());
    const own = targets.filter(({ id, key }) => this.#records[id]?.key === key);
    await this.#write(await this.#read(own));
  }

  async #plan(
    assignments: readonly Assignment[],
    undecided: ReadonlySet<string>,
  ): Promise<{ targets: WriteTarget[]; isNamed: IsNamed }> {
    const byId = new Map<string, Assignment>();
    const lostKeys = new Set(undecided);
    // As in sysctl.d, a key that is written out beats any glob.
    for (const assignment of partition(assignments, isLayerGlob).flat()) {
      try {
        for (const target of await this.#find(assignment)) {
          byId.delete(target.id);
          byId.set(target.id, target);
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
      targets: targets.map((one) => (one.layer === undefined ? one : { ...one, layered: one.value })),
      isNamed: (id, record) => names(id, record) || names(this.#backend.partnerOf?.(id)?.id ?? id, record),
    };
  }

  /** The assignment, for each id that it stands for on this node. */
  async #find(assignment: Assignment): Promise<Assignment[]> {
    const { key, isOptional, except = [] } = assignment;
    const ids = (await this.#backend.find?.(assignment.id)) ?? [assignment.id];
    const isGlob = isLayerGlob(assignment);
    if (ids.length === 0 && (isGlob || isOptional)) this.#report.lack(key, assignment.id);
    else if (ids.length === 0) this.#report.warn(key, 'it matches nothing on this node');
    if (!isGlob) return ids.map((id) => (id === assignment.id ? assignment : { ...assignment, id }));
    const excluded = except.map(wildcardPattern);
    // An interface may be gone by the time that it is read.
    return ids.flatMap((id) => (excluded.some((one) => one.test(id)) ? [] : { ...assignment, id, isOptional: true }));
  }

  async #restore(isNamed: IsNamed): Promise<void> {
    if (this.#boot) await this.#keep(await this.#boot.observe(this.#records));
    const unnamed = recordsWhere(this.#records, (id, record) => !isNamed(id, record));
    const due = Object.entries((await this.#boot?.release(unnamed)) ?? unnamed).toReversed();
    // Restoring a broad key, such as `conf.all.forwarding`, can undo a narrow one. A second sweep mends that, but only
    // among originals that were read together: one that was read later may be the broad key's work.
    const rounds = Object.values(groupBy(due, ([, { round = 0 }]) => round)).toReversed();
    for (const [id, record] of rounds.flatMap((some) => (this.#mayWrite ? [...some, ...some] : some))) {
      if (!this.#stuck.has(id))
        await this.#putBack(id, record, isNamed).catch((error: unknown) => this.#stuck.set(id, error));
    }
    if (this.#options.isPaused) return;
    const kept = recordsWhere(this.#records, (id) => !(id in unnamed) || this.#stuck.has(id));
    await this.#boot?.undo((id, record) => id in kept || isNamed(id, record), this.#writeBack.bind(this));
    if (this.#mayWrite) await this.#keep(kept);
  }

  /** An original that was out of bounds may be within them, now that the other keys have their values. */
  async #finishRestoring(isNamed: IsNamed): Promise<void> {
    const { isPerBoot } = this.#backend;
    for (const [id, first] of this.#stuck) {
      const record = this.#records[id];
      if (record === undefined) continue;
      try {
        if (!this.#hasWritten || !isOutOfBounds(first)) throw first;
        await this.#putBack(id, record, isNamed);
        await this.#keep(
          recordsWhere(this.#records, (other) => other !== id),
          'afterPass',
        );
      } catch (error) {
        const stays = `so our value stays${isPerBoot ? ' until a reboot' : ''}`;
        const text = `its original ${this.#quote(record.original)} cannot be restored, ${stays}`;
        this.#report.warn(record.key, text, error, isPerBoot ? 'warning' : 'error');
      }
    }
  }

  async #putBack(id: string, { key, original, isWritten, resets }: ValueRecord, isNamed: IsNamed): Promise<void> {
    // The kernel refuses a 0 here, and writes it itself when the partner is restored.
    const partner = this.#records[this.#backend.partnerOf?.(id)?.id ?? id];
    const isZeroedByPartner = original === '0' && (partner?.original ?? '0') !== '0';
    if (!isWritten || isZeroedByPartner || original === writeOnly) return;
    const others = Object.entries(resets ?? {}).filter(([other]) => !isNamed(other, { key }));
    for (const [one, value] of [[id, original] as const, ...others]) {
      const found = await this.#backend.read(one);
      if (found !== undefined && !this.#isSame(value, found))
        await this.#writeBack({ id: one, key, value }, found, 'its original');
    }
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
    this.#hasWritten = true;
    const kept = (await backend.read(id)) ?? value;
    if (!this.#isSame(value, kept) && (kept === found || !this.#isRounded(id, value, kept)))
      throw new NotKept('the kernel did not keep it');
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
      const { id, key, value, layer, subject } = target;
      try {
        const found = await this.#backend.read(id);
        if (found !== undefined) {
          const correction = correctionFor(value, found, this.#isSame);
          if (correction instanceof Error) throw correction;
          readings.push({ ...target, found, differs: correction !== undefined && !this.#countsAs(target, found) });
        } else if (!target.isOptional)
          throw new Error('this kernel has no such key; check its spelling, and that its module is loaded');
        else if (layer === undefined) {
          this.#absent.push(target);
          this.#report.lack(key, id.startsWith('/') ? id : `it on ${subject ?? id}`);
        } else if (!isLayerGlob(target)) this.#report.skipped.push(key);
      } catch (error) {
        this.#report.fail(key, `it cannot be set${forSubject(target)}`, error);
      }
    }
    return readings;
  }

  /** Whether this is what the value read back as, when it was written in this boot. */
  #countsAs({ id, value }: WriteTarget, found: string): boolean {
    const known = this.#readsAs.get(id) ?? this.#records[id]?.readsAs;
    return known?.written === value && known.found === found;
  }

  /** Returns the readings that may be written. A full disk stops only those whose originals it does not hold already. */
  async #saveOriginals(readings: readonly Reading[]): Promise<readonly Reading[]> {
    const { store } = this.#options;
    const records = await this.#recordsWith(readings);
    const isUnsaved = (id: string): boolean => this.#saved[id]?.isWritten !== records[id]?.isWritten;
    if (!readings.some(({ differs }) => differs) || !Object.keys(records).some(isUnsaved)) {
      await this.#keep(records);
      return readings;
    }
    try {
      await store.save(this.#stateWith(records));
      this.#saved = records;
      return readings;
    } catch (error) {
      const [safe, unsafe] = partition(readings, (one) => one.isOneWay || store.knows(one));
      for (const { key, differs } of unsafe)
        if (differs) this.#report.withhold(key, 'it is not written, since its original would be lost', error);
      await this.#keep(await this.#recordsWith(safe), 'now');
      return safe;
    }
  }

  /** The records with these readings' originals in them, and with any drift that they show. */
  async #recordsWith(readings: readonly Reading[]): Promise<ValueRecords> {
    const { clock, logger } = this.#options;
    const records = { ...this.#records };
    const round = Object.values(records).reduce((next, one) => Math.max(next, (one.round ?? 0) + 1), 0) || undefined;
    const isExpected = this.#hasWritten || this.#options.followsEdit || this.#backend.expectsDrift;
    const first = (id: string, key: string, found: string, layered?: string): ValueRecord => {
      const preset = this.#boot?.originalOf(id, found);
      return preset === undefined ? { key, original: found, isWritten: false } : { key, ...preset, layered };
    };
    for (const { key, id, value, found, differs, layered } of readings.filter(({ isOneWay }) => !isOneWay)) {
      const record = records[id] ?? { ...first(id, key, found, layered), round };
      const wasHeld = record.held === value;
      const hasDrifted = differs && wasHeld && !isExpected;
      if (hasDrifted) logger.warn({ key, wanted: value, found }, 'another writer has changed a key');
      records[id] = {
        ...record,
        key,
        isWritten: record.isWritten || differs,
        resets: differs && !record.isWritten ? await this.#originalsResetBy(id) : record.resets,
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

  async #originalsResetBy(id: string): Promise<ValueRecord['resets']> {
    const originals: [string, string][] = [];
    for (const other of (await this.#backend.resetBy?.(id)) ?? []) {
      const record = this.#records[other];
      const original = record?.isWritten ? record.original : await this.#backend.read(other).catch(() => undefined);
      if (other !== id && original !== undefined) originals.push([other, original]);
    }
    return originals.length === 0 ? undefined : Object.fromEntries(originals);
  }

  /** Writes what differs, until no write helps any more. Returns what was last read of each. */
  async #write(readings: readonly Reading[]): Promise<Reading[]> {
    const errors = new Map<string, unknown>();
    const mayHelp = ({ id, differs }: Reading): boolean =>
      differs && (!errors.has(id) || isOutOfBounds(errors.get(id)));
    const safe = await this.#saveOriginals(readings);
    let [latest, due] = [safe, safe.filter(mayHelp)];
    for (let sweep = 1; due.length > 0; sweep++) {
      for (const reading of due) {
        errors.delete(reading.id);
        await this.#correct(reading).catch((error: unknown) => errors.set(reading.id, error));
      }
      latest = await this.#read(latest);
      const isDone = sweep === maxSweeps || due.every(({ id }) => errors.has(id)) || !latest.some(mayHelp);
      due = isDone ? [] : [...(await this.#saveOriginals(latest.filter(mayHelp)))];
    }
    const isUnsupported = ({ id, subject }: Reading): boolean => !!subject && codeOf(errors.get(id)) === 'ENOTSUP';
    for (const { key, subject } of latest.filter(isUnsupported)) this.#report.lack(key, `it on ${subject}`);
    latest = latest.filter((one) => !isUnsupported(one));
    for (const reading of latest.filter(({ differs }) => differs)) {
      const { key, id, value, found } = reading;
      const text = `wanted ${this.#quote(value)}${forSubject(reading)}, but it is ${this.#quote(found)}`;
      this.#report.fail(key, text, errors.get(id) ?? 'another key undoes it; keep one of them');
    }
    await this.#keepHeld(latest);
    return safe.length === readings.length ? [...latest] : unionBy(latest, readings, 'id');
  }

  /** Rejects unless the value then holds. */
  async #correct(reading: Reading): Promise<void> {
    const { key, id, value } = reading;
    const backend = this.#backend;
    // An earlier write may have changed it.
    const found = this.#hasWritten ? await backend.read(id) : reading.found;
    const to = found === undefined ? undefined : correctionFor(value, found, this.#isSame);
    if (typeof to !== 'string') return;
    await backend.write(id, to);
    this.#hasWritten = true;
    this.#options.logger.info({ key, backend: backend.name, id, from: found, to }, 'wrote a key');
    const kept = await backend.read(id);
    if (kept === undefined || correctionFor(value, kept, this.#isSame) === undefined) return;
    const isOpaque = kept === writeOnly || this.#records[id]?.original === writeOnly;
    if (!isOpaque && !reading.mayReadAs?.(kept)) {
      if (!this.#isRounded(id, to, kept))
        throw new NotKept('the kernel took the value and kept another; use one that it can hold');
      // A kernel rounds alike each time, whereas another writer has only come between the write and the read.
      await backend.write(id, to);
      if ((await backend.read(id)) !== kept) return;
    }
    this.#readsAs.set(id, { written: value, found: kept });
  }

  async #keepHeld(readings: readonly Reading[]): Promise<void> {
    const records = { ...this.#records };
    const now = this.#options.clock.date().toISOString();
    // A device that appears takes its key's time, so that what is published does not depend on which are there.
    const times = once(() => new Map(Object.values(this.#before).map(({ key, since }) => [key, since])));
    for (const reading of readings) {
      const { id, key, value, bound, found, differs, layered } = reading;
      const [record, held] = [records[id], bound ?? value];
      if (record === undefined) continue;
      // A value that an earlier release wrote has no time, and gets none: that would be a guess, and a write.
      const known = record.held === held ? record.since : times().get(key);
      const since = record.held === held || known?.value === held ? known : { value: held, at: now };
      const readsAs = this.#countsAs(reading, found) ? { written: value, found } : undefined;
      records[id] = differs
        ? { ...record, held: undefined, since: undefined, readsAs }
        : { ...record, held, since, readsAs, layered: record.layered && layered };
    }
    await this.#keep(records);
  }

  #observe(readings: readonly Reading[]): void {
    const records = this.#records;
    for (const { backend, id, key, standsFor, value, bound, found, differs } of readings) {
      const { original, isSeeded, since, round, readsAs } = records[id] ?? {};
      if (original === writeOnly) {
        const then = found === writeOnly ? ', so it is written once for each change and boot' : '';
        this.#report.warn(key, `there is no original to restore, since the kernel showed none${then}`);
      }
      // The record of a value that is made of others does not outlast a restart.
      const isDated = !differs && standsFor === undefined && since?.value === (bound ?? value);
      this.#report.observations.push({
        backend,
        id,
        key,
        standsFor,
        differs,
        round,
        isRounded: !differs && readsAs !== undefined && original !== writeOnly,
        live: this.#show(found),
        original: original === undefined || isSeeded ? undefined : this.#show(original),
        since: isDated ? since.at : undefined,
      });
    }
  }

  #warnOfOtherWriters(): void {
    const now = this.#options.clock.date();
    const held = Object.entries(this.#records).flatMap(([id, { key, held: value, drift }]) =>
      value === undefined ? [] : { id, key, value, drift: recentDrift(drift, now)?.found },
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

  #keep(records: ValueRecords, when: SaveTime = 'withNext'): Promise<void> {
    return this.#options.store.keep(this.#stateWith(records), when);
  }

  #describe(key: string, wanted: string, found: string): void {
    this.#report.differences.push(`${excerpt(key, 200)}: wanted ${wanted}, found ${this.#quote(found)}`);
  }

  #isRounded(id: string, written: string, found: string): boolean {
    return this.#backend.mayRound === true && isRounded(id, written, found);
  }

  readonly #isSame = (written: string, found: string): boolean =>
    this.#backend.isSame?.(written, found) ?? meansTheSame(written, found);
  readonly #show = (value: string): string => this.#backend.show?.(value) ?? tidy(value);
  readonly #quote = (value: string): string => quote(this.#show(value));
}

function isLayerGlob({ layer, key }: Assignment): boolean {
  return layer !== undefined && hasWildcard(key);
}

/** As the kernel answers where another key's value stands in the way. */
function isOutOfBounds(error: unknown): boolean {
  return error instanceof NotKept || ['EINVAL', 'ERANGE', 'EBUSY'].includes(codeOf(error) ?? '');
}

function recordsWhere(records: ValueRecords, test: (id: string, record: ValueRecord) => boolean): ValueRecords {
  return Object.fromEntries(Object.entries(records).filter(([id, record]) => test(id, record)));
}

/** Whether records are worth a write of the disk. That processes and devices have come or gone is not. */
function isNews(before: ValueRecords, after: ValueRecords, lacks: PassReport['lacks']): boolean {
  const [old, next] = [before, after].map((records) => new Set(Object.values(records).map(({ key }) => key)));
  return (
    Object.values(before).some(({ key }) => !next?.has(key) && !lacks.has(key)) ||
    Object.entries(after).some(([id, one]) => (id in before ? !isSameData(before[id], one) : !old?.has(one.key)))
  );
}

function forSubject({ subject }: Assignment): string {
  return subject === undefined ? '' : ` for ${excerpt(subject)}`;
}
