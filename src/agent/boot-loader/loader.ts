/**
 * @reference kernel-arguments The boot loader's files
 * | | GRUB, as on Debian and Ubuntu | Boot Loader Specification (BLS) entries, as on Fedora or under systemd-boot |
 * |---|---|---|
 * | Found by | `/boot/grub/grub.cfg` | `loader/entries` in `/boot`, `/efi` or `/boot/efi` |
 * | Passed over if | systemd-boot has booted the node | GRUB boots the node from a menu of its own, without `blscfg` |
 * | The arguments go into | `/etc/default/grub.d/zz-tunebridge.cfg`; then `update-grub` runs | Each entry but a rescue one, and any `/etc/kernel/cmdline`, between `tunebridge.begin` and `tunebridge.end` |
 * | The entry without them | A submenu, from `/etc/grub.d/99_tunebridge`. For one boot: `grub-reboot 'tunebridge-previous>0'` | `A-tunebridge-previous.conf` |
 *
 * A newly installed kernel gets the arguments too. GRUB in `/boot/grub2` without BLS entries is not supported: that is
 * SUSE, and RHEL with `GRUB_ENABLE_BLSCFG=false`. Nor is a menu whose kernels come from another script than `10_linux`.
 */

/** The host's own part of the next boot's command line, on either side of ours. */
export interface HostArguments {
  readonly before: string;
  readonly after: string;
}

/** One way in which a host's boot loader is configured. Our part of it marks itself, so it has no original to save. */
export interface BootLoader {
  /** The arguments that we have added, or `undefined` if they are not in every place where they belong. */
  read(): Promise<string | undefined>;
  /** Why it cannot pass an argument on as it is. */
  refusalOf?(argument: string): string | undefined;
  /** Why it can take no arguments at all. */
  obstacle?(): Promise<string | undefined>;
  /** What they take of the kernel's command line, if that is more than their own length. */
  bytesFor?(args: string): number;
  hostArguments(): Promise<HostArguments>;
  /** With no arguments, nothing of ours is left. */
  write(args: string): Promise<void>;
}

/** GRUB's variables, from the text of its `grubenv`, or else from the last `set` in its configuration. */
export function grubVariablesIn(environment = '', config = ''): ReadonlyMap<string, string> {
  const commands = config.matchAll(/^[ \t]*set[ \t]+(?<name>\w+)=(["']?)(?<value>.*)\2[ \t]*$/gm);
  const stored = environment.matchAll(/^(?<name>\w+)=(?<value>.+)$/gm);
  return new Map([...commands, ...stored].map(({ groups }) => [groups?.name ?? '', groups?.value ?? '']));
}

/** As GRUB expands a line. */
export function withVariables(line: string, variables: ReadonlyMap<string, string>): string {
  return line.replace(/'[^']*'|\$\{?([a-z_]\w*)\}?/gi, (text, name?: string) =>
    name ? (variables.get(name) ?? '') : text,
  );
}

/** In the boot menu. */
export const fallbackTitle = "Without tunebridge's kernel arguments";
