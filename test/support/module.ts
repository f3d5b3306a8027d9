import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { tempFolder } from '../../hack/lib/owned.js';

/** A module for a worker thread, which cannot load TypeScript. */
export function moduleOf(code: string): URL {
  const file = join(tempFolder('module'), 'module.mjs');
  writeFileSync(file, code);
  return pathToFileURL(file);
}
