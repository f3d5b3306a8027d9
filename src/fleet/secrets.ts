import pickBy from 'lodash/pickBy.js';
import { kubeconfigLabel } from '../api/names.js';
import {
  byName,
  type Discoverer,
  type DiscovererOptions,
  decodeSecret,
  type KubeconfigSecret,
  keysFor,
  lookUp,
} from './registration.js';

/** As Gardener, Cluster API and k0smotron, Kamaji, and vCluster write them. */
const usualKeys = ['kubeconfig', 'value', 'admin.conf', 'config'];

/** A labelled Secret is a cluster. */
export function discoverSecrets({ caches, namespace, onChange }: DiscovererOptions): Discoverer {
  const decode = (raw: unknown): KubeconfigSecret => {
    const secret = decodeSecret(raw);
    const keys = keysFor(secret, usualKeys);
    return { ...secret, data: pickBy(secret.data, (_, key) => keys.includes(key)) };
  };
  const { store } = caches.add({
    collection: {
      resource: { apiVersion: 'v1', plural: 'secrets', decode },
      namespace,
      labelSelector: `${kubeconfigLabel}=true`,
    },
    onChange: byName(onChange),
  });
  return {
    find(key) {
      const object = store.get(key);
      if (object === undefined) return undefined;
      const kubeconfig = lookUp(object, keysFor(object, usualKeys));
      return { apiVersion: 'v1', kind: 'Secret', object, labels: object.labels, kubeconfig, hasOtherBridge: false };
    },
  };
}
