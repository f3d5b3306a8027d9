/** Ways into a parsed Kubernetes object, in which a field that is null is the same as one that is absent. */
import { isNull, type Node } from './tree.js';

/** A number is the index of a list's item. */
export function nodeAt(node: Node | undefined, ...path: readonly (string | number)[]): Node | undefined {
  return path.reduce((parent, step) => {
    const child = childOf(parent, step);
    return child === undefined || isNull(child) ? undefined : child;
  }, node);
}

/** A scalar as it was written. */
export function textAt(node: Node | undefined, ...path: readonly string[]): string | undefined {
  const found = nodeAt(node, ...path);
  return found?.type === 'scalar' ? found.written : undefined;
}

export function itemsAt(node: Node | undefined, ...path: readonly string[]): readonly Node[] {
  const found = nodeAt(node, ...path);
  return found?.type === 'list' ? found.items : [];
}

/** Of the key or list item at `path`, null or not, else of its nearest ancestor. */
export function lineAt(node: Node, ...[step, ...rest]: readonly (string | number)[]): number {
  const child = step === undefined ? undefined : childOf(node, step);
  return child === undefined ? node.line : lineAt(child, ...rest);
}

/** Where the text at `path` starts, if it is a literal block (`|`): only there do lines map one to one. */
export function textLineAt(node: Node | undefined, ...path: readonly (string | number)[]): number | undefined {
  const found = nodeAt(node, ...path);
  return found?.type === 'scalar' ? found.textLine : undefined;
}

/** What `kubectl apply` would take from one document: a List's items, or else the document itself. */
export function objectsIn(document: Node): readonly Node[] {
  const isList = textAt(document, 'kind')?.endsWith('List') && nodeAt(document, 'items')?.type === 'list';
  return isList ? itemsAt(document, 'items').flatMap(objectsIn) : [document];
}

function childOf(node: Node | undefined, step: string | number): Node | undefined {
  if (node?.type === 'mapping') return node.fields.get(String(step));
  return node?.type === 'list' ? node.items[Number(step)] : undefined;
}
