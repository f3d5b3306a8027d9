import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Kind, World } from './world.js';

const harmless: Kind[] = ['sound', 'sound', 'sound', 'empty', 'agentless', 'broken-before', 'skipping', 'overridden'];
const harmful: Kind[] = ['fragile', 'crashing', 'mute', 'unreachable'];

const scenario = fc.record({
  kinds: fc.array(
    fc.oneof(
      { weight: 6, arbitrary: fc.constantFrom(...harmless) },
      { weight: 1, arbitrary: fc.constantFrom(...harmful) },
    ),
    { minLength: 1, maxLength: 9 },
  ),
  rollout: fc.record({
    waves: fc.array(fc.constantFrom<number | string>(1, 2, 4, '10%', '50%', '100%'), { minLength: 1, maxLength: 3 }),
    soak: fc.constantFrom('0s', '30s'),
    maxFailedClusters: fc.nat(2),
    onFailure: fc.constantFrom('Rollback', 'Pause'),
  }),
});

/** Any one thing that can happen next. No time passes, except while the controller is down. */
const moves = fc.array(
  fc.tuple(fc.constantFrom('decide', 'decide', 'write', 'write', 'report', 'restart', 'round'), fc.nat(8)),
  { maxLength: 150, size: 'max' },
);

function play(world: World, [move, index]: [string, number]): void {
  const cluster = world.clusters[index % world.clusters.length]!;
  if (move === 'decide') world.decide();
  if (move === 'write') world.write(cluster);
  if (move === 'report') cluster.report();
  if (move === 'restart') world.restart(index * 300_000);
  if (move === 'round') world.round();
}

const options = { seed: 7, numRuns: 300 };

test('it never goes past a failed wave, nor finishes over more trouble than it may', () => {
  fc.assert(
    fc.property(scenario, moves, ({ kinds, rollout }, history) => {
      const world = new World(kinds).set('1', rollout);
      let givenAtFailure: number | undefined;
      const check = () => {
        if (world.conditions.includes('Stalled')) givenAtFailure ??= world.given.length;
        expect(world.given.length).toBe(givenAtFailure ?? world.given.length);
        // Those that could pass or fail it, and have not been left behind, never outnumber the wave.
        const { progress, summary } = world.status;
        const judged = world.clusters.filter(
          ({ key, kind, holding }) =>
            holding?.trial && ['sound', ...harmful].includes(kind) && !progress?.passedOver?.includes(key),
        );
        const hurt = judged.filter(({ kind }) => kind !== 'sound');
        if (world.phase === 'Progressing')
          expect(judged.length).toBeLessThanOrEqual(summary?.waves[(progress?.wave ?? 0) - 1] ?? 0);
        if (world.conditions.includes('Soaking')) expect(hurt).toEqual([]);
      };
      for (const move of history) {
        play(world, move);
        check();
      }
      world.finish();
      check();
      const troubled = kinds.filter((kind) => harmful.includes(kind)).length;
      if (troubled > rollout.maxFailedClusters) expect(world.conditions).toContain('Stalled=True');
      if (troubled === 0) expect(world.values).toEqual(kinds.map(() => '1'));
      if (world.phase === 'RolledBack') expect(world.values).toEqual(kinds.map(() => undefined));
    }),
    options,
  );
});

test('restarts at any steps lead to the same end', () => {
  fc.assert(
    fc.property(scenario, moves, ({ kinds, rollout }, history) => {
      const calm = new World(kinds).set('1', rollout).finish();
      const shaken = new World(kinds).set('1', rollout);
      for (const move of history) play(shaken, move);
      shaken.finish();
      expect([shaken.conditions, shaken.status.lastGood]).toEqual([calm.conditions, calm.status.lastGood]);
      // A halted wave stops wherever it had got to.
      if (calm.phase !== 'Halted') expect(shaken.values).toEqual(calm.values);
    }),
    options,
  );
});
