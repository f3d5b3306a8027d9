import { excerpt } from '../../text/findings.js';
import type { Section } from '../loader/model.js';
import { quoteName, unquote } from '../loader/text.js';
import type { Option, Plugin } from '../plugins/plugin.js';

/** What one key of a profile does to another, as far as that can be told without a node. */
export class RelatedKeys {
  /** By type and key, the section that decides a key for the whole node. It is absent if the first may not apply. */
  readonly #deciders = new Map<string, Section | undefined>();

  /** Sections come in the order of applying. */
  add(section: Section, { options = {} }: Plugin, isCertain: boolean): void {
    for (const [key, option] of Object.entries(options)) {
      const id = `${section.type} ${key}`;
      if (typeof option !== 'function' && option.isNodeWide && section.settings.has(key) && !this.#deciders.has(id))
        this.#deciders.set(id, isCertain ? section : undefined);
    }
  }

  /** With the fix. */
  whyIdle(section: Section, key: string): string | undefined {
    const decider = this.#deciderOf(section, key);
    if (decider === undefined || decider.settings.get(key)?.value === section.settings.get(key)?.value)
      return undefined;
    return `[${excerpt(decider.name)}] comes first, and decides it for the whole node; set it in that section`;
  }

  /** Only plain numbers of one unit are compared. */
  belowItsFloor(section: Section, { notBelow }: Option, value: string): { fix: string } | undefined {
    const floor = notBelow === undefined ? undefined : this.#deciderOf(section, notBelow)?.settings.get(notBelow);
    if (floor === undefined) return undefined;
    const [upper, lower] = [value, unquote(floor.value)].map((text) => /^(\d+)(%?)$/.exec(text));
    if (!upper || !lower || upper[2] !== lower[2] || Number(upper[1]) >= Number(lower[1])) return undefined;
    const profile = quoteName(floor.origin.profile);
    return { fix: `the profile ${profile} has ${notBelow}=${excerpt(floor.value)}, so lower that too` };
  }

  #deciderOf(section: Section, key: string): Section | undefined {
    const id = `${section.type} ${key}`;
    return this.#deciders.has(id) ? this.#deciders.get(id) : section;
  }
}
