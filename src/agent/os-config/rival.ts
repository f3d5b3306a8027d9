import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type HostRoot, ifPresent } from '../../host/root.js';
import type { Systemd } from '../../host/systemd.js';
import { messageOf } from '../../runtime/errors.js';
import { gardenerUnit } from './model.js';

/** Why no config may be applied, if Gardener's own agent is running or may be. Two agents would undo each other. */
export async function rivalry(root: HostRoot, systemd: Systemd, ownUnit: string): Promise<string | undefined> {
  const running = `gardener-node-agent is running on this node; run "systemctl disable --now ${gardenerUnit}" there, or drop --config-secret`;
  try {
    if (ownUnit !== gardenerUnit && (await systemd.isRunning(gardenerUnit))) return running;
  } catch (error) {
    const hasSystemd = (await ifPresent(stat(await root.locate('/run/systemd/system')))) !== undefined;
    if (hasSystemd) return `cannot tell whether gardener-node-agent is running: ${messageOf(error)}; check --host-exec`;
  }
  return (await hasProcess(await root.locate('/proc'), 'gardener-node-agent')) ? running : undefined;
}

async function hasProcess(proc: string, program: string): Promise<boolean> {
  for (const pid of ((await ifPresent(readdir(proc))) ?? []).filter((name) => /^\d+$/.test(name))) {
    // Reading the command line of a process that is stuck can hang, so the short name is looked at first.
    const read = (name: string): Promise<string> => readFile(join(proc, pid, name), 'utf8').catch(() => '');
    if ((await read('comm')).trim() !== program.slice(0, 15)) continue;
    if (basename((await read('cmdline')).split('\0')[0] ?? '') === program) return true;
  }
  return false;
}
