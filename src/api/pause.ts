import { pausedAnnotation } from './names.js';
import type { StringMap } from './tuned.js';

interface NodeMetadata {
  readonly name: string;
  readonly labels: StringMap;
  readonly annotations: StringMap;
}

/**
 * The command that resumes a Node, if it is paused. In an incident a near miss must not cost a value, so a label counts
 * too, and so does any text but a plain no.
 */
export function resumeCommandOf({ name, labels, annotations }: NodeMetadata): string | undefined {
  const [isAnnotated, isLabelled] = [isYes(annotations[pausedAnnotation]), isYes(labels[pausedAnnotation])];
  if (!isAnnotated && !isLabelled) return undefined;
  const verbs = [...(isAnnotated ? ['annotate'] : []), ...(isLabelled ? ['label'] : [])];
  return verbs.map((verb) => `kubectl ${verb} node ${name} ${pausedAnnotation}-`).join(' && ');
}

function isYes(value: string | undefined): boolean {
  return value !== undefined && !/^\W*(?:false|no?|off|0)\W*$/i.test(value);
}
