import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import path from 'node:path';
import { messageOf } from '../runtime/errors.js';
import { endpointOf } from './credentials.js';
import { type Endpoint, KubeconfigError } from './endpoint.js';
import { type Kubeconfig, parseKubeconfig, type Selection, selectContext } from './kubeconfig-text.js';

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
  if (files.length === 0) {
    if (choice.context)
      throw new KubeconfigError(`no kubeconfig to find the context "${choice.context}" in; pass --kubeconfig`);
    const selection = await inCluster(env);
    return { endpoint: endpointOf(selection), namespace: selection.namespace ?? 'default' };
  }
  const configs = await Promise.all(files.map((file) => naming(file, async () => readKubeconfig(file))));
  return naming(files.join(path.delimiter), async () => {
    const selection = selectContext(merge(configs), choice.context || undefined);
    return { endpoint: endpointOf(selection), namespace: selection.namespace ?? 'default' };
  });
}

/** Like `loadAccess` for one file, which is read again whenever credentials are, so that a mounted Secret can rotate. */
export async function loadRotatingEndpoint(file: string): Promise<Endpoint> {
  const load = (): Promise<{ endpoint: Endpoint; fingerprint: string }> =>
    naming(file, async () => {
      const selection = selectContext(await readKubeconfig(file));
      return { endpoint: endpointOf(selection), fingerprint: JSON.stringify(selection) };
    });
  let current = await load();
  // A pipe can be read only once, and opening it again may block for ever.
  if (!(await stat(file)).isFile()) return current.endpoint;
  const rotating: Endpoint = {
    ...current.endpoint,
    async credentials(refused, signal) {
      // The file may be half written: the last good reading then stands.
      const latest = await load().catch(() => current);
      if (latest.fingerprint !== current.fingerprint) current = latest;
      const credentials = await current.endpoint.credentials(refused, signal);
      // The address moves with the credentials, so that one server's token is never sent to another.
      const { server, proxy, serverName, insecure } = current.endpoint;
      Object.assign(rotating, { server, proxy, serverName, insecure });
      return credentials;
    },
  };
  return rotating;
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
    throw new KubeconfigError(`cannot use the kubeconfig ${file}: ${messageOf(error)}`);
  }
}

/** A kubeconfig's text, plain or in base64, is often given where its path belongs, and must not be echoed. */
function looksLikeContent(file: string): boolean {
  return /[\n{]|^[\w+/=]{256,}$/.test(file) && !existsSync(file);
}

async function readKubeconfig(file: string): Promise<Kubeconfig> {
  const bytes = await readFile(file);
  // PowerShell's `>` saves UTF-16.
  const config = parseKubeconfig(bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8'));
  const beside = (named: string | undefined): string | undefined => named && path.resolve(path.dirname(file), named);
  return {
    ...config,
    clusters: config.clusters.map((cluster) => ({ ...cluster, caFile: beside(cluster.caFile) })),
    users: config.users.map((user) => ({
      ...user,
      certFile: beside(user.certFile),
      keyFile: beside(user.keyFile),
      tokenFile: beside(user.tokenFile),
      // A bare name is looked up in PATH.
      exec: user.exec?.command.includes(path.sep)
        ? { ...user.exec, command: path.resolve(path.dirname(file), user.exec.command) }
        : user.exec,
    })),
  };
}

function merge(configs: readonly Kubeconfig[]): Kubeconfig {
  return {
    currentContext: configs.find((config) => config.currentContext !== undefined)?.currentContext,
    clusters: configs.flatMap((config) => config.clusters),
    users: configs.flatMap((config) => config.users),
    contexts: configs.flatMap((config) => config.contexts),
  };
}

async function inCluster(env: NodeJS.ProcessEnv): Promise<Selection> {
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
      name: 'in-cluster',
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      caFile: path.join(serviceAccountDir, 'ca.crt'),
      skipTLSVerify: false,
    },
    user: { name: 'service-account', tokenFile },
    namespace: (await readFile(path.join(serviceAccountDir, 'namespace'), 'utf8')).trim(),
  };
}
