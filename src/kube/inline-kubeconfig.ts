import { endpointOf } from './credentials.js';
import { type Endpoint, KubeconfigError } from './endpoint.js';
import { parseKubeconfig, selectContext } from './kubeconfig-text.js';

/** Many times a real one. Parsing more could hold up the event loop. */
const maxLength = 128 * 1024;

/**
 * Makes an endpoint from a kubeconfig that came out of a Secret. Whoever wrote it must not be able to
 * run a program or read a file through us, so the endpoint is built from the inline fields alone.
 */
export function inlineEndpoint(text: string, serverFor: (written: string) => string = (written) => written): Endpoint {
  if (text.length > maxLength) throw new KubeconfigError(`it is larger than the limit of ${maxLength / 1024} KiB`);
  const { cluster, user } = selectContext(parseKubeconfig(text));
  const refused: readonly (readonly [field: string, value: unknown, instead: string])[] = [
    ['exec', user.exec, 'token'],
    ['auth-provider', user.authProvider, 'token'],
    ['tokenFile" or "token-file', user.tokenFile, 'token'],
    ['client-certificate', user.certFile, 'client-certificate-data'],
    ['client-key', user.keyFile, 'client-key-data'],
    ['certificate-authority', cluster.caFile, 'certificate-authority-data'],
  ];
  for (const [field, value, instead] of refused) {
    if (value)
      throw new KubeconfigError(
        `"${field}" is refused, because a Secret may name no program or file; use "${instead}"`,
      );
  }
  const { name, caData, skipTLSVerify, tlsServerName, proxyUrl } = cluster;
  const { token, certData, keyData, username, password, impersonateUser } = user;
  return endpointOf({
    cluster: { name, server: serverFor(cluster.server), caData, skipTLSVerify, tlsServerName, proxyUrl },
    user: { name: user.name, token, certData, keyData, username, password, impersonateUser },
  });
}
