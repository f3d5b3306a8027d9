import { spaces, strip } from './text.js';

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
  /** The one that it stands in. */
  readonly section?: IniSection;
}

export interface Ini {
  readonly sections: ReadonlyMap<string, IniSection>;
  /** TuneD refuses a text that has any. The other lines are read all the same, so that they can be explained. */
  readonly faults: readonly IniFault[];
}

type OpenEntry = IniEntry & { value: string; readonly continuations: { text: string; line: number }[] };
type OpenSection = IniSection & { readonly entries: Map<string, IniEntry>; readonly replaced: IniEntry[] };

const commentStart = new RegExp(`^[${spaces}]*[#;]|[${spaces}]#`);
const contentStart = new RegExp(`[^${spaces}]`);
const defaultSection = 'DEFAULT';
/** Every section inherits every default, so without a limit a small text could make the square of its size. */
const maxInherited = 100_000;

/** Reads a profile's text as Python's configparser does with TuneD's settings. */
export function parseIni(text: string): Ini {
  const sections = new Map<string, OpenSection>();
  const faults: IniFault[] = [];
  let section: OpenSection | undefined;
  /** The entry that a deeper line would continue, and the line breaks that would come between. */
  let open: { readonly entry: OpenEntry; readonly indent: number; breaks: string } | undefined;

  for (const [index, written] of text.split(/\r\n|\r|\n/).entries()) {
    const line = index + 1;
    const comment = commentStart.exec(written)?.index;
    const content = strip(written.slice(0, comment));
    const [indent, equals] = [written.search(contentStart), content.indexOf('=')];
    if (content === '') {
      if (open !== undefined && comment === undefined) open.breaks += '\n';
    } else if (open !== undefined && indent > open.indent) {
      open.entry.value += open.breaks + content;
      open.entry.continuations.push({ text: content, line });
      open.breaks = '\n';
    } else if (content.startsWith('[') && content.lastIndexOf(']') > 1) {
      const name = content.slice(1, content.lastIndexOf(']'));
      section = sections.get(name) ?? { name, line, entries: new Map(), replaced: [] };
      sections.set(name, section);
      open = undefined;
    } else if (section === undefined || equals < 1) {
      const kind = section === undefined ? 'no-section' : equals === 0 ? 'no-key' : 'no-equals';
      faults.push({ kind, text: content, line, section });
      open = undefined;
    } else {
      const key = strip(content.slice(0, equals));
      const entry = { key, value: strip(content.slice(equals + 1)), line, continuations: [] };
      const earlier = section.entries.get(key);
      if (earlier !== undefined) section.replaced.push(earlier);
      section.entries.set(key, entry);
      open = { entry, indent, breaks: '\n' };
    }
  }

  const defaults = [...(sections.get(defaultSection)?.entries ?? [])].slice(0, Math.ceil(maxInherited / sections.size));
  sections.delete(defaultSection);
  for (const { entries } of sections.values())
    for (const [key, entry] of defaults) if (!entries.has(key)) entries.set(key, entry);
  return { sections, faults };
}
