/** Changes YAML or JSON by splicing the text, since printing a parsed document would restyle all of it. */
import isEqual from 'lodash/isEqual.js';
import { createPatch, type Operation, Pointer } from 'rfc6902';
import { isCollection, isMap, isScalar, type ParsedNode, parseDocument, type YAMLMap, type YAMLSeq } from 'yaml';
import { isError } from '../api/problem.js';
import { readDocuments } from '../text/yaml/documents.js';
import { resolvePlain } from '../text/yaml/scalars.js';
import { ifReadable, isFields } from './chain.js';
import type { Fields } from './ensurer.js';

/** Reads YAML or JSON as the kubelet does. A finding's message may quote the text, so only its line is passed on. */
export function readKubeletConfig(text: string): Fields {
  const reading = readDocuments(text);
  if (reading.state === 'unreadable') {
    const { line = 1, reason = 'InvalidSyntax' } = reading.findings.find(isError) ?? {};
    throw new Error(`line ${line} cannot be read as YAML or JSON (${reason})`);
  }
  const [config = {}, ...others] = reading.documents.map(({ value }) => value);
  if (!isFields(config) || others.length > 0) throw new Error('it must hold one object, a KubeletConfiguration');
  return config;
}

/** Edits `text` until it reads as `config`. All that need not change stays byte for byte. */
export function writeKubeletConfig(text: string, config: Fields): string {
  const before = readKubeletConfig(text);
  if (isEqual(before, config)) return text;
  const edited = createPatch(before, config).reduce(editYaml, text);
  const after = ifReadable(() => readKubeletConfig(edited));
  if (after !== undefined && createPatch(after, config).length === 0) return edited;
  throw new Error('the change cannot be made in place; write the fields that change without anchors, aliases or tags');
}

type Collection = YAMLMap.Parsed | YAMLSeq.Parsed;

/** A field or a list item, from its key or dash to the end of its value. */
interface Entry {
  readonly key: string;
  readonly start: number;
  /** After the key or the dash. */
  readonly headEnd: number;
  readonly end: number;
  readonly value: ParsedNode | null;
}

/** Takes an `add`, `remove` or `replace`. A path through an alias changes nothing, so read the result back. */
function editYaml(text: string, operation: Operation): string {
  const root = parseDocument(text, { schema: 'failsafe', uniqueKeys: false }).contents;
  const [, ...path] = Pointer.fromJSON(operation.path).tokens;
  const value: unknown = 'value' in operation ? operation.value : undefined;
  if (isCollection(root)) return new Editor(text).edit(root, path, operation.op, value);
  return `${text}${text === '' || text.endsWith('\n') ? '' : '\n'}${keyText(path[0] ?? '')}: ${flowText(value)}\n`;
}

class Editor {
  readonly #text: string;
  readonly #eol: string;

  constructor(text: string) {
    this.#text = text;
    this.#eol = text.includes('\r\n') ? '\r\n' : '\n';
  }

  edit(
    parent: Collection,
    [key = '', ...deeper]: readonly string[],
    op: Operation['op'],
    value: unknown,
    holder?: Entry,
  ): string {
    const entries = this.#entriesOf(parent);
    const index = entries.findLastIndex((entry) => entry.key === key);
    const entry = entries[index];
    if (deeper.length > 0)
      return isCollection(entry?.value) ? this.edit(entry.value, deeper, op, value, entry) : this.#text;
    if (op === 'remove') {
      if (entry === undefined) return this.#text;
      if (entries.length === 1 && !parent.flow && holder) return this.#replace(holder, isMap(parent) ? {} : []);
      return this.#remove(parent, entry, entries[index - 1], entries[index + 1]);
    }
    if (entry !== undefined && (op === 'replace' || isMap(parent))) return this.#replace(entry, value);
    const head = isMap(parent) ? `${parent.flow ? flowText(key) : keyText(key)}: ` : parent.flow ? '' : '- ';
    const previous = entry === undefined ? entries.at(-1) : entries[index - 1];
    return this.#insert(parent, head + flowText(value), previous, entry);
  }

