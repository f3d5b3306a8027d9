import { closeSync, constants, openSync, writeSync } from 'node:fs';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { heldDeviceBackend } from '../../tuned/plugins/cpu.js';
import { type Backend, type EngineContext, hasValue, type WriteTarget } from '../engine/backend.js';
import { recordsOf } from '../engine/records.js';

const released = 'not requested';

/**
 * Devices such as `/dev/cpu_dma_latency`, which honour a number for as long as they are open. The value is the agent's
 * own request. The kernel follows the strictest of all, so another program's is no drift.
 */
export class HeldDeviceBackend implements Backend {
  readonly name = heldDeviceBackend;
  readonly isPerBoot = true;
  readonly #context: EngineContext;
  readonly #requests = new Map<string, { readonly descriptor: number; readonly value: string }>();

  constructor(context: EngineContext) {
    this.#context = context;
  }

  /** Requests end with their process. Renewing the last agent's is no change, so a pause does not stop it. */
  async plan(assignments: readonly Assignment[]): Promise<WriteTarget[]> {
    const { store, dryRun } = this.#context;
    for (const [id, { held }] of Object.entries(recordsOf(store.state, this.name)))
      if (held !== undefined && !dryRun && (await this.read(id)) === released) await this.write(id, held);
    return assignments.filter(hasValue);
  }

  async read(id: string): Promise<string | undefined> {
    return this.#requests.get(id)?.value ?? (this.#context.root.stat(id) && released);
  }

  /** The new request is made before the old one ends. */
  async write(id: string, value: string): Promise<void> {
    const last = this.#requests.get(id);
    if (value === released) this.#requests.delete(id);
    else this.#requests.set(id, { descriptor: this.#request(id, Number(value)), value });
    if (last !== undefined) closeSync(last.descriptor);
  }

  #request(id: string, value: number): number {
    const descriptor = openSync(this.#context.root.locate(id), constants.O_WRONLY | constants.O_NONBLOCK);
    try {
      writeSync(descriptor, Int32Array.of(value));
      return descriptor;
    } catch (error) {
      closeSync(descriptor);
      throw error;
    }
  }
}
