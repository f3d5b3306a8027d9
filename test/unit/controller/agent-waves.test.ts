import { EventEmitter } from 'node:events';
import { expect, test } from 'vitest';
import { awaitsWave } from '../../../src/controller/install/problems.js';
import { AgentWaves } from '../../../src/controller/install/waves.js';
import { FakeClock } from '../../support/fake-clock.js';

test.for(['paused', 'refusesAgent'])(
  'a cluster whose shard is down holds up no wave once its registration says %s',
  async (setting) => {
    const clock = new FakeClock();
    const settings: Record<string, object> = { 'cp/a': {}, 'cp/b': {} };
    const head = { state: 'Synced', agent: { version: 'old', isWell: true } };
    const parts: any = {
      informers: Object.assign(new EventEmitter(), { isFilled: true, isHealthy: true }),
      fleet: Object.assign(new EventEmitter(), { registered: (key: string) => ({ settings: settings[key] }) }),
      statuses: Object.assign(new EventEmitter(), { get: () => ({ head }) }),
    };
    const waves = new AgentWaves({ ...parts, clock, version: 'new' });
    const admittedAfter = async (...changed: string[]) => {
      for (const name of changed) parts.fleet.emit('change', 'cp', name);
      await clock.advance(1000);
      return [...waves.wave.admitted];
    };

    expect(await admittedAfter('a', 'b')).toEqual(['cp/a']);
    settings['cp/a'] = { [setting]: true };
    expect(await admittedAfter('a')).toEqual(['cp/b']);
  },
);

test('a waiting cluster is told of one that holds up the wave, and again only when that one has passed', async () => {
  const clock = new FakeClock();
  const keys = Array.from({ length: 40 }, (_, at) => `cp/${10 + at}`);
  const agents = new Map<string, object>(keys.map((key) => [key, { version: 'old', isWell: true }]));
  const parts: any = {
    informers: Object.assign(new EventEmitter(), { isFilled: true, isHealthy: true }),
    fleet: Object.assign(new EventEmitter(), { registered: () => ({ settings: {} }) }),
    statuses: Object.assign(new EventEmitter(), { get: (key: string) => ({ head: { agent: agents.get(key) } }) }),
  };
  const waves = new AgentWaves({ ...parts, clock, version: 'new' });
  const told: string[] = [];
  waves.on('change', (key) => key === 'cp/49' && told.push(awaitsWave('agent:2', key, waves.wave).message));
  for (const key of keys) parts.statuses.emit('change', key);
  await clock.advance(1000);

  // The second wave is 11 to 13, and the shard of 12 is down.
  for (const key of ['cp/10', 'cp/11', 'cp/13'])
    for (const trial of ['Running', 'Passed']) {
      agents.set(key, { version: 'new', isWell: true, trial });
      parts.statuses.emit('change', key);
      await clock.advance(1000);
    }
  expect(told).toEqual(['cp/10', 'cp/13', 'cp/12'].map((key) => expect.stringContaining(`yet to pass in ${key};`)));
});
