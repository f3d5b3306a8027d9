/** Fills a cluster's names into a check's query, so that each is one piece of text whatever it holds. */
import escapeRegExp from 'lodash/escapeRegExp.js';
import { quote } from '../text/findings.js';

export interface QueryNames {
  readonly cluster: string;
  readonly namespace: string;
}

const placeholder = /\$(?:\{(cluster|namespace)\}|(cluster|namespace)\b)/g;
const comment = /#[^\n]*/;
const text = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`/;
const token = new RegExp(
  `${comment.source}|(?<matcher>[=!]~(?:\\s|${comment.source}\n)*)?(?<literal>${text.source}|${placeholder.source})`,
  'g',
);

/** A placeholder may stand in a string of any kind, or in place of one. After `=~` or `!~`, a name matches only itself. */
export function fillQuery(query: string, names: QueryNames): string {
  return query.replace(token, (whole: string, matcher: string | undefined, literal: string | undefined) => {
    if (literal === undefined || literal.search(placeholder) === -1) return whole;
    const filled = withEscapes(literal).replace(placeholder, (_, braced?: string, bare?: string) => {
      const name = (braced ?? bare) === 'cluster' ? names.cluster : names.namespace;
      return escaped(matcher === undefined ? name : escapeRegExp(name));
    });
    return `${matcher ?? ''}${filled}`;
  });
}

/** A misspelt placeholder would match no series, and so pass every wave. */
export function faultInQuery(query: string): string | undefined {
  if (query.trim() === '') return 'write a PromQL query that returns a series when something is wrong';
  const code = query.replace(token, (whole) => (whole.startsWith('#') ? '' : whole)).replace(placeholder, '');
  // `label_replace` refers to a named group in the same way.
  const [unknown] = [...code.matchAll(/\$\{?([A-Za-z_]\w*)\}?/g)].find(([, name]) => !code.includes(`<${name}>`)) ?? [];
  return unknown && `${quote(unknown)} is not filled in; only $cluster and $namespace are`;
}

/** The same as a string in which escapes count. */
function withEscapes(literal: string): string {
  if (literal.startsWith('$')) return `"${literal}"`;
  return literal.startsWith('`') ? JSON.stringify(literal.slice(1, -1)) : literal;
}

/** This is valid between either kind of quotes. */
function escaped(name: string): string {
  return name.replace(/["'\\\p{Cc}]/gu, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
