import { Turns } from '../../controller/manager/turns.js';
import { StatusRecords, syncNamed } from '../../controller/status/records.js';
import { loadAccess } from '../../kube/kubeconfig.js';
import { keyOf } from '../../kube/resource.js';
import { createLogger } from '../../runtime/logger.js';
import { processIdentity } from '../../runtime/process-identity.js';
import { type Assembly, assemble } from '../common/assemble.js';
import { formatData } from '../common/output.js';
import { dataOf, hasFailed, passWithProgress, problemLines, type Summary, summaryTable } from '../common/results.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { type Paint, painterFor } from '../common/terminal.js';
import type { SyncFlags } from './command.js';

export async function sync(flags: SyncFlags, io: Io): Promise<ExitCode> {
  // On a terminal the log would only say what the summary does, across the progress bar.
  const logger = createLogger(flags.logLevel ?? (io.stderr.isTTY ? 'silent' : 'warn'));
  const access = await loadAccess(flags, io.env);
  const assembly = await assemble(flags, access, { command: 'sync', logger });
  const turns = flags.dryRun ? undefined : turnsFor(assembly);
  try {
    await assembly.caches.informers.fill();
    const results = await passWithProgress(assembly, io, turns);
    await assembly.context.events?.flush();

    const summaries = results.map((result): Summary => {
      const planned = result.cluster.settings.mode === 'write' ? result.pending : [];
      return { result, problems: result.problems, changes: flags.dryRun ? planned : result.written };
    });
    const paint = painterFor(io.stdout, io.env);
    io.stdout.write(
      flags.output ? formatData(dataOf(summaries), flags.output) : text(summaries, flags.dryRun === true, paint),
    );
    const unfinished =
      !flags.dryRun && results.some((one) => one.cluster.settings.mode === 'write' && one.pending.length > 0);
    return unfinished || summaries.some(hasFailed) ? exit.findings : exit.fine;
  } finally {
    await assembly.close();
  }
}

function turnsFor({ context, caches, namespace }: Assembly): Turns {
  return new Turns({
    context,
    statuses: caches.statuses ?? new StatusRecords(context.management, caches.informers, namespace),
    controller: syncNamed(processIdentity()),
  });
}

function text(summaries: readonly Summary[], dryRun: boolean, paint: Paint): string {
  const changes = summaries.flatMap(({ result, changes: made }) =>
    made.map(({ verb, name }) => `${keyOf(result.cluster)}: ${dryRun ? `would ${verb}` : `${verb}d`} ${name}\n`),
  );
  const verbs = dryRun ? ['CREATE', 'UPDATE', 'DELETE'] : ['CREATED', 'UPDATED', 'DELETED'];
  return [changes.join(''), problemLines(summaries, paint), summaryTable(summaries, verbs, paint)]
    .filter(Boolean)
    .join('\n');
}