  #replace({ start, headEnd, end, value: old }: Entry, value: unknown): string {
    const isBlock = isCollection(old) && !old.flow;
    if (old !== null && !isBlock && old.range[0] < end) return this.#splice(old.range[0], end, flowText(value));
    const isItem = this.#text.slice(start, headEnd) === '-';
    return this.#splice(headEnd, end, `${isItem ? '' : ':'} ${flowText(value)}`);
  }

  #remove(parent: Collection, { start, end }: Entry, previous?: Entry, next?: Entry): string {
    const lineStart = start - this.#column(start);
    if (!parent.flow && this.#text.slice(lineStart, start).trim() === '') {
      return this.#splice(lineStart, this.#lineEnd(end) + this.#eol.length, '');
    }
    if (next) return this.#splice(start, next.start, '');
    return previous ? this.#splice(previous.end, end, '') : this.#splice(start, parent.range[1] - 1, '');
  }

  #insert(parent: Collection, added: string, previous?: Entry, next?: Entry): string {
    const sibling = previous ?? next;
    if (sibling === undefined) return this.#splice(parent.range[0] + 1, parent.range[0] + 1, added);
    const column = this.#column(sibling.start);
    const lead = this.#text.slice(sibling.start - column, sibling.start);
    const flowGap = lead.trim() === '' ? `,${this.#eol}${lead}` : ', ';
    const gap = parent.flow ? flowGap : this.#eol + ' '.repeat(column);
    if (previous === undefined) return this.#splice(sibling.start, sibling.start, added + gap);
    const place = parent.flow ? previous.end : this.#lineEnd(previous.end);
    return this.#splice(place, place, gap + added);
  }

  #entriesOf(parent: Collection): Entry[] {
    if (isMap(parent)) {
      return parent.items.map(({ key, value }) => {
        const [start, headEnd] = key.range;
        const end = this.#endOf(value) ?? this.#text.indexOf(':', headEnd) + 1;
        return { key: isScalar(key) ? String(key.value) : '', start, headEnd, value, end };
      });
    }
    return parent.items.map((value, index) => {
      const start = parent.flow ? value.range[0] : this.#text.lastIndexOf('-', value.range[0] - 1);
      return { key: String(index), start, headEnd: start + 1, value, end: this.#endOf(value) ?? start + 1 };
    });
  }

  /** Before any comment or line end that follows. A value that is left out has no end. */
  #endOf(node: ParsedNode | null): number | undefined {
    if (isCollection(node) && !node.flow) return this.#entriesOf(node).at(-1)?.end;
    if (node === null || node.range[0] === node.range[1]) return undefined;
    return node.range[0] + this.#text.slice(node.range[0], node.range[1]).trimEnd().length;
  }

  /** A byte order mark takes no column. */
  #column(offset: number): number {
    return offset - Math.max(this.#text.lastIndexOf('\n', offset) + 1, this.#text.startsWith('\uFEFF') ? 1 : 0);
  }

  #lineEnd(offset: number): number {
    return offset + this.#text.slice(offset).search(/\r?\n|$/);
  }

  #splice(start: number, end: number, text: string): string {
    return this.#text.slice(0, start) + text + this.#text.slice(end);
  }
}

function keyText(key: string): string {
  return /^[A-Za-z][\w./-]*$/.test(key) && resolvePlain(key) === key ? key : flowText(key);
}

/** JSON, which every version of YAML reads alike once these characters are escaped. */
function flowText(value: unknown): string {
  if (typeof value === 'bigint') return String(value);
  if (Array.isArray(value)) return `[${value.map(flowText).join(', ')}]`;
  if (isFields(value)) {
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    return `{${fields.map(([key, field]) => `${flowText(key)}: ${flowText(field)}`).join(', ')}}`;
  }
  return JSON.stringify(value ?? null).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (odd) => `\\u${odd.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
