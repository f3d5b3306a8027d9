// The process of a simulated API server: TLS, HTTP/2, the audit log and faults. Its argument is its settings' file.
import { createWriteStream, readFileSync } from 'node:fs';
import { createSecureServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { text } from 'node:stream/consumers';
import { createSecureContext, type TLSSocket } from 'node:tls';
import memoize from 'lodash/memoize.js';
import { ApiError } from '../../../hack/lib/connection.js';
import { CONTROLLER_USER } from '../../../hack/lib/endpoint.js';
import { LOOPBACK } from '../../../hack/lib/ports.js';
import { requestOf, SimulatedApi } from './api.js';
import type { Faults, Settings } from './server.js';

const { port, serving, identities, adminToken, auditFile }: Settings = JSON.parse(
  readFileSync(process.argv[2]!, 'utf8'),
);
const api = new SimulatedApi();
const audit = createWriteStream(auditFile, { flags: 'a' });
const byName = new Map(identities.clusters.map((one) => [one.serverName, one.serving]));
const contextOf = memoize((name: string) => createSecureContext({ ...byName.get(name), ca: identities.clientCa }));
const clusterSockets = new Set<TLSSocket>();
let faults: Faults = {};
let window = { second: 0, requests: 0 };

function isThrottled(): boolean {
  const second = Math.floor(performance.now() / 1000);
  if (second !== window.second) window = { second, requests: 0 };
  return ++window.requests > (faults.maxRequestsPerSecond ?? Infinity);
}

async function serve(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
  const [method = '', url] = [headers[':method'], new URL(headers[':path'] ?? '', 'https://server')];
  const request = requestOf(method, url, headers['content-type']);
  const username = headers.authorization === `Bearer ${adminToken}` ? 'admin' : CONTROLLER_USER;
  const body = method === 'GET' ? undefined : JSON.parse((await text(stream)) || '{}');
  const respond = (code: number): ServerHttp2Stream => {
    const { verb, resource, namespace, name } = request;
    const entry = {
      verb: verb === 'apply' ? 'patch' : verb,
      user: { username },
      objectRef: { resource, namespace, name },
      responseStatus: { code },
      stageTimestamp: new Date(),
    };
    audit.write(`${JSON.stringify(entry)}\n`);
    stream.respond({
      ':status': code,
      'content-type': 'application/json',
      ...(code === 429 && { 'retry-after': '1' }),
    });
    return stream;
  };
  try {
    if (username !== 'admin' && isThrottled()) throw new ApiError(429, 'too many requests');
    if (url.pathname === '/faults') {
      faults = body;
      if (faults.isDown) for (const socket of clusterSockets) socket.destroy();
      respond(200).end('{}');
    } else if (request.verb === 'watch') {
      respond(200);
      const stop = api.watch(request, (event) => stream.write(`${JSON.stringify(event)}\n`));
      const timer = setTimeout(() => stream.end(), 1000 * Number(request.parameters.get('timeoutSeconds') ?? 86_400));
      for (const event of ['finish', 'close']) stream.once(event, stop).once(event, () => clearTimeout(timer));
    } else {
      const reply = JSON.stringify(api.answer(request, body));
      respond(200).end(reply);
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    respond(error.statusCode).end(JSON.stringify({ message: error.message, details: { kind: request.resource } }));
  }
}

createSecureServer({
  ...serving,
  ca: identities.clientCa,
  requestCert: true,
  rejectUnauthorized: false,
  maxSessionMemory: 1024,
  noDelay: true,
  SNICallback: (name, done) => done(null, contextOf(name)),
})
  .on('connection', (socket) => faults.isDown && socket.resetAndDestroy())
  .on('secureConnection', (socket: TLSSocket) => {
    if (socket.authorized) clusterSockets.add(socket.once('close', () => clusterSockets.delete(socket)));
  })
  .on('stream', (stream, headers) => {
    stream.on('error', () => {});
    serve(stream, headers).catch((error: unknown) => {
      if (!stream.destroyed) throw error;
    });
  })
  .listen({ port, host: LOOPBACK, backlog: 4096 });
