import extract from 'lodash/remove.js';

/** `set` holds whole flags, as `--name=value`, and `remove` their names. */
export interface FlagChanges {
  readonly set: readonly string[];
  readonly remove: readonly string[];
}

/** A word of a unit's command, with the space before it. */
const commandWord = /\s*(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\\.|\S)+/g;

/** A flag, or variables alone, which may stand for flags: `$NAME`, `${NAME}`, or a container's `$(NAME)`. */
const noValue = /^(?:-\D|\$\w|(?:\$\{[^}]*\}|\$\([^)]*\))+$)/;

export function flagName(word: string): string {
  return word.split('=')[0] ?? '';
}

/** A container's flags may be in either list. New ones go last. */
export function withContainerFlags(
  container: { readonly command?: string[]; readonly args?: string[] },
  changes: FlagChanges,
): { command?: string[]; args?: string[] } {
  const { lists, missing } = replaced([container.command ?? [], container.args ?? []], changes);
  const [command, args] = lists;
  (args?.length === 0 && command?.length ? command : args)?.push(...missing);
  // The API server stores no empty list.
  return { command: command?.length ? command : undefined, args: args?.length ? args : undefined };
}

/** For the value of an `ExecStart`. The words that stay keep their quotes and spacing. */
export function withCommandFlags(command: string, changes: FlagChanges): string {
  const read = (word: string): string => word.trim().replace(/^["']/, '').replace(/["']$/, '');
  const write = (flag: string, old: string): string =>
    (/^\s+/.exec(old)?.[0] ?? ' ') + (/[\s"'\\]/.test(flag) ? JSON.stringify(flag) : flag);
  const { lists, missing } = replaced([command.match(commandWord) ?? []], changes, read, write);
  return [...lists.flat(), ...missing.map((flag) => write(flag, ''))].join('');
}

/** A flag that is set takes the place of its first occurrence in any of the lists, or else is `missing`. */
function replaced(
  before: readonly (readonly string[])[],
  { set, remove }: FlagChanges,
  read = (word: string): string => word,
  write = (flag: string, _old: string): string => flag,
): { lists: string[][]; missing: string[] } {
  const missing = [...set];
  const changed = new Set([...set.map(flagName), ...remove]);
  const lists = before.map((words) =>
    words.flatMap((word, index) => {
      const text = read(word);
      // In `--name value` both words go.
      if (changed.has(read(words[index - 1] ?? '')) && !noValue.test(text)) return [];
      if (!changed.has(flagName(text))) return [word];
      return extract(missing, (flag) => flagName(flag) === flagName(text)).map((flag) => write(flag, word));
    }),
  );
  return { lists, missing };
}
