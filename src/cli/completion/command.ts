import { Argument, type Command, type Option } from 'commander';
import { addCommand, type Registry } from '../common/registry.js';
import { completionScripts, shells } from './scripts.js';

/** The hidden first word with which a shell, or kubectl, asks for completions. */
export const completeVerb = '__complete';

/** What the shell offers beside our words, in Cobra's numbers, which kubectl expects of a plugin. */
const directives = { files: 0, nothing: 4, folders: 16 } as const;

interface Offer {
  readonly words: readonly { readonly word: string; readonly help?: string }[];
  readonly beside: keyof typeof directives;
}

export function addCompletionCommand({ program, io }: Registry): void {
  addCommand(
    program,
    'completion',
    'print a script with which a shell completes commands and flags',
    'bash > ~/.local/share/bash-completion/completions/tunebridge',
    'zsh > "${fpath[1]}/_tunebridge"',
    'fish > ~/.config/fish/completions/tunebridge.fish',
  )
    .addArgument(new Argument('<shell>', 'the shell').choices(shells))
    .action((shell: (typeof shells)[number]) => void io.stdout.write(completionScripts[shell]));
}

/** A line for each way to finish the last word, and then the directive. After `--flag=`, only the value is given. */
export function completionOf(program: Command, typed: readonly string[]): string {
  const { words, beside } = offerFor(program, typed.slice(0, -1), typed.at(-1) ?? '');
  const lines = words.map(({ word, help }) => (help ? `${word}\t${help}\n` : `${word}\n`));
  return `${lines.join('')}:${directives[beside]}\n`;
}

function offerFor(command: Command, before: readonly string[], last: string): Offer {
  const [first, ...rest] = before;
  const child = command.commands.find((one) => one.name() === first);
  if (child !== undefined) return offerFor(child, rest, last);
  if (before.includes('--')) return operandsOf(command, last);

  const takingValue = (flag: string | undefined): Option | undefined =>
    command.options.find(({ required, long, short }) => required && flag !== undefined && [long, short].includes(flag));
  const pending = takingValue(before.at(-1));
  if (pending !== undefined) return valuesOf(pending, last);
  const [, flag, value = ''] = /^(--[^=]+)=(.*)$/.exec(last) ?? [];
  if (flag !== undefined) {
    const joined = takingValue(flag);
    return joined === undefined ? { words: [], beside: 'nothing' } : valuesOf(joined, value);
  }
  if (!last.startsWith('-')) return operandsOf(command, last);
  const flags = command.createHelp().visibleOptions(command);
  return starting(
    last,
    flags.map(({ long = '', description }) => ({ word: long, help: description })),
  );
}

function operandsOf(command: Command, last: string): Offer {
  const [argument] = command.registeredArguments;
  if (argument !== undefined) return byPlaceholder(argument.name(), argument.argChoices, last);
  const children = command.createHelp().visibleCommands(command);
  return starting(
    last,
    children.map((child) => ({ word: child.name(), help: child.description() })),
  );
}

function valuesOf({ flags, argChoices }: Option, last: string): Offer {
  return byPlaceholder(/<(.*)>/.exec(flags)?.[1] ?? '', argChoices, last);
}

/** The placeholder in the help says what a value is. A plural one is a list with commas. */
function byPlaceholder(placeholder: string, choices: readonly string[] | undefined, last: string): Offer {
  if (['file', 'path', 'paths'].includes(placeholder)) return { words: [], beside: 'files' };
  if (placeholder === 'folder') return { words: [], beside: 'folders' };
  const listed = placeholder.endsWith('s') ? last.slice(0, last.lastIndexOf(',') + 1) : '';
  return starting(
    last,
    (choices ?? []).map((choice) => ({ word: listed + choice })),
  );
}

function starting(prefix: string, words: Offer['words']): Offer {
  return { words: words.filter(({ word }) => word.startsWith(prefix)), beside: 'nothing' };
}
