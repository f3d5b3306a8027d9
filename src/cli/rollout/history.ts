import pick from 'lodash/pick.js';
import { formatDuration } from '../../api/duration.js';
import {
  type FleetTuningStatus,
  type HistoryEntry,
  type RevisionSpec,
  revisionFields,
} from '../../api/fleet-tuning.js';
import { historyOf, revisionIn } from '../../rollout/history.js';
import { systemClock as clock } from '../../runtime/clock.js';
import { withManagement } from '../common/management.js';
import { formatData } from '../common/output.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { type Cell, type Colour, type Paint, painterFor, say, table, visible } from '../common/terminal.js';
import type { RolloutHistoryFlags } from './command.js';
import { findFleetTuning } from './find.js';
import { hasFailedPhase, unreadableStatus } from './report.js';

/** This is what `-o json` prints. */
interface RevisionReport extends Omit<HistoryEntry, 'number' | 'revision' | 'spec'> {
  readonly revision: number;
  readonly id: string;
  /** Absent if it cannot be restored. */
  readonly spec?: Partial<RevisionSpec>;
}

export function rolloutHistory(name: string, flags: RolloutHistoryFlags, io: Io): Promise<ExitCode> {
  return withManagement(flags, io, async ({ client }) => {
    const tuning = await findFleetTuning(client, name, io);
    if (tuning === undefined) return exit.findings;
    if (tuning.status === undefined) {
      say(io, 'error', `cannot show the history of fleettuning.tunebridge.dev/${name}: ${unreadableStatus}`);
      return exit.findings;
    }
    const revisions = revisionsOf(tuning.status);
    const paint = painterFor(io.stdout, io.env);
    io.stdout.write(flags.output ? formatData({ name, revisions }, flags.output) : historyView(revisions, paint));
    if (tuning.status.observedGeneration !== tuning.generation)
      say(io, 'note', `no controller has seen generation ${tuning.generation} yet, so the latest edit is not listed`);
    return exit.fine;
  });
}

function revisionsOf(status: FleetTuningStatus): RevisionReport[] {
  return historyOf(status).map((entry) => {
    const { number, revision, ...rest } = entry;
    const restorable = revisionIn(entry, status);
    return { revision: number, id: revision, ...rest, spec: restorable && pick(restorable, revisionFields) };
  });
}

function historyView(revisions: readonly RevisionReport[], paint: Paint): string {
  if (revisions.length === 0) return 'It has no revisions yet.\n';
  const header = ['REVISION', 'ID', 'OUTCOME', 'AGE', 'BY', 'CAUSE', 'APPROVALS', 'CHANGES'];
  const failures = revisions
    .filter(hasFailedPhase)
    .map(({ revision, outcome = 'it failed' }) => `Revision ${revision}: ${visible(outcome)}\n`);
  return table(header, revisions.map(rowOf), paint) + (failures.length > 0 ? `\n${failures.join('')}` : '');
}

function rowOf(one: RevisionReport): Cell[] {
  const { revision, id, phase, startedAt, manager, cause, approvals = [], changes = [] } = one;
  const colours: Partial<Record<typeof phase, Colour>> = { Complete: 'green', Progressing: 'yellow' };
  const age = startedAt && formatDuration(clock.date().getTime() - Date.parse(startedAt));
  const approved = approvals.map(({ stage, by }) => `${stage}: ${by}`).join(', ');
  return [
    `${revision}`,
    visible(id),
    { text: phase, colour: hasFailedPhase(one) ? 'red' : colours[phase] },
    ...[age, manager, cause, approved, changes.join(', ')].map((text) => visible(text || '-')),
  ];
}
