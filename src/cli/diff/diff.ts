import { annotationPrefix } from '../../api/names.js';
import { isError, type Problem } from '../../api/problem.js';
import type { TunedSpec } from '../../api/tuned.js';
import { isPaused } from '../../controller/cluster/report.js';
import { LayersPreview } from '../../controller/generator/preview.js';
import { specOf } from '../../explain/hosted.js';
import { afterWrites } from '../../explain/plan-effects.js';
import { localStockProfiles, stockRootIn } from '../../host/stock.js';
import { loadAccess } from '../../kube/kubeconfig.js';
import { keyOf } from '../../kube/resource.js';
import type { Change } from '../../plan/model.js';
import { UsageError } from '../../runtime/errors.js';
import { createLogger } from '../../runtime/logger.js';
import { isLayersTuned } from '../../tuned/layers/tuned.js';
import type { ProfileFile } from '../../tuned/loader/model.js';
import { type Assembly, assemble } from '../common/assemble.js';
import { formatData } from '../common/output.js';
import { dataOf, hasFailed, passWithProgress, problemLines, type Summary, summaryTable } from '../common/results.js';
import { noteMissingStock } from '../common/stock.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { counted, painterFor, sayProblems } from '../common/terminal.js';
import type { DiffFlags } from './command.js';
import { withEmptyPools } from './empty-pools.js';
import { problemsInFleetTuneds } from './fleet-tuneds.js';
import { checkNamespace, noProposal, type Proposal, problemAt, readProposal } from './inputs.js';
import { stageRegistrations } from './registrations.js';
import { stageConfigMaps, stageFleetTunings } from './stage.js';
import { type Effects, effectLines, effectsOf, problemsAmong } from './summary.js';
import { colourDiff, unifiedDiff } from './unified-diff.js';

/**
 * @reference tools diff: JSON output
 * `problems` are those of the input and of FleetTunings. `clusters` is [as for `sync`](commands.md#json-outputs), and each
 * change has its `diff`, and `waiting` if the cluster is paused. A cluster's `stages` have `fleetTuning`, `approval`, `order`
 * from 1, and `stage` unless it is in none. Its lists `summary` and `held` have items with `pool`, `match`, `text` and `kind`:
 *
 * | `kind` | Meaning | Further fields |
 * |---|---|---|
 * | `setting` | A key, a variable, or a control such as `devices` changes | `section`, `key`, `before`, `after` |
 * | `skipped` | The same, but the agent does not act on it | The same |
 * | `override`, `conflict` | A key loses. It is among the cluster's `problems` too | `key`, `message` |
 * | `profile` | Another profile wins | `before`, `after` |
 * | `includes` | Other profiles that only the node has are included | The same |
 * | `cmdline` | The kernel arguments change, beyond spacing | The same |
 * | `reboot` | They change for the whole pool, so a MachineConfig reboots or replaces its nodes | |
 * | `no-machine-config` | They change under a `match`, so no MachineConfig carries them | |
 * | `may-reboot` | A stock profile that is not at hand may change them | |
 * | `fault` | The new profile does not resolve | `message` |
 */

interface Preview {
  readonly summaries: readonly Summary[];
  readonly effects: Effects;
  /** Those of the input and of FleetTunings, which belong to no one cluster. */
  readonly problems: readonly Problem[];
}

export async function diff(flags: DiffFlags, io: Io): Promise<ExitCode> {
  const { filename: paths, prune } = flags;
  if (prune.isWhole && paths === undefined)
    throw new UsageError('--prune says that the input is the whole desired state, so give that with -f');
  const stock = localStockProfiles(flags.profileDir, stockRootIn(io.env));
  const access = await loadAccess(flags, io.env);
  const options = { namespace: flags.namespace ?? access.namespace, isWhole: prune.isWhole, discover: flags.discover };
  const proposal = paths === undefined ? noProposal : await readProposal(paths, options, io);
  if (proposal.isRefused) {
    sayProblems(io, proposal.problems);
    return exit.findings;
  }

  const logger = createLogger(flags.logLevel ?? 'silent');
  const assembly = await assemble({ ...flags, prune: prune.policy }, access, { command: 'diff', logger });
  try {
    checkNamespace(proposal, assembly.namespace);
    const preview = await previewOf(proposal, assembly, stock, io);
    noteMissingStock(io, preview.summaries.flatMap(specsForAgent), stock);
    const summaries = preview.summaries.map((summary) => ({
      ...summary,
      problems: [...summary.problems, ...problemsAmong(preview.effects.get(keyOf(summary.result.cluster)))],
    }));
    if (flags.output) io.stdout.write(formatData(asData({ ...preview, summaries }), flags.output));
    else {
      print(preview, io);
      if (flags.hostedKubeconfig === undefined)
        io.stderr.write(summaryTable(summaries, ['CREATE', 'UPDATE', 'DELETE'], painterFor(io.stderr, io.env)));
    }
    const differs = summaries.some((summary) => summary.changes.length > 0 || hasFailed(summary));
    return differs || preview.problems.some(isError) ? exit.findings : exit.fine;
  } finally {
    await assembly.close();
  }
}

