import { EventEmitter } from 'node:events';
import isEqual from 'lodash/isEqual.js';
import uniqBy from 'lodash/uniqBy.js';
import { z } from 'zod';
import type { Content } from '../api/content.js';
import { digestOf } from '../api/content.js';
import { allPools, defaultTunedName, hostedPoolLabel } from '../api/names.js';
import { type StringMap, type TunedSpec, tunedApiVersion } from '../api/tuned.js';
import { specOf } from '../explain/hosted.js';
import type { KubeClient } from '../kube/client.js';
import type { Informer } from '../kube/informer.js';
import { InformerGroup } from '../kube/informer-group.js';
import { type Collection, metadataSchema, parseReply, type Versioned } from '../kube/resource.js';
import { poolOf } from '../nodes/records.js';
import { agentTuneds } from '../tuned/layers/node.js';
import type { AgentContext } from './context.js';
import { nodeNamed, type OwnNode } from './own-node.js';

export interface WatchedTuned extends Versioned, Content {
  readonly generation: number;
  readonly labels: StringMap;
  /** Absent if its fields have the wrong types. */
  readonly spec: TunedSpec | undefined;
}

/** The node and all its Tuneds, as they are now. */
export interface AgentInputs {
  readonly node: OwnNode;
  readonly pool: string;
  readonly tuneds: readonly WatchedTuned[];
}

interface NodeWatcherOptions extends Pick<AgentContext, 'clock' | 'logger'> {
  readonly client: KubeClient;
  readonly nodeName: string;
  readonly namespace: string;
  readonly nodePoolLabel: string;
}

interface PoolWatch {
  readonly pool: string;
  readonly informers: readonly Informer<WatchedTuned>[];
  readonly stop: AbortController;
}

interface WatcherEvents {
  /** `inputs` may ask for other tuning. */
  inputs: [];
  /** Any change to the Node. */
  node: [];
}

/** Watches the agent's Node, and the Tuneds of whichever pool that Node is in. */
export class NodeWatcher extends EventEmitter<WatcherEvents> {
  readonly node: Informer<OwnNode>;
  readonly #options: NodeWatcherOptions;
  readonly #caches: InformerGroup;
  #watch: PoolWatch | undefined;

  constructor(options: NodeWatcherOptions) {
    super();
    const { client, clock, logger, nodeName } = options;
    this.#options = options;
    this.#caches = new InformerGroup(client, clock, logger);
    this.node = this.#caches.add({
      collection: nodeNamed(nodeName),
      onChange: (before, after) => {
        if (after !== undefined) this.#follow(poolOf(after, options.nodePoolLabel));
        if (before?.uid !== after?.uid || !isEqual(before?.labels, after?.labels)) this.emit('inputs');
        this.emit('node');
      },
    });
    this.#caches.on('health', () => {
      if (this.node.health.phase === 'current' && this.node.store.get(nodeName) === undefined) {
        logger.warn(`there is no Node "${nodeName}" yet; if that lasts, check --node-name`);
      }
      this.emit('inputs');
    });
  }

  /** `undefined` unless every cache is current and the Node exists. An empty cache is not an empty pool. */
  get inputs(): AgentInputs | undefined {
    const node = this.node.store.get(this.#options.nodeName);
    if (node === undefined || this.#watch === undefined) return undefined;
    const { pool, informers } = this.#watch;
    if ([this.node, ...informers].some(({ health }) => health.phase !== 'current')) return undefined;
    const seen = informers.flatMap(({ store }) => [...store.values()]);
    return { node, pool, tuneds: agentTuneds(uniqBy(seen, 'name'), pool) };
  }

  start(signal: AbortSignal): void {
    this.#caches.start(signal);
    signal.addEventListener('abort', () => this.#watch?.stop.abort());
  }

  #follow(pool: string): void {
    if (pool === this.#watch?.pool) return;
    const { client, clock, logger, namespace } = this.#options;
    this.#watch?.stop.abort();
    const caches = new InformerGroup(client, clock, logger);
    const informers = [
      // One watch keeps their events in order. With two, the layers could seem gone while they move between the pools.
      { labelSelector: `${hostedPoolLabel} in (${pool},${allPools})` },
      { fieldSelector: `metadata.name=${defaultTunedName}` },
    ].map((selector) =>
      caches.add({ collection: { resource, namespace, ...selector }, onChange: () => this.emit('inputs') }),
    );
    this.#watch = { pool, informers, stop: new AbortController() };
    caches.on('health', () => this.emit('inputs'));
    caches.start(this.#watch.stop.signal);
    logger.info({ pool, namespace }, "watching the pool's Tuneds");
  }
}

const tunedSchema = z.object({
  metadata: metadataSchema.extend({ generation: z.number() }),
  spec: z.unknown().optional(),
});

const resource: Collection<WatchedTuned>['resource'] = {
  apiVersion: tunedApiVersion,
  plural: 'tuneds',
  decode(raw) {
    const { metadata, spec } = parseReply(tunedSchema, raw);
    return { ...metadata, digest: digestOf(spec), spec: specOf({ spec }) };
  },
};
