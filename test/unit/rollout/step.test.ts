import { describe, expect, test } from 'vitest';
import { generate, holdingsBehind } from '../../../src/rollout/generate.js';
import { layersOf } from '../../../src/rollout/ledger.js';
import { KEY, type Kind, type Mishap, SimCluster, World } from './world.js';

const sound = (count: number): Kind[] => Array.from({ length: count }, () => 'sound');
const none = undefined;
const leftBehind = 'Ready=True/RolledOut Stalled=True/ClustersLeftBehind';
const rolledBack = 'Ready=False/RolledBack Stalled=True/RolledBack';
const message = (world: World) => world.status.conditions?.[0]?.message;

describe('waves', () => {
  test('are cumulative, in order of name, and each soaks before the next', () => {
    const world = new World(sound(6)).set('10');
    const inOrder = world.clusters.map(({ key }) => key);
    world.clusters.reverse();
    for (const size of [1, 3, 6]) {
      world.until(() => world.given.length >= size && world.conditions.includes('Soaking'));
      const soakedAtMs = Date.parse(world.status.progress?.soakingSince ?? '') + 60_000;
      world.until(() => world.nowMs >= soakedAtMs);
      expect([world.given.toSorted(), world.phase]).toEqual([inOrder.slice(0, size), 'Progressing']);
    }
    expect(world.finish().conditions).toBe('Ready=True/RolledOut');
    expect(world.clusters.map(({ holding }) => holding?.trial)).toEqual(sound(6).map(() => none));
  });

  test('end with the whole fleet, and one that adds no cluster is skipped', () => {
    const world = new World(sound(3)).set('10', { waves: [1, '10%'] });
    world.until(() => world.status.progress?.wave !== undefined && world.status.progress.wave > 1);
    expect([world.status.progress?.wave, world.status.summary?.waves]).toEqual([3, [1, 1, 3]]);
    expect(world.finish().values).toEqual(['10', '10', '10']);
  });

  test.each<Kind>(['empty', 'agentless', 'broken-before', 'overridden'])(
    'a cluster that is %s could prove nothing, so it comes last',
    (kind) => {
      const world = new World([kind, ...sound(3)]).set('10').finish();
      expect(world.given).toEqual(['ns/c0001', 'ns/c0002', 'ns/c0000', 'ns/c0003']);
      expect(world.status.summary?.notable).toMatchObject([{ cluster: 'ns/c0000', standing: 'Unproven' }]);
      expect(world.conditions).toContain(kind === 'overridden' ? 'Stalled=True/NotInForce' : 'Ready=True/RolledOut');
    },
  );

  test.each<[Kind, string]>([
    ['empty', 'not proven'],
    ['broken-before', 'not proven'],
    ['skipping', 'not proven'],
    ['overridden', 'not in force'],
    ['broken-telling', 'every wave passed'],
  ])('fill and soak as always where every cluster is %s', (kind, outcome) => {
    const sizesOverTime = (world: World): number[] => {
      const sizes: number[] = [];
      world.set('10').until(() => sizes.push(world.given.length) > 0 && world.phase === 'Complete');
      return sizes;
    };
    const world = new World(sound(4).map(() => kind));
    expect(sizesOverTime(world)).toEqual(sizesOverTime(new World(sound(4))));
    expect(message(world.finish())).toContain(outcome);
  });

  test('a node on which one of two changed keys is overridden is no test of the revision', () => {
    const world = new World(['overridden', ...sound(2)])
      .set('10')
      .edit({ sysctls: { [KEY]: '10', 'vm.max_map_count': '262144' } });
    world.until(() => world.conditions.includes('Soaking'));
    expect(world.values).toEqual([none, '10', none]);
  });

  test('with no node anywhere it finishes and says so, but with only silent nodes it waits for one', () => {
    expect(message(new World(['empty']).set('10').finish())).toContain('not proven');
    const world = new World(['agentless']).set('10').finish();
    expect([world.conditions, world.values]).toEqual(['Ready=False/Unproven Reconciling=True/Unproven', ['10']]);
    world.clusters[0]!.kind = 'sound';
    expect(world.finish().conditions).toBe('Ready=True/RolledOut');
  });
});