/** Applies the proposal to the caches, lets the generator follow, and then makes the ordinary pass. */
async function previewOf(
  proposal: Proposal,
  assembly: Assembly,
  stock: readonly ProfileFile[],
  io: Io,
): Promise<Preview> {
  const { context, caches } = assembly;
  await caches.informers.fill();
  await caches.fleet.complete();
  const registrations = await stageRegistrations(proposal, assembly);
  const generator = new LayersPreview(context, caches, registrations.relabel);
  const before = generator.layers();
  const staged = [...(await stageConfigMaps(proposal, assembly)), ...(await stageFleetTunings(proposal, assembly))];
  const generated = await generator.generate(
    proposal.objects.flatMap(({ fleetSpec, name }) => (fleetSpec ? name : [])),
  );

  const inputs = new Map(proposal.objects.flatMap((one) => (one.configMap ? [[keyOf(one), one]] : [])));
  const inFile = (problem: Problem): Problem => {
    const input = inputs.get(problem.source ?? '');
    return input === undefined ? problem : problemAt(input, problem);
  };
  const summaries = (await passWithProgress(assembly, io)).map(
    (result): Summary => ({ result, changes: result.pending, problems: result.problems.map(inFile) }),
  );
  return {
    summaries: await withEmptyPools(summaries, assembly),
    effects: effectsOf(summaries, before, generated.clusters, stock),
    problems: [
      ...proposal.problems,
      ...registrations.problems,
      ...staged,
      ...generated.problems,
      ...problemsInFleetTuneds(proposal, caches.sources, generated.clusters, stock),
      ...summaries.flatMap(pauseOf),
    ],
  };
}

/** What our agents will load in a cluster that changes. They take only the keys of the layers' Tuned, and not its include. */
function specsForAgent({ result: { cluster, present }, changes }: Summary): TunedSpec[] {
  if (cluster.settings.mode === 'observe' || changes.length === 0) return [];
  return afterWrites(present, changes).flatMap((tuned) => (isLayersTuned(tuned) ? [] : (specOf(tuned) ?? [])));
}

function pauseOf({ result: { cluster }, changes }: Summary): Problem | [] {
  if (!isPaused(cluster) || changes.length === 0) return [];
  const message = `it is paused, with ${counted(changes.length, 'change')} waiting; to resume it, remove the annotation ${annotationPrefix}paused`;
  return { severity: 'note', reason: 'ClusterPaused', source: `cluster ${keyOf(cluster)}`, message };
}

function asData({ summaries, effects, problems }: Preview): object {
  const data = dataOf(
    summaries,
    (summary, change) => ({ diff: diffOf(summary, change), waiting: isPaused(summary.result.cluster) || undefined }),
    ({ result }) => effects.get(keyOf(result.cluster)) ?? {},
  );
  return { ...data, problems };
}

/** Standard output is a patch or nothing, since `patch` refuses a text that has only comments. */
function print({ summaries, effects, problems }: Preview, io: Io): void {
  const diffs = summaries.flatMap((summary) => summary.changes.map((change) => diffOf(summary, change)));
  for (const one of diffs) io.stdout.write(colourDiff(one, painterFor(io.stdout, io.env)));
  const stream = diffs.length > 0 ? io.stdout : io.stderr;
  stream.write(effectLines(summaries, effects, painterFor(stream, io.env)));
  io.stderr.write(problemLines(summaries, painterFor(io.stderr, io.env), problems));
}

function diffOf({ result: { cluster } }: Summary, change: Change): string {
  return unifiedDiff(change, keyOf(cluster), cluster.settings.targetNamespace);
}
