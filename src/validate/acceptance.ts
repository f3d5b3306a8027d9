import { acceptAnnotation } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import type { Manifest } from '../source/manifest.js';
import { quote } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { bareEntries, entriesIn, namedEntries } from '../tuned/desired/skips.js';
import { finding } from './model.js';

/** More than an input shows. */
const maxEntries = 101;
const forms = 'write section=NAME, include=NAME, key=KEY, pod-match or all, separated by commas';

/** The agent passes over what it cannot read in a Tuned's accept annotation. */
export function checkAcceptance({ annotations, lines }: Manifest): Finding[] {
  const misspelt = Object.keys(annotations)
    .filter((key) => key !== acceptAnnotation && nearest(key, [acceptAnnotation]) !== undefined)
    .map((key) => `the agent does not read the annotation ${quote(key)}; did you mean "${acceptAnnotation}"?`);
  const malformed = entriesIn(annotations)
    .slice(0, maxEntries)
    .flatMap((entry) => {
      const fix = fixFor(entry);
      return fix === undefined ? [] : `${quote(entry)} in ${acceptAnnotation} accepts nothing; ${fix}`;
    });
  return [...misspelt, ...malformed].map((message) => finding('InvalidAcceptance', lines.annotations, message));
}

function fixFor(entry: string): string | undefined {
  const bare = nearest(entry, bareEntries);
  if (bare !== undefined) return bare === entry ? undefined : `did you mean "${bare}"?`;
  const [, word = '', name = ''] = /^([\w-]+)[\s:=]+([^]*)$/.exec(entry) ?? [];
  const kind = nearest(word, namedEntries);
  if (kind === undefined || name === '') return forms;
  if (/[\s;](?:(?:section|include|key)=|(?:pod-match|all)$)/.test(name)) return 'separate its entries with commas';
  const meant = `${kind}=${kind === 'section' ? name.replace(/^\[(.+)\]$/, '$1') : name}`;
  return meant === entry ? undefined : `did you mean ${quote(meant)}?`;
}
