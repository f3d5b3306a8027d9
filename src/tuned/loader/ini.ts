import { indentOf, isSpace, strip } from './text.js';

export interface IniEntry {
  readonly key: string;
  /** Continuation lines are joined to it with newlines. */
  readonly value: string;
  readonly line: number;
  /** The lines that were joined to it, because they are indented deeper than its key. */
  readonly continuations: readonly { readonly text: string; readonly line: number }[];
}

export interface IniSection {
  readonly name: string;
  readonly line: number;
  /** A repeated key has its first position and its last value. */
  readonly entries: ReadonlyMap<string, IniEntry>;
  /** Entries that a later one with the same key replaced. */
  readonly replaced: readonly IniEntry[];
}

export interface IniFault {
  readonly kind: 'no-section' | 'no-equals' | 'no-key' | 'encoding';
  /** The line, or for `encoding` the cause and the fix. */
  readonly text: string;
  readonly line: number;
}

export interface Ini {
  readonly sections: ReadonlyMap<string, IniSection>;
  /** TuneD refuses a text that has any. The other lines are read all the same, so that they can be explained. */
  readonly faults: readonly IniFault[];
}

interface OpenEntry {
  readonly key: string;
  readonly line: number;
  readonly indent: number;
  readonly lines: string[];
  readonly continuations: { text: string; line: number }[];
}

interface OpenSection {
  readonly name: string;
  readonly line: number;
  readonly entries: OpenEntry[];
}

const defaultSection = 'DEFAULT';
/** Every section inherits every default, so without a limit a small text could make the square of its size. */
const maxInherited = 100_000;

/** Reads a profile's text as Python's configparser does with TuneD's settings. */
export function parseIni(text: string): Ini {
  const sections = new Map<string, OpenSection>();
  const faults: IniFault[] = [];
  let section: OpenSection | undefined;
  let entry: OpenEntry | undefined;

  for (const [index, written] of text.split(/\r\n|\r|\n/).entries()) {
    const line = index + 1;
    const comment = commentStart(written);
    const content = strip(written.slice(0, comment));
    const indent = indentOf(written);
    if (content === '') {
      if (comment === undefined) entry?.lines.push('');
    } else if (entry !== undefined && indent > entry.indent) {
      entry.lines.push(content);
      entry.continuations.push({ text: content, line });
    } else if (content.startsWith('[') && content.lastIndexOf(']') > 1) {
      const name = content.slice(1, content.lastIndexOf(']'));
      section = sections.get(name) ?? { name, line, entries: [] };
      sections.set(name, section);
      entry = undefined;
    } else {
      const equals = content.indexOf('=');
      entry = undefined;
      if (section === undefined || equals < 1) {
        faults.push({
          kind: section === undefined ? 'no-section' : equals === 0 ? 'no-key' : 'no-equals',
          text: content,
          line,
        });
        continue;
      }
      entry = {
        key: strip(content.slice(0, equals)),
        line,
        indent,
        lines: [strip(content.slice(equals + 1))],
        continuations: [],
      };
      section.entries.push(entry);
    }
  }
  return { sections: close(sections), faults };
}

function commentStart(line: string): number | undefined {
  const first = line[indentOf(line)];
  if (first === '#' || first === ';') return 0;
  for (let at = line.indexOf('#'); at !== -1; at = line.indexOf('#', at + 1)) if (isSpace(line[at - 1])) return at;
  return undefined;
}

function close(open: ReadonlyMap<string, OpenSection>): Map<string, IniSection> {
  const defaults = [...entriesOf(open.get(defaultSection)?.entries ?? []).entries.values()];
  const inherited = defaults.slice(0, Math.ceil(maxInherited / open.size));
  const sections = new Map<string, IniSection>();
  for (const { name, line, entries: written } of open.values()) {
    if (name === defaultSection) continue;
    const { entries, replaced } = entriesOf(written);
    for (const entry of inherited) if (!entries.has(entry.key)) entries.set(entry.key, entry);
    sections.set(name, { name, line, entries, replaced });
  }
  return sections;
}

function entriesOf(written: readonly OpenEntry[]): { entries: Map<string, IniEntry>; replaced: IniEntry[] } {
  const entries = new Map<string, IniEntry>();
  const replaced: IniEntry[] = [];
  for (const { key, line, lines, continuations } of written) {
    const earlier = entries.get(key);
    if (earlier !== undefined) replaced.push(earlier);
    const value = lines.slice(0, lines.findLastIndex((part) => part !== '') + 1).join('\n');
    entries.set(key, { key, value, line, continuations });
  }
  return { entries, replaced };
}
