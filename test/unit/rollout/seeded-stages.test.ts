import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { historyOf } from '../../../src/rollout/history.js';
import { KEY, type Kind, SimCluster, World } from './world.js';

const envs = ['dev', 'staging', 'prod', 'other'] as const;
const hurt: Kind[] = ['fragile', 'crashing', 'slowed'];
const stage = (name: string, approval: string) => ({ name, approval, clusterSelector: { matchLabels: { env: name } } });
/** Open for the first three minutes of every five. */
const isInWindow = (nowMs: number) => nowMs % 300_000 < 180_000;

const scenario = fc.record({
  fleet: fc.array(
    fc.tuple(fc.nat(3), fc.oneof({ weight: 5, arbitrary: fc.constant<Kind>('sound') }, fc.constantFrom(...hurt))),
    { minLength: 1, maxLength: 6 },
  ),
  approvals: fc.tuple(...envs.slice(0, 3).map(() => fc.constantFrom('Automatic', 'Manual'))),
  waves: fc.constantFrom([1], ['100%'], [1, '50%']),
  hasWindow: fc.boolean(),
});

const moves = fc.array(
  fc.tuple(
    fc.oneof(
      { weight: 5, arbitrary: fc.constant('rounds') },
      { weight: 6, arbitrary: fc.constantFrom('decide', 'write', 'report', 'answer', 'approve') },
      { weight: 2, arbitrary: fc.constantFrom('restart', 'outage', 'blackout', 'pause', 'resume', 'pace') },
      { weight: 1, arbitrary: fc.constant('edit') },
    ),
    fc.nat(11),
  ),
  { maxLength: 70, size: 'max' },
);

test('under restarts, outages and edits, no cluster gets a revision before its stage allows, and a failed one ends up nowhere', () => {
  const seen = { approvedGrants: 0, failures: 0, completions: 0 };
  fc.assert(
    fc.property(scenario, moves, ({ fleet, approvals, waves, hasWindow }, history) => {
      const world = new World(fleet.map(([, kind]) => kind));
      for (const [index, [env]] of fleet.entries()) world.clusters[index]!.labels = { env: envs[env]! };
      const rollout = {
        waves,
        soak: '20s',
        stages: approvals.map((approval, index) => stage(envs[index]!, approval)),
        checks: [{ name: 'latency', query: 'p99 > 1' }],
        windows: hasWindow ? [{ schedule: '*/5 * * * *', duration: '3m' }] : [],
      };
      world.set('1', rollout);

      let decidedAtMs = world.nowMs;
      const decide = () => {
        decidedAtMs = world.nowMs;
        world.decide();
      };
      const write = (index: number) => {
        const [cluster, env] = [world.clusters[index]!, fleet[index]![0]];
        const before = cluster.value;
        world.write(cluster);
        const { value } = cluster;
        if (value === before || value === world.status.lastGood?.sysctls[KEY]) return;
        const earlier = world.clusters.filter((_, other) => fleet[other]![0] < env);
        expect(earlier.map(({ applied }) => applied?.sysctls[KEY])).toEqual(earlier.map(() => value));
        expect(world.phase).toBe('Progressing');
        expect(!hasWindow || isInWindow(decidedAtMs)).toBe(true);
        if (approvals[env] !== 'Manual') return;
        const { number } = historyOf(world.status).at(-1)!;
        expect(world.approvals).toContainEqual(expect.objectContaining({ stage: envs[env], number }));
        seen.approvedGrants++;
      };
      const round = () => {
        decide();
        for (const index of fleet.keys()) write(index);
        for (const cluster of world.clusters) cluster.report();
        world.answer();
        world.nowMs += 10_000;
      };

      for (const [move, number] of history) {
        const index = number % fleet.length;
        const cluster = world.clusters[index]!;
        if (move === 'rounds') for (let left = number; left >= 0; left--) round();
        if (move === 'decide') decide();
        if (move === 'write') write(index);
        if (move === 'report') cluster.report();
        if (move === 'answer') world.answer();
        if (move === 'approve') world.approve(envs[number % 3]!);
        if (move === 'restart') world.restart(number * 100_000);
        if (move === 'outage') cluster.kind = cluster.kind === 'unreachable' ? fleet[index]![1] : 'unreachable';
        if (move === 'blackout') world.isPrometheusDown = !world.isPrometheusDown;
        if (move === 'pause') world.edit({ paused: number % 3 === 0 });
        if (move === 'resume') world.edit({ resumeCount: number });
        if (move === 'pace') world.edit({ rollout: { ...rollout, timeout: `${number + 1}m` } });
        if (move === 'edit') world.edit({ sysctls: { [KEY]: ['1', '10', '20'][number % 3] } });
      }

      world.edit({ paused: false }).isPrometheusDown = false;
      for (const [index, [, kind]] of fleet.entries()) world.clusters[index]!.kind = kind;
      for (let calm = 0, left = 400; calm < 3 && left > 0; left--) {
        if (world.conditions.includes('AwaitingApproval')) world.approve(world.status.progress!.stage!);
        round();
        calm = /Reconciling|RollingBack/.test(world.conditions) ? 0 : calm + 1;
      }
      // What an abandoned revision set off holds its successor, until somebody undoes it.
      if (world.conditions.includes('CheckFiring')) {
        expect(world.clusters.some(({ checkFault }) => checkFault)).toBe(true);
        return;
      }
      expect(['Complete', 'RolledBack']).toContain(world.phase);
      const good = world.status.lastGood?.sysctls[KEY];
      expect(world.values).toEqual(fleet.map(() => good));
      if (fleet.some(([, kind]) => hurt.includes(kind))) expect(good).not.toBe('1');
      seen[world.phase === 'Complete' ? 'completions' : 'failures']++;
    }),
    { seed: 18, numRuns: 150 },
  );
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(20);
});

test('in whatever order clusters join, no stage begins before each earlier one that has a cluster', () => {
  const joins = fc.array(fc.tuple(fc.nat(2), fc.nat(8)), { minLength: 1, maxLength: 5 });
  let laterGrants = 0;
  fc.assert(
    fc.property(joins, fc.constantFrom('Automatic', 'Manual'), (history, approval) => {
      const stages = [stage('dev', 'Automatic'), stage('staging', 'Automatic'), stage('prod', approval)];
      const world = new World([]).set('10', { stages, soak: '20s' }).rounds(3);
      const rankOf = ({ labels }: SimCluster) => stages.findIndex(({ name }) => name === labels.env);
      const begun = () => new Set(world.clusters.filter(({ holding }) => holding?.trial).map(rankOf));
      const round = () => {
        const before = begun();
        world.round();
        for (const rank of [...begun()].filter((one) => !before.has(one))) {
          const earlier = world.clusters.map(rankOf).filter((one) => one < rank);
          expect(earlier.filter((one) => !before.has(one))).toEqual([]);
          if (earlier.length > 0) laterGrants++;
        }
      };
      for (const [index, [env, rounds]] of history.entries()) {
        world.clusters.push(Object.assign(new SimCluster(`ns/${index}`, 'sound'), { labels: { env: envs[env]! } }));
        for (let left = rounds; left > 0; left--) round();
      }
      world.approve('prod');
      for (let left = 200; left > 0 && world.phase !== 'Complete'; left--) round();
      expect(world.finish().values).toEqual(history.map(() => '10'));
      expect(world.given).not.toEqual([]);
    }),
    { seed: 18, numRuns: 40 },
  );
  expect(laterGrants).toBeGreaterThan(10);
});
