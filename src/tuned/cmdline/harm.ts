/** Arguments that the kernel takes, and that leave a node without its memory, its devices or its modules. */
import { kernelName } from '../plugins/modules.js';
import { bytesOf } from './values.js';
import type { KernelWord } from './words.js';

/** Model-chosen: below what any node with a kubelet has. */
const leastMemory = 2 ** 30;

/** What is lost without each of the modules that container runtimes and pod networks commonly need. */
export const runtimeModules: ReadonlyMap<string, string> = new Map([
  ['overlay', 'containers get no file system'],
  ['veth', 'pods get no network'],
  ['nf_conntrack', 'pods lose the Services that kube-proxy provides'],
  ['br_netfilter', 'pods on a bridge lose their Services and network policies'],
]);

export function modulesBlockedBy({ name, value = '' }: KernelWord): string[] {
  return /^(?:module_|modprobe\.|rd\.driver\.)blacklist$/.test(name) ? kernelName(value).split(',') : [];
}

/** In bytes. The kernel stops at the first sign that is neither digit nor unit, and ignores a limit of 0. */
export function memoryLimitOf({ name, value = '' }: KernelWord): number {
  const amount = name === 'mem' && !value.includes('@') ? /^(?:0x[\da-f]+|\d+)[KMGTPE]?/i.exec(value)?.[0] : undefined;
  return bytesOf(amount ?? '') || Infinity;
}

/** The harm and the fix, for an argument that hardly any node survives. */
export function harmOnAnyNode(word: KernelWord): string | undefined {
  if (memoryLimitOf(word) < leastMemory)
    return 'it leaves the node less than 1 GiB of memory, which starves it; raise it, or remove it';
  return word.name === 'pci' && word.value?.split(',').includes('off')
    ? 'the node loses every disk and network card that is on PCI; remove it'
    : undefined;
}

/** The harm and the fix, for an argument that blocks one of `runtimeModules`. */
export function harmToRuntime(word: KernelWord): string | undefined {
  return harmOfBlocking(modulesBlockedBy(word), runtimeModules);
}

/** The harm and the fix for the first of these modules that is needed. `needed` says what is lost without each. */
export function harmOfBlocking(blocked: readonly string[], needed: ReadonlyMap<string, string>): string | undefined {
  const module = blocked.find((one) => needed.has(one));
  return module && `without the module ${module}, ${needed.get(module)}; take it off the list`;
}
