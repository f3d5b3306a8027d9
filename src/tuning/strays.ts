import { nearest } from '../text/nearest.js';
import type { IniEntry } from '../tuned/loader/ini.js';
import type { ProfileFile } from '../tuned/loader/model.js';
import { entryFor } from './accept.js';
import { named, type Skip } from './skip.js';

const mainKeys = ['include', 'summary', 'description'];
const maxStrays = 20;

/** Whether a key that is skipped looks like one that would have brought kernel arguments. */
export function mayBringArguments(key: string): boolean {
  return nearest(key, ['include']) !== undefined || nearest(key.slice(0, 'cmdline'.length), ['cmdline']) !== undefined;
}

/** The keys of `[main]` and `[variables]` that the loader passes over. The usual cause is a header that is missing. */
export function straySkips(file: ProfileFile): Skip[] {
  const skipOf = (section: string, { key, line }: IniEntry, fix: string): Skip => {
    const mayHideArguments = mayBringArguments(key);
    return {
      kind: 'setting',
      // Anything else may be a note, such as an author.
      weight: mayHideArguments || /[./]/.test(key) ? 'degrading' : 'harmless',
      origin: file.originAt(line),
      message: `${named(key)} is skipped: it means nothing in [${section}]; ${fix}`,
      entry: entryFor('key', key),
      mayHideArguments,
    };
  };
  const move = 'put the header of its section above it';
  return [
    ...straysIn(file, 'main', (key) => mainKeys.includes(key)).map((entry) => {
      const meant = nearest(entry.key, mainKeys);
      return skipOf('main', entry, meant === undefined ? `${move}, or remove it` : `did you mean "${meant}"?`);
    }),
    ...straysIn(file, 'variables', (key) => /^\w+$/.test(key)).map((entry) =>
      skipOf('variables', entry, `${move}, or name it with only letters, digits and "_"`),
    ),
  ];
}

function straysIn(file: ProfileFile, name: string, isKnown: (key: string) => boolean): IniEntry[] {
  const { sections } = file.ini();
  // `[DEFAULT]` gives its keys to every section, and they are meant for the others.
  const isShared = ({ key, line }: IniEntry): boolean =>
    [...sections.values()].some((other) => other.name !== name && other.entries.get(key)?.line === line);
  const strays: IniEntry[] = [];
  for (const entry of sections.get(name)?.entries.values() ?? []) {
    if (!isKnown(entry.key) && strays.push(entry) === maxStrays) break;
  }
  return strays.filter((entry) => !isShared(entry));
}
