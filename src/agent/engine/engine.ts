import groupBy from 'lodash/groupBy.js';
import omitBy from 'lodash/omitBy.js';
import type { Clock } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import type { Logger } from '../../runtime/logger.js';
import { excerpt, quote } from '../../text/findings.js';
import { type Assignment, type Diagnostic, ofLayer } from '../../tuned/desired/tuning.js';
import { parseSysctlValue } from '../../tuned/sysctl/parse-value.js';
import {
  type Backend,
  driftWarning,
  hasValue,
  keyError,
  keyWarning,
  type PassReport,
  type Presets,
  type WriteTarget,
} from './backend.js';
import { type EngineState, type EngineStore, recordsOf, type ValueRecord, type ValueRecords } from './records.js';
import { type Comparison, compare, meansTheSame, tidy } from './values.js';

export interface EngineOptions {
  /** In the order of writing. */
  readonly backends: readonly Backend[];
  readonly store: EngineStore;
  readonly dryRun: boolean;
  /** Undoes even the presets that are still asked for. */
  readonly isReverting?: boolean;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** How long a repair stays in the Profile, for someone to see. */
const driftMemoryMs = 3_600_000;

/**
 * Holds the node to these assignments, and restores all else that was ever written. An original is on disk before its
 * first write, and stays there until it is restored. So a pass can be killed at any step, and run again.
 */
export async function enforce(assignments: readonly Assignment[], options: EngineOptions): Promise<PassReport> {
  const report: PassReport = { diagnostics: [], differences: [], skipped: [] };
  for (const backend of options.backends) {
    try {
      await new BackendPass(backend, options, report).run(assignments.filter((one) => one.backend === backend.name));
    } catch (error) {
      report.diagnostics.push(keyError(`[${backend.name}]`, 'it is left as it is', error));
    }
  }
  const layers = new Map(assignments.map(({ key, layer }) => [key, layer]));
  const all = [...report.diagnostics, ...withoutBackend(assignments, options.store.state, options.backends)];
  return { ...report, diagnostics: all.map((one) => ofLayer(one, layers.get(one.key ?? ''))) };
}

/** What a newer release has asked for or written, through a back end that this one lacks. Its records stay. */
function withoutBackend(
  assignments: readonly Assignment[],
  state: EngineState,
  known: readonly Backend[],
): Diagnostic[] {
  const isUnknown = (backend: string): boolean => !known.some(({ name }) => name === backend);
  const cause = (backend: string): string => `this release has no back end ${quote(backend)}; run a newer agent`;
  const unwritten = assignments
    .filter(({ backend }) => isUnknown(backend))
    .map(({ key, backend }) => keyError(key, 'it is not written', cause(backend)));
  const unrestored = Object.keys(state.backends)
    .filter(isUnknown)
    .flatMap((backend) =>
      Object.values(recordsOf(state, backend))
        .filter(({ isWritten }) => isWritten)
        .map(({ key }) => keyWarning(key, 'its original is kept, and cannot be restored', cause(backend))),
    );
  return [...unwritten, ...unrestored];
}

interface Target extends WriteTarget {
  /** A layer's value as it was written, which `value` may stand in for. */
  readonly layered: string | undefined;
}

interface Reading extends Target {
  readonly found: string;
  readonly differs: boolean;
}

/** Whether the tuning names an id, or may. It is then not restored, even if we cannot say what it should hold. */
type IsNamed = (id: string, record: Pick<ValueRecord, 'key' | 'layered'>) => boolean;

class BackendPass {
  readonly #backend: Backend;
  readonly #options: EngineOptions;
  readonly #report: PassReport;
  readonly #presets: Presets | undefined;
  /** A restored value can change others, so what differs after one is not known to be drift. */
  #hasRestored = false;

  constructor(backend: Backend, options: EngineOptions, report: PassReport) {
    this.#backend = backend;
    this.#options = options;
    this.#report = report;
    this.#presets = backend.presets?.(options.isReverting === true);
  }

