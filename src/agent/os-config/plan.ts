import difference from 'lodash/difference.js';
import mapValues from 'lodash/mapValues.js';
import partition from 'lodash/partition.js';
import pickBy from 'lodash/pickBy.js';
import sortBy from 'lodash/sortBy.js';
import union from 'lodash/union.js';
import type { FileState, HostFiles } from '../../host/root.js';
import type { Systemd } from '../../host/systemd.js';
import { messageOf } from '../../runtime/errors.js';
import type { AcceptedConfig, Journal } from './journal.js';
import {
  bootstrapPaths,
  type DesiredFile,
  type DesiredState,
  type DesiredUnit,
  isInside,
  isTemplate,
  isTie,
  unitPath,
} from './model.js';

/** What is at a config's paths. */
export interface Disk {
  /** By path. A file that is missing has no entry. */
  readonly files: ReadonlyMap<string, FileState>;
  /** Where the desired files are, with links followed. Nothing that is removed may be among them. */
  readonly places: ReadonlySet<string>;
  /** By path, why a file must be left alone. */
  readonly obstacles: ReadonlyMap<string, string>;
  /** The desired file that leaves no room for one at this path: it lies below it, or in place of a folder above it. */
  readonly displacerOf: (path: string) => string | undefined;
}

export interface OsConfigPlan {
  readonly config: AcceptedConfig;
  readonly desired: DesiredState;
  readonly disk: Disk;
  /**
   * To be stored before anything else changes. A new file or unit is entered only as it is written, so that
   * withdrawing a config that failed does not remove what the node had in its place.
   */
  readonly journal: Journal;
  /** By path, the files, unit files and drop-ins that are not as wanted. */
  readonly stale: ReadonlyMap<string, 'content' | 'mode'>;
  /** The paths that no config has had before. What is at one is the node's, or else the config's own text. */
  readonly newPaths: readonly string[];
  /** Templates come last: their instances cannot be disabled without them. */
  readonly removedUnits: readonly string[];
  readonly removedFiles: readonly string[];
  /** Dropped too, but they go as their displacer is written, and their originals wait until it has gone. */
  readonly displacedFiles: readonly string[];
}

export async function inspectDisk(desired: DesiredState, files: HostFiles): Promise<Disk> {
  const states = new Map<string, FileState>();
  const owners = new Map<string, string>();
  const obstacles = new Map<string, string>();
  for (const path of [...allFilesOf(desired).map((file) => file.path), ...desired.skippedPaths]) {
    try {
      const place = files.placeOf(path);
      const owner = owners.get(place);
      if (owner === undefined) owners.set(place, path);
      else obstacles.set(path, `a link makes it the same file as ${owner}; keep one`);
      const state = await files.inspect(path);
      if (state !== undefined) states.set(path, state);
    } catch (error) {
      obstacles.set(path, messageOf(error));
    }
  }
  const displacerOf = (path: string): string | undefined => {
    const place = files.placeOf(path);
    return [...owners].find(([other]) => isInside(other, place) || isInside(place, other))?.[1];
  };
  return { files: states, places: new Set(owners.keys()), obstacles, displacerOf };
}

