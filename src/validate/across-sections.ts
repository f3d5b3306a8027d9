import partition from 'lodash/partition.js';
import type { Finding } from '../api/problem.js';
import { excerpt, quote } from '../text/findings.js';
import { readArguments } from '../tuned/cmdline/boot-settings.js';
import { isBeaten, settle } from '../tuned/layers/precedence.js';
import { hostConditionOf } from '../tuned/loader/conditions.js';
import type { Origin, Resolution, Section } from '../tuned/loader/model.js';
import { inOrderOfApplying } from '../tuned/loader/resolve.js';
import { unquote } from '../tuned/loader/text.js';
import { kernelFileBackend, optionOf, type Plugin } from '../tuned/plugins/plugin.js';
import { pluginFor } from '../tuned/plugins/registry.js';
import { sysctl } from '../tuned/plugins/sysctl.js';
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
  const lines = ordered.flatMap((section) => linesOf(section, plugins));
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

function linesOf(section: Section, plugins: readonly Plugin[]): Line[] {
  const plugin = pluginFor(section.type, plugins);
  return Array.from(section.settings).flatMap(([written, { value: text, origin }]): Line | [] => {
    const value = unquote(text);
    if (plugin === sysctl) return { key: written, value, section, written, origin };
    const option = plugin && optionOf(plugin, written, text);
    if (option === undefined || 'fault' in option || !isKernelFile(option.id)) return [];
    const parsed = option.parse?.(value) ?? { value };
    const key = sysctlAt(option.id) ?? option.id;
    return 'fix' in parsed ? [] : { key, value: parsed.value, section, written, origin };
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
