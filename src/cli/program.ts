import { Command, CommanderError } from 'commander';
import { UsageError } from '../runtime/errors.js';
import { agentCommand } from './agent/command.js';
import { type ExitCode, exit, type Io, packageVersion, type Subcommand } from './common/subcommand.js';
import { completeVerb, completionCommand, completionOf } from './completion/command.js';
import { diffCommand } from './diff/command.js';
import { explainCommand } from './explain/command.js';
import { gateCommand } from './gate/command.js';
import { importCommand } from './import/command.js';
import { pruneCommand } from './prune/command.js';
import { queryCommand } from './query/command.js';
import { addExamples, type CommandLine, refuseUsage, register } from './register.js';
import { renderCommand } from './render/command.js';
import { rolloutCommand } from './rollout/command.js';
import { runCommand } from './run/command.js';
import { statusCommand } from './status/command.js';
import { syncCommand } from './sync/command.js';
import { sysctlsCommand } from './sysctls/command.js';
import { validateCommand } from './validate/command.js';
import { waitCommand } from './wait/command.js';
import { webhookCommand } from './webhook/command.js';

export type ProgramName = 'tunebridge' | 'kubectl tunebridge';

const exitCodes =
  'Exit codes: 0 fine; 1 findings, such as a difference or a timeout; 2 wrong usage, or it could not run.';

/** Runs one command line. */
export async function runProgram(argv: readonly string[], io: Io, name: ProgramName = 'tunebridge'): Promise<ExitCode> {
  let code: ExitCode = exit.fine;
  const program = commandTree(name, argv, io, (result) => (code = result));
  try {
    // The words to complete are half typed, so the parser must not see them.
    if (argv[2] === completeVerb) io.stdout.write(completionOf(program, argv.slice(3)));
    else await program.parseAsync(argv);
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? exit.fine : exit.cannotRun;
    const text = error instanceof UsageError ? error.message : error instanceof Error ? error.stack : undefined;
    (await import('./common/terminal.js')).say(io, 'error', text ?? String(error));
    return exit.cannotRun;
  }
}

export function commandTree(
  name: ProgramName,
  argv: readonly string[],
  io: Io,
  finish: CommandLine['finish'],
): Command {
  const groups: Record<string, Subcommand[]> = {
    'Work on tuning before it ships:': [validateCommand, renderCommand, importCommand, explainCommand],
    'Look at the fleet, and steer it:': [statusCommand, queryCommand, sysctlsCommand, rolloutCommand, pruneCommand],
    'Carry tuning from the management cluster:': [diffCommand, syncCommand, runCommand, webhookCommand],
    'Run in a hosted cluster:': [agentCommand, gateCommand, waitCommand],
    // As a plugin, it is completed through kubectl's own script.
    'Other commands:': name === 'tunebridge' ? [completionCommand] : [],
  };
  const program = new Command(name)
    .description('Carries kernel tuning from a management cluster to hosted clusters and their nodes.')
    .version(packageVersion(), '-V, --version', 'print the version')
    .helpOption('-h, --help', 'print this help')
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(text),
      outputError: refuseUsage,
    })
    .exitOverride();
  addExamples(program, ['validate tuning/', 'diff -n cp -f workers.yaml', 'status --watch'], exitCodes);
  for (const [heading, commands] of Object.entries(groups)) {
    program.commandsGroup(heading);
    for (const command of commands) register(program, command, { argv, io, finish });
  }
  return program.helpCommand('help [command]', "print a command's help");
}
