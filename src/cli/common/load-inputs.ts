import type { Readable } from 'node:stream';
import { defaultTunedName } from '../../api/names.js';
import { stockProfilesIn } from '../../host/stock.js';
import { UsageError } from '../../runtime/errors.js';
import { openShiftDefault, type PoolTuned } from '../../tuned/selection/pool.js';
import { type Defaults, joinFiles } from '../../validate/files/join.js';
import type { FileContents, FileInput } from '../../validate/files/model.js';
import { maxStreamBytes, readFile } from '../../validate/files/read-file.js';
import type { Surroundings } from '../../validate/model.js';
import { findFiles } from './find-files.js';
import { inputName, readInput } from './input.js';

export { type FileInput, stockProfilesIn };

export interface LoadOptions extends Defaults {
  readonly stdin: Readable;
  readonly openshift?: boolean;
  readonly profileDirs?: readonly string[];
  readonly target?: Surroundings['target'];
}

export interface Loaded {
  readonly inputs: readonly FileInput[];
  readonly surroundings: Surroundings;
}

/** Reads files, folders and `-`. A path that cannot be opened is a usage error; bad content gives findings. */
export async function loadInputs(paths: readonly string[], options: LoadOptions): Promise<Loaded> {
  if (paths.length === 0) throw new UsageError('name a file or a folder, or "-" for standard input');
  const stock = (options.profileDirs ?? []).flatMap(stockProfilesIn);
  const files: FileContents[] = [];
  for (const { path, isIncidental } of findFiles(paths)) {
    const bytes = await readInput(path, options.stdin, maxStreamBytes);
    files.push(readFile({ name: inputName(path), bytes, isIncidental }));
  }
  const inputs = joinFiles(files, options);
  const defaultTuned = defaultTunedAmong(inputs) ?? (options.openshift ? openShiftDefault : undefined);
  return { inputs, surroundings: { defaultTuned, stock, target: options.target } };
}

function defaultTunedAmong(inputs: readonly FileInput[]): PoolTuned | undefined {
  for (const { id, role, manifests } of inputs) {
    const [manifest] = manifests;
    if (role !== 'builtin' || manifest?.name !== defaultTunedName) continue;
    const { name, spec, lines } = manifest;
    return { name, hostedName: name, spec, lines, source: id };
  }
  return undefined;
}
