import { Argument } from 'commander';
import * as shared from '../common/flags.js';
import { type FlagValues, newFlag, type Subcommand } from '../common/subcommand.js';

// A FleetTuning is in no namespace. As in kubectl, a habitual -n does no harm, so it is only hidden.
const flags = [...shared.connectionFlags('management', ''), shared.logLevelFlag];
const statusFlags = [
  ...flags,
  newFlag('-w, --watch', 'follow it to its end', { default: true }),
  // An optional value would swallow the name in `--watch NAME`.
  newFlag('--watch=false', 'show it once', { implies: { watch: false } }),
  newFlag('--watch=true', ''),
  shared.described(shared.timeoutFlag, 'exit 1 unless the rollout has ended by then; 0 is no limit'),
  shared.outputFlag,
];
export type RolloutStatusFlags = FlagValues<typeof statusFlags>;

const status: Subcommand<RolloutStatusFlags, string | undefined> = {
  name: 'status',
  summary: 'show progress by wave until the rollout ends, or list them all',
  examples: ['', 'baseline --timeout 1h', 'baseline --watch=false -o json'],
  operand: fleetTuningName('[name]'),
  flags: statusFlags,
  load: async () => async (given, io, name) => (await import('./status.js')).rolloutStatus(name, given, io),
};

export const rolloutCommand: Subcommand = {
  name: 'rollout',
  summary: "follow and steer a FleetTuning's rollout",
  examples: ['status baseline --timeout 1h', 'undo fleettuning/baseline'],
  verbs: [
    status,
    editing('pause', 'give no further cluster the change'),
    editing('resume', 'go on with a paused rollout, or try a failed one again'),
    editing('undo', 'set the spec back to the last good revision, or to the one before it'),
  ],
};

function editing(verb: 'pause' | 'resume' | 'undo', summary: string): Subcommand<shared.ManagementFlags, string> {
  return {
    name: verb,
    summary,
    examples: ['baseline'],
    operand: fleetTuningName('<name>'),
    flags,
    load: async () => async (given, io, name) => (await import('./edit.js')).editRollout(verb, name, given, io),
  };
}

function fleetTuningName(usage: string): Argument {
  return new Argument(usage, 'NAME or fleettuning/NAME').argParser((text) => {
    const [, name] = /^(?:fleettunings?(?:\.tunebridge\.dev)?\/)?([a-z0-9][-a-z0-9.]*)$/i.exec(text) ?? [];
    return name ?? shared.refuseValue("Write a FleetTuning's name, or fleettuning/NAME.");
  });
}
