import { keyOf } from '../kube/resource.js';
import { printable } from '../runtime/errors.js';
import type { Logger } from '../runtime/logger.js';
import type { Settings } from './judge.js';
import type { Judges } from './judges.js';
import type { Reviewer } from './review.js';
import type { Siblings } from './siblings.js';
import { subjectOf } from './subject.js';
import { verdictOf } from './verdict.js';

export interface ValidatorOptions {
  readonly judges: Judges;
  /** Absent where there is no cluster to read. */
  readonly siblings: Siblings | undefined;
  readonly settings: Settings;
  readonly logger: Logger;
}

/** Serves `/validate-configmap`. */
export function configMapValidator({ judges, siblings, settings, logger }: ValidatorOptions): Reviewer {
  return async (request) => {
    const subject = subjectOf(request);
    if (subject === undefined) return { allowed: true };
    const source = printable(keyOf(subject.envelope));
    const outcome = await judges.judge({ subject, settings, siblings: siblings?.of(subject.envelope) ?? [] });
    if (outcome.cutShort !== undefined) logger.warn({ source }, `a check was cut short: ${outcome.cutShort.cause}`);
    const verdict = verdictOf(source, outcome);
    if (verdict.allowed) logger.debug({ source }, 'admitted');
    else logger.info({ source }, `denied: ${printable(verdict.status?.message ?? '')}`);
    return verdict;
  };
}
