import { excerpt, quote } from '../../text/findings.js';
import { nearest, typoFix } from '../../text/nearest.js';
import { hostConditionOf } from '../loader/conditions.js';
import type { HostFacts } from '../loader/host.js';
import type { Origin, Resolution, Section, Setting } from '../loader/model.js';
import { inOrderOfApplying } from '../loader/resolve.js';
import { pluginNames } from '../loader/stock.js';
import { leftoverIn, quoteName, unquote } from '../loader/text.js';
import { fixForLate, variablesIn } from '../loader/variables.js';
import { modulesBackend } from '../plugins/modules.js';
import { onNodeBackend } from '../plugins/on-node.js';
import { kernelFileBackend, type Option, optionOf, type ParsedValue, type Plugin } from '../plugins/plugin.js';
import { pluginFor, properPluginFor } from '../plugins/registry.js';
import { lineBreakIn } from '../refusals.js';
import { controlSkips, deviceKeys, inversionOf, misspeltLimitsIn } from './controls.js';
import { type DeviceShare, shareAfter } from './devices.js';
import { miscalledIn } from './loading.js';
import { RelatedKeys } from './related-keys.js';
import { entryFor, keySkip, mayBringArguments, type Skip } from './skips.js';
import type { Assignment, Tuning } from './tuning.js';

export interface TranslateOptions {
  readonly plugins: readonly Plugin[];
  /** Absent away from a node, where a value that depends on one is left out without a word. */
  readonly host?: HostFacts;
  readonly allowsProgramKeys: boolean;
  /** For a node that runs TuneD, which applies a section whose limits are misspelt or inverted. */
  readonly isNto?: boolean;
}

export interface Translation extends Pick<Tuning, 'assignments' | 'cmdline'> {
  readonly skips: readonly Skip[];
  /** By key as written, why only a node can tell its value. */
  readonly unresolved: ReadonlyMap<string, string>;
  /** Where each assignment was written. */
  readonly sources: ReadonlyMap<Assignment, AssignmentSource>;
}

export interface AssignmentSource {
  readonly section: string;
  readonly setting: Setting;
  /** For a setting of each device, which ones its section has. */
  readonly share?: DeviceShare;
  /** Why it reaches no device on any node. */
  readonly idle?: string;
  /** Away from a node, for a section that applies only to some: the value that those get, if it is known. */
  readonly conditional?: Pick<Assignment, 'value'>;
}

/** What a translation goes by, and what it has come to so far. */
interface Draft extends TranslateOptions, Pick<Resolution, 'variables'> {
  readonly skips: Skip[];
  readonly unresolved: Map<string, string>;
  readonly sources: Map<Assignment, AssignmentSource>;
  /** The sections so far that have devices. */
  readonly shares: DeviceShare[];
  /** The sections that may or may not be meant for the node. */
  readonly held: Set<Section>;
  readonly related: RelatedKeys;
  /** The lines on which a function cannot use its arguments. */
  readonly miscalled: ReadonlySet<Origin>;
}

/** What a resolved profile's sections ask of a node through their plugins, and what of that the agent will not do. */
export function translate(resolution: Resolution, options: TranslateOptions): Translation {
  const { sections, variables, cmdline } = resolution;
  const draft: Draft = {
    ...options,
    variables,
    skips: [],
    unresolved: new Map(),
    sources: new Map(),
    shares: [],
    held: new Set(),
    related: new RelatedKeys(),
    miscalled: miscalledIn(resolution),
  };
  for (const section of inOrderOfApplying(sections.values())) {
    const own: Skip[] = [];
    addSection({ ...draft, skips: own }, section);
    for (const skip of own) draft.skips.push({ ...skip, section: section.name });
  }
  const { sources, skips, unresolved } = draft;
  return { assignments: [...sources.keys()], sources, skips, unresolved, cmdline: cmdlineOf(draft, cmdline) };
}

