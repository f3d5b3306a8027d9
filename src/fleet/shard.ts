import { createHash } from 'node:crypto';

/** One of `count` shards, from 0. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

/**
 * The shard of a cluster's `namespace/name`, by Lamping and Veach's jump consistent hash. With one more shard, a cluster
 * either stays or moves to the new one. Releases that run side by side must agree on this, so it can never change.
 */
export function shardOf(clusterKey: string, count: number): number {
  let state = createHash('sha256').update(clusterKey).digest().readBigUInt64BE();
  let shard = 0;
  for (let next = 0; next < count; ) {
    shard = next;
    state = BigInt.asUintN(64, state * 2862933555777941757n + 1n);
    next = Math.floor(((shard + 1) * 2 ** 31) / (Number(state >> 33n) + 1));
  }
  return shard;
}
