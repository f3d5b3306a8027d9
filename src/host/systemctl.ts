import { access, constants, open } from 'node:fs/promises';
import { delimiter, join } from 'node:path';

export interface Invocation {
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

const fileVerbs: ReadonlySet<string | undefined> = new Set(['enable', 'disable', 'is-enabled', 'list-unit-files']);

/**
 * Keeps a real `systemctl` away from the machine that it runs on. Left alone it would use that machine's private
 * socket, take a container for a chroot and skip a restart in silence, and enable units in the local `/etc`.
 * `socket` is the local path of the node's system bus.
 */
export function confined(args: readonly string[], root: string, socket: string): Invocation {
  const escaped = [...Buffer.from(socket)].map((byte) => `%${byte.toString(16).padStart(2, '0')}`).join('');
  return {
    args: fileVerbs.has(args[0]) ? [`--root=${root}`, ...args] : args,
    env: {
      SYSTEMCTL_FORCE_BUS: '1',
      DBUS_SYSTEM_BUS_ADDRESS: `unix:path=${escaped}`,
      SYSTEMD_OFFLINE: '0',
      SYSTEMCTL_SKIP_SYSV: '1',
    },
  };
}

/** Whether the `systemctl` on the search path is a script. A wrapper finds the node itself, where our paths mean nothing. */
export async function isWrapped(searchPath: string): Promise<boolean> {
  for (const folder of searchPath.split(delimiter)) {
    const path = join(folder, 'systemctl');
    if (!(await succeeds(access(path, constants.X_OK)))) continue;
    const file = await open(path);
    const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0).finally(() => file.close());
    return buffer.toString() === '#!';
  }
  return false;
}

export function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}
