import type { Finding, Severity } from '../api/problem.js';
import { hostedName } from '../source/hosted-name.js';
import type { Manifest } from '../source/tuning.js';
import type { ProfileFile } from '../tuned/loader/model.js';
import type { PoolTuned } from '../tuned/selection/pool.js';
import { type RuleName, rules } from './rules.js';

/** Tuneds that were written together: a ConfigMap's, or the bare ones of a file. Plain data. */
export interface Input {
  /** Unique among the inputs. Findings carry it, and their lines count as the manifests' lines do. */
  readonly id: string;
  /** How messages name it. Among a pool's duplicates, the first by this name wins. */
  readonly name: string;
  /** Only inputs of one namespace can meet. */
  readonly namespace: string;
  /** With none, it is judged alone. An admin's ConfigMap can be listed by several. */
  readonly pools: readonly string[];
  /** The one cluster that it is narrowed to. */
  readonly cluster?: string;
  /** For an admin's ConfigMap, the HostedClusters of the NodePools that list it. */
  readonly hostedClusters?: readonly string[];
  /** The value of its annotation that switches rules off. */
  readonly ignore?: string;
  /** The controller made it from scopes and FleetTunings. It is not judged, and nothing is judged against it. */
  readonly isGenerated?: true;
  readonly manifests: readonly Manifest[];
}

export interface Surroundings {
  /** The cluster's own `default` Tuned, where there is one. */
  readonly defaultTuned?: PoolTuned;
  readonly stock?: readonly ProfileFile[];
  /** What applies the tuning on the nodes, if it is not TuneD. */
  readonly target?: 'agent';
}

export function finding(rule: RuleName, line: number | undefined, message: string, severity?: Severity): Finding {
  return { severity: severity ?? rules[rule].severity, reason: rule, message, line };
}

/** Without a pool there is no hash, and a stand-in for one keeps the order of names. */
export function poolTunedOf({ name, spec, lines }: Manifest, input: Input, pool: string | undefined): PoolTuned {
  return { name, spec, lines, source: input.id, hostedName: hostedName(name, pool ?? '') };
}
