import once from 'lodash/once.js';
import { type Finding, isError } from '../../api/problem.js';
import { error, Refusal, summarise } from '../findings.js';
import { isTooLarge, tooLarge } from '../limits.js';
import { indexLines, withUnixLineEnds } from '../lines.js';
import { splitDocuments } from './split.js';
import { parseChunk } from './syntax.js';
import { isNull, type Node, type Size, TreeBuilder } from './tree.js';

type Path = readonly (string | number)[];

export interface Document {
  /** Plain data. An integer that a `number` would round is a bigint. */
  readonly value: unknown;
  /** The same data with lines, and with scalars as they were written. */
  readonly root: Node;
  /** Of the key or list item at `path`, else of its nearest ancestor. */
  lineOf(path: Path): number;
  /** Of the first line of text, if `path` holds a literal block (`|`): only there do lines map one to one. */
  textLineOf(path: Path): number | undefined;
}

export type Documents =
  | {
      readonly state: 'read';
      readonly documents: readonly Document[];
      /** Every warning, however many: pass them through `summarise` before showing them. */
      readonly findings: readonly Finding[];
    }
  | { readonly state: 'unreadable'; readonly findings: readonly Finding[] };

/** Reads YAML or JSON as Kubernetes does, leaving out empty documents. Never throws. */
export function readDocuments(text: string): Documents {
  if (isTooLarge(text)) return { state: 'unreadable', findings: [tooLarge()] };
  // A ConfigMap that was made from a file keeps that file's byte order mark in its text.
  const normalised = withUnixLineEnds(text.replace(/^\uFEFF/, ''));
  const documents: Document[] = [];
  const findings: Finding[] = [];
  const aliased: Size = { nodes: 0, bytes: 0 };
  let line = 1;
  try {
    for (const chunk of splitDocuments(normalised, indexLines(normalised))) {
      line = chunk.lineAt(0);
      const builder = new TreeBuilder(chunk.lineAt, aliased);
      const root = builder.build(parseChunk(chunk));
      if (!isNull(root)) documents.push(documentOf(root));
      for (const finding of builder.warnings) findings.push(finding);
    }
  } catch (cause) {
    const message = 'the document that starts here cannot be parsed; check that it is YAML or JSON';
    findings.push(cause instanceof Refusal ? cause.finding : error('InvalidSyntax', line, message));
  }
  if (findings.some(isError)) return { state: 'unreadable', findings: summarise(findings) };
  return { state: 'read', documents, findings };
}

function documentOf(root: Node): Document {
  const value = once(() => plainValueOf(root));
  return {
    root,
    get value() {
      return value();
    },
    lineOf: (path) => descend(root, path).node.line,
    textLineOf: (path) => {
      const { node, found } = descend(root, path);
      return found && node.type === 'scalar' ? node.textLine : undefined;
    },
  };
}

function descend(root: Node, path: Path): { readonly node: Node; readonly found: boolean } {
  let node = root;
  for (const step of path) {
    const child = childOf(node, step);
    if (child === undefined) return { node, found: false };
    node = child;
  }
  return { node, found: true };
}

function childOf(node: Node, step: string | number): Node | undefined {
  if (node.type === 'mapping') return node.fields.get(String(step));
  return node.type === 'list' && typeof step === 'number' ? node.items[step] : undefined;
}

function plainValueOf(node: Node): unknown {
  if (node.type === 'list') return node.items.map(plainValueOf);
  if (node.type === 'mapping') {
    return Object.fromEntries(Array.from(node.fields, ([name, child]) => [name, plainValueOf(child)]));
  }
  return typeof node.value === 'bigint' && Number.isSafeInteger(Number(node.value)) ? Number(node.value) : node.value;
}
