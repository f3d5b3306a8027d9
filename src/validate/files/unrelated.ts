/** Tells tuning from all else in a repository, where it may be too broken to be read as what it is. */

import { nearest } from '../../text/nearest.js';
import { nodeAt, textAt } from '../../text/yaml/paths.js';
import type { Node } from '../../text/yaml/tree.js';

const ownKinds = ['Tuned', 'NodePool', 'FleetTuning'];

/** Text without any of these words holds no tuning, however it is misspelt or broken. */
function mentionsTuning(text: string): boolean {
  return /tuned|tuning|tunebridge\.dev\/sysctls|hypershift|PerformanceProfile|\[sysctl\]|recommend["']?:/i.test(text);
}

/**
 * For a file that cannot be read, such as a template: whether it seems to declare tuning, and not only speak of it.
 * The words are ASCII, which without its NULs is the same bytes in any encoding, so nothing is decoded.
 */
export function seemsToHoldTuning(bytes: Uint8Array): boolean {
  return /tuned\.openshift\.io\/v1|(?:\/tuned-config|tunebridge\.dev\/sysctls)["']?:|\btuning(?:Config)?["']?:|\bkind["']?: *["']?(?:Tuned|FleetTuning)\b|\[sysctl\]/.test(
    Buffer.from(bytes).toString('latin1').replaceAll('\0', ''),
  );
}

export function holdsManifest(text: string): boolean {
  return /(?:^kind|"kind"): *["']?(?:Tuned|PerformanceProfile)\b/m.test(text);
}

export function hasTuningData(object: Node): boolean {
  const text = textAt(object, 'data', 'tuning') ?? '';
  return nodeAt(object, 'metadata') !== undefined && text.includes(':') && mentionsTuning(text);
}

export function hasTuningWords(node: Node): boolean {
  if (node.type === 'scalar') return node.written.includes('tuned.openshift.io');
  if (node.type === 'list') return node.items.some(hasTuningWords);
  return [...node.fields].some(
    ([key, value]) => /^tun(?:ing|ed)$|\/tuned-config$|^tunebridge\.dev\/sysctls$/.test(key) || hasTuningWords(value),
  );
}

/**
 * Empties the YAML documents that plainly hold something else, so that they are not parsed and count
 * towards no limit. Every line keeps its number. The text must have Unix line ends.
 */
export function withoutUnrelated(text: string): string {
  return partsOf(text)
    .map((part) => (isUnrelated(part) ? part.replace(/[^\n]+/g, '') : part))
    .join('');
}

/** Of the documents that `withoutUnrelated` empties, those that may be of these kinds. */
export function documentsOfKinds(text: string, kinds: readonly string[]): string[] {
  const mention = new RegExp(`\\bkind["']?: *["']?(?:${kinds.join('|')})\\b`);
  return partsOf(text).filter((part) => mention.test(part) && isUnrelated(part));
}

function partsOf(text: string): string[] {
  return text.split(/((?<=^|\n)---[^\n]*)/);
}

function isUnrelated(document: string): boolean {
  const [line, another] = document.match(/^kind:.*/gm) ?? [];
  const kind = /^kind: +["']?(\w+)["']? *$/.exec(line ?? '')?.[1];
  if (kind === undefined || another !== undefined || nearest(kind, ownKinds)) return false;
  if (kind.endsWith('List') || nearest(kind, ['ConfigMap', 'List'])) return !mentionsTuning(document);
  // What is no Kubernetes object may hold a Tuned's spec.
  if (!/^apiVersion:/m.test(document) && /^ {1,8}(?:profile|recommend):/m.test(document)) return false;
  // Tuning may lie under a wrong kind, or in an object that has run into this one.
  return !/^(?:apiVersion: +["']?tuned\.| {1,8}tuning: +[|>])/m.test(document);
}
