import { constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { type HostRoot, ifPresent } from '../../host/root.js';
import { lineFor, readSysctlFiles, type SysctlFiles } from '../../host/sysctl-files.js';
import { excerpt } from '../../text/findings.js';
import type { Assignment, Diagnostic } from '../../tuned/desired/tuning.js';
import { kernelFileBackend } from '../../tuned/plugins/plugin.js';
import { refusalOf } from '../../tuned/refusals.js';
import { checkSysctlsTogether } from '../../tuned/sysctl/cancelling.js';
import { sysctlAt } from '../../tuned/sysctl/conf.js';
import { hasWildcard, wildcardPattern } from '../../tuned/wildcard.js';
import {
  type Backend,
  type BackendContext,
  conflictWarning,
  driftWarning,
  type HeldValue,
  hasValue,
  keyError,
  keyWarning,
  type Presets,
  type WritePlan,
} from '../engine/backend.js';
import { compare, meansTheSame, tidy } from '../engine/values.js';
import { BootBlock, zeroedFile } from './boot-block.js';

const trees = ['/proc/sys/', '/sys/'];
/** Sysfs is full of cycles, so a long glob could go on for ever. */
const maxMatches = 20_000;
const maxValueBytes = 64 * 1024;

const usualWriters: readonly [keys: RegExp, writer: string][] = [
  [/nf_conntrack_|^net\.ipv4\.vs\.|\.route_localnet$/, 'kube-proxy'],
  [/^vm\.(?:overcommit_memory|panic_on_oom)$|^kernel\.(?:panic|panic_on_oops|keys\.root_max\w+)$/, 'the kubelet'],
  [/^net\.bridge\.|\.(?:ip_forward|forwarding|rp_filter)$/, 'the network plugin'],
];

/** The files under `/proc/sys` and `/sys`, by host path. Nothing outside them is ever opened, and nothing is created. */
export class KernelFileBackend implements Backend {
  readonly name = kernelFileBackend;
  readonly isPerBoot = true;
  readonly partnerOf = zeroedFile;
  readonly #context: BackendContext;
  readonly #root: HostRoot;
  /** As this pass last read them. */
  #sysctlFiles: SysctlFiles = { lines: [], faults: [] };

  constructor(context: BackendContext) {
    this.#context = context;
    this.#root = context.root;
  }

  /** Follows globs and links. A path with no glob need not exist. */
  async find(path: string): Promise<string[]> {
    const tree = treeOf(path);
    if (tree !== '/sys/' || !hasWildcard(path)) return [await this.#confine(path, tree)];
    let reached = ['/sys'];
    for (const part of path.slice(tree.length).split('/')) {
      const pattern = wildcardPattern(part);
      const next = new Set<string>();
      for (const folder of reached) {
        for (const name of (await this.#root.namesIn(folder)).filter((one) => pattern.test(one))) {
          next.add(await this.#confine(`${folder}/${name}`, tree));
        }
        if (next.size > maxMatches) throw new Error(`it matches more than ${maxMatches} files; narrow it`);
      }
      reached = [...next];
    }
    return reached;
  }

  async plan(assignments: readonly Assignment[]): Promise<WritePlan> {
    const diagnostics: Diagnostic[] = [];
    const allowed = assignments.filter(hasValue).filter(({ key, id, value }) => {
      // Asked again here, because a glob or a link can hide the file, and a stored tuning can outlive the flag.
      const refusal = refusalOf(id, value, this.#context.allowsProgramKeys);
      if (refusal !== undefined) diagnostics.push(keyError(key, 'it is not written', refusal));
      return refusal === undefined;
    });
    // Enforcing both of two such keys would flip the kernel between them at every check.
    const conflicts = checkSysctlsTogether(allowed.map(({ id, value }) => ({ key: sysctlAt(id) ?? id, value })));
    for (const one of conflicts)
      diagnostics.push(keyWarning(one.cancelled, `it is skipped, because ${one.finding.message}`));
    const cancelled = conflicts.map((one) => one.cancelled);
    return { targets: allowed.filter(({ id }) => !cancelled.includes(sysctlAt(id) ?? id)), cancelled, diagnostics };
  }

  presets(isReverting: boolean): Presets {
    return new BootBlock(this, { ...this.#context, isReverting }, async () => {
      this.#sysctlFiles = await readSysctlFiles(this.#root);
      return this.#sysctlFiles.lines;
    });
  }

  /** A warning for each key that someone else has changed lately, or that the node's own files set to something else. */
  otherWriters(held: readonly HeldValue[]): Diagnostic[] {
    const { lines, faults } = this.#sysctlFiles;
    const theirs = lines.filter(({ isOurs }) => !isOurs);
    const conflicts = held.flatMap((one) => {
      const { drift, value } = one;
      const sysctl = sysctlAt(one.id) ?? '';
      const line = lineFor(sysctl, theirs);
      const place = line && `${line.file}, line ${line.line}`;
      if (drift !== undefined) {
        const last = lineFor(sysctl, lines);
        if (last?.isOurs && meansTheSame(last.value, drift)) return [];
        const isFromFile = line !== undefined && meansTheSame(line.value, drift);
        return driftWarning(
          one,
          tidy(drift),
          isFromFile ? place : usualWriters.find(([keys]) => keys.test(sysctl))?.[1],
        );
      }
      // Overriding the distribution's defaults is what a profile is for.
      const isLocal = line !== undefined && /^\/(?:etc|run)\//.test(line.file);
      if (!isLocal || compare(value, line.value).state !== 'differs') return [];
      return conflictWarning(one, tidy(line.value), `in ${place}`);
    });
    const unread = held.length === 0 ? [] : faults;
    return [...conflicts, ...unread.map((message): Diagnostic => ({ severity: 'warning', message }))];
  }

  async read(path: string): Promise<string | undefined> {
    const text = await ifPresent(
      this.#using(path, constants.O_RDONLY, async (file) => {
        const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(maxValueBytes), 0, maxValueBytes);
        return buffer.toString('utf8', 0, bytesRead);
      }),
    );
    const value = text === undefined ? undefined : valueIn(path, text);
    if (value?.includes('\n')) throw new Error('it holds several lines, so it could not be checked or restored');
    return value;
  }

  async write(path: string, value: string): Promise<void> {
    // One call, because the kernel parses each on its own.
    await this.#using(path, constants.O_WRONLY | constants.O_TRUNC, (file) => file.write(`${value}\n`));
  }

  async #using<T>(path: string, flags: number, use: (file: FileHandle) => Promise<T>): Promise<T> {
    const local = join(this.#root.folder, await this.#confine(path, treeOf(path)));
    const file = await open(local, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      if (!(await file.stat()).isFile()) throw new Error('it is not a file; name a setting below it');
      return await use(file);
    } finally {
      await file.close();
    }
  }

  async #confine(path: string, tree: string): Promise<string> {
    const real = await this.#root.resolve(path);
    if (real.startsWith(tree)) return real;
    throw new Error(`it leads to ${excerpt(real, 200)}, which is outside ${tree.slice(0, -1)}`);
  }
}

/** The value in a file of the kernel's, in a form that can be written back. Sysfs shows a choice as `a [b] c`. */
export function valueIn(path: string, text: string): string {
  const chosen = path.startsWith('/sys/') ? /(?:^|\s)\[([^\s\]]+)\](?:\s|$)/.exec(text)?.[1] : undefined;
  return chosen ?? text.replace(/\n+$/, '');
}

function treeOf(path: string): string {
  const tree = trees.find((one) => path.startsWith(one));
  if (tree === undefined) throw new Error('it is outside /proc/sys and /sys');
  return tree;
}
