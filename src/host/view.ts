import { readdirSync, readFileSync } from 'node:fs';
import memoize from 'lodash/memoize.js';
import type { NodeView } from '../tuned/plugins/on-node.js';
import type { HostRoot } from './root.js';

/** The node as one pass sees it: nothing is read twice. It is synchronous, since the kernel answers from memory. */
export function viewOf(root: HostRoot): NodeView {
  const unlessFailing =
    <T>(look: (local: string) => T) =>
    (path: string): T | undefined => {
      try {
        return look(root.locate(path));
      } catch {
        return undefined;
      }
    };
  const list = memoize(unlessFailing((local) => readdirSync(local).toSorted()));
  return {
    read: memoize(unlessFailing((local) => readFileSync(local, 'utf8').trim())),
    namesIn: (folder) => list(folder) ?? [],
    has: (path) => root.stat(path) !== undefined,
    resolve: (path) => root.resolve(path),
  };
}
