import { constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { HostNamespaces } from '../../host/namespaces.js';
import { unlessAbsent } from '../../host/root.js';
import { excerpt, quote } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { settle } from '../../tuned/layers/precedence.js';
import { kernelFileBackend } from '../../tuned/plugins/plugin.js';
import { refusalOf } from '../../tuned/refusals.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import { hasWildcard, wildcardPattern } from '../../tuned/wildcard.js';
import { type Backend, type EngineContext, hasValue, type PassReport, type WriteTarget } from '../engine/backend.js';
import { SysctlSettings, zeroedFile } from './boot-block.js';

const trees = ['/proc/sys/', '/sys/'];
/** Sysfs is full of cycles, so a long glob could go on for ever. */
const maxMatches = 20_000;
const maxValueBytes = 64 * 1024;

/** The files under `/proc/sys` and `/sys`, by host path. Nothing outside them is ever opened, and nothing is created. */
export class KernelFileBackend implements Backend {
  readonly name = kernelFileBackend;
  readonly isPerBoot = true;
  readonly partnerOf = zeroedFile;
  readonly #context: EngineContext;
  readonly #namespaces: HostNamespaces;

  constructor(context: EngineContext) {
    this.#context = context;
    this.#namespaces = new HostNamespaces(context.root);
  }

  /** Follows globs and links. A path with no glob need not exist. */
  async find(path: string): Promise<string[]> {
    if (!path.startsWith('/sys/') || !hasWildcard(path)) return [this.#confine(path)];
    let reached = ['/sys'];
    for (const part of path.split('/').slice(2)) {
      const pattern = wildcardPattern(part);
      const next = new Set<string>();
      for (const folder of reached) {
        for (const name of (await this.#context.root.namesIn(folder)).filter((one) => pattern.test(one))) {
          next.add(this.#confine(`${folder}/${name}`));
        }
        if (next.size > maxMatches) throw new Error(`it matches more than ${maxMatches} files; narrow it`);
      }
      reached = [...next];
    }
    return reached;
  }

  async plan(assignments: readonly Assignment[], report: PassReport): Promise<WriteTarget[]> {
    const allowed = assignments.filter(hasValue).filter(({ key, id, value }) => {
      // Asked again here, because a glob or a link can hide the file, and a stored tuning can outlive the flag.
      const refusal = refusalOf(id, value, this.#context.allowsProgramKeys);
      if (refusal !== undefined) report.fail(key, 'it is not written', refusal);
      return refusal === undefined;
    });
    // Enforcing both of two such keys would flip the kernel between them at every check.
    return settle(allowed).flatMap(({ contender, by }) => {
      if (by === undefined) return contender;
      report.skipped.push(contender.key);
      // What a layer cancels is an override, and is reported as one.
      if (by.layer === undefined)
        report.warn(
          contender.key,
          `it is skipped, because ${quote(by.key)} cancels it; keep one of them, and name an inherited one in "drop="`,
        );
      return [];
    });
  }

  bootSettings(report: PassReport, isReverting: boolean): SysctlSettings {
    return new SysctlSettings(this, { ...this.#context, report, isReverting });
  }

  async read(path: string): Promise<string | undefined> {
    const text = await this.#using(path, constants.O_RDONLY, async (file) => {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(maxValueBytes), 0, maxValueBytes);
      return buffer.toString('utf8', 0, bytesRead);
    }).catch(unlessAbsent);
    const value = text === undefined ? undefined : valueIn(path, text);
    if (value?.includes('\n')) throw new Error('it holds several lines, so it could not be checked or restored');
    return value;
  }

  async write(path: string, value: string): Promise<void> {
    // One call, because the kernel parses each on its own.
    await this.#using(path, constants.O_WRONLY | constants.O_TRUNC, (file) => file.write(`${value}\n`));
  }

  async #using<T>(path: string, flags: number, use: (file: FileHandle) => Promise<T>): Promise<T> {
    const local = join(this.#context.root.folder, this.#confine(path));
    const obstacle = await this.#namespaces.obstacleTo(sysctlAt(path) ?? '');
    if (obstacle !== undefined) throw new Error(obstacle);
    const file = await open(local, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      if (!(await file.stat()).isFile()) throw new Error('it is not a file; name a setting below it');
      return await use(file);
    } finally {
      await file.close();
    }
  }

  #confine(path: string): string {
    const tree = trees.find((one) => path.startsWith(one));
    if (tree === undefined) throw new Error('it is outside /proc/sys and /sys');
    const real = this.#context.root.resolve(path);
    if (real.startsWith(tree)) return real;
    throw new Error(`it leads to ${excerpt(real, 200)}, which is outside ${tree.slice(0, -1)}`);
  }
}

/** The value in a file of the kernel's, in a form that can be written back. Sysfs shows a choice as `a [b] c`. */
export function valueIn(path: string, text: string): string {
  const chosen = path.startsWith('/sys/') ? /(?:^|\s)\[([^\s\]]+)\](?:\s|$)/.exec(text)?.[1] : undefined;
  return chosen ?? text.replace(/\n+$/, '');
}
