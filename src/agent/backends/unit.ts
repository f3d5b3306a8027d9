import uniq from 'lodash/uniq.js';
import { runFolder } from '../../api/names.js';
import { Systemctl, type UnitFacts } from '../../host/systemd.js';
import { messageOf } from '../../runtime/errors.js';
import type { Assignment } from '../../tuned/desired/tuning.js';
import { unitBackend, unitHarmOf } from '../../tuned/plugins/service.js';
import { type Backend, type EngineContext, hasValue, type PassReport, type WriteTarget } from '../engine/backend.js';
import { recordsOf } from '../engine/records.js';

/**
 * Whether units run, and whether they start at boot. Both originals outlast a reboot where we have changed the latter,
 * since a unit that we have disabled comes up stopped. systemd is never reloaded, which can take their devices from
 * running containers.
 */
export class UnitBackend implements Backend {
  readonly name = unitBackend;
  readonly isPerBoot = false;
  readonly #context: EngineContext;
  readonly #systemd: Systemctl;
  /** This pass's values by id, and what systemd has said in it. */
  #wanted: ReadonlyMap<string, string> = new Map();
  #report: PassReport | undefined;
  #facts: Promise<ReadonlyMap<string, UnitFacts>> | undefined;
  #fileStates: Promise<ReadonlyMap<string, string>> | undefined;
  /** The ids of units that the node will not start, through no fault. They read as absent while they are down. */
  readonly #declined = new Set<string>();

  constructor(context: EngineContext) {
    this.#context = context;
    this.#systemd = new Systemctl(context.root, context.programs);
  }