describe('failure', () => {
  test('a cluster whose ledger cannot be written is silent, and once passed over does not keep the rest from Ready', () => {
    const world = new World(['blocked', 'sound']).set('10').finish();
    expect(world.conditions).toBe(rolledBack);
    expect(message(world)).toContain('ns/c0000: silent for 5m, because its quota is spent');
    world.set('10', { maxFailedClusters: 1 }).finish();
    expect([world.conditions, world.values]).toEqual([leftBehind, [none, '10']]);
    expect(message(world)).toContain('1 cannot be given it (ns/c0000: its quota is spent)');
  });

  test.each<[Kind, string]>([
    ['fragile', 'is Degraded'],
    ['broken-fragile', `is Degraded by ${KEY}`],
    ['crashing', 'is not Ready'],
    ['flapping', 'silent on and off for 5m'],
    ['mute', 'silent for 5m'],
    ['unreachable', 'cannot be reached'],
  ])('a cluster that is %s stops the rollout, which returns to nothing', (kind, cause) => {
    const world = new World(['sound', kind, ...sound(2)]).set('1').finish();
    expect([world.conditions, message(world)]).toEqual([
      rolledBack,
      expect.stringMatching(`wave 2 failed: ns/c0001: .*${cause}`),
    ]);
    expect(world.values).toEqual([none, none, none, none]);
    expect(world.given).not.toContain('ns/c0002');
  });

  test('a cluster that was next in line is not said to be getting the revision', () => {
    const { status } = new World(['fragile', ...sound(2)]).set('1').finish();
    expect(status.summary?.notable).toMatchObject([{ cluster: 'ns/c0000', standing: 'Failed' }]);
  });

  test('returns to the last good revision, and is tried again only when the spec changes', () => {
    const world = new World(['fragile', 'sound']).set('10').finish().set('1').finish();
    const tries = world.given.length;
    world.restart(3_600_000);
    world.edit({ paused: true }).finish().edit({ paused: false }).finish();
    expect([world.conditions, world.values, world.given.length]).toEqual([rolledBack, ['10', '10'], tries]);

    world.clusters[0]!.kind = 'sound';
    expect(world.edit({ resumeCount: 1 }).finish().values).toEqual(['1', '1']);
    expect(world.status.previous?.sysctls).toEqual({ [KEY]: '10' });
  });

  test('under Pause the clusters keep it, until the spec goes back', () => {
    const world = new World(['fragile', 'sound']).set('10').finish().set('1', { onFailure: 'Pause' }).finish();
    expect([world.conditions, world.values]).toEqual(['Ready=False/Halted Stalled=True/Halted', ['1', '10']]);
    expect([world.set('10').finish().conditions, world.values]).toEqual(['Ready=True/RolledOut', ['10', '10']]);
  });

  test('a node that a halted revision degraded still judges the next one', () => {
    const halted = () => new World(['fragile']).set('1', { onFailure: 'Pause' }).finish();
    const stillBad = halted().edit({ sysctls: { [KEY]: '1', 'vm.max_map_count': '262144' } });
    expect(stillBad.finish().conditions).toBe('Ready=False/Halted Stalled=True/Halted');
    expect(message(halted().set('10').finish())).toBe('every wave passed');
  });

  test('a cluster that cannot be rolled back is named, and does not hold up the next revision', () => {
    const world = new World(['fragile', 'sound']).set('1');
    world.until(() => world.given.length === 1);
    world.clusters[0]!.kind = 'blocked';
    world.clusters[0]!.report = () => {};
    world.clusters[0]!.reported = undefined;
    world.until(() => world.phase === 'RollingBack').round();
    expect([world.phase, message(world)]).toEqual([
      'RollingBack',
      expect.stringContaining('1 cannot be rolled back (ns/c0000: its quota is spent)'),
    ]);
    expect(world.set('10', { maxFailedClusters: 1 }).finish().values).toEqual(['1', '10']);
  });

  test('a canary that fails late fails a later wave', () => {
    const world = new World(sound(4)).set('1');
    world.until(() => world.status.progress?.wave === 2);
    world.clusters[0]!.kind = 'crashing';
    expect(world.finish().conditions).toBe(rolledBack);
  });

  test.each<Kind>(['unreachable', 'mute'])('is Degraded until a cluster that was %s has caught up', (kind) => {
    const world = new World([kind, 'sound']).set('10', { maxFailedClusters: 1 });
    expect(world.finish().conditions).toBe(leftBehind);
    world.clusters[0]!.kind = 'sound';
    expect(world.finish().conditions).toBe('Ready=True/RolledOut');
  });

  test('a tolerated cluster is replaced in its wave, and one too many fails it', () => {
    const world = new World(['unreachable', 'fragile', ...sound(4)]).set('1', { maxFailedClusters: 2 });
    world.until(() => world.conditions.includes('Soaking'));
    expect(world.given).toEqual(['ns/c0001', 'ns/c0002']);
    expect(message(world.finish())).toContain('2 passed over');
    expect(new World(['unreachable', 'fragile', 'sound']).set('1', { maxFailedClusters: 1 }).finish().conditions).toBe(
      rolledBack,
    );
    expect(new World(['fragile']).set('1', { maxFailedClusters: 1 }).finish().conditions).toBe(rolledBack);
  });

  test('an invalid spec changes nothing', () => {
    const world = new World(sound(2)).set('10').finish().set('10\n[script]').finish();
    expect([world.conditions, world.values]).toEqual([
      'Ready=False/InvalidSpec Stalled=True/InvalidSpec',
      ['10', '10'],
    ]);
  });
});

