import { z } from 'zod';
import { type Collection, metadataSchema, parseReply, type Versioned } from './resource.js';

export interface Namespace extends Versioned {
  readonly terminating: boolean;
}

const schema = z.object({ metadata: metadataSchema });

export const namespaces: Collection<Namespace> = {
  resource: {
    apiVersion: 'v1',
    plural: 'namespaces',
    decode(raw) {
      const { name, uid, resourceVersion, deletionTimestamp } = parseReply(schema, raw).metadata;
      return { namespace: '', name, uid, resourceVersion, terminating: Boolean(deletionTimestamp) };
    },
  },
};
