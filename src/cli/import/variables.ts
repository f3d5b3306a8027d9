import { posix } from 'node:path';
import { quote } from '../../text/findings.js';
import { variablesFolder } from '../../tuned/loader/host.js';
import { type IniSection, parseIni } from '../../tuned/loader/ini.js';
import type { Resolution } from '../../tuned/loader/model.js';
import type { FileFinding } from '../../validate/files/report.js';
import { finding } from '../../validate/model.js';
import {
  commentedOut,
  foundAt,
  type GivenFile,
  importWarning,
  joinLines,
  startOf,
  type TracedLine,
  traceLines,
} from './lines.js';

/** Profiles by name, in the order of merging. */
export type Carried = ReadonlyMap<string, readonly TracedLine[]>;

export interface VariablesTask {
  readonly carried: Carried;
  /** The last of the names that `--recommend` gave. */
  readonly top: string;
  /** Resolves the recommended profile, on a node that has this text as its file of variables. */
  readonly resolve: (profiles: Carried, variables?: string) => Resolution;
  /** Looks for a path of the node among the given files. */
  readonly find: (path: string, profile: string) => GivenFile | undefined;
}

/** Copies the file that `[variables]` includes into the profile, since a node will not have it. */
export function withVariablesInlined({ carried, top, resolve, find }: VariablesTask, findings: FileFinding[]): Carried {
  const { variablesFile, files, unread } = resolve(carried);
  // Of several includes TuneD reads only the last.
  const owner = files.findLast((file) => file.ini().sections.get('variables')?.entries.has('include'));
  const isOwn = owner?.originAt(1).tuned !== undefined;
  const target = owner !== undefined && isOwn ? owner.name : top;
  // A stock profile whose text is not here names its file after itself.
  const paths = variablesFile
    ? [variablesFile.path]
    : unread.flatMap(({ kind, name }) => (kind === 'stock' ? `${variablesFolder}/${name}-variables.conf` : []));
  const file = paths.map((path) => find(path, target)).findLast(Boolean);
  const own = carried.get(target);
  const includeLine = own?.[(sectionIn(own)?.entries.get('include')?.line ?? 0) - 1];
  if (file === undefined) {
    const message = `${quote(paths.join())} is not beside the profile, so each node must have it; to carry it, put it in the profile's folder and import again`;
    if (includeLine !== undefined) findings.push(importWarning(includeLine, message));
    return carried;
  }

  const read = traceLines(file, findings);
  const text = joinLines(read);
  const copy = [
    { ...startOf(file.path), text: `# From ${posix.basename(file.path)}` },
    ...asEntries(read, findings),
    { ...startOf(file.path), text: `# End of ${posix.basename(file.path)}` },
  ];
  // A stock profile is extended by one of its own name.
  const base = own ?? ['[main]', `include=${top}`].map((line) => ({ ...startOf(file.path), text: line }));
  const inlined = new Map(Array.from(carried, ([name, lines]) => [name, withInclude(lines)] as const));
  inlined.set(target, spliced(base, copy));

  // The order of variables across profiles decides their values, and a copy cannot always have the include's place.
  const readable = new Map(Array.from(carried, ([name, lines]) => [name, withInclude(lines, standIn)] as const));
  const [before, after] = [valuesIn(resolve(readable, text)), valuesIn(resolve(inlined, ''))];
  const changed = [...before].find(([name, value]) => after.get(name) !== value)?.[0];
  if (changed !== undefined && variablesFile !== undefined) {
    const message = `with this file copied into the profile ${quote(target)}, ${quote(changed)} would get another value; move the file's lines into [variables] yourself, and import again`;
    findings.push(foundAt(startOf(file.path), finding('AgentSkipsProfile', undefined, message)));
  }
  return inlined;
}

/** A path that the loader reads, wherever the real file lies. */
const standIn = `${variablesFolder}/variables.conf`;

function valuesIn({ sections }: Resolution): Map<string, string> {
  const pairs = [...sections.values()].flatMap(({ name, controls, settings }) =>
    [...controls, ...settings].map(([key, { value }]) => [`[${name}] ${key}`, value] as const),
  );
  return new Map(pairs);
}

function sectionIn(lines: readonly TracedLine[]): IniSection | undefined {
  return parseIni(joinLines(lines)).sections.get('variables');
}

/** Points a profile's include of variables elsewhere, or makes a comment of it. */
function withInclude(lines: readonly TracedLine[], path?: string): readonly TracedLine[] {
  const section = sectionIn(lines);
  const includes = [...(section?.replaced ?? []), ...(section?.entries.values() ?? [])];
  const numbers = new Set(includes.flatMap(({ key, line }) => (key === 'include' ? line : [])));
  return lines.map((line, index) => {
    if (!numbers.has(index + 1)) return line;
    return path ? { ...line, text: `${indentOf(line)}include=${path}` } : commentedOut(line, 'not read on a node');
  });
}

function indentOf(line: TracedLine | undefined): string {
  return /^\s*/.exec(line?.text ?? '')?.[0] ?? '';
}

/** Such a file may have headers, and names without a value, which mean nothing there and would break a profile. */
function asEntries(lines: readonly TracedLine[], findings: FileFinding[]): TracedLine[] {
  const { sections } = parseIni(`[variables]\n${joinLines(lines)}`);
  const entries = [...sections.values()].flatMap((section) => [...section.entries.values()]);
  const starts = new Set(entries.map(({ line }) => line - 2));
  const continued = new Set(entries.flatMap(({ continuations }) => continuations.map(({ line }) => line - 2)));
  return lines.map((line, index) => {
    if (continued.has(index)) return line;
    if (starts.has(index) || /^\s*(?:[#;]|$)/.test(line.text)) return { ...line, text: line.text.trimStart() };
    if (!/^\s*\[|=/.test(line.text))
      findings.push(importWarning(line, 'this line sets no variable, and becomes a comment; write NAME=VALUE'));
    return commentedOut(line, 'not used');
  });
}

/** Puts the copy where the include was, or else first in the section. */
function spliced(lines: readonly TracedLine[], copy: readonly TracedLine[]): TracedLine[] {
  const section = sectionIn(lines);
  const header = copy.slice(0, 1).map((line) => ({ ...line, text: '[variables]' }));
  const blank = header.map((line) => ({ ...line, text: '' }));
  // A header that is not indented continues no value.
  if (section === undefined) return [...lines, ...blank, ...header, ...copy];
  const at = section.entries.get('include')?.line ?? section.line;
  const values = sectionIn([...header, ...copy])?.entries;
  const keyOn = new Map(Array.from(section.entries.values(), ({ key, line }) => [line, key]));
  // A section keeps one value for a key, so a later `a=${a}` would lose the file's.
  const rest = withInclude(lines).map((line, index) => {
    const entry = index < at ? undefined : values?.get(keyOn.get(index + 1) ?? '');
    return entry ? { ...line, text: line.text.replaceAll(`\${${entry.key}}`, () => entry.value) } : line;
  });
  const indent = indentOf(lines[([...keyOn.keys()].find((line) => line >= at) ?? 0) - 1]);
  return rest.toSpliced(at, 0, ...copy.map((line) => ({ ...line, text: line.text && indent + line.text })));
}
