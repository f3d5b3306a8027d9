import partition from 'lodash/partition.js';
import uniq from 'lodash/uniq.js';
import uniqBy from 'lodash/uniqBy.js';
import type { Finding } from '../api/problem.js';
import { excerpt, quote } from '../text/findings.js';
import { readArguments } from '../tuned/cmdline/boot-settings.js';
import { isBeaten, settle } from '../tuned/layers/precedence.js';
import { hostConditionOf } from '../tuned/loader/conditions.js';
import type { Origin, Resolution, Section } from '../tuned/loader/model.js';
import { inOrderOfApplying } from '../tuned/loader/resolve.js';
import { unquote } from '../tuned/loader/text.js';
import { filesOfOptions, modules } from '../tuned/plugins/modules.js';
import { kernelFileBackend, type Option, optionOf, type Plugin } from '../tuned/plugins/plugin.js';
import { pluginFor } from '../tuned/plugins/registry.js';
import { sysctl } from '../tuned/plugins/sysctl.js';
import { sysfs } from '../tuned/plugins/sysfs.js';
import type { BootArguments } from '../tuned/sysctl/against-arguments.js';
import { sysctlAt } from '../tuned/sysctl/conf.js';
import { quoteKey } from '../tuned/sysctl/findings.js';
import { checkTogether, type KernelSetting } from '../tuned/sysctl/together.js';
import { finding, indexBy } from './model.js';

/** A line of a profile that writes a file of the kernel's. */
interface Line extends KernelSetting {
  readonly section: Section;
  /** Its key in that section. */
  readonly written: string;
  readonly origin: Origin;
}

/** Each is checked with all that always applies. */
const maxConditionalSections = 8;

/** What the settings of one resolved profile do to each other, whichever plugins they go through. */
export function* checkAcrossSections(
  { sections, files, cmdline }: Resolution,
  plugins: readonly Plugin[],
): Generator<[Origin, Finding]> {
  const ordered = inOrderOfApplying(sections.values());
  const paths = uniq(ordered.flatMap(({ type, settings }) => (type === sysfs.type ? [...settings.keys()] : [])));
  // A later section of a type gets only the devices that are left, which may be none.
  const firsts = new Set(uniqBy(ordered, 'type'));
  // A module has its options from its start, and its files are written after that.
  const lines = partition(ordered, { type: modules.type })
    .flat()
    .flatMap((section) => linesOf(section, plugins, firsts.has(section) ? paths : []));
  // Two sections that each apply only to some nodes may never meet.
  const [conditional, always] = partition(ordered, hostConditionOf);
  const certain = new Set(always);
  const boot = readArguments(cmdline?.value);
  const depths = new Map(files.map(({ name }, depth) => [name, depth]));
  const depthOf = ({ origin }: Line): number => depths.get(origin.profile) ?? 0;
  for (const extra of [undefined, ...conditional.slice(0, maxConditionalSections)]) {
    const met = lines.filter(({ section }) => section === extra || certain.has(section));
    const byKey = new Map(met.map((line) => [line.key, line]));
    for (const { keys, finding: found } of checkTogether(met, boot)) {
      const about = keys.flatMap((key) => byKey.get(key) ?? []);
      if (extra && !about.some(({ section }) => section === extra)) continue;
      // An argument is not to blame for a stock section that only some nodes get.
      const origins = [...about.map(({ origin }) => origin), ...(extra ? [] : originsOf(keys, boot, cmdline))];
      const blamed = origins.find(({ tuned }) => tuned !== undefined);
      if (blamed) yield [blamed, withDropAdvice(found, about, depthOf)];
    }
  }
  yield* setTwice(
    lines.filter(({ section }) => certain.has(section)),
    depthOf,
  );
}

