import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import type { Server, Socket } from 'node:net';
import pick from 'lodash/pick.js';
import { expect } from 'vitest';
import { type Certificate, issueServingCertificate } from '../../hack/lib/certificates.js';
import type { KubeconfigOptions } from '../../hack/lib/endpoint.js';
import { eventually } from '../../hack/lib/eventually.js';
import { LOOPBACK } from '../../hack/lib/ports.js';
import { defer } from './scope.js';
import { management } from './servers.js';

export const PROTOCOLS = ['HTTP/2', 'HTTP/1.1', 'plain HTTP'] as const;
export type Protocol = (typeof PROTOCOLS)[number];

/** Over HTTP/2, the request and the response are Node's look-alikes. */
export interface Call {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly query: URLSearchParams;
  readonly isWatch: boolean;
}

/** Listens until the test ends, and then fails it if the client, which is closed by then, has left a socket open. */
export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  let accepted = 0;
  server.on('connection', (socket) => {
    accepted++;
    sockets.add(socket);
    socket.on('error', () => {}).once('close', () => sockets.delete(socket));
  });
  const cut = () => sockets.forEach((socket) => void socket.destroy());
  await once(server.listen(0, LOOPBACK), 'listening');
  defer(async () => {
    server.close();
    await eventually(() => expect(sockets.size, 'sockets left after close').toBe(0), { timeoutMs: 5000 }).finally(cut);
  });
  const address = server.address();
  if (address === null || typeof address === 'string') throw new Error('the server has no port');
  return { port: address.port, accepted: () => accepted, cut };
}

/** For faults that a real server cannot be made to show. Its certificate is from the management server's authority. */
export async function fakeServer(protocol: Protocol, answer: (call: Call) => void, certificate?: Certificate) {
  const calls: Call[] = [];
  const handle = (request: any, response: any): void => {
    const query = new URLSearchParams(request.url.split('?')[1]);
    const call = { request, response, query, isWatch: query.has('watch') };
    calls.push(call);
    answer(call);
  };
  const tls = certificate ?? (await issueServingCertificate(management.details.authority, [LOOPBACK, 'localhost']));
  const server = {
    'HTTP/2': () => http2.createSecureServer(tls, handle),
    'HTTP/1.1': () => https.createServer({ ...tls, keepAliveTimeout: 0 }, handle),
    'plain HTTP': () => http.createServer({ keepAliveTimeout: 0 }, handle),
  }[protocol]();
  const listener = await listen(server);
  const url = `${protocol === 'plain HTTP' ? 'http' : 'https'}://${LOOPBACK}:${listener.port}`;
  return {
    ...listener,
    url,
    calls,
    lists: () => calls.filter(({ query }) => query.has('limit')),
    watches: () => calls.filter(({ isWatch }) => isWatch),
    kubeconfigFile: (options?: KubeconfigOptions) => management.kubeconfigFile({ server: url, ...options }),
  };
}

/** Passes a call on to a real server, as a gateway does. */
export function forward({ request, response }: Call, to: { url: string; ca: string }, prefix = ''): void {
  if (!request.url?.startsWith(`${prefix}/`)) return void response.writeHead(404).end();
  const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !/^(:|host$)/.test(name)));
  const options = { method: request.method, headers, ca: to.ca, agent: false };
  const upstream = https.request(to.url + request.url.slice(prefix.length), options, (reply) => {
    response.writeHead(reply.statusCode ?? 502, pick(reply.headers, 'content-type', 'content-encoding')).write('');
    reply.on('error', () => response.destroy()).pipe(response);
  });
  request.pipe(upstream.on('error', () => response.destroy()));
  response.once('close', () => upstream.destroy());
}

export function send({ response }: Call, code: number, body: unknown, headers: Record<string, string> = {}): void {
  response.writeHead(code, headers).end(JSON.stringify(body));
}

export function item(name: string, resourceVersion: number, value = ''): object {
  return {
    metadata: { namespace: 'default', name, uid: name, resourceVersion: `${resourceVersion}` },
    data: { value },
  };
}

export function page(resourceVersion: number, items: readonly object[] = [], next?: string): object {
  return { metadata: { resourceVersion: `${resourceVersion}`, continue: next }, items };
}

export function event(type: string, object: object): string {
  return `${JSON.stringify({ type, object })}\n`;
}
