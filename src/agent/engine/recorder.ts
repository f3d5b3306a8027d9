import difference from 'lodash/difference.js';
import once from 'lodash/once.js';
import partition from 'lodash/partition.js';
import size from 'lodash/size.js';
import { viewOf } from '../../host/view.js';
import type { WriteTarget } from './backend.js';
import { driftAfter } from './drift.js';
import type { PassContext, ValueReading } from './pass-context.js';
import type { ValueRecord, ValueRecords } from './records.js';

/** Turns readings into records: the original before a write, and what holds after it. */
export class Recorder {
  readonly #pass: PassContext;
  /** The records as the disk is known to have their originals. */
  #saved: ValueRecords;
  /** By id, what this pass's writes read back as, where that is not what was written and yet counts as it. */
  readonly #readsAs = new Map<string, ValueRecord['readsAs']>();

  constructor(pass: PassContext) {
    this.#pass = pass;
    this.#saved = pass.before;
  }

  /** From now on, `found` counts as the value that was written. */
  accept({ id, value }: WriteTarget, found: string): void {
    this.#readsAs.set(id, { written: value, found });
  }

  /** Whether this is what the value read back as, when it was written in this boot. */
  countsAs({ id, value }: WriteTarget, found: string): boolean {
    const known = this.#readsAs.get(id) ?? this.#pass.records[id]?.readsAs;
    return known?.written === value && known.found === found;
  }

  /** Returns the readings that may be written. A full disk stops only those whose originals it does not hold already. */
  async saveOriginals(readings: readonly ValueReading[]): Promise<readonly ValueReading[]> {
    const { store } = this.#pass.options;
    const records = await this.recordsWith(readings);
    const isUnsaved = (id: string): boolean =>
      this.#saved[id]?.isWritten !== records[id]?.isWritten ||
      size(this.#saved[id]?.resets) < size(records[id]?.resets);
    if (!readings.some(({ differs }) => differs) || !Object.keys(records).some(isUnsaved)) {
      await this.#pass.keep(records);
      return readings;
    }
    try {
      await store.save(this.#pass.stateWith(records));
      this.#saved = records;
      return readings;
    } catch (error) {
      const [safe, unsafe] = partition(readings, (one) => one.isOneWay || store.knows(one));
      for (const { key, differs } of unsafe)
        if (differs) this.#pass.report.withhold(key, 'it is not written, since its original would be lost', error);
      await this.#pass.keep(await this.recordsWith(safe), 'now');
      return safe;
    }
  }

  async keepHeld(readings: readonly ValueReading[]): Promise<void> {
    const records = { ...this.#pass.records };
    const now = this.#pass.options.clock.date().toISOString();
    // A device that appears takes its key's time, so that what is published does not depend on which are there.
    const times = once(() => new Map(Object.values(this.#pass.before).map(({ key, since }) => [key, since])));
    for (const reading of readings) {
      const { id, key, value, bound, found, differs, layered } = reading;
      const [record, held] = [records[id], bound ?? value];
      if (record === undefined) continue;
      // A value that an earlier release wrote has no time, and gets none: that would be a guess, and a write.
      const known = record.held === held ? record.since : times().get(key);
      const since = record.held === held || known?.value === held ? known : { value: held, at: now };
      const readsAs = this.countsAs(reading, found) ? { written: value, found } : undefined;
      records[id] = differs
        ? { ...record, held: undefined, since: undefined, readsAs }
        : { ...record, held, since, readsAs, layered: record.layered && layered };
    }
    await this.#pass.keep(records);
  }

  /** The records with these readings' originals in them, and with any drift that they show. */
  async recordsWith(readings: readonly ValueReading[]): Promise<ValueRecords> {
    const { clock, logger, root } = this.#pass.options;
    const node = viewOf(root);
    const records = { ...this.#pass.records };
    const round = Object.values(records).reduce((next, one) => Math.max(next, (one.round ?? 0) + 1), 0) || undefined;
    const isExpected = this.#pass.hasWritten || this.#pass.options.followsEdit || this.#pass.backend.expectsDrift;
    const first = (id: string, key: string, found: string, layered?: string): ValueRecord => {
      // What is found under one name may be what we wrote under another.
      const [, written] = this.#pass.namesakesOf(id, records).find(([, one]) => one.isWritten) ?? [];
      if (written !== undefined) return { key, original: written.original, resets: written.resets, isWritten: true };
      const preset = this.#pass.boot?.originalOf(id, found);
      return preset === undefined ? { key, original: found, isWritten: false } : { key, ...preset, layered };
    };
    for (const { key, id, value, found, differs, layered } of readings.filter(({ isOneWay }) => !isOneWay)) {
      const record = records[id] ?? {
        ...first(id, key, found, layered),
        round,
        device: this.#pass.backend.tracker?.markOf(id, node),
      };
      const wasHeld = record.held === value;
      const hasDrifted = differs && wasHeld && !isExpected;
      if (hasDrifted) logger.warn({ key, wanted: value, found }, 'another writer has changed a key');
      records[id] = {
        ...record,
        key,
        isWritten: record.isWritten || differs,
        resets: differs ? await this.#resetsAfter({ id, value, found }, record) : record.resets,
        alike: differs && !wasHeld ? this.#pass.backend.alikeOf?.(id, value) : record.alike,
        layered: record.layered ?? (differs ? layered : undefined),
        drift: hasDrifted ? driftAfter(record.drift, found, clock.date()) : wasHeld ? record.drift : undefined,
      };

      // A name that is cancelled holds nothing, so what it finds on its return is no drift.
      for (const [name, one] of this.#pass.namesakesOf(id, records))
        if (!readings.some((reading) => reading.id === name)) records[name] = { ...one, held: undefined };

      const partner = this.#pass.backend.partnerOf?.(id);
      if (partner === undefined) continue;
      const original =
        records[partner.id]?.original ?? (await this.#pass.backend.read(partner.id).catch(() => undefined));
      if (original === undefined) continue;
      const other = records[partner.id] ?? first(partner.id, partner.key, original);
      // What we zero ourselves is no drift, if it is asked for again.
      const held = readings.some((one) => one.id === partner.id) ? other.held : undefined;
      records[partner.id] = { ...other, isWritten: differs || other.isWritten, held };
    }
    return records;
  }

  /** With the originals of what this value resets and the last one did not. What that one reset may be its work. */
  async #resetsAfter(
    { id, value, found }: Pick<ValueReading, 'id' | 'value' | 'found'>,
    { isWritten, held, resets }: ValueRecord,
  ): Promise<ValueRecord['resets']> {
    const { backend, records } = this.#pass;
    if (backend.resetBy === undefined || (isWritten && held === value)) return resets;
    const reached = isWritten ? await backend.resetBy(id, found) : [];
    const originals: [string, string][] = [];
    for (const other of difference(await backend.resetBy(id, value), [id], reached)) {
      const record = records[other];
      const original = record?.isWritten ? record.original : await backend.read(other).catch(() => undefined);
      if (original !== undefined) originals.push([other, original]);
    }
    return originals.length === 0 ? resets : { ...Object.fromEntries(originals), ...resets };
  }
}
