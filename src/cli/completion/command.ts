import { Argument, type Command, type Option } from 'commander';
import type { Subcommand } from '../common/subcommand.js';
import type { Shell } from './scripts.js';

/** The hidden first word with which a shell, or kubectl, asks for completions. */
export const completeVerb = '__complete';

/** What the shell offers beside our words, in Cobra's numbers, which kubectl expects of a plugin. */
const directives = { files: ':0\n', nothing: ':4\n', folders: ':16\n' };

type Word = readonly [word: string, help?: string];

export const completionCommand: Subcommand<object, Shell> = {
  name: 'completion',
  summary: 'print a script with which a shell completes commands and flags',
  examples: [
    'bash > ~/.local/share/bash-completion/completions/tunebridge',
    'zsh > "${fpath[1]}/_tunebridge"',
    'fish > ~/.config/fish/completions/tunebridge.fish',
  ],
  operand: new Argument('<shell>', 'the shell').choices(['bash', 'zsh', 'fish'] satisfies Shell[]),
  load: async () => (await import('./scripts.js')).printScript,
};

/** A line for each way to finish the last word, and then the directive. After `--flag=`, only the value is given. */
export function completionOf(command: Command, typed: readonly string[]): string {
  const [before, last = ''] = [typed.slice(0, -1), typed.at(-1)];
  const verb = command.commands.find((one) => one.name() === before[0]);
  if (verb !== undefined) return completionOf(verb, typed.slice(1));
  const help = command.createHelp();

  if (!before.includes('--')) {
    const named = (flag = ''): Option | undefined =>
      command.options.find(({ long, short }) => [long, short].includes(flag));
    const pending = named(before.at(-1))?.required ? named(before.at(-1)) : undefined;
    const [, joined, value = last] = (!pending && /^(--[^=]+)=(.*)$/.exec(last)) || [];
    const { flags = '', argChoices } = pending ?? named(joined) ?? {};
    if (pending || joined) return valuesOf(/<(.*)>/.exec(flags)?.[1] ?? '', argChoices, value);
    const names = help.visibleOptions(command).map(({ long = '', description }): Word => [long, description]);
    if (last.startsWith('-')) return offer(names, last);
  }
  const [operand] = command.registeredArguments;
  const verbs = help.visibleCommands(command).map((one): Word => [one.name(), one.description()]);
  return operand === undefined ? offer(verbs, last) : valuesOf(operand.name(), operand.argChoices, last);
}

/** The placeholder in the help says what a value is. A plural one is a list with commas. */
function valuesOf(placeholder: string, choices: readonly string[] | undefined, last: string): string {
  if (['file', 'path', 'paths'].includes(placeholder)) return directives.files;
  if (placeholder === 'folder') return directives.folders;
  const listed = placeholder.endsWith('s') ? last.slice(0, last.lastIndexOf(',') + 1) : '';
  return offer(choices?.map((choice) => [listed + choice]) ?? [], last);
}

function offer(words: readonly Word[], prefix: string): string {
  const lines = words.filter(([word]) => word.startsWith(prefix)).map((parts) => `${parts.join('\t')}\n`);
  return lines.join('') + directives.nothing;
}
