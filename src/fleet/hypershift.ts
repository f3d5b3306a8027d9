import { z } from 'zod';
import type { KubeClient } from '../kube/client.js';
import { type Collection, keyOf, metadataSchema, parseReply } from '../kube/resource.js';
import type { Store } from '../kube/store.js';
import type { Clock } from '../runtime/clock.js';
import { MultiMap } from '../runtime/multi-map.js';
import { NamedSecrets } from './named-secrets.js';
import {
  byName,
  type Discoverer,
  type DiscovererOptions,
  decodeSecret,
  type KubeconfigLookup,
  type KubeconfigSecret,
  keysFor,
  lookUp,
  type Registrant,
  type Registration,
  registrantOf,
} from './registration.js';

interface ControlPlane extends Registrant {
  /** The `namespace/name` of its HostedCluster. */
  readonly hostedCluster?: string;
  readonly runsNodeTuning: boolean;
  readonly kubeConfig?: { readonly name: string; readonly key: string };
}

export interface HyperShiftOptions extends DiscovererOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  /** HostedClusters lie in other namespaces, so they are watched only when their labels matter. */
  readonly needsLabels: boolean;
  /** A namespace has gained or lost a control plane. */
  readonly onNamespace: (namespace: string) => void;
}

export const apiVersion = 'hypershift.openshift.io/v1beta1';
const serviceNetworkSecret = 'service-network-admin-kubeconfig';

const controlPlaneSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ capabilities: z.object({ disabled: z.array(z.string()).nullish() }).nullish() }).nullish(),
  status: z
    .object({ kubeConfig: z.object({ name: z.string(), key: z.string() }).optional().catch(undefined) })
    .nullish(),
});
const hostedClusterSchema = z.object({ metadata: metadataSchema });

export const hostedClusters: Collection<Registrant> = {
  resource: {
    apiVersion,
    plural: 'hostedclusters',
    metadataOnly: true,
    decode: (raw) => registrantOf(parseReply(hostedClusterSchema, raw).metadata),
  },
};

/** The namespace that HyperShift makes for a HostedCluster's control plane. */
export function controlPlaneNamespaceOf({ namespace, name }: Pick<Registrant, 'namespace' | 'name'>): string {
  return `${namespace}-${name.replaceAll('.', '-')}`;
}

/** A `HostedControlPlane` is a cluster. */
export class HyperShift implements Discoverer {
  readonly fallbacks: NamedSecrets;
  readonly #options: HyperShiftOptions;
  readonly #controlPlanes: Store<ControlPlane>;
  readonly #secrets: Store<KubeconfigSecret>;
  readonly #hostedClusters: Store<Registrant> | undefined;
  readonly #namesByNamespace = new MultiMap<string, string>();
  /** Control planes' keys, by their HostedCluster's. */
  readonly #byHostedCluster = new MultiMap<string, string>();
  /** HostedClusters, by the namespace that HyperShift makes for each. */
  readonly #byConvention = new Map<string, Registrant>();
  #secretsAreListed = false;

