import { basename } from 'node:path';
import union from 'lodash/union.js';
import type { HostRoot } from '../../host/root.js';
import { excerpt } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { kernelName, modulesBackend } from '../../tuned/plugins/modules.js';
import type { Backend, EngineContext, PassReport, WriteTarget } from '../engine/backend.js';
import { recordsOf } from '../engine/records.js';
import { tidy } from '../engine/values.js';

/** TuneD's own file, so that either can take over from the other. */
export const optionsFile = '/etc/modprobe.d/tuned.conf';
/** The value of a file that does not exist. No text has a NUL. */
export const noFile = '\0';

const heading = '# Written by the tunebridge agent, which undoes any edit.\n';
const modprobeTimeoutMs = 30_000;

/**
 * All modules' options are one value, the text of `optionsFile`. A module with `+r` is another, which is `loaded`
 * only while it has those options.
 */
export class ModulesBackend implements Backend {
  readonly name = modulesBackend;
  readonly isPerBoot = false;
  readonly #context: EngineContext;
  /** This pass's modules, and the text that they come to. */
  #modules: readonly Assignment[] = [];
  #text = noFile;
  /** In this pass. An alias or a built-in module has no folder of its name to show it. */
  readonly #loaded = new Set<string>();

  constructor(context: EngineContext) {
    this.#context = context;
  }

  async plan(assignments: readonly Assignment[], report: PassReport): Promise<WriteTarget[]> {
    const { root, store } = this.#context;
    const unknown = await unknownAmong(assignments, root);
    for (const { key } of unknown)
      report.fail(key, 'it is skipped', 'this kernel has no such module; check its spelling');
    const modules = assignments.filter((one) => !unknown.includes(one));
    const found = modules.length === 0 ? noFile : await this.#readFile();
    const lines = modules.flatMap(({ key, id, value = optionsIn(found, id) }) =>
      value ? `options ${key} ${value}\n` : [],
    );
    const original = recordsOf(store.state, this.name)[optionsFile]?.original ?? found;
    this.#modules = modules;
    this.#text = lines.length === 0 ? original : heading + lines.join('');
    this.#loaded.clear();

    const file = { key: optionsFile, backend: this.name, id: optionsFile, value: this.#text };
    const loads = modules.filter(({ reload }) => reload).map((one) => ({ ...one, value: 'loaded', isOneWay: true }));
    return lines.length === 0 ? loads : [file, ...loads];
  }

  async read(id: string): Promise<string> {
    const { root, store } = this.#context;
    if (id === optionsFile) {
      const target = root.resolve(optionsFile);
      // A link to /dev/null is how a file is masked, and replacing that would break the node.
      if (target === root.placeOf(optionsFile)) return this.#readFile();
      throw new Error(`it is a link to ${excerpt(target, 200)}; remove the link`);
    }
    if (!this.#loaded.has(id) && !isLoaded(id, root)) return 'not loaded';
    const isStale = store.state.staleModules.some((name) => kernelName(name) === id) || (await this.#lacksOptions(id));
    return isStale ? 'loaded with other options' : 'loaded';
  }

  write(id: string, value: string): Promise<void> {
    return id === optionsFile ? this.#writeFile(value) : this.#load(id);
  }

  isSame(written: string, found: string): boolean {
    return written === found;
  }

  show(value: string): string {
    return value === noFile ? '(no file)' : tidy(value.replace(heading, ''));
  }

  async #readFile(): Promise<string> {
    return (await this.#context.root.readText(optionsFile)) ?? noFile;
  }

  async #lacksOptions(id: string): Promise<boolean> {
    return optionsIn(await this.#readFile(), id) !== optionsIn(this.#text, id);
  }

  async #writeFile(text: string): Promise<void> {
    const { root, store } = this.#context;
    const found = await this.#readFile();
    // Those without `+r` too, since it may be added later.
    const changed = this.#modules
      .filter(({ id }) => optionsIn(found, id) !== optionsIn(text, id))
      .map(({ key }) => key);
    await store.save({ staleModules: union(store.state.staleModules, changed) });
    await (text === noFile ? root.remove(optionsFile) : root.write(optionsFile, text, 0o644));
  }

  async #load(id: string): Promise<void> {
    const { root, programs, store } = this.#context;
    if (await this.#lacksOptions(id)) throw new Error(`its options are not in ${optionsFile}`);
    const { foreignRoot } = programs;
    const where =
      foreignRoot === undefined ? [] : ['--dirname', foreignRoot, '--config', `${foreignRoot}/etc/modprobe.d`];
    const name = this.#modules.find((one) => one.id === id)?.key ?? id;
    const modprobe = (...args: string[]): Promise<string> =>
      programs.run('modprobe', [...where, ...args, '--', name], { timeoutMs: modprobeTimeoutMs });
    if (isLoaded(id, root)) await modprobe('--remove');
    await modprobe();
    this.#loaded.add(id);
    await store.save({ staleModules: store.state.staleModules.filter((one) => kernelName(one) !== id) });
  }
}

function optionsIn(text: string, id: string): string | undefined {
  return [...text.matchAll(/^options (\S+) (.*)$/gm)].find(([, name = '']) => kernelName(name) === id)?.[2];
}

/** A node with no index of its modules gets the benefit of the doubt. */
async function unknownAmong(modules: readonly Assignment[], root: HostRoot): Promise<Assignment[]> {
  const absent = modules.filter(({ id }) => !isLoaded(id, root));
  if (absent.length === 0) return [];
  const release = await root.readFact('/proc/sys/kernel/osrelease');
  const [loadable, builtIn = '', aliases = ''] = await Promise.all(
    ['dep', 'builtin', 'alias'].map((index) => root.readText(`/lib/modules/${release}/modules.${index}`)),
  );
  if (loadable === undefined) return [];
  const files = `${loadable}\n${builtIn}`.match(/^[^:\n]+?(?=\.ko)/gm) ?? [];
  const names = new Set(
    [...files.map((file) => basename(file)), ...(aliases.match(/(?<=^alias )[\w-]+(?= )/gm) ?? [])].map(kernelName),
  );
  return absent.filter(({ id }) => !names.has(id));
}

function isLoaded(id: string, root: HostRoot): boolean {
  return root.stat(`/sys/module/${id}`) !== undefined;
}
