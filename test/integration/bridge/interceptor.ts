import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { request } from 'node:https';
import { pipeline } from 'node:stream/promises';
import { type ApiEndpoint, defer } from '../../support/index.js';

export interface Intercepted {
  readonly method: string;
  readonly path: string;
}

/** Runs before a request is passed on. A status code refuses the request in place of the server. */
type Hook = (request: Intercepted) => Promise<number | undefined> | number | undefined;

/** Puts a plain HTTP proxy, as `kubectl proxy` is, before a server. Gives a kubeconfig file that leads through it. */
export async function intercept(server: ApiEndpoint, hook: Hook): Promise<string> {
  const serve = async (incoming: IncomingMessage, outgoing: ServerResponse) => {
    const { method = '', url: path = '' } = incoming;
    const code = await hook({ method, path });
    if (code !== undefined) {
      outgoing.writeHead(code).end(JSON.stringify({ kind: 'Status', code, message: 'refused by the test' }));
      return;
    }
    const { host: _, ...headers } = { ...incoming.headers, authorization: `Bearer ${server.tokens.tunebridge}` };
    const onward = request(`${server.url}${path}`, { method, headers, ca: server.ca, agent: false });
    const [reply]: IncomingMessage[] = await once(incoming.pipe(onward), 'response');
    outgoing.writeHead(reply?.statusCode ?? 502, reply?.headers).flushHeaders();
    await pipeline(reply ?? [], outgoing);
  };
  const proxy = createServer((incoming, outgoing) => void serve(incoming, outgoing).catch(() => outgoing.destroy()));
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  defer(() => proxy.close().closeAllConnections());
  const address = proxy.address();
  const port = typeof address === 'object' ? address?.port : undefined;
  return server.kubeconfigFile({ server: `http://127.0.0.1:${port}`, user: {} });
}

/** A hook that acts once, just before the first request with this method. */
export function beforeFirst(method: string, act: () => Promise<unknown>): Hook {
  let acted = false;
  return async (seen) => {
    if (acted || seen.method !== method) return undefined;
    acted = true;
    await act();
    return undefined;
  };
}
