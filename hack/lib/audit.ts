import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';

/** One entry for each finished request, and one more when a watch starts. The server's own requests are left out. */
export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'None', users: ['system:apiserver'] }, { level: 'Metadata' }],
};

export const WRITE_VERBS: readonly string[] = ['create', 'update', 'patch', 'delete', 'deletecollection'];

export interface AuditEntry {
  readonly auditID: string;
  readonly stage: 'ResponseStarted' | 'ResponseComplete' | 'Panic';
  readonly verb: string;
  readonly requestURI: string;
  readonly user: { readonly username?: string; readonly groups?: readonly string[] };
  readonly userAgent?: string;
  readonly objectRef?: {
    readonly resource: string;
    readonly subresource?: string;
    readonly apiGroup?: string;
    readonly namespace?: string;
    readonly name?: string;
  };
  readonly responseStatus?: { readonly code: number };
  readonly requestReceivedTimestamp: string;
  readonly stageTimestamp: string;
}

export interface AuditFilter {
  readonly user?: string;
  readonly verbs?: readonly string[];
  /** The plural, such as `tuneds`. */
  readonly resource?: string;
  readonly namespace?: string;
}

/** Reads only what was added since the last time, because tests poll a log that all of them share. */
export class AuditLog {
  readonly #path: string;
  readonly #entries: AuditEntry[] = [];
  #offsetBytes = 0;

  constructor(path: string) {
    this.#path = path;
  }

  async read({ user, verbs, resource, namespace }: AuditFilter = {}): Promise<AuditEntry[]> {
    await this.#catchUp();
    return this.#entries.filter(
      (entry) =>
        (user === undefined || entry.user.username === user) &&
        (verbs === undefined || verbs.includes(entry.verb)) &&
        (resource === undefined || entry.objectRef?.resource === resource) &&
        (namespace === undefined || entry.objectRef?.namespace === namespace),
    );
  }

  async #catchUp(): Promise<void> {
    const start = this.#offsetBytes;
    const added = await text(createReadStream(this.#path, { start }));
    // A concurrent read got there first, but it may have seen less of the file.
    if (this.#offsetBytes !== start) return this.#catchUp();
    for (const line of added.split('\n').slice(0, -1)) {
      this.#entries.push(JSON.parse(line));
      this.#offsetBytes += Buffer.byteLength(line) + 1;
    }
  }
}
