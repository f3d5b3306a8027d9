import { expect, test, vi } from 'vitest';
import { EditLog, seenScope } from '../../../src/controller/sources/edits.js';
import { BackgroundTimers } from '../../../src/runtime/background-timers.js';
import { maxBackoffMs } from '../../../src/runtime/clock.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { readScope, scopeConfigMap } from '../../../src/scopes/scope.js';
import { FakeClock } from '../../support/fake-clock.js';

const minuteMs = 60_000;

function scopeAt(name: string, version: number) {
  const { labels, data } = scopeConfigMap({ sysctls: { 'vm.swappiness': `${version}` } });
  const object = { namespace: 'cp', name, uid: name, resourceVersion: `${version}`, labels, annotations: {}, data };
  return seenScope({ ...object, reading: readScope(data) });
}

test("a flood in one namespace joins an object's edits, and leaves no object untold", async () => {
  const [clock, info] = [new FakeClock(), vi.fn<(fields: object, message: string) => void>()];
  const context: any = { clock, background: new BackgroundTimers(clock), logger: { info }, dryRun: true };
  const log = new EditLog(context, async () => {});
  for (const version of [1, 2])
    for (let index = 0; index < 1200; index++)
      log.note(scopeAt(`s${index}`, version), scopeAt(`s${index}`, version + 1));
  await log.flush();
  log.close();
  expect(info).toHaveBeenCalledTimes(1200);
  expect(info).toHaveBeenLastCalledWith(expect.anything(), expect.stringMatching(/s1199 .*1.*3/));
});

test('an edit that is seen without the Lease is stored if that comes back within five minutes', async () => {
  const clock = new FakeClock();
  const stored: string[] = [];
  let leads = false;
  const management = {
    page: async () => ({ items: [], resourceVersion: '1' }),
    create: async (_: unknown, { data }: any) => void stored.push(...Object.keys(data)),
  };
  const context: any = {
    clock,
    background: new BackgroundTimers(clock),
    management,
    logger: createLogger('silent'),
    mayWrite: () => leads,
  };
  const log = new EditLog(context, async () => {});
  const edit = (name: string) => {
    log.note(scopeAt(name, 1), scopeAt(name, 2));
    return log.flush();
  };

  await edit('old');
  // The limit is looked at with each retry, so it may be late by one back-off.
  await clock.advance(maxBackoffMs * 2);
  await edit('recent');
  await clock.advance(5 * minuteMs - 1);
  leads = true;
  await edit('new');
  log.close();
  expect(stored.toSorted()).toEqual(['new', 'recent']);
});
