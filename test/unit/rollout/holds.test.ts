import { describe, expect, test } from 'vitest';
import { fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import { planOf } from '../../../src/rollout/plan.js';
import { closedUntilMs, readWindow } from '../../../src/rollout/windows.js';
import { type Kind, SimCluster, World } from './world.js';

const stage = (name: string, more: object = {}) => ({ name, clusterSelector: { matchLabels: { env: name } }, ...more });
const stages = [stage('dev'), stage('prod', { approval: 'Manual' })];
const checks = [{ name: 'latency', query: 'p99{cluster="$cluster"} > 1' }];
/** The world starts at midnight. */
const windows = [{ schedule: '0 1 * * *', duration: '2m' }];
const none = undefined;

function worldOf(envs: string[], kinds: Kind[] = []): World {
  const world = new World(envs.map((_, index) => kinds[index] ?? 'sound'));
  for (const [index, env] of envs.entries()) world.clusters[index]!.labels = { env };
  return world;
}

function join(world: World, env: string, kind: Kind = 'sound'): World {
  world.clusters.push(Object.assign(new SimCluster(`ns/${env}`, kind), { labels: { env } }));
  return world;
}

function untilReason(world: World, reason: string): World {
  return world.until(() => world.conditions.includes(reason));
}

describe('stages', () => {
  test('go in their order and not by name, and clusters in none go last', () => {
    const world = worldOf(['other', 'prod', 'dev', 'dev']).set('10', { stages: [stage('dev'), stage('prod')] });
    expect(world.finish().given).toEqual(['ns/c0002', 'ns/c0003', 'ns/c0001', 'ns/c0000']);
  });

  test('a cluster is in the first that matches', () => {
    const any = { name: 'any', clusterSelector: { matchExpressions: [{ key: 'env', operator: 'Exists' }] } };
    const world = worldOf(['dev', 'prod']).set('10', { stages: [stage('prod'), any] });
    expect(world.finish().given).toEqual(['ns/c0001', 'ns/c0000']);
  });

  test('each has its own waves and soak', () => {
    const own = [stage('dev', { waves: ['100%'], soak: '1h' }), stage('prod')];
    const world = untilReason(worldOf(['dev', 'dev', 'prod', 'prod']).set('10', { stages: own }), 'Soaking').rounds(
      350,
    );
    expect(world.values).toEqual(['10', '10', none, none]);
    expect(world.status.summary?.stages).toEqual([
      { name: 'dev', clusters: 2, updated: 2, waves: [2] },
      { name: 'prod', clusters: 2, updated: 0, waves: [1, 1, 2] },
      { clusters: 0, updated: 0, waves: [0, 0, 0] },
    ]);
    expect(world.rounds(15).values).toEqual(['10', '10', '10', none]);
  });

  test('a failure in a later one rolls the earlier ones back', () => {
    const world = worldOf(['dev', 'prod'], ['sound', 'fragile']).set('1', { stages: [stage('dev'), stage('prod')] });
    expect(world.finish().values).toEqual([none, none]);
    expect(world.message).toContain('wave 1 in stage prod failed: ns/c0001');
  });

  test('one whose clusters were all passed over lets nothing through', () => {
    const three = [stage('dev'), stage('staging'), stage('prod')];
    const world = worldOf(['dev', 'staging', 'prod'], ['sound', 'unreachable']);
    expect(world.set('10', { stages: three, maxFailedClusters: 1 }).finish().phase).toBe('RolledBack');
    expect(world.given).toEqual(['ns/c0000']);
    expect(world.message).toContain('no cluster in stage staging passed');
  });

  test('one that was skipped for want of clusters still goes before a stage that has not begun', () => {
    const world = untilReason(worldOf([]).set('1', { stages }), 'AwaitingApproval');
    join(join(world, 'prod'), 'dev', 'fragile').approve('prod');
    expect([world.finish().phase, world.given]).toEqual(['RolledBack', ['ns/dev']]);
  });

  test('one that has begun is not given up for a newcomer to an earlier one', () => {
    const world = untilReason(
      worldOf(['prod', 'prod']).set('10', { stages: [stage('dev'), stage('prod')] }),
      'Soaking',
    );
    expect(join(world, 'dev').finish().given).toEqual(['ns/c0000', 'ns/c0001']);
    expect(world.values).toEqual(['10', '10', '10']);
  });
});

describe('a FleetTuning that comes before its clusters', () => {
  test.for([{ stages: [stage('dev'), stage('prod')] }, { checks }, { windows }])('waits for one, with %j', (pace) => {
    const world = worldOf([]).set('1', pace).rounds(100);
    expect(world.conditions).toContain('Reconciling=True/NoClusters');
    join(join(world, 'prod'), 'dev', 'fragile');
    expect([world.finish().phase, world.given]).toEqual(['RolledBack', ['ns/dev']]);
  });

  test('does not count that wait against the first one', () => {
    const world = worldOf([])
      .set('10', { stages: [stage('dev')] })
      .rounds(100);
    expect(join(world, 'dev', 'unreachable').rounds(5).phase).toBe('Progressing');
  });

  test('is Ready with none of those, with nothing to set, or once it is approved', () => {
    expect(worldOf([]).set('10').finish().phase).toBe('Complete');
    expect(worldOf([]).edit({ rollout: { checks } }).finish().phase).toBe('Complete');
    expect(worldOf([]).set('10', { stages }).rounds(3).approve('prod').finish().phase).toBe('Complete');
  });
});

describe('a Manual stage', () => {
  const awaiting = (world: World) => untilReason(world, 'AwaitingApproval');

  test('waits for as long as it takes, whoever falls silent meanwhile', () => {
    const world = awaiting(worldOf(['dev', 'prod']).set('10', { stages }));
    world.clusters[0]!.kind = 'unreachable';
    expect(world.rounds(100).values).toEqual(['10', none]);
    expect(world.message).toBe(
      'wave 1 of 3 in stage prod waits for approval; run "tunebridge rollout approve baseline --stage prod"',
    );
    world.clusters[0]!.kind = 'sound';
    expect(world.approve('prod', 'release-manager').finish().values).toEqual(['10', '10']);
    expect(world.status.history?.[0]?.approvals).toEqual([{ stage: 'prod', by: 'release-manager' }]);
  });

  test('does not hide harm to an earlier stage', () => {
    const world = awaiting(worldOf(['dev', 'prod']).set('1', { stages }));
    world.clusters[0]!.kind = 'crashing';
    expect(world.finish().phase).toBe('RolledBack');
  });

  test('is approved for one turn of one revision', () => {
    const world = worldOf(['dev', 'prod']).set('10', { stages }).rounds(1).approve('prod');
    expect(awaiting(world.set('20', { stages }).rounds(1)).values).toEqual(['20', none]);
    expect(awaiting(world.set('10', { stages }).rounds(1)).values).toEqual(['10', none]);
    expect(world.approve('prod').set('10', { stages, soak: '0s' }).finish().values).toEqual(['10', '10']);
  });

  test('stops at the next wave if its approval is withdrawn', () => {
    const world = worldOf(['prod', 'prod']).set('10', { stages }).rounds(1).approve('prod');
    untilReason(world, 'Soaking').approvals = [];
    expect(awaiting(world).values).toEqual(['10', none]);
  });

  test('is waited for while it has no cluster, and not if the revision changes none of its clusters', () => {
    expect(awaiting(worldOf(['dev']).set('10', { stages })).message).toContain('a cluster that joins the stage');
    const world = worldOf(['dev', 'prod'])
      .set('10', { stages })
      .edit({ clusterSelector: { matchLabels: { env: 'dev' } } });
    expect(world.finish().values).toEqual(['10', none]);
  });

  test('that has no cluster does not soak once it is approved', () => {
    const slow = [stage('dev'), stage('prod', { approval: 'Manual', soak: '1h' })];
    expect(
      awaiting(worldOf(['dev']).set('10', { stages: slow }))
        .approve('prod')
        .rounds(4).phase,
    ).toBe('Complete');
  });

  test('that was passed for having nothing to do is waited for once it has', () => {
    const world = worldOf(['prod', 'other']).set('10', { stages });
    world.clusters[1]!.labels.tuned = 'yes';
    untilReason(world.edit({ clusterSelector: { matchLabels: { tuned: 'yes' } } }), 'Soaking');
    world.clusters[0]!.labels.tuned = 'yes';
    expect(awaiting(world).values).toEqual([none, '10']);
  });
});

describe('checks', () => {
  test('one that fires in a soak undoes the revision, whatever maxFailedClusters says, and is quoted', () => {
    const world = new World(['sound', 'slowed', 'sound'])
      .set('1', { checks, waves: [1, 2], maxFailedClusters: 2 })
      .finish();
    expect([world.phase, world.values, world.given]).toEqual([
      'RolledBack',
      [none, none, none],
      ['ns/c0000', 'ns/c0001'],
    ]);
    expect(world.message).toContain('wave 2 failed: ns/c0001: the check "latency" fired: p99{cluster="ns/c0001"} = 7');
    expect(world.status.summary?.notable).toMatchObject([{ cluster: 'ns/c0001', standing: 'Failed' }]);
  });

  test('are asked even where there is no soak', () => {
    expect(new World(['slowed']).set('1', { checks, soak: '0s' }).finish().phase).toBe('RolledBack');
  });

  test('one that fires before the wave holds all of it, and blames nothing', () => {
    const world = new World(['sound', 'sound']).set('10', { checks, waves: [2] });
    world.clusters[1]!.isAlarmed = true;
    expect(world.rounds(100).values).toEqual([none, none]);
    expect(world.conditions).toContain('Reconciling=True/CheckFiring');
    expect(world.message).toContain('the check "latency" already fires for ns/c0001: p99{cluster="ns/c0001"}');
    world.clusters[1]!.isAlarmed = false;
    expect(world.finish().values).toEqual(['10', '10']);
  });

  test('one that is added while it fires does not blame the clusters that have the revision', () => {
    const world = untilReason(new World(['sound']).set('10'), 'Soaking');
    world.clusters[0]!.isAlarmed = true;
    expect(world.set('10', { checks }).rounds(50).conditions).toContain('CheckFiring');
  });

  test.for([
    ['Progressing', [none, none]],
    ['Soaking', ['10', none]],
  ] as const)('that cannot be asked while %s hold the wave', ([reason, values]) => {
    const world = new World(['sound', 'sound']).set('10', { checks });
    if (reason === 'Soaking') untilReason(world, reason);
    world.isPrometheusDown = true;
    expect(world.rounds(100).values).toEqual(values);
    expect(world.message).toMatch(/is held, because the check "latency" cannot be asked for ns\/c0000: connect/);
    world.isPrometheusDown = false;
    expect(world.finish().values).toEqual(['10', '10']);
  });

  test.for<[string, object, (world: World) => void]>([
    ['its window closes', { windows }, (world) => world.rounds(20)],
    ['Prometheus is down', {}, (world) => Object.assign(world, { isPrometheusDown: true }).rounds(10)],
  ])('one that fires undoes a wave that was held half way, as when %s', ([, pace, interrupt]) => {
    const world = new World(['sound', 'unreachable']).set('1', { checks, waves: [2], ...pace });
    interrupt(world.until(() => world.given.length > 0));
    expect(world.status.progress?.heldSince).toBeDefined();
    world.clusters[0]!.kind = 'slowed';
    world.isPrometheusDown = false;
    expect([world.rounds(8).phase, world.values]).toEqual(['RolledBack', [none, none]]);
    expect(world.message).toContain('the check "latency" fired');
  });

  test('what began to fire while nothing could be asked still counts against the revision', () => {
    const world = untilReason(new World(['sound']).set('1', { checks }), 'Soaking');
    world.isPrometheusDown = true;
    world.clusters[0]!.kind = 'slowed';
    world.rounds(50).isPrometheusDown = false;
    expect(world.finish().phase).toBe('RolledBack');
  });
});

describe('windows', () => {
  test('a wave starts only inside one, and its soak runs on', () => {
    const world = new World(['sound', 'sound']).set('10', { windows, soak: '5m' });
    expect(world.rounds(359).values).toEqual([none, none]);
    expect(world.message).toBe('wave 1 of 3 waits for a window, which opens at 2026-01-01T01:00:00.000Z');
    expect(world.rounds(100).values).toEqual(['10', none]);
    expect(world.message).toBe('wave 3 of 3 waits for a window, which opens at 2026-01-02T01:00:00.000Z');
  });

  test('a grant that could not be written is taken back when the window closes', () => {
    const world = new World(['blocked']).set('10', { windows }).rounds(366);
    expect(world.dueAtMs).toBe(Date.parse('2026-01-01T01:02:00Z'));
  });

  test.for<[string, (world: World) => void]>([
    ['a failure', (world) => Object.assign(world.clusters[0]!, { kind: 'crashing' })],
    ['an edit back to the last good revision', (world) => world.set('10', { windows })],
  ])('the rollback after %s waits for none', ([, cause]) => {
    const world = new World(['sound', 'sound']).set('10').finish().set('1', { windows, soak: '1h' });
    cause(untilReason(world, 'Soaking').rounds(20));
    expect(world.rounds(3).values).toEqual(['10', '10']);
  });

  test.for([
    ['0 22 * * MON-FRI', '4h', 'Europe/Berlin', '2026-01-09T23:59:00Z', none],
    ['0 22 * * MON-FRI', '4h', 'Europe/Berlin', '2026-01-09T21:00:00Z', none],
    ['0 22 * * MON-FRI', '4h', 'Europe/Berlin', '2026-01-10T01:00:00Z', '2026-01-12T21:00:00Z'],
    [' 0 22 * * * ', '1h', 'Europe/Berlin', '2026-03-29T12:00:00Z', '2026-03-29T20:00:00Z'],
    ['0/15 * * * *', '1m', none, '2026-01-01T00:16:00Z', '2026-01-01T00:30:00Z'],
    ['@weekly', '1h', none, '2026-01-01T00:00:00Z', '2026-01-04T00:00:00Z'],
  ] as const)('"%s" for %s in %s, at %s, is closed until %s', ([schedule, duration, timeZone, now, until]) => {
    const read = [readWindow({ schedule, duration, timeZone })].filter((one) => 'cron' in one);
    expect([read.length, closedUntilMs(read, Date.parse(now))]).toEqual([1, until && Date.parse(until)]);
  });
});

test.for<[object, string]>([
  [{ stages: [stage('dev'), stage('dev')] }, 'stages.1.name: "dev" is there twice'],
  [{ stages: [{ name: 'dev' }, stage('prod')] }, 'stages.1.name: no cluster can be in it, since the stage "dev"'],
  [{ stages: [stage('dev', { soak: '5' })] }, 'stages.0.soak: write a duration'],
  [{ stages: [stage('dev', { waves: [0] })] }, 'stages.0.waves: write each'],
  [{ checks: [{ name: 'up', query: ' ' }] }, 'checks.0.query: write a PromQL query'],
  [{ checks: [{ name: 'up', query: 'up{id="$cluster_id"}' }] }, 'checks.0.query: "$cluster_id" is not filled in'],
  [{ windows: [{ schedule: '0 25 * * *', duration: '1h' }] }, 'windows.0.schedule: Invalid value for hour: 25'],
  [{ windows: [{ schedule: '* * * * * *', duration: '1h' }] }, 'write the five fields of cron'],
  [{ windows: [{ schedule: '2026-01-01T00:00:00', duration: '1h' }] }, 'write the five fields of cron'],
  [{ windows: [{ schedule: '0 0 31 2 *', duration: '1h' }] }, 'no day matches it'],
  [{ windows: [{ schedule: '@daily', duration: '0s' }] }, 'windows.0.duration: write a duration above zero'],
  [{ windows: [{ schedule: '@daily', duration: '1h', timeZone: 'Berlin' }] }, '"Berlin" is no time zone'],
  [{ revertAfter: '5' }, 'revertAfter: write a duration'],
])('the rollout %j is refused', ([rollout, message]) => {
  expect(planOf(fleetTuningSpecSchema.parse({ rollout }))).toContain(message);
});
