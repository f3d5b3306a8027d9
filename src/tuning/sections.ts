import { excerpt, quote } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import type { HostFacts } from '../tuned/loader/host.js';
import type { Origin, Resolution, Section, Setting } from '../tuned/loader/model.js';
import { bootloaderAmong, inOrderOfApplying, isCmdlineKey } from '../tuned/loader/resolve.js';
import { unquote } from '../tuned/loader/text.js';
import { entryFor } from './accept.js';
import { hugePagesFile, locators, type TargetFile } from './keys.js';
import type { Assignment, Module, Tuning } from './model.js';
import { lineBreakIn, refusalOf } from './refusals.js';
import { named, type Skip } from './skip.js';
import { mayBringArguments } from './strays.js';
import { culpritOf, doubtOf, type Expanded } from './values.js';

export interface Circumstances {
  /** Absent away from a node, where a value that depends on one is left out without a word. */
  readonly host?: HostFacts;
  readonly allowsProgramKeys: boolean;
}

export interface Translation extends Pick<Tuning, 'assignments' | 'modules' | 'cmdline'> {
  readonly skips: readonly Skip[];
}

const supportedTypes = [...locators.keys(), 'modules', 'bootloader'];

/** What a resolved profile's sections ask of a node, and what of that the agent will not do. */
export function translate(resolution: Resolution, circumstances: Circumstances): Translation {
  const translator = new Translator(resolution.variables, circumstances);
  for (const section of inOrderOfApplying(resolution.sections.values())) translator.section(section);
  const cmdline = translator.cmdline(resolution);
  const { assignments, modules, skips } = translator;
  return { assignments, modules: [...modules.values()], cmdline, skips };
}

class Translator {
  readonly assignments: Assignment[] = [];
  /** By the kernel's spelling, in which a dash is an underscore. */
  readonly modules = new Map<string, Module>();
  readonly skips: Skip[] = [];
  readonly #variables: Resolution['variables'];
  readonly #host: HostFacts | undefined;
  readonly #allowsProgramKeys: boolean;

  constructor(variables: Resolution['variables'], { host, allowsProgramKeys }: Circumstances) {
    this.#variables = variables;
    this.#host = host;
    this.#allowsProgramKeys = allowsProgramKeys;
  }

  section(section: Section): void {
    const { type, settings, undecided } = section;
    if (!supportedTypes.includes(type)) return this.#skipSection(section, unsupported(type));
    if (undecided !== undefined)
      this.#skipSection(section, `${undecided}; correct its uname_regex or cpuinfo_regex, or remove it`);
    this.#controls(section);
    for (const [key, setting] of settings) {
      const target = locators.get(type)?.(key, setting.value);
      if (type !== 'bootloader' && isCmdlineKey(key))
        this.#skipKey(key, setting, `${named(key)} is skipped: it is not in [bootloader]; put that header above it`);
      else if (target === undefined) {
        if (type === 'modules') this.#module(key, setting, undecided === undefined);
        else if (!isCmdlineKey(key))
          this.#skipKey(
            key,
            setting,
            `${named(key)} is skipped: of [bootloader], the agent takes only cmdline keys; remove it`,
          );
      } else if ('fault' in target) this.#skipKey(key, setting, target.fault);
      else if (type === 'vm' && target.path === hugePagesFile && bootsWithHugePages(this.#host)) {
        const message = `${named(key)} is skipped: the node was booted with transparent_hugepage=; set it in one place only`;
        this.#skipKey(key, setting, message, 'harmless');
      } else {
        const value = undecided === undefined ? this.#valueFor(target, key, setting) : undefined;
        this.assignments.push({ key, path: target.path, ...(value === undefined ? {} : { value }) });
      }
    }
  }

  cmdline({ sections, cmdline }: Resolution): string | undefined {
    const section = bootloaderAmong(sections.values());
    const parts = [...(section?.settings ?? [])].filter(([key]) => isCmdlineKey(key));
    const [first] = parts;
    if (section === undefined || cmdline === undefined || first === undefined) return '';
    if (section.undecided !== undefined) return undefined;

    const whole = { ...cmdline, text: parts.map(([, { text }]) => text).join(' ') };
    const faultOf = (one: Expanded): string | undefined => this.#doubtOf(one) ?? lineBreakIn(one.value);
    if (faultOf(whole) === undefined) return cmdline.unresolved === undefined ? cmdline.value : undefined;
    const culprits = parts.filter(([, part]) => faultOf(part) !== undefined);
    for (const [key, part] of culprits.length > 0 ? culprits : [[first[0], { ...first[1], ...whole }] as const]) {
      const outcome = `${named(key)} leaves the kernel arguments unknown`;
      const refusal = lineBreakIn(part.value);
      if (refusal === undefined) this.#skipUnknown(key, part, `${outcome}: ${this.#doubtOf(part)}`);
      else this.#refuse(key, part, refusal, lineBreakIn);
    }
    return undefined;
  }

