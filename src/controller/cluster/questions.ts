import { defaultNodePoolLabel } from '../../api/names.js';
import type { Problem } from '../../api/problem.js';
import type { Cluster } from '../../fleet/cluster.js';
import { list } from '../../kube/client.js';
import { asApiError } from '../../kube/errors.js';
import { namespaces, objectSchema, resourceOf } from '../../kube/resource.js';
import { poolOf } from '../../nodes/records.js';
import type { Answers, Confirmation } from '../../plan/facts.js';
import type { Hold } from '../../plan/hold.js';
import type { PresentTuned } from '../../plan/model.js';
import type { ControllerContext } from '../context.js';
import type { HostedCluster } from '../hosted/cluster.js';
import { TunedCopies } from '../prune/copies.js';
import type { Caches } from './caches.js';

interface QuestionsOptions {
  readonly cluster: Cluster;
  readonly context: ControllerContext;
  readonly caches: Caches;
  readonly hosted: HostedCluster;
}

/** In the order of the guards, so that no place under the limit is taken for a change that is held anyway. */
const questions = ['pools', 'confirmation', 'allowance', 'copyOf'] as const;
/** About 100,000 Nodes. */
const nodeCapacity = { maxBytes: 16 * 2 ** 20, bytesOf: (pool: string): number => 100 + pool.length };

/** Finds out, for one cluster, what the guards need to know from a server. */
export class Questions {
  readonly #options: QuestionsOptions;
  readonly #copies: TunedCopies;

  constructor(options: QuestionsOptions) {
    this.#options = options;
    this.#copies = new TunedCopies(options.cluster, options.context, options.hosted);
  }

  /** Answers the first question of the holds that is not `known`, if there is one. */
  async answer(holds: readonly Hold[], known: Partial<Answers>): Promise<Partial<Answers> | undefined> {
    const { cluster, caches } = this.#options;
    const question = questions.find((one) => !(one in known) && holds.some((hold) => hold.question === one));
    const about = new Set<PresentTuned>();
    for (const { change, question: its } of holds)
      if (its === question && change.verb !== 'create') about.add(change.present);
    switch (question) {
      case undefined:
        return undefined;
      case 'pools':
        return { pools: await this.#populatedPools() };
      case 'confirmation':
        return { confirmation: { covers: (tuned) => about.has(tuned), ...(await this.#confirm()) } };
      case 'allowance':
        return { allowance: await caches.limiter.admit(cluster) };
      case 'copyOf': {
        const copies = await this.#copies.save([...about]);
        return { copyOf: (tuned) => copies.get(tuned) };
      }
    }
  }

  async #populatedPools(): Promise<Answers['pools']> {
    const { cluster, hosted } = this.#options;
    const label = cluster.settings.nodePoolLabel ?? defaultNodePoolLabel;
    if (hosted.nodes?.seesNodes) return new Set(hosted.nodes.nodes().map((node) => poolOf(node, label)));
    const resource = {
      ...resourceOf('v1', 'nodes', objectSchema, (node) => poolOf(node.metadata, label)),
      metadataOnly: true,
    };
    try {
      return new Set((await list(hosted.client, { resource }, { capacity: nodeCapacity })).items);
    } catch (error) {
      return asApiError(error).kind;
    }
  }

  async #confirm(): Promise<Omit<Confirmation, 'covers'>> {
    const { cluster, context, caches } = this.#options;
    const namespace = `the namespace "${cluster.namespace}"`;
    const blocked = (severity: Problem['severity'], cause: string, detail?: string): { objection: Problem } => ({
      objection: { severity, reason: 'PruneBlocked', message: `stale Tuneds are kept, because ${cause}`, detail },
    });
    try {
      const found = await context.management.get(namespaces, cluster.namespace);
      if (found?.terminating) return blocked('warning', `${namespace} is being deleted`);
      if (!caches.sources.isCurrent) return blocked('warning', 'the sources cannot be watched just now');
      return { sinceMs: cluster.registration === undefined ? found?.createdAtMs : undefined };
    } catch (thrown) {
      const { kind, message } = asApiError(thrown);
      // Whoever runs `diff` may lack a permission that the controller has.
      if (kind === 'forbidden' && context.command === 'diff') return {};
      if (kind === 'not-found') return blocked('error', `${namespace} does not exist; check its name`);
      const fix = kind === 'forbidden' ? '; grant "get" on it' : '';
      return blocked('error', `${namespace} cannot be read${fix}`, message);
    }
  }
}
