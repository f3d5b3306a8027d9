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
import { type ExecCredential, runExecPlugin } from './exec-plugin.js';
import { type KubeContext, kubeconfigText } from './kubeconfig-text.js';

/** Reads whatever files, and runs whatever plugin, the context names. Vet an untrusted one first. */
export function endpointOf(context: KubeContext): Endpoint {
  const { cluster, user } = context;
  let provider: KubeConfig | undefined;
  let issued: ExecCredential | undefined;
  const endpoint: Endpoint = {
    server: parseServerUrl((cluster.server ?? '').replace(/\/$/, '')),
    proxy: cluster['proxy-url'] ? parseProxyUrl(cluster['proxy-url']) : undefined,
    serverName: cluster['tls-server-name'] || undefined,
    insecure: cluster['insecure-skip-tls-verify'] === true,
    async credentials(refused, signal) {
      const own = await readCredentials(context, endpoint);
      if (user.exec) {
        if (issued === undefined || refused || (issued.expiresAt?.getTime() ?? Infinity) <= Date.now()) {
          issued = await runExecPlugin(user.exec, cluster, own.ca, signal);
        }
        const { cert = own.cert, key = own.key, expiresAt } = issued;
        return { ...own, cert, key, expiresAt, headers: { ...issued.headers, ...own.headers } };
      }
      if (!user['auth-provider']) return own;
      if (provider === undefined || refused) provider = await loadProvider(user, endpoint);
      return withProvider(own, provider);
    },
  };
  return endpoint;
}

async function readCredentials({ cluster, user }: KubeContext, address: Endpoint): Promise<Credentials> {
  const tokenFile = user.tokenFile || user['token-file'];
  const token = tokenFile ? kubeconfigText(await readNamedFile('tokenFile', tokenFile), '"tokenFile": ') : user.token;
  const headers: Record<string, string> = {};
  if (tokenFile || token) headers.authorization = bearer(token ?? '');
  else if (user.username) headers.authorization = basic(user.username, user.password ?? '');
  if (user.as) headers['impersonate-user'] = user.as;
  return {
    address,
    headers,
    ca: await pem(cluster, 'certificate-authority'),
    cert: await pem(user, 'client-certificate'),
    key: await pem(user, 'client-key'),
  };
}

/** From the field's inline twin, else from the file that it names. Only the ASCII between PEM's markers counts. */
async function pem<Field extends string>(
  entry: Partial<Record<NoInfer<Field | `${Field}-data`>, string | null>>,
  field: Field,
): Promise<string | undefined> {
  const [base64, file] = [entry[`${field}-data`], entry[field]];
  if (base64) return Buffer.from(base64, 'base64').toString();
  return file ? (await readNamedFile(field, file)).toString() : undefined;
}

async function readNamedFile(field: string, file: string): Promise<Buffer> {
  try {
    return await readFile(file);
  } catch (error) {
    // Node's message quotes the path, and a token or a key is easily pasted where its path belongs.
    const code = codeOf(error) ?? 'unknown error';
    throw new KubeconfigError(`the file that the kubeconfig names in "${field}" cannot be read (${code})`);
  }
}

/** The whole of client-node takes half a second and 60 MB to load, and only an `auth-provider` needs it. */
async function loadProvider(user: KubeContext['user'], { server }: Endpoint): Promise<KubeConfig> {
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server: server.href, skipTLSVerify: true },
    { name: 'user', authProvider: user['auth-provider'], token: user.token ?? undefined },
  );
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
  const { headers, cert = own.cert, key = own.key } = pluginOutput.parse(options);
  const token = headers?.Authorization?.replace(/^Bearer /, '');
  return { ...own, cert, key, headers: token ? { ...own.headers, authorization: bearer(token) } : own.headers };
}
