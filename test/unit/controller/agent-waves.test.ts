import { EventEmitter } from 'node:events';
import { expect, test } from 'vitest';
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
