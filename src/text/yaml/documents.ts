import type { Finding } from '../../api/problem.js';
import { error, ParseError, type Unreadable, unreadable } from '../findings.js';
import { isTooLarge, overLimit } from '../limits.js';
import { splitDocuments } from './split.js';
import { parseChunk } from './syntax.js';
import { isNull, type Node, type Size, TreeBuilder } from './tree.js';

export interface Document {
  /** Plain data, made anew each time. An integer that a `number` would round is a bigint. */
  readonly value: unknown;
  /** The same data with lines, and with scalars as they were written. */
  readonly root: Node;
}

export type Documents =
  | {
      readonly state: 'read';
      readonly documents: readonly Document[];
      /** Every warning, however many: pass them through `summarise` before showing them. */
      readonly findings: readonly Finding[];
    }
  | Unreadable;

export function withUnixLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

/** Reads YAML or JSON as Kubernetes does, leaving out empty documents. Never throws. */
export function readDocuments(text: string): Documents {
  if (isTooLarge(text)) return unreadable([overLimit('maxBytes').finding]);
  // A ConfigMap that was made from a file keeps that file's byte order mark in its text.
  const normalised = withUnixLineEnds(text.replace(/^\uFEFF/, ''));
  const documents: Document[] = [];
  const findings: Finding[] = [];
  const aliased: Size = { nodes: 0, bytes: 0 };
  let line = 1;
  try {
    for (const chunk of splitDocuments(normalised)) {
      line = chunk.lineAt(0);
      const builder = new TreeBuilder(chunk.lineAt, aliased);
      const root = builder.build(parseChunk(chunk));
      if (!isNull(root)) documents.push(documentOf(root));
      for (const finding of builder.warnings) findings.push(finding);
    }
  } catch (cause) {
    const message = 'the document that starts here cannot be parsed; check that it is YAML or JSON';
    return unreadable([
      ...findings,
      cause instanceof ParseError ? cause.finding : error('InvalidSyntax', line, message),
    ]);
  }
  return { state: 'read', documents, findings };
}

function documentOf(root: Node): Document {
  return {
    root,
    get value() {
      return plainValueOf(root);
    },
  };
}

function plainValueOf(node: Node): unknown {
  if (node.type === 'list') return node.items.map(plainValueOf);
  if (node.type === 'mapping') {
    return Object.fromEntries(Array.from(node.fields, ([name, child]) => [name, plainValueOf(child)]));
  }
  return typeof node.value === 'bigint' && Number.isSafeInteger(Number(node.value)) ? Number(node.value) : node.value;
}
