import { allPools, hostedPoolLabel } from '../../api/names.js';
import { describeChanges, statementsOfSysctls } from '../../explain/changes.js';
import { specOf } from '../../explain/hosted.js';
import { configMapReference } from '../../kube/configmaps.js';
import { keyOf } from '../../kube/resource.js';
import { nodesOfPool } from '../../nodes/counts.js';
import { isFromBridge } from '../../plan/loss.js';
import type { Change } from '../../plan/model.js';
import { printable } from '../../runtime/errors.js';
import { type Rate, TokenBucket } from '../../runtime/token-bucket.js';
import { poolHash } from '../../source/hosted-name.js';
import { type Statement, statementsOfSpecs } from '../../tuned/desired/statements.js';
import { type LayeredKey, sysctlsOf } from '../../tuned/layers/stack.js';
import { isGeneratedTuned, layeredKeysOf } from '../../tuned/layers/tuned.js';
import { isAbout, type PoolReconcilerOptions, type PoolResult } from './pass.js';

type WriteAnnouncerOptions = Pick<PoolReconcilerOptions, 'cluster' | 'context' | 'caches' | 'logger' | 'view'>;

const untunedRate: Rate = { perSecond: 1 / 600, burst: 100 };

const driftRate: Rate = { perSecond: 1 / 60, burst: 10 };

/** Tells what one cluster's writes have done, in the log and in Events. */
export class WriteAnnouncer {
  readonly #options: WriteAnnouncerOptions;
  readonly #untunedBudget: TokenBucket;
  readonly #driftBudget: TokenBucket;

  constructor(options: WriteAnnouncerOptions) {
    this.#options = options;
    this.#untunedBudget = new TokenBucket(untunedRate, options.context.clock);
    this.#driftBudget = new TokenBucket(driftRate, options.context.clock);
  }

  /** `last` is the pass before this one, over the same pool. */
  announceKeys(result: PoolResult, last: PoolResult | undefined): void {
    for (const change of result.written) this.#announceChange(change, isRepair(change, result, last));
  }

  /** Names the keys of a write, where what it replaced is known. After an ordinary edit it is not, and the edit is told. */
  #announceChange(change: Change, isDrift: boolean): void {
    const { cluster, context, caches, logger } = this.#options;
    const present = change.verb === 'create' ? undefined : change.present;
    if (!isDrift && (present?.spec ?? present?.layered ?? present?.whole) === undefined) return;

    const spec = change.verb === 'delete' ? {} : change.tuned.spec;
    const old = present === undefined ? {} : present.spec === undefined ? present.whole?.tuned : specOf(present);
    const changes = present?.layered
      ? describeChanges(statementsOfKeys(present.layered), statementsOfKeys(layeredKeysOf(spec)))
      : old && describeChanges(statementsOfSpecs([old]), statementsOfSpecs([spec]));
    if (!isDrift || change.verb === 'delete') {
      if (changes) logger.info({ tuned: change.name }, `changed in ${change.name}: ${changes}`);
      return;
    }

    const reason = 'DriftRepaired';
    const message = `${change.name} was ${present ? 'changed' : 'deleted'} in the cluster ${cluster.name}, and is put back${changes ? `: ${changes}` : ''}`;
    logger.info({ reason, tuned: change.name }, message);
    const [about] = caches.sources.in(cluster.namespace).referenceTo(change.source.name);
    // The cluster's owner can cause any amount of drift.
    if (about === undefined || context.command !== 'run' || this.#driftBudget.spend(0) > 0) return;
    this.#driftBudget.spend(1);
    const identity = `${cluster.name} ${change.name} ${context.clock.date().getTime()}`;
    context.background.after(0, () =>
      context.events?.record({ about, reason, message, identity, isNews: true }, 'Normal'),
    );
  }

  announceUntuned(key: string, written: readonly Change[]): void {
    const { cluster, context, caches, logger, view } = this.#options;
    const isLeft = (pool: string, of: string): boolean =>
      view.present(of).some(({ labels }) => labels[hostedPoolLabel] === pool);
    for (const [pool, { present }] of new Map(
      written.flatMap((change) =>
        change.verb === 'delete' && isFromBridge(change.present)
          ? [[change.present.labels[hostedPoolLabel] ?? '', change] as const]
          : [],
      ),
    )) {
      if (isLeft(pool, key) || (isGeneratedTuned(present) && isLeft(allPools, poolHash(allPools)))) continue;
      const message = `${nodesOfPool(printable(pool))} of the cluster ${cluster.name} have lost their last Tuned, ${present.name}`;
      logger.warn({ reason: 'PoolUntuned', pool }, message);
      const status = caches.statuses?.get(keyOf(cluster));
      const about = cluster.registration ?? (status && configMapReference(status));
      // The cluster's owner could make any number of Tuneds that look like ours.
      if (about === undefined || this.#untunedBudget.spend(0) > 0) continue;
      this.#untunedBudget.spend(1);
      context.events?.record({ about, reason: 'PoolUntuned', message, identity: present.uid });
    }
  }
}

/** Whether a write undoes somebody else's: the `last` pass had left these very sources delivered. */
function isRepair(change: Change, { sources }: PoolResult, last: PoolResult | undefined): boolean {
  if (change.verb === 'delete') return false;
  if (last === undefined) return change.verb === 'update' && change.present.isHandWritten === true;
  return (
    isAbout(last, sources) && last.undelivered.length === 0 && sources.some(({ source }) => source === change.source)
  );
}

function statementsOfKeys(keys: readonly LayeredKey[]): Statement[] {
  return statementsOfSysctls(sysctlsOf(keys));
}
