import { expect, it } from 'vitest';
import { Metrics } from '../../../src/controller/manager/metrics.js';
import { isFleeting } from '../../../src/rollout/hold-reasons.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { Watchdog } from '../../../src/runtime/watchdog.js';

function statusWith(reason: string, progress: object = { heldSince: '2026-01-05T10:00:00Z' }): any {
  const conditions = [
    { type: 'Ready', status: 'False', reason },
    { type: 'Reconciling', status: 'True', reason },
  ];
  return { observedGeneration: 1, conditions, progress };
}

it('takes a wave for news once it has started, or says what it waits for', () => {
  const reasons = ['Progressing', 'Checking', 'AwaitingApproval', 'OutsideWindow', 'CheckFiring', 'CheckUnanswered'];
  expect(reasons.filter((reason) => isFleeting(statusWith(reason)))).toEqual(['Progressing', 'Checking']);
  expect(isFleeting(statusWith('Progressing', {}))).toBe(false);
});

it('counts held rollouts by reason, and none of them as stalled', async () => {
  const reasons = ['AwaitingApproval', 'AwaitingApproval', 'CheckFiring', 'Checking'];
  const fleetTunings = reasons.map((reason): any => ({ generation: 1, status: statusWith(reason) }));
  const metrics = new Metrics(new Watchdog(systemClock));
  const { body } = await metrics.scrape({
    snapshots: [],
    fleetTunings,
    registered: 0,
    backlog: { claim: 0, connection: 0, nodes: 0 },
    managementIsHealthy: true,
    elections: [],
  });
  expect(body.match(/^tunebridge_(rollouts_held|fleet_tunings).* [1-9]$/gm)).toEqual([
    'tunebridge_fleet_tunings{state="Reconciling"} 4',
    'tunebridge_rollouts_held{reason="AwaitingApproval"} 2',
    'tunebridge_rollouts_held{reason="CheckFiring"} 1',
  ]);
});