  constructor(options: HyperShiftOptions) {
    const { caches, namespace, needsLabels } = options;
    this.#options = options;
    this.fallbacks = new NamedSecrets({ ...options, onChange: (key) => this.#changed(key) });
    this.#controlPlanes = caches.add({
      collection: { resource: { apiVersion, plural: 'hostedcontrolplanes', decode: decodeControlPlane }, namespace },
      optional: true,
      onChange: (before, after) => this.#controlPlaneChanged(before, after),
    }).store;
    const secrets = caches.add({
      collection: {
        resource: { apiVersion: 'v1', plural: 'secrets', decode: decodeSecret },
        namespace,
        fieldSelector: `metadata.name=${serviceNetworkSecret}`,
      },
      onChange: byName((changed) => this.#changedIn(changed)),
    });
    this.#secrets = secrets.store;
    caches.onHealth(() => {
      if (this.#secretsAreListed || secrets.health.phase !== 'current') return;
      this.#secretsAreListed = true;
      for (const object of this.#controlPlanes.values()) options.onChange(object.namespace, object.name);
    });
    if (!needsLabels) return;
    this.#hostedClusters = caches.add({
      collection: hostedClusters,
      optional: true,
      onChange: (before, after) => this.#hostedClusterChanged(after ?? before, after),
    }).store;
  }

  hasControlPlaneIn(namespace: string): boolean {
    return this.#namesByNamespace.get(namespace).size > 0;
  }

  find(key: string): Registration | undefined {
    const object = this.#controlPlanes.get(key);
    const kubeconfig = this.#kubeconfigOf(key, object);
    if (object === undefined) return undefined;
    const hostedCluster =
      this.#hostedClusters?.get(object.hostedCluster ?? '') ?? this.#byConvention.get(object.namespace);
    return {
      apiVersion,
      kind: 'HostedControlPlane',
      object,
      labels: { ...object.labels, ...hostedCluster?.labels },
      kubeconfig,
      hostedCluster: object.hostedCluster,
      rehost: { from: 'kube-apiserver', to: `kube-apiserver.${object.namespace}.svc` },
      hasOtherBridge: object.runsNodeTuning,
    };
  }

  #kubeconfigOf(key: string, object: ControlPlane | undefined): KubeconfigLookup {
    // Before that list every Secret seems absent, and the whole fleet would fetch its fallback.
    if (!this.#secretsAreListed) return { state: 'pending' };
    const preferred = object && this.#secrets.get(`${object.namespace}/${serviceNetworkSecret}`);
    const named = preferred === undefined ? object?.kubeConfig : undefined;
    const fallback = this.fallbacks.want(key, named && `${object?.namespace}/${named.name}`);
    if (object !== undefined && preferred !== undefined) return lookUp(preferred, keysFor(object, ['kubeconfig']));
    if (object === undefined || named === undefined) {
      const why = `there is no Secret ${serviceNetworkSecret}, and status.kubeConfig names no other; wait for the control plane`;
      return { state: 'missing', why };
    }
    if (fallback === undefined) return { state: 'pending' };
    if (typeof fallback === 'object') return lookUp(fallback, keysFor(object, [named.key]));
    return {
      state: 'missing',
      why: `the Secret ${named.name}, which status.kubeConfig names, cannot be read: ${fallback}`,
    };
  }

  #controlPlaneChanged(before: ControlPlane | undefined, after: ControlPlane | undefined): void {
    const object = after ?? before;
    if (object === undefined) return;
    this.#namesByNamespace.move(object.name, before?.namespace, after?.namespace);
    this.#byHostedCluster.move(keyOf(object), before?.hostedCluster, after?.hostedCluster);
    this.#options.onChange(object.namespace, object.name);
    if (before === undefined || after === undefined) this.#options.onNamespace(object.namespace);
  }

  #hostedClusterChanged(object: Registrant | undefined, after: Registrant | undefined): void {
    if (object === undefined) return;
    const namespace = controlPlaneNamespaceOf(object);
    if (after === undefined) this.#byConvention.delete(namespace);
    else this.#byConvention.set(namespace, after);
    this.#changedIn(namespace);
    for (const key of this.#byHostedCluster.get(keyOf(object))) this.#changed(key);
  }

  #changedIn(namespace: string): void {
    for (const name of this.#namesByNamespace.get(namespace)) this.#options.onChange(namespace, name);
  }

  #changed(key: string): void {
    const object = this.#controlPlanes.get(key);
    if (object !== undefined) this.#options.onChange(object.namespace, object.name);
  }
}

function decodeControlPlane(raw: unknown): ControlPlane {
  const { metadata, spec, status } = parseReply(controlPlaneSchema, raw);
  return {
    ...registrantOf(metadata),
    hostedCluster: metadata.annotations['hypershift.openshift.io/cluster'],
    runsNodeTuning: !spec?.capabilities?.disabled?.includes('NodeTuning'),
    kubeConfig: status?.kubeConfig,
  };
}