  async plan(assignments: readonly Assignment[], report: PassReport): Promise<WriteTarget[]> {
    const targets = assignments.filter(hasValue);
    this.#wanted = new Map(targets.map(({ id, value }) => [id, value]));
    this.#report = report;
    this.#forget();
    for (const id of this.#declined) if (this.#wanted.get(id) !== 'running') this.#declined.delete(id);
    const missing = new Map<string, string>();
    for (const { key, id } of targets.filter(({ value }) => value === 'running' || value === 'enabled')) {
      const { name, loadState } = await this.#factsOf(id);
      if (loadState === 'not-found' || loadState === 'masked')
        missing.set(key, `it is skipped, because ${name} is ${loadState === 'masked' ? 'masked' : 'not installed'}`);
    }
    for (const [key, why] of missing) report.warn(key, why);
    return targets.filter(({ key }) => !missing.has(key));
  }

  async read(id: string): Promise<string | undefined> {
    const unit = await this.#factsOf(id);
    if (unit.loadState === 'not-found') return undefined;
    if (id.endsWith(' now')) return this.#stateOf(id, unit);
    this.#fileStates ??= this.#fileStatesOfAll();
    const state = (await this.#fileStates).get(unit.name);
    // A static unit, say, can be neither.
    return state === 'enabled' || state === 'disabled' ? state : undefined;
  }

  async write(id: string, value: string): Promise<void> {
    const unit = await this.#factsOf(id);
    const obstacle = this.#wanted.has(id) ? await this.#obstacleTo(id, value) : undefined;
    if (obstacle !== undefined) throw new Error(obstacle);
    this.#forget();
    if (id.endsWith(' boot')) return this.#systemd.setEnabled(unit.name, value === 'enabled');
    const { root } = this.#context;
    await root.remove(markOf(unit));
    if (value === 'stopped') return this.#systemd.stop(unit.name);
    if (!(await this.#start(id, unit))) {
      this.#declined.add(id);
      return;
    }
    if (unit.isOneShot) await root.write(markOf(unit), '', 0o600);
    if ((await this.read(id)) === 'stopped') throw new Error(`it did not stay up; see "journalctl -u ${unit.name}"`);
  }

  async resetBy(id: string): Promise<string[]> {
    const value = this.#wanted.get(id);
    // A fault here is reported by the write, which asks the same.
    if (value === undefined || (await this.#obstacleTo(id, value).catch(messageOf)) !== undefined) return [];
    const stopping = await this.#stoppedBy(await this.#factsOf(id), value);
    return stopping.filter(({ isOneShot }) => !isOneShot).map(({ name }) => `${name} now`);
  }

  isSame(written: string, found: string): boolean {
    return written === found;
  }

  async #stateOf(id: string, unit: UnitFacts): Promise<string | undefined> {
    const wanted = this.#wanted.get(id);
    // Another start would not help, and there is no telling what state to restore.
    if (unit.isCrashing && wanted === 'running')
      throw new Error(`it keeps failing, and systemd restarts it; see "journalctl -u ${unit.name}"`);
    // A kubelet that was down when the tuning came is not stopped when it goes.
    if (unit.isRunning) return wanted === undefined && (await this.#obstacleTo(id, 'stopped')) ? undefined : 'running';
    if (this.#declined.has(id)) {
      const key = recordsOf(this.#context.store.state, this.name)[id]?.key;
      if (key && wanted) this.#report?.lack(key, `what ${unit.name} needs; see "systemctl status ${unit.name}"`);
      return undefined;
    }
    if (wanted === undefined && unit.loadState === 'masked') return undefined;
    return unit.isOneShot && this.#context.root.stat(markOf(unit)) ? 'running' : 'stopped';
  }

  /** False if the unit is not meant for this node, or is to be restored and needs one that the host has taken away. */
  async #start(id: string, { name }: UnitFacts): Promise<boolean> {
    try {
      await this.#systemd.start(name);
    } catch (error) {
      if (this.#wanted.has(id) || !/Unit \S+ (?:is masked|not found)/.test(messageOf(error))) throw error;
      return false;
    }
    return !(await this.#factsOf(id)).isSkipped;
  }

  /** What a name alone could not tell: which unit it stands for, whether that runs, and what would stop with it. */
  async #obstacleTo(id: string, value: string): Promise<string | undefined> {
    const [{ root }, asked, unit] = [this.#context, unitOf(id), await this.#factsOf(id)];
    const own = refusalTo(unit, value);
    if (own !== undefined) return `${own}; remove the key`;
    if (value === 'disabled') {
      // Disabling removes every link to a unit, and with it the name by which it could be enabled again.
      if (asked !== unit.name) return `${asked} is an alias; name ${unit.name} itself`;
      const path = `/etc/systemd/system/${asked}`;
      return root.resolve(path) === root.placeOf(path)
        ? undefined
        : `disabling would remove the link ${path}; only stop it`;
    }
    for (const other of await this.#stoppedBy(unit, value)) {
      const refusal = refusalTo(other, 'stopped');
      if (refusal !== undefined) return `${other.name} would stop too, and ${refusal}; remove the key`;
    }
    return undefined;
  }

  /** The running units that systemd stops when this one takes the value, the nearest first. */
  async #stoppedBy(unit: UnitFacts, value: string): Promise<UnitFacts[]> {
    const [all, seen]: [UnitFacts[], Set<string>] = [[], new Set([unit.name])];
    for (let next = { running: unit.conflicts, stopped: unit.dependents }[value] ?? []; next.length > 0; ) {
      for (const name of next) seen.add(name);
      const stopping = [...(await this.#systemd.describe(next)).values()].filter(({ isRunning }) => isRunning);
      all.push(...stopping);
      next = uniq(stopping.flatMap(({ dependents }) => dependents)).filter((name) => !seen.has(name));
    }
    return all;
  }

  async #factsOf(id: string): Promise<UnitFacts> {
    const name = unitOf(id);
    this.#facts ??= this.#systemd.describe(uniq(this.#ids.map(unitOf)));
    // A unit that stops along with another has no key or record of its own.
    const facts = (await this.#facts).get(name) ?? (await this.#systemd.describe([name])).get(name);
    if (facts === undefined)
      throw new Error(`systemd says nothing of ${unitOf(id)}; see "systemctl status" on the node`);
    return facts;
  }

  async #fileStatesOfAll(): Promise<ReadonlyMap<string, string>> {
    const units = await Promise.all(this.#ids.filter((id) => id.endsWith(' boot')).map((id) => this.#factsOf(id)));
    return this.#systemd.fileStates(units.map(({ name }) => name));
  }

  get #ids(): string[] {
    return uniq([...this.#wanted.keys(), ...Object.keys(recordsOf(this.#context.store.state, this.name))]);
  }

  #forget(): void {
    [this.#facts, this.#fileStates] = [undefined, undefined];
  }
}

function unitOf(id: string): string {
  return id.slice(0, id.indexOf(' '));
}

/** A one-shot service ends by itself, and systemd may forget that it ran. It counts as running until the next boot. */
function markOf({ name }: UnitFacts): string {
  return `${runFolder}/ran-${name}`;
}

function refusalTo({ names, isRunning }: UnitFacts, state: string): string | undefined {
  return names
    .map((name) => unitHarmOf(name, state))
    .find((one) => one?.refused === 'always' || (one?.refused !== undefined && isRunning))?.harm;
}
