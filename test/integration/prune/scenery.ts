import { expect } from 'vitest';
import { type Fleet, holds, NET, newFleet, reasonsIn, until } from '../../support/fleet.js';
import { type Pair, tunebridge } from '../../support/index.js';

export type Targets = Readonly<Record<string, Pair>>;

export function prune(fleet: Fleet, verb: 'approve' | 'saved', ...flags: string[]) {
  return tunebridge(['prune', verb, ...fleet.flags(), ...flags]);
}

/** Clusters named a, b, c and so on, in the shards x and y by turns, and one source for all of them. */
export async function fleetOf(size: number): Promise<{ fleet: Fleet; targets: Targets }> {
  const fleet = await newFleet();
  const register = async (name: string, index: number) =>
    [name, await fleet.register(name, { labels: { shard: index % 2 ? 'y' : 'x' } })] as const;
  const targets = Object.fromEntries(await Promise.all('abcdefgh'.slice(0, size).split('').map(register)));
  await fleet.edit(1);
  return { fleet, targets };
}

export async function allHold(fleet: Fleet, targets: Targets, value = '1'): Promise<void> {
  await Promise.all(Object.values(targets).map((target) => holds(target, { [NET]: value })));
  await Promise.all(Object.keys(targets).map((name) => fleet.reaches(name, 'Synced')));
}

/** Waits until just so many clusters have lost their tuning and all the others report a hold. Gives those. */
export function heldAfter(
  fleet: Fleet,
  targets: Targets,
  lost: number,
  isTuned = async (target: Pair) => (await target.values())[NET] !== undefined,
): Promise<string[]> {
  return until(async () => {
    const [held, tuned]: [string[], string[]] = [[], []];
    for (const [name, target] of Object.entries(targets)) {
      if (reasonsIn((await fleet.status(name)) ?? { problems: [] }).includes('PruneHeld')) held.push(name);
      if (await isTuned(target)) tuned.push(name);
    }
    expect(held).toEqual(tuned);
    expect(held).toHaveLength(Object.keys(targets).length - lost);
    return held;
  });
}
