/** Which of the boot loaders whose files a host has will boot it. */
import difference from 'lodash/difference.js';
import type { HostRoot } from '../../host/root.js';
import type { HostContext } from '../engine/backend.js';
import { BlsEntries } from './bls.js';
import { Grub, linuxCommandsIn } from './grub.js';
import type { BootLoader } from './loader.js';

/** Of systemd's Boot Loader Interface. It names the loader in UTF-16. */
const loaderInfoPath = '/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f';
const vendorsFolder = '/boot/efi/EFI';

export interface HostLoaders {
  readonly used: readonly BootLoader[];
  /** Left from an earlier setup. They may still hold arguments of ours. */
  readonly unused: readonly BootLoader[];
}

export async function loadersOf(host: HostContext): Promise<HostLoaders> {
  const [grub, entries] = [Grub.find(host), await BlsEntries.find(host.root)];
  const all = [...grub, ...entries];
  const cmdline = host.root.readFact('/proc/cmdline') ?? '';
  // GRUB names the kernel there, though kexec takes that away. With no sign of either loader, both are written.
  const mayBeOthers = !cmdline.includes('BOOT_IMAGE=') && entries.some((one) => one.isOnEfiPartition);
  let used = all;
  if (entries.length > 0 && bootsWithoutGrub(host.root, cmdline)) used = entries;
  else if (entries.length > 0 && !mayBeOthers && (await ignoresEntries(host.root))) used = grub;
  return { used, unused: difference(all, used) };
}

/** systemd-boot says so, and names the initrd by an EFI path. */
function bootsWithoutGrub(root: HostRoot, cmdline: string): boolean {
  if (root.readFact(loaderInfoPath)?.replaceAll('\0', '').includes('systemd-boot')) return true;
  return !cmdline.includes('BOOT_IMAGE=') && cmdline.includes('initrd=\\');
}

/** Whether GRUB lists the kernels itself. It reads entries only where it is given the command `blscfg`. */
async function ignoresEntries(root: HostRoot): Promise<boolean> {
  const vendors = (await root.namesIn(vendorsFolder)).map((name) => `${vendorsFolder}/${name}`);
  const config = ['/boot/grub', '/boot/grub2', ...vendors].map((folder) => root.peek(`${folder}/grub.cfg`)).join('\n');
  return linuxCommandsIn(config).length > 0 && !/^[ \t]*blscfg\b/m.test(config);
}
