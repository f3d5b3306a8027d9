import { type Alias, isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import type { Finding } from '../../api/problem.js';
import { ParseError, quote, warning } from '../findings.js';
import { limits, overLimit } from '../limits.js';
import { resolvePlain, resolveTagged, type ScalarValue, spell, standardTagPrefix } from './scalars.js';
import type { LineAt } from './split.js';

/** A value with its line: that of its key, if it has one. Aliases and merge keys are already resolved. */
export type Node = ScalarNode | ListNode | MappingNode;

interface ScalarNode {
  readonly type: 'scalar';
  readonly line: number;
  readonly value: ScalarValue;
  /** The text before it was taken for a number, a boolean or null. */
  readonly written: string;
  /** Where the text of a literal block (`|`) starts. */
  readonly textLine?: number;
}

interface ListNode {
  readonly type: 'list';
  readonly line: number;
  readonly items: readonly Node[];
}

interface MappingNode {
  readonly type: 'mapping';
  readonly line: number;
  readonly fields: ReadonlyMap<string, Node>;
}

/** What aliases have repeated. */
export interface Size {
  nodes: number;
  bytes: number;
}

export function isNull(node: Node): boolean {
  return node.type === 'scalar' && node.value === null;
}

/** Builds one document's tree. An alias shares its anchor's nodes, and is charged for them before anything copies them. */
export class TreeBuilder {
  readonly warnings: Finding[] = [];
  readonly #lineAt: LineAt;
  readonly #aliased: Size;
  readonly #anchors = new Map<string, Node | 'unfinished'>();

  /** `aliased` is the running total for the whole text, which this builder adds to. */
  constructor(lineAt: LineAt, aliased: Size) {
    this.#lineAt = lineAt;
    this.#aliased = aliased;
  }

  build(source: ParsedNode | null, depth = 0, keyLine?: number): Node {
    const line = keyLine ?? this.#lineAt(source?.range[0] ?? 0);
    if (source === null) return { type: 'scalar', line, value: null, written: '' };
    if (isAlias(source)) return { ...this.#alias(source, depth), line };
    if (source.anchor === undefined) return this.#content(source, depth, line);

    this.#anchors.set(source.anchor, 'unfinished');
    const node = this.#content(source, depth, line);
    // A later anchor of the same name wins, even one inside this value.
    if (this.#anchors.get(source.anchor) === 'unfinished') this.#anchors.set(source.anchor, node);
    return node;
  }

  #content(source: Exclude<ParsedNode, Alias>, depth: number, line: number): Node {
    if (isScalar(source)) return this.#scalar(source, line);
    if (depth >= limits.maxDepth) throw overLimit('maxDepth', line);
    if (isMap(source)) return { type: 'mapping', line, fields: this.#fields(source, depth + 1) };
    return { type: 'list', line, items: source.items.map((item) => this.build(item, depth + 1)) };
  }

  #alias({ source: name, range }: Alias.Parsed, depth: number): Node {
    const line = this.#lineAt(range[0]);
    const anchored = this.#anchors.get(name);
    if (anchored === undefined) {
      const fix = 'define the anchor earlier in the same document, or put the value in quotes';
      throw new ParseError(line, `the alias ${quote(`*${name}`)} has no anchor; ${fix}`);
    }
    if (anchored === 'unfinished') {
      const message = `the alias ${quote(`*${name}`)} is inside its own anchor, so it expands without limit; remove it`;
      throw new ParseError(line, message, 'LimitExceeded');
    }
    this.#charge(anchored, depth, line);
    return anchored;
  }

  /** Walks all that an alias repeats, keys included. The limits that it checks also bound the walk. */
  #charge(node: Node | string, depth: number, line: number): void {
    if (++this.#aliased.nodes > limits.maxAliasNodes) throw overLimit('maxAliasNodes', line);
    if (typeof node === 'string' || node.type === 'scalar') {
      this.#aliased.bytes += Buffer.byteLength(typeof node === 'string' ? node : node.written);
      if (this.#aliased.bytes > limits.maxAliasBytes) throw overLimit('maxAliasBytes', line);
      return;
    }
    if (depth >= limits.maxDepth) throw overLimit('maxDepth', line);
    for (const child of node.type === 'list' ? node.items : [...node.fields].flat())
      this.#charge(child, depth + 1, line);
  }

  #scalar(source: Scalar.Parsed, line: number): ScalarNode {
    const written = source.source;
    if (/\p{Surrogate}/u.test(written)) {
      const message = 'this value holds half of a surrogate pair, which is no character; complete or remove the escape';
      throw new ParseError(line, message, 'InvalidEncoding');
    }
    const untagged = source.type === 'PLAIN' ? resolvePlain(written) : written;
    const value = source.tag === undefined ? untagged : this.#tagged(source.tag, written, line);
    const isLiteral = source.type === 'BLOCK_LITERAL' && value === written;
    const textLine = isLiteral ? this.#lineAt(source.range[0]) + 1 : undefined;
    return { type: 'scalar', line, value, written: typeof value === 'string' ? value : written, textLine };
  }

  #tagged(tag: string, written: string, line: number): ScalarValue {
    const value = resolveTagged(tag, written);
    const name = quote(tag.replace(standardTagPrefix, '!!'));
    if (value === undefined) {
      const message = `${quote(written)} does not fit its tag ${name}; correct the value, or remove the tag`;
      throw new ParseError(line, message);
    }
    if (!tag.startsWith(standardTagPrefix)) {
      const message = `${name} is read as a YAML tag and dropped; if it is part of the value, put the value in quotes`;
      this.warnings.push(warning('ValueChanged', line, message));
    }
    return value;
  }

  #fields(source: YAMLMap.Parsed, depth: number): ReadonlyMap<string, Node> {
    const fields = new Map<string, Node>();
    const written = new Set<string>();
    for (const pair of source.items) {
      const key = this.build(pair.key, depth);
      const value = this.build(pair.value, depth, key.line);
      const isMerge = isMergeKey(pair.key);
      // Unlike in the YAML specification, a merge also replaces the keys that were written above it.
      for (const [name, node] of isMerge ? mergedFields(value) : [[this.#keyName(key), value] as const]) {
        const earlier = fields.get(name);
        if (earlier !== undefined && written.has(name)) {
          if (name === 'metadata') refuseJoinedObjects(earlier, node, key, depth);
          this.warnings.push(replaced(name, earlier, key, isMerge));
        }
        fields.set(name, node);
        if (isMerge) written.delete(name);
        else written.add(name);
      }
    }
    return fields;
  }

  #keyName(key: Node): string {
    if (key.type !== 'scalar' || key.value === null) {
      const message =
        key.type === 'scalar'
          ? 'a key is empty or null; give it a name, or put it in quotes'
          : 'a list or mapping is used as a key; fill in any "{{ template }}", or put the text in quotes';
      throw new ParseError(key.line, message);
    }
    const name = spell(key.value);
    if (name !== key.written) this.warnings.push(respelt(key, name));
    return name;
  }
}

export function respelt({ written, line }: ScalarNode, spelling: string): Finding {
  const message = `${quote(written)} is read as ${quote(spelling)}; put it in quotes to keep it as written`;
  return warning('ValueChanged', line, message);
}

/** Two objects with no `---`, or in a List no `- `, between them read as the second alone, and the first would be pruned. */
function refuseJoinedObjects(earlier: Node, later: Node, key: Node, depth: number): void {
  const [first, second] = [earlier, later].map((metadata) => {
    const name = metadata.type === 'mapping' ? metadata.fields.get('name') : undefined;
    return name?.type === 'scalar' ? name.written : undefined;
  });
  if (first === undefined || second === undefined || first === second) return;
  const [place, fix] = depth === 1 ? ['document', 'put "---" between them'] : ['item', 'start the second with "- "'];
  const message = `${quote(first)} and ${quote(second)} are in one ${place}, so the first would be lost; ${fix}`;
  throw new ParseError(key.line, message);
}

function replaced(name: string, earlier: Node, key: Node, isMerge: boolean): Finding {
  const message = isMerge
    ? `"<<" replaces ${quote(name)} from line ${earlier.line}; put "<<" first to keep that value`
    : `${quote(name)} is also on line ${earlier.line}, and only the last counts; remove one, or add the missing "- " or "---"`;
  return warning('DuplicateKey', key.line, message);
}

function isMergeKey(key: ParsedNode): boolean {
  if (!isScalar(key) || key.source !== '<<') return false;
  return key.tag === undefined ? key.type === 'PLAIN' : key.tag === `${standardTagPrefix}merge`;
}

/** Of several mappings, the first wins. */
function mergedFields(value: Node): ReadonlyMap<string, Node> {
  const fields = new Map<string, Node>();
  for (const mapping of value.type === 'list' ? value.items.toReversed() : [value]) {
    if (mapping.type !== 'mapping') {
      const message = '"<<" merges only mappings; give it an alias of one, or a list of such aliases';
      throw new ParseError(value.line, message);
    }
    for (const [name, node] of mapping.fields) fields.set(name, node);
  }
  return fields;
}
