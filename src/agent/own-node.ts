import { z } from 'zod';
import type { StringMap } from '../api/tuned.js';
import { type Collection, metadataSchema, parseReply, type Versioned } from '../kube/resource.js';

export interface OwnNode extends Versioned {
  readonly labels: StringMap;
  readonly annotations: StringMap;
}

const nodeSchema = z.object({ metadata: metadataSchema });

/** The agent's Node, as a collection of one. Its status, which is most of it, is never fetched by the watch. */
export function nodeNamed(name: string): Collection<OwnNode> {
  const decode = (raw: unknown): OwnNode => parseReply(nodeSchema, raw).metadata;
  return {
    resource: { apiVersion: 'v1', plural: 'nodes', metadataOnly: true, decode },
    fieldSelector: `metadata.name=${name}`,
  };
}