function addSection(draft: Draft, section: Section): void {
  const { type, controls } = section;
  const { plugins, host, skips } = draft;
  const plugin = pluginFor(type, plugins);
  // Unlike some plugins, this one does nothing by its header alone.
  if (type === 'script' && section.settings.size === 0) return;
  if (plugin === undefined) return skipSection(draft, section, unsupported(section, plugins));
  if (section.undecided !== undefined)
    skipSection(draft, section, `${section.undecided}; correct its uname_regex or cpuinfo_regex, or remove it`);
  const misspelt = draft.isNto ? new Map<string, string>() : misspeltLimitsIn(section, plugin);
  const typo = misspelt.size > 0 ? `a key of [${excerpt(section.name)}] is misspelt` : undefined;
  const undecided = section.undecided ?? typo;
  if (undecided !== undefined) draft.held.add(section);
  skips.push(...controlSkips(section, plugin, host !== undefined));
  // Away from a node, a section that may not apply has its values checked, but gives none.
  const condition = host ? undefined : hostConditionOf(section);
  const guess = host ? undefined : (condition ?? controls.get('priority')?.unresolved);
  const share = plugin.devices && shareOf(draft, section, (undecided ?? guess) !== undefined, typo);
  draft.related.add(section, plugin, (undecided ?? guess) === undefined);
  const instance = share?.instance ?? { type, name: section.name };

  for (const [key, setting] of settingsOf(section, plugin)) {
    const meant = misspelt.get(key);
    if (meant !== undefined) {
      const message = `${quoteName(key)} is unknown, so [${excerpt(section.name)}] changes nothing; did you mean "${meant}"?`;
      skips.push(keySkip(key, setting.origin, message));
      continue;
    }
    if (setting.keyText !== undefined && key.includes('${')) {
      checkUsable(draft, key, { ...setting, text: setting.keyText, value: key }, 'is skipped');
      if (setting.unresolved !== undefined) draft.unresolved.set(key, setting.unresolved);
      continue;
    }
    const proper = properPluginFor(type, key, plugins);
    const option = proper
      ? { fault: `${quoteName(key)} is skipped: it is not in [${proper.type}]; put that header above it` }
      : optionOf(plugin, key, setting.value, section.name);
    if (option === undefined) continue;
    const excuse = 'fault' in option ? undefined : host && option.skipOn?.(host);
    if ('fault' in option) skips.push(keySkip(key, setting.origin, option.fault));
    else if (excuse) skips.push(keySkip(key, setting.origin, `${quoteName(key)} is skipped: ${excuse}`, 'harmless'));
    else {
      const value = undecided ? {} : valueOf(draft, key, setting, option, section);
      const isPlaced = option.backend !== onNodeBackend;
      const why = setting.unresolved ?? undecided ?? guess ?? (isPlaced ? undefined : share?.doubt);
      if (why !== undefined) draft.unresolved.set(key, why);
      const assignment = {
        key,
        backend: option.backend,
        id: option.id,
        ...(why ? {} : value),
        ...(!isPlaced && { instance }),
        ...([kernelFileBackend, modulesBackend].includes(option.backend) &&
          mayBeAbsent(draft, key, setting, plugin) && { isOptional: true as const }),
      };
      const lack = option.isPerDevice ? share?.lack : draft.related.whyIdle(section, key);
      // A stock profile loses nothing by this that it would have under TuneD.
      if (lack !== undefined && setting.origin.tuned !== undefined)
        skips.push(keySkip(key, setting.origin, `${quoteName(key)} has no effect: ${lack}`, 'harmless'));
      const idle = !isPlaced && share?.isFaulty ? share.doubt : (typo ?? lack);
      draft.sources.set(assignment, {
        section: section.name,
        setting,
        idle,
        ...(option.isPerDevice && { share }),
        ...(condition && { conditional: value }),
      });
    }
  }
}

