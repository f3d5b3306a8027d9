import omitBy from 'lodash/omitBy.js';
import { type BootLine, lineFor } from '../../host/sysctl-files.js';
import { excerpt, quote } from '../../text/findings.js';
import { zeroedBy } from '../../tuned/sysctl/cancelling.js';
import { pathOfSysctl, sysctlAt } from '../../tuned/sysctl/conf.js';
import { type Backend, type BackendContext, keyWarning, type PassReport, type Presets } from '../engine/backend.js';
import type { BootValue, EngineState, ValueRecords } from '../engine/records.js';
import { meansTheSame, tidy } from '../engine/values.js';

type Options = Pick<BackendContext, 'store' | 'dryRun' | 'logger'> & { readonly isReverting: boolean };

/** The file that the kernel sets to 0 when this one is written. */
export function zeroedFile(path: string): { id: string; key: string } | undefined {
  const key = zeroedBy(sysctlAt(path) ?? '');
  return key === undefined ? undefined : { id: pathOfSysctl(key), key };
}

const withZeroed = (path: string): string[] => [path, zeroedFile(path)?.id ?? path];

/** One pass's account of the values that the mutator's block in sysctl.d has put in the kernel, at boot or since. */
export class BootBlock implements Presets {
  readonly #kernel: Backend;
  readonly #options: Options;
  readonly #readLines: () => Promise<readonly BootLine[]>;
  /** By path, as `#block` is. */
  readonly #values: Map<string, BootValue>;
  #block: ReadonlyMap<string, string> = new Map();
  #hostLines: readonly BootLine[] = [];

  constructor(kernel: Backend, options: Options, readLines: () => Promise<readonly BootLine[]>) {
    this.#kernel = kernel;
    this.#options = options;
    this.#readLines = readLines;
    this.#values = new Map(Object.entries(options.store.state.bootValues));
  }

  stateBeside(records: ValueRecords): Partial<EngineState> {
    return { bootValues: Object.fromEntries([...this.#values].filter(([path]) => !(path in records))) };
  }

  async observe(before: ValueRecords): Promise<ValueRecords> {
    const lines = await this.#readLines();
    this.#hostLines = lines.filter(({ isOurs }) => !isOurs);
    this.#block = new Map(
      lines.flatMap(({ key, value, isOurs }) => (isOurs && value !== undefined ? [[pathOfSysctl(key), value]] : [])),
    );
    const records = { ...before };
    for (const [path, value] of this.#block) {
      const found = await this.#read(path);
      if (found === undefined) continue;
      const [record, known] = [records[path], this.#values.get(path)];
      const isApplied = meansTheSame(value, found);
      if (record === undefined) {
        if (isApplied && known?.original !== found) this.#values.set(path, { ...known, ours: found });
        else if (known?.ours !== found) this.#values.set(path, { original: found, isDue: known?.isDue });
      } else if (isApplied && found !== record.original) {
        for (const one of withZeroed(path)) if (records[one]) records[one] = { ...records[one], isWritten: true };
      }
    }
    return records;
  }

  originalOf(path: string, found: string): ReturnType<Presets['originalOf']> {
    const known = this.#values.get(path);
    if (known?.ours !== found) return undefined;
    if (known.original !== undefined) return { original: known.original, isWritten: true };
    const original = lineFor(sysctlAt(path) ?? '', this.#hostLines)?.value ?? found;
    return { original, isWritten: false, isSeeded: true };
  }

  async release(unnamed: ValueRecords): Promise<ValueRecords> {
    const taken: string[] = [];
    for (const [path, { original, isSeeded }] of Object.entries(unnamed)) {
      if (isSeeded) {
        this.#values.set(path, { ours: await this.#read(path), isDue: true });
        // What was found in the file that the block zeroed is no original either.
        taken.push(...withZeroed(path));
      } else if (this.#block.has(path) && zeroedFile(path) === undefined) {
        // The block may be applied again before it loses the key.
        this.#values.set(path, { original, isDue: true });
      }
    }
    return omitBy(unnamed, (_, path) => taken.includes(path));
  }

  /** A key that only the block has ever had is left alone, since the block can arrive before the Tuned does. */
  async undo(isNamed: (id: string, key: string) => boolean, report: PassReport): Promise<{ hasWritten: boolean }> {
    const { dryRun, isReverting, logger } = this.#options;
    let hasWritten = false;
    for (const [path, { ours, original, isDue }] of this.#values) {
      const [key, isInBlock] = [sysctlAt(path) ?? path, this.#block.has(path)];
      if (isNamed(path, key) || (isInBlock && !isDue && !isReverting)) continue;
      const found = await this.#read(path);
      if (found === undefined || found !== ours) {
        if (!isInBlock) this.#values.delete(path);
        continue;
      }
      const stays = `so ${quote(tidy(found))} stays until a reboot${isInBlock ? ' after the block has lost the key' : ''}`;
      const hosts = original === undefined ? this.#hostValueFor(path) : { path, value: original };
      if (hosts === undefined) {
        const cause = 'its first value came from our block in sysctl.d, and no other line there sets it';
        report.diagnostics.push(keyWarning(key, `${cause}, ${stays}; to end that sooner, set it by hand`));
      } else if (hosts.path === path && meansTheSame(hosts.value, found)) {
        this.#values.set(path, { original: found, isDue: true });
      } else if (dryRun) {
        const wanted = `wanted the host's ${quote(tidy(hosts.value))}`;
        report.differences.push(`${excerpt(key, 200)}: ${wanted}, found ${quote(tidy(found))}`);
      } else {
        try {
          await this.#kernel.write(hosts.path, hosts.value);
          if (!meansTheSame(hosts.value, (await this.#kernel.read(hosts.path)) ?? hosts.value))
            throw new Error('the kernel did not keep it');
          logger.info({ key: sysctlAt(hosts.path), id: hosts.path, to: hosts.value }, 'restored a key');
          hasWritten = true;
          this.#values.set(path, { original: await this.#read(path), isDue: true });
        } catch (error) {
          report.diagnostics.push(keyWarning(key, `the host's value cannot be restored, ${stays}`, error));
        }
      }
    }
    return { hasWritten };
  }

  /** What the host's own lines would have left. Of two keys that zero each other, the later line decides. */
  #hostValueFor(path: string): { readonly path: string; readonly value: string } | undefined {
    const candidates = withZeroed(path).flatMap((one) => {
      const line = lineFor(sysctlAt(one) ?? '', this.#hostLines);
      return line === undefined ? [] : { path: one, value: line.value, index: this.#hostLines.indexOf(line) };
    });
    return candidates.toSorted((a, b) => a.index - b.index).at(-1);
  }

  #read(path: string): Promise<string | undefined> {
    return this.#kernel.read(path).catch(() => undefined);
  }
}