/** Compares with the disk and with all that earlier configs may have left, so it need not know how the last attempt ended. */
export function planOsConfig(config: AcceptedConfig, desired: DesiredState, disk: Disk, before: Journal): OsConfigPlan {
  const stale = new Map<string, 'content' | 'mode'>();
  for (const file of allFilesOf(desired)) {
    const state = disk.files.get(file.path);
    if (state === undefined && isSpent(file, before)) continue;
    if (state?.sha256 === undefined || state.sha256 !== expectedHash(file, before)) stale.set(file.path, 'content');
    else if (state.mode !== file.mode) stale.set(file.path, 'mode');
  }

  const isChanged = ({ name, fingerprint }: DesiredUnit): boolean => before.units[name]?.fingerprint !== fingerprint;
  const isNewlyDue = (unit: DesiredUnit): boolean =>
    isChanged(unit) ||
    [...unit.filePaths, ...unit.files.map(({ path }) => path)].some((path) => stale.get(path) === 'content');
  // A unit that is half removed must count as changed if it comes back.
  const units = mapValues(before.units, (record) => ({ ...record, fingerprint: '' }));
  for (const unit of desired.units) {
    const record = before.units[unit.name];
    if (record === undefined) continue;
    const dropIns = union(record.dropIns, unit.dropIns);
    const installed = record.installed && !isChanged(unit);
    units[unit.name] = { ...record, fingerprint: unit.fingerprint, dropIns, installed };
  }

  const paths = desired.files.map(({ path }) => path);
  const inPlace = paths.filter((path) => disk.files.has(path) && stale.get(path) !== 'content');
  const isDropped = (name: string): boolean => !desired.units.some((unit) => unit.name === name);
  const changed = desired.units.filter(isNewlyDue).map(({ name }) => name);
  // A socket is owed its restart whether or not the config names it.
  const owed = before.due.filter((name) => !isDropped(name) || name.endsWith('.socket'));
  const due = union(owed, changed);
  const restarting = pickBy(before.restarting, (_id, name) => owed.includes(name) && !changed.includes(name));
  const [displacedFiles, removedFiles] = partition(
    difference(before.files, paths, desired.skippedPaths).filter((path) => !isTie(path)),
    (path) => disk.displacerOf(path) !== undefined,
  );
  return {
    config,
    desired,
    disk,
    journal: { ...before, config, files: union(before.files, inPlace), units, due, restarting },
    stale,
    newPaths: difference(
      allFilesOf(desired).map(({ path }) => path),
      pathsIn(before),
      bootstrapPaths,
      [...disk.obstacles.keys()],
    ),
    removedUnits: sortBy(Object.keys(before.units).filter(isDropped), isTemplate),
    removedFiles,
    displacedFiles,
  };
}

/** What applying it would do, in its order. It only reads. */
export async function describePlan(plan: OsConfigPlan, systemd: Systemd): Promise<string[]> {
  const units = plan.desired.units.filter(({ name }) => !isTemplate(name));
  const enablement = async (): Promise<string[]> => {
    const states = await systemd.fileStates(units.map(({ name }) => name));
    const wrong = units.filter((unit) => isMisenabled(unit, states.get(unit.name)));
    return wrong.map(({ name, enabled }) => `would ${enabled ? 'enable' : 'disable'} ${name}`);
  };
  const unknown = (error: unknown): string[] => [`cannot see which units are enabled: ${messageOf(error)}`];
  const removalOf = (name: string): string[] => {
    const { ownsFile = false, dropIns = [] } = plan.journal.units[name] ?? {};
    return ownsFile ? [`would remove the unit ${name}`] : dropIns.map((path) => `would remove ${path}`);
  };
  const inTheWay = plan.displacedFiles.filter(
    (path) => plan.stale.get(plan.disk.displacerOf(path) ?? '') === 'content',
  );
  return [
    ...inTheWay.map((path) => `would remove ${path}`),
    ...[...plan.stale].map(([path, what]) => `would ${what === 'content' ? 'write' : 'set the mode of'} ${path}`),
    ...(await enablement().catch(unknown)),
    ...plan.removedUnits.flatMap(removalOf),
    ...units.filter(({ name }) => plan.journal.due.includes(name)).map(({ name, action }) => `would ${action} ${name}`),
    ...plan.removedFiles.map((path) => `would remove ${path}`),
  ];
}

/** Whether systemd's word for a unit's file calls for `enable` or `disable`. Other states cannot be changed by either. */
export function isMisenabled({ enabled }: DesiredUnit, state: string | undefined): boolean {
  return enabled ? state === undefined || /^(disabled|masked|linked|enabled-runtime)/.test(state) : state === 'enabled';
}

/** Every file, unit file and drop-in that a config may have put on the disk. */
export function pathsIn({ files, units }: Journal): string[] {
  const ofUnits = Object.entries(units).flatMap(([name, { dropIns, ownsFile }]) => [
    ...dropIns,
    ...(ownsFile ? [unitPath(name)] : []),
  ]);
  return [...files, ...ofUnits];
}

function allFilesOf({ files, units }: DesiredState): DesiredFile[] {
  return [...files, ...units.flatMap((unit) => unit.files)];
}

function expectedHash({ path, source, identity }: DesiredFile, { pulled }: Journal): string | undefined {
  if (!('image' in source)) return identity;
  return pulled[path]?.identity === identity ? pulled[path].sha256 : undefined;
}

/** A bootstrap credential is deleted on purpose once the node has joined, which is no drift. */
function isSpent({ path }: DesiredFile, { files, lastApplied }: Journal): boolean {
  return bootstrapPaths.includes(path) && files.includes(path) && lastApplied !== undefined;
}
