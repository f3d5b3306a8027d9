import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import type { Severity } from '../../api/problem.js';
import type { GeneratedObject, GeneratedSource } from '../../fleet/layer-objects.js';
import { keyOf } from '../../kube/resource.js';
import type { Holdings } from '../../rollout/ledger.js';
import { grouped } from '../../runtime/multi-map.js';
import type { ManagementFlags } from '../common/flags.js';
import { isUntuned } from '../common/statuses.js';
import type { Observed, ShownStatus } from './observer.js';

/**
 * @reference status What makes `status` exit 1
 * | Of | Exit 1 | Shown, with exit 0 |
 * |---|---|---|
 * | A cluster | It is `Unknown`, has an error, `SyncStalled`, `NotServed`, `ChangesWaiting` or `ResultDiffers` | Other warnings, and a pause that holds nothing up |
 * | Nodes | They are paused, await a reboot, lack their kernel arguments, or are Ready with no Profile | They are not Ready, or cannot be seen |
 * | A FleetTuning | It is Stalled, paused in a rollout, unreadable, `Conflicted` or `Unobserved`, or has `ClustersLeftBehind`. A check or `NoClusters` holds its rollout, or no node has reported it in 10 minutes | Its rollout is under way, or waits for an approval or a window. A warning, or `SelectsNothing` |
 * | Layers | `OrphanedTuning`, `LayerNotInEffect`, `LayersUndelivered`, `ScopesNotGenerated` | An override |
 * | `HotfixOnTop` | It overrides a declared value | It agrees with one, or lies over a default |
 * | Leftovers | `UnknownCluster` and `NoCluster`, which may be typos | `PoolWithoutNodes`, `LeftOver`, `NotASource` |
 * | Controllers | `ControllerDown`, `ControllerOverlap`, `GeneratorDown` | There is no Lease |
 *
 * A problem that several clusters share is shown once. An edit that is made together with a pause, while no controller runs,
 * is not seen as waiting; `diff` shows it.
 */

/** What some nodes say, with the names of the first few. */
export interface NodeCause {
  readonly message: string;
  readonly count: number;
  readonly names: readonly string[];
}

/** One thing that `status` has to say. */
export interface StatusFinding {
  /** Clusters as `namespace/name`, and other objects with their kind in front. */
  readonly subjects: readonly string[];
  readonly severity: Severity;
  readonly reason: string;
  readonly message: string;
  /** The fleet differs from what is declared, or may, and that will not mend by itself. It makes the exit code 1. */
  readonly isFault: boolean;
  readonly causes?: readonly NodeCause[];
  /** Commands for a shell. */
  readonly next: readonly string[];
}

/** A cluster with all that the management cluster has for it. */
export interface ClusterFacts {
  readonly key: string;
  readonly status: ShownStatus;
  readonly holdings: Holdings;
  readonly sources: readonly GeneratedSource[];
  readonly isUntuned: boolean;
}

/** What every check goes by. `clusters` are those that were asked for. */
export interface Inquiry extends Observed {
  readonly clusters: readonly ClusterFacts[];
  /** Whether something of this namespace, and narrowed to this cluster, was asked for. */
  readonly covers: (namespace: string, cluster: string | undefined) => boolean;
  readonly isWholeFleet: boolean;
  readonly isOneCluster: boolean;
  readonly tunebridge: Pasteable;
  readonly kubectl: Pasteable;
}

export type Pasteable = (...words: string[]) => string;

/** Its commands reach the same server as this one. Any name may come from a hosted cluster, so each is quoted. */
export function commandLineOf(program: string, { kubeconfig, context }: ManagementFlags): Pasteable {
  const connection = [...(kubeconfig ? ['--kubeconfig', kubeconfig] : []), ...(context ? ['--context', context] : [])];
  return (...words) => [program, ...words, ...connection].map(shellWord).join(' ');
}

export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

export function clusterFactsOf({ statuses, generated }: Observed): ClusterFacts[] {
  const objects = grouped(generated, ({ namespace, cluster }) => `${namespace}/${cluster}`);
  return statuses.map((status) => {
    const key = keyOf(status);
    const own: readonly GeneratedObject[] = objects.get(key) ?? [];
    const ledger = own.find((one) => one.kind === 'ledger')?.ledger;
    return {
      key,
      status,
      holdings: typeof ledger === 'object' ? ledger.holdings : {},
      sources: own.filter((one) => one.kind === 'source'),
      isUntuned: isUntuned(status),
    };
  });
}

/** Makes one of those that have the same `likeness`, in the words of the first. */
export function folded<T extends StatusFinding>(findings: readonly T[], likeness: (one: T) => string): T[] {
  return Array.from(grouped(findings, likeness).values(), (alike) => {
    const said = grouped(
      alike.flatMap(({ causes = [] }) => causes),
      ({ message }) => message,
    );
    const causes = Array.from(said.values(), (same) => ({ ...same[0], count: sumBy(same, 'count') }));
    return {
      ...alike[0],
      subjects: [...new Set(alike.flatMap(({ subjects }) => subjects))],
      isFault: alike.some(({ isFault }) => isFault),
      causes: causes.length === 0 ? undefined : causes,
    };
  });
}

export function faultsFirst(findings: readonly StatusFinding[]): StatusFinding[] {
  return sortBy(
    findings,
    ({ isFault }) => !isFault,
    ({ severity }) => ['error', 'warning', 'note'].indexOf(severity),
    ({ subjects }) => -subjects.length,
    ({ subjects }) => subjects[0],
  );
}
