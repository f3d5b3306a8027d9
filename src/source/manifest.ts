import type { Finding } from '../api/problem.js';
import { type StringMap, type TunedSpec, tunedApiVersion, tunedKind } from '../api/tuned.js';
import { error, quote, warning } from '../text/findings.js';
import type { Node } from '../text/yaml/tree.js';
import { describe, Fields } from './fields.js';
import { linesOf, type ManifestLines } from './manifest-lines.js';
import { readSpec } from './spec.js';
import { fieldOf } from './unknown-fields.js';

/** One Tuned as its author wrote it, without what a server sets. */
export interface Manifest {
  readonly name: string;
  readonly namespace?: string;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly spec: TunedSpec;
  /** Where its document or List item starts. */
  readonly line: number;
  readonly namespaceLine?: number;
  readonly lines: ManifestLines;
}

type Metadata = Omit<Manifest, 'spec' | 'line' | 'lines'>;

/** A List's items, or else the document itself. */
export function unwrapList(root: Node, findings: Finding[]): readonly Node[] {
  const kind = fieldOf(root, 'kind');
  if (root.type !== 'mapping' || kind?.type !== 'scalar') return [root];
  if (kind.value !== 'List' && kind.value !== `${tunedKind}List`) return [root];
  const list = new Fields('list', root, findings);
  checkTypeField(list, 'apiVersion', kind.value === 'List' ? 'v1' : tunedApiVersion);
  if (!root.fields.has('items')) {
    const message = `a ${kind.value} needs "items"; add them, or write "kind: ${tunedKind}"`;
    findings.push(error('WrongKind', kind.line, message));
  }
  const message = `the Node Tuning Operator does not read a ${kind.value}; write its items as documents separated by "---"`;
  findings.push(warning('ListNotPortable', kind.line, message));
  return list.items('items') ?? [];
}

/** The result is complete only if no error was added to `findings`. */
export function readManifest(node: Node, findings: Finding[]): Manifest | undefined {
  if (node.type !== 'mapping') {
    const message = `a manifest must be a mapping, not ${describe(node)}; write a Tuned, with "metadata" and "spec"`;
    findings.push(error('WrongType', node.line, message));
    return undefined;
  }
  const kind = fieldOf(node, 'kind');
  // The fields of some other kind would only bury this finding.
  if (kind?.type === 'scalar' && kind.value !== tunedKind && kind.value !== '') {
    const message = `the kind is ${quote(kind.written)}; write "kind: ${tunedKind}", or move this document elsewhere`;
    findings.push(error('WrongKind', kind.line, message));
    return undefined;
  }

  const before = findings.length;
  const tuned = new Fields('tuned', node, findings);
  checkTypeField(tuned, 'kind', tunedKind);
  checkTypeField(tuned, 'apiVersion', tunedApiVersion);
  const metadata = tuned.mapping('metadata', 'metadata', readMetadata);
  const isExplained = findings.slice(before).some(({ severity }) => severity === 'error');
  const spec = tuned.mapping('spec', 'spec', readSpec) ?? {};
  if (metadata !== undefined && metadata.name !== '')
    return { ...metadata, spec, line: node.line, lines: linesOf(node) };
  if (!isExplained) {
    const line = (node.fields.get('metadata') ?? node).line;
    findings.push(error('MissingName', line, 'this Tuned has no name; add "name" under "metadata"'));
  }
  return undefined;
}

function checkTypeField(fields: Fields, name: string, wanted: string): void {
  const found = fields.string(name) ?? '';
  if (found === '' || found === wanted) return;
  const line = (fields.get(name) ?? fields.node).line;
  fields.report(error('WrongKind', line, `the ${name} is ${quote(found)}; write "${name}: ${wanted}"`));
}

function readMetadata(metadata: Fields): Metadata {
  for (const name of ['ownerReferences', 'finalizers']) {
    const node = metadata.get(name);
    if (node === undefined || (node.type === 'list' && node.items.length === 0)) continue;
    metadata.report(warning('IgnoredField', node.line, `"${name}" is not carried to the hosted cluster; remove it`));
  }
  const namespace = metadata.string('namespace') ?? '';
  return {
    name: metadata.string('name') ?? '',
    ...(namespace === '' ? {} : { namespace, namespaceLine: metadata.get('namespace')?.line }),
    labels: metadata.stringMap('labels') ?? {},
    annotations: metadata.stringMap('annotations') ?? {},
  };
}
