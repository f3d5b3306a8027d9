import { existsSync, readdirSync } from 'node:fs';
import memoize from 'lodash/memoize.js';
import type { NodeView } from '../tuned/plugins/on-node.js';
import type { HostRoot } from './root.js';

/** The node as one pass sees it: nothing is read twice. It is synchronous, since the kernel answers from memory. */
export function viewOf(root: HostRoot): NodeView {
  const namesIn = (folder: string): string[] => {
    try {
      const local = root.locate(folder);
      return existsSync(local) ? readdirSync(local).toSorted() : [];
    } catch {
      return [];
    }
  };
  return {
    read: memoize((path: string) => root.peek(path)),
    namesIn: memoize(namesIn),
    has: (path) => existsSync(root.locate(path)),
    resolve: (path) => root.resolve(path),
  };
}