describe('what the revision did not do', () => {
  const soaking = (rollout = {}) => {
    const world = new World(sound(2)).set('10', rollout);
    return world.until(() => world.conditions.includes('Soaking'));
  };

  test.each<Mishap>(['typo', 'scope-typo', 'edit', 'drain', 'scale-down'])(
    'a %s neither fails a soak nor starts it again',
    (mishap) => {
      const world = soaking();
      world.clusters[0]!.mishap = mishap;
      expect([world.finish().conditions, world.nowMs]).toEqual(['Ready=True/RolledOut', soaking().finish().nowMs]);
    },
  );

  test('a scope that is edited more often than the soak lasts does not prolong it', () => {
    const world = soaking({ soak: '10m' });
    const endsMs = world.nowMs + 660_000;
    while (world.status.progress?.wave === 1 && world.nowMs < endsMs) {
      world.clusters[0]!.reported = undefined;
      for (let round = 0; round < 4; round++) world.round();
    }
    expect(world.status.progress?.wave).toBeGreaterThan(1);
  });

  test('a cordon does not excuse a node that the revision degrades', () => {
    const world = new World(['fragile', 'sound']);
    world.clusters[0]!.mishap = 'cordon';
    expect([world.set('1').finish().phase, world.given]).toEqual(['RolledBack', ['ns/c0000']]);
  });

  test('a cluster may drop out of a long soak twice, and have its other layers changed at any time', () => {
    const world = soaking({ soak: '10m' });
    const canary = world.clusters[0]!;
    for (const event of ['outage', 'scope', 'scope', 'outage', 'scope']) {
      if (event === 'outage') canary.kind = 'unreachable';
      else canary.reported = undefined;
      world.round();
      world.decide();
      canary.kind = 'sound';
      const laterMs = world.nowMs + 360_000;
      world.until(() => world.nowMs >= laterMs);
    }
    expect(message(world.finish())).toBe('every wave passed');
  });
});

describe('a cluster that the revision harmed', () => {
  const tolerant = { maxFailedClusters: 1 };
  const harmed = () => new World(['fragile', 'sound']).set('10').finish().set('1', tolerant);

  test('is rolled back at once, and does not get it when the rest have passed', () => {
    const world = harmed();
    world.until(() => world.conditions.includes('Soaking'));
    expect(world.values).toEqual(['10', '1']);
    expect([world.finish().conditions, world.values]).toEqual([leftBehind, ['10', '1']]);
    expect(message(world)).toContain('it is kept from ns/c0000, which it harmed');
  });

  test('does not get it from a change of pace, a rollback or an undo', () => {
    const world = harmed();
    world.until(() => world.conditions.includes('Soaking'));
    const tries = world.given.length;
    world.set('1', { ...tolerant, soak: '0s' }).finish();
    expect(world.given).toHaveLength(tries);

    world.clusters[1]!.kind = 'unreachable';
    expect([world.set('20').finish().conditions, world.values]).toEqual([rolledBack, ['10', '1']]);
    expect([world.set('1').finish().conditions, world.values]).toEqual([leftBehind, ['10', '1']]);
  });

  test('is tried again on a resume, and by the next revision', () => {
    const world = harmed().finish();
    expect([world.edit({ resumeCount: 1 }).finish().conditions, world.values]).toEqual([rolledBack, ['10', '1']]);
    world.clusters[0]!.kind = 'sound';
    expect([message(world.edit({ resumeCount: 2 }).finish()), world.values]).toEqual(['every wave passed', ['1', '1']]);
    expect(world.status.previous?.sysctls).toEqual({ [KEY]: '10' });
    expect(harmed().finish().set('20').finish().values).toEqual(['20', '20']);
  });

  test('may have been passed over for its silence first', () => {
    const world = new World(['mute', 'sound']).set('1', tolerant);
    world.until(() => world.conditions.includes('Soaking'));
    world.clusters[0]!.kind = 'crashing';
    expect(world.finish().values).toEqual([none, '1']);
  });
});

