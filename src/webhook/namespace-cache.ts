import { clusterLabel, generatedLabel, ledgerKey, statusLabel } from '../api/names.js';
import type { InformerGroup } from '../kube/informer-group.js';
import { type Collection, configMapSchema, parseReply, type Versioned } from '../kube/resource.js';
import { type ClusterInputs, inputsOf } from '../mutator/boot-tuning/pool-inputs.js';
import { MultiMap } from '../runtime/multi-map.js';
import type { Siblings } from './siblings.js';

/** A ConfigMap that the controller keeps for one registered cluster. */
interface Trace extends Versioned {
  readonly cluster: string;
  /** A ledger's text, unread. */
  readonly ledger?: string;
}

function ledgersIn(namespace: string | undefined): Collection<Trace> {
  const decode = (raw: unknown): Trace => {
    const { metadata, data } = parseReply(configMapSchema, raw);
    return { ...metadata, cluster: metadata.annotations[clusterLabel] ?? '', ledger: data[ledgerKey] ?? '' };
  };
  const resource = { apiVersion: 'v1', plural: 'configmaps', decode };
  return { resource, namespace, labelSelector: `${generatedLabel}=ledger` };
}

function statusesIn(namespace: string | undefined): Collection<Trace> {
  const decode = (raw: unknown): Trace => {
    const { metadata } = parseReply(configMapSchema, raw);
    return { ...metadata, cluster: metadata.name.replace(/^tunebridge-status-/, '') };
  };
  const resource = { apiVersion: 'v1', plural: 'configmaps', metadataOnly: true, decode };
  return { resource, namespace, labelSelector: `${statusLabel}=true` };
}

/**
 * What each namespace holds for its pools, as watches last told of it. The webhook may not read the Secrets that
 * register clusters, so it knows a cluster by what the controller keeps for it.
 */
export class NamespaceCache {
  readonly #siblings: Siblings;
  readonly #watched: string | undefined;
  readonly #traces = new MultiMap<string, Trace>();
  readonly #isCurrent: () => boolean;

  constructor(caches: InformerGroup, siblings: Siblings, watched: string | undefined) {
    this.#siblings = siblings;
    this.#watched = watched;
    const onChange = (before: Trace | undefined, after: Trace | undefined): void => {
      if (before !== undefined) this.#traces.delete(before.namespace, before);
      if (after !== undefined) this.#traces.add(after.namespace, after);
    };
    const informers = [ledgersIn(watched), statusesIn(watched)].map((collection) =>
      caches.add({ collection, onChange }),
    );
    this.#isCurrent = () => informers.every(({ health }) => health.phase === 'current');
  }

  /** Returns the inputs of each cluster that the pool may belong to, or why they are not known. */
  inputsFor(namespace: string, pool: string): ClusterInputs[] | string {
    if (this.#watched !== undefined && this.#watched !== namespace)
      return `the webhook reads only the namespace ${this.#watched}; start it without --namespace`;
    const sources = this.#siblings.in(namespace);
    if (sources === undefined || !this.#isCurrent())
      return "the webhook's cache of ConfigMaps is not current; if this lasts, see its log";
    const traces = [...this.#traces.get(namespace)];
    const generated = sources.filter(({ isGenerated }) => isGenerated);
    const names = new Set([...traces, ...generated].flatMap(({ cluster }) => cluster ?? []));
    // Gardener names a cluster like its namespace.
    return (names.size === 0 ? [namespace] : [...names].toSorted()).map((name) => {
      const ledger = traces.find((trace) => trace.cluster === name && trace.ledger !== undefined)?.ledger;
      return inputsOf(name, pool, sources, ledger);
    });
  }
}
