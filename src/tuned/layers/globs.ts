/** Globs and exclusions among a layer's keys, as sysctl.d(5) has them. TuneD knows neither. */
import uniqBy from 'lodash/uniqBy.js';
import type { Finding } from '../../api/problem.js';
import { quote } from '../../text/findings.js';
import { checkSysctl } from '../sysctl/check.js';
import { sysctlPath } from '../sysctl/conf.js';
import { sysctlFinding } from '../sysctl/findings.js';
import { catalogue, findSysctl, splitInterfaceKey } from '../sysctl/lookup.js';
import { hasWildcard, wildcardPattern } from '../wildcard.js';

const maxFindings = 3;

/**
 * Whether an entry of a layer keeps its key out of the globs. It has a `-` and no value, which for a key that may be
 * empty is an optional empty value instead.
 */
export function isExclusion(written: string, value: string): boolean {
  if (!written.startsWith('-') || value.trim() !== '') return false;
  const key = written.slice(1);
  return hasWildcard(key) || splitInterfaceKey(key) !== undefined || findSysctl(key)?.type.kind === 'integers';
}

/** An exclusion keeps its `-` as part of its key, so it contends with no value. */
export function excludedBy({ key }: { readonly key: string }): string | undefined {
  return key.startsWith('-') ? key.slice(1) : undefined;
}

/** Whether only an agent that knows globs can act on a layer's key. */
export function needsGlobs(one: { readonly key: string }): boolean {
  return hasWildcard(one.key) || excludedBy(one) !== undefined;
}

/** What `validate` finds in the known keys that a glob stands for. */
export function checkGlob(glob: string, value: string | undefined): Finding[] {
  const parts = splitInterfaceKey(glob);
  const reachesAll = parts?.table.endsWith('conf') && wildcardPattern(parts.name).test('all');
  const device = reachesAll ? 'all' : 'eth0';
  const sample = parts === undefined ? glob : `${parts.table}.${device}.${parts.leaf}`;
  const pattern = wildcardPattern(sysctlPath(sample));
  const keys = hasWildcard(sample)
    ? catalogue.map((one) => one.pattern.replace('*', device)).filter((key) => pattern.test(sysctlPath(key)))
    : [sample];
  if (keys.length === 0)
    return [sysctlFinding('UnknownSysctl', `${quote(glob)} matches no known sysctl; check its spelling`)];
  const asWritten = (text: string): string =>
    parts === undefined ? text : text.replaceAll(`${parts.table}.${device}.`, `${parts.table}.${parts.name}.`);
  const findings = keys.flatMap((key) => checkSysctl(key, value));
  return uniqBy(findings, 'reason')
    .toSorted((a, b) => Number(b.severity === 'error') - Number(a.severity === 'error'))
    .slice(0, maxFindings)
    .map((one) => ({
      ...one,
      message: asWritten(one.message),
      shared: one.shared && { ...one.shared, subject: glob },
    }));
}
