import { barriersBackend, extMountsIn, mountTable } from '../../tuned/plugins/mounts.js';
import type { Backend, HostContext } from '../engine/backend.js';

/** Whether a file system has its disk flush the write cache. */
export class BarriersBackend implements Backend {
  readonly name = barriersBackend;
  readonly isPerBoot = true;
  readonly #context: HostContext;

  constructor(context: HostContext) {
    this.#context = context;
  }

  async read(point: string): Promise<string | undefined> {
    const mount = extMountsIn((await this.#context.root.readText(mountTable)) ?? '').get(point);
    return mount && (mount.hasBarriers ? 'on' : 'off');
  }

  async write(point: string, value: string): Promise<void> {
    const options = `remount,barrier=${value === 'off' ? 0 : 1}`;
    // By default mount would also bring back the options in /etc/fstab, and so undo a `ro` that was set since.
    await this.#context.programs.runOnNode('mount', ['--options-source=mtab', '-o', options, '--target', point], {
      timeoutMs: 60_000,
    });
  }
}
