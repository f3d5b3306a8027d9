import { type Command, Option } from 'commander';
import { UsageError } from '../runtime/errors.js';
import type { ExitCode, Flag, Io, Subcommand } from './common/subcommand.js';

/** One command line, and where its exit code goes. */
export interface CommandLine {
  readonly argv: readonly string[];
  readonly io: Io;
  readonly finish: (code: ExitCode) => void;
}

/** Gives a declared command, and its verbs, to the parser. */
export function register<Flags extends object, Operand>(
  parent: Command,
  { name, summary, examples, footnote, operand, flags = [], verbs = [], diagnose, load }: Subcommand<Flags, Operand>,
  line: CommandLine,
): void {
  const { argv, io, finish } = line;
  const command = parent.command(name).description(summary).helpCommand(false);
  addExamples(command, examples, footnote);
  for (const one of flags) command.addOption(optionOf(one));
  if (operand) command.addArgument(operand);
  if (load) command.action(async (given: Operand) => finish(await (await load())(command.opts<Flags>(), io, given)));
  const diagnosis = diagnose?.(argv);
  if (diagnosis !== undefined) command.configureOutput({ outputError: () => refuseUsage(diagnosis) });
  for (const verb of verbs) register(command, verb, line);
}

/** Takes the place of the parser's own printing, so that every error leaves the program by one road. */
export function refuseUsage(why: string): never {
  throw new UsageError(why.replace(/^error: /, '').trimEnd());
}

function optionOf(flag: Flag): Option {
  const { usage, help, choices, default: typed, required = false, env, conflicts = [], implies } = flag;
  const option = new Option(usage, help)
    .hideHelp(help === '')
    .makeOptionMandatory(required)
    .conflicts(conflicts);
  const fallback = typeof typed === 'string' && flag.parse ? flag.parse(typed) : typed;
  if (typed !== undefined) option.default(fallback, fallback === typed ? undefined : String(typed));
  if (choices) option.choices(choices);
  // The first use of a flag replaces its default, and does not add to it.
  if (flag.parse) option.argParser((text, earlier) => flag.parse?.(text, earlier === fallback ? undefined : earlier));
  if (flag.preset) option.preset(flag.preset);
  if (env) option.env(env);
  return implies ? option.implies(implies) : option;
}

export function addExamples(command: Command, examples: readonly string[], footnote?: string): void {
  const lines = examples.map((example) => `  ${commandPath(command)} ${example}`.trimEnd());
  command.addHelpText('after', ['', 'Examples:', ...lines, ...(footnote ? ['', footnote] : [])].join('\n'));
}

/** Such as `tunebridge rollout undo`. */
export function commandPath(command: Command): string {
  return command.parent === null ? command.name() : `${commandPath(command.parent)} ${command.name()}`;
}
