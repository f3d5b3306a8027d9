import type { Manifest } from '../../../hack/lib/objects.js';
import type { Ensurer } from '../../../src/mutator/ensurer.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { controlPlaneMutator } from '../../../src/webhook/mutate-controlplane.js';
import { FakeClock } from '../../support/fake-clock.js';
import { patched, requestFor } from '../../support/mutator.js';

export const runs = { seed: 20_240_611, numRuns: 100 };
const logger = createLogger('silent');

export function reviewer(ensurers: Ensurer[], clock = new FakeClock()) {
  return controlPlaneMutator({ ensurers, client: undefined, clock, logger });
}

export function review(ensurer: Ensurer, object: Manifest, old?: Manifest) {
  return reviewer([ensurer])(requestFor(object, old));
}

export async function admit(ensurer: Ensurer, object: Manifest, old?: Manifest): Promise<Manifest> {
  return patched(object, await review(ensurer, object, old));
}
