import type { Finding } from '../api/problem.js';
import type { StringMap } from '../api/tuned.js';
import { error, quote } from '../text/findings.js';
import { spell } from '../text/yaml/scalars.js';
import { isNull, type Node, respelt } from '../text/yaml/tree.js';
import { type Shape, type ShapeName, shapes } from './shapes.js';
import { fieldOf, judgeUnknownField, type Level } from './unknown-fields.js';

/** Typed access to one mapping. A field that is absent, null or of the wrong type gives undefined. */
export class Fields implements Level {
  readonly shape: Shape;
  readonly node: Node;
  readonly parent: Level | undefined;
  readonly #findings: Finding[];

  /** Adds to `findings` the unknown fields now, and each wrong type as it is met. */
  constructor(shape: ShapeName, node: Node, findings: Finding[], parent?: Level) {
    this.shape = shapes[shape];
    this.node = node;
    this.parent = parent;
    this.#findings = findings;
    if (node.type !== 'mapping') return;
    for (const [name, { line }] of node.fields) {
      const isKnown = this.shape.fields.includes(name) || this.shape.dropped?.includes(name) === true;
      if (!isKnown) findings.push(judgeUnknownField(this, name, line));
    }
  }

  get(name: string): Node | undefined {
    return fieldOf(this.node, name);
  }

  string(name: string): string | undefined {
    const node = this.get(name);
    return node && this.#stringOf(name, node);
  }

  boolean(name: string): boolean | undefined {
    const node = this.get(name);
    if (node === undefined) return undefined;
    if (node.type === 'scalar' && typeof node.value === 'boolean') return node.value;
    return this.#wrongType(quote(name), node, 'a boolean', 'write true or false, without quotes');
  }

  integer(name: string): number | undefined {
    const node = this.get(name);
    if (node === undefined) return undefined;
    if (node.type !== 'scalar' || (typeof node.value !== 'bigint' && !Number.isInteger(node.value))) {
      return this.#wrongType(quote(name), node, 'a whole number', 'write digits only, without quotes');
    }
    // Adding zero turns -0 into 0.
    const value = Number(node.value) + 0;
    if (!Number.isSafeInteger(value)) {
      return this.#wrongType(quote(name), node, `within ±${Number.MAX_SAFE_INTEGER}`, 'use a smaller number');
    }
    return value;
  }

  stringMap(name: string): StringMap | undefined {
    const node = this.get(name);
    if (node === undefined) return undefined;
    if (node.type !== 'mapping') return this.#notMapping(quote(name), node);
    return Object.fromEntries(Array.from(node.fields, ([key, value]) => [key, this.#stringOf(key, value) ?? '']));
  }

  mapping<T>(name: string, shape: ShapeName, read: (fields: Fields) => T): T | undefined {
    const node = this.get(name);
    if (node === undefined) return undefined;
    if (node.type !== 'mapping') return this.#notMapping(quote(name), node);
    return read(new Fields(shape, node, this.#findings, this));
  }

  /** A null item stays as an empty one, for the server to refuse. Without it, a `match` could select every node. */
  list<T>(name: string, shape: ShapeName, read: (fields: Fields) => T): readonly T[] | undefined {
    return this.items(name)?.map((item) => {
      if (item.type !== 'mapping' && !isNull(item)) this.#notMapping(`an item of "${name}"`, item);
      return read(new Fields(shape, item, this.#findings, this));
    });
  }

  items(name: string): readonly Node[] | undefined {
    const node = this.get(name);
    if (node === undefined || node.type === 'list') return node?.items;
    return this.#wrongType(quote(name), node, 'a list', 'start each item on its own line with "- "');
  }

  report(finding: Finding): void {
    this.#findings.push(finding);
  }

  #stringOf(name: string, node: Node): string | undefined {
    if (node.type !== 'scalar') {
      return this.#wrongType(quote(name), node, 'text', 'put it in quotes, or start a block of text with "|"');
    }
    if (node.value === null) return undefined;
    const spelling = spell(node.value);
    if (spelling !== node.written) this.report(respelt(node, spelling));
    return spelling;
  }

  #notMapping(subject: string, node: Node): undefined {
    return this.#wrongType(subject, node, 'a mapping', 'write it as indented "key: value" lines');
  }

  #wrongType(subject: string, node: Node, wanted: string, fix: string): undefined {
    this.report(error('WrongType', node.line, `${subject} must be ${wanted}, not ${describe(node)}; ${fix}`));
    return undefined;
  }
}

export function describe(node: Node): string {
  if (node.type !== 'scalar') return `a ${node.type}`;
  if (node.value === null) return 'null';
  if (typeof node.value === 'string') return `the text ${quote(node.value)}`;
  return `the ${typeof node.value === 'boolean' ? 'boolean' : 'number'} ${quote(node.written).slice(1, -1)}`;
}
