import { closeSync, constants, fstatSync, openSync, readSync, write } from 'node:fs';
import { basename } from 'node:path';
import { promisify } from 'node:util';
import difference from 'lodash/difference.js';
import partition from 'lodash/partition.js';
import { HostNamespaces } from '../../host/namespaces.js';
import { type HostRoot, statOf, unlessAbsent } from '../../host/root.js';
import { viewOf } from '../../host/view.js';
import { codeOf } from '../../runtime/errors.js';
import { excerpt, quote } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { settle } from '../../tuned/layers/precedence.js';
import { kernelFileBackend } from '../../tuned/plugins/plugin.js';
import { refusalOf } from '../../tuned/refusals.js';
import { hasOtherNames, poolSizeKbOf, settingNameOf } from '../../tuned/sysctl/aliases.js';
import { pathOfSysctl, sysctlAt } from '../../tuned/sysctl/conf.js';
import { amountIn } from '../../tuned/sysctl/harm.js';
import { findSysctl } from '../../tuned/sysctl/lookup.js';
import { keysResetBy, resetValueOf } from '../../tuned/sysctl/order.js';
import { hasWildcard, wildcardPattern } from '../../tuned/wildcard.js';
import { type Backend, type EngineContext, hasValue, type PassReport, type WriteTarget } from '../engine/backend.js';
import { recordsOf } from '../engine/records.js';
import { memoryKb, starvationOn } from '../engine/starvation.js';
import { flagsIn, writeOnly } from '../engine/values.js';
import { SysctlSettings, zeroedFile } from './boot-block.js';
import { debugTree, filesResetBy, isMtu, isOfAbsentHardware, valueIn } from './sysfs.js';
import { kernelFileTracker } from './trackers.js';

const trees = ['/proc/sys/', '/sys/'];
/** Sysfs is full of cycles, so a long glob could go on for ever. */
const maxMatches = 20_000;
const maxValueBytes = 64 * 1024;
/** Off the main thread, since the kernel can take many seconds over one, as for huge pages. It answers a read from memory. */
const writeTo = promisify(write);

/** The files under `/proc/sys` and `/sys`, by host path. Nothing outside them is ever opened, and nothing is created. */
export class KernelFileBackend implements Backend {
  readonly name = kernelFileBackend;
  readonly isPerBoot = true;
  readonly mayRound = true;
  readonly partnerOf = zeroedFile;
  readonly tracker = kernelFileTracker;
  readonly #context: EngineContext;
  readonly #namespaces: HostNamespaces;
  readonly #buffer = Buffer.allocUnsafe(maxValueBytes);

  constructor(context: EngineContext) {
    this.#context = context;
    this.#namespaces = new HostNamespaces(context.root);
  }

