import { scopeLabel, sourceLabel, sourcePoolAnnotation, tuningKey } from '../../api/names.js';
import type { Finding } from '../../api/problem.js';
import type { FiledConfigMap } from '../../source/configmap-file.js';
import { nodeAt } from '../../source/objects.js';
import { shapes } from '../../source/shapes.js';
import type { ConfigMapFields } from '../../source/source.js';
import { readTuning } from '../../source/tuning.js';
import { quote, warning } from '../../text/findings.js';
import { nearest } from '../../text/nearest.js';
import type { Node } from '../../text/yaml/tree.js';
import { readAdminTuning } from '../admin-configmap.js';
import { inputOf } from '../from-source.js';
import { finding } from '../model.js';
import type { Draft } from './model.js';
import { draftOfScope } from './scope.js';

const topFields = ['apiVersion', 'kind', 'metadata', 'data', 'binaryData', 'immutable'];
const metadataFields = [...shapes.metadata.fields, ...(shapes.metadata.dropped ?? [])];

/** Gives nothing for a ConfigMap that has nothing to do with tuning. */
export function draftOfConfigMap(filed: FiledConfigMap, object: Node): Draft | undefined {
  const { fields, envelope, labelled, fileLineOf } = filed;
  if (fields.labels[scopeLabel] === 'true') return draftOfScope(fields, object);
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

  const unlabelled = (role: Draft['role'], findings: readonly Finding[]): Draft => ({
    ...inputOf(
      { ...envelope, pool: undefined, cluster: undefined, isGenerated: undefined, findings },
      readAdminTuning(text),
    ),
    role,
    fileLineOf,
    ruleLines,
  });
  const fix = labelFix(fields);
  if (fix !== undefined) {
    const message = `${quote(fields.name)} looks like a source, but is none, so its tuning goes nowhere; ${fix}`;
    return unlabelled('stray', [finding('NotASource', undefined, message)]);
  }
  if (scopeLabel in fields.labels || scopeLabel in fields.annotations) {
    const message = `${quote(fields.name)} looks like a scope, but is none, so its sysctls go nowhere; give it the label ${scopeLabel}: "true"`;
    return unlabelled('stray', [finding('NotASource', undefined, message)]);
  }
  if (tuningKey in fields.data) return unlabelled('admin', []);
  const key = Object.keys(fields.data).find((one) => holdsTuning(fields.data[one] ?? ''));
  if (key === undefined) return undefined;
  const keyLine = nodeAt(object, 'data', key)?.line;
  const message = `${quote(fields.name)} holds tuning under the key ${quote(key)}, where nothing reads it; rename the key to "${tuningKey}"`;
  return {
    ...unlabelled('stray', [finding('NotASource', undefined, message)]),
    hasWrongKey: true,
    ruleLines: { ...ruleLines, NotASource: keyLine, MissingKey: keyLine },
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
  const hasTuning = tuningKey in data || Object.values(data).some(holdsTuning);
  return hasPool && hasTuning && !isGenerated ? `add the label ${wanted}` : undefined;
}

function holdsTuning(text: string): boolean {
  return /(?:^kind|"kind"): *["']?(?:Tuned|PerformanceProfile)\b/m.test(text);
}
