import { meaningOf } from '../../api/content.js';
import { hostedPoolLabel, sourceLabel, sourcePoolAnnotation, sourcePoolLabel, tuningKey } from '../../api/names.js';
import { lastAppliedAnnotation, toolBehind } from '../../api/owner-marks.js';
import { type Finding, isError } from '../../api/problem.js';
import { type StringMap, tunedApiVersion, tunedKind } from '../../api/tuned.js';
import { withoutNotes } from '../../plan/objects.js';
import { hostedName, poolHash } from '../../source/hosted-name.js';
import type { Manifest } from '../../source/manifest.js';
import { readTuning } from '../../source/tuning.js';
import { quote } from '../../text/findings.js';
import { describeLayer } from '../../tuned/layers/stack.js';
import { layerOfTuned } from '../../tuned/layers/whole.js';
import { withoutHash } from '../../validate/files/bare-tuneds.js';
import type { FileInput } from '../../validate/files/model.js';
import { placed } from '../../validate/files/report.js';
import { finding } from '../../validate/model.js';
import { checkMetadata } from '../../validate/schema.js';
import { checkReadable, leaveOut, loadInputs, sayFindings } from '../common/manifests.js';
import { formatObjects, toYaml } from '../common/output.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { counted, warn } from '../common/terminal.js';
import type { ImportFlags } from './command.js';

/** Each Tuned gets a source of its own, so that no number of them passes a source's limits. */
export async function importTuneds(flags: ImportFlags, io: Io, paths: readonly string[]): Promise<ExitCode> {
  const { inputs } = await loadInputs([...(flags.filename ?? []), ...paths], { stdin: io.stdin });
  const bare = inputs.filter((input) => isForPool(input, flags.nodepool, io));
  let isWhole = checkReadable(bare, io);

  const texts = new Map<string, string>();
  for (const input of bare) {
    for (const read of input.manifests) {
      // One with a pool label has lost its hash already.
      const manifest = input.pools.length > 0 ? read : withoutHash(read, flags.nodepool);
      const text = textOf(manifest);
      const faults = faultsOf(manifest, text, texts.get(manifest.name)).map((one) => placed(input, one));
      sayFindings(io, faults);
      isWhole &&= faults.length === 0;
      texts.set(manifest.name, text);
    }
  }
  if (!isWhole) return exit.findings;
  if (texts.size === 0) warn(io, 'there is no Tuned to import');
  const sources = Array.from(texts, ([name, text]) => sourceFor(name, text, flags));
  io.stdout.write(formatObjects(sources, flags.output));
  return texts.size === 0 ? exit.findings : exit.fine;
}

function isForPool({ role, name, file, pools, manifests, isGenerated }: FileInput, nodepool: string, io: Io): boolean {
  const [pool = nodepool] = pools;
  if (role === 'builtin' || role === 'fleettuning') return false;
  if (isGenerated) {
    const layer = manifests.map(layerOfTuned).find(Boolean);
    const from = layer === undefined ? 'scopes and FleetTunings' : describeLayer(layer);
    return leaveOut(io, `${file}: left out the Tuned that is generated from ${from}`);
  }
  if (role !== 'tuneds' && role !== 'file')
    return leaveOut(io, `${quote(name)} in ${file} is left out, because it is a ConfigMap already`);
  if (pool === nodepool) return true;
  const names = manifests.slice(0, 5).map((manifest) => hostedName(manifest.name, pool));
  const which = `${counted(manifests.length, 'Tuned')} of the pool "${pool}" (${names.join(', ')})`;
  return leaveOut(io, `${file}: left out ${which}; run import again with --nodepool ${pool}`);
}

function textOf({ name, labels, annotations, spec }: Manifest): string {
  // The tool that applied the original would take the copy for its own, and prune it.
  const carried = (map: StringMap): StringMap | undefined => {
    const kept = Object.entries(map).filter(([key]) => key !== hostedPoolLabel && toolBehind([key]) === undefined);
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  };
  const metadata = {
    name,
    labels: carried(labels),
    annotations: carried(withoutNotes(annotations, [lastAppliedAnnotation])),
  };
  return toYaml({ apiVersion: tunedApiVersion, kind: tunedKind, metadata, spec: meaningOf(spec) });
}

function faultsOf(manifest: Manifest, text: string, earlierText: string | undefined): Finding[] {
  const { name, lines } = manifest;
  const unreadable = readTuning(text).findings.filter(isError);
  const faults = [...checkMetadata(manifest), ...unreadable.map((one) => ({ ...one, line: manifest.line }))];
  if (earlierText === undefined || earlierText === text) return faults;
  const message = `an earlier Tuned would also be named ${quote(name)}, and is not the same; rename or remove one`;
  return [...faults, finding('DuplicateTuned', lines.name, message)];
}

function sourceFor(tuned: string, text: string, { nodepool, namespace }: ImportFlags): unknown {
  const stem = tuned.length > 200 ? `${tuned.slice(0, 200).replace(/\.$/, '')}-${poolHash(tuned)}` : tuned;
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: {
      // HyperShift owns the names that start with `tuned-`.
      name: `tuning-${hostedName(stem, nodepool)}`,
      namespace,
      labels: { [sourceLabel]: 'true', [sourcePoolLabel]: nodepool },
      annotations: { [sourcePoolAnnotation]: nodepool },
    },
    data: { [tuningKey]: text },
  };
}
