import sortBy from 'lodash/sortBy.js';
import { isError, type Problem } from '../api/problem.js';
import type { StringMap } from '../api/tuned.js';
import { bareKey, type Sysctls } from '../tuned/layers/sysctls.js';
import { parseSysctlConf } from '../tuned/sysctl/conf.js';
import type { Edit } from './request.js';
import {
  faultIn,
  invalidScope,
  readSysctls,
  scopeConfigMap,
  scopeMeantBy,
  scopeNameFor,
  scopeVersion,
} from './scope.js';

interface ScopeData {
  readonly namespace: string;
  readonly name: string;
  readonly data: StringMap;
}

export interface PlannedEdit<T> {
  readonly state: 'planned';
  /** The ConfigMap that holds the scope, if there is one yet. */
  readonly target: T | undefined;
  /** Its new data. Absent if it needs no write. */
  readonly data: StringMap | undefined;
  /** Further ConfigMaps of the same scope, to be deleted. */
  readonly duplicates: readonly T[];
  readonly before: Sysctls;
  readonly after: Sysctls;
  readonly warnings: readonly Problem[];
}

export interface RefusedEdit {
  readonly state: 'refused';
  readonly problems: readonly Problem[];
}

const outright = '"tunebridge sysctls set --replace" or "clear"';

/**
 * Decides what an edit writes. Only an edit that states the whole scope may replace what cannot be read.
 * `stored` are the ConfigMaps that are narrowed to `cluster`, or without one to none.
 */
export function planEdit<T extends ScopeData>(
  stored: readonly T[],
  pool: string | undefined,
  edit: Edit,
  cluster?: string,
): PlannedEdit<T> | RefusedEdit {
  const isOurs = ({ name }: T): boolean => name === scopeNameFor(pool, cluster);
  const placed = stored.filter((one) => {
    const place = scopeMeantBy(one.data);
    return place === undefined ? isOurs(one) : place.pool === pool;
  });
  // GitOps would bring back a ConfigMap of its own, so ours is the one to go.
  const [target, ...duplicates] = sortBy(placed, isOurs, 'name');
  const statesAll = edit.remove === 'others';

  const newer = placed.find(({ data }) => (data.version ?? scopeVersion) !== scopeVersion);
  if (newer !== undefined)
    return refusedEdit(newer, `${faultIn(newer.data)}; use the release of tunebridge that wrote it`);
  const [duplicate] = duplicates;
  const merge = `merge the two, or keep one with ${outright}`;
  if (duplicate && !statesAll) return refusedEdit(duplicate, `it holds the same scope as ${target?.name}; ${merge}`);
  const fault = target && faultIn(target.data);
  if (target !== undefined && fault !== undefined && !statesAll)
    return refusedEdit(target, `${fault}. Or write it anew with ${outright}`);

  const oldText = target?.data.sysctls ?? '';
  const text = editText(oldText, edit);
  const doubtful = stored.find((one) => scopeMeantBy(one.data) === undefined);
  if (target === undefined && text !== '' && doubtful !== undefined)
    return refusedEdit(doubtful, `it may hold this scope, but ${faultIn(doubtful.data)}`);

  const [before, after] = [readSysctls(oldText), readSysctls(text)];
  const source = target && `${target.namespace}/${target.name}`;
  const isNew = ({ message }: Problem): boolean => !before.findings.some((old) => old.message === message);
  const errors = after.findings.filter(isError);
  const mends = errors.length < before.findings.filter(isError).length && !errors.some(isNew);
  if (errors.length > 0 && !mends) {
    const fix = `remove what is wrong with "tunebridge sysctls unset", or write the scope anew with ${outright}`;
    const found = before.findings.filter(isError).map((finding) => ({ ...finding, source }));
    return { state: 'refused', problems: found.length === 0 ? errors : [...found, { ...invalidScope(fix), source }] };
  }

  const warnings: Problem[] = after.findings
    .filter((finding) => finding.severity === 'warning' && isNew(finding))
    .map(({ line: _line, ...finding }) => finding);
  if (fault !== undefined) {
    const rewritten = invalidScope(`it is written anew, and was unreadable: ${fault}`);
    warnings.unshift({ ...rewritten, severity: 'warning', source });
  }
  const lost = duplicates.flatMap(({ data }) => Object.entries(readSysctls(data.sysctls ?? '').sysctls));
  const needsWrite = text !== oldText || fault !== undefined;
  return {
    state: 'planned',
    target,
    duplicates,
    data: needsWrite ? { ...scopeConfigMap({ pool, sysctls: {} }).data, sysctls: text } : undefined,
    before: { ...Object.fromEntries(lost), ...before.sysctls },
    after: after.sysctls,
    warnings,
  };
}

/** Changes only the lines of the keys that the edit names. New keys go at the end. */
export function editText(text: string, { set, remove }: Edit): string {
  const lines = text.split(/(?<=\n|\r(?!\n))/);
  const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
  const entries = parseSysctlConf(text);
  const wanted = new Map(Object.entries(set).map(([key, value]) => [bareKey(key), { key, value }]));
  const lineOf = ({ key, value }: { key: string; value: string }): string => `${key} = ${value}`.trimEnd() + lineEnd;
  const lastLines = new Map(entries.map(({ key, line }) => [key, line]));

  for (const { key, value, isOptional, line } of entries) {
    const pair = wanted.get(key);
    if (pair === undefined) {
      // A line without "=" goes by its first word too, as people would name it.
      const names = value === undefined ? [key, key.split(/[\s:]/)[0]] : [key];
      if (remove === 'others' || remove.some((name) => names.includes(name))) lines[line - 1] = '';
    } else if (line !== lastLines.get(key)) {
      if (value === undefined) lines[line - 1] = '';
    } else if (pair.value !== value || isOptional !== (pair.key !== key)) {
      lines[line - 1] = lineOf(pair);
    }
  }
  const kept = lines.join('');
  const added = sortBy([...wanted], 0).flatMap(([key, pair]) => (lastLines.has(key) ? [] : lineOf(pair)));
  return kept + (added.length > 0 && /[^\r\n]$/.test(kept) ? lineEnd : '') + added.join('');
}

export function refusedEdit({ namespace, name }: ScopeData, message: string): RefusedEdit {
  return { state: 'refused', problems: [{ ...invalidScope(message), source: `${namespace}/${name}` }] };
}
