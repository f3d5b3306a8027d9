import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { z } from 'zod';
import { messageOf } from '../runtime/errors.js';
import {
  basic,
  bearer,
  type Credentials,
  type Endpoint,
  KubeconfigError,
  parseProxyUrl,
  parseServerUrl,
} from './endpoint.js';
import type { Selection } from './kubeconfig-text.js';

/** Reads whatever files, and runs whatever plugin, the selection names. Vet an untrusted one first. */
export function endpointOf(selection: Selection): Endpoint {
  const { cluster, user } = selection;
  let plugin: KubeConfig | undefined;
  return {
    server: parseServerUrl(cluster.server),
    proxy: cluster.proxyUrl ? parseProxyUrl(cluster.proxyUrl) : undefined,
    serverName: cluster.tlsServerName || undefined,
    insecure: cluster.skipTLSVerify,
    async credentials(refused) {
      const own = await readCredentials(selection);
      if (!user.exec && !user.authProvider) return own;
      if (plugin === undefined || refused) plugin = await loadPlugin(selection);
      return withPlugin(own, plugin);
    },
  };
}

async function readCredentials({ cluster, user }: Selection): Promise<Credentials> {
  const headers: Record<string, string> = {};
  const token = user.tokenFile ? await readNamedFile(user.tokenFile) : user.token;
  if (token) headers.authorization = bearer(token);
  else if (user.username) headers.authorization = basic(user.username, user.password ?? '');
  if (user.impersonateUser) headers['impersonate-user'] = user.impersonateUser;
  return {
    headers,
    ca: await pem(cluster.caData, cluster.caFile),
    cert: await pem(user.certData, user.certFile),
    key: await pem(user.keyData, user.keyFile),
  };
}

async function pem(base64: string | undefined, file: string | undefined): Promise<string | undefined> {
  if (base64) return Buffer.from(base64, 'base64').toString();
  return file ? readNamedFile(file) : undefined;
}

async function readNamedFile(file: string): Promise<string> {
  try {
    return await readFile(file, 'utf8');
  } catch (error) {
    throw new KubeconfigError(`a file that the kubeconfig names cannot be read: ${messageOf(error)}`);
  }
}

/** The whole of client-node takes half a second and 60 MB to load, and only credential plugins need it. */
async function loadPlugin({ cluster, user }: Selection): Promise<KubeConfig> {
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

async function withPlugin(own: Credentials, plugin: KubeConfig): Promise<Credentials> {
  const options: RequestOptions = {};
  try {
    await plugin.applyToHTTPSOptions(options);
  } catch (error) {
    // A JSON error quotes the plugin's output, which is the credential.
    const cause = error instanceof SyntaxError ? 'its output is not JSON' : messageOf(error);
    throw new KubeconfigError(`the kubeconfig's credential plugin failed: ${cause}`);
  }
  const { headers, cert, key } = pluginOutput.parse(options);
  const token = headers?.Authorization?.replace(/^Bearer /, '');
  return { ca: own.ca, cert, key, headers: token ? { ...own.headers, authorization: bearer(token) } : own.headers };
}
