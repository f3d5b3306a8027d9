import mapValues from 'lodash/mapValues.js';
import sortBy from 'lodash/sortBy.js';
import union from 'lodash/union.js';
import type { FileState } from '../../host/files.js';
import type { Journal } from './journal.js';
import {
  allFilesOf,
  bootstrapPaths,
  dropInsOf,
  hasUnitFile,
  isTemplate,
  type Wanted,
  type WantedFile,
  type WantedUnit,
} from './model.js';

/** By path. A file that is missing has no entry. */
export type Disk = ReadonlyMap<string, FileState>;

export interface Plan {
  /**
   * To be stored before anything else changes. A new file or unit is entered only as it is written, so that
   * withdrawing a config that failed does not remove what the node had in its place.
   */
  readonly journal: Journal;
  /** By path, the files, unit files and drop-ins that are not as wanted. */
  readonly stale: ReadonlyMap<string, 'content' | 'mode'>;
  /** Templates come last: their instances cannot be disabled without them. */
  readonly removedUnits: readonly string[];
  readonly removedFiles: readonly string[];
}

/** Compares with the disk and with all that earlier configs may have left, so a pass need not know how the last one ended. */
export function plan(wanted: Wanted, before: Journal, disk: Disk): Plan {
  const stale = new Map<string, 'content' | 'mode'>();
  for (const file of allFilesOf(wanted)) {
    const state = disk.get(file.path);
    if (state === undefined && isSpent(file, before)) continue;
    if (state?.sha256 === undefined || state.sha256 !== expectedHash(file, before)) stale.set(file.path, 'content');
    else if (state.mode !== file.mode) stale.set(file.path, 'mode');
  }

  const isChanged = ({ name, fingerprint }: WantedUnit): boolean => before.units[name]?.fingerprint !== fingerprint;
  const isNewlyDue = (unit: WantedUnit): boolean =>
    isChanged(unit) ||
    [...unit.filePaths, ...unit.files.map(({ path }) => path)].some((path) => stale.get(path) === 'content');
  // A unit that is half removed must count as changed if it comes back.
  const units = mapValues(before.units, (record) => ({ ...record, fingerprint: '' }));
  for (const unit of wanted.units) {
    const record = before.units[unit.name];
    if (record === undefined) continue;
    const dropIns = union(record.dropIns, dropInsOf(unit));
    const installed = record.installed && !isChanged(unit);
    units[unit.name] = { ...record, fingerprint: unit.fingerprint, dropIns, installed };
  }

  const paths = wanted.files.map(({ path }) => path);
  const inPlace = paths.filter((path) => disk.has(path) && stale.get(path) !== 'content');
  const due = wanted.units.filter((unit) => isNewlyDue(unit) || before.due.includes(unit.name)).map(({ name }) => name);
  const settled = new Set(wanted.units.filter((unit) => !isNewlyDue(unit)).map(({ name }) => name));
  const restarting = Object.fromEntries(Object.entries(before.restarting).filter(([name]) => settled.has(name)));
  const dropped = Object.keys(before.units).filter((name) => !wanted.units.some((unit) => unit.name === name));
  return {
    journal: { ...before, files: union(before.files, inPlace), units, due, restarting },
    stale,
    removedUnits: sortBy(dropped, isTemplate),
    removedFiles: before.files.filter((path) => !paths.includes(path) && !wanted.skippedPaths.includes(path)),
  };
}

/** The journal of a node on which someone else applied this config in full. Files from images are taken as found. */
export function adopted(applied: Wanted, before: Journal, disk: Disk): Journal {
  const pulled = { ...before.pulled };
  for (const { path, source, identity } of applied.files) {
    const sha256 = disk.get(path)?.sha256;
    if ('image' in source && sha256 !== undefined) pulled[path] = { identity, sha256 };
  }
  const units = { ...before.units };
  for (const unit of applied.units) {
    const dropIns = union(units[unit.name]?.dropIns, dropInsOf(unit));
    const ownsFile = hasUnitFile(unit) || (units[unit.name]?.ownsFile ?? false);
    units[unit.name] = { fingerprint: unit.fingerprint, dropIns, installed: true, ownsFile };
  }
  const paths = applied.files.map(({ path }) => path);
  return { ...before, files: union(before.files, paths), pulled, units };
}

/** Whether systemd's word for a unit's file calls for `enable` or `disable`. Other states cannot be changed by either. */
export function isMisenabled({ enabled }: WantedUnit, state: string | undefined): boolean {
  return enabled ? state === undefined || /^(disabled|masked|linked|enabled-runtime)/.test(state) : state === 'enabled';
}

function expectedHash({ path, source, identity }: WantedFile, { pulled }: Journal): string | undefined {
  if (!('image' in source)) return identity;
  return pulled[path]?.identity === identity ? pulled[path].sha256 : undefined;
}

/** A bootstrap credential is deleted on purpose once the node has joined, which is no drift. */
function isSpent({ path }: WantedFile, { files, lastApplied }: Journal): boolean {
  return bootstrapPaths.includes(path) && files.includes(path) && lastApplied !== undefined;
}
