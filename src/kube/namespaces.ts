import { z } from 'zod';
import { type Collection, metadataSchema, parseReply, type Versioned } from './resource.js';

export interface Namespace extends Versioned {
  readonly terminating: boolean;
  readonly labels: Readonly<Record<string, string>>;
}

const schema = z.object({ metadata: metadataSchema });

export const namespaces: Collection<Namespace> = {
  resource: {
    apiVersion: 'v1',
    plural: 'namespaces',
    decode(raw) {
      const { name, uid, resourceVersion, labels, deletionTimestamp } = parseReply(schema, raw).metadata;
      return { namespace: '', name, uid, resourceVersion, labels, terminating: Boolean(deletionTimestamp) };
    },
  },
};
