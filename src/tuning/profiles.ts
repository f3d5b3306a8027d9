import groupBy from 'lodash/groupBy.js';
import type { Budget } from '../tuned/loader/budget.js';
import { isProfileName } from '../tuned/loader/load.js';
import type { Library, Origin, ProfileFile, Provenance, Resolution } from '../tuned/loader/model.js';
import { resolveProfile } from '../tuned/loader/resolve.js';
import { isStockProfile, openShiftBases } from '../tuned/loader/stock.js';
import { libraryOf, profilesOf, type TunedProfileFile } from '../tuned/selection/pool.js';
import { loadingSkips } from './includes.js';
import { type Circumstances, type Translation, translate } from './sections.js';
import { type NodeTuned, named, type Skip } from './skip.js';
import { straySkips } from './strays.js';

/** The profiles that an agent can load, on a node or as foreseen away from one. */
export class AgentProfiles {
  readonly #custom: readonly TunedProfileFile[];
  readonly #library: Library;
  readonly #circumstances: Circumstances;

  constructor(tuneds: readonly NodeTuned[], stock: readonly ProfileFile[], circumstances: Circumstances) {
    this.#custom = tuneds.flatMap(profilesOf).map(withLines);
    this.#circumstances = circumstances;
    this.#library = {
      ...libraryOf(this.#custom, stock),
      shadowed: new Map(Object.entries(groupBy(stock, 'name')).map(([name, files]) => [name, files.slice(1)])),
      isOnHost: (name) => circumstances.host === undefined && isStockProfile(name) && !openShiftBases.includes(name),
    };
  }

  /** What a rule's `profile` comes to. With a fatal skip, the rest is what would hold if that were mended. */
  read(names: string, budget: Budget): Translation {
    return this.translate(names, this.resolve(names, budget));
  }

  resolve(names: string, budget: Budget): Resolution & Provenance {
    return resolveProfile(names, this.#library, budget, this.#circumstances.host);
  }

  translate(names: string, resolution: Resolution & Provenance): Translation {
    const translation = translate(resolution, this.#circumstances);
    const skips = [
      ...droppedNames(names),
      ...loadingSkips(resolution, this.#library),
      ...this.#conflicts(resolution),
      ...resolution.files.flatMap(straySkips),
      ...unevaluatedVariables(resolution),
      ...translation.skips,
      // Away from a node, these have a rule of their own.
      ...(this.#circumstances.host === undefined ? [] : undefinedVariables(resolution, translation.skips)),
    ];
    return { ...translation, skips };
  }

  #conflicts({ files }: Provenance): Skip[] {
    return this.#custom
      .filter((file) => files.includes(file))
      .flatMap((file): Skip[] => {
        const { name, text } = file;
        const other = this.#custom.find((one) => one.name === name && one.text !== text);
        if (other === undefined) return [];
        const message = `the profile ${named(name)} has another text in the Tuned ${other.tuned.name}; rename one, or make them equal`;
        return [{ kind: 'fault', weight: 'fatal', origin: file.originAt(1), message }];
      });
  }
}

/** A Tuned from a server has no file, so its lines count in each profile's own text. */
function withLines(file: TunedProfileFile): TunedProfileFile {
  if (file.tuned.lines !== undefined) return file;
  return { ...file, originAt: (line): Origin => ({ ...file.originAt(line), line }) };
}

/** With no valid name at all, the loader has a fault of its own. */
function droppedNames(names: string): Skip[] {
  const all = names.split(/\s+/).filter(Boolean);
  return (all.some(isProfileName) ? all.filter((name) => !isProfileName(name)) : []).map((name) => ({
    kind: 'include',
    weight: 'harmless',
    message: `${named(name)} is skipped: it is no profile name; separate names with spaces alone`,
  }));
}

/** A value that uses such a variable has a skip of its own, but a command or an assertion is there for what it does. */
function unevaluatedVariables({ variables }: Resolution): Skip[] {
  return [...variables].flatMap(([name, { text, unknowable, origin }]): Skip[] => {
    if (unknowable === undefined || !/\$\{f:(?:exec|assertion)/.test(text)) return [];
    const message = `the variable ${named(name)} is not evaluated: ${unknowable}; correct that, or remove it`;
    return [{ kind: 'setting', weight: 'harmless', origin, message }];
  });
}

/** A function makes a value even of an undefined variable: to `cpulist_invert` it is the empty list. */
function undefinedVariables({ leftovers }: Resolution, skips: readonly Skip[]): Skip[] {
  const reported = new Set(skips.map(({ origin }) => origin));
  return leftovers
    .filter(({ kind, origin }) => kind === 'variable' && origin.tuned !== undefined && !reported.has(origin))
    .map(({ name, origin }) => ({
      kind: 'setting',
      weight: 'harmless',
      origin,
      message: `the variable ${named(name)} is not defined here; define it earlier, in [variables]`,
    }));
}
