import memoize from 'lodash/memoize.js';
import uniq from 'lodash/uniq.js';
import { acceptAnnotation, defaultTunedName, renderedTunedName } from '../../api/names.js';
import { isObjectName, objectNameFor } from '../../api/syntax.js';
import type { StringMap } from '../../api/tuned.js';
import type { Manifest } from '../../source/manifest.js';
import { quote } from '../../text/findings.js';
import { AgentProfiles } from '../../tuned/desired/choose.js';
import { Budget } from '../../tuned/loader/budget.js';
import { type Ini, parseIni } from '../../tuned/loader/ini.js';
import type { Include, ProfileFile, Resolution } from '../../tuned/loader/model.js';
import { resolveProfile } from '../../tuned/loader/resolve.js';
import { isStockProfile } from '../../tuned/loader/stock.js';
import { builtInPlugins } from '../../tuned/plugins/registry.js';
import { libraryOf, profilesOf } from '../../tuned/selection/pool.js';
import type { FileFinding } from '../../validate/files/report.js';
import { validate } from '../../validate/validate.js';
import {
  foundAt,
  type GivenFile,
  hasError,
  type Imported,
  importWarning,
  joinLines,
  startOf,
  type TracedLine,
  traceLines,
} from './lines.js';
import { faultsOfTuned, sourceFor, tunedText } from './source.js';
import { type Carried, type VariablesTask, withVariablesInlined } from './variables.js';

/**
 * @reference tools import: TuneD profiles
 * The profiles that `--recommend` reaches become one Tuned of that name, with one rule of priority 20 for every node of
 * the pool. Several names, separated by spaces, are merged as by `tuned-adm profile`.
 *
 * | Input | Result |
 * |---|---|
 * | An include of a stock profile | It stays an include. With `--profile-dir`, or in the image, its own includes are followed too |
 * | A profile with a stock one's name | It is carried, and shadows the stock one as before. An unchanged copy is left out, if the stock text is here to compare |
 * | An include whose name a function picks | Each given profile that it mentions is carried |
 * | An include that is neither given nor stock | An error, unless it starts with `-` |
 * | `[variables] include=`, also a stock profile's | The file's lines are copied into the profile, if it lies among the given folders. If that would change a setting, it is an error. Only `--profile-dir` or the image lets a stock profile's settings be compared |
 * | A profile that `post_loaded_profile` names | It is merged last, as by TuneD. If it is neither given nor stock, a warning |
 * | A script, `${f:exec}`, or anything else that the agent skips | The text stays, with a warning, and the Tuned's `tunebridge.dev/accept-skipped` annotation lists it |
 * | Any other error of `validate --target agent` | No output, and exit 1 |
 */

/** It beats OpenShift's own rules, at 30 and 40, and leaves lower numbers to rules that single out some nodes. */
const priority = 20;

export interface GivenProfile {
  readonly name: string;
  readonly path: string;
  readonly read: () => Uint8Array;
}

export interface ProfilesTask {
  /** Of two with one name, the first counts. */
  readonly profiles: readonly GivenProfile[];
  readonly findVariables: VariablesTask['find'];
  readonly stock: readonly ProfileFile[];
  /** The names that `--recommend` gave. The Tuned is named after them. */
  readonly name: string;
  readonly recommend: string;
  readonly pool: string;
  readonly namespace?: string;
  readonly targetNamespace: string;
}

export function importProfiles(task: ProfilesTask): Imported {
  const { recommend, stock, pool } = task;
  const findings: FileFinding[] = [];
  const resolve = (profiles: Carried, variables?: string, names = recommend): Resolution => {
    const manifest = manifestOf(profiles, task);
    const library = libraryOf(profilesOf({ ...manifest, hostedName: manifest.name }), stock);
    const host = variables === undefined ? undefined : { cmdline: '', variableFile: () => variables };
    return resolveProfile(names, library, new Budget(), host);
  };
  const reached = reachedProfiles(task, (profiles, names) => resolve(profiles, undefined, names), findings);
  const top = task.name.split(' ').at(-1) ?? task.name;
  const carried = withVariablesInlined({ carried: reached, top, resolve, find: task.findVariables }, findings);
  if (hasError(findings)) return { objects: [], findings };

  const manifest = withSkipsAccepted(manifestOf(carried, task), recommend, stock);
  const lines = [...carried.values()].flat();
  const start = carried.get(top)?.[0] ?? startOf('--recommend');
  const input = { id: '', name: manifest.name, namespace: '', pools: [pool], manifests: [manifest], findings: [] };
  const text = tunedText(manifest);
  const checked = validate([input], { stock, target: 'agent', targetNamespace: task.targetNamespace }).get('') ?? [];
  for (const one of [...faultsOfTuned(manifest, text), ...checked]) {
    // On a node a missing profile may yet turn up. Here it means that a folder was forgotten.
    const found = one.reason === 'UnknownProfile' ? { ...one, severity: 'error' as const } : one;
    // A profile that a function picks is in use, though no check can follow it there.
    if (one.reason !== 'UnusedProfile') findings.push(foundAt(lines[(one.line ?? 0) - firstLine] ?? start, found));
  }
  return { objects: hasError(findings) ? [] : [sourceFor(manifest.name, text, pool, task.namespace)], findings };
}

