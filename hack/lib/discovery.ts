import { ApiError, type Connection } from './connection.js';

const KINDS_BY_API_VERSION: Readonly<Record<string, readonly string[]>> = {
  'apiextensions.k8s.io/v1': ['CustomResourceDefinition'],
  'apps/v1': ['DaemonSet', 'Deployment', 'StatefulSet'],
  'coordination.k8s.io/v1': ['Lease'],
  'hypershift.openshift.io/v1beta1': ['HostedCluster', 'HostedControlPlane', 'NodePool'],
  'rbac.authorization.k8s.io/v1': ['ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding'],
  'tuned.openshift.io/v1': ['Profile', 'Tuned'],
};

export interface Resource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespaced: boolean;
  /** The collection in one namespace, or in all. */
  path(namespace?: string): string;
}

/** Turns kinds into paths, asking the server once for each kind that it knows. */
export class Discovery {
  readonly #connection: Connection;
  readonly #found = new Map<string, Resource>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Takes `group/version/Kind`; for core kinds and those listed above, `Kind` is enough. */
  async resource(name: string): Promise<Resource> {
    const resource = this.#found.get(name) ?? (await this.#ask(name));
    this.#found.set(name, resource);
    return resource;
  }

  async #ask(name: string): Promise<Resource> {
    const parts = name.split('/');
    const kind = parts.pop() ?? name;
    const apiVersion = parts.length > 0 ? parts.join('/') : usualApiVersion(kind);
    const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;

    const listed: { resources: { name: string; kind: string; namespaced: boolean }[] } = await this.#connection.request(
      'GET',
      root,
    );
    const entry = listed.resources.find((it) => it.kind === kind && !it.name.includes('/'));
    if (entry === undefined) throw new ApiError(404, `the server has no kind ${kind} in ${apiVersion}`);
    const { namespaced, name: plural } = entry;
    return {
      apiVersion,
      kind,
      namespaced,
      path: (namespace) =>
        namespaced && namespace ? `${root}/namespaces/${namespace}/${plural}` : `${root}/${plural}`,
    };
  }
}

function usualApiVersion(kind: string): string {
  return Object.entries(KINDS_BY_API_VERSION).find(([, kinds]) => kinds.includes(kind))?.[0] ?? 'v1';
}
