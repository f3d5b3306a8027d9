import { type Finding, isError } from '../api/problem.js';
import { summarise } from '../text/findings.js';
import { limits, tooManyDocuments } from '../text/limits.js';
import { readDocuments } from '../text/yaml/documents.js';
import type { Node } from '../text/yaml/tree.js';
import { type Manifest, readManifest, unwrapList } from './manifest.js';

export type { Manifest };

export type TuningReading =
  | {
      readonly state: 'read';
      readonly manifests: readonly Manifest[];
      /** Warnings only. */
      readonly findings: readonly Finding[];
    }
  | {
      readonly state: 'unreadable';
      /** At least one is an error. */
      readonly findings: readonly Finding[];
      /** Every `name:` that the text seems to hold. A guess: it may have too many or too few. */
      readonly names: readonly string[];
    };

const maxNames = 4 * limits.maxDocuments;

/** Reads a source's text into Tuneds, all or none. Never throws. */
export function readTuning(text: string): TuningReading {
  return readTuningExcept(text, () => undefined);
}

/** As `readTuning`, but a document for which `excuse` gives a finding is not read as a Tuned. */
export function readTuningExcept(text: string, excuse: (document: Node) => Finding | undefined): TuningReading {
  // V8's substrings keep their whole parent alive. A clone's do not, so a cached reading costs only its own size.
  return structuredClone(read(text, excuse));
}

function read(text: string, excuse: (document: Node) => Finding | undefined): TuningReading {
  const parsed = readDocuments(text);
  if (parsed.state === 'unreadable') return { ...parsed, names: guessNames(text, []) };

  const findings = [...parsed.findings];
  const nodes = parsed.documents.flatMap(({ root }) => unwrapList(root, findings));
  const excess = nodes[limits.maxDocuments];
  if (excess !== undefined) {
    return { state: 'unreadable', findings: [tooManyDocuments(excess.line)], names: guessNames(text, []) };
  }
  const manifests = nodes.flatMap((node) => {
    const excused = excuse(node);
    if (excused === undefined) return readManifest(node, findings) ?? [];
    findings.push(excused);
    return [];
  });
  return findings.some(isError)
    ? { state: 'unreadable', findings: summarise(findings), names: guessNames(text, manifests) }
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
