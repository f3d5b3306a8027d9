/** Reads a mapping by a table of its fields, which also tells what an unknown field was meant to be. */
import memoize from 'lodash/memoize.js';
import type { Finding } from '../api/problem.js';
import type { StringMap } from '../api/tuned.js';
import { error, quote, warning } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { nodeAt } from '../text/yaml/paths.js';
import { spell } from '../text/yaml/scalars.js';
import { isNull, type Node, respelt } from '../text/yaml/tree.js';

export interface FieldType<T> {
  /** Gives nothing for a value of the wrong type, and adds that to the level's findings. */
  readonly read: (node: Node, name: string, level: Level) => T | undefined;
  /** Of the mapping that it holds, or of each in its list. */
  readonly shape?: (name: string) => AnyShape;
}

interface AnyShape {
  /** How a message refers to such a mapping, after "in". */
  readonly place: string;
  readonly fields: Readonly<Record<string, FieldType<unknown>>>;
  /** Fields that Kubernetes knows and that are not carried over. A slip in one loses nothing. */
  readonly dropped?: readonly string[];
  /** Its fields are such common words that one beside it need not have come from it. */
  readonly isGeneric?: true;
  readonly check?: (level: Level) => Finding[];
}

type FieldTypes<T> = { readonly [Name in keyof T]: FieldType<T[Name]> };
export type Shape<T> = AnyShape & { readonly fields: FieldTypes<Required<T>> };
type Options = Omit<AnyShape, 'place' | 'fields'>;

/** One mapping of a manifest. It has no node where the manifest leaves it out. */
export interface Level {
  readonly shape: AnyShape;
  readonly node: Node | undefined;
  readonly parent?: Level;
  readonly findings: Finding[];
}

/** A field that is absent, null or of the wrong type is left out. */
export function readShape<T>(shape: Shape<T>, node: Node, findings: Finding[], parent?: Level): Partial<T> {
  const level: Level = { shape, node, parent, findings };
  for (const [name, { line }] of node.type === 'mapping' ? node.fields : []) {
    if (!Object.hasOwn(shape.fields, name) && !shape.dropped?.includes(name))
      findings.push(unknownField(level, name, line));
  }
  findings.push(...(shape.check?.(level) ?? []));
  const types: FieldTypes<Required<T>> = shape.fields;
  const result: Partial<T> = {};
  for (const name in types) {
    const field = nodeAt(node, name);
    const value = field && types[name].read(field, name, level);
    if (value !== undefined) result[name] = value;
  }
  return result;
}

/** Kubernetes turns any scalar into a string, in a spelling of its own. */
export const stringField: FieldType<string> = {
  read(node, name, level) {
    if (node.type !== 'scalar')
      return wrongType(level, quote(name), node, 'text', 'put it in quotes, or start a block of text with "|"');
    if (node.value === null) return undefined;
    const spelling = spell(node.value);
    if (spelling !== node.written) level.findings.push(respelt(node, spelling));
    return spelling;
  },
};

export const booleanField: FieldType<boolean> = {
  read(node, name, level) {
    if (node.type === 'scalar' && typeof node.value === 'boolean') return node.value;
    return wrongType(level, quote(name), node, 'a boolean', 'write true or false, without quotes');
  },
};

export const integerField: FieldType<number> = {
  read(node, name, level) {
    if (node.type !== 'scalar' || (typeof node.value !== 'bigint' && !Number.isInteger(node.value)))
      return wrongType(level, quote(name), node, 'a whole number', 'write digits only, without quotes');
    // Adding zero turns -0 into 0.
    const value = Number(node.value) + 0;
    if (Number.isSafeInteger(value)) return value;
    return wrongType(level, quote(name), node, `within ±${Number.MAX_SAFE_INTEGER}`, 'use a smaller number');
  },
};

export const stringMapField: FieldType<StringMap> = {
  read(node, name, level) {
    if (node.type !== 'mapping') return notMapping(level, quote(name), node);
    return Object.fromEntries(
      Array.from(node.fields, ([key, value]) => [key, stringField.read(value, key, level) ?? '']),
    );
  },
};

/** Its items are left unread. */
export const itemsField: FieldType<readonly Node[]> = {
  read(node, name, level) {
    if (node.type === 'list') return node.items;
    return wrongType(level, quote(name), node, 'a list', 'start each item on its own line with "- "');
  },
};

export function mappingField<T>(fields: FieldTypes<Required<T>>, options?: Options): FieldType<Partial<T>> {
  const shape = memoize((name: string): Shape<T> => ({ ...options, place: `"${name}"`, fields }));
  const read: FieldType<Partial<T>>['read'] = (node, name, level) =>
    node.type === 'mapping'
      ? readShape(shape(name), node, level.findings, level)
      : notMapping(level, quote(name), node);
  return { shape, read };
}

/** A null item stays as an empty one, for the server to refuse. Without it, a `match` could select every node. */
export function listField<T>(
  fields: () => FieldTypes<Required<T>>,
  options?: Options,
): FieldType<readonly Partial<T>[]> {
  const shape = memoize((name: string): Shape<T> => ({ ...options, place: `an item of "${name}"`, fields: fields() }));
  const read: FieldType<Partial<T>[]>['read'] = (node, name, level) =>
    itemsField.read(node, name, level)?.map((item) => {
      if (item.type !== 'mapping' && !isNull(item)) notMapping(level, shape(name).place, item);
      return readShape(shape(name), item, level.findings, level);
    });
  return { shape, read };
}

function notMapping(level: Level, what: string, node: Node): undefined {
  return wrongType(level, what, node, 'a mapping', 'write it as indented "key: value" lines');
}

function wrongType({ findings }: Level, what: string, node: Node, wanted: string, fix: string): undefined {
  findings.push(error('WrongType', node.line, `${what} must be ${wanted}, not ${describeNode(node)}; ${fix}`));
}

export function describeNode(node: Node): string {
  if (node.type !== 'scalar') return `a ${node.type}`;
  if (node.value === null) return 'null';
  if (typeof node.value === 'string') return `the text ${quote(node.value)}`;
  return `the ${typeof node.value === 'boolean' ? 'boolean' : 'number'} ${quote(node.written).slice(1, -1)}`;
}

/**
 * An unknown field is only worth a warning, unless it looks like a known field that is absent:
 * dropping that one would change the tuning.
 */
function unknownField(level: Level, name: string, line: number): Finding {
  const { place } = level.shape;
  const fields = Object.keys(level.shape.fields);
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
  return Object.hasOwn(shape.fields, name) && nodeAt(node, name) === undefined;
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
  return [...children, ...ancestors, ...grandchildren, ...siblings.filter(({ shape }) => !shape.isGeneric)];
}

/** Of a list, only the last item: a line that slips out of an earlier one breaks the syntax. */
function childrenOf(level: Level): readonly Level[] {
  return Object.entries(level.shape.fields).flatMap(([name, { shape }]) => {
    const field = nodeAt(level.node, name);
    return shape ? { ...level, shape: shape(name), node: field?.type === 'list' ? field.items.at(-1) : field } : [];
  });
}
