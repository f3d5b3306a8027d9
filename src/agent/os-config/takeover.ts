import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import union from 'lodash/union.js';
import type { HostFiles } from '../../host/files.js';
import { type HostRoot, ifPresent } from '../../host/root.js';
import type { Systemd } from '../../host/systemd.js';
import { messageOf } from '../../runtime/errors.js';
import type { Journal } from './journal.js';
import {
  type DesiredState,
  dropInsOf,
  gardenerUnit,
  hasUnitFile,
  lastAppliedPath,
  type Reading,
  sha256,
} from './model.js';
import { inspectDisk } from './plan.js';

/** Why no config may be applied, if Gardener's own agent is running or may be. Two agents would undo each other. */
export async function gardenerConflict(root: HostRoot, systemd: Systemd, ownUnit: string): Promise<string | undefined> {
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

/** The journal, with whatever Gardener's agent has applied since it was written. */
export async function withLastApplied(
  journal: Journal,
  files: HostFiles,
  read: (text: string) => Reading<DesiredState>,
  warn: (message: string) => void,
): Promise<Journal> {
  const text = await files.readText(lastAppliedPath);
  if (text === undefined) return journal;
  const lastApplied = sha256(text);
  if (lastApplied === journal.lastApplied || text === journal.config?.text) return { ...journal, lastApplied };

  const reading = read(text);
  if (reading.state === 'read') return { ...(await adoptApplied(reading.value, journal, files)), lastApplied };
  warn(`cannot take over from ${lastAppliedPath}, so its units count as new: ${reading.causes.join('; ')}`);
  return { ...journal, lastApplied };
}

/** The journal of a node on which someone else applied this config in full. Files from images are taken as found. */
export async function adoptApplied(applied: DesiredState, before: Journal, files: HostFiles): Promise<Journal> {
  const disk = await inspectDisk(applied, files);
  const pulled = { ...before.pulled };
  for (const { path, source, identity } of applied.files) {
    const found = disk.files.get(path)?.sha256;
    if ('image' in source && found !== undefined) pulled[path] = { identity, sha256: found };
  }
  const units = { ...before.units };
  for (const unit of applied.units) {
    const dropIns = union(units[unit.name]?.dropIns, dropInsOf(unit));
    const ownsFile = hasUnitFile(unit) || (units[unit.name]?.ownsFile ?? false);
    units[unit.name] = { fingerprint: unit.fingerprint, dropIns, installed: true, ownsFile };
  }
  const paths = applied.files.map(({ path }) => path);
  // Enforcing the journal's own config would undo the one that was applied after it.
  return { ...before, config: undefined, files: union(before.files, paths), pulled, units };
}
