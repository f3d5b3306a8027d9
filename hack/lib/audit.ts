import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export const WRITE_VERBS: readonly string[] = ['create', 'update', 'patch', 'delete', 'deletecollection'];

/** One entry for each finished request, and one more when a watch or a write starts. The server's own are left out. */
export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'Metadata', verbs: WRITE_VERBS },
    { level: 'Metadata', omitStages: ['RequestReceived'] },
  ],
};

/** A write that a test holds up, or whose server it has killed, is not waited for any longer. */
const MAX_WRITE_MS = 1000;

export interface AuditEntry {
  readonly auditID: string;
  readonly stage: 'RequestReceived' | 'ResponseStarted' | 'ResponseComplete' | 'Panic';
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
  readonly #writesUnderWay = new Map<string, AuditEntry>();
  #offsetBytes = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** A write's result can be read before its end is logged, so it waits for the writes that have begun. */
  async read({ user, verbs, resource, namespace }: AuditFilter = {}): Promise<AuditEntry[]> {
    const isWanted = (entry: AuditEntry): boolean =>
      (user === undefined || entry.user.username === user) &&
      (verbs === undefined || verbs.includes(entry.verb)) &&
      (resource === undefined || entry.objectRef?.resource === resource) &&
      (namespace === undefined || entry.objectRef?.namespace === namespace);
    await this.#catchUp();
    for (const { auditID, stageTimestamp } of [...this.#writesUnderWay.values()].filter(isWanted)) {
      while (this.#writesUnderWay.has(auditID) && Date.now() < Date.parse(stageTimestamp) + MAX_WRITE_MS) {
        await sleep(5);
        await this.#catchUp();
      }
    }
    return this.#entries.filter(isWanted);
  }

  async #catchUp(): Promise<void> {
    const start = this.#offsetBytes;
    const added = await text(createReadStream(this.#path, { start }));
    // A concurrent read got there first, but it may have seen less of the file.
    if (this.#offsetBytes !== start) return this.#catchUp();
    for (const line of added.split('\n').slice(0, -1)) {
      const entry: AuditEntry = JSON.parse(line);
      this.#writesUnderWay.delete(entry.auditID);
      if (entry.stage === 'RequestReceived') this.#writesUnderWay.set(entry.auditID, entry);
      else this.#entries.push(entry);
      this.#offsetBytes += Buffer.byteLength(line) + 1;
    }
  }
}
