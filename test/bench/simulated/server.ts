import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Certificate, createAuthority, issueServingCertificate } from '../../../hack/lib/certificates.js';
import type { Child } from '../../../hack/lib/child.js';
import { ApiEndpoint, AUDIT_FILE } from '../../../hack/lib/endpoint.js';
import { launch } from '../../../hack/lib/launch.js';
import { removeFolder, tempFolder } from '../../../hack/lib/owned.js';
import { LOOPBACK, onFreePort } from '../../../hack/lib/ports.js';
import type { Identities } from '../identities.js';

export interface Settings {
  readonly port: number;
  readonly serving: Certificate;
  readonly identities: Identities;
  readonly adminToken: string;
  readonly auditFile: string;
}

/** The benchmark's own connection is spared. */
export interface Faults {
  /** Every cluster's connection is cut, and new ones are reset. */
  readonly isDown?: boolean;
  /** The rest get a 429. */
  readonly maxRequestsPerSecond?: number;
}

/** Stands in for an API server, for fleets that a real one on this machine could not serve. */
export class SimulatedServer extends ApiEndpoint {
  #child: Child | undefined;

  static async start(identities: Identities): Promise<SimulatedServer> {
    const authority = await createAuthority();
    const serving = await issueServingCertificate(authority, [LOOPBACK]);
    return onFreePort(async (port) => {
      const [folder, tokens] = [tempFolder('simulated'), { admin: randomUUID(), tunebridge: randomUUID() }];
      const server = new SimulatedServer({ port, folder, authority, tokens });
      const [file, auditFile] = [join(folder, 'settings.json'), join(folder, AUDIT_FILE)];
      writeFileSync(file, JSON.stringify({ port, serving, identities, adminToken: tokens.admin, auditFile }));
      const args = ['--import=tsx', fileURLToPath(new URL('main.ts', import.meta.url)), file];
      server.#child = await launch(process.execPath, args, () => server.admin.list('Namespace'));
      return server;
    });
  }

  async setFaults(faults: Faults): Promise<void> {
    await this.admin.request('PUT', '/faults', { body: faults });
  }

  async stop(): Promise<void> {
    await this.#child?.kill();
    this.admin.close();
    removeFolder(this.details.folder);
  }
}
