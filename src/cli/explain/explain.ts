import { defaultNodePoolLabel } from '../../api/names.js';
import { explain, isFailure } from '../../explain/explain.js';
import { fromFiles } from '../../explain/from-files.js';
import type { Question } from '../../explain/model.js';
import { localStockProfiles, stockRootIn } from '../../host/stock.js';
import { printable, UsageError } from '../../runtime/errors.js';
import { loadInputs } from '../common/manifests.js';
import { formatData } from '../common/output.js';
import { noteMissingStock } from '../common/stock.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { painterFor, sayProblems } from '../common/terminal.js';
import type { ExplainFlags } from './command.js';
import { explanationView } from './view.js';

export async function explainNode(flags: ExplainFlags, io: Io, key?: string): Promise<ExitCode> {
  const question = await (flags.node === undefined ? askFiles(flags, io) : askCluster(flags.node, flags, io));
  const explanation = explain(question, key);
  if (flags.output) io.stdout.write(formatData(explanation, flags.output));
  else io.stdout.write(explanationView(explanation, painterFor(io.stdout, io.env)));
  sayProblems(io, explanation.problems);
  const specs = question.tuneds.map(({ spec }) => spec);
  if (flags.node === undefined && !question.isNto) noteMissingStock(io, specs, question.stock);
  return isFailure(explanation) ? exit.findings : exit.fine;
}

async function askFiles(flags: ExplainFlags, io: Io): Promise<Question> {
  const { filename, namespace, cluster, openshift, profileDir: profileDirs, nodeLabel: nodeLabels = {} } = flags;
  if (filename === undefined) throw new UsageError('name files with -f, or a live node with --node');
  const labelled = nodeLabels[defaultNodePoolLabel] || undefined;
  const pool = flags.nodepool ?? labelled;
  if (labelled !== undefined && labelled !== pool)
    throw new UsageError(`--nodepool is ${pool}, but the label ${defaultNodePoolLabel} is ${labelled}; drop one`);

  const options = {
    stdin: io.stdin,
    nodepool: pool,
    namespace,
    openshift,
    profileDirs,
    stockRoot: stockRootIn(io.env),
    clusterLabels: flags.clusterLabels,
  };
  const { inputs, surroundings } = await loadInputs(filename, options);
  const question = fromFiles(inputs, surroundings, { pool, namespace, cluster, nodeLabels, isNto: openshift });
  if (!('choose' in question)) return question;
  const among = printable(question.among.join(', '));
  throw new UsageError(
    question.choose === 'pool'
      ? `the inputs have several pools (${among}); choose one with --nodepool`
      : `the pool has tuning in several namespaces (${among}), which no node sees together; choose one with -n`,
  );
}

async function askCluster(node: string, flags: ExplainFlags, io: Io): Promise<Question> {
  const stock = localStockProfiles(flags.profileDir, stockRootIn(io.env));
  const { liveQuestion } = await import('./live.js');
  return { ...(await liveQuestion(node, flags, io)), stock };
}
