import type { HostRoot } from '../../host/root.js';
import { type BootLoader, fallbackTitle, grubVariablesIn, type HostArguments, withVariables } from './loader.js';

const folders = ['/boot/loader/entries', '/efi/loader/entries', '/boot/efi/loader/entries'];
/** The default is the entry that sorts highest, and as a version "A" is lower than any other name. */
const fallbackName = 'A-tunebridge-previous.conf';
/** `kernel-install` takes a new entry's arguments from here, or else from the running kernel. */
const templatePath = '/etc/kernel/cmdline';
/** Entries may take arguments from GRUB's variables, as in `$kernelopts` and `$tuned_params`. `saved_entry` boots next. */
const variableFiles = ['/boot/grub2/grubenv', '/boot/grub2/grub.cfg'];

/**
 * The host's tools copy arguments from entry to entry, so ours stand between two marks that are copied with them.
 * The kernel takes each mark for the option of a module that it lacks.
 */
const [begin, end] = ['tunebridge.begin', 'tunebridge.end'];
const ours = /[ \t]tunebridge\.begin ((?:(?!tunebridge\.begin).)*?) ?tunebridge\.end/g;
const optionsLines = /^[ \t]*options[ \t].*/gm;
const templateLines = /^[ \t]*[^#\s].*/gm;
const startOfInit = /[ \t]--(?:\s|$)/;

/** Entries of the Boot Loader Specification, for systemd-boot and for GRUB as Fedora and its kin have it. */
export class BlsEntries implements BootLoader {
  readonly #root: HostRoot;
  readonly #folder: string;
  /** By path. A rescue entry is left alone, and one with no options is not a Linux of ours. */
  readonly #entries: ReadonlyMap<string, string>;

  private constructor(root: HostRoot, folder: string, entries: ReadonlyMap<string, string>) {
    this.#root = root;
    this.#folder = folder;
    this.#entries = entries;
  }

  /** Each is good for one read or write. */
  static async find(root: HostRoot): Promise<BlsEntries[]> {
    for (const folder of folders) {
      const entries = new Map<string, string>();
      for (const name of await root.namesIn(folder)) {
        if (!name.endsWith('.conf') || name.includes('rescue') || name === fallbackName) continue;
        const text = (await readExactly(root, `${folder}/${name}`)) ?? '';
        if (text.search(optionsLines) >= 0) entries.set(`${folder}/${name}`, text);
      }
      if (entries.size > 0) return [new BlsEntries(root, folder, entries)];
    }
    return [];
  }

  /** They are in the EFI system partition, which is systemd-boot's place for them and not GRUB's. */
  get isOnEfiPartition(): boolean {
    return this.#folder.includes('/efi/');
  }

  async read(): Promise<string | undefined> {
    const [first = ''] = this.#entries.values();
    const args = [...first.matchAll(ours)][0]?.[1] ?? '';
    return (await this.#changesFor(args)).length === 0 ? args : undefined;
  }

  /** GRUB reads an entry's options as a script, and systemd-boot takes them as they are, so no quoting suits both. */
  refusalOf(argument: string): string | undefined {
    const sign = /[$;&|<>{}#*?]/.exec(argument)?.[0];
    return sign && `boot loaders differ on what "${sign}" means in an entry; put it into the host's own configuration`;
  }

  bytesFor(args: string): number {
    return marked(args).length;
  }

  async hostArguments(): Promise<HostArguments> {
    const [environment, config] = await Promise.all(variableFiles.map((path) => this.#root.readText(path)));
    const variables = grubVariablesIn(environment, config);
    const saved = this.#entries.get(`${this.#folder}/${variables.get('saved_entry')}.conf`);
    const lines = (saved?.replace(ours, '') ?? this.#runningEntry()).match(optionsLines) ?? [];
    const options = lines.map((line) => line.replace(/^\s*options/, '')).join('');
    const [before = ''] = options.split(startOfInit, 1);
    return { before: withVariables(before, variables), after: '' };
  }

  async write(args: string): Promise<void> {
    for (const [path, text] of await this.#changesFor(args)) {
      const stats = this.#root.stat(path) ?? this.#root.stat([...this.#entries.keys()][0] ?? path);
      const place = this.#root.resolve(path);
      if (text === undefined) await this.#root.remove(path);
      else await this.#root.write(place, Buffer.from(text, 'latin1'), stats?.mode ?? 0o644);
    }
  }

  /** The fallback comes first, so that it is there before any entry changes. */
  async #changesFor(args: string): Promise<[path: string, text: string | undefined][]> {
    const template = await readExactly(this.#root, templatePath);
    const fallbackPath = `${this.#folder}/${fallbackName}`;
    const files: [path: string, found: string | undefined, wanted: string | undefined][] = [
      [fallbackPath, await readExactly(this.#root, fallbackPath), args === '' ? undefined : this.#fallback()],
      [templatePath, template, template && withArguments(template, templateLines, args)],
    ];
    for (const [path, text] of this.#entries) files.push([path, text, withArguments(text, optionsLines, args)]);
    return files.filter(([, found, wanted]) => found !== wanted).map(([path, , wanted]) => [path, wanted]);
  }

  /** The running kernel's entry as the host has it. */
  #runningEntry(): string {
    const release = this.#root.readFact('/proc/sys/kernel/osrelease');
    const texts = [...this.#entries.values()];
    const entry = texts.find((text) => release && text.split(/[\s/]|vmlinuz-/).includes(release)) ?? texts.at(-1) ?? '';
    return entry.replace(ours, '');
  }

  /** It lacks what could make it the default. */
  #fallback(): string {
    const rest = this.#runningEntry().replace(/^[ \t]*(?:title|version|sort-key|machine-id|id)[ \t].*\n?/gm, '');
    return `title ${fallbackTitle}\n${rest}`;
  }
}

/** Ours follow the host's, so that they win, but stand before a `--`, after which all is for init. */
function withArguments(text: string, lines: RegExp, args: string): string {
  const hosts = text.replace(ours, '');
  const found = [...hosts.matchAll(lines)];
  const last = found.find(([line]) => startOfInit.test(line)) ?? found.at(-1);
  if (last === undefined || args === '') return hosts;
  const at = last.index + (startOfInit.exec(last[0])?.index ?? last[0].length);
  return `${hosts.slice(0, at)} ${marked(args)}${hosts.slice(at)}`;
}

function marked(args: string): string {
  return `${begin} ${args} ${end}`;
}

/** One character for each byte, so that the host's bytes are written back as they were. */
async function readExactly(root: HostRoot, path: string): Promise<string | undefined> {
  return (await root.readBytes(path))?.toString('latin1');
}