  async run(assignments: readonly Assignment[]): Promise<void> {
    if (assignments.length + Object.keys(this.#records).length === 0 && !this.#presets) return;
    const { targets, isNamed } = await this.#plan(assignments);
    await this.#restore(isNamed);
    // All is read before anything is written, since one write can change other values.
    const readings = await this.#read(targets.map((target) => this.#rebased(target)));
    if (this.#options.dryRun) {
      for (const { key, value, found, differs } of readings)
        if (differs) this.#describe(key, this.#quote(value), found);
    } else {
      await this.#saveOriginals(readings);
      await this.#saveHeld(readings.some(({ differs }) => differs) ? await this.#write(readings) : readings);
    }
    this.#warnOfOtherWriters();
  }

  async #plan(assignments: readonly Assignment[]): Promise<{ targets: Target[]; isNamed: IsNamed }> {
    const { diagnostics, skipped } = this.#report;
    const byId = new Map<string, Assignment>();
    const lostKeys = new Set<string>();
    for (const assignment of assignments) {
      try {
        const ids = (await this.#backend.find?.(assignment.id)) ?? [assignment.id];
        if (ids.length === 0) diagnostics.push(keyWarning(assignment.key, 'it matches nothing on this node'));
        for (const id of ids) {
          byId.delete(id);
          byId.set(id, { ...assignment, id });
        }
      } catch (error) {
        lostKeys.add(assignment.key);
        diagnostics.push(keyError(assignment.key, 'it is not written', error));
      }
    }
    const found = [...byId.values()];
    const plan = (await this.#backend.plan?.(found)) ?? { targets: found.filter(hasValue) };
    diagnostics.push(...(plan.diagnostics ?? []));
    skipped.push(...(plan.cancelled ?? []));
    for (const target of plan.targets) byId.set(target.id, target);

    // What a layer wrote does not outlast the layer for the sake of a value that is not known.
    const names: IsNamed = (id, { key, layered }) =>
      lostKeys.has(key) || (layered === undefined ? byId.has(id) : byId.get(id)?.value !== undefined);
    return {
      targets: plan.targets.map((one) => ({ ...one, layered: one.layer === undefined ? undefined : one.value })),
      isNamed: (id, record) => names(id, record) || names(this.#backend.partnerOf?.(id)?.id ?? id, record),
    };
  }

  async #restore(isNamed: IsNamed): Promise<void> {
    const { dryRun } = this.#options;
    if (this.#presets) await this.#trySaving(await this.#presets.observe(this.#records));
    const unnamed = omitBy(this.#records, (record, id) => isNamed(id, record));
    const due = Object.entries((await this.#presets?.release(unnamed)) ?? unnamed).toReversed();
    const stuck = new Set<string>();
    // Restoring a broad key, such as `conf.all.forwarding`, can undo a narrow one. A second sweep mends that, but only
    // among originals that were read together: one that was read later may be the broad key's work.
    const rounds = Object.values(groupBy(due, ([, { round = 0 }]) => round)).toReversed();
    for (const [id, record] of rounds.flatMap((some) => (dryRun ? some : [...some, ...some]))) {
      try {
        if (!stuck.has(id)) await this.#putBack(id, record);
      } catch (error) {
        stuck.add(id);
        const stays = `so our value stays${this.#backend.isPerBoot ? ' until a reboot' : ''}`;
        const text = `its original ${this.#quote(record.original)} cannot be restored, ${stays}`;
        this.#report.diagnostics.push(keyWarning(record.key, text, error));
      }
    }
    const kept = omitBy(this.#records, (_, id) => id in unnamed && !stuck.has(id));
    const undone = await this.#presets?.undo((id, key) => id in kept || isNamed(id, { key }), this.#report);
    this.#hasRestored ||= undone?.hasWritten === true;
    if (!dryRun) await this.#trySaving(kept);
  }

  async #putBack(id: string, { key, original, isWritten }: ValueRecord): Promise<void> {
    const backend = this.#backend;
    // The kernel refuses a 0 here, and writes it itself when the partner is restored.
    const partner = this.#records[backend.partnerOf?.(id)?.id ?? id];
    const isZeroedByPartner = original === '0' && (partner?.original ?? '0') !== '0';
    const found = isWritten && !isZeroedByPartner ? await backend.read(id) : undefined;
    if (found === undefined || this.#isSame(original, found)) return;
    if (this.#options.dryRun) return this.#describe(key, `its original ${this.#quote(original)}`, found);
    await backend.write(id, original);
    this.#hasRestored = true;
    if (!this.#isSame(original, (await backend.read(id)) ?? original)) throw new Error('the kernel did not keep it');
    this.#options.logger.info({ key, backend: backend.name, id, from: found, to: original }, 'restored a key');
  }

  /** A bound such as `>N` would be met by what a former layer wrote, and keep that. So it is held against the original, once. */
  #rebased(target: Target): Target {
    const record = this.#records[target.id];
    if (record?.layered === undefined || record.layered === target.layered) return target;
    if (parseSysctlValue(target.value).operator === '') return target;
    const comparison = this.#compare(target.value, record.original);
    if (comparison.state === 'incomparable') return target;
    return { ...target, value: comparison.state === 'holds' ? record.original : comparison.write };
  }

  async #read(targets: readonly Target[]): Promise<Reading[]> {
    const readings: Reading[] = [];
    for (const target of targets) {
      try {
        const found = await this.#backend.read(target.id);
        if (found !== undefined) {
          const comparison = this.#compare(target.value, found);
          if (comparison.state === 'incomparable') throw new Error(comparison.why);
          readings.push({ ...target, found, differs: comparison.state === 'differs' });
        } else if (target.isOptional) this.#report.skipped.push(target.key);
        else throw new Error('this kernel has no such key; check its spelling, and that its module is loaded');
      } catch (error) {
        this.#report.diagnostics.push(keyError(target.key, 'it cannot be set', error));
      }
    }
    return readings;
  }

  async #saveOriginals(readings: readonly Reading[]): Promise<void> {
    // A preset may have arrived since the pass began.
    if (readings.some(({ id }) => !(id in this.#records))) await this.#presets?.observe(this.#records);
    await this.#trySaving(await this.#recordsWith(readings));
  }

  /** The records with these readings' originals in them, and with any drift that they show. */
  async #recordsWith(readings: readonly Reading[]): Promise<ValueRecords> {
    const { clock, logger } = this.#options;
    const records = { ...this.#records };
    const round = Object.values(records).reduce((next, one) => Math.max(next, (one.round ?? 0) + 1), 0) || undefined;
    const first = (id: string, key: string, found: string, layered?: string): ValueRecord => {
      const preset = this.#presets?.originalOf(id, found);
      return preset === undefined ? { key, original: found, isWritten: false } : { key, ...preset, layered };
    };
    for (const { key, id, value, found, differs, layered } of readings.filter(({ isOneWay }) => !isOneWay)) {
      const record = records[id] ?? { ...first(id, key, found, layered), round };
      const wasHeld = record.held === value;
      const hasDrifted = differs && wasHeld && !this.#hasRestored;
      if (hasDrifted) logger.warn({ key, wanted: value, found }, 'another writer has changed a key');
      records[id] = {
        ...record,
        key,
        isWritten: record.isWritten || differs,
        layered: record.layered ?? (differs ? layered : undefined),
        drift: hasDrifted ? { found, at: clock.date().toISOString() } : wasHeld ? record.drift : undefined,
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
    for (const { key, id, value, found } of readBack.filter(({ differs }) => differs)) {
      const cause = errors.get(id) ?? 'the kernel took the value and kept another; use one that it can hold';
      const text = `wanted ${this.#quote(value)}, but it is ${this.#quote(found)}`;
      this.#report.diagnostics.push(keyError(key, text, cause));
    }
    return readBack;
  }

  /** Resolves to whether the value now holds. */
  async #correct(reading: Reading): Promise<boolean> {
    const { key, id, value, isOneWay } = reading;
    const backend = this.#backend;
    const found = (await backend.read(id)) ?? reading.found;
    const comparison = this.#compare(value, found);
    if (comparison.state !== 'differs') return true;
    // Nearly always this is saved already. If it cannot be, the write must not happen.
    if (!isOneWay && this.#records[id]?.isWritten !== true)
      await this.#save(await this.#recordsWith([{ ...reading, differs: true }]));
    await backend.write(id, comparison.write);
    this.#options.logger.info({ key, backend: backend.name, id, from: found, to: comparison.write }, 'wrote a key');
    return this.#compare(value, (await backend.read(id)) ?? found).state === 'holds';
  }

  async #saveHeld(readings: readonly Reading[]): Promise<void> {
    const records = { ...this.#records };
    for (const { id, value, differs, layered } of readings) {
      const record = records[id];
      if (record === undefined) continue;
      records[id] = differs
        ? { ...record, held: undefined }
        : { ...record, held: value, layered: record.layered && layered };
    }
    await this.#trySaving(records);
  }

  #warnOfOtherWriters(): void {
    const since = this.#options.clock.date().getTime() - driftMemoryMs;
    const held = Object.entries(this.#records).flatMap(([id, { key, held: value, drift }]) => {
      const isRecent = drift !== undefined && Date.parse(drift.at) > since;
      return value === undefined ? [] : { id, key, value, drift: isRecent ? drift.found : undefined };
    });
    const warnings =
      this.#backend.otherWriters?.(held) ??
      held.flatMap(({ drift, ...one }) =>
        drift === undefined ? [] : driftWarning({ ...one, value: this.#show(one.value) }, this.#show(drift)),
      );
    this.#report.diagnostics.push(...warnings);
  }

  get #records(): ValueRecords {
    return recordsOf(this.#options.store.state, this.#backend.name);
  }

  #save(records: ValueRecords): Promise<void> {
    const [{ store }, { name, isPerBoot }] = [this.#options, this.#backend];
    const backends = { ...store.state.backends, [name]: { isPerBoot: isPerBoot || undefined, records } };
    if (Object.keys(records).length === 0) delete backends[name];
    return store.save({ backends, ...this.#presets?.stateBeside(records) });
  }

  /** A full disk must not stop the keys whose originals are safe already. */
  #trySaving(records: ValueRecords): Promise<void> {
    return this.#save(records).catch((error: unknown) => {
      this.#report.diagnostics.push({ severity: 'error', message: `${messageOf(error)}; free or repair that disk` });
    });
  }

  #describe(key: string, wanted: string, found: string): void {
    this.#report.differences.push(`${excerpt(key, 200)}: wanted ${wanted}, found ${this.#quote(found)}`);
  }

  readonly #isSame = (written: string, found: string): boolean =>
    this.#backend.isSame?.(written, found) ?? meansTheSame(written, found);
  readonly #compare = (wanted: string, found: string): Comparison => compare(wanted, found, this.#isSame);
  readonly #show = (value: string): string => this.#backend.show?.(value) ?? tidy(value);
  readonly #quote = (value: string): string => quote(this.#show(value));
}
