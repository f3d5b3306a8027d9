import { rm, stat } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import union from 'lodash/union.js';
import without from 'lodash/without.js';
import { writeAtomically } from '../host/atomic.js';
import { type HostRoot, ifPresent } from '../host/root.js';
import { excerpt } from '../text/findings.js';
import type { Module, Remark } from '../tuning/model.js';
import type { AgentContext } from './context.js';
import { type Enforcement, failure } from './remarks.js';
import type { Memory } from './state.js';

/** TuneD's own file, so that either can take over from the other. */
const moduleFile = '/etc/modprobe.d/tuned.conf';
const heading = '# Written by the tunebridge agent, which undoes any edit.\n';
const modprobeTimeoutMs = 30_000;

/** Keeps the modules' options in place. A module with `+r` is kept loaded, and is reloaded when its options change. */
export async function enforceModules(
  modules: readonly Module[],
  context: AgentContext,
  memory: Memory,
): Promise<Enforcement> {
  const { root, dryRun } = context;
  const remarks: Remark[] = [];
  const differences: string[] = [];
  if (modules.length === 0 && memory.state.moduleFile === undefined) return { remarks, differences };

  const unknown = await unknownAmong(modules, root);
  const known = without(modules, ...unknown);
  for (const { name } of unknown)
    remarks.push(failure(name, 'it is skipped', 'this kernel has no such module; check its spelling'));
  try {
    if ((await writeOptions(known, context, memory)) && dryRun) differences.push(`${moduleFile}: the options differ`);
  } catch (error) {
    return { remarks: [...remarks, failure('[modules]', `${moduleFile} cannot be written`, error)], differences };
  }
  for (const { name } of known.filter(({ reload }) => reload)) {
    const isStale = memory.state.reloads.includes(name);
    const isPresent = await isLoaded(name, root);
    if (isPresent && !isStale) continue;
    try {
      if (dryRun) differences.push(`${name}: the module would be ${isPresent ? 'reloaded' : 'loaded'}`);
      else await load(name, isPresent, context, memory);
    } catch (error) {
      remarks.push(failure(name, 'the module cannot be loaded with its options', error));
    }
  }
  return { remarks, differences };
}

/** Returns whether the file differed. With no options left, it goes back to what it was. */
async function writeOptions(
  modules: readonly Module[],
  { root, dryRun, logger }: AgentContext,
  memory: Memory,
): Promise<boolean> {
  const found = (await root.readText(moduleFile)) ?? null;
  const lineOf = ({ name, options }: Module): string | undefined =>
    options === undefined ? lineIn(found, name) : options === '' ? undefined : `options ${name} ${options}`;
  const lines = modules.flatMap((module) => lineOf(module)?.concat('\n') ?? []).join('');
  const { original } = memory.state.moduleFile ?? { original: found };
  const wanted = lines === '' ? original : heading + lines;

  if (wanted !== found) {
    const target = await root.resolve(moduleFile);
    // A link to /dev/null is how a file is masked, and replacing that would break the node.
    if (dirname(target) !== (await root.resolve(dirname(moduleFile))) || basename(target) !== basename(moduleFile))
      throw new Error(`it is a link to ${excerpt(target, 200)}; remove the link`);
    // Those without `+r` too, since it may be added later.
    const changed = modules.filter(({ name }) => lineIn(found, name) !== lineIn(wanted, name));
    await memory.save({
      moduleFile: { original },
      reloads: union(
        memory.state.reloads,
        changed.map(({ name }) => name),
      ),
    });
    if (dryRun) return true;
    const local = await root.locate(moduleFile);
    await (wanted === null ? rm(local, { force: true }) : writeAtomically(local, wanted, 0o644));
    logger.info({ path: moduleFile }, lines === '' ? 'restored the module options' : 'wrote the module options');
  }
  if (lines === '') await memory.save({ moduleFile: undefined });
  return wanted !== found;
}

function lineIn(text: string | null, name: string): string | undefined {
  return text?.split('\n').find((line) => line.startsWith(`options ${name} `));
}

async function load(
  name: string,
  unloadFirst: boolean,
  { programs, logger }: AgentContext,
  memory: Memory,
): Promise<void> {
  const { foreignRoot } = programs;
  const where =
    foreignRoot === undefined ? [] : ['--dirname', foreignRoot, '--config', `${foreignRoot}/etc/modprobe.d`];
  const modprobe = (...args: string[]): Promise<string> =>
    programs.run('modprobe', [...where, ...args, '--', name], { timeoutMs: modprobeTimeoutMs });
  if (unloadFirst) await modprobe('--remove');
  await modprobe();
  await memory.save({ reloads: without(memory.state.reloads, name) });
  logger.info({ module: name }, unloadFirst ? 'reloaded a module' : 'loaded a module');
}

/** A node with no index of its modules gets the benefit of the doubt. */
async function unknownAmong(modules: readonly Module[], root: HostRoot): Promise<Module[]> {
  const loaded = await Promise.all(modules.map(({ name }) => isLoaded(name, root)));
  const absent = modules.filter((_, index) => !loaded[index]);
  if (absent.length === 0) return [];
  const release = (await root.readText('/proc/sys/kernel/osrelease'))?.trim();
  const [loadable, builtIn = '', aliases = ''] = await Promise.all(
    ['dep', 'builtin', 'alias'].map((index) => root.readText(`/lib/modules/${release}/modules.${index}`)),
  );
  if (loadable === undefined) return [];
  const files = `${loadable}\n${builtIn}`.match(/^[^:\n]+?(?=\.ko)/gm) ?? [];
  const names = new Set(
    [...files.map((file) => basename(file)), ...(aliases.match(/(?<=^alias )[\w-]+(?= )/gm) ?? [])].map(kernelName),
  );
  return absent.filter(({ name }) => !names.has(kernelName(name)));
}

async function isLoaded(name: string, root: HostRoot): Promise<boolean> {
  return (await ifPresent(stat(await root.locate(`/sys/module/${kernelName(name)}`)))) !== undefined;
}

function kernelName(name: string): string {
  return name.replaceAll('-', '_');
}
