import { z } from 'zod';
import { type Collection, metadataSchema, parseReply, type Versioned } from '../kube/resource.js';
import { apiVersion } from './hypershift.js';

export interface NodePool extends Versioned {
  readonly clusterName: string;
}

const nodePoolSchema = z.object({ metadata: metadataSchema, spec: z.object({ clusterName: z.string() }) });

/** They lie beside their HostedCluster, and not in its control plane's namespace. */
export const nodePools: Collection<NodePool> = {
  resource: {
    apiVersion,
    plural: 'nodepools',
    decode(raw) {
      const { metadata, spec } = parseReply(nodePoolSchema, raw);
      const { namespace, name, uid, resourceVersion, deletionTimestamp } = metadata;
      // HyperShift is about to delete its ConfigMaps, and they must not come back.
      return deletionTimestamp ? undefined : { namespace, name, uid, resourceVersion, clusterName: spec.clusterName };
    },
  },
};

export function hostedClusterOf({ namespace, clusterName }: NodePool): Pick<Versioned, 'namespace' | 'name'> {
  return { namespace, name: clusterName };
}
