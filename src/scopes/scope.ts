import sortBy from 'lodash/sortBy.js';
import { allPools, clusterLabel, managedByLabel, scopeLabel } from '../api/names.js';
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

/** Which scope is meant. */
export interface ScopePlace {
  /** Absent for the global scope. */
  readonly pool?: string;
  /** The one cluster that it is narrowed to. */
  readonly cluster?: string;
}

/** The sysctls of a whole namespace, or of one pool in it. */
export interface Scope extends ScopePlace {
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
export function scopeNameFor(pool: string | undefined, cluster?: string): string {
  const place = pool === undefined ? 'global' : `pool-${pool}`;
  return objectNameFor('tunebridge-sysctls-', cluster === undefined ? place : `${cluster}/${place}`);
}

export function scopeConfigMap({ pool, cluster, sysctls }: Scope): { labels: StringMap; data: StringMap } {
  const lines = Object.entries(sysctls).map(([key, value]) => `${key} = ${value}\n`);
  const place: StringMap = pool === undefined ? { scope: 'global' } : { scope: 'nodepool', nodepool: pool };
  return {
    labels: { [scopeLabel]: 'true', [managedByLabel]: 'tunebridge', ...(cluster && { [clusterLabel]: cluster }) },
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

export interface StoredScope {
  readonly namespace: string;
  readonly name: string;
  readonly labels: StringMap;
  readonly reading: ScopeReading;
}

export interface Scopes {
  /** Absent if any cannot be read, since it could be any pool's. */
  readonly scopes: readonly Scope[] | undefined;
  readonly problems: readonly Problem[];
}

/** The cluster that a scope's ConfigMap is narrowed to. */
export function narrowingOf({ labels }: Pick<StoredScope, 'labels'>): string | undefined {
  return labels[clusterLabel];
}

/** Scopes of one namespace, each as it is stored. */
export function scopesIn(stored: readonly StoredScope[]): Scopes {
  const scopes: Scope[] = [];
  const problems: Problem[] = [];
  const holders = new Map<string, string>();
  for (const one of sortBy(stored, 'name')) {
    const { namespace, name, reading } = one;
    const findings = reading.findings.filter(({ severity }) => severity !== 'note');
    if (reading.state === 'read') {
      const scope = { ...reading.scope, cluster: narrowingOf(one) };
      const place = JSON.stringify([scope.pool, scope.cluster]);
      const holder = holders.get(place);
      if (holder === undefined) holders.set(place, name);
      else findings.push(invalidScope(`it holds the same scope as ${holder}; merge the two`));
      scopes.push(scope);
    }
    problems.push(...findings.map((finding) => ({ ...finding, source: `${namespace}/${name}` })));
  }
  return { scopes: problems.some(isError) ? undefined : scopes, problems };
}
