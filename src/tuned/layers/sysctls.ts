import groupBy from 'lodash/groupBy.js';
import partition from 'lodash/partition.js';
import sortBy from 'lodash/sortBy.js';
import { type Finding, isError } from '../../api/problem.js';
import type { StringMap } from '../../api/tuned.js';
import { quote } from '../../text/findings.js';
import { unquote } from '../loader/text.js';
import { refusalOf } from '../refusals.js';
import { cancels, rivalOf } from '../sysctl/cancelling.js';
import { checkSysctl } from '../sysctl/check.js';
import { dottedKey, pathOfSysctl } from '../sysctl/conf.js';
import { quoteKey } from '../sysctl/findings.js';
import { placeholder } from '../sysctl/mistakes.js';
import { hasWildcard } from '../wildcard.js';
import { GlobbedSysctls, isExclusion } from './globs.js';

/** Values by key. As in sysctl.d, a key may be a glob, and one that starts with `-` is optional or an exclusion. */
export type Sysctls = StringMap;

interface KeyFinding extends Finding {
  /** As written. Absent for the map as a whole. */
  readonly key?: string;
}

const maxSysctls = 500;
const maxKeyLength = 253;
const maxValueLength = 1024;
/** With at least one dot, which none of the keys that steer a TuneD section has. No part is `.` or `..` as a path. */
const safeKey = /^\w[\w-]*(?:\.\/*[\w@+*?-][\w@+/*?-]*)+$/;

export function bareKey(key: string): string {
  return key.replace(/^-/, '');
}

/**
 * By name, so that a change of their order alone changes nothing. Keys of which the later wins keep their order among
 * themselves: two that cancel each other, and globs.
 */
export function inStableOrder(sysctls: Sysctls): [key: string, value: string][] {
  const entries = Object.entries(sysctls);
  const groupOf = ([written, value]: [string, string]): string => {
    const key = bareKey(written);
    const rival = rivalOf(key) ?? key;
    const isCancelling = cancels(key, value, sysctls[rival] ?? sysctls[`-${rival}`]);
    return hasWildcard(key) ? '*' : isCancelling && rival < key ? rival : key;
  };
  const groups = new Map(Object.entries(groupBy(entries, groupOf)));
  return sortBy(entries, ([key]) => bareKey(key)).map((entry) => groups.get(groupOf(entry))?.shift() ?? entry);
}

export function isSafeKey(key: string): boolean {
  return key.length <= maxKeyLength && safeKey.test(key.replace(/\[!?[\w-]+\]/g, '?'));
}

/** What `validate` finds in these keys and values. Without an error, they can stand in a profile and mean only themselves. */
export function checkSysctls(sysctls: Sysctls): KeyFinding[] {
  const pairs = Object.entries(sysctls);
  if (pairs.length > maxSysctls) {
    const message = `there are more than ${maxSysctls} sysctls; put them in a profile instead`;
    return [{ severity: 'error', reason: 'LimitExceeded', message }];
  }
  const [exclusions, settings] = partition(pairs, ([key, value]) => isExclusion(key, value));
  const globbed = new GlobbedSysctls(
    settings.map(([key, value]) => ({ key: bareKey(key), value: value.trim() })),
    exclusions.map(([key]) => bareKey(key)),
  );
  const alone = pairs.flatMap(([key, value]) =>
    checkPair(key, value, sysctls, globbed).map((finding) => ({ ...finding, key })),
  );
  const asWritten = (key: string): string => (Object.hasOwn(sysctls, key) ? key : `-${key}`);
  return [...alone, ...globbed.checkTogether().map((finding) => ({ ...finding, key: asWritten(finding.key) }))];
}

function checkPair(written: string, value: string, all: Sysctls, globbed: GlobbedSysctls): Finding[] {
  const key = bareKey(written);
  const error = (reason: string, message: string): Finding[] => [{ severity: 'error', reason, message }];
  if (key !== written && Object.hasOwn(all, key)) {
    return error('InvalidSysctlKey', `${quote(key)} is there both with and without its "-"; keep one`);
  }
  const hazard = hazardIn(value);
  if (hazard !== undefined)
    return error('InvalidSysctlValue', `${quote(value)} cannot be the value of ${quote(key)}: ${hazard}`);
  const globFault = globFaultIn(key);
  if (globFault !== undefined) return error('InvalidSysctlKey', globFault);
  const isGlob = hasWildcard(key) && isSafeKey(key);
  const check = isGlob ? globbed.checkGlob.bind(globbed) : checkSysctl;
  const findings = isExclusion(written, value)
    ? check(key, undefined).filter(isAboutKey)
    : [...check(key, value), ...(isGlob ? globbed.keysSetBy(key) : [key]).flatMap((one) => checkRefusal(one, value))];
  if (findings.some(isError) || isSafeKey(key)) return findings;
  return error('InvalidSysctlKey', `${quote(key)} cannot work as a sysctl key; write one such as "vm.swappiness"`);
}

/** systemd takes more than this, but an agent of any release must be able to read a layer. */
function globFaultIn(key: string): string | undefined {
  if (!/[*?[{]/.test(key) || isSafeKey(key) || key.includes('$') || placeholder.test(key)) return undefined;
  const meant = dottedKey(key).replaceAll('[^', '[!').replaceAll('[:digit:]', '0-9');
  const fix = isSafeKey(meant) ? `did you mean ${quoteKey(meant)}?` : 'use those, or write a key for each case';
  return `${quoteKey(key)} cannot work as a glob here: it may have only names, dots and, after its first part, "*", "?", "[a-z]" and "[!a-z]"; ${fix}`;
}

function isAboutKey({ reason }: Finding): boolean {
  return reason === 'InvalidSysctlKey' || reason === 'UnknownSysctl';
}

/** A warning, since it is not known here how the agents were started. */
function checkRefusal(key: string, value: string): Finding[] {
  const refusal = refusalOf(pathOfSysctl(key), unquote(value.trim()), false);
  const message = `the agent refuses ${quote(key)}: ${refusal}`;
  return refusal === undefined ? [] : [{ severity: 'warning', reason: 'AgentRefusesValue', message }];
}

/** What a profile would read as more than a value. */
function hazardIn(value: string): string | undefined {
  if (value.length > maxValueLength) return `it is longer than ${maxValueLength} characters; shorten it`;
  if (/[^\t -~]/.test(value)) return 'it has a line break, or a character outside ASCII; remove that';
  if (value.includes('${')) return 'a profile would expand its "${"; write the value out';
  return /\s#/.test(value) ? 'a profile would take its "#" for the start of a comment; remove the comment' : undefined;
}
