import type { Readable } from 'node:stream';
import { defaultTunedName } from '../../api/names.js';
import { localStockProfiles } from '../../host/stock.js';
import { UsageError } from '../../runtime/errors.js';
import { excerpt } from '../../text/findings.js';
import { openShiftDefault, type PoolTuned } from '../../tuned/selection/pool.js';
import { type Defaults, joinFiles, namespaceLabelsIn } from '../../validate/files/join.js';
import type { FileContents, FileInput } from '../../validate/files/model.js';
import { maxStreamBytes, readFile } from '../../validate/files/read-file.js';
import { type FileFinding, inFileOrder, placed } from '../../validate/files/report.js';
import type { Surroundings } from '../../validate/model.js';
import { type FoundFile, findFiles, inputName, readInput } from './files.js';
import type { Io } from './subcommand.js';
import { type Paint, painterFor, severityLabel, warn } from './terminal.js';

export interface LoadOptions extends Defaults {
  readonly stdin: Readable;
  /** In place of those that the paths lead to. */
  readonly files?: readonly FoundFile[];
  /** An empty file is no fault. */
  readonly mayBeEmpty?: boolean;
  readonly openshift?: boolean;
  readonly profileDirs?: readonly string[];
  /** Under which to look for the stock profiles that those lack. */
  readonly stockRoot?: string;
  readonly target?: Surroundings['target'];
}

/** Reads files, folders and `-`. A path that cannot be opened is a usage error; bad content gives findings. */
export async function loadInputs(
  paths: readonly string[],
  options: LoadOptions,
): Promise<{ inputs: readonly FileInput[]; surroundings: Surroundings; othersOf: FileContents['othersOf'] }> {
  if (paths.length === 0) throw new UsageError('name a file or a folder, or "-" for standard input');
  const stock = localStockProfiles(options.profileDirs, options.stockRoot);
  const files: FileContents[] = [];
  for (const { path, isIncidental, namespace } of options.files ?? findFiles(paths, options.isCheck)) {
    const bytes = await readInput(path, options.stdin, maxStreamBytes);
    if (options.mayBeEmpty && bytes.toString().trim() === '') continue;
    files.push(readFile({ name: inputName(path), bytes, isIncidental, namespace, takesAnyFormat: options.isCheck }));
  }
  const inputs = joinFiles(files, options);
  const defaultTuned = defaultTunedAmong(inputs) ?? (options.openshift ? openShiftDefault : undefined);
  return {
    inputs,
    othersOf: (kinds) => files.flatMap((file) => file.othersOf(kinds)),
    surroundings: {
      defaultTuned,
      stock,
      target: options.target,
      isNto: options.openshift && options.target !== 'agent',
      namespaceLabelsOf: namespaceLabelsIn(files),
    },
  };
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

/** As a compiler prints them, so that editors can jump to the place. */
export function findingsView(findings: readonly FileFinding[], paint: Paint): string {
  // Messages quote a file through `excerpt`, so a character looks the same there and on the line below.
  const shown = (text: string): string => excerpt(text.replaceAll('\t', ' '), Infinity);
  const lines = findings.flatMap(({ file, line, severity, rule, message, text }) => [
    `${paint('bold', `${shown(file)}:${line}:`)} ${severityLabel(severity, paint)} ${shown(message)} ${paint('dim', `[${rule}]`)}\n`,
    text && `${paint('dim', `${String(line).padStart(6)} |`)} ${shown(text)}\n`,
  ]);
  return lines.join('');
}

/** For a command whose standard output is data. */
export function sayFindings(io: Io, findings: readonly FileFinding[]): void {
  io.stderr.write(findingsView(findings, painterFor(io.stderr, io.env)));
}

/** Says what the reader found, and whether every input could be read. */
export function checkReadable(inputs: readonly FileInput[], io: Io): boolean {
  const findings = inFileOrder(inputs.flatMap((input) => input.findings.map((one) => placed(input, one))));
  sayFindings(io, findings);
  return findings.every(({ severity }) => severity !== 'error');
}

/** A filter's answer for an input whose absence may come as a surprise. */
export function leaveOut(io: Io, why: string): false {
  warn(io, why);
  return false;
}
