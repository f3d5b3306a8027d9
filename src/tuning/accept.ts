import { acceptAnnotation } from '../api/names.js';
import type { StringMap } from '../api/tuned.js';

/** The entries of the accept annotation that take a name, and those that stand alone. */
export const namedEntries = ['section', 'include', 'key'] as const;
export const bareEntries = ['pod-match', 'all'] as const;

/** The entry that accepts one thing. A comma or a line break in its name is escaped as in a URL. */
export function entryFor(kind: (typeof namedEntries)[number], name: string): string {
  return `${kind}=${name.trim().replace(/[,\n]/g, encodeURIComponent)}`;
}

export function entriesIn(annotations: StringMap): string[] {
  const entries = annotations[acceptAnnotation]?.split(',') ?? [];
  return entries.map((entry) => entry.trim().replace(/^(\w+)\s*=\s*/, '$1=')).filter(Boolean);
}
