import { basename } from 'node:path';
import without from 'lodash/without.js';
import type { HostRoot } from '../../host/root.js';
import { kernelName } from '../../tuned/plugins/modules.js';

/** The running kernel's modules, by their names in the kernel. */
export interface ModuleIndex {
  /** Where each lies below the kernel's folder, if it is loadable or built in. */
  readonly files: ReadonlyMap<string, string>;
  readonly aliases: ReadonlySet<string>;
}

/** Absent if the node has no index. */
export async function readModuleIndex(root: HostRoot): Promise<ModuleIndex | undefined> {
  const release = root.readFact('/proc/sys/kernel/osrelease');
  const [loadable, builtIn = '', aliases = ''] = await Promise.all(
    ['dep', 'builtin', 'alias'].map((index) => root.readText(`/lib/modules/${release}/modules.${index}`)),
  );
  if (loadable === undefined) return undefined;
  const files = `${loadable}\n${builtIn}`.match(/^[^:\n]+?(?=\.ko)/gm) ?? [];
  return {
    files: new Map(files.map((file) => [kernelName(basename(file)), file])),
    aliases: new Set((aliases.match(/(?<=^alias )[\w-]+(?= )/gm) ?? []).map(kernelName)),
  };
}

/** It has a folder for its parameters, but was never loaded, and cannot be. */
export function isBuiltIn(id: string, root: HostRoot): boolean {
  const has = (name: string): boolean => root.stat(`/sys/module/${id}/${name}`) !== undefined;
  return has('parameters') && !has('initstate') && !has('refcnt');
}

export function isLoaded(id: string, root: HostRoot): boolean {
  return root.stat(`/sys/module/${id}`) !== undefined;
}

/** The folders of the devices that it drives. */
export async function devicesDrivenBy(id: string, root: HostRoot): Promise<string[]> {
  const devices: string[] = [];
  for (const driver of await root.namesIn(`/sys/module/${id}/drivers`)) {
    const folder = `/sys/module/${id}/drivers/${driver}`;
    const entries = without(await root.namesIn(folder), 'module').map((name) => `${folder}/${name}`);
    devices.push(...entries.filter((path) => root.stat(path)?.isDirectory()));
  }
  return devices;
}

/**
 * The kernel lets such a module go while it is in use. Unloading a card's driver takes the card away, unloading vxlan
 * deletes every tunnel, and unloading br_netfilter lets pods' traffic past the Services' rules.
 */
export async function isForNetworking(id: string, root: HostRoot): Promise<boolean> {
  if (/\/(?:net|infiniband)\//.test((await readModuleIndex(root))?.files.get(id) ?? '')) return true;
  return (await devicesDrivenBy(id, root)).some((device) => root.stat(`${device}/net`) !== undefined);
}
