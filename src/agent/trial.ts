/**
 * While a revision is on trial, the agent keeps a second tuning beside the real one: what the node would have without
 * the trial. It boots with that one, and returns to it if it is cut off.
 */
import differenceBy from 'lodash/differenceBy.js';
import differenceWith from 'lodash/differenceWith.js';
import intersectionWith from 'lodash/intersectionWith.js';
import uniqWith from 'lodash/uniqWith.js';
import { trialAnnotation } from '../api/names.js';
import { isSameData } from '../api/stored.js';
import { isSameAttempt, type RolloutAttempt } from '../api/trial.js';
import { type Diagnostic, noLayers, noTuning, overlay } from '../tuned/desired/tuning.js';
import { fleetLayer } from '../tuned/layers/stack.js';
import { agentTuneds, isLayersTuned, layeredKeysOf } from '../tuned/layers/tuned.js';
import { markOn, withoutAttempts } from '../tuned/layers/undo.js';
import { hasSameEffect } from './deferral.js';
import type { AgentState, NodeTrial, Tunings } from './state/format.js';
import type { AgentInputs, WatchedTuned } from './watcher.js';

const maxUndone = 20;
/** How long a node goes on telling of a trial that it undid, once that has left its Tuneds. */
const toldForMs = 3_600_000;

/** What a node makes of the marks on its Tuneds. */
export interface Trials {
  /** The Tuneds to follow, which lack every attempt that the node has undone. */
  readonly tuneds: readonly WatchedTuned[];
  /** The other attempts, with the shortest of their times, and the Tuneds without those too. */
  readonly open?: Pick<NodeTrial, 'attempts' | 'revertAfterMs'> & { readonly proven: readonly WatchedTuned[] };
  readonly refusal?: Refusal;
  readonly diagnostics: readonly Diagnostic[];
}

/** The attempts that a node has undone, and that its Tuneds still have. */
export interface Refusal {
  readonly attempts: readonly RolloutAttempt[];
  /** The layers' keys that do not hold for that reason. */
  readonly keys: readonly string[];
  readonly hasWholeTuneds: boolean;
}

export function trialsAmong(
  { tuneds: all, displaced = [], pool }: AgentInputs,
  undone: readonly RolloutAttempt[] = [],
): Trials {
  const marked = all.map((tuned) => ({ tuned, mark: markOn(tuned) }));
  const trials = marked.flatMap(({ mark }) => (typeof mark === 'object' ? mark.trials : []));
  const attempts = uniqWith(trials, isSameAttempt).map(({ fleetTuning, attempt }) => ({ fleetTuning, attempt }));
  const without = (some: readonly RolloutAttempt[]): readonly WatchedTuned[] =>
    some.length === 0 ? all : agentTuneds(withoutAttempts([...all, ...displaced], some), pool);

  const refused = intersectionWith(attempts, undone, isSameAttempt);
  const tuneds = without(refused);
  const refusal = refused.length === 0 ? undefined : refusalOf(refused, all, tuneds);
  const times = differenceWith(trials, refused, isSameAttempt).map(({ revertAfterMs }) => revertAfterMs);
  const open =
    times.length === 0
      ? undefined
      : {
          attempts: differenceWith(attempts, refused, isSameAttempt),
          revertAfterMs: Math.min(...times),
          proven: without(attempts),
        };
  const diagnostics = [
    ...refused.map(({ fleetTuning }): Diagnostic => {
      const fix = `mend the revision, or try it again with "tunebridge rollout resume ${fleetTuning}"`;
      const layer = refusal?.hasWholeTuneds ? undefined : fleetLayer(fleetTuning);
      return { severity: 'error', layer, message: `${storyOf(fleetTuning)}, and stays on the proven tuning; ${fix}` };
    }),
    ...marked.flatMap(({ tuned, mark }): Diagnostic | [] => {
      if (typeof mark !== 'string') return [];
      const cause = `its annotation ${trialAnnotation} cannot be read (${mark}); upgrade the agent`;
      return { severity: 'warning', message: `the node could not undo the Tuned ${tuned.name} by itself: ${cause}` };
    }),
  ];
  return { tuneds, open, refusal, diagnostics };
}

function refusalOf(attempts: RolloutAttempt[], asked: readonly WatchedTuned[], held: readonly WatchedTuned[]): Refusal {
  const [wanted = [], kept = []] = [asked, held].map((tuneds) => layeredKeysOf(tuneds.find(isLayersTuned)?.spec ?? {}));
  return {
    attempts,
    keys: differenceBy(wanted, kept, ({ key, value, isDefault }) => `${key} ${isDefault} ${value}`).map(
      ({ key }) => key,
    ),
    hasWholeTuneds: asked.some((tuned) => !held.includes(tuned) && !isLayersTuned(tuned)),
  };
}

/** The record of the open attempts. The silence so far was under those of the `last`, and counts against no others. */
export function trialWith(
  { attempts, revertAfterMs }: NonNullable<Trials['open']>,
  proven: Tunings,
  last: NodeTrial | undefined,
): NodeTrial {
  const silentMs = isSameData(attempts, last?.attempts) ? last?.silentMs : undefined;
  return { attempts, revertAfterMs, silentMs, proven };
}

/** The trial, if it could be why the node is cut off. One that is deferred, or changes nothing here, could not. */
export function trialInForce(state: AgentState): NodeTrial | undefined {
  const { trial, isPaused } = state;
  if (trial === undefined || isPaused) return undefined;
  const inForce = ({ tuning = noTuning, layers = noLayers }: Tunings): typeof tuning => overlay(tuning, layers);
  return hasSameEffect(inForce(state), inForce(trial.proven)) ? undefined : trial;
}

/** What changes once the API server has not answered for so long under a trial. */
export function afterSilence(
  { undone = [] }: AgentState,
  trial: NodeTrial,
  silentMs: number,
  now: Date,
): Partial<AgentState> {
  if (silentMs < trial.revertAfterMs) return { trial: { ...trial, silentMs: Math.round(silentMs) || undefined } };
  const added = trial.attempts.map((one) => ({ ...one, at: now.toISOString() }));
  return {
    ...tuningsOf(trial.proven),
    trial: undefined,
    undone: [...undone, ...added].slice(-Math.max(maxUndone, added.length)),
  };
}

/** With every field, so that it replaces whatever it is laid over. */
export function tuningsOf({ tuning, pending, layers, pendingLayers }: Tunings): Tunings {
  return { tuning, pending, layers, pendingLayers };
}

/** A rollout is often rolled back before its node returns. The node must still say what it did. */
export function lateNews({ undone = [] }: AgentState, refusal: Refusal | undefined, now: Date): Diagnostic[] {
  return differenceWith(undone, refusal?.attempts ?? [], isSameAttempt)
    .filter(({ at }) => now.getTime() - Date.parse(at) < toldForMs)
    .map(({ fleetTuning, at }) => ({ severity: 'warning', message: `${storyOf(fleetTuning)} at ${at}` }));
}

function storyOf(fleetTuning: string): string {
  return `the node lost its API server while it tried a revision of the FleetTuning ${fleetTuning}, so it undid that`;
}
