import { mkdir, rm, symlink } from 'node:fs/promises';
import { dirname } from 'node:path';
import uniq from 'lodash/uniq.js';
import { stateFolder, statePath } from '../../api/names.js';
import { messageOf } from '../../runtime/errors.js';
import { zeroedFile } from '../backends/boot-block.js';
import type { Backend, HostContext } from '../engine/backend.js';
import { type BootInputs, isThereAtBoot, type NextBoot, nextBootOf } from './next-boot.js';
import { copies, resetCopiesOf } from './originals.js';

export const bootUnitName = 'tunebridge-boot.service';
const unitPath = `/etc/systemd/system/${bootUnitName}`;
/** Not that of an earlier target, so that a rescue boot is untuned. */
const linkPath = `/etc/systemd/system/multi-user.target.wants/${bootUnitName}`;
const valuesPath = `${stateFolder}/boot-values.conf`;
const modulesPath = `${stateFolder}/boot-modules.conf`;

/** A step that fails must not stop the next. The agent meets the same fault later, and reports it. */
const unitText = `# Written by the tunebridge agent, which removes it when the node has no tuning.
[Unit]
Description=Kernel tuning by tunebridge
DefaultDependencies=no
RequiresMountsFor=${stateFolder}
After=sysinit.target
Before=basic.target shutdown.target
Conflicts=shutdown.target
ConditionPathExists=${statePath}
ConditionPathExists=${valuesPath}
ConditionPathExists=!${copies.before}

[Service]
Type=oneshot
RemainAfterExit=yes
TimeoutStartSec=2min
ExecStart=-/lib/systemd/systemd-modules-load ${modulesPath}
ExecStart=-/bin/systemd-tmpfiles --create --prefix=${copies.before} ${valuesPath}
ExecStart=-/bin/systemd-tmpfiles --create --prefix=/proc/sys --prefix=/sys ${valuesPath}
ExecStart=-/bin/systemd-tmpfiles --create --prefix=${copies.after} ${valuesPath}

[Install]
WantedBy=multi-user.target
`;

/**
 * @reference agent The boot unit
 * A kubelet starts no pod until it reaches its API server. So `tunebridge-boot.service` loads the `+r` modules, copies
 * that boot's originals to `/run/tunebridge`, and writes the values. Its text is fixed. It runs only
 * `systemd-modules-load` and `systemd-tmpfiles`, on two files in `/var/lib/tunebridge`.
 *
 * The unit follows a change once the node has reported it, so a node that its tuning cut off boots with the one before.
 * It has no revision that is on trial, and goes when no tuning is left. If it cannot be written, that is a warning.
 *
 * These wait for the agent:
 *
 * - `kernel.modules_disabled`, a value that the kubelet refuses, and a key that cannot be read.
 * - A device that appears later, and a virtual interface or loop device that only a glob or `devices` finds.
 * - The globs and new bounds of a deferred change, and a glob or bound that a trial changes.
 * - An MTU, whose original is what the network manager sets after the unit has run.
 * - `force_latency`, threads, interrupts, a service's `start` or `stop`, and what `ethtool`, `hdparm`, `mount` or
 *   `[rtentsk]` sets.
 */
export class BootUnit {
  readonly #host: HostContext;
  readonly #files: Pick<Backend, 'resetBy'> | undefined;
  #fault: string | undefined;

  /** `files` is the back end of the kernel's files. */
  constructor(host: HostContext, files: Pick<Backend, 'resetBy'> | undefined) {
    this.#host = host;
    this.#files = files;
  }

  /** Why the next boot would not be tuned as it should. */
  get fault(): string | undefined {
    return this.#fault;
  }

  /** Writes only what differs, and never rejects. */
  async follow(inputs: BootInputs): Promise<void> {
    const { root, dryRun } = this.#host;
    if (dryRun || root.stat('/run/systemd/system') === undefined) return;
    try {
      const next = nextBootOf(inputs, this.#host);
      if (inputs.isPaused) await root.remove(valuesPath);
      else if (next.modules.length + next.writes.length === 0 || this.#isMasked) await this.#uninstall();
      else await this.#install(next, inputs.records);
      this.#fault = undefined;
    } catch (error) {
      this.#fault = `after a reboot, this tuning returns only once the agent runs: cannot update ${bootUnitName}: ${messageOf(error)}`;
    }
  }

  /** With what it has left in this boot. */
  async remove(): Promise<void> {
    await this.#uninstall();
    for (const folder of Object.values(copies))
      await rm(this.#host.root.locate(folder), { recursive: true, force: true });
  }

  get #isMasked(): boolean {
    return this.#host.root.resolve(unitPath) === '/dev/null';
  }

  async #install({ modules, writes }: NextBoot, records: BootInputs['records']): Promise<void> {
    const { root } = this.#host;
    const resets = new Map<string, string[]>();
    for (const { path, value } of writes) {
      const { isWritten, resets: known = {} } = records[path] ?? {};
      const files = isWritten ? Object.keys(known) : ((await this.#files?.resetBy?.(path, value)) ?? []);
      resets.set(path, files.filter((file) => file !== path && isThereAtBoot(file, root)).toSorted());
    }
    for (const [path, text, mode] of [
      [modulesPath, modules.map((name) => `${name}\n`).join(''), 0o600],
      [valuesPath, tmpfilesOf(writes, resets), 0o600],
      [unitPath, unitText, 0o644],
    ] as const) {
      if ((await root.readText(path)) !== text) await root.write(path, text, mode);
    }
    if ((await root.inspect(linkPath)) !== undefined) return;
    await mkdir(dirname(root.entryAt(linkPath)), { recursive: true });
    await symlink(unitPath, root.entryAt(linkPath));
  }

  async #uninstall(): Promise<void> {
    const paths = [valuesPath, modulesPath, linkPath, ...(this.#isMasked ? [] : [unitPath])];
    for (const path of paths) await this.#host.root.remove(path);
  }
}

/** In the format of tmpfiles.d(5), where `C` copies a file and `w` writes to one that exists. */
function tmpfilesOf(writes: NextBoot['writes'], resets: ReadonlyMap<string, readonly string[]>): string {
  const changed = uniq(writes.flatMap(({ path }) => [path, zeroedFile(path)?.id ?? path]));
  const copyTo = (folder: string, paths: readonly string[] = changed): string[] =>
    paths.map((path) => `C ${folder}${path} - - - - ${path}\n`);
  const ofResets = [...resets].flatMap(([path, files]) => copyTo(resetCopiesOf(path), files));
  const lines = writes.map(({ path, value }) => `w ${path} - - - - ${asArgument(`${value}\n`)}\n`);
  return [...copyTo(copies.before), ...ofResets, ...lines, ...copyTo(copies.after)].join('');
}

/** systemd undoes escapes first, and then expands specifiers. */
function asArgument(text: string): string {
  const escape = (signs: string): string => Buffer.from(signs).toString('hex').replace(/../g, '\\x$&');
  return text.replaceAll('%', '%%').replace(/(?:[^\w.,:/% -]|^ )+/g, escape);
}
