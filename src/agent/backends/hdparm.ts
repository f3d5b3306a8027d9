import { hdparmBackend } from '../../tuned/plugins/disk.js';
import type { Backend, EngineContext } from '../engine/backend.js';
import { recordsOf } from '../engine/records.js';

/** A disk may have to spin up first. */
const timeoutMs = 30_000;
/** The original of a spin-down timer, which is off when a disk is powered on. */
const unset = 'unset';

/** The power management of ATA disks. */
export class HdparmBackend implements Backend {
  readonly name = hdparmBackend;
  readonly isPerBoot = true;
  readonly #context: EngineContext;
  /** By id, a level that was read while the disk's counters stood at `activity`, or a timer that was written. */
  readonly #known = new Map<string, { readonly value: string | undefined; readonly activity?: string }>();

  constructor(context: EngineContext) {
    this.#context = context;
  }

  async read(id: string): Promise<string | undefined> {
    const [setting, disk] = id.split(' ');
    const activity = this.#context.root.readFact(`/sys/block/${disk}/stat`);
    if (activity === undefined) return void this.#known.delete(id);
    if (setting === 'spindown') return this.#known.get(id)?.value ?? this.#recordedTimer(id);
    // A question restarts the disk's spin-down timer, so one that has been idle is not asked again.
    if (this.#known.get(id)?.activity !== activity) {
      const level = /APM_level\s*=\s*(\d+|off)/.exec(await this.#hdparm(disk, '-B'))?.[1];
      // hdparm says the same of a command that has failed as of a disk that lacks the feature.
      if (level === undefined && recordsOf(this.#context.store.state, this.name)[id]?.isWritten)
        throw new Error('the disk does not tell its level just now');
      this.#known.set(id, { value: level === 'off' ? '255' : level, activity });
    }
    return this.#known.get(id)?.value;
  }

  async write(id: string, value: string): Promise<void> {
    const [setting, disk] = id.split(' ');
    const number = value === unset ? '0' : value;
    if (!/^\d{1,3}$/.test(number)) throw new Error('it takes a number up to 255; write one');
    await this.#hdparm(disk, setting === 'spindown' ? '-S' : '-B', number);
    this.#known.set(id, { value });
  }

  /** No disk tells its timer, so the record of what was written stands in. */
  #recordedTimer(id: string): string {
    const record = recordsOf(this.#context.store.state, this.name)[id];
    return record?.isWritten ? (record.held ?? 'unknown') : unset;
  }

  #hdparm(disk: string | undefined, ...args: string[]): Promise<string> {
    const { programs, root } = this.#context;
    return programs.runOwn('hdparm', [...args, root.locate(`/dev/${disk}`)], { timeoutMs });
  }
}
