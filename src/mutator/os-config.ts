import { z } from 'zod';
import { at, type Chain, ifReadable } from './chain.js';
import type { Fields, FileEntry, UnitEntry } from './ensurer.js';
import { isFields } from './fields.js';
import { isInline, newFile, oldTextOf, textOf, withText } from './inline-file.js';
import { readKubeletConfig, writeKubeletConfig } from './kubelet-config.js';
import { readUnit, writeUnit } from './unit-file.js';

export const kubeletUnit = 'kubelet.service';
export const kubeletConfigPath = '/var/lib/kubelet/config/kubelet';
export const kernelSettingsPath = '/etc/sysctl.d/99-k8s-general.conf';
export const cloudProviderPath = '/var/lib/kubelet/cloudprovider.conf';

/** Entries stay as they were sent: judging them is for Gardener, which may know fields and values that we do not. */
const listsSchema = z.object({
  files: z
    .array(z.custom<FileEntry>(isFields))
    .nullish()
    .transform((files) => files ?? []),
  units: z
    .array(z.custom<UnitEntry>(isFields))
    .nullish()
    .transform((units) => units ?? []),
});

type Edit = (text: string, old: string | undefined) => Promise<string>;

export async function mutateOsConfig(chain: Chain, object: Fields, oldObject: Fields | undefined): Promise<Fields> {
  const { spec } = object;
  if (!isFields(spec) || spec.purpose !== 'reconcile') return object;
  const lists = listsSchema.safeParse(spec).data;
  if (lists === undefined) throw new Error('spec.files and spec.units must be lists of objects');
  const old = listsSchema.safeParse(oldObject?.spec).data;
  const oldFiles = old?.files ?? [];

  let units = await at(kubeletUnit, () => ensureKubeletUnit(chain, lists.units, old?.units ?? []));
  let files = await at(kubeletConfigPath, () => ensureKubeletConfig(chain, lists.files, oldFiles));
  files = await at(kernelSettingsPath, () => ensureKernelSettings(chain, files, oldFiles));
  files = await at(cloudProviderPath, async () => ensureCloudProvider(await chain.provisioning(), files, oldFiles));
  files = await at('spec.files', () => chain.call('ensureAdditionalFiles', files, old?.files));
  units = await at('spec.units', () => chain.call('ensureAdditionalUnits', units, old?.units));

  // A list that was absent or null does not become an empty one.
  const kept = Object.entries({ files, units }).filter(([key, list]) => list.length > 0 || Array.isArray(spec[key]));
  return { ...object, spec: { ...spec, ...Object.fromEntries(kept) } };
}

async function ensureKubeletUnit(chain: Chain, units: UnitEntry[], oldUnits: UnitEntry[]): Promise<UnitEntry[]> {
  if (!chain.has('ensureKubeletServiceUnitOptions')) return units;
  const contentOf = ({ name, content }: UnitEntry): string | undefined =>
    (name === kubeletUnit && content) || undefined;
  const old = oldUnits.map(contentOf).find(Boolean);
  return inTurn(units, async (unit) => {
    const text = contentOf(unit);
    if (text === undefined) return unit;
    const oldOptions = old === undefined ? undefined : readUnit(old);
    const options = await chain.call('ensureKubeletServiceUnitOptions', readUnit(text), oldOptions);
    return { ...unit, content: writeUnit(text, options) };
  });
}

async function ensureKubeletConfig(chain: Chain, files: FileEntry[], oldFiles: FileEntry[]): Promise<FileEntry[]> {
  if (!chain.has('ensureKubeletConfiguration')) return files;
  return editFiles(kubeletConfigPath, files, oldFiles, async (text, old) => {
    const oldConfig = old === undefined ? undefined : ifReadable(() => readKubeletConfig(old));
    return writeKubeletConfig(text, await chain.call('ensureKubeletConfiguration', readKubeletConfig(text), oldConfig));
  });
}

async function ensureKernelSettings(chain: Chain, files: FileEntry[], oldFiles: FileEntry[]): Promise<FileEntry[]> {
  if (!chain.has('ensureKubernetesGeneralConfiguration')) return files;
  const edit: Edit = (text, old) => chain.call('ensureKubernetesGeneralConfiguration', text, old);
  if (files.some(({ path }) => path === kernelSettingsPath))
    return editFiles(kernelSettingsPath, files, oldFiles, edit);
  const old = counterpart({ path: kernelSettingsPath }, oldFiles);
  const text = await edit('', oldTextOf(old));
  return text === '' ? files : [...files, newFile(kernelSettingsPath, text, '', old)];
}

async function ensureCloudProvider(chain: Chain, files: FileEntry[], oldFiles: FileEntry[]): Promise<FileEntry[]> {
  if (!chain.has('ensureKubeletCloudProviderConfig')) return files;
  const present = counterpart({ path: cloudProviderPath }, files);
  const old = counterpart({ path: cloudProviderPath }, oldFiles);
  const before = isInline(present) ? textOf(present) : undefined;
  const text = await chain.call('ensureKubeletCloudProviderConfig', before ?? '', oldTextOf(old));
  if (text === before) return files;
  const file = { ...present, ...newFile(cloudProviderPath, text, 'b64', old) };
  return present ? files.with(files.indexOf(present), file) : [...files, file];
}

function editFiles(path: string, files: FileEntry[], oldFiles: FileEntry[], edit: Edit): Promise<FileEntry[]> {
  return inTurn(files, async (file) => {
    if (file.path !== path || !isInline(file)) return file;
    const old = counterpart(file, oldFiles);
    return withText(file, await edit(textOf(file), oldTextOf(old)), old);
  });
}

/** One path may have a file for each host. */
function counterpart(file: Pick<FileEntry, 'path' | 'hostName'>, files: readonly FileEntry[]): FileEntry | undefined {
  return files.find(({ path, hostName }) => path === file.path && (hostName ?? '') === (file.hostName ?? ''));
}

async function inTurn<T>(items: readonly T[], change: (item: T) => Promise<T>): Promise<T[]> {
  const changed: T[] = [];
  for (const item of items) changed.push(await change(item));
  return changed;
}
