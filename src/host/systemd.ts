import { access, constants, open } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import type { HostPrograms } from './programs.js';
import type { HostRoot } from './root.js';

/** What it takes to keep units on a node. */
export type Systemd = Pick<Systemctl, keyof Systemctl>;

interface Invocation {
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

const timeoutMs = 180_000;

/** The node's service manager. */
export class Systemctl {
  readonly #run: (...words: string[]) => Promise<string>;

  constructor(root: HostRoot, programs: HostPrograms, signal: AbortSignal) {
    const { foreignRoot } = programs;
    this.#run = async (...words) => {
      const { args, env }: Invocation =
        foreignRoot === undefined || (await isWrapped(process.env.PATH ?? ''))
          ? { args: words }
          : confined(words, foreignRoot, root.locate('/run/dbus/system_bus_socket'));
      return (await programs.run('systemctl', args, { timeoutMs, signal, env })).trim();
    };
  }

  /** `enabled`, `disabled`, `static` and so on, read from the disk. A unit that has no file is left out. */
  async fileStates(units: readonly string[]): Promise<ReadonlyMap<string, string>> {
    if (units.length === 0) return new Map();
    // Listing fails if nothing matches, and every system has targets.
    const listing = await this.#run('list-unit-files', '--no-legend', '--full', '*.target', ...units);
    const rows = listing.split('\n').map((line) => line.trim().split(/\s+/));
    const states = new Map(rows.map(([name = '', state = '']) => [name, state]));
    // An instance has no file of its own to list.
    for (const unit of units.filter((name) => name.includes('@') && !states.has(name))) {
      states.set(unit, await this.#run('is-enabled', unit).catch(() => 'disabled'));
    }
    return states;
  }

  /** Starting and stopping count as running, and not as active. Each start of a unit has a new ID. */
  async status(unit: string): Promise<{ isRunning: boolean; isActive: boolean; startId: string }> {
    const text = await this.#run('show', '--property=ActiveState,InvocationID', unit);
    return {
      isRunning: /^ActiveState=(?!inactive$|failed$)/m.test(text),
      isActive: /^ActiveState=active$/m.test(text),
      startId: /^InvocationID=(\w*)$/m.exec(text)?.[1] ?? '',
    };
  }

  /** The unit that this one triggers, if systemd refuses to start this one while that is up. */
  async rivalOf(unit: string): Promise<string | undefined> {
    if (!/\.(socket|automount)$/.test(unit)) return undefined;
    const text = await this.#run('show', '--property=Accept,Triggers', unit);
    // Such a socket lists the service of each open connection, and those hinder nothing.
    return /^Accept=yes$/m.test(text) ? undefined : /^Triggers="?([^\s"]+)/m.exec(text)?.[1]?.replaceAll('\\\\', '\\');
  }

  /** Of a unit, or of a template's instances, those that are active. */
  async activeOf(unit: string): Promise<string[]> {
    const pattern = unit.replace('@.', '@*.');
    const listing = await this.#run('list-units', '--no-legend', '--plain', '--full', '--state=active', pattern);
    return Array.from(listing.matchAll(/^\s*(\S+) /gm), ([, name = '']) => name);
  }

  /** False for a unit that has no file, or is masked. A faulty one counts, so that its start reports the fault. */
  async exists(unit: string): Promise<boolean> {
    return !/^LoadState=(not-found|masked)$/m.test(await this.#run('show', '--property=LoadState', unit));
  }

  async setEnabled(unit: string, enabled: boolean): Promise<void> {
    await this.#run(enabled ? 'enable' : 'disable', '--no-reload', unit);
  }

  async reload(): Promise<void> {
    await this.#run('daemon-reload');
  }

  async restart(unit: string): Promise<void> {
    // Lifts the start limit that earlier failures have reached. It fails for a unit that is not loaded.
    await this.#run('reset-failed', unit).catch(() => {});
    await this.#run('restart', unit);
  }

  async stop(unit: string): Promise<void> {
    await this.#run('stop', unit).catch(async (error: unknown) => {
      if ((await this.status(unit)).isRunning) throw error;
    });
  }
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
    const isMissing = await access(path, constants.X_OK).catch(() => true);
    if (isMissing) continue;
    const file = await open(path);
    const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0).finally(() => file.close());
    return buffer.toString() === '#!';
  }
  return false;
}