  /** Follows globs and links. A path with no glob need not exist. */
  async find(path: string): Promise<string[]> {
    const { root, store } = this.#context;
    // A path that has a record has been followed before, and each read and write is confined anew.
    if (!hasWildcard(path)) return [path in recordsOf(store.state, this.name) ? path : this.#confine(path)];
    const tree = treeOf(path);
    let reached = [tree.slice(0, -1)];
    for (const part of path.slice(tree.length).split('/')) {
      const pattern = hasWildcard(part) ? wildcardPattern(part) : undefined;
      const next = new Set<string>();
      for (const folder of reached) {
        const names = pattern ? (await root.namesIn(folder)).filter((one) => pattern.test(one)) : [part];
        for (const found of names.map((name) => this.#confine(`${folder}/${name}`)))
          if (root.stat(found) !== undefined) next.add(found);
        if (next.size > maxMatches)
          throw new Error(`it matches more than ${maxMatches} files; write a glob that matches fewer`);
      }
      reached = [...next];
    }
    return reached;
  }

  async plan(assignments: readonly Assignment[], report: PassReport): Promise<WriteTarget[]> {
    const node = viewOf(this.#context.root);
    const valued = assignments
      .filter(hasValue)
      .map(
        (one): WriteTarget =>
          one.isOptional || !isOfAbsentHardware(one.id, node) ? one : { ...one, isOptional: true },
      );
    const passes = ({ key }: WriteTarget, refusal: string | undefined): boolean => {
      if (refusal !== undefined) report.fail(key, 'it is not written', refusal);
      return refusal === undefined;
    };
    // Asked again here, because a glob or a link can hide the file, and a stored tuning can outlive the flag.
    const allowed = valued.filter((one) => passes(one, refusalOf(one.id, one.value, this.#context.allowsProgramKeys)));
    // Enforcing both of two such keys would flip the kernel between them at every check.
    const kept = settle(allowed, hugePageKbFor(allowed, this.#context.root)).flatMap(({ contender, by }) => {
      if (by === undefined) return contender;
      report.skipped.push(contender.key);
      // What a layer cancels is an override, and is reported as one.
      if (by.layer === undefined)
        report.warn(
          contender.key,
          `it is skipped, because ${quote(by.key)} cancels it; keep one of them, and name an inherited one in "drop=" of the section that sets it`,
        );
      else if (by.layer === contender.layer && by.isDefault === contender.isDefault)
        report.warn(contender.key, `it is cancelled by ${quote(by.key)}, which comes later; remove one of them`);
      return [];
    });
    const starvation = starvationOn(node, kept);
    const bearable = kept.filter((one) => passes(one, starvation.get(one.id)));
    return partition(bearable, ({ id }) => resetPatterns(id).length > 0).flat();
  }

  settingOf(path: string): string | undefined {
    const name = settingNameOf(path, hugePageKbFor([{ id: path }], this.#context.root));
    return hasOtherNames(name) ? name : undefined;
  }

  async resetBy(path: string, value: string): Promise<string[]> {
    const glob = filesResetBy(path);
    if (glob === undefined) return (await Promise.all(resetPatterns(path).map((one) => this.find(one)))).flat();
    const isLowered = (file: string): boolean => Number(this.#context.root.peek(file)) > (amountIn(value) ?? 0);
    const files = (await this.find(glob)).filter((file) => !isMtu(file) || isLowered(file));
    return [...files, ...(await Promise.all(files.map((one) => this.resetBy(one, value)))).flat()];
  }

  valueAfter({ id, value }: Pick<WriteTarget, 'id' | 'value'>, path: string, before: string): string | undefined {
    if (isMtu(path)) return String(Math.min(Number(before), amountIn(value) ?? Infinity));
    const key = sysctlAt(path);
    if (key !== undefined) return String(resetValueOf(key, value));
    return basename(path) === basename(id) ? value : undefined;
  }

  bootSettings(report: PassReport, isReverting: boolean): SysctlSettings {
    return new SysctlSettings(this, { ...this.#context, report, isReverting });
  }

  async read(path: string): Promise<string | undefined> {
    const local = this.#locate(path);
    let value: string;
    try {
      const file = openFile(local, constants.O_RDONLY);
      try {
        value = valueIn(path, this.#buffer.toString('utf8', 0, readSync(file, this.#buffer, 0, maxValueBytes, null)));
      } finally {
        closeSync(file);
      }
    } catch (error) {
      // A file of sysfs that is only for writing does something, such as removing a device, that has no way back.
      const isHidden = codeOf(error) === 'EIO' || (codeOf(error) === 'EACCES' && isWriteOnly(local));
      return isHidden && sysctlAt(path) !== undefined ? writeOnly : unlessAbsent(error);
    }
    if (value.includes('\n'))
      throw new Error('it holds several lines, so it could not be checked or restored; remove the key');
    return findSysctl(sysctlAt(path) ?? '')?.type.kind === 'action' ? writeOnly : value;
  }

  async write(path: string, value: string): Promise<void> {
    const present = path.startsWith(debugTree) && flagsIn(value) && flagsIn((await this.read(path)) ?? '');
    for (const one of present ? difference(flagsIn(value), present) : [value]) await this.#put(path, one);
  }

  async #put(path: string, value: string): Promise<void> {
    const file = openFile(this.#locate(path), constants.O_WRONLY | constants.O_TRUNC);
    // One call, because the kernel parses each on its own.
    await writeTo(file, `${value}\n`).finally(() => closeSync(file));
  }

  #locate(path: string): string {
    const { root } = this.#context;
    const local = root.folder + (root.staysInKernelTree(path) ? path : this.#confine(path));
    const obstacle = this.#namespaces.obstacleTo(sysctlAt(path) ?? '');
    if (obstacle !== undefined) throw new Error(obstacle);
    return local;
  }

  #confine(path: string): string {
    const [tree, real] = [treeOf(path), this.#context.root.resolve(path)];
    if (real.startsWith(tree)) return real;
    throw new Error(`it leads to ${excerpt(real, 200)}, which is outside ${tree.slice(0, -1)}; remove the key`);
  }
}

/** The node's default size of a huge page, if it decides which setting one of these is. */
export function hugePageKbFor(some: readonly Pick<Assignment, 'id'>[], root: HostRoot): number | undefined {
  return some.some(({ id }) => poolSizeKbOf(id)) ? memoryKb(viewOf(root), 'Hugepagesize') : undefined;
}

function treeOf(path: string): string {
  const tree = trees.find((one) => path.startsWith(one));
  if (tree === undefined) throw new Error('it is outside /proc/sys and /sys; remove the key');
  return tree;
}

function openFile(local: string, flags: number): number {
  const file = openSync(local, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  if (fstatSync(file).isFile()) return file;
  closeSync(file);
  throw new Error('it is not a file; name a setting below it');
}

function isWriteOnly(local: string): boolean {
  return ((statOf(local)?.mode ?? 0) & 0o600) === 0o200;
}

function resetPatterns(path: string): string[] {
  return /\/(?:all\/|ip_forward$)/.test(path) ? keysResetBy(sysctlAt(path) ?? '').map(pathOfSysctl) : [];
}
