import { excerpt } from '../../text/findings.js';
import type { Include, ProfileFile, Resolution } from '../loader/model.js';
import { entryFor, type Skip } from './skips.js';
import type { HostFile } from './tuning.js';

/** The node's files that add anything to a resolution. */
export function hostFilesOf({ files, variablesFile }: Resolution): HostFile[] {
  const profiles = files.flatMap((file): HostFile | [] => {
    const { tuned, source: path } = file.originAt(1);
    if (tuned !== undefined || path === undefined) return [];
    const { sections } = file.ini();
    if ([...sections.values()].some(({ name, entries }) => name !== 'main' && entries.size > 0))
      return { name: file.name, path };
    return sections.get('main')?.entries.get('include')?.value ? { name: file.name, path, onlyIncludes: true } : [];
  });
  return variablesFile?.definesAny ? [...profiles, { name: variablesFile.path, path: variablesFile.path }] : profiles;
}

/**
 * For each file that the last good tuning relied on, that is still asked for, and that now gives nothing. A crash or a
 * full disk leaves a file like that, and to believe it would drop its keys.
 */
export function emptiedFiles(reliedOn: readonly HostFile[], resolution: Resolution): Skip[] {
  const { includes, files, unread, variablesFile } = resolution;
  const asked = new Set([...namesIn(includes), variablesFile?.path]);
  const present = hostFilesOf(resolution);
  const isEmptied = ({ name, path, onlyIncludes }: HostFile): boolean => {
    const heirs = present.filter((one) => one.name === name);
    const isLoaded = files.some((file) => isStock(file) && file.originAt(1).source === path);
    if (isLoaded) return !heirs.some((one) => one.path === path && (onlyIncludes || !one.onlyIncludes));
    // Another folder or a Tuned may have taken its place, unless that includes the very file that has gone.
    if (unread.some((one) => one.kind === 'namesake' && one.name === name)) return true;
    return heirs.length === 0 && !files.some((file) => file.name === name && !isStock(file));
  };
  return reliedOn
    .filter((file) => asked.has(file.name) && isEmptied(file))
    .map(({ name, path }) => ({
      kind: 'include',
      weight: 'fatal',
      message: `the node's file ${excerpt(path, 500)} has lost its settings: it is empty, cut short, unreadable or gone; restore it, or stop including it`,
      entry: entryFor('include', name),
    }));
}

function isStock(file: ProfileFile): boolean {
  return file.originAt(1).tuned === undefined;
}

function namesIn(includes: readonly Include[]): string[] {
  return includes.flatMap((one) => [one.name, ...namesIn(one.includes)]);
}
