import { basename, dirname, resolve } from 'node:path';
import partition from 'lodash/partition.js';
import uniq from 'lodash/uniq.js';
import uniqBy from 'lodash/uniqBy.js';
import { localStockProfiles, stockRootIn } from '../../host/stock.js';
import { UsageError } from '../../runtime/errors.js';
import { isPoolName } from '../../scopes/scope.js';
import { decodeText } from '../../text/encoding.js';
import { excerpt, quote } from '../../text/findings.js';
import { isStockProfile } from '../../tuned/loader/stock.js';
import { type TextFormat, textFormatOf } from '../../validate/files/formats.js';
import { joinFiles } from '../../validate/files/join.js';
import type { FileInput } from '../../validate/files/model.js';
import { maxStreamBytes, readFile } from '../../validate/files/read-file.js';
import { inFileOrder } from '../../validate/files/report.js';
import { findFiles, inputName, readInput } from '../common/files.js';
import { sayFindings } from '../common/manifests.js';
import { formatObjects } from '../common/output.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { say, warn } from '../common/terminal.js';
import type { ImportFlags } from './command.js';
import {
  confNamesIn,
  findVariablesFile,
  foldersAround,
  isFolder,
  postLoadedIn,
  profilesAt,
  profilesBeside,
  sysctlFilesIn,
} from './folders.js';
import { type GivenFile, hasError, type Imported } from './lines.js';
import { type GivenProfile, importProfiles } from './profiles.js';
import { importSysctls } from './sysctls.js';
import { importTuneds } from './tuneds.js';

type PoolFlags = ImportFlags & { readonly nodepool: string };

export async function importTuning(flags: ImportFlags, io: Io, operands: readonly string[]): Promise<ExitCode> {
  const paths = uniq([...(flags.filename ?? []), ...operands]);
  const { objects, findings } = await (flags.hostedKubeconfig === undefined
    ? fromPaths(paths, flags, io)
    : fromCluster(flags.hostedKubeconfig, paths, flags, io));
  sayFindings(io, inFileOrder(findings));
  if (objects.length > 0) io.stdout.write(formatObjects(objects, flags.output));
  else if (hasError(findings)) warn(io, 'nothing is imported; mend the errors above, and import again');
  else if (flags.hostedKubeconfig === undefined)
    warn(io, 'there is no Tuned, profile or sysctl to import; name the files or the folder that hold them');
  else warn(io, `there is no Tuned to import in ${flags.targetNamespace}; check --target-namespace`);
  return objects.length > 0 ? exit.fine : exit.findings;
}

async function fromCluster(file: string, paths: readonly string[], flags: ImportFlags, io: Io): Promise<Imported> {
  if (paths.length > 0) throw new UsageError('--hosted-kubeconfig takes the place of paths; import each by itself');
  const { liveTunedFiles } = await import('./live.js');
  return importTuneds(manifestsIn(await liveTunedFiles(file, flags.targetNamespace, io)), flags, io);
}

async function fromPaths(paths: readonly string[], given: ImportFlags, io: Io): Promise<Imported> {
  const { nodepool, recommend } = given;
  if (paths.length === 0)
    throw new UsageError('name a file or a folder, "-" for standard input, or --hosted-kubeconfig');
  if (nodepool === undefined) throw new UsageError('say which pool gets the tuning, with --nodepool NAME');
  const flags = { ...given, nodepool };
  const [folders, names] = partition(paths, isFolder);
  const files = new Map<string, GivenFile>();
  for (const name of names) files.set(name, await fileAt(name, io));
  const named = (format: TextFormat | undefined): GivenFile[] =>
    [...files.values()].filter((file) => formatOf(file) === format);
  const profiles = [...folders.flatMap(profilesAt), ...named('profile').map(profileIn)];
  const [other] = [...named('sysctls'), ...named(undefined)];
  if (recommend !== undefined) {
    if (other !== undefined)
      throw new UsageError(`${other.path} is no TuneD profile; import it by itself, without --recommend`);
    const isLone = folders.length === 0 && !recommend.includes(' ') && profiles.length === 1;
    return fromProfiles(
      isLone ? profiles.map((one) => ({ ...one, name: recommend })) : profiles,
      folders,
      recommend,
      flags,
      io,
    );
  }

  const manifests: (GivenFile & { isIncidental: boolean })[] = [];
  for (const { path, isIncidental } of findFiles(paths)) {
    const file = files.get(path) ?? (await fileAt(path, io));
    if (!files.has(path) || formatOf(file) === undefined) manifests.push({ ...file, isIncidental });
  }
  const inputs = manifestsIn(manifests);
  const hasTuneds = inputs.some(({ role }) => role === 'tuneds' || role === 'file');
  const confFolders = folders.filter((folder) => confNamesIn(folder).length > 0);
  if (hasTuneds || profiles.length + confFolders.length + named('sysctls').length === 0) {
    const [text] = [...named('profile'), ...named('sysctls')];
    if (text !== undefined) throw new UsageError(`${text.path} is no manifest, as the others are; import it by itself`);
    if (profiles.length > 0) warn(io, `left out ${listed(profiles)}; to import one, pass --recommend NAME`);
    else for (const folder of confFolders) warn(io, `left out the *.conf of ${folder}; to import them, name them`);
    return importTuneds(inputs, flags, io);
  }
  if (profiles.length > 0)
    throw new UsageError(`found ${listed(profiles)}; say which the pool gets, with --recommend NAME`);

  if (!isPoolName(nodepool)) throw new UsageError(`the name ${nodepool} is reserved; give --nodepool a pool's name`);
  const [first = '-'] = paths;
  // The number of a pipe, as from `<(command)`, would make the name differ from run to run.
  const stem = /^(?:-$|\/dev\/|\/proc\/)/.test(first) ? 'imported' : basename(resolve(first)).replace(/\.conf$/i, '');
  const target = { stem, pool: nodepool, namespace: flags.namespace };
  return importSysctls([...sysctlFilesIn(folders, io), ...named('sysctls')], target);
}

