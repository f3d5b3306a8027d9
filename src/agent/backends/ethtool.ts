import groupBy from 'lodash/groupBy.js';
import isEqual from 'lodash/isEqual.js';
import uniqBy from 'lodash/uniqBy.js';
import { viewOf } from '../../host/view.js';
import { messageOf } from '../../runtime/errors.js';
import { quote } from '../../text/findings.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { type EthtoolGroup, ethtoolBackend } from '../../tuned/plugins/net.js';
import { type Backend, type EngineContext, hasValue, type PassReport, type WriteTarget } from '../engine/backend.js';
import { NotKept } from '../engine/pass-context.js';
import { recordsOf } from '../engine/records.js';
import { isRounded } from '../engine/values.js';
import { type CardParameters, parseEthtool, requestIn } from './ethtool-output.js';
import { cardTracker } from './trackers.js';

const flags: Readonly<Record<EthtoolGroup, { readonly show: readonly string[]; readonly change: string }>> = {
  features: { show: ['-k'], change: '-K' },
  ring: { show: ['-g'], change: '-G' },
  channels: { show: ['-l'], change: '-L' },
  coalesce: { show: ['-c'], change: '-C' },
  pause: { show: ['-a'], change: '-A' },
  wake_on_lan: { show: [], change: '-s' },
};
/** ethtool ends with 75 for a card that tells nothing of its link. */
const lacking = /not supported|ended with 75$/i;
/** A card answers so while it is being reset, and some do for as long as they sleep. */
const detached = /no such device/i;
const timeoutMs = 30_000;

interface ParameterId {
  readonly device: string;
  readonly group: EthtoolGroup;
  readonly name: string;
  /** What the ids of one group of one card begin with. */
  readonly prefix: string;
}

/** The parameters of network cards. A change can reset a card, so a group changes in few steps, and not in vain for ever. */
export class EthtoolBackend implements Backend {
  readonly name = ethtoolBackend;
  readonly isPerBoot = true;
  readonly mayRound = true;
  readonly tracker = cardTracker(/^\S+/);
  readonly #context: EngineContext;
  /** In this pass, by prefix. */
  readonly #shown = new Map<string, Promise<CardParameters>>();
  /** In this pass, by id. What is named and cannot be set has no value. */
  #wanted: ReadonlyMap<string, string | undefined> = new Map();
  /** By `#lastingId`, a value that was sent alone and not kept or that another undoes, and what its group then held. */
  readonly #futile = new Map<string, { readonly value: string; readonly card: CardParameters }>();
  /** By `#lastingId`, a value that the driver has no way to set, though it shows the parameter. */
  readonly #unsupported = new Map<string, string>();

  constructor(context: EngineContext) {
    this.#context = context;
  }

