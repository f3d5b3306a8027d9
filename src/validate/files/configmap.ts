import { scopeLabel, sourceLabel, sourcePoolAnnotation, tuningKey } from '../../api/names.js';
import type { Finding } from '../../api/problem.js';
import { layerOfScope, readScope } from '../../scopes/scope.js';
import { type FiledConfigMap, fileLinesOf } from '../../source/configmap-file.js';
import { metadataShape } from '../../source/manifest.js';
import type { ConfigMapFields } from '../../source/source.js';
import { readAdminTuning, readTuning } from '../../source/tuning.js';
import { quote, warning } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import { nodeAt } from '../../text/yaml/paths.js';
import type { Node } from '../../text/yaml/tree.js';
import { parseSysctlConf } from '../../tuned/sysctl/conf.js';
import { finding, inputOf } from '../model.js';
import { inputAt, type UnfiledInput } from './model.js';
import { holdsManifest } from './unrelated.js';

const topFields = ['apiVersion', 'kind', 'metadata', 'data', 'binaryData', 'immutable'];
const metadataFields = [...Object.keys(metadataShape.fields), ...(metadataShape.dropped ?? [])];

/** Gives nothing for a ConfigMap that has nothing to do with tuning. */
export function configMapInput(filed: FiledConfigMap, object: Node): UnfiledInput | undefined {
  const { fields, envelope, labelled, fileLineOf } = filed;
  if (fields.labels[scopeLabel] === 'true') return scopeInput(fields, object);
  const dataLine = nodeAt(object, 'data')?.line;
  const metadataLine = (...path: string[]): number | undefined => nodeAt(object, 'metadata', ...path)?.line;
  const ruleLines = {
    MissingKey: dataLine,
    DeprecatedKey: nodeAt(object, 'data', 'tuned')?.line,
    MissingPool: metadataLine('annotations') ?? metadataLine(),
    InvalidPool: metadataLine('annotations', sourcePoolAnnotation),
    UnknownRule: metadataLine('annotations'),
    NotASource: metadataLine('labels') ?? metadataLine(),
  };
  const text = envelope.text ?? '';
  if (labelled) return { ...inputOf(envelope, readTuning(text)), role: 'source', fileLineOf, ruleLines };

  const stray = strayOf(fields);
  if (stray === undefined && !(tuningKey in fields.data)) return undefined;
  const { namespace, name, ignore } = envelope;
  const findings = stray ? [finding('NotASource', undefined, `${quote(name)} ${stray.fault}`)] : [];
  const input = { ...inputOf({ namespace, name, ignore, findings }, readAdminTuning(text)), fileLineOf, ruleLines };
  if (stray?.key === undefined) return { ...input, role: stray ? 'stray' : 'admin' };
  const line = nodeAt(object, 'data', stray.key)?.line;
  return {
    ...input,
    role: 'stray',
    hasWrongKey: true,
    ruleLines: { ...ruleLines, NotASource: line, MissingKey: line },
  };
}

/** A scope's ConfigMap. Its lines count in the key `sysctls`. */
function scopeInput({ namespace, name, data }: ConfigMapFields, object: Node): UnfiledInput {
  const reading = readScope(data);
  const ownLine = nodeAt(object, 'data')?.line ?? object.line;
  const keyLines = new Map(parseSysctlConf(data.sysctls ?? '').map(({ key, line }) => [key, line]));
  return {
    ...inputAt('scope', name, ownLine, reading.findings),
    namespace,
    layer: reading.state === 'read' ? { ...layerOfScope(reading.scope), keyLines } : undefined,
    fileLineOf: fileLinesOf(object, 'sysctls', ownLine),
  };
}

/** Why nothing will read a ConfigMap that was meant to tune, with the `key` that is to blame, if one is. */
function strayOf(fields: ConfigMapFields): { fault: string; key?: string } | undefined {
  const { labels, annotations, data } = fields;
  const fix = labelFix(fields);
  if (fix !== undefined) return { fault: `looks like a source, but is none, so its tuning goes nowhere; ${fix}` };
  if (scopeLabel in labels || scopeLabel in annotations)
    return {
      fault: `looks like a scope, but is none, so its sysctls go nowhere; give it the label ${scopeLabel}: "true"`,
    };
  const key = Object.keys(data).find((one) => holdsManifest(data[one] ?? ''));
  if (key === undefined || tuningKey in data) return undefined;
  return {
    key,
    fault: `holds tuning under the key ${quote(key)}, where nothing reads it; rename the key to "${tuningKey}"`,
  };
}

/** Fields that a ConfigMap does not have. A misspelt `labels` or `data` would otherwise only make it look unrelated. */
export function unknownFieldsOf(object: Node): Finding[] {
  const unknownIn = (node: Node | undefined, known: readonly string[], place: string): Finding[] =>
    [...(node?.type === 'mapping' ? node.fields : [])]
      .filter(([name]) => !known.includes(name))
      .map(([name, { line }]) => {
        const meant = nearest(name, known);
        const fix = meant === undefined ? 'correct its indentation, or remove it' : `did you mean "${meant}"?`;
        return warning('UnknownField', line, `${quote(name)} is not a field ${place}; ${fix}`);
      });
  return [
    ...unknownIn(object, topFields, 'at the top of a ConfigMap'),
    ...unknownIn(nodeAt(object, 'metadata'), metadataFields, 'in "metadata"'),
  ];
}

function labelFix({ labels, annotations, data }: ConfigMapFields): string | undefined {
  const wanted = `${sourceLabel}: "true"`;
  const value = labels[sourceLabel];
  if (value !== undefined) return `its label is ${quote(value)}: write ${wanted}`;
  if (sourceLabel in annotations) return `move ${sourceLabel} from the annotations to the labels`;
  const slip = Object.keys(labels).find((key) => nearest(key.slice(key.indexOf('/') + 1), ['tuned-config']));
  if (slip !== undefined) return `replace the label ${quote(slip)} with ${wanted}`;
  // HyperShift puts this annotation on ConfigMaps of other sorts too.
  const hasPool = nearest(sourcePoolAnnotation, Object.keys(annotations)) !== undefined;
  const isGenerated = Object.keys(labels).some((key) => /^hypershift\.openshift\.io\/.*config$/.test(key));
  const hasTuning = tuningKey in data || Object.values(data).some(holdsManifest);
  return hasPool && hasTuning && !isGenerated ? `add the label ${wanted}` : undefined;
}
