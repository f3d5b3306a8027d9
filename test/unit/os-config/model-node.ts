import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import invoke from 'lodash/invoke.js';
import memoize from 'lodash/memoize.js';
import { OsConfigApplier, type OsHost } from '../../../src/agent/os-config/apply.js';
import { desiredStateOf } from '../../../src/agent/os-config/desired.js';
import { JournalFile } from '../../../src/agent/os-config/journal.js';
import { OriginalFiles } from '../../../src/agent/os-config/originals.js';
import { inspectDisk, planOsConfig } from '../../../src/agent/os-config/plan.js';
import { withLastApplied } from '../../../src/agent/os-config/takeover.js';
import type { HostFiles, HostRoot } from '../../../src/host/root.js';
import type { Systemd } from '../../../src/host/systemd.js';
import { hexOf } from '../../support/os-config.js';

export const ownUnit = 'tunebridge-agent.service';
const read = memoize((text: string) => desiredStateOf(text, { hostName: 'a', ownUnit }));
const unitFolder = '/etc/systemd/system/';

/** A node in memory, which can be killed at any step. A unit runs with what was loaded, and with its file in /etc. */
export class ModelNode {
  readonly disk = new Map<string, { text: string; mode: number }>();
  readonly enabled = new Set<string>();
  readonly running = new Map<string, string>();
  /** Every change so far, such as `restart a.service`. */
  readonly steps: string[] = [];
  readonly failing = new Set<string>();
  stepsToLive = Infinity;
  readonly #starts = new Map<string, number>();
  #loaded: [string, string][] = [];

  constructor(readonly files?: HostRoot) {}

  /** One pass of a newly started agent. `steps` leaves the journal's writes out. */
  async apply(text: string) {
    const from = this.steps.length;
    const host = this.#host();
    const reading = read(text);
    if (reading.state === 'invalid') throw new Error(reading.causes.join());
    const journal = await JournalFile.open(host.files);
    journal.current = await withLastApplied(journal.current, host.files, read, () => {});
    const disk = await inspectDisk(reading.value, host.files);
    const plan = planOsConfig({ text, hostName: 'a' }, reading.value, disk, journal.current);
    const result = await new OsConfigApplier({ ...host, journal, plan, ownUnit, reporter: { tell() {} } }).run();
    return { ...result, steps: this.steps.slice(from).filter((step) => !step.endsWith('os-config.json')) };
  }

  /** All that matters of it, apart from the agent's own files. */
  get state() {
    const disk = [...this.disk].filter(([path]) => !path.endsWith('os-config.json'));
    return { disk: new Map(disk), enabled: this.enabled, running: this.running, loaded: new Map(this.#loaded) };
  }

  async #step(name: string, change: () => unknown): Promise<void> {
    if (this.stepsToLive-- <= 0) throw new Error('killed');
    this.steps.push(name);
    if (this.failing.has(name)) throw new Error('it is broken');
    change();
  }

  #host(): OsHost {
    const open = async ({ image }: { image: string }, pinned?: string) => {
      await this.#step(`pull ${image}${pinned ? ' pinned' : ''}`, () => {});
      return { digest: 'sha256:1', content: Readable.from([Buffer.from(`from ${image}`)]) };
    };
    const [nothing, no] = [async () => undefined, () => false];
    const none = {
      save: nothing,
      saveFolder: nothing,
      archive: nothing,
      abandon: nothing,
      restore: async () => false,
      has: no,
      hasFile: no,
      hasFolder: no,
    };
    return {
      files: this.files ? this.#mortal(this.files) : this.#files(),
      originals: this.files ? this.#mortal(new OriginalFiles(this.files)) : none,
      systemd: this.#systemd(),
      images: { open, release: async () => {} },
    };
  }

  /** The real thing, which a kill can stop before each change. */
  #mortal<T extends object>(real: T): T {
    const get =
      (_: T, name: string) =>
      (...args: unknown[]) => {
        const isKilled = /^(write|remove|save|restore|abandon)/.test(name) && this.stepsToLive-- <= 0;
        return isKilled ? Promise.reject(new Error('killed')) : invoke(real, name, ...args);
      };
    return new Proxy(real, { get });
  }

  #files(): HostFiles {
    const { disk } = this;
    return {
      placeOf: (path) => path,
      namesIn: async () => [],
      removeEmptyFolder: async () => {},
      readText: async (path) => disk.get(path)?.text,
      inspect: async (path) => {
        const file = disk.get(path);
        return file && { mode: file.mode, sha256: hexOf(file.text) };
      },
      write: async (path, content, mode) => {
        const text = String(await buffer(Readable.from(content)));
        await this.#step(`write ${path}`, () => disk.set(path, { text, mode }));
      },
      setMode: (path, mode) => this.#step(`chmod ${path}`, () => Object.assign(disk.get(path) ?? {}, { mode })),
      remove: (path) => this.#step(`remove ${path}`, () => disk.delete(path)),
      clear: async (folder, spared) => {
        const doomed = [...disk.keys()].filter((path) => path.startsWith(`${folder}/`) && !spared.has(path));
        for (const path of doomed) await this.#step(`remove ${path}`, () => disk.delete(path));
      },
    };
  }

  #systemd(): Systemd {
    const { disk, enabled, running } = this;
    const setUp = (unit: string) =>
      [
        ...this.#loaded.filter(([path]) => path.startsWith(unitFolder + unit)).map(([, text]) => text),
        disk.get(`/etc/${unit.replace('.service', '')}`)?.text,
      ]
        .map(String)
        .toSorted()
        .join();
    const load = () => {
      this.#loaded = [...disk].filter(([path]) => path.startsWith(unitFolder)).map(([path, { text }]) => [path, text]);
    };
    return {
      fileStates: async (units) => new Map(units.map((unit) => [unit, enabled.has(unit) ? 'enabled' : 'disabled'])),
      status: async (unit) => ({
        startId: String(this.#starts.get(unit) ?? ''),
        isActive: running.has(unit),
        isRunning: running.has(unit),
      }),
      rivalOf: async () => undefined,
      activeOf: async () => [],
      exists: async () => true,
      setEnabled: (unit, on) =>
        this.#step(`${on ? 'enable' : 'disable'} ${unit}`, () => (on ? enabled.add(unit) : enabled.delete(unit))),
      reload: () => this.#step('reload', load),
      restart: (unit) =>
        this.#step(`restart ${unit}`, () => {
          running.set(unit, setUp(unit));
          this.#starts.set(unit, this.steps.length);
        }),
      stop: (unit) => this.#step(`stop ${unit}`, () => running.delete(unit)),
    };
  }
}
