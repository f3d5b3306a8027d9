import { allPools } from '../api/names.js';
import type { LayeredKey } from '../layers/stack.js';
import type { Verdict } from './judge.js';
import type { ProfileRecord } from './records.js';

/** The layers that one pool's nodes are meant to have. */
export interface PoolLayers {
  /** Whose generated source they are in: the pool's, or `ALL`'s. */
  readonly owner: string;
  readonly keys: readonly LayeredKey[];
  /** The keys that the Node Tuning Operator leaves out of effect where this profile wins. */
  readonly idleUnder: (profile: string) => readonly string[];
}

/** Keys of the layers that are not in effect on a node, through no fault of its own. */
export interface Idleness {
  /** `unknownPool` and `outranked` happen only under the Node Tuning Operator. */
  readonly cause: 'skipped' | 'deferred' | 'dryRun' | 'unknownPool' | 'outranked';
  readonly keys: readonly string[];
}

/** The Profile must be about these layers. Whatever it says, only their keys are returned. */
export function idlenessOf(layers: PoolLayers, { evidence, selected }: ProfileRecord, verdict: Verdict): Idleness {
  const all = layers.keys.map(({ key }) => key);
  const isDeferred = verdict.state === 'awaitingReboot';
  if (evidence.by === 'agent') {
    const reported = new Set(evidence.idle);
    const cause = evidence.dryRun ? 'dryRun' : isDeferred ? 'deferred' : 'skipped';
    return { cause, keys: all.filter((key) => reported.has(key)) };
  }
  if (layers.owner === allPools) return { cause: 'unknownPool', keys: all };
  return isDeferred ? { cause: 'deferred', keys: all } : { cause: 'outranked', keys: layers.idleUnder(selected) };
}
