import { type Command, InvalidArgumentError, Option } from 'commander';
import {
  addKubeconfigFlags,
  logLevelOption,
  type ManagementFlags,
  namespaceOption,
  type OutputFormat,
  outputOption,
  timeoutOption,
} from '../common/flags.js';
import { addCommand, type Registry } from '../common/registry.js';

export interface RolloutStatusFlags extends ManagementFlags {
  readonly watch: boolean;
  readonly timeout: number;
  readonly output?: OutputFormat;
}

const verbs = [
  ['pause', 'give no further cluster the change'],
  ['resume', 'go on with a paused rollout, or try a failed one again'],
  ['undo', 'set the spec back to the last good revision, or to the one before it'],
] as const;

/** Declares `rollout` and its verbs. */
export function addRolloutCommands({ program, io, finish }: Registry): void {
  const rollout = addCommand(
    program,
    'rollout',
    "follow and steer a FleetTuning's rollout",
    'status baseline --timeout 1h',
    'undo fleettuning/baseline',
  ).helpCommand(false);
  // A FleetTuning is in no namespace. As in kubectl, a habitual -n does no harm.
  const verb = (name: string, job: string, ...examples: [string, ...string[]]): Command =>
    addKubeconfigFlags(addCommand(rollout, name, job, ...examples), 'management')
      .addOption(namespaceOption('ignored').hideHelp())
      .addOption(logLevelOption());
  const nameHelp = 'NAME or fleettuning/NAME';

  verb(
    'status',
    'show progress by wave until the rollout ends, or list them all',
    '',
    'baseline --timeout 1h',
    'baseline --watch=false -o json',
  )
    .argument('[name]', nameHelp, fleetTuningName)
    .option('-w, --watch', 'follow it to its end', true)
    // An optional value would swallow the name in `--watch NAME`.
    .addOption(new Option('--watch=false', 'show it once').implies({ watch: false }))
    .addOption(new Option('--watch=true').hideHelp())
    .addOption(timeoutOption('the rollout has ended'))
    .addOption(outputOption())
    .action(async (name: string | undefined, flags: RolloutStatusFlags) =>
      finish(await (await import('./status.js')).rolloutStatus(name, flags, io)),
    );
  for (const [action, description] of verbs) {
    verb(action, description, 'baseline')
      .argument('<name>', nameHelp, fleetTuningName)
      .action(async (name: string, flags: ManagementFlags) =>
        finish(await (await import('./rollout.js')).steer(action, name, flags, io)),
      );
  }
}

function fleetTuningName(text: string): string {
  const [, name] = /^(?:fleettunings?(?:\.tunebridge\.dev)?\/)?([a-z0-9][-a-z0-9.]*)$/i.exec(text) ?? [];
  if (name !== undefined) return name;
  throw new InvalidArgumentError("Write a FleetTuning's name, or fleettuning/NAME.");
}
