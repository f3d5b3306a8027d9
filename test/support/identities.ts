import type { ApiEndpoint } from '../../hack/lib/endpoint.js';
import { uniqueName } from './servers.js';

export interface Identity {
  /** As the audit log names it. */
  readonly user: string;
  readonly token: string;
  /** Replaces what it may do. */
  allow(...resources: string[]): Promise<void>;
  /** The server answers 401 from soon after. */
  revoke(): Promise<void>;
}

/** A new ServiceAccount that may do anything to the given resources, within one namespace. */
export async function newIdentity(server: ApiEndpoint, namespace: string, resources = ['*']): Promise<Identity> {
  const { admin } = server;
  const metadata = { namespace, name: uniqueName('identity') };
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  const allow = async (...allowed: string[]): Promise<void> => {
    const rules = [{ apiGroups: ['*'], resources: allowed, verbs: ['*'] }];
    await admin.apply({ apiVersion, kind: 'Role', metadata, rules });
  };
  await admin.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
  await allow(...resources);
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: metadata.name };
  const subjects = [{ kind: 'ServiceAccount', ...metadata }];
  await admin.create({ apiVersion, kind: 'RoleBinding', metadata, roleRef, subjects });
  return {
    user: `system:serviceaccount:${namespace}:${metadata.name}`,
    token: await server.serviceAccountToken(namespace, metadata.name),
    allow,
    revoke: () => admin.delete('ServiceAccount', `${namespace}/${metadata.name}`),
  };
}

/** The request URIs of the watches that a user has open. */
export async function openWatches(server: ApiEndpoint, user: string): Promise<string[]> {
  const entries = await server.audit({ user, verbs: ['watch'] });
  const ended = new Set(entries.filter(({ stage }) => stage !== 'ResponseStarted').map(({ auditID }) => auditID));
  return entries.filter(({ auditID }) => !ended.has(auditID)).map(({ requestURI }) => requestURI);
}
