import groupBy from 'lodash/groupBy.js';
import isEmpty from 'lodash/isEmpty.js';
import mapValues from 'lodash/mapValues.js';
import { viewOf } from '../../host/view.js';
import type { HeldValue, IsNamed, WriteTarget } from './backend.js';
import { fallbacksOf } from './fallbacks.js';
import { handOver } from './handover.js';
import { isOutOfBounds, NotKept, type PassContext } from './pass-context.js';
import type { ValueRecord, ValueRecords } from './records.js';
import { writeOnly } from './values.js';

/**
 * @reference agent Restoring
 * A key that leaves the tuning gets its original back if the agent ever wrote it, and so do the keys that it reset. The
 * newest goes first. Where the kernel refuses, a warning says that the value stays until a reboot. A setting that
 * only changes its name, as a pool of huge pages does from `[sysfs]` to `vm.nr_hugepages`, is not restored in between.
 *
 * A key that leaves while one that resets it stays gets what that one gives a new node. So beside `net.ipv4.ip_forward=1`,
 * an interface's `forwarding` becomes 1, and has its original once both have left. There are two exceptions. One NUMA
 * node's huge pages get their original, and the kernel spreads what `vm.nr_hugepages` then lacks over all nodes. A VLAN's
 * MTU that was tuned before its card's stays, with a warning, until the card's allows its original.
 *
 * `agent --revert` needs no API server. If it reaches one, it also deletes the Profile and the Node's annotations. It
 * takes out the [kernel arguments](kernel-arguments.md) that the agent wrote, and leaves [files and
 * units](gardener.md); their journal goes if the last config has none. It exits 1 and keeps the state file if an
 * original cannot be restored, or if the file has a top-level field from a newer agent.
 */

/** Puts back the originals of what is no longer named, and then forgets them. */
export class Restorer {
  readonly #pass: PassContext;
  /** By id, why an original could not be restored. */
  readonly #stuck = new Map<string, unknown>();
  /** The ids whose originals wait for their device to come back. */
  readonly #away = new Set<string>();
  #fallbacks: ReadonlyMap<string, string> = new Map();

  constructor(pass: PassContext) {
    this.#pass = pass;
  }

