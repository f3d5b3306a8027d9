import { rmdir } from 'node:fs/promises';
import { isSameData, keepUnknownFields, unknownFields } from '../api/stored.js';
import { messageOf, UsageError } from '../runtime/errors.js';
import { stateFolder } from './context.js';
import type { HostContext } from './engine/backend.js';
import type { EngineStore } from './engine/records.js';
import type { AgentState, StateDocument } from './state-format.js';
import { afterReboot, decodeState, encodeState, stateSchema, stateVersion } from './state-format.js';

export const statePath = `${stateFolder}/state.json`;

/** The fields by which an item of a list is found again. */
const itemIdentity = ['path', 'name', 'backend', 'id', 'message'];
const emptyDocument: StateDocument = { version: stateVersion, files: {}, reloads: [] };

/** The state file. A dry run reads it, and keeps its changes to itself. */
export class StateFile implements EngineStore {
  readonly #host: HostContext;
  /** As it is stored, with the fields that this release does not know. */
  #document: StateDocument;
  #state: AgentState;
  /** What this release knows of the file on disk. */
  #saved: StateDocument;

  private constructor(host: HostContext, document: StateDocument) {
    this.#host = host;
    this.#document = document;
    this.#state = decodeState(stateSchema.parse(document));
    this.#saved = encodeState(this.#state);
  }

  /** A file that cannot be read stops the agent, because carrying on would save our own values as the originals. */
  static async open(host: HostContext): Promise<StateFile> {
    try {
      const text = await host.root.readText(statePath);
      return new StateFile(host, text === undefined ? emptyDocument : parseState(text));
    } catch (error) {
      const fix = 'it holds the original values, so restore it, or move it away and reboot the node';
      throw new UsageError(`cannot read ${statePath} under ${host.root.folder}: ${messageOf(error)}; ${fix}`);
    }
  }

  get state(): AgentState {
    return this.#state;
  }

  /** The top-level fields that a newer release has added. */
  get unknownFields(): string[] {
    return unknownFields(stateSchema, this.#document).flatMap(({ path }) => (path.length === 1 ? path : []));
  }

  /** Returns the boot ID, if the host has one. A new boot is stored by the next save, and this is safe to repeat. */
  async enterBoot(): Promise<string | undefined> {
    const bootId = (await this.#host.root.readText('/proc/sys/kernel/random/boot_id'))?.trim() || undefined;
    const last = this.#state.bootId;
    if (bootId === undefined || bootId === last) return bootId;
    this.#document = { ...(last === undefined ? this.#document : afterReboot(this.#document)), bootId };
    this.#state = decodeState(stateSchema.parse(this.#document));
    // A first boot ID is no reason to write a file.
    if (last === undefined) this.#saved = encodeState(this.#state);
    return bootId;
  }

  async save(change: Partial<AgentState>): Promise<void> {
    const next = { ...this.#state, ...change };
    const encoded = encodeState(next);
    if (!isSameData(encoded, this.#saved)) {
      const document = keepUnknownFields(stateSchema, this.#document, encoded, itemIdentity);
      checkDocument(document);
      try {
        const text = `${JSON.stringify(document, undefined, 2)}\n`;
        if (!this.#host.dryRun) await this.#host.root.write(this.#host.root.resolve(statePath), text, 0o600);
      } catch (error) {
        throw new Error(`cannot save ${statePath}: ${messageOf(error)}`, { cause: error });
      }
      this.#document = document;
      this.#saved = encoded;
    }
    this.#state = next;
  }

  async remove(): Promise<void> {
    await this.#host.root.remove(this.#host.root.resolve(statePath));
    // It may hold other files, or be a mount point.
    await rmdir(this.#host.root.locate(stateFolder)).catch(() => {});
  }
}

export function parseState(text: string): StateDocument {
  const document: unknown = JSON.parse(text);
  checkDocument(document);
  return document;
}

/** Unlike parsing, this leaves unknown fields in place. */
function checkDocument(document: unknown): asserts document is StateDocument {
  const field = stateSchema.safeParse(document).error?.issues[0]?.path.join('.');
  if (field === 'version')
    throw new Error(`it is not in format version ${stateVersion}, so a newer agent may have written it`);
  if (field !== undefined) throw new Error(`its field "${field}" is not valid`);
}
