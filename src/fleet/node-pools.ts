import { z } from 'zod';
import { type Collection, metadataSchema, parseReply, type Versioned, versionOf } from '../kube/resource.js';
import { apiVersion } from './hypershift.js';
import type { ObjectName } from './registration.js';

export interface NodePoolObject extends Versioned {
  readonly clusterName: string;
}

const nodePoolSchema = z.object({ metadata: metadataSchema, spec: z.object({ clusterName: z.string() }) });

/** They lie beside their HostedCluster, and not in its control plane's namespace. */
export const nodePools: Collection<NodePoolObject> = {
  resource: {
    apiVersion,
    plural: 'nodepools',
    decode(raw) {
      const { metadata, spec } = parseReply(nodePoolSchema, raw);
      // HyperShift is about to delete its ConfigMaps, and they must not come back.
      return metadata.deletionTimestamp ? undefined : { ...versionOf(metadata), clusterName: spec.clusterName };
    },
  },
};

export function hostedClusterOf({ namespace, clusterName }: NodePoolObject): ObjectName {
  return { namespace, name: clusterName };
}
