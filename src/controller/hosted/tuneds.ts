import { z } from 'zod';
import { digestOf } from '../../api/content.js';
import { tunedApiVersion } from '../../api/tuned.js';
import type { Capacity } from '../../kube/client.js';
import { type Collection, metadataSchema, resourceOf } from '../../kube/resource.js';
import { outlineOf, profilesSchema } from '../../nodes/content.js';
import { settingKeysOf } from '../../plan/loss.js';
import type { PresentTuned } from '../../plan/model.js';
import { isLayersTuned, layeredKeysOf } from '../../tuned/layers/tuned.js';

/** The names reach logs and terminals, and the server that sends them is not trusted. */
const objectName = z.string().regex(/^[a-z0-9][-a-z0-9.]{0,252}$/);

const tunedSchema = z.object({
  metadata: metadataSchema.extend({
    name: objectName,
    generation: z.number().optional(),
    finalizers: z.array(z.string()).optional(),
    ownerReferences: z.array(z.looseObject({ kind: z.string(), name: z.string() })).optional(),
  }),
  spec: z.unknown().optional(),
});

const profileSpec = z.object({ profile: profilesSchema });

/** The spec is kept only when asked for. Planning needs its digest alone. */
export function tunedsIn(namespace: string, keepSpec = false): Collection<PresentTuned> {
  const resource = resourceOf(tunedApiVersion, 'tuneds', tunedSchema, ({ metadata, spec }): PresentTuned => {
    const { creationTimestamp, deletionTimestamp, ...kept } = metadata;
    const terminating = Boolean(deletionTimestamp);
    const profiles = profileSpec.safeParse(spec).data ?? {};
    return {
      ...kept,
      terminating,
      createdAtMs: Date.parse(creationTimestamp ?? ''),
      digest: digestOf(spec),
      outline: outlineOf(spec),
      keys: settingKeysOf(profiles),
      layered: isLayersTuned(kept) ? layeredKeysOf(profiles) : undefined,
      spec: keepSpec ? spec : undefined,
    };
  });
  return { resource, namespace };
}

/** About 10,000 ordinary Tuneds for one cluster. */
export const tunedCapacity: Capacity<PresentTuned> = {
  maxBytes: 16 * 2 ** 20,
  bytesOf: (tuned) => 1024 + JSON.stringify({ ...tuned, spec: undefined }).length,
};
