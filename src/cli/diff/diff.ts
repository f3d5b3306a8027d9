import { sourceLabel } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import { loadAccess } from '../../kube/kubeconfig.js';
import { keyOf } from '../../kube/resource.js';
import type { Change } from '../../plan/model.js';
import { UsageError } from '../../runtime/errors.js';
import { createLogger } from '../../runtime/logger.js';
import type { FiledConfigMap } from '../../validate/files/configmap.js';
import { readConfigMapFile } from '../../validate/files/read-file.js';
import { type Assembly, assemble } from '../common/assemble.js';
import { inputName, readInput } from '../common/files.js';
import { formatData } from '../common/output.js';
import { dataOf, hasFailed, passWithProgress, problemLines, type Summary, summaryTable } from '../common/results.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { painterFor, sayProblems } from '../common/terminal.js';
import type { DiffFlags } from './command.js';
import { effectLines, effectsOf } from './summary.js';
import { colourDiff, unifiedDiff } from './unified-diff.js';

/** ConfigMaps that are not applied yet, by `namespace/name`. */
type Edits = ReadonlyMap<string, FiledConfigMap & { readonly file: string }>;

export async function diff(flags: DiffFlags, io: Io): Promise<ExitCode> {
  const access = await loadAccess(flags, io.env);
  const edits = await readEdits(flags.filename ?? [], flags.namespace ?? access.namespace, io);
  if (edits === undefined) return exit.findings;

  const assembly = await assemble(flags, access, { command: 'diff', logger: createLogger(flags.logLevel ?? 'silent') });
  try {
    await assembly.caches.informers.fill();
    overlay(edits, assembly, io);
    const summaries = (await passWithProgress(assembly, io)).map(
      (result): Summary => ({
        result,
        changes: result.pending,
        problems: result.problems.map((one) => inFile(one, edits)),
      }),
    );
    const effects = effectsOf(summaries);
    if (flags.output) {
      const data = dataOf(
        summaries,
        (summary, change) => ({ diff: diffOf(summary, change) }),
        ({ result }) => ({ summary: effects.get(keyOf(result.cluster)) }),
      );
      io.stdout.write(formatData(data, flags.output));
    } else {
      const paint = painterFor(io.stdout, io.env);
      for (const summary of summaries)
        for (const change of summary.changes) io.stdout.write(colourDiff(diffOf(summary, change), paint));
      io.stdout.write(effectLines(effects, paint));
      const paintErrors = painterFor(io.stderr, io.env);
      // Standard output holds only a patch, so that it can be piped.
      io.stderr.write(problemLines(summaries, paintErrors));
      if (flags.hostedKubeconfig === undefined)
        io.stderr.write(summaryTable(summaries, ['CREATE', 'UPDATE', 'DELETE'], paintErrors));
    }
    return summaries.some((summary) => summary.changes.length > 0 || hasFailed(summary)) ? exit.findings : exit.fine;
  } finally {
    await assembly.close();
  }
}

function diffOf({ result: { cluster } }: Summary, change: Change): string {
  return unifiedDiff(change, keyOf(cluster), cluster.settings.targetNamespace);
}

/** Returns `undefined`, having said why, if any file is unusable. */
async function readEdits(files: readonly string[], defaultNamespace: string, io: Io): Promise<Edits | undefined> {
  const edits = new Map<string, FiledConfigMap & { readonly file: string }>();
  let usable = true;
  for (const path of files) {
    const file = inputName(path);
    const reading = readConfigMapFile(await readInput(path, io.stdin), defaultNamespace);
    if (reading.state === 'unreadable')
      sayProblems(
        io,
        reading.findings.map((one) => ({ ...one, source: file })),
      );
    else for (const configMap of reading.configMaps) edits.set(keyOf(configMap.envelope), { ...configMap, file });
    usable &&= reading.state === 'read';
  }
  return usable ? edits : undefined;
}

function overlay(edits: Edits, { caches: { sources, fleet }, namespace }: Assembly, io: Io): void {
  const served = new Set(fleet.served().map((cluster) => cluster.namespace));
  for (const [key, edit] of edits) {
    const { envelope, file } = edit;
    const warn = (reason: string, message: string): void =>
      sayProblems(io, [{ severity: 'warning', reason, source: file, line: edit.fileLineOf(undefined), message }]);
    if (namespace !== undefined && envelope.namespace !== namespace) {
      throw new UsageError(
        `${file} holds ${key}, which is outside the namespace "${namespace}"; pass -n ${envelope.namespace}`,
      );
    }
    if (!edit.labelled) {
      warn('NotASource', `${key} is not a source; label it ${sourceLabel}: "true" to make it one`);
      sources.delete(envelope);
      continue;
    }
    if (!served.has(envelope.namespace))
      warn('UnknownCluster', `${key} goes nowhere: no cluster is registered in its namespace`);
    sources.set({ namespace: envelope.namespace, name: envelope.name, uid: '', resourceVersion: '', envelope });
  }
}

/** Points a previewed source's problem at the file that is being edited. */
function inFile(problem: Problem, edits: Edits): Problem {
  const edit = edits.get(problem.source ?? '');
  return edit === undefined ? problem : { ...problem, source: edit.file, line: edit.fileLineOf(problem.line) };
}
