/** `set` holds whole flags, as `--name=value`, and `remove` their names. */
export interface FlagChanges {
  readonly set: readonly string[];
  readonly remove: readonly string[];
}

/** A word of a unit's command, with the space before it. */
const commandWord = /\s*(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\\.|\S)+/g;

export function flagName(word: string): string {
  return word.split('=')[0] ?? '';
}

/** A container's flags may be in either list. New ones go last. */
export function withContainerFlags(
  container: { readonly command?: string[]; readonly args?: string[] },
  changes: FlagChanges,
): { command?: string[]; args?: string[] } {
  const placed = new Set<string>();
  const [command, args] = [container.command, container.args].map((words) => replaced(words ?? [], changes, placed));
  const missing = changes.set.filter((flag) => !placed.has(flagName(flag)));
  (args?.length === 0 && command?.length ? command : args)?.push(...missing);
  // The API server stores no empty list.
  return { command: command?.length ? command : undefined, args: args?.length ? args : undefined };
}

/** For the value of an `ExecStart`. The words that stay keep their quotes and spacing. */
export function withCommandFlags(command: string, changes: FlagChanges): string {
  const placed = new Set<string>();
  const spelling: Spelling = {
    read: (word) => word.trim().replace(/^["']/, '').replace(/["']$/, ''),
    write: (flag, old) => (/^\s+/.exec(old)?.[0] ?? ' ') + (/[\s"'\\]/.test(flag) ? JSON.stringify(flag) : flag),
  };
  const words = replaced(command.match(commandWord) ?? [], changes, placed, spelling);
  const missing = changes.set.filter((flag) => !placed.has(flagName(flag)));
  return [...words, ...missing.map((flag) => spelling.write(flag, ''))].join('');
}

interface Spelling {
  readonly read: (word: string) => string;
  readonly write: (flag: string, old: string) => string;
}

const asIs: Spelling = { read: (word) => word, write: (flag) => flag };

/** A flag that is set takes the place of its first occurrence, and its name joins `placed`. */
function replaced(
  words: readonly string[],
  { set, remove }: FlagChanges,
  placed: Set<string>,
  { read, write } = asIs,
): string[] {
  let awaitsValue = false;
  return words.flatMap((word) => {
    const text = read(word);
    // In `--name value` both words go. A `$NAME` may stand for more flags, so it stays.
    const isValue = awaitsValue && !/^(?:-\D|\$\w)/.test(text);
    awaitsValue = false;
    if (isValue) return [];
    const name = flagName(text);
    const flags = set.filter((flag) => flagName(flag) === name);
    if (flags.length === 0 && !remove.includes(name)) return [word];
    awaitsValue = text === name;
    if (placed.has(name)) return [];
    placed.add(name);
    return flags.map((flag) => write(flag, word));
  });
}
