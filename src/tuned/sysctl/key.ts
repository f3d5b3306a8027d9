import type { Finding } from '../../api/problem.js';
import { dottedKey } from './conf.js';
import { quoteKey, sysctlFinding } from './findings.js';
import { findSysctl, splitInterfaceKey } from './lookup.js';
import {
  type CommonMistake,
  correctMistakes,
  foreignCharacters,
  hasPlaceholder,
  mistake,
  quoteMarks,
} from './mistakes.js';
import { misspeltInterface, suggestSysctl } from './suggest.js';

const keyMistakes: readonly CommonMistake[] = [
  foreignCharacters,
  mistake(/^[-*\u2022]\s+/, '', 'a profile is not a YAML list, so the leading mark is part of the key'),
  mistake(/^\/\/\s*/, '', 'only "#" and ";" start a comment'),
  mistake(
    /^(?:[$#] )?(?:sudo\s+)?(?:\S*\/)?(?:sysctl|export|set)\s+(?:--?\w+\s+)*/,
    '',
    'a profile holds keys, not commands',
  ),
  mistake(quoteMarks, '', 'TuneD keeps the quotes as part of the key'),
  mistake(/^-+/, '', 'a leading "-" ignores errors in sysctl.d, but TuneD takes it as part of the key'),
  mistake(/^[/.]?proc[/.]sys[/.]/, '', 'TuneD adds /proc/sys itself'),
  { cause: 'TuneD wants dots, and reads a slash as a dot within a name', correct: slashesToDots },
  mistake(/\s*[<>]$/, '', 'a floor or ceiling goes after the equals sign, as in "key=>10"'),
  mistake(/\s*[+?]$/, '', 'only a plain "=" assigns a value'),
  mistake(/\s*:(?:\s.*)?$/, '', 'only "=" ends a key, so the colon is part of it'),
  mistake(/:+/g, '.', 'no sysctl has a colon in its name'),
  {
    cause: 'no sysctl has a space in its name',
    correct: (key) => key.replace(/\s*([._-])\s*/g, '$1').replace(/\s+/g, '.'),
  },
  mistake(/\.+$/, '', 'it ends with a dot'),
  { cause: "a dot in an interface's name must be written as a slash", correct: escapeInterface },
  mistake(
    /\.(?:base_reachable_time|retrans_time)$/,
    '$&_ms',
    'TuneD refuses to write this deprecated key, whose successor takes milliseconds',
  ),
];

/** The error for a key that cannot work under TuneD on any kernel. */
export function checkKeySyntax(key: string): Finding | undefined {
  const invalid = (cause: string, fix: string): Finding =>
    sysctlFinding('InvalidSysctlKey', `${quoteKey(key)} cannot work as a sysctl key: ${cause}; ${fix}`);

  if (hasPlaceholder(key) || key.includes('$')) {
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

/** Any name can be an interface's, so the catalogue alone would pass `net.ipv4.conf.defualt.rp_filter`. */
export function hasMisspeltInterface(key: string): boolean {
  const parts = splitInterfaceKey(key);
  return parts !== undefined && misspeltInterface(parts.name) !== undefined;
}

function knownOrNearest(key: string): string | undefined {
  return findSysctl(key) === undefined ? suggestSysctl(key) : key;
}

function slashesToDots(key: string): string {
  if (!key.includes('/') || findSysctl(key) !== undefined) return key;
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
