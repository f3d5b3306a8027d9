import { endpointOf } from './credentials.js';
import { type Endpoint, KubeconfigError } from './endpoint.js';
import { inlineClusterSchema, inlineUserSchema, parseKubeconfig, selectContext } from './kubeconfig-text.js';

/** Many times a real one. Parsing more could hold up the event loop. */
const maxLength = 128 * 1024;

/**
 * Makes an endpoint from a kubeconfig that came out of a Secret. Whoever wrote it must not be able to
 * run a program or read a file through us, so the endpoint is built from the inline fields alone.
 */
export function inlineEndpoint(text: string, serverFor: (written: string) => string = (written) => written): Endpoint {
  if (text.length > maxLength) throw new KubeconfigError(`it is larger than the limit of ${maxLength / 1024} KiB`);
  const { cluster, user } = selectContext([parseKubeconfig(text)]);
  const refused: readonly (readonly [field: string, value: unknown, instead: string])[] = [
    ['exec', user.exec, 'token'],
    ['auth-provider', user['auth-provider'], 'token'],
    ['tokenFile" or "token-file', user.tokenFile || user['token-file'], 'token'],
    ['client-certificate', user['client-certificate'], 'client-certificate-data'],
    ['client-key', user['client-key'], 'client-key-data'],
    ['certificate-authority', cluster['certificate-authority'], 'certificate-authority-data'],
  ];
  const [field, , instead] = refused.find(([, value]) => value) ?? [];
  if (field !== undefined) {
    throw new KubeconfigError(`"${field}" is refused, because a Secret may name no program or file; use "${instead}"`);
  }
  const server = serverFor(cluster.server ?? '');
  return endpointOf({ cluster: inlineClusterSchema.parse({ ...cluster, server }), user: inlineUserSchema.parse(user) });
}
