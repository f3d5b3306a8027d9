import sortBy from 'lodash/sortBy.js';
import { isError, type Problem } from '../api/problem.js';
import { invalidScope, type Scope, type ScopeReading } from './scope.js';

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
