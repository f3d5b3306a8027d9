import { decodeInline } from '../../api/inline-content.js';
import type { FileContent, HostFiles } from '../../host/files.js';
import type { Systemd } from '../../host/systemd.js';
import { messageOf } from '../../runtime/errors.js';
import type { Images } from './image/images.js';
import type { JournalFile } from './journal.js';
import type { DesiredFile, DesiredUnit, NodeEvent } from './model.js';
import {
  dropInFolder,
  dropInsOf,
  hasUnitFile,
  isTemplate,
  lastAppliedPath,
  sha256,
  templateOf,
  unitPath,
} from './model.js';
import { isMisenabled, type OsConfigPlan } from './plan.js';

/** Everything through which a config reaches the node. */
export interface OsHost {
  readonly files: HostFiles;
  readonly systemd: Systemd;
  readonly images: Images;
}

interface ApplyOptions {
  readonly host: OsHost;
  readonly journal: JournalFile;
  readonly plan: OsConfigPlan;
  readonly ownUnit: string;
  /** Told as soon as a unit has been restarted or stopped. */
  readonly onCommand: (event: NodeEvent) => void;
}

interface ApplyResult {
  /** What was changed on the disk, such as `wrote /etc/motd`. */
  readonly changes: readonly string[];
  readonly failures: readonly NodeEvent[];
  /** Our own unit has changed, and all is ready. The caller must exit: the journal no longer asks for it. */
  readonly ownRestartDue: boolean;
}

const commands = {
  restart: { reason: 'SystemDUnitRestart', done: 'restarted' },
  stop: { reason: 'SystemDUnitStop', done: 'stopped' },
} as const;

/** Carries out one plan, in Gardener's order. A failure holds back only what depends on it. */
export class OsConfigApplier {
  readonly #options: ApplyOptions;
  readonly #changes: string[] = [];
  readonly #failures: NodeEvent[] = [];
  readonly #failedPaths = new Set<string>();

  constructor(options: ApplyOptions) {
    this.#options = options;
  }

  async run(): Promise<ApplyResult> {
    const { host, journal, plan, ownUnit } = this.#options;
    const { config, desired } = plan;
    await journal.update(() => plan.journal);

    for (const file of desired.files) await this.#put(file);
    await this.#attempt('clear the downloaded layers', () => host.images.release());
    const ready: DesiredUnit[] = [];
    for (const unit of desired.units) if (await this.#install(unit)) ready.push(unit);
    const runnable = ready.filter(({ name }) => !isTemplate(name));
    if (runnable.length > 0) await this.#attempt('see which units are enabled', () => this.#setEnablement(runnable));
    for (const name of plan.removedUnits) await this.#attempt(`remove the unit ${name}`, () => this.#uninstall(name));

    const reloaded = await this.#attempt('reload systemd', () => this.#reload());
    const due = reloaded ? ready.filter(({ name }) => journal.current.due.includes(name)) : [];
    await Promise.all(due.filter(({ name }) => name !== ownUnit).map((unit) => this.#command(unit)));

    // A unit that is held back may still be using a file that the config has dropped.
    const removable = this.#failures.length === 0 ? plan.removedFiles : [];
    for (const path of removable) await this.#attempt(`remove the file ${path}`, () => this.#discard(path));

    const lastApplied = sha256(config.text);
    if (this.#failures.length === 0 && journal.current.lastApplied !== lastApplied) {
      await host.files.write(lastAppliedPath, config.text, 0o600);
      await journal.update(() => ({ lastApplied }));
    }
    const ownRestartDue = due.some(({ name }) => name === ownUnit);
    if (ownRestartDue) await journal.update((now) => ({ due: now.due.filter((name) => name !== ownUnit) }));
    return { changes: this.#changes, failures: this.#failures, ownRestartDue };
  }

  async #put(file: DesiredFile): Promise<void> {
    const { host, plan } = this.#options;
    const { path, mode } = file;
    const done = await this.#attempt(`write the file ${path}`, async () => {
      const obstacle = plan.disk.obstacles.get(path);
      if (obstacle !== undefined) throw new Error(obstacle);
      if (plan.stale.get(path) === 'content') await this.#write(file);
      if (plan.stale.get(path) !== 'mode') return;
      await host.files.setMode(path, mode);
      this.#changes.push(`set the mode of ${path}`);
    });
    if (!done) this.#failedPaths.add(path);
  }

  async #write({ path, mode, source, identity }: DesiredFile): Promise<void> {
    const { host, journal } = this.#options;
    if ('image' in source) {
      const earlier = journal.current.pulled[path];
      const pinned = earlier?.identity === identity ? earlier.digest : undefined;
      const { content, digest } = await host.images.open(source, pinned);
      await this.#replace(path, content, mode);
      const record = { identity, sha256: (await host.files.inspect(path))?.sha256 ?? '', digest };
      await journal.update(({ pulled }) => ({ pulled: { ...pulled, [path]: record } }));
    } else {
      const decoded = decodeInline(source);
      if (decoded.state === 'unreadable') throw new Error(`its content ${decoded.cause}`);
      await this.#replace(path, decoded.bytes, mode);
    }
    this.#changes.push(`wrote ${path}`);
  }

