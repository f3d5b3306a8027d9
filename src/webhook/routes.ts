import { createHash } from 'node:crypto';
import { type AdmissionHandler, RequestError } from './review.js';

/** What serves one path. */
export interface WebhookRoute {
  readonly forApiServer: AdmissionHandler;
  /** Its answers must follow from the request alone. */
  readonly forAnyone?: AdmissionHandler;
}

/**
 * An API server presents no credential to a webhook unless its own flags give it one. All that a webhook
 * configuration can make it send is a path, so it is known by calling `/ROUTE/SECRET`.
 */
export interface Routing {
  /** By path. */
  readonly routes: ReadonlyMap<string, WebhookRoute>;
  /** The SHA-256 of each such path, in hexadecimal. Without them, only a caller on this host is taken for the API server. */
  readonly pathDigests?: readonly string[];
}

/** Not the rest of 127.0.0.0/8, from which a service mesh passes on the calls of others. */
const thisHost = new Set(['127.0.0.1', '::ffff:127.0.0.1', '::1']);

export function handlerAt(path: string, callerAddress: string, { routes, pathDigests }: Routing): AdmissionHandler {
  const route = routes.get(pathDigests === undefined ? path : path.split('/', 2).join('/'));
  if (route === undefined) throw new RequestError(404, `not found; use ${[...routes.keys()].join(' or ')}`);
  if (pathDigests?.includes(createHash('sha256').update(path).digest('hex')) ?? thisHost.has(callerAddress))
    return route.forApiServer;
  if (route.forAnyone !== undefined && routes.has(path)) return route.forAnyone;
  throw new RequestError(
    403,
    "only the API server may call this; add a secret to the path in its webhook configuration, and give the webhook that path's digest",
  );
}
