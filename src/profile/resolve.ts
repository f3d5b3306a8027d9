import { Abort, Budget } from './budget.js';
import { foldCmdline } from './cmdline.js';
import { type Expansion, expand } from './expand.js';
import { type Layer, load } from './load.js';
import { type Merged, type MergedSection, merge } from './merge.js';
import type { Fault, Leftover, Library, Origin, Resolution, Section, Setting } from './model.js';
import { isTrue, unquote } from './text.js';

/**
 * What TuneD's loader makes of one or more profile names, as far as that can be known away from the
 * node. It never throws, reads nothing and runs nothing. Pass one budget to bound many resolutions together.
 */
export function resolveProfile(names: string, library: Library, budget: Budget = new Budget()): Resolution {
  const { includes, layers, faults } = load(names, library, budget);
  const resolver = new Resolver(layers, [...faults], budget);
  const merged = new Map<string, MergedSection>();
  resolver.attempt(undefined, () => merge(layers, merged, budget));
  resolver.defineVariables(merged.get('variables'));

  const sections = new Map<string, Section>();
  for (const [name, section] of merged) {
    const isEnabled = isTrue(section.controls.get('enabled')?.text ?? 'true');
    if (name !== 'variables' && isEnabled) sections.set(name, resolver.section(name, section));
  }
  const cmdline = resolver.cmdline(bootloaderAmong([...sections.values()]));
  const { variables, gaps, leftovers } = resolver;
  return { includes, sections, variables, cmdline, gaps, faults: resolver.faults, leftovers };
}

/** Why only the node can tell whether a section applies at all. */
export function hostConditionOf({ controls }: Section): string | undefined {
  const tests = ['uname_regex', 'cpuinfo_regex'].filter((key) => controls.has(key));
  return tests.length === 0 ? undefined : `the section applies only where the node matches its ${tests.join(' and ')}`;
}

/** Each section of this type that has arguments writes the whole command line, so the last to be applied wins. */
function bootloaderAmong(sections: readonly Section[]): Section | undefined {
  const priorityOf = ({ controls }: Section): number => Number(controls.get('priority')?.value) || 0;
  const all = sections.filter(({ type }) => type === 'bootloader').toSorted((a, b) => priorityOf(a) - priorityOf(b));
  return all.findLast((section) => cmdlinePartsOf(section).some(({ text }) => text !== '')) ?? all[0];
}

function cmdlinePartsOf({ settings }: Section): Setting[] {
  return [...settings].filter(([key]) => key.startsWith('cmdline')).map(([, setting]) => setting);
}

/** Controls that have done their work once the sections are merged. */
const spentControls = new Set(['type', 'enabled', 'replace', 'drop', 'prepend']);

class Resolver {
  readonly variables = new Map<string, Setting>();
  readonly leftovers: Leftover[] = [];
  readonly faults: Fault[];
  readonly gaps: string[];
  readonly #budget: Budget;
  /** The last layer that only the node has. Whatever comes before it may be overridden. */
  readonly #lastGap: { readonly gap: string; readonly index: number } | undefined;

  constructor(layers: readonly Layer[], faults: Fault[], budget: Budget) {
    const gaps = layers.flatMap((layer, index) => ('gap' in layer ? { ...layer, index } : []));
    this.gaps = gaps.map(({ gap }) => gap);
    this.#lastGap = gaps.at(-1);
    this.faults = faults;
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
      if (name === 'include') {
        const gap = `the node's file ${merged.text}`;
        this.gaps.push(gap);
        for (const [earlier, variable] of this.variables) {
          this.variables.set(earlier, {
            ...variable,
            unresolved: variable.unresolved ?? `${gap} may override ${earlier}`,
          });
        }
      } else if (/^\w+$/.test(name)) this.variables.set(name, this.#setting(merged));
    }
  }

  section(name: string, { controls, settings }: MergedSection): Section {
    const expandAll = (entries: Iterable<[string, Merged]>): Map<string, Setting> =>
      new Map(Array.from(entries, ([key, merged]) => [key, this.#setting(merged)]));
    return {
      name,
      type: controls.get('type')?.text ?? name,
      controls: expandAll([...controls].filter(([key]) => !spentControls.has(key))),
      settings: expandAll(settings),
    };
  }

  cmdline(bootloader: Section | undefined): Resolution['cmdline'] {
    if (bootloader === undefined) return undefined;
    const parts = cmdlinePartsOf(bootloader);
    const expansion = this.attempt(parts[0]?.origin, () =>
      this.#expand(
        unquote(
          foldCmdline(
            parts.map(({ text }) => text),
            this.#budget,
          ),
        ),
      ),
    );
    const inherited = this.#lastGap && `${this.#lastGap.gap} may add arguments`;
    return {
      value: expansion?.value ?? '',
      unresolved:
        expansion === undefined ? unexpanded : (expansion.unresolved ?? hostConditionOf(bootloader) ?? inherited),
    };
  }

  #setting({ text, origin, overrides, layer }: Merged): Setting {
    const expansion = this.attempt(origin, () => this.#expand(text));
    if (expansion === undefined) return { text, origin, overrides, value: text, unresolved: unexpanded };
    for (const leftover of expansion.leftovers) this.leftovers.push({ ...leftover, origin });
    const overridable =
      this.#lastGap && layer < this.#lastGap.index ? `${this.#lastGap.gap} may override it` : undefined;
    return { text, origin, overrides, value: expansion.value, unresolved: expansion.unresolved ?? overridable };
  }

  #expand(text: string): Expansion {
    return expand(text, { variables: this.variables, gap: this.gaps.at(-1), budget: this.#budget });
  }
}

const unexpanded = 'it cannot be expanded';
