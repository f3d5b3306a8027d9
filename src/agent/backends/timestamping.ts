import { basename } from 'node:path';
import { Systemctl } from '../../host/systemd.js';
import { messageOf } from '../../runtime/errors.js';
import { timestampingBackend } from '../../tuned/plugins/rtentsk.js';
import type { Backend, HostContext } from '../engine/backend.js';

/**
 * A socket that asks for timestamps, which systemd holds, so that it outlasts the agent's restarts. The kernel does not
 * count a Unix socket. A netlink socket in no group counts, takes no port and receives nothing.
 */
const socketProperties = ['ListenNetlink=route', 'Timestamping=us'];

export class TimestampingBackend implements Backend {
  readonly name = timestampingBackend;
  readonly isPerBoot = true;
  readonly #context: HostContext;
  #isSupported = true;

  constructor(context: HostContext) {
    this.#context = context;
  }

  /** systemd keeps the file of a transient unit only while that is active. */
  async read(unit: string): Promise<string | undefined> {
    if (!this.#isSupported) return undefined;
    return this.#context.root.stat(`/run/systemd/transient/${unit}`) === undefined ? 'closed' : 'open';
  }

  async write(unit: string, value: string): Promise<void> {
    const { root, programs } = this.#context;
    if (value !== 'open') return new Systemctl(root, programs).stop(unit);
    const properties = socketProperties.map((one) => `--socket-property=${one}`);
    const args = [
      `--unit=${basename(unit, '.socket')}`,
      '--description=Packet timestamps for tunebridge',
      '--collect',
      ...properties,
      'true',
    ];
    await programs.runOnNode('systemd-run', args, { timeoutMs: 30_000 }).catch((error: unknown) => {
      // Before systemd 247.
      if (!/Unknown assignment/.test(messageOf(error))) throw error;
      this.#isSupported = false;
    });
  }
}
