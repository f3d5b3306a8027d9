import { access, constants, open } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import type { HostPrograms } from './programs.js';
import type { HostRoot } from './root.js';

/** The node's service manager. */
export interface Systemd {
  /** `enabled`, `disabled`, `static` and so on, read from the disk. A unit that has no file is left out. */
  fileStates(units: readonly string[]): Promise<ReadonlyMap<string, string>>;
  /** Starting and stopping count as running. */
  isRunning(unit: string): Promise<boolean>;
  /** Each start of a unit has a new ID. */
  latestStart(unit: string): Promise<{ readonly id: string; readonly isActive: boolean }>;
  enable(unit: string): Promise<void>;
  disable(unit: string): Promise<void>;
  reload(): Promise<void>;
  restart(unit: string): Promise<void>;
  stop(unit: string): Promise<void>;
}

const timeoutMs = 180_000;

export function systemdOf(root: HostRoot, programs: HostPrograms, signal: AbortSignal): Systemd {
  const invocationOf = async (args: readonly string[]): Promise<Invocation> => {
    const { foreignRoot } = programs;
    if (foreignRoot === undefined || (await isWrapped(process.env.PATH ?? ''))) return { args };
    return confined(args, foreignRoot, await root.locate('/run/dbus/system_bus_socket'));
  };
  const run = async (...words: string[]): Promise<string> => {
    const { args, env } = await invocationOf(words);
    return (await programs.run('systemctl', args, { timeoutMs, signal, env })).trim();
  };
  const order = async (...words: string[]): Promise<void> => {
    await run(...words);
  };
  const isRunning = async (unit: string): Promise<boolean> =>
    /^ActiveState=(?!inactive$|failed$)/m.test(await run('show', '--property=ActiveState', unit));

  return {
    isRunning,
    async fileStates(units) {
      // Listing fails if nothing matches, and every system has targets.
      const listing = await run('list-unit-files', '--no-legend', '--full', '*.target', ...units);
      const rows = listing.split('\n').map((line) => line.trim().split(/\s+/));
      const states = new Map(rows.map(([name = '', state = '']) => [name, state]));
      // An instance has no file of its own to list.
      for (const unit of units.filter((name) => name.includes('@') && !states.has(name))) {
        states.set(unit, await run('is-enabled', unit).catch(() => 'disabled'));
      }
      return states;
    },
    async latestStart(unit) {
      const text = await run('show', '--property=ActiveState,InvocationID', unit);
      return { id: /^InvocationID=(\w*)$/m.exec(text)?.[1] ?? '', isActive: /^ActiveState=active$/m.test(text) };
    },
    enable: (unit) => order('enable', '--no-reload', unit),
    disable: (unit) => order('disable', '--no-reload', unit),
    reload: () => order('daemon-reload'),
    async restart(unit) {
      // Lifts the start limit that earlier failures have reached. It fails for a unit that is not loaded.
      await succeeds(run('reset-failed', unit));
      await run('restart', unit);
    },
    async stop(unit) {
      try {
        await run('stop', unit);
      } catch (error) {
        if (await isRunning(unit)) throw error;
      }
    },
  };
}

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
