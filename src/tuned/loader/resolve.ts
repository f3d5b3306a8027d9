import { Abort, Budget } from './budget.js';
import { appliesTo, hostConditionOf } from './conditions.js';
import { type Expansion, expand } from './expand.js';
import { type HostFacts, isVariablesPath, variableFileAt, variablesFolder } from './host.js';
import { parseIni } from './ini.js';
import { type Loaded, load } from './load.js';
import { type Merged, type MergedSection, merge } from './merge.js';
import type { Fault, Leftover, Library, LoaderPlugin, Origin, Resolution, Section, Setting, Unread } from './model.js';
import { isTrue } from './text.js';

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
  const loaded = load(names, library, budget, host);
  const { includes, layers } = loaded;
  const resolver = new Resolver(loaded, budget, host);
  const merged = new Map<string, MergedSection>();
  resolver.attempt(undefined, () => merge(layers, merged, budget));
  resolver.defineVariables(merged.get('variables'));

  const sections = new Map<string, Section>();
  for (const [name, section] of merged) {
    const isEnabled = isTrue(section.controls.get('enabled')?.text ?? 'true');
    const resolved = name !== 'variables' && isEnabled ? resolver.section(name, section) : undefined;
    if (resolved !== undefined) sections.set(name, resolved);
  }
  const cmdline = resolver.cmdline(inOrderOfApplying(sections.values()), library.plugins);
  const files = layers.flatMap((layer) => ('file' in layer ? layer.file : []));
  const { unread, variables, gaps, faults, leftovers } = resolver;
  return { includes, files, unread, sections, variables, cmdline, gaps, faults, leftovers };
}

/** Lowest `priority` first, and otherwise as merged. */
export function inOrderOfApplying(sections: Iterable<Section>): Section[] {
  const priorityOf = ({ controls }: Section): number => Number(controls.get('priority')?.value) || 0;
  return [...sections].toSorted((a, b) => priorityOf(a) - priorityOf(b));
}

/** Controls that have done their work once the sections are merged. */
const spentControls = new Set(['type', 'enabled', 'replace', 'drop', 'prepend']);

class Resolver {
  readonly variables = new Map<string, Setting>();
  readonly leftovers: Leftover[] = [];
  readonly faults: Fault[];
  readonly gaps: string[];
  readonly unread: Unread[];
  readonly #budget: Budget;
  readonly #host: HostFacts | undefined;
  /** The last layer that only the node has. Whatever comes before it may be overridden. */
  readonly #lastGap: { readonly gap: string; readonly index: number } | undefined;

  constructor({ layers, faults, unread }: Loaded, budget: Budget, host: HostFacts | undefined) {
    const gaps = layers.flatMap((layer, index) => ('gap' in layer ? { ...layer, index } : []));
    this.gaps = gaps.map(({ gap }) => gap);
    this.#lastGap = gaps.at(-1);
    this.faults = [...faults];
    this.unread = [...unread];
    this.#host = host;
    this.#budget = budget;
  }

  attempt<T>(origin: Origin | undefined, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof Abort)) throw error;
      const isRepeat = this.#budget.isSpent && this.faults.at(-1)?.message === error.message;
      if (!isRepeat) this.faults.push({ kind: error.kind, message: error.message, origin });
      return undefined;
    }
  }

  /** Each variable sees only those before it. */
  defineVariables(section: MergedSection | undefined): void {
    for (const [name, merged] of section?.settings ?? []) {
      if (name === 'include') this.#includeVariables(merged);
      else this.#define(name, merged);
    }
  }

  #define(name: string, merged: Merged): void {
    if (/^\w+$/.test(name)) this.variables.set(name, this.#setting(merged));
  }

  #includeVariables({ text: path, origin, layer }: Merged): void {
    const skip = (why: string): void => void this.unread.push({ kind: 'variables', name: path, origin, why });
    const text = this.#host === undefined ? null : variableFileAt(path, this.#host);
    if (text === undefined) return skip('the node has no such file');
    if (typeof text !== 'string') {
      if (text !== null) skip(text.fault);
      else if (!isVariablesPath(path)) skip(`the agent reads such files only under ${variablesFolder}`);
      else if (this.#host !== undefined) skip(`it is unreadable, too large, or leads out of ${variablesFolder}`);
      return this.#openGap(`the node's file ${path}`);
    }
    const { sections, faults } = parseIni(`[variables]\n${text}`);
    // TuneD lets a name stand without a value here.
    const fault = faults.find(({ kind }) => kind !== 'no-equals');
    if (fault !== undefined) return skip(`its line ${fault.line - 1} is not NAME=VALUE`);
    for (const { key, value, line } of [...sections.values()].flatMap(({ entries }) => [...entries.values()])) {
      const place = { profile: origin.profile, source: path, line: line - 1 };
      this.#define(key, { text: value, origin: place, overrides: [], layer });
    }
  }

  #openGap(gap: string): void {
    this.gaps.push(gap);
    for (const [name, variable] of this.variables)
      this.variables.set(name, { ...variable, unresolved: variable.unresolved ?? `${gap} may override ${name}` });
  }

  /** It is absent if the host rules it out. */
  section(name: string, { headers, controls, settings }: MergedSection): Section | undefined {
    const expandAll = (entries: Iterable<[string, Merged]>): Map<string, Setting> =>
      new Map(Array.from(entries, ([key, merged]) => [key, this.#setting(merged)]));
    const bare: Section = {
      name,
      type: controls.get('type')?.text ?? name,
      headers,
      controls: expandAll([...controls].filter(([key]) => !spentControls.has(key))),
      settings: new Map(),
    };
    const applies = this.attempt(headers.at(-1), () => appliesTo(bare, this.#host, this.#budget));
    if (applies === false) return undefined;
    return { ...bare, settings: expandAll(settings), undecided: applies === true ? undefined : applies };
  }

  cmdline(sections: readonly Section[], plugins: readonly LoaderPlugin[]): Resolution['cmdline'] {
    const [found] = plugins.flatMap((one) => one.cmdlineIn?.(sections.filter(({ type }) => type === one.type)) ?? []);
    if (found === undefined) return undefined;
    const { section, parts } = found;
    const expansion = this.attempt(parts[0]?.[1].origin, () => this.#expand(found.fold(this.#budget)));
    const condition = this.#host === undefined ? hostConditionOf(section) : section.undecided;
    const inherited = this.#lastGap && `${this.#lastGap.gap} may add arguments`;
    return {
      section,
      parts,
      value: expansion?.value ?? '',
      unresolved: expansion === undefined ? unexpanded : (expansion.unresolved ?? condition ?? inherited),
      unknowable: expansion?.unknowable,
    };
  }

  #setting({ text, origin, overrides, layer }: Merged): Setting {
    const expansion = this.attempt(origin, () => this.#expand(text));
    if (expansion === undefined) return { text, origin, overrides, value: text, unresolved: unexpanded };
    for (const leftover of expansion.leftovers) this.leftovers.push({ ...leftover, origin });
    const overridable =
      this.#lastGap && layer < this.#lastGap.index ? `${this.#lastGap.gap} may override it` : undefined;
    const { value, unresolved = overridable, unknowable } = expansion;
    return { text, origin, overrides, value, unresolved, unknowable };
  }

  #expand(text: string): Expansion {
    return expand(text, { variables: this.variables, gap: this.gaps.at(-1), budget: this.#budget, host: this.#host });
  }
}

const unexpanded = 'it cannot be expanded';