/** Asks the loader again with each profile that it missed, so that no other file is ever read. */
function reachedProfiles(
  { profiles, recommend, stock }: ProfilesTask,
  resolve: (profiles: Carried, names: string) => Resolution,
  findings: FileFinding[],
): Carried {
  const fileOf = memoize(({ path, read }: GivenProfile): GivenFile => ({ path, bytes: read() }));
  const isStockCopy = memoize((given: GivenProfile): boolean => {
    const original = stock.find(({ name }) => name === given.name);
    const text = original && joinLines(traceLines(fileOf(given), []));
    return text !== undefined && settingsOf(parseIni(text)) === settingsOf(original?.ini());
  });
  const ownNamed = (name: string): GivenProfile[] => {
    const named = profiles.filter((one) => one.name === name);
    return named[0] === undefined || isStockCopy(named[0]) ? [] : named;
  };

  const carried = new Map<string, readonly TracedLine[]>();
  const roots = new Set(recommend.split(' '));
  for (;;) {
    const { includes, files, unread } = resolve(carried, [...roots].join(' '));
    const asked = flattened(includes).flatMap(({ name }) => {
      const mentioned = name.includes('${') ? (name.match(/\w[\w.-]*/g) ?? []) : [];
      for (const word of mentioned) if (ownNamed(word).length > 0) roots.add(word);
      return [name, ...mentioned];
    });
    const missing = uniq(asked).filter((name) => !carried.has(name) && ownNamed(name).length > 0);
    // One at a time, since a profile that shadows a stock one may not include what that does.
    const [next, ...hidden] = ownNamed(missing[0] ?? '');
    if (next !== undefined) {
      carried.set(next.name, traceLines(fileOf(next), findings));
      for (const { path } of hidden.filter((one) => !isStockCopy(one)))
        findings.push(
          importWarning(startOf(path), `left out, since ${next.path} has its name; rename one to keep both`),
        );
      continue;
    }
    const unseen = unread.find(({ kind }) => kind === 'stock');
    for (const { name, path } of unseen ? profiles : []) {
      const message = `left out, though the stock profile ${quote(unseen?.name ?? '')} may include it; to follow that, pass --profile-dir with TuneD's stock profiles`;
      if (isStockProfile(name) && !carried.has(name) && ownNamed(name).length > 0)
        findings.push(importWarning(startOf(path), message));
    }
    const merged = files.map(({ name }) => name);
    return new Map([...carried].toSorted(([a], [b]) => merged.lastIndexOf(a) - merged.lastIndexOf(b)));
  }
}

function settingsOf(ini: Ini | undefined): string {
  const sections = Array.from(ini?.sections.values() ?? [], ({ name, entries }) => [
    name,
    Array.from(entries.values(), ({ key, value }) => [key, value]),
  ]);
  return JSON.stringify([sections, ini?.faults.length]);
}

function flattened(includes: readonly Include[]): Include[] {
  return includes.flatMap((one) => [one, ...flattened(one.includes)]);
}

/** Line 1 stands for the Tuned itself. The profiles' lines follow, one text after the other. */
const firstLine = 2;

function manifestOf(carried: Carried, { name: wanted, recommend }: ProfilesTask): Manifest {
  const isUsable = isObjectName(wanted) && ![defaultTunedName, renderedTunedName].includes(wanted);
  let next = firstLine;
  const places = Array.from(carried.values(), ({ length }) => {
    next += length;
    return { item: next - length, data: next - length, text: next - length };
  });
  const profile = Array.from(carried, ([name, lines]) => ({ name, data: joinLines(lines) }));
  return {
    name: isUsable ? wanted : objectNameFor('profile-', wanted),
    labels: {},
    annotations: {},
    spec: { ...(profile.length > 0 && { profile }), recommend: [{ priority, profile: recommend }] },
    line: 1,
    lines: { name: 1, profiles: places, rules: [{ item: 1 }] },
  };
}

/** Without the annotation, each would leave the nodes Degraded. */
function withSkipsAccepted(manifest: Manifest, recommend: string, stock: readonly ProfileFile[]): Manifest {
  const tuned = { ...manifest, hostedName: manifest.name };
  const agent = new AgentProfiles([tuned], stock, { plugins: builtInPlugins, allowsProgramKeys: false });
  const { skips } = agent.read(recommend, agent.resolve(recommend, new Budget()));
  const entries = skips.flatMap(({ kind, weight, origin, entry }) => {
    const isError = weight === 'fatal' || (weight === 'degrading' && origin?.tuned !== undefined);
    return isError && kind !== 'fault' ? (entry ?? []) : [];
  });
  const annotations: StringMap = entries.length > 0 ? { [acceptAnnotation]: uniq(entries).toSorted().join(',') } : {};
  return { ...manifest, annotations };
}
