import escapeRegExp from 'lodash/escapeRegExp.js';

export function hasWildcard(path: string): boolean {
  return /[*?[]/.test(path);
}

/** glob(7), which TuneD and sysctl.d both use: `*`, `?` and `[…]`, none of which matches a slash. */
export function wildcardPattern(glob: string): RegExp {
  const source = glob.replace(/\*+|\?|\[(!?)([^\]/]+)\]|[^]/g, (token, negation?: string, members?: string) => {
    if (members !== undefined) return `[${negation ? '^/' : ''}${members.replace(/[\\^[]/g, '\\$&')}]`;
    return token.startsWith('*') ? '[^/]*' : token === '?' ? '[^/]' : escapeRegExp(token);
  });
  try {
    return new RegExp(`^${source}$`);
  } catch {
    // A range that runs backwards matches nothing.
    return /(?!)/;
  }
}