/**
 * A stock profile is written for every kernel and machine, and nobody can misspell the path of a plugin's own option.
 * Only a node is told the latter, since it would change the key's line in the files that the mutator gives to nodes.
 */
function mayBeAbsent({ host }: Draft, key: string, { origin }: Setting, { options = {} }: Plugin): boolean {
  return origin.tuned === undefined || (host !== undefined && Object.hasOwn(options, key));
}

/** A default counts as written at the section's header. */
function settingsOf({ settings, headers }: Section, { defaults = {} }: Plugin): [string, Setting][] {
  const origin = headers.at(-1);
  const implied = Object.entries(defaults).flatMap(([key, value]): [string, Setting][] =>
    origin === undefined || settings.has(key) ? [] : [[key, { text: value, value, origin, overrides: [] }]],
  );
  return [...settings, ...implied];
}

function shareOf(draft: Draft, section: Section, isConditional: boolean, typo: string | undefined): DeviceShare {
  const { name, type, controls } = section;
  const [names, udevRegex] = deviceKeys.map((key) => controls.get(key)?.value);
  const [doubtful] = deviceKeys.flatMap((key) => {
    const setting = controls.get(key);
    const unknown = `the ${key} of [${excerpt(name)}] cannot be known`;
    if (typo || (key === 'devices' && !draft.isNto && inversionOf(section)))
      return { isFaulty: true, doubt: typo ?? unknown };
    if (setting === undefined || checkUsable(draft, key, setting, 'leaves its devices unknown')) return [];
    const isFaulty = setting.unresolved === undefined || doubtOf(draft, setting) !== undefined;
    return { isFaulty, doubt: (!isFaulty && setting.unresolved) || unknown };
  });
  const earlier = draft.shares.filter(({ instance }) => instance.type === type);
  const share = shareAfter(earlier, { instance: { type, name, names, udevRegex }, isConditional, ...doubtful });
  draft.shares.push(share);
  return share;
}

/** The kernel arguments are known only as a whole, but a fault is told of the part that has it. */
function cmdlineOf(draft: Draft, cmdline: Resolution['cmdline']): string | undefined {
  const [first] = cmdline?.parts ?? [];
  if (cmdline === undefined || first === undefined) return '';
  const { section, parts, value, unresolved, unknowable } = cmdline;
  if (draft.held.has(section)) return undefined;

  const whole = { ...first[1], value, unresolved, unknowable, text: parts.map(([, { text }]) => text).join(' ') };
  const isFaulty = (one: Setting): boolean => (doubtOf(draft, one) ?? lineBreakIn(one.value)) !== undefined;
  if (!isFaulty(whole)) return unresolved === undefined ? value : undefined;
  const culprits = parts.filter(([, part]) => isFaulty(part));
  for (const [key, part] of culprits.length > 0 ? culprits : [[first[0], whole] as const])
    checkUsable(draft, key, part, 'leaves the kernel arguments unknown');
  return undefined;
}

function valueOf(
  draft: Draft,
  key: string,
  setting: Setting,
  option: Option,
  section: Section,
): Pick<Assignment, 'value' | 'reload'> {
  if (!checkUsable(draft, key, setting, 'is not written', option.refuse)) return {};
  const parse = (one: Setting): ParsedValue => {
    const value = unquote(one.value);
    return draft.related.belowItsFloor(section, option, value) ?? option.parse?.(value) ?? { value };
  };
  const parsed = parse(setting);
  if ('value' in parsed) return { value: parsed.value, ...(parsed.reload ? { reload: true } : {}) };
  const message = `${quoteName(key)} is not written: it cannot be ${quote(setting.value)}; ${parsed.fix}`;
  const origin = culpritOf(draft, setting, (variable) => 'fix' in parse(variable));
  // A stock profile puts its variables into kernel arguments too, where nothing parses them.
  draft.skips.push({ ...keySkip(key, origin, message), ...(origin !== setting.origin && { mayHideArguments: true }) });
  return {};
}