  /** A file that could not be written is not ours to remove. */
  async #replace(path: string, content: FileContent, mode: number): Promise<void> {
    const { host, journal, plan } = this.#options;
    const isNew = plan.desired.files.some((file) => file.path === path) && !journal.current.files.includes(path);
    await this.#beforeChanging(path);
    if (isNew) await journal.update(({ files }) => ({ files: [...files, path] }));
    try {
      await host.files.write(path, content, mode);
    } catch (error) {
      if (isNew) await journal.update(({ files }) => ({ files: files.filter((other) => other !== path) }));
      throw error;
    }
  }

  /** Resolves to whether the unit has all its files. */
  async #install(unit: DesiredUnit): Promise<boolean> {
    const { journal } = this.#options;
    const { name, files, filePaths, fingerprint } = unit;
    if (filePaths.some((path) => this.#failedPaths.has(path))) return false;
    const dropIns = dropInsOf(unit);
    const known = journal.current.units[name] ?? { fingerprint, dropIns, installed: false, ownsFile: false };
    const record = { ...known, ownsFile: known.ownsFile || hasUnitFile(unit) };
    const enter = (): Promise<void> => journal.update(({ units }) => ({ units: { ...units, [name]: record } }));
    if (!(await this.#attempt(`install the unit ${name}`, enter))) return false;
    for (const file of files) await this.#put(file);
    if (files.some(({ path }) => this.#failedPaths.has(path))) return false;

    if (record.installed) return true;
    return this.#attempt(`remove the old drop-ins of ${name}`, async () => {
      await this.#oweReload();
      if (dropIns.length === 0) await this.#removeDropIns(name);
      else for (const path of record.dropIns) await this.#remove(path);
      await journal.update(({ units }) => ({
        units: { ...units, [name]: { ...record, fingerprint, dropIns, installed: true } },
      }));
    });
  }

  async #setEnablement(units: readonly DesiredUnit[]): Promise<void> {
    const { host, journal } = this.#options;
    const states = await host.systemd.fileStates(units.map(({ name }) => name));
    for (const unit of units) {
      const { name, enabled } = unit;
      const verb = enabled ? 'enable' : 'disable';
      const isWrong = isMisenabled(unit, states.get(name));
      // One link makes a unit count as enabled, and its new text may ask for more.
      // An indirect one is enabled through the units that its `Also=` names, which its state says nothing of.
      const mayLackLinks = /^(?:enabled|indirect)$/.test(states.get(name) ?? '') && journal.current.due.includes(name);
      if (!isWrong && !mayLackLinks) continue;
      await this.#attempt(`${verb} the unit ${name}`, async () => {
        await host.systemd[verb](name);
        if (!isWrong) return;
        this.#changes.push(`${verb}d ${name}`);
        await this.#oweReload();
      });
    }
  }

  /** A unit of the node's own, such as containerd's, loses only the drop-ins that a config gave it. */
  async #uninstall(name: string): Promise<void> {
    const { journal } = this.#options;
    const { ownsFile = false, dropIns = [] } = journal.current.units[name] ?? {};
    const isOurInstance = journal.current.units[templateOf(name) ?? '']?.ownsFile === true;
    if (isOurInstance && !ownsFile) await this.#retire(name);
    if (ownsFile) await this.#removeUnit(name);
    else for (const path of dropIns) await this.#remove(path);
    await journal.update(({ units }) => ({ units: without(units, name) }));
    if (ownsFile) this.#changes.push(`removed the unit ${name}`);
  }

  async #removeUnit(name: string): Promise<void> {
    const state = await this.#options.host.files.inspect(unitPath(name));
    // A link here is an alias or a mask, which no config has made.
    if (state?.sha256 !== undefined) {
      await this.#retire(name);
      await this.#remove(unitPath(name));
    }
    await this.#oweReload();
    await this.#removeDropIns(name);
  }

  async #retire(name: string): Promise<void> {
    const { host, ownUnit } = this.#options;
    await host.systemd.disable(name);
    if (name === ownUnit || isTemplate(name)) return;
    await host.systemd.stop(name);
    this.#tell('stop', name);
  }

  async #reload(): Promise<void> {
    const { host, journal } = this.#options;
    if (!journal.current.reloadDue) return;
    await host.systemd.reload();
    await journal.update(() => ({ reloadDue: false }));
  }

  async #command({ name, action }: DesiredUnit): Promise<void> {
    const { host, journal } = this.#options;
    const command = async (): Promise<void> => {
      if (!isTemplate(name)) {
        await (action === 'stop' ? host.systemd.stop(name) : this.#restart(name));
        this.#tell(action, name);
      }
      await journal.update(({ due, restarting }) => ({
        due: due.filter((other) => other !== name),
        restarting: without(restarting, name),
      }));
    };
    await this.#attempt(`${action} the unit ${name}`, command, commands[action].reason);
  }

  /** A restart can take the agent down with it. One that went through unseen is not repeated, or that would never end. */
  async #restart(name: string): Promise<void> {
    const { host, journal } = this.#options;
    const { id, isActive } = await host.systemd.latestStart(name);
    const before = journal.current.restarting[name];
    if (before !== undefined && before !== id && isActive) return;
    await journal.update(({ restarting }) => ({ restarting: { ...restarting, [name]: before ?? id } }));
    await host.systemd.restart(name);
  }

  async #discard(path: string): Promise<void> {
    await this.#remove(path);
    await this.#reload();
    await this.#options.journal.update(({ files, pulled }) => ({
      files: files.filter((other) => other !== path),
      pulled: without(pulled, path),
    }));
  }

  async #remove(path: string): Promise<void> {
    const { host, plan } = this.#options;
    if (plan.disk.places.has(await host.files.placeOf(path))) return;
    await this.#beforeChanging(path);
    await host.files.remove(path);
    this.#changes.push(`removed ${path}`);
  }

  #removeDropIns(name: string): Promise<void> {
    return this.#options.host.files.removeFolder(dropInFolder(name), this.#options.plan.disk.places);
  }

  async #beforeChanging(path: string): Promise<void> {
    if (path.includes('/systemd/system/')) await this.#oweReload();
  }

  #oweReload(): Promise<void> {
    return this.#options.journal.update(() => ({ reloadDue: true }));
  }

  #tell(action: DesiredUnit['action'], name: string): void {
    const { reason, done } = commands[action];
    this.#options.onCommand({ reason, message: `${done} the unit ${name}` });
  }

  async #attempt(what: string, work: () => Promise<void>, reason = 'OSCFailed'): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      this.#failures.push({ reason, message: `cannot ${what}: ${messageOf(error)}` });
      return false;
    }
  }
}

function without<T>(record: Readonly<Record<string, T>>, key: string): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter(([other]) => other !== key));
}
