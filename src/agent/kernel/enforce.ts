import groupBy from 'lodash/groupBy.js';
import omitBy from 'lodash/omitBy.js';
import { excerpt, quote } from '../../text/findings.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import { readSetting } from '../../tuned/sysctl/setting.js';
import type { Assignment, Remark } from '../../tuning/model.js';
import type { AgentContext } from '../context.js';
import { causeOf, type Enforcement, failure, warning } from '../remarks.js';
import type { FileRecord } from '../state.js';
import { Seeds, type SeedsOptions } from './seeds.js';
import { findTargets, partnerOf, type Target, type Targets } from './targets.js';
import { compare, meansTheSame, tidy } from './values.js';

export type EnforceOptions = SeedsOptions & Pick<AgentContext, 'allowsProgramKeys' | 'clock'>;

export interface KeyEnforcement extends Enforcement {
  /** Keys that are passed over through no fault: optional ones that the kernel lacks, and cancelled ones. */
  readonly skipped: readonly string[];
}

/**
 * One pass over the kernel's files: restore those that are no longer named, write those that differ, and read back.
 * An original is on disk before its file is first written, and stays there until it is restored. So the pass can be
 * killed at any step, and run again.
 */
export async function enforce(assignments: readonly Assignment[], options: EnforceOptions): Promise<KeyEnforcement> {
  const targets = await findTargets(assignments, options.kernel, options.allowsProgramKeys);
  const pass = new Pass(options, targets.remarks);
  await pass.restore(targets);
  const readings = await pass.survey(targets.wanted.map((one) => rebased(one, options.memory.state.files[one.path])));
  if (options.dryRun) pass.describe(readings);
  else await pass.write(readings);
  return { remarks: pass.remarks, differences: pass.differences, skipped: [...targets.cancelled, ...pass.absent] };
}

/** A bound such as `>N` would be met by what a former layer wrote, and keep that. So it is held against the original, once. */
function rebased(target: Target, record: FileRecord | undefined): Target {
  if (record?.layered === undefined || record.layered === target.layered) return target;
  if (readSetting(target.value).operator === '') return target;
  const comparison = compare(target.value, record.original);
  if (comparison.state === 'incomparable') return target;
  return { ...target, value: comparison.state === 'holds' ? record.original : comparison.write };
}

interface Reading extends Target {
  readonly found: string;
  readonly differs: boolean;
}

class Pass {
  readonly remarks: Remark[];
  readonly differences: string[] = [];
  readonly absent: string[] = [];
  readonly #options: EnforceOptions;
  readonly #seeds: Seeds;
  /** A restored key can change others, so what differs after one is not known to be drift. */
  #hasRestored = false;

  constructor(options: EnforceOptions, remarks: readonly Remark[]) {
    this.#options = options;
    this.#seeds = new Seeds(options);
    this.remarks = [...remarks];
  }

