import groupBy from 'lodash/groupBy.js';
import { z } from 'zod';
import { decodeInline } from '../../api/inline-content.js';
import type { OsFile, OsUnit } from '../../api/os-config.js';
import { isLabelValue } from '../../api/syntax.js';
import { printable } from '../../runtime/errors.js';
import { cleanPath, faultsOf } from './faults.js';
import type { Reading, Wanted, WantedFile, WantedUnit } from './model.js';
import { dropInFolder, gardenerUnit, sha256, unitPath } from './model.js';
import { parseYaml, readOsConfig, unknownFields } from './read.js';

/** What a config's meaning depends on, besides its text. */
export interface Whose {
  readonly hostName: string;
  /** The unit that runs this agent. */
  readonly ownUnit: string;
}

const defaultMode = 0o600;
/** The second installs and starts the first. */
const rivalUnits: readonly string[] = [gardenerUnit, 'gardener-node-init.service'];

export function wantedBy(text: string, { hostName, ownUnit }: Whose): Reading<Wanted> {
  const reading = readOsConfig(text);
  if (reading.state === 'invalid') return reading;
  const { spec, status } = reading.value;
  const declared = [...(spec.files ?? []), ...(status?.extensionFiles ?? [])];
  const units = merged([...(spec.units ?? []), ...(status?.extensionUnits ?? [])]);
  const ours = declared.filter((file) => !file.hostName || file.hostName.toLowerCase() === hostName.toLowerCase());
  const readings = ours.flatMap((file) => wantedFile(file) ?? []);
  const causes = [...faultsOf(declared, units), ...readings.flatMap((it) => (it.state === 'invalid' ? it.causes : []))];
  if (causes.length > 0) return { state: 'invalid', causes };

  const files = readings.flatMap((it) => (it.state === 'read' ? [it.value] : []));
  const isRival = ({ name }: OsUnit): boolean => name !== ownUnit && rivalUnits.includes(name);
  const pathsWith = (field: string): string[] => ours.filter((it) => it.content[field]).map((it) => cleanPath(it.path));
  const value: Wanted = {
    files,
    units: units.map((unit) => {
      if (unit.name === ownUnit) return wantedUnit({ ...unit, enable: true, command: 'restart' }, files);
      return wantedUnit(isRival(unit) ? { ...unit, enable: false } : unit, files);
    }),
    skippedPaths: pathsWith('secretRef'),
    unapplied: [
      ...unknownFields(reading.value),
      ...pathsWith('secretRef').map((path) => `content.secretRef of the file ${path} (not written; inline it)`),
      ...pathsWith('transmitUnencoded').map((path) => `content.transmitUnencoded of the file ${path} (written as is)`),
      ...units.filter(isRival).map(({ name }) => `the unit ${name} (kept disabled, since tunebridge does its work)`),
    ],
    kubernetesVersion: kubernetesVersionIn(files),
  };
  return { state: 'read', value };
}

/** Units of one name are one unit: the last value that is set wins, and lists add up. */
function merged(units: readonly OsUnit[]): OsUnit[] {
  return Object.values(groupBy(units, 'name')).map((same) =>
    same.reduce((earlier, later) => ({
      name: later.name,
      enable: later.enable ?? earlier.enable,
      command: later.command ?? earlier.command,
      content: later.content ?? earlier.content,
      dropIns: [...(earlier.dropIns ?? []), ...(later.dropIns ?? [])],
      filePaths: [...(earlier.filePaths ?? []), ...(later.filePaths ?? [])],
    })),
  );
}

function wantedFile({ path, permissions, content: { inline, imageRef } }: OsFile): Reading<WantedFile> | undefined {
  const file = { path: cleanPath(path), mode: permissions ?? defaultMode };
  if (imageRef) {
    const source = { image: imageRef.image, pathInImage: imageRef.filePathInImage };
    return { state: 'read', value: { ...file, source, identity: sha256(`${source.image}\n${source.pathInImage}`) } };
  }
  if (!inline) return undefined;
  const decoded = decodeInline(inline);
  if (decoded.state === 'unreadable') {
    return { state: 'invalid', causes: [`the content of the file ${printable(path)} ${decoded.cause}`] };
  }
  const source = { encoding: inline.encoding, data: inline.data };
  return { state: 'read', value: { ...file, source, identity: sha256(decoded.bytes) } };
}

function wantedUnit(unit: OsUnit, declared: readonly WantedFile[]): WantedUnit {
  const { name, enable, command, content, dropIns } = unit;
  const texts = new Map((dropIns ?? []).map((dropIn) => [`${dropInFolder(name)}/${dropIn.name}`, dropIn.content]));
  if (typeof content === 'string') texts.set(unitPath(name), content);
  const files = [...texts].map(
    ([path, data]): WantedFile => ({ path, mode: defaultMode, source: { encoding: '', data }, identity: sha256(data) }),
  );
  const filePaths = (unit.filePaths ?? []).map(cleanPath);
  const inputs = [...files, ...declared.filter(({ path }) => filePaths.includes(path))];
  const enabled = enable ?? true;
  // Journals hold this, so a change in how it is made restarts every unit of every node.
  const lines = inputs.map(({ path, mode, identity }) => `${path} ${mode} ${identity}`).toSorted();
  const fingerprint = sha256([enabled, command ?? '', ...lines].join('\n'));
  return { name, enabled, action: enabled && command !== 'stop' ? 'restart' : 'stop', files, filePaths, fingerprint };
}

const gardenerSettings = z.object({
  controllers: z.object({ operatingSystemConfig: z.object({ kubernetesVersion: z.string().refine(isLabelValue) }) }),
});

/** Gardener's agent takes the version from its own settings, which are one of the config's files. */
function kubernetesVersionIn(files: readonly WantedFile[]): string | undefined {
  const source = files.find(({ path }) => /^\/var\/lib\/gardener-node-agent\/config[^/]*\.yaml$/.test(path))?.source;
  const decoded = source === undefined || 'image' in source ? undefined : decodeInline(source);
  const yaml = decoded?.state === 'read' ? parseYaml(decoded.bytes.toString()) : undefined;
  if (yaml?.state !== 'read') return undefined;
  return gardenerSettings.safeParse(yaml.value).data?.controllers.operatingSystemConfig.kubernetesVersion;
}
