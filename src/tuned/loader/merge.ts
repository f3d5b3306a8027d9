import type { Budget } from './budget.js';
import type { IniSection } from './ini.js';
import type { MergeStep } from './load.js';
import type { Origin, ProfileFile, Written } from './model.js';
import { isTrue, splitList } from './text.js';

/** A setting before expansion. */
export interface Merged extends Written {
  readonly overrides: readonly Written[];
  /** Its position among the layers. A gap after it may override it. */
  readonly layer: number;
}

export interface MergedSection {
  readonly headers: readonly Origin[];
  readonly controls: Map<string, Merged>;
  readonly settings: Map<string, Merged>;
}

/** Keys that steer a section and are no settings of it. */
export const controlKeys: readonly string[] = [
  'type',
  'enabled',
  'replace',
  'drop',
  'prepend',
  'priority',
  'devices',
  'devices_udev_regex',
  'cpuinfo_regex',
  'uname_regex',
  'script_pre',
  'script_post',
];
/** A later section that leaves these out resets them to their defaults. The others are inherited. */
const uninherited = ['type', 'enabled', 'devices', 'replace', 'drop', 'prepend'];

/** Merges sections by name. It throws `Abort` when the budget is spent. */
export function merge(layers: readonly MergeStep[], into: Map<string, MergedSection>, budget: Budget): void {
  for (const [index, layer] of layers.entries()) {
    if (!('file' in layer)) continue;
    for (const section of layer.file.ini().sections.values()) {
      if (section.name === 'main') continue;
      budget.spend(100 * (section.entries.size + section.replaced.length + 1));
      into.set(section.name, overlay(into.get(section.name), section, layer.file, index));
    }
  }
}

function overlay(
  below: MergedSection | undefined,
  section: IniSection,
  file: ProfileFile,
  layer: number,
): MergedSection {
  const says = (key: string): boolean => isTrue(section.entries.get(key)?.value ?? '');
  const kept: MergedSection =
    below === undefined || says('replace') ? { headers: [], controls: new Map(), settings: new Map() } : below;
  const { controls, settings } = kept;
  const headers = [...kept.headers, file.originAt(section.line)];
  for (const key of uninherited) controls.delete(key);
  for (const key of splitList(section.entries.get('drop')?.value ?? '')) settings.delete(key);

  const repeats = new Map<string, Written[]>();
  for (const { key, value, line } of section.replaced) {
    const written = repeats.get(key) ?? [];
    written.push({ text: value, origin: file.originAt(line) });
    repeats.set(key, written);
  }

  const added: string[] = [];
  for (const { key, value, line } of section.entries.values()) {
    const target = controlKeys.includes(key) ? controls : settings;
    const earlier = target.get(key);
    const inherited =
      earlier === undefined ? [] : [...earlier.overrides, { text: earlier.text, origin: earlier.origin }];
    const overrides = [...inherited, ...(repeats.get(key) ?? [])];
    if (earlier === undefined) added.push(key);
    // TuneD runs the scripts of included profiles too, where it would override any other key.
    const isAppended = section.name === 'script' && key === 'script' && earlier !== undefined;
    const written = isAppended ? { text: `${earlier.text}\n${value}`, overrides: [] } : { text: value, overrides };
    target.set(key, { ...written, origin: file.originAt(line), layer });
  }
  if (section.name !== 'variables' || !says('prepend')) return { headers, controls, settings };
  const isNew = new Set(added);
  return {
    headers,
    controls,
    settings: new Map([...settings].toSorted(([a], [b]) => Number(isNew.has(b)) - Number(isNew.has(a)))),
  };
}
