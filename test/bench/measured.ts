import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import type { IsolatedProcess } from '../../hack/lib/tunebridge.js';

/** Linux reports CPU time in hundredths of a second on every architecture that Node supports. */
const TICK_MS = 10;

/** A process, seen only from outside. */
export class Measured {
  constructor(readonly child: IsolatedProcess) {}

  memoryMiB(): { now: number; peak: number } {
    const status = this.#proc('status');
    const read = (field: string) => Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1]) / 1024;
    return { now: read('VmRSS'), peak: read('VmHWM') };
  }

  /** The peak since the last call. */
  takePeakMiB(): number {
    const { peak } = this.memoryMiB();
    writeFileSync(`/proc/${this.child.pid}/clear_refs`, '5');
    return peak;
  }

  cpuMs(): number {
    const fields = this.#proc('stat')
      .replace(/^.*\) /, '')
      .split(' ');
    return (Number(fields[11]) + Number(fields[12])) * TICK_MS;
  }

  descriptors(): number {
    return readdirSync(`/proc/${this.child.pid}/fd`).length;
  }

  async stop(): Promise<void> {
    const code = await this.child.stop();
    if (code !== 0) throw new Error(`tunebridge exited ${code}:\n${this.child.lastLines()}`);
  }

  #proc(file: string): string {
    return readFileSync(`/proc/${this.child.pid}/${file}`, 'utf8');
  }
}
