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

const approveFlags = [
  ...flags,
  newFlag('--stage <name>', 'the stage that may have the current revision', { required: true }),
  newFlag('--revision <number>', 'refuse unless the spec is still this revision', { parse: revisionNumber }),
];
export type RolloutApproveFlags = FlagValues<typeof approveFlags>;
const historyFlags = [...flags, shared.outputFlag];
export type RolloutHistoryFlags = FlagValues<typeof historyFlags>;
const undoFlags = [
  ...flags,
  newFlag('--to-revision <number>', 'go back to this revision of the history', { parse: revisionNumber }),
];
export type RolloutEditFlags = FlagValues<typeof undoFlags>;

const approve: Subcommand<RolloutApproveFlags, string> = {
  name: 'approve',
  summary: 'let the current revision into a stage whose approval is Manual',
  examples: ['baseline --stage prod', 'baseline --stage prod --revision 7'],
  operand: fleetTuningName('<name>'),
  flags: approveFlags,
  load: async () => async (given, io, name) => (await import('./approve.js')).approveRollout(name, given, io),
};

const history: Subcommand<RolloutHistoryFlags, string> = {
  name: 'history',
  summary: 'list the revisions, how each ended and what it changed',
  examples: ['baseline', 'baseline -o json'],
  operand: fleetTuningName('<name>'),
  flags: historyFlags,
  load: async () => async (given, io, name) => (await import('./history.js')).rolloutHistory(name, given, io),
};

const status: Subcommand<RolloutStatusFlags, string | undefined> = {
  name: 'status',
  summary: 'show progress by stage and wave until the rollout ends, or list them all',
  examples: ['', 'baseline --timeout 1h', 'baseline --watch=false -o json'],
  operand: fleetTuningName('[name]'),
  flags: statusFlags,
  load: async () => async (given, io, name) => (await import('./status.js')).rolloutStatus(name, given, io),
};

export const rolloutCommand: Subcommand = {
  name: 'rollout',
  summary: "follow and steer a FleetTuning's rollout",
  examples: ['status baseline --timeout 1h', 'approve baseline --stage prod', 'undo fleettuning/baseline'],
  verbs: [
    status,
    history,
    approve,
    editing('pause', 'give no further cluster the change'),
    editing('resume', 'go on with a paused rollout, or try a failed one again'),
    {
      ...editing('undo', 'set the spec back to the last good revision, the one before it, or one by number'),
      examples: ['baseline', 'baseline --to-revision 3'],
      flags: undoFlags,
    },
  ],
};

function editing(verb: 'pause' | 'resume' | 'undo', summary: string): Subcommand<RolloutEditFlags, string> {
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

function revisionNumber(text: string): number {
  return /^[1-9]\d{0,8}$/.test(text)
    ? Number(text)
    : shared.refuseValue('Write a number from 1, as "tunebridge rollout history" lists them.');
}
