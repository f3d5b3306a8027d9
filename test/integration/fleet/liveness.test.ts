import { expect, it } from 'vitest';
import { eventually, freePort, hosted, newPair, relayTo, startTunebridge, tunedText } from '../../support/index.js';

// Deadlines end every real pass in time, so the only way to see a stuck one is to make the process's clock leap.
const leapOnSignal = `const now = performance.now.bind(performance);
process.on('SIGUSR2', () => { const atMs = performance.now() - now() + 700000; performance.now = () => now() + atMs; });`;

it('fails /healthz while a pass seems to have run for minutes, and not once it has ended', async () => {
  const [pair, relay, port] = await Promise.all([newPair(), relayTo(hosted), freePort()]);
  const flags = ['--hosted-kubeconfig', hosted.kubeconfigFile({ server: relay.url })];
  const listeners = ['--health-probe-bind-address', `127.0.0.1:${port}`, '--metrics-bind-address', `127.0.0.1:${port}`];
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(leapOnSignal)}` };
  const controller = startTunebridge(['run', ...pair.flags(), ...flags, ...listeners], { env });
  const get = (path: string) => fetch(`http://127.0.0.1:${port}${path}`);
  await pair.settle();

  await relay.hang();
  await pair.putSource({ text: tunedText() });
  await eventually(async () => expect(await (await get('/metrics')).text()).toMatch(/active_workers\S* [1-9]/));
  expect((await get('/healthz')).status).toBe(200);
  await eventually(async () => {
    controller.signal('SIGUSR2');
    expect((await get('/healthz')).status).toBe(503);
  });

  await relay.resume();
  await eventually(async () => expect((await get('/healthz')).status).toBe(200));
});
