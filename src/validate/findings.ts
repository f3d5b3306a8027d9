import { ignoreAnnotation } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { finding, type Input } from './model.js';
import { ruleNamed, ruleNamesIn, rules } from './rules.js';

/** For each input and severity, so that a flood of notes hides no error. */
const maxFindings = 100;
const severities = ['error', 'warning', 'note'];

/** Gathers each input's findings: without repeats or those that are switched off, and no more than can be read. */
export class Findings {
  readonly #byInput = new Map<string, InputFindings>();

  constructor(inputs: readonly Input[], ignored: readonly string[] = []) {
    for (const input of inputs) this.#byInput.set(input.id, new InputFindings(input, ignored));
  }

  /** A finding for an input that is not ours, such as a stock profile, is dropped. */
  add(input: string | undefined, found: Finding): void {
    this.#byInput.get(input ?? '')?.add(found);
  }

  /** In order of line. Every input has an entry. */
  byInput(): Map<string, Finding[]> {
    return new Map([...this.#byInput].map(([id, found]) => [id, found.list()]));
  }
}

class InputFindings {
  readonly #input: Input;
  readonly #ignored: ReadonlySet<string>;
  readonly #found = new Map<string, Finding>();
  readonly #counts = new Map<string, number>();

  constructor(input: Input, ignored: readonly string[]) {
    this.#input = input;
    this.#ignored = new Set([...ignored, ...ruleNamesIn(input.ignore)]);
    this.#checkNames(input.ignore, undefined);
    for (const { annotations, lines } of input.manifests)
      this.#checkNames(annotations[ignoreAnnotation], lines.annotations);
  }

  add(found: Finding): void {
    const key = `${found.line} ${found.message}`;
    if (this.#input.isGenerated || this.#found.has(key) || this.#isOff(found)) return;
    const count = (this.#counts.get(found.severity) ?? 0) + 1;
    this.#counts.set(found.severity, count);
    if (count <= maxFindings) this.#found.set(key, found);
    else if (count === maxFindings + 1) {
      const message = `there are more than ${maxFindings} ${found.severity}s, and the rest are not shown; fix these to see them`;
      this.#found.set(key, { ...found, reason: 'MoreProblems', message });
    }
  }

  list(): Finding[] {
    const rank = ({ severity }: Finding): number => severities.indexOf(severity);
    return [...this.#found.values()].toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0) || rank(a) - rank(b));
  }

  #isOff({ reason, line = 0 }: Finding): boolean {
    if (ruleNamed(reason)?.unreadable) return false;
    const manifest = this.#input.manifests.findLast((one) => one.line <= line);
    return this.#ignored.has(reason) || ruleNamesIn(manifest?.annotations[ignoreAnnotation]).includes(reason);
  }

  #checkNames(text: string | undefined, line: number | undefined): void {
    for (const name of ruleNamesIn(text).slice(0, maxFindings)) {
      const rule = ruleNamed(name);
      if (rule?.unreadable) {
        const message = `${ignoreAnnotation} names ${name}, which cannot be switched off, since the bridge cannot read such a source; remove it`;
        this.add(finding('UnknownRule', line, message));
      }
      if (rule !== undefined) continue;
      const meant = nearest(name, Object.keys(rules));
      const fix = meant === undefined ? 'remove it' : `did you mean "${meant}"?`;
      this.add(finding('UnknownRule', line, `${ignoreAnnotation} names ${quote(name)}, which is no rule; ${fix}`));
    }
  }
}
