import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { typoFix } from '../text/nearest.js';
import type { IniEntry, IniSection } from '../tuned/loader/ini.js';
import { describeIniFault, isProfileName } from '../tuned/loader/load.js';
import { controlKeys } from '../tuned/loader/merge.js';
import { syntaxFaultOf } from '../tuned/loader/regex.js';
import { pluginNames } from '../tuned/loader/stock.js';
import { isTrue } from '../tuned/loader/text.js';
import type { Plugin } from '../tuned/plugins/plugin.js';
import { pluginFor } from '../tuned/plugins/registry.js';
import type { TunedProfileFile } from '../tuned/selection/pool.js';
import { finding } from './model.js';
import { checkSetting } from './settings.js';

/** What can be told from one profile's text alone. Values with a `${…}` are checked once they are resolved. */
export function* checkProfileText(profile: TunedProfileFile, plugins: readonly Plugin[]): Generator<Finding> {
  if (profile.name !== '' && !isProfileName(profile.name)) {
    const message = `TuneD cannot load a profile named ${quote(profile.name)}; use only letters, digits, "_", "." and "-"`;
    yield finding('InvalidProfileName', profile.line, message);
  }
  const { sections, faults } = profile.ini();
  const inSource = (found: Finding): Finding => ({ ...found, line: profile.originAt(found.line ?? 1).line });
  for (const fault of faults) yield inSource(finding('ProfileSyntax', fault.line, describeIniFault(fault, plugins)));
  for (const section of sections.values()) for (const found of checkSection(section, plugins)) yield inSource(found);
}

function* checkSection(section: IniSection, plugins: readonly Plugin[]): Generator<Finding> {
  const { name, entries, replaced } = section;
  const typed = entries.get('type');
  const type = typed?.value ?? name;
  const sectionNames = ['main', 'variables', ...pluginNames, ...plugins.map((plugin) => plugin.type)];
  if (!sectionNames.includes(type)) {
    const fix = typoFix(type.trim(), sectionNames, 'name a plugin, or add a line such as "type=sysctl"');
    const message = `TuneD has no plugin ${quote(type)}, and skips this section; ${fix}`;
    yield finding('UnknownSection', (typed ?? section).line, message);
  }
  for (const earlier of replaced) {
    const last = entries.get(earlier.key);
    if (last === undefined || last.value === earlier.value) continue;
    const message = `${quote(earlier.key)} is set again below, to ${quote(last.value)}, and only that counts; remove one`;
    yield finding('DuplicateSetting', earlier.line, message);
  }
  const isEnabled = isTrue(entries.get('enabled')?.value ?? 'true');
  for (const entry of entries.values()) {
    const joined = swallowedLine(type === 'variables' || pluginFor(type, plugins)?.hasPairsInValues, entry);
    if (joined !== undefined) {
      const cause = `this line is indented deeper than ${quote(entry.key)}, so TuneD reads it as part of that value`;
      const value = quote(entry.value.replaceAll('\n', ' '));
      yield finding('UnevenIndentation', joined.line, `${cause}: ${value}; line the two up`);
    } else if (controlKeys.includes(entry.key)) yield* checkControl(entry);
    else if (isEnabled) {
      const value = entry.value.includes('${') ? undefined : entry.value;
      for (const found of checkSetting(type, entry.key, value, plugins)) yield { ...found, line: entry.line };
    }
  }
}

/** A continuation line that was surely meant to stand alone. A command line or a summary may well go on over several. */
function swallowedLine(
  hasPairs: boolean | undefined,
  { key, continuations }: IniEntry,
): IniEntry['continuations'][number] | undefined {
  const mayHoldPairs = hasPairs || key === 'summary' || key === 'description';
  const standalone = mayHoldPairs
    ? /^(?:\[[\w-]+\]$|(?:cmdline\w*|include) ?=)/
    : /^(?:\[[\w-]+\]$|[\w./*-]{1,300} ?=)/;
  return continuations.find(({ text }) => standalone.test(text));
}

function* checkControl({ key, value, line }: IniEntry): Generator<Finding> {
  const fault = key.endsWith('_regex') && !value.includes('${') ? syntaxFaultOf(value) : undefined;
  if (fault !== undefined) {
    const message = `${key} is ${quote(value)}, which is no regular expression (${fault}); correct it, and write ".*" for any text`;
    yield finding('InvalidSetting', line, message);
  }
  if (key.endsWith('_regex') && /^(["']).*\1$/s.test(value))
    yield finding(
      'SurprisingControl',
      line,
      `TuneD keeps the quotes of ${key}, and searches for them too; remove them`,
    );
  const isFlag = key === 'enabled' || key === 'replace' || key === 'prepend';
  if (!isFlag || isTrue(value) || /^(?:false|0|no|off)$/i.test(value)) return;
  yield finding('SurprisingControl', line, `TuneD takes ${key}=${quote(value)} for false; write "true" or "false"`);
}
