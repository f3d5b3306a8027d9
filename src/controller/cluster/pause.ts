import { shortDigest } from '../../api/content.js';
import type { PrunePolicy } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import { type ClusterStatus, changesWaitingReason } from '../../api/status.js';
import type { ClusterView } from '../../plan/cluster-view.js';
import { withoutWaits } from '../../plan/facts.js';
import { guard } from '../../plan/guards.js';

const changesWaiting: Problem = {
  severity: 'warning',
  reason: changesWaitingReason,
  message: 'it is paused, and its sources declare what it has not been seen to hold; preview that, and resume it',
};
const nothing = digestOf([]);

/** Tells whether changes wait for a paused cluster without looking at it: by what it held when it was paused. */
export class Pause {
  readonly #view: ClusterView;
  #held: string | undefined;

  /** Build it once the view has its sources. Where no running controller saw what was `held`, the stored status must do. */
  constructor(view: ClusterView, held: string | undefined, stored?: Pick<ClusterStatus, 'state' | 'pausedWith'>) {
    const wasInStep = stored?.state === 'Synced' || stored?.state === 'Paused';
    this.#view = view;
    this.#held = held ?? stored?.pausedWith ?? (wasInStep ? declaredIn(view) : nothing);
  }

  review(): { readonly pausedWith: string | undefined; readonly problems: readonly Problem[] } {
    const declared = declaredIn(this.#view) ?? this.#held;
    this.#held ??= declared;
    return { pausedWith: this.#held, problems: declared === this.#held ? [] : [changesWaiting] };
  }
}

/** What a cluster that can be seen is known to hold. */
export function heldIn(view: ClusterView, prune: PrunePolicy): string | undefined {
  return guard(view.planAll(), withoutWaits(prune)).allowed.length === 0 ? declaredIn(view) : nothing;
}

/** Unknown while a text is being parsed. */
function declaredIn(view: ClusterView): string | undefined {
  if (view.isParsing()) return undefined;
  const readings = view.sources().map(({ source }) => source.reading);
  const tuneds = readings.flatMap((reading) => (reading.state === 'read' ? reading.tuneds : []));
  return digestOf(tuneds.map(({ name, digest }) => `${name} ${digest}`));
}

function digestOf(lines: readonly string[]): string {
  return shortDigest([...new Set(lines)].toSorted().join('\n'), 16);
}
