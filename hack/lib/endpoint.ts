import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { Admin } from './admin.js';
import { type AuditEntry, type AuditFilter, AuditLog, WRITE_VERBS } from './audit.js';
import type { Certificate } from './certificates.js';
import { noteCredential } from './credentials.js';
import { LOOPBACK } from './ports.js';

export const CONTROLLER_USER = 'tunebridge';
export const AUDIT_FILE = 'audit.log';

/** Plain data, so that another process can use the same server. */
export interface EndpointDetails {
  readonly port: number;
  readonly folder: string;
  readonly authority: Certificate;
  /** Both users are in system:masters. Having two lets the audit log tell the controller from the test. */
  readonly tokens: { readonly admin: string; readonly tunebridge: string };
}

export interface KubeconfigOptions {
  /** By default that of the user `tunebridge`, unless `user` is given. */
  readonly token?: string;
  readonly server?: string;
  readonly namespace?: string;
  /** Added to the cluster's fields; undefined removes one. */
  readonly cluster?: Readonly<Record<string, unknown>>;
  /** The user's fields, in place of the default token. */
  readonly user?: Readonly<Record<string, unknown>>;
}

export interface ClientCertificate extends Certificate {
  /** For `kubeconfig({ user })`. */
  readonly user: Readonly<Record<'client-certificate-data' | 'client-key-data', string>>;
}

/** What can be done with an API server without owning its process. */
export class ApiEndpoint {
  readonly details: EndpointDetails;
  readonly port: number;
  readonly url: string;
  /** In PEM. */
  readonly ca: string;
  readonly tokens: EndpointDetails['tokens'];
  readonly admin: Admin;
  readonly #auditLog: AuditLog;

  constructor(details: EndpointDetails) {
    this.details = details;
    this.port = details.port;
    this.url = `https://${LOOPBACK}:${details.port}`;
    this.ca = details.authority.cert;
    this.tokens = details.tokens;
    this.admin = new Admin({ url: this.url, ca: this.ca, token: this.tokens.admin });
    this.#auditLog = new AuditLog(join(details.folder, AUDIT_FILE));
    for (const token of Object.values(this.tokens)) noteCredential(token);
  }

  /** Text with all data inline. The cluster, the user and the context are each named `test`. */
  kubeconfig({ token, server = this.url, namespace, cluster, user }: KubeconfigOptions = {}): string {
    if (token !== undefined) noteCredential(token);
    const name = 'test';
    return stringify(
      {
        apiVersion: 'v1',
        kind: 'Config',
        'current-context': name,
        contexts: [{ name, context: { cluster: name, user: name, namespace } }],
        clusters: [{ name, cluster: { server, 'certificate-authority-data': base64(this.ca), ...cluster } }],
        users: [{ name, user: { token: token ?? (user ? undefined : this.tokens.tunebridge), ...user } }],
      },
      { lineWidth: 0 },
    );
  }

  /** A new file each time, which goes with the server. */
  kubeconfigFile(options?: KubeconfigOptions): string {
    const path = join(this.details.folder, `${randomUUID().slice(0, 8)}.kubeconfig`);
    writeFileSync(path, this.kubeconfig(options), { mode: 0o600 });
    return path;
  }

  async clientCertificate(user = CONTROLLER_USER, groups = ['system:masters']): Promise<ClientCertificate> {
    // Loaded late: the library is slow to import, and most test files never need it.
    const { issueClientCertificate } = await import('./certificates.js');
    const { cert, key } = await issueClientCertificate(this.details.authority, user, groups);
    return { cert, key, user: { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) } };
  }

  /** A new token for a ServiceAccount that exists. */
  async serviceAccountToken(namespace: string, name: string): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: {} };
    const { status } = await this.admin.request('POST', path, { body });
    noteCredential(status.token);
    return status.token;
  }

  /** Requests since the first start, oldest first. */
  audit(filter?: AuditFilter): Promise<AuditEntry[]> {
    return this.#auditLog.read(filter);
  }

  /** The writes that the user `tunebridge` tried, refused ones included. */
  writes(filter?: AuditFilter): Promise<AuditEntry[]> {
    return this.audit({ user: CONTROLLER_USER, verbs: WRITE_VERBS, ...filter });
  }
}

function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}
