import { access, constants, open } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import type { HostPrograms } from './programs.js';
import type { HostRoot } from './root.js';

/** What it takes to keep units on a node. */
export type Systemd = Omit<Systemctl, 'describe' | 'start' | 'tryRestart'>;

export interface UnitFacts {
  /** Its own, whichever alias it was asked for by. */
  readonly name: string;
  readonly names: readonly string[];
  /** `loaded`, `not-found`, `masked` and so on. */
  readonly loadState: string;
  readonly isRunning: boolean;
  /** It has failed, and waits for systemd to restart it. That counts as running. */
  readonly isCrashing: boolean;
  /** Right after a start: a condition of its own has kept it from running. */
  readonly isSkipped: boolean;
  /** It stops by itself once its work is done. */
  readonly isOneShot: boolean;
  /** The units that stop when it stops, and those that stop when it starts. */
  readonly dependents: readonly string[];
  readonly conflicts: readonly string[];
}

interface Invocation {
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

const timeoutMs = 180_000;
const running = /^ActiveState=(?!inactive$|failed$)/m;
const stateProperties = [
  'LoadState',
  'ActiveState',
  'SubState',
  'Result',
  'ConditionResult',
  'ConditionTimestampMonotonic',
];
const dependentLists = ['RequiredBy', 'RequisiteOf', 'BoundBy', 'ConsistsOf', 'PropagatesStopTo'];
const conflictLists = ['Conflicts', 'ConflictedBy'];

/** The node's service manager. */
export class Systemctl {
  readonly #run: (...words: string[]) => Promise<string>;

  constructor(root: HostRoot, programs: HostPrograms, signal?: AbortSignal) {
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
    // Listing fails if nothing matches, and every system has this target.
    const listing = await this.#run('list-unit-files', '--no-legend', '--full', 'multi-user.target', ...units);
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
      isRunning: running.test(text),
      isActive: /^ActiveState=active$/m.test(text),
      startId: /^InvocationID=(\w*)$/m.exec(text)?.[1] ?? '',
    };
  }

  /** By the names that were given, in one call. */
  async describe(units: readonly string[]): Promise<ReadonlyMap<string, UnitFacts>> {
    const properties = ['Id,Names,Type,RemainAfterExit', ...stateProperties, ...dependentLists, ...conflictLists];
    const blocks = (await this.#run('show', `--property=${properties.join()}`, '--', ...units)).split('\n\n');
    return new Map(units.flatMap((unit, at) => (blocks[at] ? [[unit, factsIn(blocks[at])] as const] : [])));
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

  async start(unit: string): Promise<void> {
    await this.#run('start', unit);
  }

  /** Leaves a unit that is stopped, masked or missing as it is. */
  async tryRestart(unit: string): Promise<void> {
    if ((await this.status(unit)).isRunning) await this.#run('try-restart', unit);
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

function factsIn(block: string): UnitFacts {
  // A name with an escape is shown in quotes, with its backslashes doubled.
  const wordsOf = (property: string): string[] =>
    new RegExp(`^${property}=(.*)`, 'm')
      .exec(block)?.[1]
      ?.replaceAll('\\\\', '\\')
      .match(/[^\s"]+/g) ?? [];
  const [name = '', loadState = ''] = [wordsOf('Id')[0], wordsOf('LoadState')[0]];
  const is = (property: string, value: string): boolean => wordsOf(property)[0] === value;
  const isOneShot = is('Type', 'oneshot') && is('RemainAfterExit', 'no');
  // systemd forgets an inactive unit that nothing refers to, and then shows "no" with no time. A one-shot may have run.
  const isUnmet = is('ConditionResult', 'no') && !(isOneShot && is('ConditionTimestampMonotonic', '0'));
  return {
    name,
    names: [name, ...wordsOf('Names')],
    loadState,
    isRunning: running.test(block),
    isCrashing: /^SubState=auto-restart/m.test(block) && !is('Result', 'success'),
    isSkipped: is('ActiveState', 'inactive') && (isUnmet || is('Result', 'exec-condition')),
    isOneShot,
    dependents: dependentLists.flatMap(wordsOf),
    conflicts: conflictLists.flatMap(wordsOf),
  };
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