/** Of two lines that cancel each other, an included one can be removed only through its own section, by its key there. */
function withDropAdvice(found: Finding, [one, other]: readonly Line[], depthOf: (line: Line) => number): Finding {
  if (found.reason !== 'CancellingSysctls' || !one || !other || depthOf(one) === depthOf(other)) return found;
  const { section, written } = depthOf(one) < depthOf(other) ? one : other;
  const advice = `to remove the inherited one, write ${quoteKey(`drop=${written}`)} in [${excerpt(section.name)}]`;
  return { ...found, message: `${found.message}; ${advice}` };
}

/** Where the kernel arguments that set these keys are written. */
function originsOf(keys: readonly string[], boot: BootArguments, cmdline: Resolution['cmdline']): Origin[] {
  return [...boot.settings, ...boot.pools]
    .filter(({ key }) => keys.includes(key))
    .flatMap(({ argument }) => cmdline?.parts.findLast(([, { value }]) => value.includes(argument))?.[1].origin ?? []);
}

function isKernelFile(id: string): boolean {
  return /^\/(?:proc\/)?sys\//.test(id);
}

/** An option that only a node can place gives a line for each of `paths` that it is sure to write. */
function linesOf(section: Section, plugins: readonly Plugin[], paths: readonly string[]): Line[] {
  const plugin = pluginFor(section.type, plugins);
  return Array.from(section.settings).flatMap(([written, { value: text, origin }]): Line | Line[] => {
    const lineOf = (key: string, value: string): Line => ({ key, value, section, written, origin });
    const value = unquote(text);
    if (plugin === sysctl) return lineOf(written, value);
    const option = plugin && optionOf(plugin, written, text);
    if (option === undefined || 'fault' in option) return [];
    // Only numbers have one spelling, and not 0 and 1, which may be N and Y.
    if (plugin === modules)
      return filesOfOptions(option.id, value).flatMap((one) =>
        Number(one.value) > 1 ? lineOf(one.path, one.value) : [],
      );
    const keys = isKernelFile(option.id) ? [sysctlAt(option.id) ?? option.id] : sureFilesOf(option, section, paths);
    if (keys.length === 0) return [];
    const parsed = option.parse?.(value) ?? { value };
    // Of `a|b`, only the node knows which is written.
    return 'fix' in parsed || (option.file && value.includes('|')) ? [] : keys.map((key) => lineOf(key, parsed.value));
  });
}

function sureFilesOf({ file, isPerDevice }: Option, { controls }: Section, paths: readonly string[]): string[] {
  if (file === undefined) return [];
  const names = controls.has('devices_udev_regex') ? undefined : (controls.get('devices')?.value ?? '*');
  return paths.filter((path) => {
    const [whole, device] = file.paths.exec(path) ?? [];
    if (!isPerDevice) return whole !== undefined;
    // One device that is named beside a section for all is an exception that was meant.
    return device !== undefined && (names === device || /^(?:cpu|policy)?\*$/.test(device));
  });
}

/** To override an included profile is what a profile is for, so only a line that loses to its own, or to an included one, is told. */
function* setTwice(lines: readonly Line[], depthOf: (line: Line) => number): Generator<[Origin, Finding]> {
  const describe = ({ section, written }: Line): string => `${quote(written)} in [${excerpt(section.name)}]`;
  for (const [id, same] of indexBy(lines, ({ key }) => [key])) {
    if (same.length === 1) continue;
    const known = same.filter(({ value }) => !value.includes('${'));
    for (const ruling of settle(known.map((line) => ({ ...line, id, backend: kernelFileBackend })))) {
      const { contender, by } = ruling;
      if (by === undefined || !isBeaten(ruling) || depthOf(by) > depthOf(contender)) continue;
      const message = `${describe(by)} cancels ${describe(contender)}: they are one setting, and ${quote(by.value)} is written later; keep one of them`;
      yield [
        contender.origin,
        withDropAdvice(finding('CancellingSysctls', undefined, message), [contender, by], depthOf),
      ];
    }
  }
}
