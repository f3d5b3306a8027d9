import { defaultTunedName, deferredAnnotation, renderedTunedName } from '../api/names.js';
import { claimantOf } from '../api/owner-marks.js';
import type { Finding } from '../api/problem.js';
import { isLabelKey } from '../api/selector.js';
import { isLabelValue } from '../api/syntax.js';
import type { Manifest } from '../source/manifest.js';
import { schemaViolationsOf } from '../source/violations.js';
import { firstOf, quote } from '../text/findings.js';
import { deferralOf } from '../tuned/desired/choose.js';
import { finding, indexBy, type Surroundings } from './model.js';

/** A hosted name is nine characters longer, and may have 253. */
const maxNameLength = 244;
const maxAnnotationBytes = 256 * 1024;

type Fault = readonly [line: number | undefined, message: string];

/** What the hosted server would refuse, and what the Node Tuning Operator could not ship. */
export function checkSchema(manifest: Manifest, targetNamespace: string): Finding[] {
  return [
    ...checkMetadata(manifest),
    ...schemaViolationsOf(manifest),
    ...checkPortability(manifest, targetNamespace),
    ...checkOwnership(manifest),
  ];
}

export function checkMetadata(manifest: Manifest): Finding[] {
  return Array.from(metadataFaults(manifest), ([line, message]) => finding('InvalidMetadata', line, message));
}

/** A warning where the operator is known to tune the nodes, and a note where it only may. */
export function checkDeferral(
  { annotations, lines }: Manifest,
  { target, isNto }: Surroundings,
  isAdmins = false,
): Finding[] {
  if (target === 'agent' || deferralOf({ annotations }) === 'never') return [];
  const message = `in a hosted cluster, the Node Tuning Operator ignores ${deferredAnnotation} and applies each change at once; only tunebridge's agent defers, so remove it, or check with --target agent if the nodes run that`;
  return [finding('DeferralIgnored', lines.annotations, message, isNto || isAdmins ? 'warning' : 'note')];
}

function* metadataFaults({ name, labels, annotations, lines }: Manifest): Generator<Fault> {
  if (name.length > maxNameLength) {
    const fix = `shorten it to ${maxNameLength}`;
    yield [lines.name, `the name has ${name.length} characters, and with its pool's hash would pass 253; ${fix}`];
  } else if (!`${name}-0`.split('.').every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part))) {
    const words = name.toLowerCase().match(/[a-z0-9]+/g) ?? ['tuning'];
    const fix = `write ${quote(words.join('-'))}`;
    yield [lines.name, `the name ${quote(name)} may have only lower-case letters, digits, "-" and "."; ${fix}`];
  }
  const shape = 'up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';
  const badKey = (key: string): string => `key ${quote(key)} is not valid; use ${shape}, after an optional "domain/"`;
  for (const [key, value] of Object.entries(labels)) {
    if (!isLabelKey(key)) yield [lines.labels, `the label ${badKey(key)}`];
    if (value !== '' && !isLabelValue(value))
      yield [lines.labels, `the label value ${quote(value)} is not valid; use ${shape}`];
  }
  for (const key of Object.keys(annotations))
    if (!isLabelKey(key.toLowerCase())) yield [lines.annotations, `the annotation ${badKey(key)}`];
  if (Buffer.byteLength(Object.entries(annotations).flat().join('')) > maxAnnotationBytes)
    yield [lines.annotations, 'the annotations are larger than 256 KiB; remove some'];
}

function* checkPortability({ namespace, namespaceLine, lines }: Manifest, targetNamespace: string): Generator<Finding> {
  if (namespace !== undefined && namespace !== targetNamespace) {
    const message = `tunebridge puts this Tuned in "${targetNamespace}", and the Node Tuning Operator would not ship it; remove metadata.namespace`;
    yield finding('NamespaceReplaced', namespaceLine, message);
  }
  if (lines.resourceVersion !== undefined) {
    const message =
      'the Node Tuning Operator cannot create a Tuned that has a resourceVersion; remove it, and the other fields that the server set';
    yield finding('PastedManifest', lines.resourceVersion, message);
  }
}

/** The cluster's own Tuneds are never copied. */
function checkOwnership(manifest: Manifest): Finding[] {
  if (manifest.name === defaultTunedName || manifest.name === renderedTunedName) return [];
  return (['labels', 'annotations'] as const).flatMap((field) => {
    const byTool = indexBy(Object.entries(manifest[field]), ([key, value]) => [claimantOf(key, value) ?? []].flat());
    return Array.from(byTool, ([tool, marks]) => {
      const keys = firstOf(marks.map(([key]) => quote(key)));
      const message = `this Tuned has the ownership mark ${keys}, so its hosted copy may be pruned or overwritten by ${tool}; remove that from its ${field}, as "tunebridge import" does`;
      return finding('OwnershipMark', manifest.lines[field], message);
    });
  });
}
