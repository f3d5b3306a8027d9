import { z } from 'zod';
import { metadataSchema, parseReply } from '../kube/resource.js';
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
  registrantOf,
} from './registration.js';

interface CapiCluster extends Registrant {
  readonly apiVersion: string;
  readonly isHyperShift: boolean;
}

/** A server may serve either or both. The first that has the cluster is used. */
const apiVersions = ['cluster.x-k8s.io/v1beta2', 'cluster.x-k8s.io/v1beta1'];
const nameLabel = 'cluster.x-k8s.io/cluster-name';
const secretSuffix = '-kubeconfig';

const clusterSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ controlPlaneRef: z.object({ kind: z.string().optional() }).nullish() }).nullish(),
});

/** A Cluster API `Cluster` is a cluster. Those of HyperShift are left to its own discovery, when that is on. */
export function discoverClusterApi(
  { caches, namespace, onChange }: DiscovererOptions,
  skipHyperShift: boolean,
): Discoverer {
  const stores = apiVersions.map((apiVersion) => {
    const decode = (raw: unknown): CapiCluster | undefined => {
      const { metadata, spec } = parseReply(clusterSchema, raw);
      const isHyperShift = spec?.controlPlaneRef?.kind === 'HostedControlPlane';
      return isHyperShift && skipHyperShift ? undefined : { ...registrantOf(metadata), apiVersion, isHyperShift };
    };
    const collection = { resource: { apiVersion, plural: 'clusters', decode }, namespace };
    return caches.add({ collection, optional: true, onChange: byName(onChange) }).store;
  });
  const secrets = caches.add({
    collection: {
      resource: { apiVersion: 'v1', plural: 'secrets', decode: decodeKubeconfig },
      namespace,
      labelSelector: nameLabel,
    },
    onChange: byName((changed, name) => onChange(changed, name.slice(0, -secretSuffix.length))),
  }).store;

  return {
    find(key) {
      const object = stores.map((store) => store.get(key)).find(Boolean);
      if (object === undefined) return undefined;
      const secret = secrets.get(key + secretSuffix);
      const why = `there is no Secret ${object.name}${secretSuffix} with the label ${nameLabel}; wait for the control plane, or label it`;
      const kubeconfig: KubeconfigLookup = secret
        ? lookUp(secret, keysFor(object, ['value']))
        : { state: 'missing', why };
      const { apiVersion, labels, isHyperShift } = object;
      return { apiVersion, kind: 'Cluster', object, labels, kubeconfig, hasOtherBridge: isHyperShift };
    },
  };
}

/** The label is also on a cluster's CA keys and bootstrap data, which must not be held. */
function decodeKubeconfig(raw: unknown): KubeconfigSecret | undefined {
  const secret = decodeSecret(raw);
  return secret.name === `${secret.labels[nameLabel]}${secretSuffix}` ? secret : undefined;
}
