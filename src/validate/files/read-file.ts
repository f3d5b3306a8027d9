import { fleetTuningKind } from '../../api/fleet-tuning.js';
import type { Finding } from '../../api/problem.js';
import { readConfigMap } from '../../source/configmap-file.js';
import { decodeText } from '../../text/encoding.js';
import { error, quote, summarise, unreadable } from '../../text/findings.js';
import { limits, overLimit } from '../../text/limits.js';
import { readDocuments, withUnixLineEnds } from '../../text/yaml/documents.js';
import { nodeAt, objectsIn, textAt } from '../../text/yaml/paths.js';
import type { Node } from '../../text/yaml/tree.js';
import { bareTunedInputs, type FiledObject, isMeantAsTuned } from './bare-tuneds.js';
import { configMapInput, unknownFieldsOf } from './configmap.js';
import { fleetTuningInput } from './fleet-tuning.js';
import { type FileContents, type FiledNodePool, inputAt, type UnfiledInput } from './model.js';
import { hasTuningData, hasTuningWords, namesTuning, seemsToHoldTuning, withoutUnrelated } from './unrelated.js';

/** Of a file with everything in it. What is left once unrelated documents are passed over has a source's limits. */
export const maxStreamBytes: number = 16 * 1024 * 1024;

const tooLargeMessage = `the file is over the limit of ${maxStreamBytes / 1024 / 1024} MiB, of which ${limits.maxBytes / 1024} KiB may be tuning; split it up`;
const tooLarge = unreadable([error('LimitExceeded', 1, tooLargeMessage)]);

export interface ManifestFile {
  readonly name: string;
  readonly bytes: Uint8Array;
  /** It was only met in a folder, so it may well be no manifest at all. */
  readonly isIncidental: boolean;
}

/** Finds the tuning and the NodePools in one file. One that cannot be read is an input with errors. Never throws. */
export function readFile(file: ManifestFile): FileContents {
  const decoded = file.bytes.length > maxStreamBytes ? tooLarge : decodeText(file.bytes);
  const text = decoded.state === 'read' ? withUnixLineEnds(decoded.text) : '';
  const parsed = decoded.state === 'read' ? readDocuments(withoutUnrelated(text)) : decoded;
  const objects = parsed.state === 'read' ? parsed.documents.flatMap(({ root }) => objectsIn(root)) : [];
  const excess = objects[limits.maxDocuments];

  let faults: readonly Finding[] | undefined;
  if (parsed.state === 'unreadable') faults = parsed.findings;
  else if (excess) faults = [overLimit('maxDocuments', excess.line).finding];
  else if (text.trim() === '')
    faults = [error('WrongKind', 1, 'this is empty; check the command that was to write it')];

  let drafts: UnfiledInput[] = [];
  if (faults === undefined) drafts = inputsIn(withFindings(objects, parsed.findings), file);
  else if (!file.isIncidental || (decoded.state === 'read' ? seemsToHoldTuning(text) : namesTuning(file.bytes)))
    drafts = [inputAt('file', file.name, 1, faults)];

  let lines: string[] | undefined;
  const textOn = (line: number): string | undefined => (lines ??= text.split('\n'))[line - 1];
  return {
    inputs: drafts.map((draft, index) => ({ ...draft, id: `${file.name}#${index}`, file: file.name, textOn })),
    nodePools: objects.flatMap(nodePoolOf),
  };
}

function withFindings(objects: readonly Node[], findings: readonly Finding[]): FiledObject[] {
  return objects.map((object, index) => {
    const end = objects[index + 1]?.line ?? Infinity;
    return { object, findings: findings.filter(({ line = 0 }) => line >= object.line && line < end) };
  });
}

function inputsIn(objects: readonly FiledObject[], { name, isIncidental }: ManifestFile): UnfiledInput[] {
  const drafts: UnfiledInput[] = [];
  const faults: Finding[] = [];
  for (const { object, findings } of objects.filter((one) => !isMeantAsTuned(one.object))) {
    const kind = textAt(object, 'kind');
    if (kind === fleetTuningKind) {
      drafts.push(fleetTuningInput({ object, findings }));
      continue;
    }
    const errors: Finding[] = [];
    const filed = readConfigMap(object, '', errors);
    const holdsTuning = hasTuningData(object);
    if (filed === undefined) {
      if (kind !== undefined && errors.length === 0 && holdsTuning && textAt(object, 'apiVersion') === 'v1') {
        const message = `a ${quote(kind)} is never read for tuning; write "kind: ConfigMap"`;
        errors.push(error('WrongKind', nodeAt(object, 'kind')?.line ?? object.line, message));
      }
      const matters = kind === undefined ? !isIncidental || holdsTuning : errors.length > 0 && hasTuningWords(object);
      if (matters) faults.push(...summarise(errors));
      continue;
    }
    const draft = configMapInput(filed, object);
    if (draft !== undefined) drafts.push(draft);
    const outer = [...findings, ...unknownFieldsOf(object)];
    if (outer.length > 0 && hasTuningWords(object))
      drafts.push({ ...inputAt('file', name, object.line, summarise(outer)), ignore: draft?.ignore });
  }
  const tuneds = objects.filter(({ object }) => isMeantAsTuned(object));
  const faulty = faults.length > 0 ? [inputAt('file', name, 1, summarise(faults))] : [];
  return [...drafts, ...bareTunedInputs(tuneds, name), ...faulty];
}

function nodePoolOf(object: Node): FiledNodePool[] {
  const name = textAt(object, 'metadata', 'name');
  const listed = nodeAt(object, 'spec', 'tuningConfig');
  if (textAt(object, 'kind') !== 'NodePool' || name === undefined || listed?.type !== 'list') return [];
  const namespace = textAt(object, 'metadata', 'namespace') ?? '';
  const cluster = textAt(object, 'spec', 'clusterName') ?? '';
  return [{ namespace, name, cluster, configMaps: listed.items.flatMap((item) => textAt(item, 'name') ?? []) }];
}
