import type { HostPrograms } from './programs.js';
import type { HostRoot } from './root.js';
import { confined, type Invocation, isWrapped, succeeds } from './systemctl.js';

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
