import type { Finding } from '../../api/problem.js';
import { dottedKey } from './conf.js';
import { quoteKey, sysctlFinding } from './findings.js';
import { findSysctl, splitInterfaceKey } from './lookup.js';
import { correctMistakes, foreignCharacters, type Mistake, placeholder, quoteMarks, whole } from './mistakes.js';
import { suggestSysctl } from './suggest.js';

const command = /^(?:[$#] )?(?:sudo\s+)?(?:\S*\/)?(?:sysctl|export|set)\s+(?:--?\w+\s+)*/;
const deprecated = /\.(?:base_reachable_time|retrans_time)$/;

const keyMistakes: readonly Mistake[] = [
  foreignCharacters,
  [/^[-*\u2022]\s+/, '', 'a profile is not a YAML list, so the leading mark is part of the key'],
  [/^\/\/\s*/, '', 'only "#" and ";" start a comment'],
  [command, '', 'a profile holds keys, not commands'],
  [quoteMarks, '', 'TuneD keeps the quotes as part of the key'],
  [/^-+/, '', 'a leading "-" ignores errors in sysctl.d, but TuneD takes it as part of the key'],
  [/^[/.]?proc[/.]sys[/.]/, '', 'TuneD adds /proc/sys itself'],
  [/^[^/]*\/[^]*/, slashesToDots, 'TuneD wants dots, and reads a slash as a dot within a name'],
  [/\s*[<>]$/, '', 'a floor or ceiling goes after the equals sign, as in "key=>10"'],
  [/\s*[+?]$/, '', 'only a plain "=" assigns a value'],
  [/\s*:(?:\s.*)?$/, '', 'only "=" ends a key, so the colon is part of it'],
  [/:+/g, '.', 'no sysctl has a colon in its name'],
  [/\s+[._-]?\s*|[._-]\s+/g, (gap) => gap.trim() || '.', 'no sysctl has a space in its name'],
  [/\.+$/, '', 'it ends with a dot'],
  [whole, escapeInterface, "a dot in an interface's name must be written as a slash"],
  [deprecated, '$&_ms', 'TuneD refuses to write this deprecated key, whose successor takes milliseconds'],
];

/** The error for a key that cannot work under TuneD on any kernel. */
export function checkKeySyntax(key: string): Finding | undefined {
  const invalid = (cause: string, fix: string): Finding =>
    sysctlFinding('InvalidSysctlKey', `${quoteKey(key)} cannot work as a sysctl key: ${cause}; ${fix}`);

  if (placeholder.test(key) || key.includes('$')) {
    return invalid('it holds a variable or template, and TuneD expands none in a key', 'write the key out');
  }
  const { text, cause } = correctMistakes(key, keyMistakes);
  if (/[*?[\]{}]/.test(text)) {
    const parts = splitInterfaceKey(text);
    const meant = parts === undefined ? undefined : knownOrNearest(`${parts.table}.all.${parts.leaf}`);
    const fix = meant === undefined ? 'write each key out' : `name each interface, or use ${quoteKey(meant)}`;
    return invalid('TuneD expands no patterns in a key', fix);
  }
  if (cause === undefined) return undefined;
  return invalid(
    cause,
    text === '' ? 'write a key such as "vm.swappiness"' : `did you mean ${quoteKey(knownOrNearest(text) ?? text)}?`,
  );
}

export function unknownKey(key: string): Finding {
  const meant = suggestSysctl(key);
  const fix = meant === undefined ? 'check that the nodes have it under /proc/sys' : `did you mean ${quoteKey(meant)}?`;
  return sysctlFinding('UnknownSysctl', `${quoteKey(key)} is not a known sysctl; ${fix}`);
}

function knownOrNearest(key: string): string | undefined {
  return findSysctl(key) === undefined ? suggestSysctl(key) : key;
}

function slashesToDots(key: string): string {
  if (findSysctl(key) !== undefined) return key;
  const dotted = key.replace(/^\/+/, '').replaceAll('/', '.');
  if (findSysctl(dotted) !== undefined) return dotted;
  // No top directory has a dot in its name, whereas deeper ones may.
  return dottedKey(key);
}

function escapeInterface(key: string): string {
  const parts = splitInterfaceKey(key);
  if (parts === undefined || !/^[^.]+(?:\.[^.]+)+$/.test(parts.name) || /^(?:all|default)\./.test(parts.name))
    return key;
  return `${parts.table}.${parts.name.replace(/\\?\./g, '/')}.${parts.leaf}`;
}
