import { generateKeyPairSync, randomBytes, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AUDIT_POLICY } from './audit.js';
import type { Certificate } from './certificates.js';
import type { Child } from './child.js';
import { ApiEndpoint, AUDIT_FILE, CONTROLLER_USER, type EndpointDetails } from './endpoint.js';
import { eventually } from './eventually.js';
import { launch } from './launch.js';
import { removeFolder, tempFolder } from './owned.js';
import { LOOPBACK, onFreePort } from './ports.js';
import { getProgram } from './programs.js';

export interface ApiServerOptions {
  /** Names and addresses that the serving certificate covers besides 127.0.0.1 and localhost. */
  readonly sans?: readonly string[];
  /** In PEM: an authority of client certificates besides its own. */
  readonly clientCa?: string;
  /** Given last, so that they win. */
  readonly flags?: readonly string[];
}

/** A kube-apiserver that this process owns. */
export class ApiServer extends ApiEndpoint {
  readonly #program: string;
  readonly #flags: readonly string[];
  #child: Child | undefined;

  constructor(details: EndpointDetails, program: string, flags: readonly string[]) {
    super(details);
    this.#program = program;
    this.#flags = flags;
  }

  get pid(): number {
    return this.#running().pid;
  }

  /** Resolves when it is ready. After `kill`, it comes back with the same port, credentials and objects. */
  async start(): Promise<void> {
    if (this.#child?.running) throw new Error(`the API server at ${this.url} is already running`);
    this.#child = await launch(this.#program, this.#flags, async () => {
      await this.admin.request('GET', '/readyz', { timeoutMs: 5000 });
      await this.admin.get('Namespace', 'default');
    });
  }

  async kill(): Promise<void> {
    await this.#child?.kill();
    this.admin.close();
  }

  /** Connections stay open and new ones are accepted, but nothing is answered. */
  async freeze(): Promise<void> {
    const child = this.#running();
    child.signal('SIGSTOP');
    // Each thread goes on until it has heard of the signal.
    const threads = `/proc/${child.pid}/task`;
    await eventually(() =>
      readdirSync(threads).every((id) => readFileSync(`${threads}/${id}/stat`, 'utf8').includes(') T ')),
    );
  }

  thaw(): void {
    this.#running().signal('SIGCONT');
  }

  /** Ends it for good and removes its files. It is killed, because a graceful shutdown waits a minute for watches. */
  async stop(): Promise<void> {
    await this.kill();
    removeFolder(this.details.folder);
  }

  #running(): Child {
    if (!this.#child?.running) throw new Error(`the API server at ${this.url} is not running`);
    return this.#child;
  }
}

/** Any number can share one etcd: each has its own key prefix, authority and tokens. */
export async function startApiServer(
  etcd: { readonly url: string },
  { sans = [], clientCa = '', flags = [] }: ApiServerOptions = {},
): Promise<ApiServer> {
  const program = await getProgram('kube-apiserver');
  const { createAuthority, issueServingCertificate } = await import('./certificates.js');
  const authority = await createAuthority();
  const serving = await issueServingCertificate(authority, [LOOPBACK, 'localhost', ...sans]);
  const tokens = { admin: randomBytes(24).toString('hex'), tunebridge: randomBytes(24).toString('hex') };

  return onFreePort(async (port) => {
    const details = { port, folder: tempFolder('apiserver'), authority, tokens };
    const server = new ApiServer(details, program, [...configure(details, serving, clientCa, etcd.url), ...flags]);
    try {
      await server.start();
      return server;
    } catch (error) {
      await server.stop();
      throw error;
    }
  });
}

/** Writes the server's files, and gives the flags that go with them. */
function configure(
  { port, folder, authority, tokens }: EndpointDetails,
  serving: Certificate,
  clientCa: string,
  etcdUrl: string,
) {
  const file = (name: string, content: string | Buffer): string => {
    writeFileSync(join(folder, name), content, { mode: 0o600 });
    return join(folder, name);
  };
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKey = file('service-accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  const users = [
    `${tokens.admin},admin,admin,system:masters`,
    `${tokens.tunebridge},${CONTROLLER_USER},${CONTROLLER_USER},system:masters`,
  ];
  return [
    `--etcd-servers=${etcdUrl}`,
    `--etcd-prefix=/${randomUUID()}`,
    `--bind-address=${LOOPBACK}`,
    `--advertise-address=${LOOPBACK}`,
    `--secure-port=${port}`,
    `--cert-dir=${folder}`,
    `--tls-cert-file=${file('tls.crt', serving.cert)}`,
    `--tls-private-key-file=${file('tls.key', serving.key)}`,
    `--client-ca-file=${file('ca.crt', authority.cert + clientCa)}`,
    `--token-auth-file=${file('tokens.csv', users.join('\n'))}`,
    '--authorization-mode=RBAC',
    // As on OpenShift: only who may delete an object may change its owners.
    '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    `--audit-policy-file=${file('audit-policy.json', JSON.stringify(AUDIT_POLICY))}`,
    `--audit-log-path=${file(AUDIT_FILE, '')}`,
    // In megabytes. A rotation would hide entries from the reader.
    '--audit-log-maxsize=100000',
    '--service-cluster-ip-range=10.0.0.0/24',
    '--endpoint-reconciler-type=none',
    '--allow-privileged',
  ];
}
