import type { FleetTuningSpec } from '../../api/fleet-tuning.js';
import type { Finding } from '../../api/problem.js';
import type { StringMap } from '../../api/tuned.js';
import type { ConfigMapFields } from '../../source/source.js';
import type { Node } from '../../text/yaml/tree.js';
import type { Layer } from '../../tuned/layers/stack.js';
import type { ReadInput } from '../model.js';

/**
 * `source`: a labelled ConfigMap. `admin`: an unlabelled one with the key `tuning`. `stray`: one that was meant
 * as either, and is neither. `tuneds`: a file's bare Tuneds of one pool. `builtin`: the cluster's own `default`
 * or `rendered`. `scope`, `fleettuning`: one layer. `profile`: a bare tuned.conf. `sysctls`: a sysctl.d file.
 * `file`: only findings about the file itself.
 */
export type Role =
  'source' | 'admin' | 'stray' | 'tuneds' | 'builtin' | 'scope' | 'fleettuning' | 'profile' | 'sysctls' | 'file';

export interface FiledObject {
  readonly object: Node;
  /** What the parser said about its lines. */
  readonly findings: readonly Finding[];
}

export interface FileInput extends ReadInput {
  readonly file: string;
  readonly role: Role;
  /** The file's line for a line of a finding or a manifest. For none, that of the field that `rule` is about, or the input's own. */
  readonly fileLineOf: (line: number | undefined, rule?: string) => number;
  /**
   * What a scope or FleetTuning sets, unless it has errors or does not select the cluster that is meant.
   * Its lines count as those of findings do.
   */
  readonly layer?: Layer & { readonly keyLines: ReadonlyMap<string, number> };
  /** A ConfigMap as it is written, but for its namespace, which is the input's. */
  readonly configMap?: ConfigMapFields;
  /** A FleetTuning's spec, unless it has errors. */
  readonly fleetSpec?: FleetTuningSpec;
  /** Only an unlabelled ConfigMap has this: its findings if a NodePool turns out to list it. */
  readonly ifListed?: readonly Finding[];
  /** The text on a line of the file. */
  readonly textOn: (fileLine: number) => string | undefined;
  /** A later file has the same ConfigMap, and takes this one's place in the `pools` that it had. */
  readonly replaced?: { readonly by: string; readonly pools: readonly string[] };
}

/** An input before it has met the other files. Its namespace is empty if it names none. */
export type UnfiledInput = Omit<FileInput, 'id' | 'file' | 'textOn'>;

interface ListedName {
  readonly name: string;
  readonly line: number;
}

/** A HyperShift NodePool. */
export interface FiledNodePool {
  readonly namespace: string;
  readonly name: string;
  readonly cluster: string;
  /** Its `spec.tuningConfig`. */
  readonly configMaps: readonly ListedName[];
  /** Its `spec.config`. */
  readonly machineConfigs: readonly ListedName[];
  /** Holds its findings, and counts only if there are any. */
  readonly input: FileInput;
}

/** Its namespace is empty if it names none. */
export interface OtherObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly labels: StringMap;
  readonly annotations: StringMap;
}

export interface FileContents {
  readonly inputs: readonly FileInput[];
  readonly nodePools: readonly FiledNodePool[];
  /** Its objects of kinds that hold no tuning. They are parsed only if asked for. */
  readonly othersOf: (kinds: readonly string[]) => readonly OtherObject[];
}

/** Whether its Tuneds are meant for a pool. */
export function holdsTuning({ role }: Pick<FileInput, 'role'>): boolean {
  return role === 'source' || role === 'admin' || role === 'tuneds';
}

export function holdsLayer({ role }: Pick<FileInput, 'role'>): boolean {
  return role === 'scope' || role === 'fleettuning';
}

/** An input whose lines are the file's own. */
export function inputAt(role: Role, name: string, ownLine: number, findings: readonly Finding[]): UnfiledInput {
  return { role, name, namespace: '', pools: [], manifests: [], findings, fileLineOf: (line) => line ?? ownLine };
}
