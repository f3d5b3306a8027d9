import { type Finding, isError } from '../api/problem.js';
import {
  type Match,
  type Operand,
  type Recommendation,
  type StringMap,
  type TunedProfile,
  type TunedSpec,
  tunedApiVersion,
  tunedKind,
} from '../api/tuned.js';
import { error, quote, warning } from '../text/findings.js';
import { lineAt, nodeAt, textAt, textLineAt } from '../text/yaml/paths.js';
import type { Node } from '../text/yaml/tree.js';
import { type ManifestLines, manifestLinesOf } from './manifest-lines.js';
import {
  booleanField,
  describeNode,
  type FieldType,
  integerField,
  itemsField,
  type Level,
  listField,
  mappingField,
  readShape,
  type Shape,
  stringField,
  stringMapField,
} from './shape.js';

interface Metadata {
  readonly name: string;
  readonly namespace?: string;
  readonly labels: StringMap;
  readonly annotations: StringMap;
}

/** One Tuned as its author wrote it, without what a server sets. */
export interface Manifest extends Metadata {
  readonly spec: TunedSpec;
  /** Where its document or List item starts. */
  readonly line: number;
  readonly namespaceLine?: number;
  readonly lines: ManifestLines;
}

/** The fields of `metadata` that are a server's or a controller's to set. */
export const serverFields: readonly string[] = [
  'clusterName',
  'creationTimestamp',
  'deletionGracePeriodSeconds',
  'deletionTimestamp',
  'finalizers',
  'generateName',
  'generation',
  'managedFields',
  'ownerReferences',
  'resourceVersion',
  'selfLink',
  'uid',
];

const metadata = mappingField<Metadata>(
  { name: stringField, namespace: stringField, labels: stringMapField, annotations: stringMapField },
  { dropped: serverFields, isGeneric: true, check: checkUncarried },
);

const profile = listField<TunedProfile>(() => ({ name: stringField, data: stringField }), {
  check: checkSwallowedRecommend,
});

const match: FieldType<readonly Match[]> = listField<Match>(() => ({
  label: stringField,
  value: stringField,
  type: stringField,
  match,
}));

const tunedConfig = mappingField<{ reapply_sysctl: boolean }>({ reapply_sysctl: booleanField });

const recommend = listField<Recommendation>(() => ({
  profile: stringField,
  priority: integerField,
  match,
  machineConfigLabels: stringMapField,
  operand: mappingField<Operand>({ debug: booleanField, verbosity: integerField, tunedConfig }),
}));

const tuned: Shape<{ apiVersion: string; kind: string; metadata: Partial<Metadata>; spec: TunedSpec }> = {
  place: 'the top level of a Tuned',
  fields: {
    apiVersion: typeField(tunedApiVersion),
    kind: typeField(tunedKind),
    metadata,
    spec: mappingField<TunedSpec>({ managementState: stringField, profile, recommend }),
  },
  dropped: ['status'],
};

/** A List's items, or else the document itself. */
export function unwrapList(root: Node, findings: Finding[]): readonly Node[] {
  const kind = textAt(root, 'kind');
  if (root.type !== 'mapping' || (kind !== 'List' && kind !== `${tunedKind}List`)) return [root];
  const apiVersion = typeField(kind === 'List' ? 'v1' : tunedApiVersion);
  const list: Shape<{ apiVersion: string; kind: string; items: readonly Node[] }> = {
    place: 'a List',
    fields: { apiVersion, kind: stringField, items: { ...itemsField, shape: () => tuned } },
    dropped: ['metadata'],
  };
  const { items = [] } = readShape(list, root, findings);
  const line = lineAt(root, 'kind');
  if (!root.fields.has('items'))
    findings.push(error('WrongKind', line, `a ${kind} needs "items"; add them, or write "kind: ${tunedKind}"`));
  const message = `the Node Tuning Operator does not read a ${kind}; write its items as documents separated by "---"`;
  findings.push(warning('ListNotPortable', line, message));
  return items;
}

/** The result is complete only if no error was added to `findings`. */
export function readManifest(node: Node, findings: Finding[]): Manifest | undefined {
  if (node.type !== 'mapping') {
    const message = `a manifest must be a mapping, not ${describeNode(node)}; write a Tuned, with "metadata" and "spec"`;
    return void findings.push(error('WrongType', node.line, message));
  }
  const kind = textAt(node, 'kind');
  // The fields of some other kind would only bury this finding.
  if (kind && kind !== tunedKind) {
    const message = `the kind is ${quote(kind)}; write "kind: ${tunedKind}", or move this document elsewhere`;
    return void findings.push(error('WrongKind', lineAt(node, 'kind'), message));
  }
  const before = findings.length;
  const read = readShape(tuned, node, findings);
  const { name, namespace, labels = {}, annotations = {} } = read.metadata ?? {};
  if (!name) {
    // Another error, such as a misspelt "name", may be the cause.
    const message = 'this Tuned has no name; add "name" under "metadata"';
    if (!findings.slice(before).some(isError)) findings.push(error('MissingName', lineAt(node, 'metadata'), message));
    return undefined;
  }
  const place = namespace ? { namespace, namespaceLine: lineAt(node, 'metadata', 'namespace') } : {};
  return { name, ...place, labels, annotations, spec: read.spec ?? {}, line: node.line, lines: manifestLinesOf(node) };
}

/** `apiVersion` or `kind`, which may be left out but not wrong. */
function typeField(wanted: string): FieldType<string> {
  return {
    read(node, name, level) {
      const found = stringField.read(node, name, level);
      if (!found || found === wanted) return found;
      const message = `the ${name} is ${quote(found)}; write "${name}: ${wanted}"`;
      return void level.findings.push(error('WrongKind', node.line, message));
    },
  };
}

function checkUncarried({ node }: Level): Finding[] {
  return ['ownerReferences', 'finalizers'].flatMap((name) => {
    const field = nodeAt(node, name);
    if (field === undefined || (field.type === 'list' && field.items.length === 0)) return [];
    return warning('IgnoredField', field.line, `"${name}" is not carried to the hosted cluster; remove it`);
  });
}

/** Indented far enough, `recommend:` and its rules become valid YAML again, as part of the profile's text. */
function checkSwallowedRecommend({ node, parent }: Level): Finding[] {
  const firstLine = textLineAt(node, 'data');
  if (firstLine === undefined || nodeAt(parent?.node, 'recommend') !== undefined) return [];
  const index = (textAt(node, 'data') ?? '').split('\n').findIndex((line) => line.trim() === 'recommend:');
  const message = '"recommend" is in the text of a profile but belongs in "spec"; correct its indentation';
  return index === -1 ? [] : [error('MisplacedField', firstLine + index, message)];
}