  get #files(): Readonly<Record<string, FileRecord>> {
    return this.#options.memory.state.files;
  }

  async restore({ names }: Targets): Promise<void> {
    const { dryRun } = this.#options;
    await this.#trySaving(await this.#seeds.observe(this.#files));
    const isNamed = (path: string, record: Parameters<typeof names>[1]): boolean =>
      names(path, record) || names(partnerOf(path) ?? path, record);
    const unnamed = omitBy(this.#files, (record, path) => isNamed(path, record));
    const restorable = await this.#seeds.release(unnamed);
    const due = new Map(Object.entries(restorable).toReversed());
    // Restoring a broad key, such as `conf.all.forwarding`, can undo a narrow one. A second sweep mends that, but only
    // among originals that were read together: one that was read later may be the broad key's work.
    const rounds = Object.values(groupBy([...due], ([, { round = 0 }]) => round)).toReversed();
    for (const [path, record] of rounds.flatMap((some) => (dryRun ? some : [...some, ...some]))) {
      try {
        if (due.has(path)) await this.#putBack(path, record);
      } catch (error) {
        due.delete(path);
        const text = `its original ${quote(tidy(record.original))} cannot be restored, so our value stays until a reboot`;
        this.remarks.push(warning(record.key, `${text}: ${causeOf(error)}`));
      }
    }
    const kept = omitBy(this.#files, (_, path) => due.has(path) || (path in unnamed && !(path in restorable)));
    const settled = await this.#seeds.settle((path) => path in kept || isNamed(path, { key: sysctlAt(path) ?? path }));
    this.remarks.push(...settled.remarks);
    this.differences.push(...settled.differences);
    this.#hasRestored ||= settled.hasWritten;
    if (!dryRun) await this.#trySaving(kept);
  }

  /** Reads everything before anything is written, since one write can change other files. */
  async survey(wanted: readonly Target[]): Promise<Reading[]> {
    const readings: Reading[] = [];
    for (const target of wanted) {
      const reading = await this.#read(target);
      if (reading !== undefined) readings.push(reading);
    }
    return readings;
  }

  describe(readings: readonly Reading[]): void {
    for (const { key, value, found, differs } of readings) {
      if (differs) this.differences.push(`${excerpt(key, 200)}: wanted ${quote(value)}, found ${quote(tidy(found))}`);
    }
  }

  async write(readings: readonly Reading[]): Promise<void> {
    // The block may have been applied since the pass began.
    if (readings.some(({ path }) => !(path in this.#files))) await this.#seeds.observe(this.#files);
    await this.#trySaving(await this.#recordsFor(readings));
    if (!readings.some(({ differs }) => differs)) return this.#noteHeld(readings);

    const errors = new Map<string, unknown>();
    const sweep = async (some: readonly Reading[]): Promise<Reading[]> => {
      const holding: Reading[] = [];
      for (const reading of some) {
        try {
          if (await this.#correct(reading)) holding.push(reading);
        } catch (error) {
          errors.set(reading.path, error);
        }
      }
      return holding;
    };
    // A broad key can undo a narrow one before it here too.
    await sweep(await sweep(readings));
    const readBack = await this.survey(readings);
    for (const { key, path, value, found } of readBack.filter(({ differs }) => differs)) {
      const cause = errors.get(path) ?? 'the kernel took the value and kept another; use one that it can hold';
      this.remarks.push(failure(key, `wanted ${quote(value)}, but it is ${quote(tidy(found))}`, cause));
    }
    await this.#noteHeld(readBack);
  }

  async #read(target: Target): Promise<Reading | undefined> {
    try {
      const found = await this.#options.kernel.read(target.path);
      if (found === undefined && target.isOptional) return void this.absent.push(target.key);
      if (found === undefined)
        throw new Error('this kernel has no such key; check its spelling, and that its module is loaded');
      const comparison = compare(target.value, found);
      if (comparison.state === 'incomparable') throw new Error(comparison.why);
      return { ...target, found, differs: comparison.state === 'differs' };
    } catch (error) {
      this.remarks.push(failure(target.key, 'it cannot be set', error));
      return undefined;
    }
  }

  /** The records with these files' originals in them, and with any drift that the readings show. */
  async #recordsFor(readings: readonly Reading[]): Promise<Record<string, FileRecord>> {
    const { kernel, clock, logger } = this.#options;
    const files = { ...this.#files };
    const round = Object.values(files).reduce((next, one) => Math.max(next, (one.round ?? 0) + 1), 0) || undefined;
    for (const { key, path, value, found, differs, layered } of readings) {
      const record: FileRecord = files[path] ?? { ...this.#seeds.firstRecord(key, path, found, layered), round };
      const isSameWish = record.held === value;
      const hasDrifted = differs && isSameWish && !this.#hasRestored;
      if (hasDrifted) logger.warn({ key, wanted: value, found }, 'another writer has changed a key');
      const drift = hasDrifted ? { found, at: clock.date().toISOString() } : isSameWish ? record.drift : undefined;
      files[path] = {
        ...record,
        key,
        isWritten: record.isWritten || differs,
        layered: record.layered ?? (differs ? layered : undefined),
        drift,
      };

      const partner = partnerOf(path);
      if (partner === undefined) continue;
      const original = files[partner]?.original ?? (await kernel.read(partner).catch(() => undefined));
      if (original === undefined) continue;
      const other = files[partner] ?? this.#seeds.firstRecord(sysctlAt(partner) ?? partner, partner, original);
      // What we zero ourselves is no drift, if it is asked for again.
      const isWanted = readings.some((one) => one.path === partner);
      files[partner] = { ...other, isWritten: differs || other.isWritten, held: isWanted ? other.held : undefined };
    }
    return files;
  }

  /** Resolves to whether the file now holds its value. */
  async #correct(reading: Reading): Promise<boolean> {
    const { key, path, value, found: surveyed } = reading;
    const { kernel, memory, logger } = this.#options;
    const found = (await kernel.read(path)) ?? surveyed;
    const comparison = compare(value, found);
    if (comparison.state !== 'differs') return true;
    // Nearly always this is saved already. If it cannot be, the write must not happen.
    if (this.#files[path]?.isWritten !== true) {
      await memory.save({ files: await this.#recordsFor([{ ...reading, differs: true }]) });
    }
    await kernel.write(path, comparison.write);
    logger.info({ key, path, from: found, to: comparison.write }, 'wrote a key');
    return compare(value, (await kernel.read(path)) ?? found).state === 'holds';
  }

  async #putBack(path: string, { key, original, isWritten }: FileRecord): Promise<void> {
    const { kernel, dryRun, logger } = this.#options;
    // The kernel refuses a 0 here, and writes it itself when the partner is restored.
    const isZeroedByPartner = original === '0' && (this.#files[partnerOf(path) ?? path]?.original ?? '0') !== '0';
    const found = isWritten && !isZeroedByPartner ? await kernel.read(path) : undefined;
    if (found === undefined || meansTheSame(original, found)) return;
    if (dryRun) {
      this.differences.push(
        `${excerpt(key, 200)}: wanted its original ${quote(tidy(original))}, found ${quote(tidy(found))}`,
      );
      return;
    }
    await kernel.write(path, original);
    this.#hasRestored = true;
    if (!meansTheSame(original, (await kernel.read(path)) ?? original)) throw new Error('the kernel did not keep it');
    logger.info({ key, path, from: found, to: original }, 'restored a key');
  }

  async #noteHeld(readings: readonly Reading[]): Promise<void> {
    const files = { ...this.#files };
    for (const { path, value, differs, layered } of readings) {
      const record = files[path];
      if (record === undefined) continue;
      files[path] = differs
        ? { ...record, held: undefined }
        : { ...record, held: value, layered: record.layered && layered };
    }
    await this.#trySaving(files);
  }

  /** A full disk must not stop the keys whose originals are safe already. */
  async #trySaving(files: Record<string, FileRecord>): Promise<void> {
    await this.#options.memory.save({ files, seeds: this.#seeds.beside(files) }).catch((error: unknown) => {
      this.remarks.push({ severity: 'error', message: `${causeOf(error)}; free or repair that disk` });
    });
  }
}
