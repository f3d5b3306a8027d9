import type { Node } from '../text/yaml/tree.js';
import { fieldOf } from './unknown-fields.js';

export function nodeAt(node: Node | undefined, ...path: readonly string[]): Node | undefined {
  return path.reduce(fieldOf, node);
}

/** A scalar as it was written. */
export function textAt(node: Node | undefined, ...path: readonly string[]): string | undefined {
  const found = nodeAt(node, ...path);
  return found?.type === 'scalar' ? found.written : undefined;
}

/** What `kubectl apply` would take from one document: a List's items, or else the document itself. */
export function objectsIn(document: Node): readonly Node[] {
  const items = fieldOf(document, 'items');
  const isList = textAt(document, 'kind')?.endsWith('List') && items?.type === 'list';
  return isList ? items.items.flatMap(objectsIn) : [document];
}
