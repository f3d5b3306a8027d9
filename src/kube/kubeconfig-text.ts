import {
  ActionOnInvalid,
  type Cluster,
  type Context,
  newClusters,
  newContexts,
  newUsers,
  type User,
} from '@kubernetes/client-node/dist/config_types.js';
import { z } from 'zod';
import { printable } from '../runtime/errors.js';
import { parsePlainYaml } from '../text/yaml/plain.js';
import { KubeconfigError } from './endpoint.js';

const text = z.string().nullish();

const clusterFields = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': text,
  'proxy-url': text,
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).nullish(),
});

const execFields = z.object({
  apiVersion: text,
  command: z.string(),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  installHint: text,
  provideClusterInfo: z.boolean().nullish(),
});

const userFields = z.object({
  token: text,
  tokenFile: text,
  'token-file': text,
  username: text,
  password: text,
  as: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  exec: execFields.nullish(),
  'auth-provider': z.looseObject({}).nullish(),
});

const documentSchema = z.object({
  'current-context': text,
  clusters: z.array(z.object({ name: z.string(), cluster: clusterFields.nullish() })).nullish(),
  users: z.array(z.object({ name: z.string(), user: userFields.nullish() })).nullish(),
  contexts: z
    .array(z.object({ name: z.string(), context: z.object({ cluster: text, user: text, namespace: text }).nullish() }))
    .nullish(),
});

export type ExecConfig = z.infer<typeof execFields>;
type KubeconfigUser = Omit<User, 'exec'> & { readonly tokenFile?: string; readonly exec?: ExecConfig | null };
/** `pluginConfig` is what the cluster's entry has to say to an exec plugin. */
export type KubeconfigCluster = Cluster & { readonly pluginConfig?: unknown };

export interface Kubeconfig {
  readonly currentContext?: string;
  readonly clusters: readonly KubeconfigCluster[];
  readonly users: readonly KubeconfigUser[];
  readonly contexts: readonly Context[];
}

export interface Selection {
  readonly cluster: KubeconfigCluster;
  readonly user: KubeconfigUser;
  readonly namespace?: string;
}

/** Reads a kubeconfig into client-node's types. It opens no file and runs nothing, whatever the text says. */
export function parseKubeconfig(source: string): Kubeconfig {
  const parsed = documentSchema.safeParse(parseYaml(source) ?? {});
  if (!parsed.success) {
    const field = parsed.error.issues[0]?.path.join('.');
    throw new KubeconfigError(field ? `"${field}" is missing or has the wrong type` : 'it is not a kubeconfig');
  }
  const { clusters, users, contexts } = parsed.data;
  const skipIncomplete = { onInvalidEntry: ActionOnInvalid.FILTER };
  return {
    currentContext: parsed.data['current-context'] || undefined,
    clusters: (clusters ?? []).flatMap((named) => {
      const forPlugin = named.cluster?.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec');
      return newClusters([named], skipIncomplete).map((read) => ({ ...read, pluginConfig: forPlugin?.extension }));
    }),
    contexts: newContexts(contexts, skipIncomplete),
    users: (users ?? []).flatMap(({ name, user }) => {
      // client-node would read `token-file` here and now, and does not know kubectl's `tokenFile`.
      const { tokenFile, 'token-file': otherSpelling, ...fields } = user ?? {};
      return newUsers([{ name, user: fields }], skipIncomplete).map((read) => ({
        ...read,
        tokenFile: tokenFile || otherSpelling || undefined,
      }));
    }),
  };
}

function parseYaml(source: string): unknown {
  const yaml = parsePlainYaml(source, { uniqueKeys: false, merge: true });
  if (yaml.state === 'invalid') throw new KubeconfigError(`it is not valid YAML (line ${yaml.line})`);
  try {
    return yaml.document.toJS();
  } catch {
    // The parser's own message quotes the text, and the text holds credentials.
    throw new KubeconfigError('it is not valid YAML');
  }
}

/** Picks a context's cluster and user. Where names repeat the first wins, as in kubectl. */
export function selectContext(config: Kubeconfig, wanted?: string): Selection {
  const name = wanted ?? config.currentContext ?? (config.contexts.length === 1 ? config.contexts[0]?.name : undefined);
  if (name === undefined) throw new KubeconfigError('it has no "current-context"');
  const context = entry(config.contexts, 'context', name);
  return {
    cluster: entry(config.clusters, 'cluster', context.cluster),
    user: context.user ? entry(config.users, 'user', context.user) : { name: '' },
    namespace: context.namespace,
  };
}

function entry<T extends { readonly name: string }>(entries: readonly T[], kind: string, name: string): T {
  const found = entries.find((candidate) => candidate.name === name);
  if (found === undefined) throw new KubeconfigError(`it has no complete ${kind} named "${printable(name, 80)}"`);
  return found;
}
