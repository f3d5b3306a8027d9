import { quote } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import type { Origin, Resolution } from './model.js';
import { stockVariables } from './stock.js';

/** Each takes a search among all the names. */
const maxUnread = 20;

export function variablesIn(text: string): string[] {
  return text.match(/(?<=\$\{)\w+(?=\})/g) ?? [];
}

/** The fix for a variable that did not expand, if that is because it comes later in the order of merging. */
export function fixForLate(name: string, variables: Resolution['variables']): string | undefined {
  const later = variables.get(name);
  if (later === undefined || later.value.includes(`\${${name}}`)) return undefined;
  return `${quote(name)} is defined only later, so move it up, or add prepend=true to its [variables] if an included profile has the variable that reads it`;
}

/** A Tuned's variables that nothing reads, and that were probably meant to override one that is read. */
export function misspeltVariables({ files, variables, unread, leftovers }: Resolution): [Origin, message: string][] {
  const own = [...variables].filter(([, { origin }]) => origin.tuned !== undefined);
  if (own.length === 0) return [];
  const sections = files.flatMap((file) => [...file.ini().sections.values()]).filter(({ name }) => name !== 'main');
  const read = new Set([
    ...sections.flatMap(({ entries }) => [...entries].flatMap(([key, { value }]) => variablesIn(`${key} ${value}`))),
    ...[...variables.values()].flatMap(({ text }) => variablesIn(text)),
    ...(unread.some(({ kind }) => kind === 'stock') ? stockVariables : []),
  ]);
  // Where a Tuned reads an undefined name, that line is told.
  const told = new Set(leftovers.flatMap(({ name, origin }) => (origin.tuned === undefined ? [] : name)));
  const names = [...read].filter((name) => !told.has(name));
  const idle = own.filter(([name]) => !read.has(name)).slice(0, maxUnread);
  return idle.flatMap(([name, { origin }]): [Origin, string][] => {
    const meant = nearest(name, names);
    const rival = variables.get(meant ?? '')?.origin;
    // A profile that sets both names has not mistaken one for the other.
    if (meant === undefined || (rival?.tuned !== undefined && rival.profile === origin.profile)) return [];
    return [[origin, `nothing reads the variable ${quote(name)}; did you mean ${quote(meant)}?`]];
  });
}
