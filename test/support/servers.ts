import { randomBytes } from 'node:crypto';
import { inject } from 'vitest';
import { type ApiServer, type ApiServerOptions, startApiServer } from '../../hack/lib/api-server.js';
import { installCrds } from '../../hack/lib/crds.js';
import { ApiEndpoint } from '../../hack/lib/endpoint.js';
import { type Relay, startRelay } from '../../hack/lib/relay.js';
import { currentScope } from './scope.js';

/** Shared by all integration tests, which keep to namespaces of their own. */
export const management = new ApiEndpoint(inject('management'));

/** As `management`, with the Tuned and Profile CRDs. */
export const hosted = new ApiEndpoint(inject('hosted'));

/** As `hosted`, for tests that make Nodes. A Node is in no namespace, and every bridge to its server would report on it. */
export const withNodes = new ApiEndpoint(inject('withNodes'));

export function uniqueName(prefix = 'test'): string {
  return `${prefix}-${randomBytes(5).toString('hex')}`;
}

/** Creates a namespace with one new name in each of the servers. */
export async function uniqueNamespace(...servers: [ApiEndpoint, ...ApiEndpoint[]]): Promise<string> {
  const name = uniqueName();
  await Promise.all(servers.map((server) => server.admin.createNamespace(name)));
  return name;
}

/** A server that the test may kill or freeze, or have all to itself. It is stopped when the test ends. */
export async function ownServer(options: ApiServerOptions & { readonly crds?: boolean } = {}): Promise<ApiServer> {
  const server = await startApiServer({ url: inject('etcdUrl') }, options);
  currentScope().defer(() => server.stop());
  if (options.crds) await installCrds(server);
  return server;
}

/** A relay that is stopped when the test ends. */
export async function relayTo(server: { readonly port: number }): Promise<Relay> {
  const relay = await startRelay(server);
  currentScope().defer(() => relay.stop());
  return relay;
}
