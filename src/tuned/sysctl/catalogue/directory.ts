import type { ValueType } from './value-type.js';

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

export interface Sysctl {
  /** The key, with `*` for an interface. */
  readonly pattern: string;
  readonly directory: string;
  readonly leaf: string;
  readonly type: ValueType;
  readonly pods: PodView;
  /** Before this kernel, pods shared the node's value. */
  readonly ownSince?: string;
  /** The module that makes the key, where distributions do not build it in. */
  readonly module?: string;
  /** `since` is the first upstream kernel without the key. */
  readonly removed?: { readonly since: string; readonly advice: string };
}

/** Keys of one directory that differ only in type. A row has a type, and the last components of its keys. */
export function keysIn(
  directory: string,
  { pods, ownSince, module, removed }: Pick<Sysctl, 'pods' | 'ownSince' | 'module' | 'removed'>,
  rows: readonly (readonly [ValueType, string])[],
): Sysctl[] {
  return rows.flatMap(([type, leaves]) =>
    leaves
      .split(/\s+/)
      .map((leaf) => ({ pattern: `${directory}.${leaf}`, directory, leaf, type, pods, ownSince, module, removed })),
  );
}
