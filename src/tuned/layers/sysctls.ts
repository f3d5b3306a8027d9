import { type Finding, isError } from '../../api/problem.js';
import type { StringMap } from '../../api/tuned.js';
import { quote } from '../../text/findings.js';
import { checkSysctlsTogether } from '../sysctl/cancelling.js';
import { checkSysctl } from '../sysctl/check.js';

/** Values by key. A key that starts with `-` is optional, as in sysctl.d. */
export type Sysctls = StringMap;

interface KeyFinding extends Finding {
  /** As written. Absent for the map as a whole. */
  readonly key?: string;
}

const maxSysctls = 500;
const maxKeyLength = 253;
const maxValueLength = 1024;
/** With at least one dot, which none of the keys that steer a TuneD section has. No part is `.` or `..` as a path. */
const safeKey = /^\w[\w-]*(?:\.\/*[\w@+-][\w@+/-]*)+$/;

export function bareKey(key: string): string {
  return key.replace(/^-/, '');
}

/** What `validate` finds in these keys and values. Without an error, they can stand in a profile and mean only themselves. */
export function checkSysctls(sysctls: Sysctls): KeyFinding[] {
  const pairs = Object.entries(sysctls);
  if (pairs.length > maxSysctls) {
    const message = `there are more than ${maxSysctls} sysctls; use a Tuned manifest`;
    return [{ severity: 'error', reason: 'LimitExceeded', message }];
  }
  const alone = pairs.flatMap(([key, value]) => checkPair(key, value, sysctls).map((finding) => ({ ...finding, key })));
  const together = checkSysctlsTogether(pairs.map(([key, value]) => ({ key: bareKey(key), value })));
  return [...alone, ...together.map(({ key, finding }) => ({ ...finding, key }))];
}

function checkPair(written: string, value: string, all: Sysctls): Finding[] {
  const key = bareKey(written);
  const error = (reason: string, message: string): Finding[] => [{ severity: 'error', reason, message }];
  if (key !== written && Object.hasOwn(all, key)) {
    return error('InvalidSysctlKey', `${quote(key)} is there both with and without its "-"; keep one`);
  }
  const hazard = hazardIn(value);
  if (hazard !== undefined)
    return error('InvalidSysctlValue', `${quote(value)} cannot be the value of ${quote(key)}: ${hazard}`);
  const findings = checkSysctl(key, value);
  if (findings.some(isError) || (key.length <= maxKeyLength && safeKey.test(key))) return findings;
  return error('InvalidSysctlKey', `${quote(key)} cannot work as a sysctl key; write one such as "vm.swappiness"`);
}

/** What a profile would read as more than a value. */
function hazardIn(value: string): string | undefined {
  if (value.length > maxValueLength) return `it is longer than ${maxValueLength} characters; shorten it`;
  if (/[^\t -~]/.test(value)) return 'it has a line break, or a character outside ASCII; remove that';
  if (value.includes('${')) return 'a profile would expand its "${"; write the value out';
  return /\s#/.test(value) ? 'a profile would take its "#" for the start of a comment; remove the comment' : undefined;
}
