import type { Command } from 'commander';
import type { ExitCode, Io } from './io.js';

/** What a file that declares commands is given. */
export interface Registry {
  readonly program: Command;
  readonly io: Io;
  readonly finish: (code: ExitCode) => void;
}

/** Each example is what follows the command's name. */
export function addCommand(parent: Command, name: string, job: string, ...examples: [string, ...string[]]): Command {
  return addExamples(parent.command(name).description(job), examples);
}

export function addExamples(command: Command, examples: readonly string[]): Command {
  const lines = examples.map((example) => `  ${pathOf(command)} ${example}`.trimEnd());
  return command.addHelpText('after', `\nExamples:\n${lines.join('\n')}`);
}

/** Such as `tunebridge rollout undo`. */
export function pathOf(command: Command): string {
  return command.parent === null ? command.name() : `${pathOf(command.parent)} ${command.name()}`;
}
