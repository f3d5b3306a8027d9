import { z } from 'zod';
import { deprecatedTuningKey, sourceLabel, tuningKey } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import { isNamespaceName } from '../api/syntax.js';
import { type Document, readDocuments } from './documents.js';
import { decodeText } from './encoding.js';
import { quote, summarise } from './findings.js';
import { nearest } from './nearest.js';
import { type Envelope, envelopeOf } from './source.js';

export interface FiledConfigMap {
  readonly envelope: Envelope;
  /** Whether it has the label that makes it a source. */
  readonly labelled: boolean;
  /** The file's line for a line of the tuning text, or the ConfigMap's own for none. */
  fileLineOf(textLine: number | undefined): number;
}

export type ConfigMapFile =
  | { readonly state: 'read'; readonly configMaps: readonly FiledConfigMap[] }
  | { readonly state: 'unreadable'; readonly findings: readonly Finding[] };

type Path = readonly (string | number)[];

const strings = z
  .record(
    z.string(),
    z
      .string()
      .nullable()
      .transform((value) => value ?? ''),
  )
  .nullish()
  .transform((map) => map ?? {});
const anyObject = z.object({ kind: z.string(), items: z.array(z.unknown()).nullish() });
const configMapSchema = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string().nullish(), labels: strings, annotations: strings }),
  data: strings,
});

/** Finds the ConfigMaps in a file that `kubectl apply` could be given. Other kinds are passed over. */
export function readConfigMapFile(bytes: Uint8Array, defaultNamespace: string): ConfigMapFile {
  const decoded = decodeText(bytes);
  const parsed = decoded.state === 'read' ? readDocuments(decoded.text) : decoded;
  if (parsed.state === 'unreadable') return parsed;

  const configMaps: FiledConfigMap[] = [];
  const findings: Finding[] = [];
  const visit = (document: Document, value: unknown, path: Path): void => {
    const fault = (at: Path, message: string): void => {
      findings.push({ severity: 'error', reason: 'WrongType', message, line: document.lineOf([...path, ...at]) });
    };
    const object = anyObject.safeParse(value).data;
    if (object === undefined) return fault([], 'this is not a Kubernetes object; give it "apiVersion" and "kind"');
    if (object.kind.endsWith('List')) object.items?.forEach((item, i) => visit(document, item, [...path, 'items', i]));
    if (object.kind !== 'ConfigMap') {
      // Passing over it would show an edit as changing nothing.
      if (nearest(object.kind, ['ConfigMap'])) fault(['kind'], `${quote(object.kind)} is no kind; write "ConfigMap"`);
      return;
    }

    const configMap = configMapSchema.safeParse(value);
    if (configMap.success) {
      const { namespace } = configMap.data.metadata;
      if (namespace && !isNamespaceName(namespace)) {
        const message = `${quote(namespace)} cannot be a namespace; use up to 63 lower-case letters, digits and "-"`;
        return fault(['metadata', 'namespace'], message);
      }
      configMaps.push(filed(configMap.data, defaultNamespace, document, path));
      return;
    }
    const issue = configMap.error.issues[0];
    const at = issue?.path.map(String) ?? [];
    const fix = at[0] === 'data' ? 'put "|" after the key, or quote it' : 'quote it';
    const wanted = issue?.code === 'invalid_type' && issue.expected === 'string' ? `a string (${fix})` : 'a mapping';
    fault(at, `the ConfigMap's ${JSON.stringify(at.join('.'))} must be there, as ${wanted}`);
  };
  for (const document of parsed.documents) visit(document, document.value, []);
  if (findings.length + configMaps.length === 0) {
    const message = `it holds no ConfigMap; put Tuneds under the key "${tuningKey}" of a labelled ConfigMap`;
    findings.push({ severity: 'error', reason: 'WrongKind', message });
  }
  return findings.length > 0 ? { state: 'unreadable', findings: summarise(findings) } : { state: 'read', configMaps };
}

function filed(
  { metadata, data }: z.infer<typeof configMapSchema>,
  defaultNamespace: string,
  document: Document,
  path: Path,
): FiledConfigMap {
  const textPath = [...path, 'data', tuningKey in data ? tuningKey : deprecatedTuningKey];
  const firstTextLine = document.textLineOf(textPath);
  const keyLine = document.lineOf(textPath);
  const ownLine = document.lineOf(path);
  return {
    envelope: envelopeOf({ ...metadata, namespace: metadata.namespace || defaultNamespace, data }),
    labelled: metadata.labels[sourceLabel] === 'true',
    fileLineOf(textLine) {
      if (textLine === undefined) return ownLine;
      return firstTextLine === undefined ? keyLine : firstTextLine + textLine - 1;
    },
  };
}
