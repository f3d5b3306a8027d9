import type { Command } from 'commander';
import { commandTree, type ProgramName } from '../../src/cli/program.js';

/** Every command, the program first. None of them does anything, so any line may be parsed. */
export function inertCommands(name: ProgramName = 'tunebridge') {
  const output = { text: '' };
  const stream = { write: (text: string) => (output.text += text) };
  const io: any = { stdout: stream, stderr: stream, env: {} };
  const program = commandTree(name, [], io, () => {});
  const below = (command: Command): Command[] => [command, ...command.commands.flatMap(below)];
  const commands = below(program);
  const leaves = commands.filter((command) => command.commands.length === 0);
  for (const leaf of leaves) leaf.action(() => {});
  const helpOf = (command: Command): string => {
    output.text = '';
    command.outputHelp();
    return output.text;
  };
  return { program, commands, leaves, helpOf };
}
