import { quote } from '../../text/findings.js';
import { Abort, type Budget, profileLimits } from './budget.js';
import { type Expansion, expand } from './expand.js';
import type { HostFacts } from './host.js';
import type { IniFault } from './ini.js';
import type { Fault, Include, Library, Origin, ProfileFile, Unread } from './model.js';
import { splitList } from './text.js';

/** One step of a merge: a profile, or the place of one that only the node has. */
export type MergeStep = { readonly file: ProfileFile } | { readonly gap: string };

export interface Loaded {
  readonly includes: readonly Include[];
  /** In the order of merging: the last wins. */
  readonly layers: readonly MergeStep[];
  readonly faults: readonly Fault[];
  readonly unread: readonly Unread[];
}

export function isProfileName(name: string): boolean {
  return /^[a-zA-Z0-9_.-]+$/.test(name);
}

/** Follows includes as TuneD does: depth first, left to right, and each file once. */
export function load(names: string, library: Library, budget: Budget, host?: HostFacts): Loaded {
  const loader = new Loader(library, budget, host);
  const valid = names.split(/\s+/).filter(isProfileName);
  if (valid.length === 0) {
    const message = `${quote(names)} is no profile name; use only letters, digits, "_", "." and "-"`;
    loader.faults.push({ kind: 'invalid-name', message });
  }
  const includes = valid.map((name) => loader.visit(name, undefined, 0));
  return { includes, layers: loader.layers, faults: loader.faults, unread: loader.unread };
}

class Loader {
  readonly layers: MergeStep[] = [];
  readonly faults: Fault[] = [];
  readonly unread: Unread[] = [];
  readonly #library: Library;
  readonly #host: HostFacts | undefined;
  readonly #budget: Budget;
  readonly #visited = new Set<ProfileFile | string>();

  constructor(library: Library, budget: Budget, host: HostFacts | undefined) {
    this.#library = library;
    this.#host = host;
    this.#budget = budget;
  }

  visit(asked: string, from: Origin | undefined, depth: number): Include {
    const optional = asked.startsWith('-');
    const name = optional ? asked.slice(1) : asked;
    const { custom, stock, shadowed } = this.#library;
    const files = [custom.get(name), stock.get(name), ...(shadowed?.get(name) ?? [])].filter(
      (file) => file !== undefined,
    );
    // A file that was visited gives way to the next folder, which is how a profile reaches its stock namesake.
    const file = files.find((candidate) => !this.#visited.has(candidate));
    if (file !== undefined) return this.#enter(file, from, depth);

    const isOnHost = !stock.has(name) && this.#library.isOnHost(name);
    if (isOnHost && !this.#visited.has(name)) {
      this.#visited.add(name);
      this.unread.push({ kind: 'stock', name, optional, origin: from });
      return this.#gap(name, `the stock profile ${name}`);
    }
    if (from?.profile === name && files.length === 1 && !isOnHost && !optional)
      this.unread.push({ kind: 'namesake', name, origin: from });
    if (files.length > 0 || isOnHost) return { name, state: 'repeated', includes: [] };
    if (!optional)
      this.faults.push({ kind: 'not-found', name, origin: from, message: `there is no profile ${quote(name)}` });
    return { name, state: optional ? 'absent' : 'missing', includes: [] };
  }

  #enter(file: ProfileFile, from: Origin | undefined, depth: number): Include {
    const { maxIncludeDepth, maxProfiles } = profileLimits;
    if (depth > maxIncludeDepth || this.#visited.size >= maxProfiles) {
      const message = `includes go past the limit of ${maxIncludeDepth} levels or ${maxProfiles} profiles; flatten them`;
      this.faults.push({ kind: 'limit', origin: from, message });
      return this.#gap(file.name, `the profile ${file.name}, which is past a limit`);
    }
    this.#visited.add(file);
    const { sections, faults } = file.ini();
    for (const fault of faults.slice(0, 20)) {
      this.faults.push({ kind: 'parse', origin: file.originAt(fault.line), message: describeIniFault(fault) });
    }
    const entry = sections.get('main')?.entries.get('include');
    const includes = entry === undefined ? [] : this.#follow(entry.value, file.originAt(entry.line), depth + 1);
    this.layers.push({ file });
    return { name: file.name, state: 'loaded', origin: file.originAt(1), includes };
  }

  #follow(written: string, origin: Origin, depth: number): Include[] {
    try {
      this.#budget.spend(written.length * 10);
      // Variables are not defined yet, so only functions expand here.
      const { value, unresolved } = this.#expand(written);
      return (unresolved === undefined ? splitList(value) : splitOutsideCalls(value)).map((name) =>
        unresolved !== undefined && name.includes('${') ? this.#unnamed(name, origin) : this.visit(name, origin, depth),
      );
    } catch (error) {
      if (!(error instanceof Abort)) throw error;
      this.faults.push({ kind: error.kind, origin, message: error.message });
      return [];
    }
  }

  #expand(text: string): Expansion {
    return expand(text, { variables: new Map(), budget: this.#budget, host: this.#host });
  }

  /** On a node, nothing will fill the gap later, so the include counts as empty and the caller decides how bad that is. */
  #unnamed(name: string, origin: Origin): Include {
    const why = this.#expand(name).unknowable ?? (this.#host && 'it does not expand');
    if (why !== undefined) this.unread.push({ kind: 'unnamed', name, origin, why });
    if (this.#host === undefined) return this.#gap(name, `the include ${quote(name)}`);
    return { name, state: 'unresolved', includes: [] };
  }

  #gap(name: string, gap: string): Include {
    this.layers.push({ gap });
    return { name, state: 'unresolved', includes: [] };
  }
}

/** A call that could not be evaluated may have separators among its arguments. */
function splitOutsideCalls(text: string): string[] {
  const names = [''];
  let depth = 0;
  for (const piece of text.split(/(\$\{|[},;])/)) {
    if (piece === '${') depth++;
    if (piece === '}') depth--;
    names.push(depth <= 0 && (piece === ',' || piece === ';') ? '' : `${names.pop()}${piece}`);
  }
  return names.map((name) => name.trim());
}

export function describeIniFault({ kind, text }: IniFault): string {
  if (kind === 'encoding') return text;
  const refusal = `TuneD refuses the whole profile, because ${quote(text)}`;
  if (text.startsWith('[')) return `${refusal} is not a section header; write a name between "[" and "]"`;
  if (text.startsWith('\uFEFF')) return `${refusal} starts with a byte order mark; remove that invisible character`;
  if (text.startsWith('//')) return `${refusal} is not a comment; start it with "#"`;
  if (kind === 'no-section') return `${refusal} comes before any section; put a header such as [sysctl] above it`;
  if (kind === 'no-key') return `${refusal} has nothing before its "="; add the key`;
  const [, key, value] = /^(?:- )?([\w./-]{1,200})(?: ?: ?|\s{1,50})(\S.{0,200})$/.exec(text) ?? [];
  const fix = key === undefined ? 'write key=value, or start the line with "#"' : `write ${quote(`${key}=${value}`)}`;
  return `${refusal} has no "=", and only that separates a key from its value; ${fix}`;
}
