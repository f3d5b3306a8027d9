import { posix } from 'node:path';
import groupBy from 'lodash/groupBy.js';
import type { OsFile, OsUnit } from '../../api/os-config.js';
import { printable } from '../../runtime/errors.js';
import { statePath } from '../state.js';
import { parseReference } from './image/reference.js';
import { journalPath } from './journal.js';
import { dropInFolder, lastAppliedPath, unitPath } from './model.js';

const ownPaths: readonly string[] = [journalPath, lastAppliedPath, statePath];

const unitName =
  /^[\w:\\][\w:.\\-]*(@[\w:.@\\-]*)?\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$/;

function isUnitName(name: string): boolean {
  return name.length <= 253 && unitName.test(name);
}

/** `..` goes no higher than the root. */
export function cleanPath(path: string): string {
  return posix.resolve('/', path);
}

/** Why a config must not be applied. The units are already merged. */
export function faultsOf(files: readonly OsFile[], units: readonly OsUnit[]): string[] {
  const declared = new Set(files.map(({ path }) => cleanPath(path)));
  return [
    ...files.flatMap((file) => fileFaults(file).map((fault) => `the file ${printable(file.path)} ${fault}`)),
    ...Object.entries(groupBy(files, ({ path }) => cleanPath(path)))
      .filter(([, same]) => same.length > 1 && !isOneForEachHost(same))
      .map(([path]) => `the file ${printable(path)} is declared more than once; keep one`),
    ...units.flatMap((unit) => unitFaults(unit, declared).map((fault) => `the unit ${printable(unit.name)} ${fault}`)),
  ];
}

function isOneForEachHost(files: readonly OsFile[]): boolean {
  return new Set(files.map(({ hostName }) => hostName).filter(Boolean)).size === files.length;
}

function fileFaults({ path, content: { inline, imageRef, secretRef } }: OsFile): string[] {
  const faults: string[] = [];
  if (!path.startsWith('/') || /\p{Cc}|\/\.{0,2}$/u.test(path)) faults.push('needs an absolute path that names a file');
  if (ownPaths.includes(cleanPath(path))) faults.push("is the agent's own; choose another path");
  if ([inline, imageRef, secretRef].filter(Boolean).length !== 1) {
    faults.push('needs exactly one of content.inline, content.imageRef and content.secretRef');
  }
  if (imageRef && parseReference(imageRef.image) === undefined) {
    faults.push('has an image that is not of the form [registry/]repository[:tag][@digest]');
  }
  return faults;
}

function unitFaults({ name, content, dropIns, filePaths }: OsUnit, declared: ReadonlySet<string>): string[] {
  if (!isUnitName(name)) return ['needs a name that systemd accepts, such as example.service'];
  const dropInNames = (dropIns ?? []).map((dropIn) => dropIn.name);
  const written = dropInNames.map((dropIn) => `${dropInFolder(name)}/${dropIn}`);
  if (typeof content === 'string') written.push(unitPath(name));
  return [
    ...dropInNames
      .filter((dropIn) => !/^[^./\p{Cc}][^/\p{Cc}]{0,254}$/u.test(dropIn))
      .map((dropIn) => `has the drop-in "${printable(dropIn)}", which needs a plain file name such as 10-limits.conf`),
    ...(filePaths ?? [])
      .filter((path) => !declared.has(cleanPath(path)))
      .map((path) => `lists ${printable(path)} in filePaths, which is not a declared file`),
    ...written.filter((path) => declared.has(path)).map((path) => `writes ${path}, which is also a file; keep one`),
  ];
}
