import type { Finding } from '../api/problem.js';
import { error, quote, warning } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { isNull, type Node } from '../text/yaml/tree.js';
import { type Shape, shapes } from './shapes.js';

/** A mapping of a manifest. It has no node where the manifest leaves it out. */
export interface Level {
  readonly shape: Shape;
  readonly node: Node | undefined;
  readonly parent?: Level | undefined;
}

/** A field's value, where null is the same as absent. */
export function fieldOf(node: Node | undefined, name: string): Node | undefined {
  const field = node?.type === 'mapping' ? node.fields.get(name) : undefined;
  return field === undefined || isNull(field) ? undefined : field;
}

/**
 * An unknown field is only worth a warning, unless it looks like a known field that is absent:
 * dropping that one would change the tuning.
 */
export function judgeUnknownField(level: Level, name: string, line: number): Finding {
  const { place, fields } = level.shape;
  const home = neighboursOf(level).find((neighbour) => lacks(neighbour, name));
  const absent = fields.filter((field) => lacks(level, field));
  const meant = nearest(name, absent) ?? absent.find((field) => isLongerForm(name, field));
  if (meant !== undefined) {
    return error('MisspeltField', line, `${quote(name)} is not a field in ${place}; did you mean "${meant}"?`);
  }
  if (home !== undefined) {
    const message = `"${name}" is in ${place} but belongs in ${home.shape.place}; correct its indentation`;
    return error('MisplacedField', line, message);
  }
  const message = `${quote(name)} is not a field in ${place} and is ignored; remove it, or use one of: ${fields.join(', ')}`;
  return warning('UnknownField', line, message);
}

function lacks({ shape, node }: Level, name: string): boolean {
  return shape.fields.includes(name) && fieldOf(node, name) === undefined;
}

/** Such as `recommendations` or `matchLabels`. Short fields start too many unrelated words. */
function isLongerForm(name: string, field: string): boolean {
  return field.length >= 5 && name.slice(0, field.length).toLowerCase() === field.toLowerCase();
}

/** The levels that a line lands here from when it is indented wrongly, or when the key above it is lost. */
function neighboursOf(level: Level): readonly Level[] {
  const children = childrenOf(level);
  const grandchildren = children.flatMap(childrenOf).filter(({ node }) => node !== undefined);
  const ancestors: Level[] = [];
  for (let above = level.parent; above !== undefined; above = above.parent) ancestors.push(above);
  const siblings = level.parent === undefined ? [] : childrenOf(level.parent);
  return [...children, ...ancestors, ...grandchildren, ...siblings.filter(({ shape }) => shape !== shapes.metadata)];
}

/** Of a list, only the last item: a line that slips out of an earlier one breaks the syntax. */
function childrenOf({ shape, node }: Level): readonly Level[] {
  return Object.entries(shape.children ?? {}).map(([name, child]) => {
    const field = fieldOf(node, name);
    return { shape: shapes[child], node: field?.type === 'list' ? field.items.at(-1) : field };
  });
}
