import sumBy from 'lodash/sumBy.js';
import type { Budget } from './budget.js';
import type { IniSection } from './ini.js';
import type { MergeStep } from './load.js';
import type { Drop, Origin, ProfileFile, Written } from './model.js';
import { isTrue, splitList } from './text.js';

/** A setting before expansion. */
export interface Merged extends Written {
  readonly overrides: readonly Written[];
  /** The last profile that only the node has, if that is merged later and so may override it. */
  readonly gap?: string;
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

const maxIdleDrops = 20;

/** Merges sections by name. It throws `Abort` when the budget is spent. */
export function merge(steps: readonly MergeStep[], into: Map<string, MergedSection>, budget: Budget): Drop[] {
  const drops: Drop[] = [];
  const firstGap = steps.findIndex(({ gap }) => gap !== undefined);
  const lastGap = steps.findLastIndex(({ gap }) => gap !== undefined);
  for (const [index, { file }] of steps.entries()) {
    if (file === undefined) continue;
    const gap = index < lastGap ? steps[lastGap]?.gap : undefined;
    for (const section of file.ini().sections.values()) {
      if (section.name === 'main') continue;
      const entries = [...section.entries.values(), ...section.replaced];
      budget.spend(100 + sumBy(entries, ({ key, value }) => Math.max(100, key.length + value.length)));
      // Sections of this type are all one, whatever their names.
      const [type, enabled = 'true'] = ['type', 'enabled'].map((key) => section.entries.get(key)?.value);
      const name = type === 'variables' && isTrue(enabled) ? 'variables' : section.name;
      const [below, drop] = [into.get(name), section.entries.get('drop')];
      if (drop !== undefined) {
        const keys = firstGap === -1 || index < firstGap ? splitList(drop.value) : [];
        const idle = keys.filter((key) => key !== '' && !below?.settings.has(key)).slice(0, maxIdleDrops);
        drops.push({ section: name, origin: file.originAt(drop.line), idle });
      }
      into.set(name, overlay(below, { ...section, name }, file, gap));
    }
  }
  return drops;
}

function overlay(
  below: MergedSection | undefined,
  section: IniSection,
  file: ProfileFile,
  gap?: string,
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

  const added = new Set<string>();
  for (const { key, value, line } of section.entries.values()) {
    const target = controlKeys.includes(key) ? controls : settings;
    const earlier = target.get(key);
    const inherited =
      earlier === undefined ? [] : [...earlier.overrides, { text: earlier.text, origin: earlier.origin }];
    const overrides = [...inherited, ...(repeats.get(key) ?? [])];
    if (earlier === undefined) added.add(key);
    // TuneD runs the scripts of included profiles too, where it would override any other key.
    const isAppended = section.name === 'script' && key === 'script' && earlier !== undefined;
    const written = isAppended ? { text: `${earlier.text}\n${value}`, overrides: [] } : { text: value, overrides };
    target.set(key, { ...written, origin: file.originAt(line), gap });
  }
  if (section.name !== 'variables' || !says('prepend')) return { headers, controls, settings };
  const newFirst = [...settings].toSorted(([a], [b]) => Number(added.has(b)) - Number(added.has(a)));
  return { headers, controls, settings: new Map(newFirst) };
}
