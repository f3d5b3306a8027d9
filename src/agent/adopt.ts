import { isSameData } from '../api/stored.js';
import { noLayers, overlay } from '../tuning/layers.js';
import type { Assignment, Choice, Layers, Tuning } from '../tuning/model.js';
import type { State } from './state.js';

export const noTuning: Tuning = { profile: '', assignments: [], modules: [], cmdline: '', remarks: [] };

type Held = Pick<State, 'tuning' | 'pending' | 'layers' | 'pendingLayers'>;

/**
 * What is in force after a choice, and what waits for a reboot. The layers follow their Tuned even while the profile
 * does not resolve, so that a rollback reaches such a node.
 */
export function adopt(state: State, choice: Choice, wantedLayers: Layers): Held {
  const { tuning: current = noTuning, layers = noLayers } = state;
  const isResolved = choice.state === 'resolved';
  const [wanted, profile] = isResolved ? [choice.tuning, choice.tuning.profile] : [current, choice.profile];
  const defers =
    (choice.deferral === 'always' || (choice.deferral === 'update' && profile === current.profile)) &&
    !hasSameEffect(overlay(current, layers), overlay(wanted, wantedLayers));

  const kept = withoutFailed(layers, wantedLayers, state.files);
  const holdsLayers = defers && keysThatDiffer(kept, wantedLayers).length > 0;
  const ofLayers = holdsLayers
    ? { layers: unlessEmpty(kept), pendingLayers: wantedLayers }
    : { layers: unlessEmpty(wantedLayers), pendingLayers: undefined };
  if (!isResolved) return { tuning: state.tuning, pending: state.pending, ...ofLayers };
  return defers && !hasSameEffect(current, wanted)
    ? { tuning: state.tuning, pending: wanted, ...ofLayers }
    : { tuning: wanted, pending: undefined, ...ofLayers };
}

/** The keys that one has and the other lacks, or has with another value. */
export function keysThatDiffer(a: Layers, b: Layers): string[] {
  const [before, after] = [a, b].map(({ assignments }) => new Map(assignments.map(({ key, value }) => [key, value])));
  const keys = new Set([...a.assignments, ...b.assignments].map(({ key }) => key));
  return [...keys].filter((key) => before?.get(key) !== after?.get(key));
}

/** Without the keys that are no longer wanted and do not hold. Removing those changes nothing that a deferral protects. */
function withoutFailed(layers: Layers, wanted: Layers, files: State['files']): Layers {
  const paths = new Set(wanted.assignments.map(({ path }) => path));
  const stays = ({ path, value }: Assignment): boolean => paths.has(path) || files[path]?.held === value;
  return { assignments: layers.assignments.filter(stays), remarks: wanted.remarks };
}

function unlessEmpty(layers: Layers): Layers | undefined {
  return layers.assignments.length + layers.remarks.length === 0 ? undefined : layers;
}

function hasSameEffect(a: Tuning, b: Tuning): boolean {
  const effectOf = ({ assignments, modules, cmdline }: Tuning): object => ({
    values: Object.fromEntries(assignments.map(({ path, value }) => [path, value ?? null])),
    modules,
    cmdline,
  });
  return isSameData(effectOf(a), effectOf(b));
}
