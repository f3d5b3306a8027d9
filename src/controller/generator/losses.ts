import type { Problem } from '../../api/problem.js';
import { approvalHint, type HeldLoss, pruneHeldReason } from '../../api/prune.js';
import type { Cluster } from '../../fleet/cluster.js';
import { keyOf } from '../../kube/resource.js';
import { uncounted } from '../../plan/loss-guards.js';
import type { ObservedLayers } from '../../rollout/generate.js';
import type { Holdings } from '../../rollout/ledger.js';
import { type LayerLoss, layerLossId, lossesOf } from '../../rollout/losses.js';
import type { HoldingInput } from '../../rollout/next-holding.js';
import type { Result } from '../../runtime/keyed-queue.js';
import type { ControllerContext } from '../context.js';
import { type PruneRecords, withHolds } from '../prune/records.js';

interface Guarded extends Result {
  /** The ids of the layers that must stay, each with its problem if it has one. */
  readonly held: ReadonlyMap<string, Problem | undefined>;
}

/** Holds the loss of a layer where it is generated, since the Node Tuning Operator may be the one that carries it. */
export class LayerLosses {
  readonly #context: ControllerContext;
  readonly #records: PruneRecords;

  constructor(context: ControllerContext, records: PruneRecords) {
    this.#context = context;
    this.#records = records;
  }

  /** Says which layers must stay though the `next` holdings and the scopes lack them, and stores what needs an approval. */
  async guard(
    cluster: Cluster,
    present: ObservedLayers,
    next: Holdings,
    inputs: readonly HoldingInput[],
  ): Promise<Guarded> {
    const { held: stored } = this.#records.of(cluster);
    const heldFor = (id: string): string | undefined => stored[layerLossId(id)]?.cause;
    const losses = lossesOf(present, next, inputs, heldFor);
    if (losses.length === 0 && !this.#records.has(cluster)) return { held: new Map() };
    const open = losses.filter(({ id }) => !stored[layerLossId(id)]?.approved);
    const { limiter } = this.#records;
    const causeOf = ({ id, doubt }: LayerLoss): string | undefined =>
      doubt?.cause ?? (limiter.stillHolds(stored[layerLossId(id)]) ? 'limit' : undefined);
    const allowance = open.every(causeOf) ? 'denied' : await limiter.admit(this.#context.management, cluster);

    const held = new Map<string, Problem | undefined>();
    const toApprove = new Map<string, HeldLoss>();
    for (const loss of open) {
      const cause = causeOf(loss) ?? (allowance === 'denied' ? 'limit' : undefined);
      if (cause !== undefined) {
        const why = loss.doubt?.why ?? limiter.rule;
        const message = `the cluster keeps the keys of ${loss.what}, because ${why}; ${approvalHint(keyOf(cluster))}`;
        held.set(loss.id, { severity: 'error', reason: pruneHeldReason, message });
        toApprove.set(layerLossId(loss.id), { cause, what: loss.what });
      } else if (typeof allowance === 'object')
        held.set(loss.id, allowance.failure === undefined ? undefined : uncounted(loss.what, allowance.failure));
    }
    // While the scopes cannot be read, it is not known whether their losses are over.
    const isOver = (id: string): boolean =>
      present.declaredScopes !== undefined &&
      id.startsWith(layerLossId('')) &&
      !losses.some((loss) => id === layerLossId(loss.id));
    if (!this.#context.dryRun)
      await this.#records.update(this.#context.management, cluster, withHolds(toApprove, isOver));
    return { held, retry: typeof allowance === 'object' };
  }
}
