import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import path from 'node:path';
import once from 'lodash/once.js';
import { messageOf } from '../runtime/errors.js';
import { endpointOf } from './credentials.js';
import { type Endpoint, KubeconfigError } from './endpoint.js';
import {
  inlineClusterSchema,
  inlineUserSchema,
  type KubeContext,
  type Kubeconfig,
  kubeconfigText,
  parseKubeconfig,
  selectContext,
} from './kubeconfig-text.js';

const serviceAccountDir = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface KubeconfigChoice {
  readonly kubeconfig?: string;
  readonly context?: string;
}

export interface Access {
  readonly endpoint: Endpoint;
  /** The context's namespace, or the pod's. */
  readonly namespace: string;
}

/**
 * Finds the operator's own credentials as kubectl does: the named file, else the files in
 * KUBECONFIG, else `~/.kube/config`, else the pod's ServiceAccount. These are trusted.
 */
export async function loadAccess(choice: KubeconfigChoice, env: NodeJS.ProcessEnv): Promise<Access> {
  const files = choice.kubeconfig ? [choice.kubeconfig] : defaultFiles(env);
  if (files.length === 0 && choice.context) {
    throw new KubeconfigError(`no kubeconfig to find the context "${choice.context}" in; pass --kubeconfig`);
  }
  if (files.length === 0) return accessOf(await inCluster(env), env);
  const configs = await Promise.all(files.map((file) => naming(file, () => readKubeconfig(file))));
  return naming(files.join(path.delimiter), async () => accessOf(selectContext(configs, choice.context), env));
}

function accessOf(context: KubeContext, env: NodeJS.ProcessEnv): Access {
  return { endpoint: endpointOf(context, env), namespace: context.namespace ?? 'default' };
}

/** Like `loadAccess` for one file, which is read again whenever credentials are, so that a mounted Secret can rotate. */
export async function loadRotatingEndpoint(file: string): Promise<Endpoint> {
  const load = (): Promise<{ endpoint: Endpoint; fingerprint: string }> =>
    naming(file, async () => {
      const context = selectContext([await readKubeconfig(file)]);
      return { endpoint: endpointOf(context), fingerprint: JSON.stringify(context) };
    });
  let current = await load();
  // A pipe can be read only once, and opening it again may block for ever.
  if (!(await stat(file)).isFile()) return current.endpoint;
  return {
    ...current.endpoint,
    get server() {
      return current.endpoint.server;
    },
    async credentials(refused, signal) {
      // The file may be half written: the last good reading then stands.
      const latest = await load().catch(() => current);
      if (latest.fingerprint !== current.fingerprint) current = latest;
      return current.endpoint.credentials(refused, signal);
    },
  };
}

function defaultFiles(env: NodeJS.ProcessEnv): string[] {
  const files = env.KUBECONFIG
    ? env.KUBECONFIG.split(path.delimiter)
    : [path.join(env.HOME || homedir(), '.kube', 'config')];
  return files.filter((file) => file !== '' && existsSync(file));
}

async function naming<T>(file: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (error) {
    if (looksLikeContent(file)) throw new KubeconfigError('give the path of a kubeconfig, and not its text');
    const fix = error instanceof KubeconfigError ? '' : '; check its path and permissions';
    throw new KubeconfigError(`cannot use the kubeconfig ${file}: ${messageOf(error)}${fix}`);
  }
}

/** A kubeconfig's text, plain or in base64, is often given where its path belongs, and must not be echoed. */
function looksLikeContent(file: string): boolean {
  return /[\n{]|^[\w+/=]{256,}$/.test(file) && !existsSync(file);
}

/** A relative path in it starts at its own folder. */
async function readKubeconfig(file: string): Promise<Kubeconfig> {
  const config = parseKubeconfig(kubeconfigText(await readFile(file)));
  const beside = (named: string): string => path.resolve(path.dirname(file), named);
  for (const { cluster } of config.clusters ?? []) {
    if (cluster?.['certificate-authority']) cluster['certificate-authority'] = beside(cluster['certificate-authority']);
  }
  for (const { user } of config.users ?? []) {
    for (const field of ['client-certificate', 'client-key', 'tokenFile', 'token-file'] as const) {
      if (user?.[field]) user[field] = beside(user[field]);
    }
    // A bare name is looked up in PATH.
    if (user?.exec?.command.includes(path.sep)) user.exec.command = beside(user.exec.command);
  }
  return config;
}

async function inCluster(env: NodeJS.ProcessEnv): Promise<KubeContext> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = path.join(serviceAccountDir, 'token');
  if (!host || !port || !existsSync(tokenFile)) {
    const looked = env.KUBECONFIG
      ? `no file in KUBECONFIG (${looksLikeContent(env.KUBECONFIG) ? 'it takes paths, not text' : env.KUBECONFIG}) exists`
      : '~/.kube/config does not exist';
    throw new KubeconfigError(`no kubeconfig: ${looked}, and this is not a pod; pass --kubeconfig`);
  }
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      'certificate-authority': path.join(serviceAccountDir, 'ca.crt'),
    },
    user: { tokenFile },
    namespace: (await readFile(path.join(serviceAccountDir, 'namespace'), 'utf8')).trim(),
  };
}

/** Many times a real one. Parsing more could hold up the event loop. */
const maxLength = 128 * 1024;

/**
 * Makes an endpoint from a kubeconfig that came out of a Secret. Whoever wrote it must not be able to
 * run a program or read a file through us, so the endpoint is built from the inline fields alone.
 */
export function inlineEndpoint(text: string, serverFor: (written: string) => string = (written) => written): Endpoint {
  return inlineEndpointOf(selectContext([parseKubeconfig(withinSecretLimit(text))]), serverFor);
}

/** For a text from a Secret, before it is parsed. */
export function withinSecretLimit(text: string): string {
  if (text.length > maxLength)
    throw new KubeconfigError(
      `it is larger than the limit of ${maxLength / 1024} KiB; keep only what this cluster needs`,
    );
  return text;
}

/** As `inlineEndpoint`, for what has been read from a Secret in any format. */
export function inlineEndpointOf({ cluster, user }: KubeContext, serverFor: (written: string) => string): Endpoint {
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
  // V8's substrings would keep the whole text alive, and a clone's do not. Inline credentials cannot change.
  const endpoint = endpointOf(
    structuredClone({ cluster: inlineClusterSchema.parse({ ...cluster, server }), user: inlineUserSchema.parse(user) }),
  );
  return { ...endpoint, credentials: once(endpoint.credentials) };
}
