import type { Stats } from 'node:fs';
import { truncate } from 'node:fs/promises';
import difference from 'lodash/difference.js';
import isEqual from 'lodash/isEqual.js';
import isString from 'lodash/isString.js';
import partition from 'lodash/partition.js';
import union from 'lodash/union.js';
import { stateFolder } from '../../api/names.js';
import { copyExactly } from '../../host/copy.js';
import type { HostRoot } from '../../host/root.js';
import { excerpt } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { kernelName, modulesBackend } from '../../tuned/plugins/modules.js';
import type { Backend, EngineContext, PassReport, WriteTarget } from '../engine/backend.js';
import { recordsOf } from '../engine/records.js';
import { tidy } from '../engine/values.js';
import { isBuiltIn, isLoaded, readModuleIndex } from './module-index.js';
import { ifLeftLoaded } from './module-reloads.js';
import { hasEffect, joinOptions, type OptionsFile, optionsOf, splitOptions } from './options-file.js';

/** TuneD's own file, so that either can take over from the other. */
export const optionsFile = '/etc/modprobe.d/tuned.conf';
/** The value of a file that does not exist. No text has a NUL. */
export const noFile = '\0';

const [loaded, notLoaded, loadedStale] = ['loaded', 'not loaded', 'loaded with other options'];
/** The state holds only the host's text. This has its bytes, mode and owner, should an earlier release replace the file. */
const copyFile = `${stateFolder}/modprobe-tuned.conf`;
export const modprobeTimeoutMs = 30_000;

/**
 * All modules' options are one value, the text of `optionsFile`, of which only our own lines are compared and written.
 * A module with `+r` is another, which is `loaded` only while it has those options.
 */
export class ModulesBackend implements Backend {
  readonly name = modulesBackend;
  readonly isPerBoot = false;
  readonly #context: EngineContext;
  /** This pass's modules, and the lines that they come to. */
  #modules: readonly Assignment[] = [];
  #wanted: OptionsFile = {};
  /** In this pass. An alias or a built-in module has no folder of its name to show it. */
  readonly #loaded = new Set<string>();
  /** By module, the options with which it would not load again. To try them at each pass would keep it from working. */
  readonly #refused = new Map<string, { readonly options: string | undefined; readonly error: unknown }>();

  /** Our lines in the file, as far as they are known without it. */
  #lastWritten: readonly string[];

  constructor(context: EngineContext) {
    this.#context = context;
    const stored = context.store.state.tuning?.assignments.filter(({ backend }) => backend === this.name) ?? [];
    this.#lastWritten = stored.flatMap(({ key, value }) => (value === '' ? [] : lineOf(key, value ?? '')));
  }

