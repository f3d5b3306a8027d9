import escapeRegExp from 'lodash/escapeRegExp.js';

/** PATH_MAX. */
const maxLength = 4096;
const nothing = /(?!)/;

export function hasWildcard(path: string): boolean {
  return /[*?[]/.test(path);
}

/** glob(7), which TuneD and sysctl.d both use: `*`, `?` and `[…]`, none of which matches a slash. */
export function wildcardPattern(glob: string): RegExp {
  if (glob.length > maxLength) return nothing;
  const runs = [''];
  for (const [token, negation, members] of glob.matchAll(/\*+|\?|\[(!?)([^\]/]+)\]|[^]/g)) {
    if (token.startsWith('*')) runs.push('');
    else if (members === undefined) runs.push(`${runs.pop()}${token === '?' ? '[^/]' : escapeRegExp(token)}`);
    else runs.push(`${runs.pop()}[${negation ? '^/' : ''}${members.replace(/[\\^[]/g, '\\$&')}]`);
  }
  // The first place that fits a run between two stars is as good as any. A look-ahead commits to it, where trying
  // every place would take exponential time.
  const source = runs
    .map((run, nth) => (nth === 0 ? run : nth === runs.length - 1 ? `[^/]*${run}` : `(?=([^/]*?${run}))\\${nth}`))
    .join('');
  try {
    return new RegExp(`^${source}$`);
  } catch {
    // A range that runs backwards matches nothing.
    return nothing;
  }
}
