import sortBy from 'lodash/sortBy.js';
import { allPools, generatorAnnotation } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import type { Cluster, Roster } from '../../fleet/cluster.js';
import { type Addressee, type FleetTuningObject, ledgerDraft, sourceDraft } from '../../fleet/layer-objects.js';
import { namespaces } from '../../kube/namespaces.js';
import { keyOf } from '../../kube/resource.js';
import { type Generated, takesAway } from '../../rollout/generate.js';
import { holdingFor } from '../../rollout/holding.js';
import { type Holding, type Holdings, inForce, type Ledger, ledgerVersion, type Trial } from '../../rollout/ledger.js';
import type { Result } from '../../runtime/keyed-queue.js';
import type { Context } from '../context.js';
import type { LayerCaches } from './caches.js';
import type { Inputs } from './inputs.js';
import { undelivered, Writer } from './writer.js';

export interface GeneratorOptions {
  readonly context: Context;
  readonly roster: Roster;
  readonly caches: LayerCaches;
  readonly inputs: Inputs;
  /** This controller's name in FleetTunings and in what it generates. */
  readonly name: string;
  readonly grantFor: (tuning: FleetTuningObject, clusterKey: string) => Trial | undefined;
}

/** A registration that is deleted and made again must find its ledger. */
const retireAfterMs = 300_000;

/** Keeps one cluster's ledger equal to what the rollouts have decided, and its sources equal to that and the scopes. */
export class Generator {
  readonly #options: GeneratorOptions;
  readonly #writer: Writer;
  readonly #unregisteredAtMs = new Map<string, number>();

  constructor(options: GeneratorOptions) {
    this.#options = options;
    this.#writer = new Writer(options.context, options.caches);
  }

  async reconcile(key: string): Promise<Result> {
    const { context, roster, caches, inputs, name } = this.#options;
    const cluster = roster.registered(key);
    if (cluster === undefined) return this.#retire(key);
    this.#unregisteredAtMs.delete(key);
    const held = inputs.holdingsOf(cluster);
    if (held === undefined) return {};

    const holdings = this.#holdingsFor(cluster, held);
    const { sources, problems: ofSources } = inputs.wantedFor(cluster, holdings);
    const problems = [
      ...caches.scopesIn(cluster.namespace).problems,
      ...ofSources,
      ...this.#orphans(cluster, holdings),
    ];
    // Deleting a namespace deletes its scopes one by one, which is no wish to untune its clusters.
    if (sources !== undefined && takesAway(inputs.presentSources(cluster), sources)) {
      if ((await context.management.get(namespaces, cluster.namespace))?.terminating) return { retry: true };
    }

    // The Node Tuning Operator would go on reading the sources of a cluster that we no longer serve.
    const to = { cluster: cluster.name, generator: cluster.settings.mode === 'write' ? name : undefined };
    const isNeeded = (taken: readonly Problem[]): boolean =>
      Object.keys(holdings).length + problems.length + taken.length > 0;
    const putLedger = async (taken: readonly Problem[]): Promise<void> => {
      if (!isNeeded(taken) && Object.keys(held).length === 0) return;
      const ledger: Ledger = {
        version: ledgerVersion,
        cluster: cluster.name,
        holdings,
        problems: [...problems, ...taken],
      };
      failOn(await this.#writer.put(cluster.namespace, ledgerDraft(to, ledger), ledger));
    };

    // The ledger is written first and deleted last, so that sources never have a FleetTuning's keys without one.
    await putLedger(caches.problemsOf(cluster).filter(({ reason, source }) => reason === undelivered && source));
    if (sources === undefined) return {};
    const taken = await this.#putSources(cluster, to, sources);
    await putLedger(taken);
    const stored = caches.ledgerOf(cluster);
    if (stored !== undefined && !isNeeded(taken)) await this.#writer.delete(stored);
    failOn(taken[0]);
    return {};
  }

  /** Returns a problem for each name that is taken. One pool's must not hold up another's. */
  async #putSources(cluster: Cluster, to: Addressee, sources: Generated): Promise<Problem[]> {
    // A pool that leaves ALL gets its own source before ALL's changes, and one that joins ALL loses its own afterwards.
    const drafts = sortBy([...sources], ([pool]) => pool === allPools).map(([pool, keys]) =>
      sourceDraft(to, pool, keys),
    );
    const taken: (Problem | undefined)[] = [];
    for (const draft of drafts) taken.push(await this.#writer.put(cluster.namespace, draft));
    for (const source of this.#options.caches.sourcesOf(keyOf(cluster))) {
      if (!drafts.some(({ name }) => name === source.name)) await this.#writer.delete(source);
    }
    return taken.filter((problem) => problem !== undefined);
  }

  /** What comes from a FleetTuning that is gone, unreadable or another controller's stays as it is. */
  #holdingsFor(cluster: Cluster, held: Holdings): Holdings {
    const { caches, inputs, name, grantFor } = this.#options;
    const holdings = new Map<string, Holding | undefined>(Object.entries(held));
    for (const tuning of caches.fleetTunings.isKnown ? caches.fleetTunings.store.values() : []) {
      const labelled = tuning.status?.controller === name ? inputs.labelledFor(tuning, cluster) : undefined;
      if (labelled === undefined) continue;
      const grant = grantFor(tuning, keyOf(cluster));
      holdings.set(
        tuning.name,
        holdingFor(tuning.uid, tuning.status ?? {}, labelled, holdings.get(tuning.name), grant),
      );
    }
    return Object.fromEntries(
      sortBy([...holdings], 0).flatMap(([owner, holding]) => (holding ? [[owner, holding]] : [])),
    );
  }

  #orphans(cluster: Cluster, holdings: Holdings): Problem[] {
    const { caches } = this.#options;
    const reason = 'OrphanedTuning';
    if (!caches.fleetTunings.isKnown) return caches.problemsOf(cluster).filter((problem) => problem.reason === reason);
    return Object.entries(holdings).flatMap(([name, holding]): Problem[] => {
      const keys = Object.keys(inForce(holding)?.sysctls ?? {});
      if (keys.length === 0 || caches.fleetTunings.store.get(name) !== undefined) return [];
      const shown = keys.length > 5 ? `${keys.slice(0, 5).join(', ')} and ${keys.length - 5} more` : keys.join(', ');
      const fix = 'to remove them, create a FleetTuning of that name with no sysctls, and delete it once it is Ready';
      return [
        {
          severity: 'warning',
          reason,
          message: `the FleetTuning ${name} is gone, and its orphaned keys stay in place (${shown}); ${fix}`,
        },
      ];
    });
  }

  async #retire(key: string): Promise<Result> {
    const { context, roster, caches, name } = this.#options;
    const ours = caches.objectsOf(key).filter(({ annotations }) => annotations[generatorAnnotation] === name);
    const nowMs = context.clock.elapsedMs();
    const sinceMs = this.#unregisteredAtMs.get(key) ?? nowMs;
    this.#unregisteredAtMs.delete(key);
    if (ours.length === 0 || roster.mayBeOutside(key)) return {};
    this.#unregisteredAtMs.set(key, sinceMs);
    if (nowMs < sinceMs + retireAfterMs) return { requeueAfterMs: sinceMs + retireAfterMs - nowMs };
    for (const object of sortBy(ours, ({ kind }) => kind === 'ledger')) await this.#writer.delete(object);
    return {};
  }
}

/** No watch shows when somebody else's ConfigMap goes, so the pass has to be tried again. */
function failOn(problem: Problem | undefined): void {
  if (problem !== undefined) throw new Error(problem.message);
}