test('a pool that no cluster has is named, with the nearest', () => {
  const world = new World(sound(2)).set('10').edit({ nodePools: ['wrokers', 'workers'] });
  const warning = 'warning: no selected cluster has a node in the pool "wrokers"; did you mean "workers"?';
  expect(message(world.until(() => world.conditions.includes('Soaking')))).toContain(warning);
  expect(message(world.finish())).toBe(`every wave passed; ${warning}`);
  expect(
    message(
      new World(['unreachable'])
        .set('10')
        .edit({ nodePools: ['db'] })
        .finish(),
    ),
  ).not.toContain('warning');
});

describe('changes under way', () => {
  test('an edit starts again from the first wave, and its failure undoes both revisions', () => {
    const world = new World(['fragile', ...sound(3)]).set('10').finish().set('20');
    world.until(() => world.values[1] === '20');
    world.set('1').until(() => world.values[0] === '1');
    expect(world.values).toEqual(['1', '20', '10', '10']);
    expect(world.finish().values).toEqual(['10', '10', '10', '10']);
  });

  test('a pause gives nothing and times nothing out', () => {
    const world = new World(sound(2)).set('10');
    world
      .until(() => world.given.length === 1)
      .edit({ paused: true })
      .finish();
    world.nowMs += 86_400_000;
    expect([world.finish().conditions, world.values]).toEqual(['Ready=False/Paused', ['10', none]]);
    expect(world.edit({ paused: false }).finish().values).toEqual(['10', '10']);
  });

  test('a cluster that joins gets the last good revision', () => {
    const world = new World(sound(4)).set('10').finish().set('20');
    world.until(() => world.conditions.includes('Soaking'));
    const joiner = new SimCluster('ns/a', 'sound');
    world.clusters.push(joiner);
    world.round();
    expect(joiner.value).toBe('10');
    expect(world.finish().values).toEqual(['20', '20', '20', '20', '20']);
  });

  test('a narrower selector removes the keys in waves', () => {
    const world = new World(sound(3)).set('10').finish();
    world.clusters[0]!.labels = { env: 'prod' };
    world.edit({ clusterSelector: { matchLabels: { env: 'prod' } } }).until(() => world.conditions.includes('Soaking'));
    expect(world.values).toEqual(['10', none, '10']);
    expect(world.finish().values).toEqual(['10', none, none]);
  });

  test('a FleetTuning that is made again rolls back to what its namesake left', () => {
    const world = new World(['fragile', 'sound']).set('10').finish();
    Object.assign(world, { uid: 'second', status: {} });
    expect([world.set('1').finish().conditions, world.values]).toEqual([rolledBack, ['10', '10']]);
  });

  test('keys whose ledger is lost in a first rollout are still rolled back, unless they are orphans', () => {
    const loseLedger = ({ clusters: [first] }: World) => {
      first!.holding = holdingsBehind(generate(layersOf({ baseline: first!.holding! }))).baseline;
    };
    const fresh = new World(['fragile', 'sound']).set('1');
    loseLedger(fresh.until(() => fresh.values[0] === '1'));
    // The generator hears of the loss first.
    fresh.write(fresh.clusters[0]!);
    expect([fresh.finish().conditions, fresh.values]).toEqual([rolledBack, [none, none]]);

    const heir = new World(['fragile', 'sound']).set('10').finish();
    Object.assign(heir, { uid: 'second', status: {} });
    heir.set('1').decide();
    loseLedger(heir);
    expect([heir.finish().conditions, heir.values]).toEqual([rolledBack, ['10', '10']]);
  });

  test('what its namesake never proved is still on trial', () => {
    const world = new World(['fragile', 'sound']).set('10').finish().set('1', { onFailure: 'Pause' }).finish();
    Object.assign(world, { uid: 'second', status: {} });
    expect([world.set('1').finish().conditions, world.values]).toEqual([rolledBack, ['10', '10']]);
  });

  test('it is not Ready until the ledgers have the revision as good, so that it may then be deleted', () => {
    const world = new World(sound(1)).set('10');
    world.until(() => world.phase === 'Complete');
    expect(world.conditions).toBe('Ready=False/Converging Reconciling=True/Converging');
    expect(world.finish().conditions).toBe('Ready=True/RolledOut');
  });
});

test('the status of 1,000 clusters stays small', () => {
  const world = new World(Array.from({ length: 1000 }, (_, index) => (index % 2 ? 'sound' : 'empty'))).set('10');
  expect(JSON.stringify(world.finish().status).length).toBeLessThan(3000);
});
