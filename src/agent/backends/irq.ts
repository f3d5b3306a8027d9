import { constants, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import difference from 'lodash/difference.js';
import intersection from 'lodash/intersection.js';
import { statOf, unlessAbsent } from '../../host/root.js';
import { viewOf } from '../../host/view.js';
import { codeOf } from '../../runtime/errors.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { maskOf, packCpuList } from '../../tuned/loader/cpu-list.js';
import { defaultIrq, irqBackend, irqsOf, withinPrefix } from '../../tuned/plugins/irq.js';
import { cpusOf } from '../../tuned/plugins/values.js';
import { type Backend, type EngineContext, hasValue, type WriteTarget } from '../engine/backend.js';
import { recordsOf, type ValueRecords } from '../engine/records.js';

/** The CPUs of interrupts. One that the kernel will not move, such as an NVMe queue's, counts as absent. */
export class IrqBackend implements Backend {
  readonly name = irqBackend;
  readonly isPerBoot = true;
  readonly #context: EngineContext;
  /** Newer kernels make the file of such an interrupt read-only. Older ones tell only by refusing a write. */
  readonly #immovable = new Set<string>();

  constructor(context: EngineContext) {
    this.#context = context;
  }

  /** What we wrote for a narrower list is within a wider one too, so after an edit the CPUs are worked out anew. */
  plan(assignments: readonly Assignment[]): Promise<WriteTarget[]> {
    // Once an interrupt has gone, another may get its number.
    const named = new Set(assignments.map(({ id }) => id));
    for (const path of this.#immovable) if (!named.has(path)) this.#immovable.delete(path);
    const targets = assignments.filter(hasValue).map((target) => {
      const { held = target.value, isWritten } = this.#records[target.id] ?? {};
      if (!isWritten || held === target.value) return target;
      const value = this.#cpusFor(target.id, target.value);
      return held === value ? target : { ...target, value };
    });
    return Promise.resolve(targets);
  }

  read(path: string): Promise<string | undefined> {
    const [found, records] = [this.#cpusIn(path), this.#records];
    // One that has appeared since with our default would have had the node's.
    const { isWritten, original, alike = [] } = records[defaultIrq.path] ?? {};
    const isHeir = !(path in records) && isWritten && !alike.includes(path) && found === this.#cpusIn(defaultIrq.path);
    return Promise.resolve(isHeir ? original : found);
  }

  alikeOf(path: string, value: string): string[] | undefined {
    if (path !== defaultIrq.path) return undefined;
    const cpus = this.#cpusFor(path, value);
    return irqsOf(viewOf(this.#context.root)).flatMap((one) => (this.#cpusIn(one.path) === cpus ? one.path : []));
  }

  async write(path: string, value: string): Promise<void> {
    const mask = maskOf(cpusOf(this.#cpusFor(path, value)));
    try {
      await writeFile(this.#locate(path), `${mask}\n`, { flag: constants.O_WRONLY | constants.O_TRUNC });
    } catch (error) {
      if (codeOf(error) === 'ENOSPC')
        throw new Error('those CPUs have no room for more interrupts; allow more CPUs', { cause: error });
      if (codeOf(error) === 'EIO' || codeOf(error) === 'EPERM') this.#immovable.add(path);
      else unlessAbsent(error);
    }
  }

  /** So irqbalance may move an interrupt among the CPUs that are allowed. */
  isSame(written: string, found: string): boolean {
    if (!written.startsWith(withinPrefix)) return written === found;
    return difference(cpusOf(found), cpusOf(written.slice(withinPrefix.length))).length === 0;
  }

  get #records(): ValueRecords {
    return recordsOf(this.#context.store.state, this.name);
  }

  #cpusFor(path: string, value: string): string {
    if (!value.startsWith(withinPrefix)) return value;
    const allowed = value.slice(withinPrefix.length);
    return packCpuList(intersection(cpusOf(this.#records[path]?.original ?? ''), cpusOf(allowed))) || allowed;
  }

  /** Synchronous, since a node may have a thousand interrupts. */
  #cpusIn(path: string): string | undefined {
    const local = this.#locate(path);
    if (this.#immovable.has(path) || ((statOf(local)?.mode ?? 0) & constants.S_IWUSR) === 0) return undefined;
    try {
      return packCpuList(cpusOf(`0x${readFileSync(local, 'utf8')}`)) || undefined;
    } catch (error) {
      return unlessAbsent(error);
    }
  }

  #locate(path: string): string {
    if (!/^\/proc\/irq\/(?:\d+\/|default_)smp_affinity$/.test(path)) throw new Error('it is no interrupt');
    return this.#context.root.locate(path);
  }
}