  async restore(isNamed: IsNamed, targets: readonly WriteTarget[]): Promise<void> {
    const leaving = recordsWhere(this.#pass.records, (id, record) => !isNamed(id, record));
    if (this.#pass.mayWrite && !isEmpty(leaving)) await handOver(this.#pass, leaving, targets);
    const unnamed = mapValues(leaving, (record, id) => this.#pass.records[id] ?? record);
    if (!isEmpty(unnamed)) this.#fallbacks = await fallbacksOf(this.#pass, unnamed, targets);
    const due = Object.entries((await this.#pass.boot?.release(unnamed)) ?? unnamed).toReversed();
    // Restoring a broad key, such as `conf.all.forwarding`, can undo a narrow one. A second sweep mends that, but only
    // among originals that were read together: one that was read later may be the broad key's work.
    const rounds = Object.values(groupBy(due, ([, { round = 0 }]) => round)).toReversed();
    for (const [id, record] of rounds.flatMap((some) => (this.#pass.mayWrite ? [...some, ...some] : some))) {
      this.#away.delete(id);
      if (this.#isAway(id, record)) this.#away.add(id);
      else if (!this.#stuck.has(id))
        await this.#putBack(id, record, isNamed).catch((error: unknown) => this.#stuck.set(id, error));
    }
    if (this.#pass.options.isPaused) return;
    const kept = recordsWhere(
      this.#pass.records,
      (id) => !(id in unnamed) || this.#stuck.has(id) || this.#away.has(id),
    );
    await this.#pass.boot?.undo((id, record) => id in kept || isNamed(id, record), this.#writeBack.bind(this));
    if (this.#pass.mayWrite) await this.#pass.keep(kept);
  }

  /** An original that was out of bounds may be within them, now that the other keys have their values. */
  async finish(isNamed: IsNamed): Promise<void> {
    const { isPerBoot } = this.#pass.backend;
    for (const id of this.#pass.options.isReverting ? this.#away : []) {
      const { key = id, original = '' } = this.#pass.records[id] ?? {};
      const cause = 'its device is offline or in a pod; revert again when it is back, or reboot';
      this.#pass.report.warn(key, `its original ${this.#pass.quote(original)} cannot be restored`, cause);
    }
    for (const [id, first] of this.#stuck) {
      const record = this.#pass.records[id];
      if (record === undefined) continue;
      try {
        if (!this.#pass.hasWritten || !isOutOfBounds(first)) throw first;
        await this.#putBack(id, record, isNamed);
        await this.#pass.keep(
          recordsWhere(this.#pass.records, (other) => other !== id),
          'afterPass',
        );
      } catch (error) {
        const stays = `so the tuned value stays${isPerBoot ? ' until a reboot' : ''}`;
        const { value, whose } = this.#wayBack(id, record.original);
        const text = `${whose} ${this.#pass.quote(value)} cannot be restored, ${stays}`;
        this.#pass.report.warn(record.key, text, error, isPerBoot ? 'warning' : 'error');
      }
    }
  }

  #isAway(id: string, { isWritten, device }: ValueRecord): boolean {
    const { backend, options } = this.#pass;
    return isWritten && backend.tracker?.isAway(id, device, viewOf(options.root)) === true;
  }

  async #putBack(id: string, { key, original, isWritten, resets }: ValueRecord, isNamed: IsNamed): Promise<void> {
    // The kernel refuses a 0 here, and writes it itself when the partner is restored.
    const partner = this.#pass.records[this.#pass.backend.partnerOf?.(id)?.id ?? id];
    const isZeroedByPartner = original === '0' && (partner?.original ?? '0') !== '0';
    const isHandedOn = this.#pass.namesakesOf(id).some(([other, one]) => one.isWritten && isNamed(other, one));
    if (!isWritten || isZeroedByPartner || isHandedOn || original === writeOnly) return;
    const others = Object.entries(resets ?? {}).filter(([other]) => !isNamed(other, { key }));
    const ways = others.map(([other, value]) => ({ id: other, value, whose: 'its original' }));
    for (const { id: one, value, whose } of [{ id, ...this.#wayBack(id, original) }, ...ways]) {
      const found = await this.#pass.backend.read(one);
      if (found !== undefined && !this.#pass.isSame(value, found))
        await this.#writeBack({ id: one, key, value }, found, whose);
    }
  }

  #wayBack(id: string, original: string): { readonly value: string; readonly whose: string } {
    const value = this.#fallbacks.get(id) ?? original;
    return { value, whose: value === original ? 'its original' : "a broader key's" };
  }

  async #writeBack({ id, key, value }: HeldValue, found: string, whose: string): Promise<void> {
    const backend = this.#pass.backend;
    if (!this.#pass.mayWrite) {
      const [live, original] = [this.#pass.show(found), this.#pass.show(value)];
      this.#pass.report.observations.push({
        backend: backend.name,
        id,
        key,
        live,
        original,
        differs: true,
        isLeftOver: true,
      });
      return this.#pass.describe(key, `${whose} ${this.#pass.quote(value)}`, found);
    }
    await backend.write(id, value);
    this.#pass.hasWritten = true;
    const kept = (await backend.read(id)) ?? value;
    if (!this.#pass.isSame(value, kept) && (kept === found || !this.#pass.isRounded(id, value, kept)))
      throw new NotKept('the kernel did not keep it');
    this.#pass.options.logger.info({ key, backend: backend.name, id, from: found, to: value }, 'restored a key');
  }
}

function recordsWhere(records: ValueRecords, test: (id: string, record: ValueRecord) => boolean): ValueRecords {
  return Object.fromEntries(Object.entries(records).filter(([id, record]) => test(id, record)));
}
