import type { Finding } from '../api/problem.js';
import { isLabelKey } from '../api/selector.js';
import { isLabelValue } from '../api/syntax.js';
import type { Match } from '../api/tuned.js';
import type { Manifest } from '../source/tuning.js';
import { quote } from '../text/findings.js';
import { finding } from './model.js';

/** A hosted name is nine characters longer, and may have 253. */
const maxNameLength = 244;
const maxAnnotationBytes = 256 * 1024;
const managementStates = ['Managed', 'Unmanaged', 'Force', 'Removed'];

/** What the hosted server would refuse, and what the Node Tuning Operator could not ship. */
export function checkSchema(manifest: Manifest, targetNamespace: string): Finding[] {
  return [...checkMetadata(manifest), ...checkSpec(manifest), ...checkPortability(manifest, targetNamespace)];
}

export function checkMetadata({ name, labels, annotations, lines }: Manifest): Finding[] {
  const found: Finding[] = [];
  const invalid = (line: number | undefined, message: string): void =>
    void found.push(finding('InvalidMetadata', line, message));
  if (name.length > maxNameLength) {
    invalid(
      lines.name,
      `the name has ${name.length} characters, and with its pool's hash would pass 253; shorten it to ${maxNameLength}`,
    );
  } else if (!`${name}-0`.split('.').every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part))) {
    const meant = name
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .replace(/^-|-$/g, '');
    invalid(
      lines.name,
      `the name ${quote(name)} may have only lower-case letters, digits, "-" and "."; write ${quote(meant || 'tuning')}`,
    );
  }
  const shape = 'up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';
  for (const [key, value] of Object.entries(labels)) {
    if (!isLabelKey(key))
      invalid(lines.labels, `the label key ${quote(key)} is not valid; use ${shape}, after an optional "domain/"`);
    if (value !== '' && !isLabelValue(value))
      invalid(lines.labels, `the label value ${quote(value)} is not valid; use ${shape}`);
  }
  for (const key of Object.keys(annotations).filter((one) => !isLabelKey(one.toLowerCase()))) {
    invalid(
      lines.annotations,
      `the annotation key ${quote(key)} is not valid; use ${shape}, after an optional "domain/"`,
    );
  }
  if (Buffer.byteLength(Object.entries(annotations).flat().join('')) > maxAnnotationBytes) {
    invalid(lines.annotations, 'the annotations are larger than 256 KiB; remove some');
  }
  return found;
}

function checkSpec({ spec, lines }: Manifest): Finding[] {
  const found: Finding[] = [];
  const violation = (line: number | undefined, message: string): void =>
    void found.push(finding('SchemaViolation', line, message));
  if (spec.managementState && !managementStates.includes(spec.managementState)) {
    violation(
      lines.managementState,
      `managementState is ${quote(spec.managementState)}; write one of ${managementStates.join(', ')}`,
    );
  }
  for (const [index, { name, data }] of (spec.profile ?? []).entries()) {
    const line = lines.profiles[index]?.item;
    if (!name) violation(line, 'this profile has no name; add "name"');
    if (data === undefined) violation(line, 'this profile has no text; add "data: |" with the text below it');
  }
  for (const [index, { profile, priority, match }] of (spec.recommend ?? []).entries()) {
    const at = lines.rules[index];
    if (!profile) violation(at?.item, 'this rule names no profile; add "profile"');
    if (priority === undefined) violation(at?.item, 'this rule has no priority; add one, such as "priority: 20"');
    else if (priority < 0) violation(at?.priority, `the priority is ${priority}; use 0, which is the highest, or more`);
    for (const message of matchFaults(match)) violation(at?.match, message);
  }
  return found;
}

function matchFaults(matches: readonly Match[] = []): string[] {
  return matches.flatMap(({ label, type, match }) => [
    ...(label === undefined ? ['an item of this match has no label; add "label"'] : []),
    ...(type === undefined || type === 'node' || type === 'pod'
      ? []
      : [`a match has the type ${quote(type)}; write "node" or "pod"`]),
    ...matchFaults(match),
  ]);
}

function checkPortability({ namespace, namespaceLine, lines }: Manifest, targetNamespace: string): Finding[] {
  const found: Finding[] = [];
  if (namespace !== undefined && namespace !== targetNamespace) {
    const message = `tunebridge puts this Tuned in "${targetNamespace}", and the Node Tuning Operator would not ship it; remove metadata.namespace`;
    found.push(finding('NamespaceReplaced', namespaceLine, message));
  }
  if (lines.resourceVersion !== undefined) {
    const message =
      'the Node Tuning Operator cannot create a Tuned that has a resourceVersion; remove it, and the other fields that the server set';
    found.push(finding('PastedManifest', lines.resourceVersion, message));
  }
  return found;
}
