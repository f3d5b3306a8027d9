import { pino } from 'pino';
import { expect, test } from 'vitest';
import { EventRecorder, type Warning } from '../../../src/kube/events.js';
import { type Clock, systemClock } from '../../../src/runtime/clock.js';
import { FakeClock } from '../../support/fake-clock.js';
import { fakeServer, forward, send } from '../../support/fake-server.js';
import { defer, eventually, management, uniqueName, uniqueNamespace } from '../../support/index.js';
import { clientFor } from '../../support/kube-client.js';

async function recorderFor(file = management.kubeconfigFile(), clock: Clock = systemClock) {
  const lines: string[] = [];
  const logger = pino({}, { write: (line) => void lines.push(line) });
  const recorder = new EventRecorder({ client: await clientFor(file), clock, logger, maxAttempts: 3 });
  defer(() => recorder.close());
  return { recorder, lines };
}

function warning(namespace: string, about: Partial<Warning['about']> = {}, identity = 'typo'): Warning {
  return {
    about: { apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'a', uid: 'u', resourceVersion: '1', ...about },
    reason: 'Unreadable',
    message: 'line 3',
    identity,
  };
}

async function record(...warnings: Warning[]): Promise<void> {
  const { recorder, lines } = await recorderFor();
  for (const each of warnings) recorder.record(each);
  await recorder.flush();
  expect(lines).toEqual([]);
}

test('a warning is written once, also after a restart, and again for another version or problem', async () => {
  const namespace = await uniqueNamespace(management);
  await record(warning(namespace), warning(namespace));
  await record(warning(namespace));
  expect(await management.admin.list('Event', namespace)).toMatchObject([
    { type: 'Warning', reason: 'Unreadable', message: 'line 3', involvedObject: { name: 'a', uid: 'u' } },
  ]);

  await record(warning(namespace, { resourceVersion: '2' }), warning(namespace, {}, 'other'));
  expect(await management.admin.list('Event', namespace)).toHaveLength(3);
  await eventually(async () => expect(await management.writes({ namespace })).toHaveLength(3));
});

test('the longest name and a long message are cut to what the server takes', async () => {
  const namespace = await uniqueNamespace(management);
  const name = `${'a'.repeat(199)}.${'b'.repeat(53)}`;
  await record({ ...warning(namespace, { name }), message: `x${'😀'.repeat(2000)}` });
  const [event] = await management.admin.list('Event', namespace);
  expect(event?.metadata.name).toMatch(/^a{199}\.[0-9a-f]{16}$/);
});

test('a warning about an object with no namespace goes to "default"', async () => {
  const name = uniqueName();
  await record(warning('', { kind: 'Node', name }));
  expect(
    await management.admin.list('Event', 'default', { fieldSelector: `involvedObject.name=${name}` }),
  ).toHaveLength(1);
});

test.each([401, 429, 503])('an Event outlasts a %i', async (code) => {
  const namespace = await uniqueNamespace(management);
  const gateway = await fakeServer('HTTP/1.1', (call) =>
    gateway.calls.length === 1 ? send(call, code, {}) : forward(call, management),
  );
  (await recorderFor(gateway.kubeconfigFile())).recorder.record(warning(namespace));
  await eventually(async () => (await management.admin.list('Event', namespace)).length === 1, { timeoutMs: 10_000 });
});

test('news that comes while we do not lead is recorded once we do, and a lasting problem is left to the leader', async () => {
  const namespace = await uniqueNamespace(management);
  let isLeader = false;
  const client = await clientFor(management.kubeconfigFile(), { mayWrite: () => isLeader });
  const recorder = new EventRecorder({ client, clock: systemClock, logger: pino({ enabled: false }), maxAttempts: 3 });
  defer(() => recorder.close());
  recorder.record(warning(namespace));
  recorder.record({ ...warning(namespace, {}, 'edit'), reason: 'TuningEdited', isNews: true });
  await recorder.flush();
  isLeader = true;
  await eventually(async () =>
    expect(await management.admin.list('Event', namespace)).toMatchObject([{ reason: 'TuningEdited' }]),
  );
});

test('a server is left alone for as long as it asks, and is given up on with one log line unless it only throttles', async () => {
  const server = await fakeServer('HTTP/2', (call) =>
    send(call, server.calls.length <= 3 ? 429 : 503, {}, { 'retry-after': '9' }),
  );
  const clock = new FakeClock();
  const { recorder, lines } = await recorderFor(server.kubeconfigFile(), clock);
  recorder.record(warning('default'));
  for (const attempts of [1, 2, 3, 4, 5]) {
    await eventually(() => expect(clock.pendingMs.at(-1)).toBeCloseTo(9000), { timeoutMs: 10_000 });
    expect(server.calls).toHaveLength(attempts);
    await clock.advance(9000);
  }
  await eventually(() => expect(lines).toEqual([expect.stringContaining('cannot record an Event')]));
});
