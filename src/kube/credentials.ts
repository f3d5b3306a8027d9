import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { z } from 'zod';
import { codeOf, messageOf } from '../runtime/errors.js';
import {
  basic,
  bearer,
  type Credentials,
  type Endpoint,
  KubeconfigError,
  parseProxyUrl,
  parseServerUrl,
} from './endpoint.js';
import { runExecPlugin } from './exec-plugin.js';
import type { Selection } from './kubeconfig-text.js';

/** Reads whatever files, and runs whatever plugin, the selection names. Vet an untrusted one first. */
export function endpointOf(selection: Selection): Endpoint {
  const { cluster, user } = selection;
  let provider: KubeConfig | undefined;
  let issued: Credentials | undefined;
  return {
    server: parseServerUrl(cluster.server),
    proxy: cluster.proxyUrl ? parseProxyUrl(cluster.proxyUrl) : undefined,
    serverName: cluster.tlsServerName || undefined,
    insecure: cluster.skipTLSVerify,
    async credentials(refused, signal) {
      const own = await readCredentials(selection);
      if (user.exec) {
        if (issued === undefined || refused || (issued.expiresAt?.getTime() ?? Infinity) <= Date.now()) {
          issued = await runExecPlugin(user.exec, cluster, own.ca, signal);
        }
        const { cert = own.cert, key = own.key, expiresAt } = issued;
        return { ca: own.ca, cert, key, expiresAt, headers: { ...issued.headers, ...own.headers } };
      }
      if (!user.authProvider) return own;
      if (provider === undefined || refused) provider = await loadProvider(selection);
      return withProvider(own, provider);
    },
  };
}

async function readCredentials({ cluster, user }: Selection): Promise<Credentials> {
  const headers: Record<string, string> = {};
  if (user.tokenFile) headers.authorization = bearer(await readNamedFile('tokenFile', user.tokenFile));
  else if (user.token) headers.authorization = bearer(user.token);
  else if (user.username) headers.authorization = basic(user.username, user.password ?? '');
  if (user.impersonateUser) headers['impersonate-user'] = user.impersonateUser;
  return {
    headers,
    ca: await pem('certificate-authority', cluster.caData, cluster.caFile),
    cert: await pem('client-certificate', user.certData, user.certFile),
    key: await pem('client-key', user.keyData, user.keyFile),
  };
}

async function pem(field: string, base64: string | undefined, file: string | undefined): Promise<string | undefined> {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return file ? readNamedFile(field, file) : undefined;
}

async function readNamedFile(field: string, file: string): Promise<string> {
  try {
    return await readFile(file, 'utf8');
  } catch (error) {
    // Node's message quotes the path, and a token or a key is easily pasted where its path belongs.
    const code = codeOf(error) ?? 'unknown error';
    throw new KubeconfigError(`the file that the kubeconfig names in "${field}" cannot be read (${code})`);
  }
}

/** The whole of client-node takes half a second and 60 MB to load, and only an `auth-provider` needs it. */
async function loadProvider({ cluster, user }: Selection): Promise<KubeConfig> {
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  config.loadFromClusterAndUser({ ...cluster, skipTLSVerify: true }, user);
  return config;
}

const pemText = z.union([z.string(), z.instanceof(Buffer).transform(String)]).optional();
const pluginOutput = z.object({
  headers: z.object({ Authorization: z.string().optional() }).optional(),
  cert: pemText,
  key: pemText,
});

async function withProvider(own: Credentials, provider: KubeConfig): Promise<Credentials> {
  const options: RequestOptions = {};
  try {
    await provider.applyToHTTPSOptions(options);
  } catch (error) {
    // A JSON error quotes the plugin's output, which is the credential.
    const cause = error instanceof SyntaxError ? 'its output is not JSON' : messageOf(error);
    throw new KubeconfigError(`the kubeconfig's credential plugin failed: ${cause}`);
  }
  const { headers, cert, key } = pluginOutput.parse(options);
  const token = headers?.Authorization?.replace(/^Bearer /, '');
  return { ca: own.ca, cert, key, headers: token ? { ...own.headers, authorization: bearer(token) } : own.headers };
}