  async plan(assignments: readonly Assignment[], report: PassReport): Promise<WriteTarget[]> {
    const unknown = await unknownAmong(assignments, this.#context.root);
    for (const { key, isOptional } of unknown) {
      if (isOptional) report.lack(key, 'that module');
      else report.fail(key, 'it is skipped', 'this kernel has no such module; check its spelling');
    }
    const builtIn = assignments.filter(({ id }) => isBuiltIn(id, this.#context.root));
    for (const { key, id } of builtIn.filter(({ value }) => value))
      report.warn(
        key,
        'its options are skipped',
        `it is built into this kernel; pass each as the kernel argument ${id}.OPTION`,
      );
    const modules = difference(assignments, unknown, builtIn);
    const found = modules.length === 0 ? {} : await this.#readFile();
    const lines = modules.flatMap(({ key, id, value = optionsOf(found, id) }) => (value ? lineOf(key, value) : []));
    if (lines.length > 0 && !found.isReplaced) await this.#followHost(found.hosts ?? noFile);
    this.#modules = modules;
    this.#wanted = { ours: lines };
    this.#loaded.clear();

    const file = { key: optionsFile, backend: this.name, id: optionsFile, value: joinOptions(this.#wanted) ?? noFile };
    const standsFor = modules.flatMap(({ key, value }) => (value ? key : []));
    const loads: WriteTarget[] = [];
    for (const module of modules) {
      const [options, isStale] = [optionsOf(this.#wanted, module.id), await this.#isStale(module.id)];
      const left = await ifLeftLoaded({ ...module, options, isStale }, this.#context.root);
      if (left?.fault !== undefined) report.notInForce(module.key, left.fault, left.fix);
      if (module.reload && left === undefined) loads.push({ ...module, value: loaded, isOneWay: true });
    }
    return lines.length === 0 ? loads : [{ ...file, standsFor }, ...loads];
  }

  async read(id: string): Promise<string> {
    const { root } = this.#context;
    if (id === optionsFile) return (await root.readText(optionsFile)) ?? noFile;
    if (!this.#loaded.has(id) && !isLoaded(id, root)) return notLoaded;
    return (await this.#isStale(id)) ? loadedStale : loaded;
  }

  write(id: string, value: string): Promise<void> {
    return id === optionsFile ? this.#writeFile(value) : this.#load(id);
  }

  isSame(written: string, found: string): boolean {
    if (written === loaded) return found === loaded;
    const file = this.#split(found);
    return (
      isEqual(splitOptions(written).ours, file.ours) &&
      !file.isDisturbed &&
      !hasEffect({ ...file, hosts: this.#displaced(file) })
    );
  }

  /** The host's lines are not shown, since a Profile is read by the cluster's owner. */
  show(value: string): string {
    if ([loaded, notLoaded, loadedStale].includes(value)) return value;
    return value === noFile ? '(no file)' : tidy(splitOptions(value).ours?.join('') ?? "(the host's lines)");
  }

  async #readFile(): Promise<OptionsFile> {
    return this.#split(await this.#context.root.readText(optionsFile));
  }

  /** A line that the host had before we came is the host's, even if we have written the same. */
  #split(text: string | undefined): OptionsFile {
    const original = this.#original;
    const isOurs = (line: string): boolean => original !== undefined && !original.includes(line.trimEnd());
    const headed = splitOptions(text, this.#lastWritten);
    return headed.isReplaced ? headed : splitOptions(text, this.#lastWritten.filter(isOurs));
  }

  get #original(): string | undefined {
    return recordsOf(this.#context.store.state, this.name)[optionsFile]?.original;
  }

  /** The host's text, if the state has it and the file does not. */
  #displaced({ isReplaced }: OptionsFile): string | undefined {
    const original = this.#original ?? noFile;
    return isReplaced && original !== noFile ? splitOptions(original).hosts : undefined;
  }

  /** The host may edit its lines. An agent that replaces the whole file restores it from the record. */
  async #followHost(original: string): Promise<void> {
    const { store } = this.#context;
    const record = recordsOf(store.state, this.name)[optionsFile];
    if (record === undefined || record.original === original) return;
    const records = { [optionsFile]: { ...record, original } };
    await store.keep({ backends: { ...store.state.backends, [this.name]: { records } } });
    await this.#copyHostFile();
  }

  /** The file itself is the original, so a disk with no room for the copy holds nothing up. */
  async #copyHostFile(): Promise<void> {
    const { root, dryRun, logger } = this.#context;
    if (dryRun) return;
    await copyExactly(root.entryAt(optionsFile), root.entryAt(copyFile)).catch((err: unknown) =>
      logger.debug({ err }, `cannot copy ${optionsFile}`),
    );
  }

  /** The host's part of the file, with one character for each byte, and the mode and owner that go with it. */
  async #hostPart(found: OptionsFile, bytes: string | undefined): Promise<{ hosts?: string; stats?: Stats }> {
    const { root } = this.#context;
    const [displaced, { hosts }] = [this.#displaced(found), this.#split(bytes)];
    if (displaced === undefined) return { hosts, stats: root.stat(optionsFile) };
    const copy = await root.readBytes(copyFile);
    const isCopied = splitOptions(copy?.toString()).hosts === displaced;
    const earlier = isCopied ? splitOptions(copy?.toString('latin1')).hosts : asBytes(displaced);
    return { hosts: [earlier, hosts].filter(isString).join('\n'), stats: root.stat(isCopied ? copyFile : optionsFile) };
  }

  /** Whether its options have changed since it was loaded, or are about to. */
  async #isStale(id: string): Promise<boolean> {
    return this.#context.store.state.staleModules.some((name) => kernelName(name) === id) || this.#lacksOptions(id);
  }

  async #lacksOptions(id: string): Promise<boolean> {
    return optionsOf(await this.#readFile(), id) !== optionsOf(this.#wanted, id);
  }

  async #writeFile(value: string): Promise<void> {
    const { root, store } = this.#context;
    const target = root.resolve(optionsFile);
    // A link to /dev/null is how a file is masked, and replacing that would break the node.
    if (target !== root.placeOf(optionsFile))
      throw new Error(`it is a link to ${excerpt(target, 200)}; remove the link`);
    const before = (await root.readBytes(optionsFile))?.toString('latin1');
    const [found, wanted] = [await this.#readFile(), splitOptions(value)];
    // Those without `+r` too, since it may be added later.
    const changed = this.#modules.filter(
      ({ id }) => isLoaded(id, root) && optionsOf(found, id) !== optionsOf(wanted, id),
    );
    await store.keep({
      staleModules: union(
        store.state.staleModules,
        changed.map(({ key }) => key),
      ),
    });

    const { hosts, stats } = await this.#hostPart(found, before);
    const after = joinOptions({ hosts, ours: wanted.ours?.map(asBytes) });
    if (hosts !== undefined && wanted.ours && !found.isReplaced) await this.#copyHostFile();
    if (after === undefined) await root.remove(optionsFile);
    // This needs no free space.
    else if (before?.startsWith(after)) await truncate(root.locate(optionsFile), after.length);
    else await root.write(optionsFile, Buffer.from(after, 'latin1'), stats?.mode ?? 0o644, stats);
    this.#lastWritten = wanted.ours ?? [];
    if (!wanted.ours) await root.remove(copyFile).catch(() => {});
  }

  async #load(id: string): Promise<void> {
    const { root, programs, store } = this.#context;
    if (await this.#lacksOptions(id))
      throw new Error(`its options are not in ${optionsFile}; check that the agent can write that file`);
    const { foreignRoot } = programs;
    const where =
      foreignRoot === undefined ? [] : ['--dirname', foreignRoot, '--config', `${foreignRoot}/etc/modprobe.d`];
    const name = this.#modules.find((one) => one.id === id)?.key ?? id;
    const modprobe = (...args: string[]): Promise<string> =>
      programs.run('modprobe', [...where, ...args, '--', name], { timeoutMs: modprobeTimeoutMs });
    const [wasLoaded, options, refusal] = [isLoaded(id, root), optionsOf(this.#wanted, id), this.#refused.get(id)];
    if (wasLoaded && refusal !== undefined && refusal.options === options) throw refusal.error;
    if (wasLoaded) await modprobe('--remove');
    await modprobe().catch(async (error: unknown) => {
      if (!wasLoaded) throw error;
      this.#refused.set(id, { options, error });
      await this.#withoutOptionsOf(id, modprobe);
      throw error;
    });
    this.#loaded.add(id);
    this.#refused.delete(id);
    // A stale one was loaded before we came to it, though a reload that failed may have left it out.
    const [stale, staleModules] = partition(store.state.staleModules, (one) => kernelName(one) === id);
    await store.keep({
      staleModules,
      ownModules: union(store.state.ownModules, wasLoaded || stale.length > 0 ? [] : [id]),
    });
  }

  /** modprobe cannot be told to pass over one line, so it leaves the file for that long. */
  async #withoutOptionsOf(id: string, task: () => Promise<unknown>): Promise<void> {
    const others = this.#wanted.ours?.filter((line) => optionsOf({ ours: [line] }, id) === undefined);
    await this.#writeFile(joinOptions({ ours: others }) ?? noFile);
    await task().finally(() => this.#writeFile(joinOptions(this.#wanted) ?? noFile));
  }
}

function lineOf(module: string, options: string): string {
  return `options ${module} ${options}\n`;
}

/** One character for each byte, in which form the host's text passes through unchanged, whatever its encoding. */
function asBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** A node with no index of its modules gets the benefit of the doubt. */
async function unknownAmong(modules: readonly Assignment[], root: HostRoot): Promise<Assignment[]> {
  const absent = modules.filter(({ id }) => !isLoaded(id, root));
  if (absent.length === 0) return [];
  const index = await readModuleIndex(root);
  return index === undefined ? [] : absent.filter(({ id }) => !index.files.has(id) && !index.aliases.has(id));
}
