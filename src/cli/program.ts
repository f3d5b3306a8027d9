import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { UsageError } from '../runtime/errors.js';
import { addAgentCommand } from './agent/command.js';
import { addBridgeCommands, addStatusCommand } from './bridge-commands.js';
import { type ExitCode, exit, type Io } from './common/io.js';
import { addExamples, type Registry } from './common/registry.js';
import { say } from './common/terminal.js';
import { addCompletionCommand, completeVerb, completionOf } from './completion/command.js';
import { addExplainCommand } from './explain/command.js';
import { addFileCommands } from './file-commands.js';
import { addGateCommands } from './gate-commands.js';
import { addRolloutCommands } from './rollout/command.js';
import { addSysctlsCommands } from './sysctls/command.js';
import { addWebhookCommand } from './webhook/command.js';

export type ProgramName = 'tunebridge' | 'kubectl tunebridge';

const exitCodes =
  'Exit codes: 0 fine; 1 findings, such as a difference or a timeout; 2 wrong usage, or it could not run.';

/** Runs one command line. */
export async function runProgram(argv: readonly string[], io: Io, name: ProgramName = 'tunebridge'): Promise<ExitCode> {
  let code: ExitCode = exit.fine;
  const program = commandTree(name, argv, io, (result) => (code = result));
  // The words are half typed, so the parser must not see them.
  if (argv[2] === completeVerb) {
    io.stdout.write(completionOf(program, argv.slice(3)));
    return exit.fine;
  }
  try {
    await program.parseAsync(argv);
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? exit.fine : exit.cannotRun;
    const text = error instanceof UsageError ? error.message : error instanceof Error ? error.stack : undefined;
    say(io, 'error', text ?? String(error));
    return exit.cannotRun;
  }
}

/** Each command's code is loaded only when it runs, which keeps help and completion quick. */
export function commandTree(name: ProgramName, argv: readonly string[], io: Io, finish: Registry['finish']): Command {
  const program = new Command(name)
    .description('Carries kernel tuning from a management cluster to hosted clusters and their nodes.')
    .version(version(), '-V, --version', 'print the version')
    .helpOption('-h, --help', 'print this help')
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(text),
      outputError: (text) => say(io, 'error', text.replace(/^error: /, '').trimEnd()),
    })
    .exitOverride();
  addExamples(program, ['validate tuning/', 'diff -n cp -f workers.yaml', 'status --watch']);
  program.addHelpText('after', `\n${exitCodes}`);
  const registry: Registry = { program, io, finish };

  program.commandsGroup('Work on tuning before it ships:');
  addFileCommands(registry);
  addExplainCommand(registry);

  program.commandsGroup('Look at the fleet, and steer it:');
  addStatusCommand(registry);
  addSysctlsCommands(registry, argv);
  addRolloutCommands(registry);

  program.commandsGroup('Carry tuning from the management cluster:');
  addBridgeCommands(registry);
  addWebhookCommand(registry);

  program.commandsGroup('Run in a hosted cluster:');
  addAgentCommand(registry);
  addGateCommands(registry);

  program.commandsGroup('Other commands:');
  // As a plugin, it is completed through kubectl's own script.
  if (name === 'tunebridge') addCompletionCommand(registry);
  return program.helpCommand('help [command]', "print a command's help");
}

function version(): string {
  const manifest: unknown = createRequire(import.meta.url)('../../package.json');
  return manifest instanceof Object && 'version' in manifest ? String(manifest.version) : 'unknown';
}
