import type { ValueType } from '../value-type.js';

/** What a pod makes of the node's value. */
export type PodView =
  /** The kernel has one value for the node and its pods. */
  | 'shared'
  /** A new pod starts with a copy of the node's value. */
  | 'copied'
  /** Pods have their own, but the node's is the one that is meant: it governs the node's links or routing. */
  | 'node'
  /** A new pod's network namespace starts with the kernel's default. */
  | 'ownNetwork'
  /** A new pod's IPC namespace starts with the kernel's default. */
  | 'ownIpc';

export interface Removal {
  /** The first upstream kernel without the key. */
  readonly since: string;
  readonly advice: string;
}

/** Keys of one directory that differ only in type. */
export interface Group {
  /** A `*` stands for an interface. */
  readonly prefix: string;
  readonly pods: PodView;
  /** The module that makes the keys, where distributions do not build it in. */
  readonly module?: string;
  readonly removed?: Removal;
  /** Each type with its keys' last components, separated by white space. */
  readonly keys: readonly (readonly [ValueType, string])[];
}
