import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Registry } from './file-commands.js';
import { addManagementFlags, duration, type ManagementFlags, type OutputFormat, outputOption } from './flags.js';
import type { Io } from './io.js';

export interface RolloutStatusFlags extends ManagementFlags {
  readonly watch: boolean;
  readonly timeout?: number;
  readonly output?: OutputFormat;
}

const verbs = [
  ['pause', 'give no further cluster the change'],
  ['resume', 'go on with a paused rollout, or try a failed one again'],
  ['undo', 'set the spec back to the last good revision, or to the one before it'],
] as const;

/** Declares `rollout` and its verbs. */
export function addRolloutCommands({ command, finish }: Registry, io: Io): void {
  const rollout = command(
    'rollout',
    "follow and steer a FleetTuning's rollout",
    'status baseline --timeout 1h',
    'undo fleettuning/baseline',
  );
  const verb = (name: string, description: string): Command =>
    addManagementFlags(
      rollout.command(name).description(description),
      'ignored, since a FleetTuning is in no namespace',
    );
  const nameHelp = 'NAME or fleettuning/NAME';

  verb('status', 'show progress by wave until the rollout ends, or list them all')
    .argument('[name]', nameHelp, fleetTuningName)
    .option('-w, --watch', 'follow it to its end', true)
    // An optional value would swallow the name in `--watch NAME`.
    .addOption(new Option('--watch=false', 'show it once').implies({ watch: false }))
    .addOption(new Option('--watch=true').hideHelp())
    .option('--timeout <duration>', 'how long to follow it (default: for ever)', duration)
    .addOption(outputOption())
    .action(async (name: string | undefined, flags: RolloutStatusFlags) =>
      finish(await (await import('./rollout-status.js')).rolloutStatus(name, flags, io)),
    );
  for (const [action, description] of verbs) {
    verb(action, description)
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
