import { deprecatedTuningKey, sourceLabel, tuningKey } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import { isNamespaceName } from '../api/syntax.js';
import type { StringMap } from '../api/tuned.js';
import { decodeWithinLimit } from '../text/encoding.js';
import { error, quote, type Unreadable, unreadable } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { readDocuments } from '../text/yaml/documents.js';
import { nodeAt, objectsIn, textAt, textLineAt } from '../text/yaml/paths.js';
import { isNull, type Node } from '../text/yaml/tree.js';
import { type ConfigMapFields, type Envelope, envelopeOf } from './source.js';

export interface FiledConfigMap {
  readonly fields: ConfigMapFields;
  readonly envelope: Envelope;
  /** Whether it has the label that makes it a source. */
  readonly labelled: boolean;
  /** The file's line for a line of the tuning text, or the ConfigMap's own for none. */
  readonly fileLineOf: (textLine: number | undefined) => number;
}

export type ConfigMapFile = { readonly state: 'read'; readonly configMaps: readonly FiledConfigMap[] } | Unreadable;

/** Finds the ConfigMaps in a file that `kubectl apply` could be given. Other kinds are passed over. */
export function readConfigMapFile(bytes: Uint8Array, defaultNamespace: string): ConfigMapFile {
  const decoded = decodeWithinLimit(bytes);
  const parsed = decoded.state === 'read' ? readDocuments(decoded.text) : decoded;
  if (parsed.state === 'unreadable') return parsed;

  const findings: Finding[] = [];
  const configMaps = parsed.documents
    .flatMap(({ root }) => objectsIn(root))
    .flatMap((object) => readConfigMap(object, defaultNamespace, findings) ?? []);
  if (findings.length + configMaps.length === 0) {
    const message = `it holds no ConfigMap; put Tuneds under the key "${tuningKey}" of a labelled ConfigMap`;
    findings.push({ severity: 'error', reason: 'WrongKind', message });
  }
  return findings.length > 0 ? unreadable(findings) : { state: 'read', configMaps };
}

/** Gives nothing for another kind, or after adding to `findings` the errors for which a server would refuse it. */
export function readConfigMap(object: Node, defaultNamespace: string, findings: Finding[]): FiledConfigMap | undefined {
  const before = findings.length;
  const fault = (path: readonly string[], message: string): undefined => {
    const line = nodeAt(object, ...path)?.line ?? nodeAt(object, ...path.slice(0, 1))?.line ?? object.line;
    findings.push(error('WrongType', line, message));
  };
  const wrongType = (path: readonly string[], wanted: string): undefined =>
    fault(path, `the ConfigMap's ${quote(path.join('.'))} must be there, as ${wanted}`);
  const string = (...path: string[]): string | undefined => {
    const node = nodeAt(object, ...path);
    if (node?.type === 'scalar' && typeof node.value === 'string') return node.value;
    if (node === undefined) return fault(path, `the ConfigMap has no ${quote(path.join('.'))}; add it`);
    return wrongType(path, `a string (${path[0] === 'data' ? 'put "|" after the key, or quote it' : 'quote it'})`);
  };
  const strings = (...path: string[]): StringMap => {
    const node = nodeAt(object, ...path);
    if (node === undefined) return {};
    if (node.type !== 'mapping') return wrongType(path, 'a mapping') ?? {};
    return Object.fromEntries(
      Array.from(node.fields, ([key, value]) => [key, isNull(value) ? '' : (string(...path, key) ?? '')]),
    );
  };

  const kind = textAt(object, 'kind');
  if (kind === undefined) return fault([], 'this is not a Kubernetes object; give it "apiVersion" and "kind"');
  if (kind !== 'ConfigMap') {
    // Passing over it would show an edit as changing nothing.
    if (nearest(kind, ['ConfigMap'])) fault(['kind'], `${quote(kind)} is no kind; write "ConfigMap"`);
    return undefined;
  }
  const namespace = nodeAt(object, 'metadata', 'namespace') && string('metadata', 'namespace');
  if (namespace && !isNamespaceName(namespace)) {
    const message = `${quote(namespace)} cannot be a namespace; use up to 63 lower-case letters, digits and "-"`;
    fault(['metadata', 'namespace'], message);
  }
  const fields = {
    name: string('metadata', 'name') ?? '',
    namespace: namespace || defaultNamespace,
    labels: strings('metadata', 'labels'),
    annotations: strings('metadata', 'annotations'),
    data: strings('data'),
  };
  if (findings.length > before) return undefined;
  return {
    fields,
    envelope: envelopeOf(fields),
    labelled: fields.labels[sourceLabel] === 'true',
    fileLineOf: fileLinesOf(object, tuningKey in fields.data ? tuningKey : deprecatedTuningKey, object.line),
  };
}

/** Maps the lines of the text under a ConfigMap's `key` to the file's. Without a line, it gives `ownLine`. */
export function fileLinesOf(configMap: Node, key: string, ownLine: number): FiledConfigMap['fileLineOf'] {
  const firstLine = textLineAt(configMap, 'data', key);
  const keyLine = nodeAt(configMap, 'data', key)?.line ?? ownLine;
  return (line) => {
    if (line === undefined) return ownLine;
    return firstLine === undefined ? keyLine : firstLine + line - 1;
  };
}
