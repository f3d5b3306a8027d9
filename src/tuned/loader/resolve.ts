import { Budget } from './budget.js';
import { appliesTo, hostConditionOf } from './conditions.js';
import { type Expansion, expand } from './expand.js';
import { type HostFacts, inImage, variableFileAt, variablesFolder } from './host.js';
import { parseIni } from './ini.js';
import { attempt, type LoadContext, load } from './load.js';
import { type Merged, type MergedSection, merge } from './merge.js';
import type { Leftover, Library, Origin, Resolution, Section, Setting } from './model.js';
import { flawOf } from './regex.js';
import { isTrue } from './text.js';
import { variablesIn } from './variables.js';

/** What values are expanded with, once the profiles are merged. */
interface Scope extends LoadContext {
  readonly variables: Map<string, Setting>;
  readonly leftovers: Leftover[];
  readonly gaps: string[];
}

/**
 * What TuneD's loader makes of one or more profile names, as far as that can be known from the host's facts, or
 * away from the node without them. It never throws, reads nothing and runs nothing. Pass one budget to bound many resolutions together.
 */
export function resolveProfile(
  names: string,
  library: Library,
  budget: Budget = new Budget(),
  host?: HostFacts,
): Resolution {
  const { includes, context } = load(names, library, budget, host);
  const { steps, unread, faults } = context;
  const merged = new Map<string, MergedSection>();
  const drops = attempt(context, undefined, () => merge(steps, merged, budget)) ?? [];

  const scope: Scope = { ...context, variables: new Map(), leftovers: [], gaps: steps.flatMap(({ gap }) => gap ?? []) };
  let variablesFile: Resolution['variablesFile'];
  const written = merged.get('variables')?.settings ?? new Map<string, Merged>();
  // Each variable sees only those before it.
  for (const [name, setting] of written) {
    if (scope.gaps.length > 0) noteReadTooEarly(scope, setting, written);
    if (name === 'include') variablesFile = includeVariables(scope, setting);
    else define(scope, name, setting);
  }
  const sections = new Map<string, Section>();
  for (const [name, section] of merged) {
    const isEnabled = isTrue(section.controls.get('enabled')?.text ?? 'true');
    const resolved = name !== 'variables' && isEnabled ? sectionOf(scope, name, section) : undefined;
    if (resolved !== undefined) sections.set(name, resolved);
  }
  const cmdline = cmdlineOf(scope, inOrderOfApplying(sections.values()));
  const files = steps.flatMap(({ file }) => file ?? []);
  const { variables, gaps, leftovers } = scope;
  return { includes, files, unread, sections, variables, variablesFile, cmdline, gaps, faults, leftovers, drops };
}

/** Lowest `priority` first, and otherwise as merged. */
export function inOrderOfApplying(sections: Iterable<Section>): Section[] {
  const priorityOf = ({ controls }: Section): number => Number(controls.get('priority')?.value) || 0;
  return [...sections].toSorted((a, b) => priorityOf(a) - priorityOf(b));
}

function define(scope: Scope, name: string, merged: Merged): void {
  if (/^\w+$/.test(name)) scope.variables.set(name, settingOf(scope, merged));
}

/** An override keeps its parent's place. Where it reads a variable of its own profile, it does not mean one from a gap. */
function noteReadTooEarly({ variables, leftovers }: Scope, reader: Merged, written: ReadonlyMap<string, Merged>): void {
  const { text, origin, overrides } = reader;
  for (const name of overrides.length > 0 ? variablesIn(text) : []) {
    const later = variables.has(name) ? undefined : written.get(name);
    if (later !== reader && later?.origin.profile === origin.profile)
      leftovers.push({ kind: 'variable', name, origin });
  }
}

function includeVariables(scope: Scope, { text: path, origin, gap }: Merged): Resolution['variablesFile'] {
  const skip = (why: string): void => void scope.unread.push({ kind: 'variables', name: path, origin, why });
  const ofNode = variableFileAt(path, scope.host);
  // The file that comes with a stock profile only holds defaults, and its assertions name any that is missed.
  const isPackaged = origin.tuned === undefined && path === `${variablesFolder}/${origin.profile}-variables.conf`;
  const isSpared = isPackaged && typeof ofNode !== 'string' && !ofNode.mayExist;
  const [file, source] = isSpared ? [scope.host?.imageVariableFiles?.[path] ?? '', inImage(path)] : [ofNode, path];
  if (typeof file !== 'string') {
    if (file.why !== undefined) skip(file.why);
    if (file.mayExist) openGap(scope, `the node's file ${path}`);
    return { path };
  }
  const { sections, faults } = parseIni(`[variables]\n${file}`);
  // TuneD lets a name stand without a value here.
  const fault = faults.find(({ kind }) => kind !== 'no-equals');
  if (fault !== undefined) skip(`its line ${fault.line - 1} is not NAME=VALUE`);
  const read = fault ? [] : [...sections.values()].flatMap(({ entries }) => [...entries.values()]);
  for (const { key, value, line } of read) {
    const place = { profile: origin.profile, source, line: line - 1 };
    define(scope, key, { text: value, origin: place, overrides: [], gap });
  }
  return { path, source: read.length > 0 ? source : undefined };
}

