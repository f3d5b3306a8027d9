import type { Finding } from '../api/problem.js';
import type { Document } from '../text/yaml/documents.js';
import { lineAt, textAt } from '../text/yaml/paths.js';

const ignored = 'DocumentIgnored';
const refused = 'NodePoolRefuses';

/** Whether it holds only if a NodePool lists the ConfigMap. */
export function isAboutListing({ reason }: Finding): boolean {
  return reason === ignored || reason === refused;
}

/** The line from which HyperShift reads no more. */
export function firstIgnoredLine(findings: readonly Finding[]): number {
  return findings.find(({ reason }) => reason === ignored)?.line ?? Infinity;
}

/** HyperShift decodes the text of a listed ConfigMap as one object, where the bridge takes any number. */
export function listingFindings(text: string, [first, second]: readonly Document[]): Finding[] {
  const findings: Finding[] = [];
  const [line, fault] = refusalOf(text, first) ?? [];
  if (fault !== undefined) {
    const message = `HyperShift stops updating a NodePool that lists this, because ${fault}`;
    findings.push({ severity: 'warning', reason: refused, line, message });
  }
  if (second !== undefined) {
    const message =
      'HyperShift keeps only the first document of a ConfigMap that a NodePool lists, and drops the rest from here on; give each a ConfigMap of its own, and list them all in spec.tuningConfig';
    findings.push({ severity: 'warning', reason: ignored, line: second.root.line, message });
  }
  return findings;
}

function refusalOf(text: string, first: Document | undefined): [line: number, fault: string] | undefined {
  if (first === undefined) return [1, 'it is empty; take it out of spec.tuningConfig'];
  const { root } = first;
  const markers = text.split('\n', root.line).filter((line) => /^---(\s|$)/.test(line));
  if (markers.length > 1) return [1, 'its first document is empty; remove the first "---"'];
  const kind = textAt(root, 'kind');
  if (kind?.endsWith('List')) return [lineAt(root, 'kind'), 'it is a List; give each item a ConfigMap of its own'];
  if (!kind || !textAt(root, 'apiVersion')) return [root.line, 'it needs both "apiVersion" and "kind"; add them'];
  return undefined;
}
