import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import { isError, type Problem } from '../api/problem.js';
import type { Scope, ScopeReading } from './scope.js';

export interface StoredScope {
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
  const sorted = sortBy(stored, 'name');
  const read = sorted.flatMap(({ reading, ...place }) =>
    reading.state === 'read' ? { ...place, scope: reading.scope } : [],
  );
  const twins = Object.values(groupBy(read, ({ scope }) => `/${scope.pool ?? ''}`)).flatMap(([first, ...rest]) =>
    rest.map(
      ({ namespace, name }): Problem => ({
        severity: 'error',
        reason: 'InvalidScope',
        source: `${namespace}/${name}`,
        message: `it holds the same scope as ${first?.name}; merge the two`,
      }),
    ),
  );
  const problems = [
    ...sorted.flatMap(({ namespace, name, reading }) =>
      reading.findings
        .filter(({ severity }) => severity !== 'note')
        .map((finding) => ({ ...finding, source: `${namespace}/${name}` })),
    ),
    ...twins,
  ];
  return { scopes: problems.some(isError) ? undefined : read.map(({ scope }) => scope), problems };
}