function openGap({ gaps, variables }: Scope, gap: string): void {
  gaps.push(gap);
  for (const [name, variable] of variables)
    variables.set(name, { ...variable, unresolved: variable.unresolved ?? `${gap} may override ${name}` });
}

/** Controls that have done their work once the sections are merged. */
const spentControls = new Set(['type', 'enabled', 'replace', 'drop', 'prepend']);

/** It is absent if the host rules it out. */
function sectionOf(scope: Scope, name: string, { headers, controls, settings }: MergedSection): Section | undefined {
  const expandAll = (entries: Iterable<[string, Merged]>): Map<string, Setting> =>
    new Map(Array.from(entries, ([key, merged]) => [key, settingOf(scope, merged)]));
  const live = expandAll([...controls].filter(([key]) => !spentControls.has(key)));
  const applies = attempt(scope, headers.at(-1), () => appliesTo(live, scope.host, scope.budget));
  if (applies === false) return undefined;
  const udev = live.get('devices_udev_regex');
  const flaw = udev && !udev.unresolved && attempt(scope, udev.origin, () => flawOf(udev.value, scope.budget));
  if (flaw) live.set('devices_udev_regex', { ...udev, unknowable: flaw });
  const [type, undecided] = [controls.get('type')?.text ?? name, applies === true ? undefined : applies];
  const expanded = expandAll(settings);
  const expandsKeys = scope.library.plugins.some((plugin) => plugin.type === type && plugin.expandsKeys);
  const own = expandsKeys ? new Map(Array.from(expanded, (entry) => withKeyExpanded(scope, entry))) : expanded;
  return { name, type, headers, controls: live, settings: own, undecided };
}

/** Whatever is not known of the key is not known of its setting. */
function withKeyExpanded(scope: Scope, [keyText, setting]: [string, Setting]): [string, Setting] {
  if (!keyText.includes('${')) return [keyText, setting];
  const key = settingOf(scope, { text: keyText, origin: setting.origin, overrides: [] });
  const [unresolved, unknowable] = [key.unresolved ?? setting.unresolved, key.unknowable ?? setting.unknowable];
  return [key.value, { ...setting, keyText, unresolved, unknowable }];
}

function cmdlineOf(scope: Scope, sections: readonly Section[]): Resolution['cmdline'] {
  const { library, budget, host, steps } = scope;
  const [found] = library.plugins.flatMap(
    (one) => one.cmdlineIn?.(sections.filter(({ type }) => type === one.type)) ?? [],
  );
  if (found === undefined) return undefined;
  const { section, parts } = found;
  const { value = '', unresolved, unknowable } = expandIn(scope, parts[0]?.[1].origin, () => found.fold(budget));
  const condition = host === undefined ? hostConditionOf(section) : section.undecided;
  const gap = steps.findLast((step) => step.gap)?.gap;
  return {
    section,
    parts,
    value,
    unresolved: unresolved ?? condition ?? (gap && `${gap} may add arguments`),
    unknowable,
  };
}

function settingOf(scope: Scope, { text, origin, overrides, gap }: Merged): Setting {
  const { value = text, unresolved, unknowable, leftovers = [] } = expandIn(scope, origin, () => text);
  for (const leftover of leftovers)
    scope.leftovers.push({ ...leftover, origin, ...(leftover.why && { culprit: culpritIn(scope, text, origin) }) });
  return { text, origin, overrides, value, unresolved: unresolved ?? (gap && `${gap} may override it`), unknowable };
}

/** Nobody can mend a stock profile's line, so what it misreads is told of the Tuned's variable that it has that from. */
function culpritIn({ variables }: Scope, text: string, origin: Origin): Origin | undefined {
  const origins = [origin, ...variablesIn(text).flatMap((name) => variables.get(name)?.origin ?? [])];
  return origins.find(({ tuned }) => tuned !== undefined);
}

/** Past a limit or a failed assertion there is no value. */
function expandIn(scope: Scope, origin: Origin | undefined, textOf: () => string): Partial<Expansion> {
  const { variables, gaps, budget, host } = scope;
  const expansion = attempt(scope, origin, () => expand(textOf(), { variables, gap: gaps.at(-1), budget, host }));
  return expansion ?? { unresolved: 'it cannot be expanded' };
}
