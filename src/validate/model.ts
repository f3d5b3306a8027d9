import type { Finding, Severity } from '../api/problem.js';
import type { StringMap } from '../api/tuned.js';
import type { Manifest } from '../source/manifest.js';
import type { Envelope } from '../source/source.js';
import type { TuningReading } from '../source/tuning.js';
import { describeLayer, fleetLayer } from '../tuned/layers/stack.js';
import type { Library, ProfileFile } from '../tuned/loader/model.js';
import type { Plugin } from '../tuned/plugins/plugin.js';
import type { PoolTuned, Rule, TunedProfileFile } from '../tuned/selection/pool.js';
import type { Rivalry } from '../tuned/selection/rivalry.js';
import type { Reach } from './reach.js';
import { type RuleName, rules } from './rules.js';

/**
 * Tuneds that were written together: a ConfigMap's, or the bare ones of a file. Plain data.
 * A generated one is not checked, and nothing is checked against it.
 */
export interface Input extends Pick<Envelope, 'cluster' | 'ignore' | 'isGenerated'> {
  /** Unique among the inputs. Findings carry it, and their lines count as the manifests' lines do. */
  readonly id: string;
  /** How messages name it. Among a pool's duplicates, the first by this name wins. */
  readonly name: string;
  /** Only inputs of one namespace can meet. */
  readonly namespace: string;
  /** With none, it is checked alone. An admin's ConfigMap can be listed by several. */
  readonly pools: readonly string[];
  /** For an admin's ConfigMap, the HostedClusters of the NodePools that list it. */
  readonly hostedClusters?: readonly string[];
  /** For such a ConfigMap, by pool, the control plane's namespace into which HyperShift copies it. */
  readonly homes?: ReadonlyMap<string, string>;
  readonly manifests: readonly Manifest[];
  /** Its Tuneds are a FleetTuning's, and its pools are those that it names. */
  readonly isFleetTuning?: true;
}

export interface ReadInput extends Input {
  /** It is written for a NodePool to list, which HyperShift honours only where the Node Tuning Operator runs. */
  readonly isAdmins?: boolean;
  /** What its reader found. If that could not read it, it has no manifests. */
  readonly findings: readonly Finding[];
  /** What is left of a FleetTuning's selectors, for the cluster that the flags name. Absent if it has errors. */
  readonly reach?: Reach;
  /** How it stands to the cluster that is meant, if that is in this namespace. With this, it has no namespace of its own. */
  readonly reachIn?: (namespace: string | undefined) => Reach | undefined;
}

export interface Surroundings {
  /** The cluster's own `default` Tuned, where there is one. */
  readonly defaultTuned?: PoolTuned;
  readonly stock?: readonly ProfileFile[];
  /** By default, the built-in ones. */
  readonly plugins?: readonly Plugin[];
  /** What applies the tuning on the nodes, if it is not TuneD. */
  readonly target?: 'agent';
  /** The layers reach the nodes through the Node Tuning Operator, which ranks them otherwise than the agent does. */
  readonly isNto?: boolean;
  /** The labels of a namespace, where they are known. */
  readonly namespaceLabelsOf?: (namespace: string) => StringMap | undefined;
  /** A pool may have further inputs, which could give its variables other values. */
  readonly isPartial?: boolean;
}

/** Where the checks of a pool start to load profiles. */
export interface Roots {
  readonly rules: ReadonlySet<Rule>;
  /** Profiles that nothing leads to. Each may be meant for a narrowed source or another file. */
  readonly templates: readonly TunedProfileFile[];
  /** Profiles that surely no rule leads to. */
  readonly unused: readonly TunedProfileFile[];
}

/** The Tuneds that reach the same nodes, as each check of them is given them. */
export interface CheckedPool extends Surroundings {
  /** Each pool that has just these inputs. There is none for an input that is checked alone. */
  readonly names: readonly string[];
  readonly tuneds: readonly PoolTuned[];
  /** In the order in which they are tried. */
  readonly rules: readonly Rule[];
  readonly roots: Roots;
  /** Of each rule among the roots, in that order. */
  readonly rivalries: readonly Rivalry[];
  readonly profiles: readonly TunedProfileFile[];
  readonly library: Library;
  readonly plugins: readonly Plugin[];
  /** The inputs that get findings, by id. The others are only their context. */
  readonly checked: ReadonlyMap<string | undefined, Input>;
  readonly add: (input: string | undefined, found: Finding) => void;
}

export interface FilePlace {
  readonly file: string;
  readonly line: number;
}

/** A finding that may be about two places. Its message names the other too. */
export interface RelatedFinding extends Finding {
  readonly related?: FilePlace;
}

export function finding(rule: RuleName, line: number | undefined, message: string, severity?: Severity): Finding {
  return { severity: severity ?? rules[rule].severity, reason: rule, message, line };
}

/** A source ConfigMap as an input. Its id is `namespace/name`, and its lines count in its tuning text. */
export function inputOf(envelope: Envelope, tuning: TuningReading): ReadInput {
  const { namespace, name, pool, cluster, ignore, isGenerated, findings } = envelope;
  return {
    id: `${namespace}/${name}`,
    name,
    namespace,
    cluster,
    ignore,
    isGenerated,
    pools: pool === undefined ? [] : [pool],
    manifests: tuning.state === 'read' ? tuning.manifests : [],
    findings: [...findings, ...tuning.findings],
  };
}

export function nameOfInput({ name, isFleetTuning }: Input): string {
  return isFleetTuning ? describeLayer(fleetLayer(name)) : name;
}

/** Each item under each of its keys, in order. */
export function indexBy<T>(items: Iterable<T>, keysOf: (item: T) => readonly string[]): Map<string, [T, ...T[]]> {
  const index = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    for (const key of new Set(keysOf(item))) {
      const earlier = index.get(key);
      if (earlier) earlier.push(item);
      else index.set(key, [item]);
    }
  }
  return index;
}
