/** What a node makes of the marks on Tuneds that are on trial. */
import { allPools, hostedPoolLabel, notes, trialAnnotation } from '../../api/names.js';
import { parseStored } from '../../api/stored.js';
import {
  displacedSchema,
  isSameAttempt,
  type RolloutAttempt,
  type TrialMark,
  trialMarkSchema,
  trialMarkVersion,
} from '../../api/trial.js';
import type { StringMap, TunedSpec } from '../../api/tuned.js';
import { hostedName } from '../../source/hosted-name.js';
import { flatten, flattenTuneds, fleetLayer, type Layer, withTakeovers } from './stack.js';
import { isLayersTuned, specWithKeys } from './tuned.js';
import { specOfTuned } from './whole.js';

interface Marked {
  readonly name: string;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly spec: TunedSpec | undefined;
}

/** Returns the Tuned's mark if it has one, or why that cannot be read. */
export function markOn({ annotations }: Marked): TrialMark | string | undefined {
  const text = annotations[trialAnnotation];
  return text === undefined ? undefined : parseStored(trialMarkSchema, trialMarkVersion, text);
}

/** A node's Tuneds as they would be without these attempts. A whole Tuned may go, or come back in place of another. */
export function withoutAttempts<T extends Marked>(tuneds: readonly T[], undone: readonly RolloutAttempt[]): T[] {
  const all = tuneds.flatMap((tuned) => {
    const mark = markOn(tuned);
    const layers = typeof mark === 'object' ? layersWithout(undone, mark) : undefined;
    return layers === undefined ? tuned : (remade(tuned, layers) ?? []);
  });
  return all.filter((one) => !tuneds.includes(one) || !all.some((other) => other !== one && other.name === one.name));
}

/** `undefined` if the mark has none of the attempts. */
function layersWithout(undone: readonly RolloutAttempt[], mark: TrialMark): Layer[] | undefined {
  const kept = mark.trials.filter((trial) => !undone.some((one) => isSameAttempt(one, trial)));
  if (kept.length === mark.trials.length) return undefined;
  return withTakeovers([
    ...mark.proven.filter(({ name }) => !kept.some(({ fleetTuning }) => name === fleetLayer(fleetTuning))),
    ...kept.flatMap(({ layer }) => layer ?? []),
  ]);
}

/** A mark's layers are those of its pool, and name none. */
function remade<T extends Marked>(tuned: T, layers: readonly Layer[]): T | undefined {
  if (isLayersTuned(tuned)) return { ...tuned, spec: specWithKeys(flatten(layers, allPools)) };
  const pool = tuned.labels[hostedPoolLabel] ?? '';
  const whole = flattenTuneds(layers, allPools)[0]?.tuned;
  if (whole !== undefined) return { ...tuned, name: hostedName(whole.name, pool), spec: specOfTuned(whole) };
  const displaced = parseStored(displacedSchema, trialMarkVersion, tuned.annotations[notes.displaced]);
  return typeof displaced === 'string' ? undefined : { ...tuned, labels: { [hostedPoolLabel]: pool }, ...displaced };
}
