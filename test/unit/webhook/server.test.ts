import { once } from 'node:events';
import type { RequestOptions } from 'node:https';
import { expect, it } from 'vitest';
import { freePort, LOOPBACK } from '../../../hack/lib/ports.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { AdmissionServer, arrivalTimeoutMs, maxBodyBytes } from '../../../src/webhook/server.js';
import { FakeClock } from '../../support/fake-clock.js';
import { defer } from '../../support/scope.js';
import { begin, newServing, reviewOf, send } from '../../support/webhook.js';

async function start() {
  const { ca, ...keyPair } = await newServing();
  const clock = new FakeClock();
  const routes = new Map([['/validate-configmap', { forApiServer: async () => ({ allowed: true }) }]]);
  const server = new AdmissionServer({ routes, clock, keyPair, logger: createLogger('silent') });
  const port = await freePort();
  await server.listen({ host: LOOPBACK, port });
  defer(() => server.close());
  return { clock, to: { ca, port } };
}

it("answers with the request's uid", async () => {
  const { to } = await start();
  expect(JSON.parse((await send(to, reviewOf({}))).body)).toEqual({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid: 'the-uid', allowed: true },
  });
});

it.for<[number, string, RequestOptions, string]>([
  [404, 'use /validate-configmap', { path: '/validate' }, ''],
  [405, 'use POST', { method: 'GET' }, ''],
  [415, 'application/json', { headers: { 'content-type': 'text/plain' } }, '{}'],
  [400, 'not JSON', {}, '{'],
  [400, 'not an object', {}, 'null'],
  [400, '"apiVersion"', {}, reviewOf({}).replace('/v1', '/v1beta1')],
  [400, '"request.uid"', {}, reviewOf({}).replace('the-uid', '')],
])('answers a bad request with %i and %j', async ([code, words, options, body]) => {
  const { to } = await start();
  expect(await send({ ...to, ...options }, body)).toEqual({ code, body: expect.stringContaining(words) });
});

it.for([{ 'content-length': maxBodyBytes + 1 }, { 'transfer-encoding': 'chunked' }])(
  'refuses a body that is too large, with %j',
  async (size) => {
    const { to } = await start();
    const headers = { ...size, connection: 'keep-alive' };
    expect(await send({ ...to, headers }, ' '.repeat(maxBodyBytes + 1))).toMatchObject({ code: 413 });
  },
);

it('serves small requests while large ones stall, and ends those in time', async () => {
  const { to, clock } = await start();
  const large = { ...to, headers: { 'content-length': maxBodyBytes, expect: '100-continue' } };
  const stalled = Array.from({ length: 4 }, () => begin(large));
  await Promise.all(stalled.map(({ request }) => once(request, 'continue')));
  expect(await begin(large).reply).toMatchObject({ code: 503 });
  expect(await send(to, reviewOf({}))).toMatchObject({ code: 200 });
  await clock.advance(arrivalTimeoutMs);
  for (const { reply } of stalled) expect(await reply).toMatchObject({ code: 408 });
  expect(await send(to, reviewOf('x'.repeat(maxBodyBytes - 200)))).toMatchObject({ code: 200 });
});
