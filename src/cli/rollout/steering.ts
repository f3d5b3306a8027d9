import type { FleetTuningSpec, FleetTuningStatus, Wish } from '../../api/fleet-tuning.js';
import { planOf, revisionOf } from '../../rollout/plan.js';
import { replacing } from '../common/management.js';

type Steering =
  | { readonly refusal: string }
  /** `patch` is a merge patch for the spec. */
  | { readonly said: string; readonly patch?: unknown; readonly notes?: readonly string[] };

type Verb = (spec: FleetTuningSpec, status: FleetTuningStatus) => Steering;

const pause: Verb = ({ paused }) => (paused ? { said: 'already paused' } : { said: 'paused', patch: { paused: true } });

const resume: Verb = (spec, { progress }) => {
  const plan = planOf(spec);
  // Once the count is raised the failure is another attempt's, so a second resume changes nothing.
  const isCurrent = !Array.isArray(plan) && progress?.attempt === plan.attempt;
  if (isCurrent && ['RollingBack', 'RolledBack', 'Halted'].includes(progress.phase)) {
    const patch = { paused: false, resumeCount: spec.resumeCount + 1 };
    return { said: 'resumed', patch, notes: ['Its rollout had failed, so the same revision is tried again.'] };
  }
  return spec.paused ? { said: 'resumed', patch: { paused: false } } : { said: 'already resumed' };
};

const undo: Verb = (spec, { lastGood, previous, progress }) => {
  if (spec.paused) return { refusal: 'it is paused; run "tunebridge rollout resume" first, and try again' };
  const backTo = (wish: Wish, note: string): Steering => ({
    said: 'rolled back',
    patch: replacing(wishIn(spec), wishIn(wish)),
    notes: [note, 'If GitOps keeps this FleetTuning, it will put the spec back: revert the change there too.'],
  });
  const revision = revisionOf(spec).id === lastGood?.id ? previous : lastGood;
  if (revision !== undefined) return backTo(revision, `Its spec is now revision ${revision.id}.`);
  if (Object.keys(spec.sysctls).length === 0)
    return { refusal: 'it has no earlier revision, and sets no sysctls; there is nothing to undo' };
  if (lastGood === undefined && progress !== undefined) {
    const pairs = Object.entries(spec.sysctls).map(([key, value]) => `${key}=${value}`);
    return backTo(
      { ...spec, sysctls: {} },
      `No revision ever passed, so it now sets nothing. It had ${pairs.join(', ')}`,
    );
  }
  return { refusal: 'it has no earlier revision; to remove its keys in waves, edit it to have no spec.sysctls' };
};

function wishIn({ sysctls, clusterSelector, namespaceSelector, nodePools }: Wish): Wish {
  return { sysctls, clusterSelector, namespaceSelector, nodePools };
}

/** What each verb does to a FleetTuning's spec. */
export const steerings = { pause, resume, undo } as const;
