import omitBy from 'lodash/omitBy.js';
import { type BootLine, lineFor } from '../../host/sysctl-files.js';
import { excerpt, quote } from '../../text/findings.js';
import { pathOfSysctl, sysctlAt } from '../../tuned/sysctl/conf.js';
import type { Remark } from '../../tuning/model.js';
import type { AgentContext } from '../context.js';
import { causeOf, type Enforcement, warning } from '../remarks.js';
import type { FileRecord, Memory, Seed, State } from '../state.js';
import type { Kernel } from './files.js';
import { partnerOf } from './targets.js';
import { meansTheSame, tidy } from './values.js';

export interface SeedsOptions extends Pick<AgentContext, 'dryRun' | 'logger'> {
  readonly kernel: Kernel;
  readonly memory: Memory;
  readonly readBootLines: () => Promise<readonly BootLine[]>;
  /** Takes back even the keys that the block still has. */
  readonly isReverting?: boolean;
}

type Files = State['files'];

/**
 * One pass's account of the values that the mutator's block in sysctl.d has put in the kernel, at boot or since.
 * Those are ours although the agent never wrote them, so none is ever taken for an original.
 */
export class Seeds {
  readonly #options: SeedsOptions;
  readonly #seeds: Map<string, Seed>;
  #hostLines: readonly BootLine[] = [];
  /** By path. */
  #block: ReadonlyMap<string, string> = new Map();

  constructor(options: SeedsOptions) {
    this.#options = options;
    this.#seeds = new Map(Object.entries(options.memory.state.seeds ?? {}));
  }

  /** Saved together with the records, so that a key passes between the two in one step. */
  beside(files: Files): State['seeds'] {
    const seeds = [...this.#seeds].filter(([path]) => files[path] === undefined);
    return seeds.length === 0 ? undefined : Object.fromEntries(seeds);
  }

  /** Compares the block with the kernel. Returns the records, in which a write by the block counts as one of ours. */
  async observe(files: Files): Promise<Files> {
    const lines = await this.#options.readBootLines();
    this.#hostLines = lines.filter(({ isOurs }) => !isOurs);
    this.#block = new Map(
      lines.flatMap(({ key, value, isOurs }) => (isOurs && value !== undefined ? [[pathOfSysctl(key), value]] : [])),
    );
    const records = { ...files };
    for (const [path, value] of this.#block) {
      const found = await this.#read(path);
      if (found === undefined) continue;
      const [record, seed] = [records[path], this.#seeds.get(path)];
      const isApplied = meansTheSame(value, found);
      if (record === undefined) {
        if (isApplied && seed?.original !== found) this.#seeds.set(path, { ...seed, ours: found });
        else if (seed?.ours !== found) this.#seeds.set(path, { original: found, isDue: seed?.isDue });
      } else if (isApplied && found !== record.original) {
        for (const one of [path, partnerOf(path) ?? path]) {
          const written = records[one];
          if (written !== undefined) records[one] = { ...written, isWritten: true };
        }
      }
    }
    return records;
  }

  /** The record for a file that is named for the first time, and holds `found`. */
  firstRecord(key: string, path: string, found: string, layered?: string): FileRecord {
    const seed = this.#seeds.get(path);
    if (seed?.ours !== found) return { key, original: found, isWritten: false };
    if (seed.original !== undefined) return { key, original: seed.original, isWritten: true, layered };
    const original = lineFor(sysctlAt(path) ?? '', this.#hostLines)?.value ?? found;
    return { key, original, isWritten: false, isSeeded: true, layered };
  }

  /** Takes over from the records that are no longer named. Returns those of them that have a true original to restore. */
  async release(due: Files): Promise<Files> {
    const taken: string[] = [];
    for (const [path, { original, isSeeded }] of Object.entries(due)) {
      if (isSeeded) {
        this.#seeds.set(path, { ours: await this.#read(path), isDue: true });
        // The block zeroed the partner, so what was found there is no original either.
        taken.push(path, partnerOf(path) ?? path);
      } else if (this.#block.has(path) && partnerOf(path) === undefined) {
        // The block may be applied again before it loses the key.
        this.#seeds.set(path, { original, isDue: true });
      }
    }
    return omitBy(due, (_, path) => taken.includes(path));
  }

  /**
   * Takes back each value that neither the tuning nor the block asks for, or that the tuning has given up. A key that
   * only the block has is left alone, since the block can arrive before the Tuned does.
   */
  async settle(isNamed: (path: string) => boolean): Promise<Enforcement & { readonly hasWritten: boolean }> {
    const { dryRun, isReverting } = this.#options;
    const remarks: Remark[] = [];
    const differences: string[] = [];
    let hasWritten = false;
    for (const [path, seed] of this.#seeds) {
      const isInBlock = this.#block.has(path);
      if (isNamed(path) || (isInBlock && !seed.isDue && !isReverting)) continue;
      const found = await this.#read(path);
      if (found === undefined || found !== seed.ours) {
        if (!isInBlock) this.#seeds.delete(path);
        continue;
      }
      const key = sysctlAt(path) ?? path;
      const stays = `so ${quote(tidy(found))} stays until a reboot${isInBlock ? ' after the block has lost the key' : ''}`;
      const wish = seed.original === undefined ? this.#hostWishFor(path) : { path, value: seed.original };
      try {
        if (wish === undefined) {
          const cause = 'its first value came from our block in sysctl.d, and no other line there sets it';
          remarks.push(warning(key, `${cause}, ${stays}; to end that sooner, set it by hand`));
        } else if (wish.path === path && meansTheSame(wish.value, found)) {
          this.#seeds.set(path, { original: found, isDue: true });
        } else if (dryRun) {
          differences.push(
            `${excerpt(key, 200)}: wanted the host's ${quote(tidy(wish.value))}, found ${quote(tidy(found))}`,
          );
        } else {
          await this.#restore(wish.path, wish.value);
          hasWritten = true;
          this.#seeds.set(path, { original: await this.#read(path), isDue: true });
        }
      } catch (error) {
        remarks.push(warning(key, `the host's value cannot be restored, ${stays}: ${causeOf(error)}`));
      }
    }
    return { remarks, differences, hasWritten };
  }

  /** What the host's own lines would have left. Of two keys that zero each other, the later line decides. */
  #hostWishFor(path: string): { readonly path: string; readonly value: string } | undefined {
    const wishes = [path, partnerOf(path) ?? path].flatMap((one) => {
      const line = lineFor(sysctlAt(one) ?? '', this.#hostLines);
      if (line === undefined) return [];
      const index = this.#hostLines.findIndex((other) => other.file === line.file && other.line === line.line);
      return { path: one, value: line.value, index };
    });
    return wishes.toSorted((a, b) => a.index - b.index).at(-1);
  }

  async #restore(path: string, value: string): Promise<void> {
    const { kernel, logger } = this.#options;
    await kernel.write(path, value);
    if (!meansTheSame(value, (await kernel.read(path)) ?? value)) throw new Error('the kernel did not keep it');
    logger.info({ key: sysctlAt(path), path, to: value }, 'restored a key');
  }

  #read(path: string): Promise<string | undefined> {
    return this.#options.kernel.read(path).catch(() => undefined);
  }
}
