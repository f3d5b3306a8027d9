import { excerpt, quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import type { HostFacts } from '../loader/host.js';
import type { Origin, Resolution, Section, Setting } from '../loader/model.js';
import { inOrderOfApplying } from '../loader/resolve.js';
import { leftoverIn, quoteName, unquote } from '../loader/text.js';
import { type Option, optionOf, type Plugin } from '../plugins/plugin.js';
import { pluginFor, properPluginFor } from '../plugins/registry.js';
import { lineBreakIn } from '../refusals.js';
import { entryFor, keySkip, mayBringArguments, type Skip } from './skips.js';
import type { Assignment, Tuning } from './tuning.js';

export interface TranslateOptions {
  readonly plugins: readonly Plugin[];
  /** Absent away from a node, where a value that depends on one is left out without a word. */
  readonly host?: HostFacts;
  readonly allowsProgramKeys: boolean;
}

export interface Translation extends Pick<Tuning, 'assignments' | 'cmdline'> {
  readonly skips: readonly Skip[];
}

/** What a resolved profile's sections ask of a node through their plugins, and what of that the agent will not do. */
export function translate(resolution: Resolution, options: TranslateOptions): Translation {
  const translator = new Translator(resolution.variables, options);
  for (const section of inOrderOfApplying(resolution.sections.values())) translator.section(section);
  const cmdline = translator.cmdline(resolution);
  return { assignments: translator.assignments, cmdline, skips: translator.skips };
}

class Translator {
  readonly assignments: Assignment[] = [];
  readonly skips: Skip[] = [];
  readonly #variables: Resolution['variables'];
  readonly #options: TranslateOptions;

  constructor(variables: Resolution['variables'], options: TranslateOptions) {
    this.#variables = variables;
    this.#options = options;
  }

  section(section: Section): void {
    const { type, settings, undecided } = section;
    const { plugins, host } = this.#options;
    const plugin = pluginFor(type, plugins);
    if (plugin === undefined) return this.#skipSection(section, unsupported(type, plugins));
    if (undecided !== undefined)
      this.#skipSection(section, `${undecided}; correct its uname_regex or cpuinfo_regex, or remove it`);
    this.#controls(section);

    for (const [key, setting] of settings) {
      const skip = (message: string, weight?: Skip['weight']): void =>
        void this.skips.push(keySkip(key, setting.origin, message, weight));
      const proper = properPluginFor(type, key, plugins);
      const option = proper
        ? { fault: `${quoteName(key)} is skipped: it is not in [${proper.type}]; put that header above it` }
        : optionOf(plugin, key, setting.value);
      if (option === undefined) continue;
      if ('fault' in option) {
        skip(option.fault);
        continue;
      }
      const { backend, id } = option;
      const excuse = host && option.skipOn?.(host);
      if (excuse !== undefined) skip(`${quoteName(key)} is skipped: ${excuse}`, 'harmless');
      else this.assignments.push({ key, backend, id, ...(undecided ? {} : this.#valueOf(key, setting, option)) });
    }
  }

  /** The kernel arguments are known only as a whole, but a fault is told of the part that has it. */
  cmdline({ cmdline }: Resolution): string | undefined {
    const [first] = cmdline?.parts ?? [];
    if (cmdline === undefined || first === undefined) return '';
    const { section, parts, value, unresolved, unknowable } = cmdline;
    if (section.undecided !== undefined) return undefined;

    const whole = { ...first[1], value, unresolved, unknowable, text: parts.map(([, { text }]) => text).join(' ') };
    const isFaulty = (one: Setting): boolean => (this.#doubtOf(one) ?? lineBreakIn(one.value)) !== undefined;
    if (!isFaulty(whole)) return unresolved === undefined ? value : undefined;
    const culprits = parts.filter(([, part]) => isFaulty(part));
    for (const [key, part] of culprits.length > 0 ? culprits : [[first[0], whole] as const])
      this.#isUsable(key, part, 'leaves the kernel arguments unknown');
    return undefined;
  }

  #controls({ name, controls }: Section): void {
    for (const [key, { value, origin, unresolved }] of controls) {
      const skip = (text: string, weight: Skip['weight']): void =>
        void this.skips.push(keySkip(key, origin, `${key} in [${excerpt(name)}] ${text}`, weight));
      if (key === 'script_pre' || key === 'script_post')
        skip('is skipped: the agent runs no script; remove it', 'degrading');
      else if (key === 'devices_udev_regex' || (key === 'devices' && value !== '*'))
        skip('is ignored: such a section has no devices, and applies whole; remove it', 'harmless');
      else if (key === 'priority' && Number.isNaN(Number(value)) && (this.#options.host || !unresolved))
        skip(`is ignored: ${quote(value)} is no number; correct it`, 'harmless');
    }
  }

  #valueOf(key: string, setting: Setting, { parse, refuse }: Option): Pick<Assignment, 'value' | 'reload'> {
    if (!this.#isUsable(key, setting, 'is not written', refuse)) return {};
    const value = unquote(setting.value);
    const parsed = parse?.(value) ?? { value };
    if ('value' in parsed) return { value: parsed.value, ...(parsed.reload ? { reload: true } : {}) };
    const message = `${quoteName(key)} is not written: it cannot be ${quote(setting.value)}; ${parsed.fix}`;
    this.skips.push(keySkip(key, setting.origin, message));
    return {};
  }

  /** Whether a value is known and not refused. A refusal is told first, since it cannot be accepted. */
  #isUsable(key: string, setting: Setting, outcome: string, refuse?: Option['refuse']): boolean {
    const refusalOf = ({ value }: Setting): string | undefined =>
      lineBreakIn(value) ?? refuse?.(unquote(value), this.#options.allowsProgramKeys);
    const [refusal, doubt] = [refusalOf(setting), this.#doubtOf(setting)];
    if (refusal !== undefined) {
      const origin = this.#culpritOf(setting, refusalOf);
      const message = `${quoteName(key)} is refused: ${refusal}`;
      this.skips.push({ kind: 'refusal', weight: 'degrading', origin, key, message });
    } else if (doubt !== undefined) {
      const origin = this.#culpritOf(setting, (variable) => this.#doubtOf(variable));
      this.skips.push(keySkip(key, origin, `${quoteName(key)} ${outcome}: ${doubt}`));
    }
    return (refusal ?? doubt ?? setting.unresolved) === undefined;
  }

  /** Why the agent cannot know a value, and the fix. Away from a node, one that a node can know is in no doubt. */
  #doubtOf(setting: Setting): string | undefined {
    const why = setting.unknowable ?? (this.#options.host && setting.unresolved);
    if (why !== undefined) return `${why}; correct that, or write the value itself`;
    const leftover = setting.unresolved === undefined ? leftoverIn(setting) : undefined;
    if (leftover === undefined) return undefined;
    return `${leftover} does not expand; ${leftover.includes(':') ? 'correct the call' : 'define it in [variables]'}`;
  }

  /** Where a bad value is to be mended. That of a stock profile may have it from a variable that a Tuned sets. */
  #culpritOf(setting: Setting, faultOf: (variable: Setting) => string | undefined): Origin {
    const reached = new Set([setting]);
    for (const { origin, text } of reached) {
      if (origin.tuned !== undefined) return origin;
      for (const [, name = ''] of text.matchAll(/\$\{(\w+)\}/g)) {
        const variable = this.#variables.get(name);
        if (variable !== undefined && faultOf(variable) !== undefined) reached.add(variable);
      }
    }
    return setting.origin;
  }

  #skipSection(section: Section, why: string): void {
    const message = `[${excerpt(section.name)}] is skipped: ${why}`;
    const entry = entryFor('section', section.name);
    const mayHideArguments =
      nearest(section.type, ['variables']) !== undefined || [...section.settings.keys()].some(mayBringArguments);
    for (const origin of authorsOf(section))
      this.skips.push({ kind: 'section', weight: 'degrading', origin, message, entry, mayHideArguments });
  }
}

function unsupported(type: string, plugins: readonly Plugin[]): string {
  const types = plugins.map((plugin) => plugin.type);
  const meant = nearest(type, types);
  const cause = type === 'script' ? 'the agent runs no script' : `the agent applies only ${types.join(', ')}`;
  return `${cause}; ${meant === undefined ? 'remove it, or give it enabled=false' : `did you mean "${meant}"?`}`;
}

/** The headers of the profiles that still have a setting in a section. */
function authorsOf({ headers, settings }: Section): readonly Origin[] {
  const fileOf = ({ profile, tuned, source }: Origin): string => JSON.stringify([profile, tuned, source]);
  const files = new Set(Array.from(settings.values(), ({ origin }) => fileOf(origin)));
  return files.size === 0 ? headers.slice(-1) : headers.filter((header) => files.has(fileOf(header)));
}
