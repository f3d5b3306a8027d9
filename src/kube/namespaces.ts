import { type Collection, objectSchema, parseReply, type Versioned } from './resource.js';

export interface Namespace extends Versioned {
  readonly terminating: boolean;
  readonly labels: Readonly<Record<string, string>>;
}

export const namespaces: Collection<Namespace> = {
  resource: {
    apiVersion: 'v1',
    plural: 'namespaces',
    decode(raw) {
      const { name, uid, resourceVersion, labels, deletionTimestamp } = parseReply(objectSchema, raw).metadata;
      return { namespace: '', name, uid, resourceVersion, labels, terminating: Boolean(deletionTimestamp) };
    },
  },
};
