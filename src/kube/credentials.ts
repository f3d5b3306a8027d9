import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import * as z from 'zod';
import { codeOf, messageOf } from '../runtime/errors.js';
import {
  basic,
  bearer,
  type Credentials,
  type Endpoint,
  type HeaderMap,
  isLoopback,
  KubeconfigError,
  parseProxyUrl,
  parseServerUrl,
  type ServerAddress,
} from './endpoint.js';
import { type ExecCredential, runExecPlugin } from './exec-plugin.js';
import { type KubeContext, kubeconfigText } from './kubeconfig-text.js';
import { proxyFromEnv } from './proxy-env.js';

/** Reads whatever files, and runs whatever plugin, the context names. Vet an untrusted one first. */
export function endpointOf(context: KubeContext, env = process.env): Endpoint {
  const { cluster } = context;
  const server = parseServerUrl((cluster.server ?? '').replace(/\/$/, ''));
  const proxy = cluster['proxy-url'] ? parseProxyUrl(cluster['proxy-url']) : proxyFromEnv(server, env);
  // No credential crosses a network in the clear.
  const user = server.protocol === 'https:' || [server, proxy ?? server].every(isLoopback) ? context.user : {};
  const asWhom = impersonation(context.user);
  let provider: KubeConfig | undefined;
  let issued: ExecCredential | undefined;
  const address: ServerAddress = {
    server,
    proxy,
    serverName: cluster['tls-server-name'] || undefined,
    insecure: cluster['insecure-skip-tls-verify'] === true,
    compression: cluster['disable-compression'] !== true,
  };
  return {
    ...address,
    async credentials(refused, signal) {
      const own = await readCredentials({ cluster, user }, address, asWhom);
      // As in kubectl, a plugin is not run for a user who has other credentials.
      if (user.exec && own.headers.authorization === undefined && !own.cert) {
        if (issued === undefined || refused || (issued.expiresAt?.getTime() ?? Infinity) <= Date.now()) {
          issued = await runExecPlugin(user.exec, cluster, own.ca, signal);
        }
        return { ...own, ...issued, headers: { ...issued.headers, ...own.headers } };
      }
      if (!user['auth-provider']) return own;
      if (provider === undefined || refused) provider = await loadProvider(user, address);
      return withProvider(own, provider);
    },
  };
}

async function readCredentials(
  { cluster, user }: KubeContext,
  address: ServerAddress,
  asWhom: HeaderMap,
): Promise<Credentials> {
  const authorization = await authorizationOf(user);
  const cert = await pem(user, 'client-certificate');
  return {
    address,
    headers: authorization === undefined ? asWhom : { ...asWhom, authorization },
    ca: await pem(cluster, 'certificate-authority'),
    cert,
    key: cert && (await pem(user, 'client-key')),
  };
}

/** A token's file comes first, and the inline token stands in while that cannot be read. */
async function authorizationOf(user: KubeContext['user']): Promise<string | undefined> {
  const tokenFile = user.tokenFile || user['token-file'];
  try {
    if (tokenFile) return bearer(kubeconfigText(await readNamedFile('tokenFile', tokenFile), '"tokenFile": '));
  } catch (error) {
    if (!user.token) throw error;
  }
  if (user.token) return bearer(user.token);
  return user.username ? basic(user.username, user.password ?? '') : undefined;
}

function impersonation(user: KubeContext['user']): HeaderMap {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  const fields: (readonly [string, readonly (string | null | undefined)[]])[] = [
    ['user', [user.as]],
    ['uid', [user['as-uid']]],
    ['group', user['as-groups'] ?? []],
    ...extras.map(
      ([key, values]) => [`extra-${key.toLowerCase().replace(/[^a-z\d._-]/gu, percentEncoded)}`, values ?? []] as const,
    ),
  ];
  // Node sends a header as Latin-1, and the server reads UTF-8.
  const headers = fields
    .map(
      ([name, values]) =>
        [`impersonate-${name}`, values.flatMap((one) => (one ? Buffer.from(one).toString('latin1') : []))] as const,
    )
    .filter(([, values]) => values.length > 0);
  if (headers.length > 0 && !user.as)
    throw new KubeconfigError('"as-uid", "as-groups" and "as-user-extra" need "as"; add it, or remove them');
  return Object.fromEntries(headers);
}

function percentEncoded(text: string): string {
  return Buffer.from(text).toString('hex').replace(/../g, '%$&');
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
    throw new KubeconfigError(
      `the file that the kubeconfig names in "${field}" cannot be read (${code}); check its path and permissions`,
    );
  }
}

/** The whole of client-node takes half a second and 60 MB to load, and only an `auth-provider` needs it. */
async function loadProvider(user: KubeContext['user'], { server }: ServerAddress): Promise<KubeConfig> {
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
