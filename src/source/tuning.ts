import { type Finding, isError } from '../api/problem.js';
import { summarise, type Unreadable, unreadable } from '../text/findings.js';
import { limits, overLimit } from '../text/limits.js';
import { readDocuments } from '../text/yaml/documents.js';
import { textAt } from '../text/yaml/paths.js';
import { listingFindings } from './listed.js';
import { type Manifest, readManifest, unwrapList } from './manifest.js';

export type TuningReading =
  | {
      readonly state: 'read';
      readonly manifests: readonly Manifest[];
      /** Warnings only. */
      readonly findings: readonly Finding[];
    }
  /** `names` has every `name:` that the text seems to hold. A guess: it may have too many or too few. */
  | (Unreadable & { readonly names: readonly string[] });

const maxNames = 4 * limits.maxDocuments;

/** Reads a source's text into Tuneds, all or none. Never throws. */
export function readTuning(text: string): TuningReading {
  // V8's substrings keep their whole parent alive. A clone's do not, so a cached reading costs only its own size.
  return structuredClone(read(text, readManifest));
}

/** Reads the text of a ConfigMap that a HyperShift admin lists in a NodePool. It may hold a PerformanceProfile. */
export function readAdminTuning(text: string): TuningReading {
  const readOne: typeof readManifest = (node, findings) => {
    const isProfile =
      textAt(node, 'kind') === 'PerformanceProfile' &&
      textAt(node, 'apiVersion')?.startsWith('performance.openshift.io/');
    if (!isProfile) return readManifest(node, findings);
    const message = 'this PerformanceProfile is not checked; HyperShift judges it';
    return void findings.push({ severity: 'note', reason: 'NotChecked', message, line: node.line });
  };
  return read(text, readOne, listingFindings);
}

function read(text: string, readOne: typeof readManifest, checkWhole?: typeof listingFindings): TuningReading {
  const parsed = readDocuments(text);
  if (parsed.state === 'unreadable') return { ...parsed, names: guessNames(text, []) };

  const findings = [...(checkWhole?.(text, parsed.documents) ?? []), ...parsed.findings];
  const nodes = parsed.documents.flatMap(({ root }) => unwrapList(root, findings));
  const excess = nodes[limits.maxDocuments];
  if (excess) return { ...unreadable([overLimit('maxDocuments', excess.line).finding]), names: guessNames(text, []) };
  const manifests = nodes.flatMap((node) => readOne(node, findings) ?? []);
  return findings.some(isError)
    ? { ...unreadable(findings), names: guessNames(text, manifests) }
    : { state: 'read', manifests, findings: summarise(findings) };
}

function guessNames(text: string, manifests: readonly Manifest[]): readonly string[] {
  const names = new Set(manifests.map(({ name }) => name).filter((name) => name.length <= 253));
  // Twice the limit is all that a ConfigMap can hold.
  const scanned = text.slice(0, 2 * limits.maxBytes);
  const nameField = /\bname["']?[ \t]{0,64}:\s{0,64}(?:[&!]\S{1,64} ){0,2}["'[{]?([\w.-]{1,253})(?![\w.:-])/gi;
  for (const [, name] of scanned.matchAll(nameField)) {
    if (names.size === maxNames) break;
    if (name !== undefined) names.add(name);
  }
  return [...names];
}
