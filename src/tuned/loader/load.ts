import { quote } from '../../text/findings.js';
import { Abort, type Budget, profileLimits } from './budget.js';
import { expand } from './expand.js';
import type { HostFacts } from './host.js';
import type { IniFault } from './ini.js';
import { controlKeys } from './merge.js';
import type { Fault, Include, Library, LoaderPlugin, Origin, ProfileFile, Unread } from './model.js';
import { splitList } from './text.js';

/** One step of a merge: a profile, or the place of one that only the node has. */
export type MergeStep = { readonly file?: ProfileFile; readonly gap?: string };

/** What one resolution works with, and what it has run into so far. */
export interface LoadContext {
  readonly library: Library;
  readonly budget: Budget;
  readonly host: HostFacts | undefined;
  /** In the order of merging: the last wins. */
  readonly steps: MergeStep[];
  readonly faults: Fault[];
  readonly unread: Unread[];
  /** A profile that only the node has goes by its name. */
  readonly visited: Set<ProfileFile | string>;
}

export function isProfileName(name: string): boolean {
  return /^[a-zA-Z0-9_.-]+$/.test(name);
}

/** Follows includes as TuneD does: depth first, left to right, and each file once. */
export function load(
  names: string,
  library: Library,
  budget: Budget,
  host?: HostFacts,
): { includes: Include[]; context: LoadContext } {
  const context: LoadContext = { library, budget, host, steps: [], faults: [], unread: [], visited: new Set() };
  const valid = names.split(/\s+/).filter(isProfileName);
  if (valid.length === 0) {
    const message = `${quote(names)} is no profile name; use only letters, digits, "_", "." and "-"`;
    context.faults.push({ kind: 'invalid-name', message });
  }
  return { includes: valid.map((name) => visit(context, name, undefined, 0)), context };
}

/** Makes a fault of an `Abort`. A spent budget aborts all that follows, and is told once. */
export function attempt<T>({ budget, faults }: LoadContext, origin: Origin | undefined, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Abort)) throw error;
    const isRepeat = budget.isSpent && faults.at(-1)?.message === error.message;
    if (!isRepeat) faults.push({ kind: error.kind, message: error.message, origin });
    return undefined;
  }
}

function visit(context: LoadContext, asked: string, from: Origin | undefined, depth: number): Include {
  const { library, visited, unread, faults } = context;
  const optional = asked.startsWith('-');
  const name = optional ? asked.slice(1) : asked;
  const stock = library.stock.named(name);
  const files = [library.custom.get(name), ...stock].filter((one) => one !== undefined);
  // A file that was visited gives way to the next folder, which is how a profile reaches its stock namesake.
  const file = files.find((candidate) => !visited.has(candidate));
  if (file !== undefined) return enter(context, file, from, depth);

  const isOnHost = stock.length === 0 && library.isOnHost(name);
  if (isOnHost && !visited.has(name)) {
    visited.add(name);
    if (!optional) unread.push({ kind: 'stock', name, origin: from });
    return leaveOpen(context, name, `the stock profile ${name}`);
  }
  if (from?.profile === name && files.length === 1 && !isOnHost && !optional)
    unread.push({ kind: 'namesake', name, origin: from });
  if (files.length > 0 || isOnHost) return { name, state: 'repeated', includes: [] };
  if (!optional) faults.push({ kind: 'not-found', name, origin: from, message: `there is no profile ${quote(name)}` });
  return { name, state: optional ? 'absent' : 'missing', includes: [] };
}

function enter(context: LoadContext, file: ProfileFile, from: Origin | undefined, depth: number): Include {
  const { maxIncludeDepth, maxProfiles } = profileLimits;
  if (depth > maxIncludeDepth || context.visited.size >= maxProfiles) {
    const message = `includes go past the limit of ${maxIncludeDepth} levels or ${maxProfiles} profiles; flatten them`;
    context.faults.push({ kind: 'limit', origin: from, message });
    return leaveOpen(context, file.name, `the profile ${file.name}, which is past a limit`);
  }
  context.visited.add(file);
  const { sections, faults } = file.ini();
  for (const fault of faults.slice(0, 20))
    context.faults.push({
      kind: 'parse',
      origin: file.originAt(fault.line),
      message: describeIniFault(fault, context.library.plugins),
    });
  const entry = sections.get('main')?.entries.get('include');
  const origin = file.originAt(entry?.line ?? 1);
  const includes = entry && attempt(context, origin, () => follow(context, entry.value, origin, depth + 1));
  context.steps.push({ file });
  return { name: file.name, state: 'loaded', origin: file.originAt(1), includes: includes ?? [] };
}

function follow(context: LoadContext, written: string, origin: Origin, depth: number): Include[] {
  const { budget, host } = context;
  budget.spend(written.length * 10);
  // Variables are not defined yet, so only functions expand here.
  const scope = { variables: new Map(), budget, host };
  const { value, unresolved } = expand(written, scope);
  return (unresolved === undefined ? splitList(value) : splitOutsideCalls(value)).map((name) => {
    if (unresolved === undefined || !name.includes('${')) return visit(context, name, origin, depth);
    const why = expand(name, scope).unknowable ?? (host && 'it does not expand');
    if (why !== undefined) context.unread.push({ kind: 'unnamed', name, origin, why });
    return leaveOpen(context, name, host ? undefined : `the include ${quote(name)}`);
  });
}

/** On a node nothing will fill a gap later, so there is none: the include counts as empty, and the caller decides how bad that is. */
function leaveOpen({ steps }: LoadContext, name: string, gap: string | undefined): Include {
  if (gap !== undefined) steps.push({ gap });
  return { name, state: 'unresolved', includes: [] };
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

export function describeIniFault({ kind, text, section }: IniFault, plugins: readonly LoaderPlugin[]): string {
  if (kind === 'encoding') return text;
  const refusal = `TuneD refuses the whole profile, because ${quote(text)}`;
  if (text.startsWith('[')) return `${refusal} is not a section header; write a name between "[" and "]"`;
  if (text.startsWith('\uFEFF')) return `${refusal} starts with a byte order mark; remove that invisible character`;
  if (text.startsWith('//')) return `${refusal} is not a comment; start it with "#"`;
  if (kind === 'no-section') return `${refusal} comes before any section; put a header such as [sysctl] above it`;
  if (kind === 'no-key') return `${refusal} has nothing before its "="; add the key`;
  const type = section?.entries.get('type')?.value ?? section?.name;
  const plugin = plugins.find((one) => one.type === type);
  return `${refusal} has no "=", and only that separates a key from its value; ${fixForNoEquals(text, plugin)}`;
}

function fixForNoEquals(text: string, plugin: LoaderPlugin | undefined): string {
  const [, key, value = ''] = /^(?:- )?([\w./-]{1,200})(?: ?: ?|\s{1,50})(\S.{0,200})$/.exec(text) ?? [];
  const general = 'write key=value, or start the line with "#"';
  if (key === undefined) return general;
  const line = `write ${quote(`${key}=${value}`)}`;
  if (plugin === undefined || controlKeys.includes(key) || Object.hasOwn(plugin.options ?? {}, key)) return line;
  if (plugin.otherKey === undefined) return general;
  const other = plugin.otherKey(key, value);
  return other !== undefined && 'fault' in other ? `besides, ${other.fault}` : line;
}
