import type { Budget } from './budget.js';
import type { Ini } from './ini.js';

/** Where something was written. */
export interface Origin {
  readonly profile: string;
  /** Absent for a stock profile. */
  readonly tuned?: string;
  /** The caller's name for the text or file that `line` counts in. */
  readonly source?: string;
  readonly line?: number;
}

export interface ProfileFile {
  readonly name: string;
  /** Parsed once, when first asked for. */
  ini(): Ini;
  /** `line` counts in the profile's own text. */
  originAt(line: number): Origin;
}

/** The profiles in TuneD's own folders. */
export interface Stock {
  /** The first outranks, and reaches the next by including its own name. */
  named(name: string): readonly ProfileFile[];
  names(): readonly string[];
}

/** The profiles that a node can load. A custom one outranks a stock one of the same name. */
export interface Library {
  readonly custom: ReadonlyMap<string, ProfileFile>;
  readonly stock: Stock;
  /** Whether nodes have a profile of this name, though its text is not in `stock`. */
  isOnHost(name: string): boolean;
  /** For a name that it does not have: the one that was probably meant, or `otherwise`. */
  fixFor(name: string, otherwise: string): string;
  readonly plugins: readonly LoaderPlugin[];
}

/** What the loader needs of a plugin. */
export interface LoaderPlugin {
  /** A section's `type`, which by default is its name. */
  readonly type: string;
  /** TuneD expands variables and functions in its keys too. */
  readonly expandsKeys?: boolean;
  /** As in `Plugin`. The loader asks only whether a line would be refused. */
  readonly options?: object;
  otherKey?(key: string, value: string): { readonly id: string } | { readonly fault: string } | undefined;
  /**
   * Finds the kernel arguments among its own sections, which come in the order of applying. TuneD folds their parts
   * into one text before it expands that, so it cannot wait until the profile is loaded.
   */
  cmdlineIn?(sections: readonly Section[]): (CmdlineParts & { fold(budget: Budget): string }) | undefined;
}

interface CmdlineParts {
  readonly section: Section;
  readonly parts: readonly (readonly [key: string, setting: Setting])[];
}

export interface Written {
  /** Before variables and functions are expanded. */
  readonly text: string;
  readonly origin: Origin;
}

export interface Value {
  /** As TuneD's loader leaves it: expanded, with its quotes. What cannot be expanded here stays as written. */
  readonly value: string;
  /** Why the node may end up with something else. */
  readonly unresolved?: string;
  /** Why the agent cannot know it either, on any node. */
  readonly unknowable?: string;
}

export interface Setting extends Written, Value {
  /** What included profiles, and earlier lines of its own, had set, earliest first. */
  readonly overrides: readonly Written[];
  /** Its key before that was expanded, where it had anything to expand. */
  readonly keyText?: string;
}

export interface Section {
  readonly name: string;
  /** The plugin that applies it. */
  readonly type: string;
  /** Where each profile that adds to it opens it. */
  readonly headers: readonly Origin[];
  /** `devices`, `priority`, `uname_regex` and the like, which say where and when it applies. */
  readonly controls: ReadonlyMap<string, Setting>;
  readonly settings: ReadonlyMap<string, Setting>;
  /** Why the agent cannot tell whether it applies. */
  readonly undecided?: string;
}

export interface Include {
  readonly name: string;
  /**
   * `repeated`: it was loaded before, and counts there. `absent`: it is optional, and not among the inputs.
   * `unresolved`: only the node has its text, or knows its name.
   */
  readonly state: 'loaded' | 'repeated' | 'absent' | 'unresolved' | 'missing';
  readonly origin?: Origin;
  readonly includes: readonly Include[];
}

/** Why TuneD would refuse to load the profile, or, for `limit`, why we stopped. */
export interface Fault {
  readonly kind: 'parse' | 'not-found' | 'invalid-name' | 'assertion' | 'limit';
  readonly message: string;
  /** For `not-found`, the name as it was asked for. */
  readonly name?: string;
  readonly origin?: Origin;
}

/** A `${…}` that TuneD would leave in a value as it is. */
export interface Leftover {
  readonly kind: 'variable' | 'function' | 'arguments';
  readonly name: string;
  /** What is wrong with arguments that TuneD would misread instead. */
  readonly why?: string;
  /** The line of a Tuned that has given those arguments. */
  readonly culprit?: Origin;
  readonly origin: Origin;
}

/** An include whose text is not in the result, though it is no fault to TuneD. */
export interface Unread {
  /**
   * `stock`: only the node has it. `namesake`: a profile includes its own name, and there is no other of that name.
   * `unnamed`: the agent cannot know the name. `variables`: a file that `[variables]` includes.
   */
  readonly kind: 'stock' | 'namesake' | 'unnamed' | 'variables';
  readonly name: string;
  readonly origin?: Origin;
  /** For the last two. */
  readonly why?: string;
}

/** A `drop=`, where it is merged. */
export interface Drop {
  readonly section: string;
  readonly origin: Origin;
  /** The first of its keys that surely remove nothing. */
  readonly idle: readonly string[];
}

export interface Resolution {
  readonly includes: readonly Include[];
  /** The texts that went into it, in the order of merging, and those that did not. */
  readonly files: readonly ProfileFile[];
  readonly unread: readonly Unread[];
  /** The enabled ones that the host, if there is one, does not rule out, without `[main]` and `[variables]`. */
  readonly sections: ReadonlyMap<string, Section>;
  readonly variables: ReadonlyMap<string, Setting>;
  /** The file that `[variables]` includes, and the one that was read for it, if that defines anything. */
  readonly variablesFile?: { readonly path: string; readonly source?: string };
  /** The kernel arguments, if there is a section for them. */
  readonly cmdline?: CmdlineParts & Value;
  /** What only the node knows, and may add to or override all this. */
  readonly gaps: readonly string[];
  /** With any of these, the rest is what would hold if they were mended. */
  readonly faults: readonly Fault[];
  readonly leftovers: readonly Leftover[];
  readonly drops: readonly Drop[];
}