  #controls({ name, controls }: Section): void {
    for (const [key, control] of controls) {
      const subject = `${key} in [${excerpt(name)}]`;
      if (key === 'script_pre' || key === 'script_post')
        this.#skipKey(key, control, `${subject} is skipped: the agent runs no script; remove it`);
      else if (key === 'devices_udev_regex' || (key === 'devices' && control.value !== '*'))
        this.#skipKey(
          key,
          control,
          `${subject} is ignored: such a section has no devices, and applies whole; remove it`,
          'harmless',
        );
      else if (key === 'priority' && Number.isNaN(Number(control.value)) && (this.#host || !control.unresolved))
        this.#skipKey(
          key,
          control,
          `${subject} is ignored: ${quote(control.value)} is no number; correct it`,
          'harmless',
        );
    }
  }

  #valueFor({ path, convert }: TargetFile, key: string, setting: Setting): string | undefined {
    const value = this.#known(key, setting, (text) => refusalOf(path, text, this.#allowsProgramKeys));
    const converted = value === undefined ? undefined : (convert?.(value) ?? value);
    if (typeof converted !== 'object') return converted;
    this.#skipKey(key, setting, `${named(key)} is not written: it cannot be ${quote(setting.value)}; ${converted.fix}`);
    return undefined;
  }

  #module(name: string, setting: Setting, applies: boolean): void {
    if (!/^\w[\w-]{0,54}$/.test(name))
      return this.#skipKey(name, setting, `${named(name)} is no module name; use only letters, digits, "_" and "-"`);
    const id = name.replaceAll('-', '_');
    const refuse = (text: string): string | undefined => moduleRefusalOf(id, text, this.#allowsProgramKeys);
    const value = applies ? this.#known(name, setting, refuse) : undefined;
    if (value === undefined) this.modules.set(id, { name, reload: false });
    else this.modules.set(id, { name, options: optionsIn(value), reload: value.startsWith('+r') });
  }

  /** The value, unless it is refused or cannot be known. A refusal comes first, since it cannot be accepted. */
  #known(key: string, setting: Setting, refuse: (value: string) => string | undefined): string | undefined {
    const value = unquote(setting.value);
    const [refusal, doubt] = [refuse(value), this.#doubtOf(setting)];
    if (refusal !== undefined) this.#refuse(key, setting, refusal, refuse);
    else if (doubt !== undefined) this.#skipUnknown(key, setting, `${named(key)} is not written: ${doubt}`);
    else if (setting.unresolved === undefined) return value;
    return undefined;
  }

  #doubtOf(expanded: Expanded): string | undefined {
    return doubtOf(expanded, this.#host !== undefined);
  }

  #skipUnknown(key: string, setting: Setting, message: string): void {
    const origin = culpritOf(setting, this.#variables, (variable) => this.#doubtOf(variable) !== undefined);
    this.#skipKey(key, { origin }, message);
  }

  #skipKey(
    key: string,
    { origin }: Pick<Setting, 'origin'>,
    message: string,
    weight: Skip['weight'] = 'degrading',
  ): void {
    const mayHideArguments = mayBringArguments(key);
    this.skips.push({ kind: 'setting', weight, origin, key, message, entry: entryFor('key', key), mayHideArguments });
  }

  #refuse(key: string, setting: Setting, why: string, refuse: (value: string) => string | undefined): void {
    const origin = culpritOf(setting, this.#variables, ({ value }) => refuse(unquote(value)) !== undefined);
    this.skips.push({ kind: 'refusal', weight: 'degrading', origin, key, message: `${named(key)} is refused: ${why}` });
  }

  #skipSection(section: Section, why: string): void {
    const message = `[${excerpt(section.name)}] is skipped: ${why}`;
    const mayHideArguments =
      nearest(section.type, ['variables']) !== undefined || [...section.settings.keys()].some(mayBringArguments);
    for (const origin of authorsOf(section))
      this.skips.push({
        kind: 'section',
        weight: 'degrading',
        origin,
        message,
        entry: entryFor('section', section.name),
        mayHideArguments,
      });
  }
}

function unsupported(type: string): string {
  const meant = nearest(type, supportedTypes);
  const cause = type === 'script' ? 'the agent runs no script' : `the agent applies only ${supportedTypes.join(', ')}`;
  return `${cause}; ${meant === undefined ? 'remove it, or give it enabled=false' : `did you mean "${meant}"?`}`;
}

/** The headers of the profiles that still have a setting in a section. */
function authorsOf({ headers, settings }: Section): readonly Origin[] {
  const fileOf = ({ profile, tuned, source }: Origin): string => JSON.stringify([profile, tuned, source]);
  const files = new Set(Array.from(settings.values(), ({ origin }) => fileOf(origin)));
  return files.size === 0 ? headers.slice(-1) : headers.filter((header) => files.has(fileOf(header)));
}

function bootsWithHugePages(host: HostFacts | undefined): boolean {
  return /(?:^|\s)transparent_hugepage=/.test(host?.cmdline ?? '');
}

function optionsIn(value: string): string {
  return value.replace(/^\+r\s*,?\s*/, '');
}

/** An option is the module's file under /sys by another road. */
function moduleRefusalOf(id: string, value: string, allowsPrograms: boolean): string | undefined {
  if (value.endsWith('\\')) return 'modprobe would join the next line to its last backslash; remove that';
  const refusals = optionsIn(value)
    .split(/\s+/)
    .map((option) => {
      const [name = '', ...rest] = option.replace(/["\\]/g, '').split('=');
      return refusalOf(`/sys/module/${id}/parameters/${name.replaceAll('-', '_')}`, rest.join('='), allowsPrograms);
    });
  return lineBreakIn(value) ?? refusals.find((refusal) => refusal !== undefined);
}