/** Whether a value is known and not refused. A refusal is told first, since it cannot be accepted. */
function checkUsable(draft: Draft, key: string, setting: Setting, outcome: string, refuse?: Option['refuse']): boolean {
  const refusalOf = ({ value }: Setting): string | undefined =>
    lineBreakIn(value) ?? refuse?.(unquote(value), draft.allowsProgramKeys);
  const [refusal, doubt] = [refusalOf(setting), doubtOf(draft, setting)];
  if (refusal !== undefined) {
    const [origin, message] = [culpritOf(draft, setting, refusalOf), `${quoteName(key)} is refused: ${refusal}`];
    draft.skips.push({ kind: 'refusal', weight: 'degrading', origin, key, message });
  } else if (doubt !== undefined) {
    const origin = culpritOf(draft, setting, (variable) => doubtOf(draft, variable));
    draft.skips.push(keySkip(key, origin, `${quoteName(key)} ${outcome}: ${doubt}`));
  }
  return (refusal ?? doubt ?? setting.unresolved) === undefined;
}

/** Why the agent cannot know a value, and the fix. Away from a node, one that a node can know is in no doubt. */
function doubtOf({ host, variables }: Draft, setting: Setting): string | undefined {
  const why = setting.unknowable ?? (host && setting.unresolved);
  if (why !== undefined) return `${why}; correct that, or write the value itself`;
  const leftover = leftoverIn(setting);
  if (leftover === undefined) return undefined;
  if (leftover.includes(':')) return `${leftover} does not expand; correct the call`;
  const [name = ''] = variablesIn(leftover);
  return `${leftover} does not expand; ${fixForLate(name, variables) ?? 'define it in [variables]'}`;
}

/** Where a bad value is to be mended. That of a stock profile may have it from a variable that a Tuned sets. */
function culpritOf({ variables, miscalled }: Draft, setting: Setting, faultOf: (one: Setting) => unknown): Origin {
  const reached = new Map([[setting, false]]);
  for (const [{ origin, text }, isArgument] of reached) {
    if (origin.tuned !== undefined) return origin;
    // What makes a call fail has no fault that shows by itself.
    const feedsCall = isArgument || miscalled.has(origin);
    for (const name of variablesIn(text)) {
      const variable = variables.get(name);
      if (variable !== undefined && (feedsCall || faultOf(variable))) reached.set(variable, feedsCall);
    }
  }
  return setting.origin;
}

function skipSection({ skips }: Draft, section: Section, why: string): void {
  const message = `[${excerpt(section.name)}] is skipped: ${why}`;
  const entry = entryFor('section', section.name);
  const keys = [...section.settings.keys()];
  const mayHideArguments = nearest(section.type, ['variables']) !== undefined || keys.some(mayBringArguments);
  for (const origin of authorsOf(section))
    skips.push({ kind: 'section', weight: 'degrading', origin, message, keys, entry, mayHideArguments });
}

function unsupported({ name, type, headers }: Section, plugins: readonly Plugin[]): string {
  const types = plugins.map((plugin) => plugin.type);
  const cause = type === 'script' ? 'the agent runs no script' : `the agent has no plugin ${quote(type)}`;
  const hasLostType = type === name && headers.length > 1 && !pluginNames.includes(type);
  const fix = hasLostType
    ? 'repeat the "type=" and "devices=" of the section that it extends, since neither is inherited'
    : 'remove it, or give it enabled=false';
  return `${cause}; ${typoFix(type, types, fix)}`;
}

/** The headers of the profiles that still have a setting in a section. */
function authorsOf({ headers, settings }: Section): readonly Origin[] {
  const fileOf = ({ profile, tuned, source }: Origin): string => JSON.stringify([profile, tuned, source]);
  const files = new Set(Array.from(settings.values(), ({ origin }) => fileOf(origin)));
  return files.size === 0 ? headers.slice(-1) : headers.filter((header) => files.has(fileOf(header)));
}