function fromProfiles(
  given: readonly GivenProfile[],
  folders: readonly string[],
  recommend: string,
  flags: PoolFlags,
  io: Io,
): Imported {
  const stock = localStockProfiles(flags.profileDir, stockRootIn(io.env));
  // One profile for each folder is enough to find all that lie in it.
  const beside = uniqBy(given, ({ path }) => resolve(path, '..', '..')).flatMap(profilesBeside);
  const profiles = uniqBy([...given, ...beside], ({ path }) => resolve(path));
  const isKnown = (name: string): boolean =>
    isStockProfile(name) || [...profiles, ...stock].some((one) => one.name === name);
  const unknown = recommend.split(' ').find((name) => !isKnown(name));
  if (unknown !== undefined) {
    const fix =
      given.length > 0 ? `give --recommend one of ${listed(given)}` : 'name a folder with NAME/tuned.conf in it';
    throw new UsageError(`there is no profile ${quote(unknown)}; ${fix}`);
  }
  const last = postLoadedAfter(recommend, [...folders, ...given.flatMap(foldersAround)], isKnown, io);
  return importProfiles({
    ...flags,
    profiles,
    stock,
    name: recommend,
    recommend: last === undefined ? recommend : `${recommend} ${last}`,
    pool: flags.nodepool,
    findVariables: (path, owner) => {
      const profile = profiles.find(({ name }) => name === owner);
      return findVariablesFile(path, [...(profile ? foldersAround(profile) : []), ...folders]);
    },
  });
}

/** The profile that TuneD would load after these. */
function postLoadedAfter(
  recommend: string,
  folders: readonly string[],
  isKnown: (name: string) => boolean,
  io: Io,
): string | undefined {
  const found = postLoadedIn(folders);
  if (found === undefined || recommend.split(' ').includes(found.name)) return undefined;
  const { name, path } = found;
  if (!isKnown(name)) {
    warn(io, `${path} is left out, as there is no profile ${quote(name)}; to carry it, name its folder too`);
    return undefined;
  }
  say(io, 'note', `the profile ${quote(name)} is loaded last, as ${path} asks`);
  return name;
}

async function fileAt(path: string, io: Io): Promise<GivenFile> {
  return { path: inputName(path), bytes: await readInput(path, io.stdin, maxStreamBytes) };
}

/** The words that tell a format are ASCII, so a file in the wrong encoding is still known, and faulted. */
function formatOf({ path, bytes }: GivenFile): TextFormat | undefined {
  const decoded = decodeText(bytes);
  const text = decoded.state === 'read' ? decoded.text : Buffer.from(bytes).toString('latin1').replaceAll('\0', '');
  if (text.trim() === '' && path.endsWith('.conf')) return 'sysctls';
  return textFormatOf(path, text.replace(/\r\n?/g, '\n'), false);
}

function profileIn({ path, bytes }: GivenFile): GivenProfile {
  const name = basename(basename(path) === 'tuned.conf' ? dirname(resolve(path)) : path, '.conf');
  return { name, path, read: () => bytes };
}

function manifestsIn(files: readonly (GivenFile & { readonly isIncidental?: boolean })[]): FileInput[] {
  const contents = files.map(({ path: name, bytes, isIncidental = false }) => readFile({ name, bytes, isIncidental }));
  return joinFiles(contents, {});
}

function listed(profiles: readonly GivenProfile[]): string {
  return `the profiles ${excerpt(uniq(profiles.map(({ name }) => name)).join(', '), 2000)}`;
}
