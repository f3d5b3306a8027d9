import { readFileSync } from 'node:fs';
import { generatedLabel, sourceLabel, tuningKey } from '../../api/names.js';
import { isError, type Problem } from '../../api/problem.js';
import { UsageError } from '../../runtime/errors.js';
import type { FileInput } from '../../validate/files/model.js';
import { placed } from '../../validate/files/report.js';
import { findFiles, inputName, isKustomization } from '../common/files.js';
import { loadInputs } from '../common/manifests.js';
import type { Io } from '../common/subcommand.js';

/** What `-f` gives. */
export interface Proposal {
  /** The ConfigMaps and FleetTunings that are to be applied, in order. */
  readonly objects: readonly FileInput[];
  /** Whatever is not among them is to be deleted. */
  readonly isWhole: boolean;
  readonly problems: readonly Problem[];
  /** Part of it cannot be applied or told apart, so no preview of the rest would be true. */
  readonly isRefused: boolean;
}

export const noProposal: Proposal = { objects: [], isWhole: false, problems: [], isRefused: false };

/** Reads as `validate` does. A source or a scope with a fault is stored all the same, so the pass shows what then happens. */
export async function readProposal(
  paths: readonly string[],
  { namespace, isWhole }: { readonly namespace: string; readonly isWhole: boolean },
  { stdin }: Io,
): Promise<Proposal> {
  const { inputs: all } = await loadInputs(paths, { namespace, stdin, mayBeEmpty: isWhole });
  const inputs = all.filter(({ replaced, configMap }) => !replaced && !(generatedLabel in (configMap?.labels ?? {})));
  const objects = inputs.filter(({ configMap, fleetSpec }) => configMap ?? fleetSpec);
  const hasOnlyTuneds = objects.length === 0 && inputs.some(({ role }) => role === 'tuneds');
  const isUnusable = (input: FileInput): boolean => !objects.includes(input) && input.findings.some(isError);
  const kustomizations = findFiles(paths).flatMap(({ path }) => (isKustomization(path) ? unbuilt(path, isWhole) : []));
  const problems = [...kustomizations, ...inputs.flatMap((input) => problemsOf(input, hasOnlyTuneds))];
  const isRefused = hasOnlyTuneds || kustomizations.some(isError) || inputs.some(isUnusable);
  if (objects.length === 0 && !isRefused) problems.push(nothingIn(paths, isWhole));
  return { objects, isWhole, problems, isRefused: isRefused || (objects.length === 0 && !isWhole) };
}

/** Whether it is a ConfigMap that the controller reads. */
export function isRead({ role }: FileInput): boolean {
  return role === 'source' || role === 'scope';
}

export function checkNamespace({ objects }: Proposal, covered: string | undefined): void {
  const outside = objects.find((input) => isRead(input) && input.namespace !== covered);
  if (covered === undefined || outside === undefined) return;
  const { file, namespace, name } = outside;
  throw new UsageError(
    `${file} holds ${namespace}/${name}, which is outside the namespace "${covered}"; pass -n ${namespace}`,
  );
}

export function problemAt(input: FileInput, finding: Problem): Problem {
  const { line, message } = placed(input, finding);
  return { ...finding, source: input.file, line, message };
}

function problemsOf(input: FileInput, isAlone: boolean): Problem[] {
  const { role, namespace, name, findings, hostedClusters } = input;
  const notASource = (message: string, severity: Problem['severity'] = 'warning'): Problem =>
    problemAt(input, { severity, reason: 'NotASource', message });
  if (role === 'admin') {
    const fix = hostedClusters
      ? 'what HyperShift makes of it is not previewed'
      : `label it ${sourceLabel}: "true" to make it one`;
    return [notASource(`${namespace}/${name} is not a source; ${fix}`)];
  }
  // The pass gives the warnings of sources and scopes, without those that are switched off.
  const own = findings.filter((one) => isError(one) || (!isRead(input) && one.severity === 'warning'));
  const bare = `it holds no ConfigMap for its Tuneds; put them under the key "${tuningKey}" of a labelled one`;
  return [
    ...own.map((one) => problemAt(input, one)),
    ...(role === 'tuneds' ? [notASource(bare, isAlone ? 'error' : 'warning')] : []),
  ];
}

/** What a kustomization generates, or takes from elsewhere, is in no file here, and would count as deleted. */
function unbuilt(path: string, isWhole: boolean): Problem {
  const addsObjects = /^["']?(?:configMapGenerator|generators|helmCharts)\b|\.\.\/|:\/\//m;
  const isMisleading = isWhole && addsObjects.test(readFileSync(path, 'utf8').replace(/#.*/g, ''));
  const message =
    'it is not built, so what it generates, renames or patches is not shown; pipe "kustomize build" into "-f -"';
  return { severity: isMisleading ? 'error' : 'warning', reason: 'NotPreviewed', source: path, message };
}

function nothingIn(paths: readonly string[], isWhole: boolean): Problem {
  const outcome = isWhole ? 'so all tuning counts as removed' : 'so there is nothing to preview';
  const message = `it holds no source, scope or FleetTuning, ${outcome}; check the path, or the command that wrote it`;
  const source = paths.map(inputName).join(', ');
  return { severity: isWhole ? 'warning' : 'error', reason: 'WrongKind', source, message };
}