  async plan(assignments: readonly Assignment[], report: PassReport): Promise<Assignment[]> {
    this.#shown.clear();
    const targets: Assignment[] = [];
    for (const asked of Object.values(groupBy(assignments.filter(hasValue), ({ id }) => partsOf(id).prefix))) {
      const parts = partsOf(asked[0]?.id ?? '');
      // Reading them reports the fault.
      const card = await this.#show(parts).catch((): CardParameters => new Map());
      const named = parts.group === 'channels' ? inCardsMode(asked, card) : asked.flatMap((one) => partsIn(one, card));
      for (const target of uniqBy(named.toReversed(), 'id').toReversed()) {
        const { name, device } = partsOf(target.id);
        const limit = card.get(name)?.limit;
        const isTooHigh = limit !== undefined && !isWithin(target.value, limit);
        targets.push(isTooHigh ? { ...target, value: undefined } : target);
        if (isTooHigh)
          report.warn(
            target.key,
            `${name} stays as it is on ${device}, which allows at most ${quote(limit)}; lower it`,
          );
      }
    }
    this.#wanted = new Map([
      ...assignments.map(({ id }) => [id, undefined] as const),
      ...targets.map(({ id, value }) => [id, value] as const),
    ]);
    return targets;
  }

  async read(id: string): Promise<string | undefined> {
    const [parts, wanted] = [partsOf(id), this.#wanted.get(id)];
    if (wanted !== undefined && this.#unsupported.get(this.#lastingId(id)) === wanted) return undefined;
    const found = (await this.#show(parts)).get(parts.name)?.value;
    // A wanted feature must be in effect, whereas a restored one need only be requested again.
    return found === undefined || wanted !== undefined ? found : requestIn(found);
  }

  async write(id: string, written: string): Promise<void> {
    const [parts, value] = [partsOf(id), requestIn(written)];
    const ownStep = stepOf(parts, value);
    for (let step = 0; step <= ownStep; step++) {
      const due = await this.#due(parts, step);
      const helps = step < ownStep ? due.size > 0 : due.has(id) && due.size > 1;
      // One bad value must not hold up the rest, nor be blamed on them: each gets a write of its own.
      if (helps) await this.#change(parts, due).catch(() => {});
    }
    const found = await this.read(id);
    if (found === undefined || found === value) return;
    if (!(await this.#isFutile(id, value))) return this.#changeAlone(id, value);
    if (!isRounded(id, value, found))
      throw new NotKept('the card took the value and kept another; use one that it can hold');
  }

  /** Some drivers put their own counts in place as coalescing begins to adapt, or as it ends. */
  async resetBy(id: string, value: string): Promise<string[]> {
    const parts = partsOf(id);
    const [, way] = /^adaptive-(rx|tx)$/.exec(parts.name) ?? [];
    return way && value === 'on' ? ['usecs', 'frames'].map((count) => `${parts.prefix}${way}-${count}`) : [];
  }

  isSame(written: string, found: string): boolean {
    return requestIn(written) === found;
  }

  /** What this pass will write to a group in one step. Only what has a saved original is among it. */
  async #due(parts: ParameterId, step: number): Promise<Map<string, string>> {
    const due = new Map<string, string>();
    for (const [id, { original, isWritten }] of Object.entries(recordsOf(this.#context.store.state, this.name))) {
      if (!isWritten || !id.startsWith(parts.prefix)) continue;
      const [value, found] = [this.#wanted.has(id) ? this.#wanted.get(id) : requestIn(original), await this.read(id)];
      if (value === undefined || found === undefined || value === found) continue;
      if (stepOf(parts, value) === step && !(await this.#isFutile(id, value))) due.set(id, value);
    }
    return due;
  }

  /** Only this tells what a card makes of a value, since another in the same call may have reset it. */
  async #changeAlone(id: string, value: string): Promise<void> {
    const [parts, lastingId] = [partsOf(id), this.#lastingId(id)];
    const step = stepOf(parts, value);
    const dueBefore = await this.#due(parts, step);
    try {
      await this.#change(parts, new Map([[id, value]]));
    } catch (error) {
      if (this.#wanted.get(id) !== value || !/not supported/i.test(messageOf(error))) throw error;
      this.#unsupported.set(lastingId, value);
      return;
    }
    this.#futile.delete(lastingId);
    // A feature may be waiting for another, and costs no reset.
    if (parts.group === 'features') return;
    // To send again one that this has undone would undo this, as where a card has one register for both.
    for (const [other, wanted] of await this.#due(parts, step))
      if (other === id || !dueBefore.has(other))
        this.#futile.set(this.#lastingId(other), { value: wanted, card: await this.#show(parts) });
  }

  async #isFutile(id: string, value: string): Promise<boolean> {
    return isEqual(this.#futile.get(this.#lastingId(id)), { value, card: await this.#show(partsOf(id)) });
  }

  /** It stays with a card that is renamed, and does not pass to another that takes the name. */
  #lastingId(id: string): string {
    const { device, group, name } = partsOf(id);
    return `${this.tracker.markOf(id, viewOf(this.#context.root)) ?? device} ${group} ${name}`;
  }

  async #change({ device, group, prefix }: ParameterId, values: ReadonlyMap<string, string>): Promise<void> {
    const words = [...values].flatMap(([id, value]) => [partsOf(id).name, value]);
    if (!words.every((word) => /^\w[\w-]*$/.test(word)))
      throw new Error(`ethtool takes no ${quote(words.join(' '))}; correct the value`);
    this.#shown.delete(prefix);
    const { programs, logger } = this.#context;
    await programs.runOwn('ethtool', [flags[group].change, device, ...words], { timeoutMs });
    logger.info({ device, group, to: words.join(' ') }, 'changed a card');
  }

  #show(parts: ParameterId): Promise<CardParameters> {
    const shown = this.#shown.get(parts.prefix) ?? this.#ask(parts);
    this.#shown.set(parts.prefix, shown);
    return shown;
  }

  async #ask({ device, group, prefix }: ParameterId): Promise<CardParameters> {
    const { root, programs, store } = this.#context;
    const isGone = (): boolean => root.stat(`/sys/class/net/${device}`) === undefined;
    if (isGone()) return new Map();
    if (/^-|^\*$/.test(device)) throw new Error(`ethtool would misread the name ${quote(device)}; rename the card`);
    try {
      return parseEthtool(group, await programs.runOwn('ethtool', [...flags[group].show, device], { timeoutMs }));
    } catch (error) {
      const records = Object.entries(recordsOf(store.state, this.name));
      // To take it for a card without that group would drop the originals.
      const isTuned = records.some(([id, { isWritten }]) => isWritten && id.startsWith(prefix)) && !isGone();
      if (lacking.test(messageOf(error)) || (detached.test(messageOf(error)) && !isTuned)) return new Map();
      throw error;
    }
  }
}

function partsOf(id: string): ParameterId {
  const [device = '', group = '', name = ''] = id.split(' ');
  if (!isGroup(group)) throw new Error(`this release lacks ${quote(group)}; run a newer agent`);
  return { device, group, name, prefix: `${device} ${group} ` };
}

function isGroup(word: string): word is EthtoolGroup {
  return Object.hasOwn(flags, word);
}

/** Switches off, counts, switches on: drivers refuse a count while coalescing adapts, or reset it with the switch. */
function stepOf({ group }: ParameterId, value: string): number {
  if (group !== 'coalesce' || value === 'off') return 0;
  return value === 'on' ? 2 : 1;
}

function renamed(target: WriteTarget, name: string, value = target.value): WriteTarget {
  const { prefix, device } = partsOf(target.id);
  return { ...target, id: prefix + name, value, subject: `${name} of ${device}` };
}

/** Each feature that `tso` or the like stands for has its own original, since turning `tso` on turns on all of them. */
function partsIn(target: WriteTarget, card: CardParameters): WriteTarget[] {
  const parts = [...card].filter(([, { parent }]) => parent === partsOf(target.id).name);
  return parts.length === 0 ? [target] : parts.map(([name]) => renamed(target, name));
}

/** A card has either combined channels, or receiving and sending ones. Counts for the other kind are given to its own. */
function inCardsMode(asked: readonly WriteTarget[], card: CardParameters): WriteTarget[] {
  const isUsed = (name: string): boolean => Number(card.get(name)?.value) > 0;
  const queues = asked.filter(({ id }) => partsOf(id).name !== 'other');
  const [first, names] = [queues[0], queues.map(({ id }) => partsOf(id).name)];
  const most = Math.max(0, ...queues.map(({ value }) => Number(value)));
  const own = ['combined', 'rx', 'tx'].filter(isUsed);
  if (first === undefined || most === 0 || own.length === 0 || names.some(isUsed)) return [...asked];
  return [...own.map((name) => renamed(first, name, String(most))), ...asked.filter((one) => !queues.includes(one))];
}

function isWithin(value: string, limit: string): boolean {
  if (/^\d+$/.test(limit)) return Number(value) <= Number(limit);
  return value === 'd' || value.split('').every((mode) => limit.includes(mode));
}
