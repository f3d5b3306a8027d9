import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { messageOf, UsageError } from '../../runtime/errors.js';

export interface FoundFile {
  readonly path: string;
  /** It was not asked for by name, or is known to be no manifest. */
  readonly isIncidental: boolean;
}

/** The files that the paths lead to, each once, in the order given and then by name. `-` stays as it is. */
export function findFiles(paths: readonly string[]): FoundFile[] {
  const seen = new Set<string>();
  const isNew = (key: string): boolean => !seen.has(key) && Boolean(seen.add(key));
  const visit = (path: string, isNamed: boolean): FoundFile[] => {
    // A link in a folder may lead nowhere, or to itself.
    if (!isNamed && !existsSync(path)) return [];
    const stats = statSync(path);
    const isWanted = isNamed || stats.isDirectory() || (stats.isFile() && /\.(?:ya?ml|json)$/i.test(path));
    // A pipe, as from `<(command)`, has no real path.
    if (!isWanted || !isNew(stats.isFile() || stats.isDirectory() ? realpathSync.native(path) : path)) return [];
    if (!stats.isDirectory()) return [{ path, isIncidental: !isNamed || /^kustomization\./i.test(basename(path)) }];
    return readdirSync(path)
      .filter((name) => name !== '.git' && name !== 'node_modules')
      .toSorted()
      .flatMap((name) => visit(join(path, name), false));
  };
  return paths.flatMap((path) => {
    if (path === '-') return isNew(path) ? [{ path, isIncidental: false }] : [];
    try {
      return visit(path, true);
    } catch (error) {
      throw new UsageError(`cannot read ${path}: ${messageOf(error)}`);
    }
  });
}
