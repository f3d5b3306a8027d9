import { type Host, survey } from './host.js';
import { emptyJournal, type Journal, JournalFile, journalPath, parseJournal } from './journal.js';
import { lastAppliedPath, type Notice, type Reading, sha256, type Wanted } from './model.js';
import { Pass, type PassResult } from './pass.js';
import { adopted, plan } from './plan.js';
import { preview } from './preview.js';
import { wantedBy } from './wanted.js';

export type Config = NonNullable<Journal['config']>;

export interface KeeperOptions {
  readonly host: Host;
  readonly ownUnit: string;
  readonly onCommand: (notice: Notice) => void;
  readonly warn: (message: string) => void;
}

/** Keeps the node as one config says. It knows nothing of Kubernetes, and all that it must remember is in the journal. */
export class Keeper {
  readonly #options: KeeperOptions;
  /** The config in force, and one that waits or is refused. */
  #readings: { readonly config: Config; readonly reading: Reading<Wanted> }[] = [];

  constructor(options: KeeperOptions) {
    this.#options = options;
  }

  read(config: Config): Reading<Wanted> {
    const known = this.#readings.find((it) => it.config.text === config.text && it.config.hostName === config.hostName);
    const { ownUnit } = this.#options;
    const entry = known ?? { config, reading: wantedBy(config.text, { hostName: config.hostName, ownUnit }) };
    this.#readings = [entry, ...this.#readings.filter((other) => other !== entry)].slice(0, 2);
    return entry.reading;
  }

  /** The journal, with whatever Gardener's agent has applied since it was written. Nothing is stored yet. */
  async recall(hostName: string): Promise<Journal> {
    const { host, warn } = this.#options;
    const stored = await host.files.readText(journalPath);
    const journal = stored === undefined ? emptyJournal : parseJournal(stored);
    const text = await host.files.readText(lastAppliedPath);
    if (text === undefined) return journal;
    const lastApplied = sha256(text);
    if (lastApplied === journal.lastApplied || text === journal.config?.text) return { ...journal, lastApplied };

    const reading = this.read({ text, hostName });
    if (reading.state === 'read') return { ...(await this.adopt(reading.value, journal)), lastApplied };
    warn(`cannot take over from ${lastAppliedPath}, so its units count as new: ${reading.causes.join('; ')}`);
    return { ...journal, lastApplied };
  }

  /** The journal's own config is dropped, since enforcing it would undo the one that was applied after it. */
  async adopt(applied: Wanted, journal: Journal): Promise<Journal> {
    const { disk } = await survey(applied, this.#options.host.files);
    return { ...adopted(applied, journal, disk), config: undefined };
  }

  async preview(wanted: Wanted, recalled: Journal): Promise<string[]> {
    const { files, systemd } = this.#options.host;
    return preview(wanted, plan(wanted, recalled, (await survey(wanted, files)).disk), systemd);
  }

  /** If the result says that our own restart is due, the caller must exit: the journal no longer asks for it. */
  async apply(config: Config, wanted: Wanted, recalled: Journal): Promise<PassResult> {
    const { host, ownUnit, onCommand } = this.#options;
    const journal = new JournalFile(host.files, recalled);
    const found = await survey(wanted, host.files);
    const planned = plan(wanted, { ...recalled, config }, found.disk);
    const result = await new Pass({ host, journal, wanted, survey: found, plan: planned, ownUnit, onCommand }).run();

    const lastApplied = sha256(config.text);
    if (result.failures.length === 0 && journal.current.lastApplied !== lastApplied) {
      await host.files.write(lastAppliedPath, config.text, 0o600);
      await journal.update(() => ({ lastApplied }));
    }
    if (result.ownRestartDue) await journal.update(({ due }) => ({ due: due.filter((name) => name !== ownUnit) }));
    return result;
  }
}
