import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

/** A file of this package, by its path from the root. The commands run from a bundle, in which no relative path holds. */
export function packageFile(path: string): URL {
  return new URL(path, pathToFileURL(createRequire(import.meta.url).resolve('tunebridge/package.json')));
}
