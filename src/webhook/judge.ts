import { generatedLabel } from '../api/names.js';
import { identityOf, isError, type Problem } from '../api/problem.js';
import { readScope } from '../scopes/scope.js';
import type { Envelope } from '../source/source.js';
import { readTuning, type TuningReading } from '../source/tuning.js';
import { openShiftDefault } from '../tuned/selection/pool.js';
import { readAdminTuning } from '../validate/admin-configmap.js';
import { inputOf } from '../validate/from-source.js';
import { type ReadInput, validate } from '../validate/validate.js';
import type { Subject } from './subject.js';

export interface Settings {
  readonly targetNamespace: string;
  readonly openshift?: boolean;
  readonly ignore?: readonly string[];
}

/** Plain data, since it crosses to another thread. */
export interface Case {
  readonly subject: Subject;
  /** The other sources of its pool. */
  readonly siblings: readonly Envelope[];
  readonly settings: Settings;
}

export interface Judgement {
  readonly problems: readonly Problem[];
  /** False while the siblings are still to be considered. */
  readonly isFinal: boolean;
}

/** Judges the subject alone first, so that there is an answer even if its siblings take too long. */
export function* judge({ subject, siblings, settings }: Case): Generator<Judgement> {
  const own = inputOf(subject.envelope, readingOf(subject));
  if (own.isGenerated) {
    const message = `the label ${generatedLabel} is reserved for the sources that the controller writes, and it deletes any other; remove the label`;
    yield { problems: [{ severity: 'error', reason: 'ReservedName', source: own.id, message }], isFinal: true };
    return;
  }
  const isFinal = siblings.length === 0 || own.manifests.length === 0;
  yield { problems: problemsOf([own], settings), isFinal };
  if (isFinal) return;

  const others = siblings.map((sibling) => inputOf(sibling, readTuning(sibling.text ?? '')));
  const all = problemsOf([own, ...others], settings);
  const problems = all.filter(({ source }) => source === own.id);
  const harm = problems.some(isError) ? [] : harmTo(others, all, settings);
  yield { problems: [...harm, ...problems], isFinal: true };
}

function readingOf(subject: Subject): TuningReading {
  if (subject.form === 'scope') return { state: 'read', manifests: [], findings: readScope(subject.data).findings };
  return (subject.form === 'admin' ? readAdminTuning : readTuning)(subject.envelope.text ?? '');
}

/** The errors that siblings have only because of the subject, such as a Tuned that it displaces, as warnings. */
function harmTo(others: readonly ReadInput[], all: readonly Problem[], settings: Settings): Problem[] {
  const errors = all.filter(isError);
  if (errors.length === 0) return [];
  const theirOwn = new Set(problemsOf(others, settings).map(identityOf));
  return errors.filter((error) => !theirOwn.has(identityOf(error))).map((error) => ({ ...error, severity: 'warning' }));
}

function problemsOf(inputs: readonly ReadInput[], { openshift, ...options }: Settings): Problem[] {
  const found = validate(inputs, { ...options, defaultTuned: openshift ? openShiftDefault : undefined });
  return [...found].flatMap(([source, findings]) => findings.map((finding) => ({ ...finding, source })));
}
