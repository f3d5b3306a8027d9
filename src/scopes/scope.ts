import sortBy from 'lodash/sortBy.js';
import { allPools, managedByLabel, scopeLabel } from '../api/names.js';
import { type Finding, isError, type Problem } from '../api/problem.js';
import { isLabelValue, objectNameFor } from '../api/syntax.js';
import type { StringMap } from '../api/tuned.js';
import { quote } from '../text/findings.js';
import { typoFix } from '../text/nearest.js';
import { globalLayer, type Layer, poolLayer } from '../tuned/layers/stack.js';
import { bareKey, checkSysctls, type Sysctls } from '../tuned/layers/sysctls.js';
import { type ConfEntry, parseSysctlConf } from '../tuned/sysctl/conf.js';

export const scopeVersion = '1';
const fields = ['version', 'scope', 'nodepool', 'sysctls'];

/** The sysctls of a whole namespace, or of one pool in it. */
export interface Scope {
  /** Absent for the global scope. */
  readonly pool?: string;
  readonly sysctls: Sysctls;
}

/** An unreadable scope is not an empty one. */
export type ScopeReading =
  | { readonly state: 'read'; readonly scope: Scope; readonly findings: readonly Finding[] }
  | { readonly state: 'unreadable'; readonly findings: readonly Finding[] };

export function isPoolName(text: string): boolean {
  return isLabelValue(text) && text !== allPools;
}

/** Reads the data of a scope's ConfigMap. A finding's line counts in its key `sysctls`. */
export function readScope(data: StringMap): ScopeReading {
  const fault = faultIn(data);
  if (fault !== undefined) return { state: 'unreadable', findings: [invalidScope(fault)] };
  const { sysctls, findings } = readSysctls(data.sysctls ?? '');
  if (findings.some(isError)) return { state: 'unreadable', findings };
  return { state: 'read', scope: { pool: data.nodepool, sysctls }, findings };
}

/** Reads and checks text in the format of sysctl.conf. Of two lines for one key the later wins, as it does there. */
export function readSysctls(text: string): { sysctls: Sysctls; findings: Finding[] } {
  return readEntries(parseSysctlConf(text));
}

export function readEntries(entries: readonly ConfEntry[]): { sysctls: Sysctls; findings: Finding[] } {
  const pairs = new Map(entries.flatMap((entry) => (entry.value === undefined ? [] : [[entry.key, entry] as const])));
  const sysctls = Object.fromEntries(
    Array.from(pairs.values(), ({ key, value = '', isOptional }) => [isOptional ? `-${key}` : key, value]),
  );
  const unpaired = entries
    .filter(({ value }) => value === undefined)
    .map(({ key, line }) => ({
      ...invalidScope(`${quote(key)} has no "="; write key = value, or start the line with "#"`),
      line,
    }));
  const checked = checkSysctls(sysctls).map(({ key = '', ...finding }) => ({
    ...finding,
    line: pairs.get(bareKey(key))?.line,
  }));
  return { sysctls, findings: [...unpaired, ...checked] };
}

/** The name that the commands give a scope's ConfigMap. Any other works too, since the data says what it is. */
export function scopeNameFor(pool: string | undefined): string {
  return objectNameFor('tunebridge-sysctls-', pool === undefined ? 'global' : `pool-${pool}`);
}

export function scopeConfigMap({ pool, sysctls }: Scope): { labels: StringMap; data: StringMap } {
  const lines = Object.entries(sysctls).map(([key, value]) => `${key} = ${value}\n`);
  const place: StringMap = pool === undefined ? { scope: 'global' } : { scope: 'nodepool', nodepool: pool };
  return {
    labels: { [scopeLabel]: 'true', [managedByLabel]: 'tunebridge' },
    data: {
      version: scopeVersion,
      ...place,
      sysctls: lines.toSorted((a, b) => (bareKey(a) < bareKey(b) ? -1 : 1)).join(''),
    },
  };
}

export function layerOfScope({ pool, sysctls }: Scope): Layer {
  return pool === undefined ? { name: globalLayer, sysctls } : { name: poolLayer, nodePools: [pool], sysctls };
}

/** A misspelt field must not turn a pool's scope into the global one, or into an empty one. */
export function faultIn(data: StringMap): string | undefined {
  const { version, scope, sysctls } = data;
  const unknown = Object.keys(data).find((key) => !fields.includes(key));
  if (version !== undefined && version !== scopeVersion)
    return `it is in format version ${quote(version)}, and this release reads only ${scopeVersion}`;
  const move = 'put sysctls under the key "sysctls", one on each line';
  if (unknown !== undefined) return `the data key ${quote(unknown)} is unknown; ${typoFix(unknown, fields, move)}`;
  if (version === undefined) return `the data key "version" is missing; set it to "${scopeVersion}"`;
  if (sysctls === undefined) return 'the data key "sysctls" is missing; add it, or set it to "" for an empty scope';
  if (scope !== 'global' && scope !== 'nodepool') return 'the data key "scope" must be "global" or "nodepool"';
  if (scopeMeantBy(data) !== undefined) return undefined;
  if (scope === 'global') return 'a global scope has no "nodepool"; remove it, or set "scope" to "nodepool"';
  return `the data key "nodepool" must name a pool, and "${allPools}" is reserved`;
}

/** Which scope a ConfigMap means to be, even if it cannot be read. `undefined` if that is in doubt. */
export function scopeMeantBy({ scope, nodepool }: StringMap): { readonly pool: string | undefined } | undefined {
  if (scope === 'global') return nodepool === undefined ? { pool: undefined } : undefined;
  return nodepool !== undefined && isPoolName(nodepool) ? { pool: nodepool } : undefined;
}

export function invalidScope(message: string): Finding {
  return { severity: 'error', reason: 'InvalidScope', message };
}

interface StoredScope {
  readonly namespace: string;
  readonly name: string;
  readonly reading: ScopeReading;
}

export interface Scopes {
  /** Absent if any cannot be read, since it could be any pool's. */
  readonly scopes: readonly Scope[] | undefined;
  readonly problems: readonly Problem[];
}

/** One namespace's scopes, taken together. */
export function scopesIn(stored: readonly StoredScope[]): Scopes {
  const scopes: Scope[] = [];
  const problems: Problem[] = [];
  const holders = new Map<string | undefined, string>();
  for (const { namespace, name, reading } of sortBy(stored, 'name')) {
    const findings = reading.findings.filter(({ severity }) => severity !== 'note');
    if (reading.state === 'read') {
      const holder = holders.get(reading.scope.pool);
      if (holder === undefined) holders.set(reading.scope.pool, name);
      else findings.push(invalidScope(`it holds the same scope as ${holder}; merge the two`));
      scopes.push(reading.scope);
    }
    problems.push(...findings.map((finding) => ({ ...finding, source: `${namespace}/${name}` })));
  }
  return { scopes: problems.some(isError) ? undefined : scopes, problems };
}
