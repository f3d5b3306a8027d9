import { pino } from 'pino';
import { expect, test } from 'vitest';
import { StartProgress } from '../../../src/controller/manager/start-progress.js';
import { FakeClock } from '../../support/fake-clock.js';

test('a start is logged every five seconds until it ends, unless it is quick', async () => {
  const [clock, lines] = [new FakeClock(), [] as string[]];
  const logger = pino({}, { write: (line) => void lines.push(JSON.parse(line).msg) });
  let backlog = { claim: 0, connection: 0, nodes: 0 };
  const progress = new StartProgress({ clock, logger }, () => backlog);
  progress.watch();
  await clock.advance(5000);

  progress.watch();
  progress.watch();
  for (backlog of [
    { claim: 900, connection: 60, nodes: 40 },
    { claim: 0, connection: 0, nodes: 500 },
    { claim: 0, connection: 0, nodes: 0 },
  ])
    await clock.advance(5000);
  expect(lines).toEqual([
    'clusters wait for their turn: 900 to be claimed, 60 for a connection, and 40 for a list of their nodes',
    'clusters wait for their turn: 0 to be claimed, 0 for a connection, and 500 for a list of their nodes',
    'every cluster has had its turn, within 15s',
  ]);
  expect(clock.pendingMs).toEqual([]);
});

test('only the first wait of a term is a start', async () => {
  const clock = new FakeClock();
  const backlog = { claim: 0, connection: 1, nodes: 0 };
  const progress = new StartProgress({ clock, logger: pino({ enabled: false }) }, () => backlog);
  const seen = [progress.isStarting];
  for (const connection of [1, 0, 1]) {
    backlog.connection = connection;
    progress.watch();
    await clock.advance(5000);
    seen.push(progress.isStarting);
  }
  progress.close();
  progress.watch();
  expect([...seen, progress.isStarting]).toEqual([false, true, false, false, true]);
});
