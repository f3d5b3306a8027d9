import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { LOOPBACK, onFreePort } from '../../hack/lib/ports.js';
import { defer } from './scope.js';

export type Behaviour = Partial<Record<'list' | 'watch' | 'write', (response: ServerResponse) => void>>;

const polite: Required<Behaviour> = {
  list: (response) => response.end(JSON.stringify({ metadata: { resourceVersion: '1' }, items: [] })),
  watch: (response) => response.flushHeaders(),
  write: (response) => response.writeHead(500).end(),
};

/** A hosted cluster with no Tuneds that misbehaves as no real server can be made to. Gives its URL. */
export function unrulyServer(behaviour: Behaviour): Promise<string> {
  const { list, watch, write } = { ...polite, ...behaviour };
  return onFreePort(async (port) => {
    const server = createServer(({ method, url = '' }, response) => {
      if (method !== 'GET') write(response);
      else if (!url.includes('/tuneds')) response.writeHead(403).end();
      else if (url.includes('watch=')) watch(response);
      else list(response);
    });
    await once(server.listen(port, LOOPBACK), 'listening');
    defer(() => server.close().closeAllConnections());
    return `http://${LOOPBACK}:${port}`;
  });
}

/** Writes chunks as fast as the client takes them, until it hangs up. */
export function pour(response: ServerResponse, next: () => string): void {
  const fill = (): void => {
    if (response.write(next())) setImmediate(fill);
  };
  response.on('drain', fill);
  fill();
}
