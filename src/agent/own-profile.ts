import { z } from 'zod';
import { type Condition, conditionSchema } from '../api/conditions.js';
import { type StringMap, tunedApiVersion } from '../api/tuned.js';
import { type Collection, metadataSchema, parseReply, type Versioned } from '../kube/resource.js';

interface ProfileStatus {
  readonly tunedProfile?: string;
  readonly observedGeneration?: number;
  readonly conditions?: readonly Condition[];
}

export interface OwnProfile extends Versioned {
  readonly generation: number;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly ownerUid: string | undefined;
  readonly selected: string | undefined;
  /** The Node Tuning Operator's copy of the profiles, which goes stale once we have taken over. */
  readonly hasTexts: boolean;
  readonly status: ProfileStatus;
}

const profileSchema = z.object({
  metadata: metadataSchema.extend({
    generation: z.number(),
    ownerReferences: z.array(z.object({ uid: z.string() })).optional(),
  }),
  spec: z.object({ config: z.object({ tunedProfile: z.string() }), profile: z.unknown().optional() }).optional(),
  status: z
    .object({
      tunedProfile: z.string().optional(),
      observedGeneration: z.number().optional(),
      conditions: z.array(conditionSchema).optional(),
    })
    .default({}),
});

/** The Profile of the agent's Node, as a collection of one. */
export function profileNamed(namespace: string, name: string): Collection<OwnProfile> {
  const decode = (raw: unknown): OwnProfile => {
    const { metadata, spec, status } = parseReply(profileSchema, raw);
    const ownerUid = metadata.ownerReferences?.[0]?.uid;
    return {
      ...metadata,
      ownerUid,
      selected: spec?.config.tunedProfile,
      hasTexts: spec?.profile !== undefined,
      status,
    };
  };
  return {
    resource: { apiVersion: tunedApiVersion, plural: 'profiles', decode },
    namespace,
    fieldSelector: `metadata.name=${name}`,
  };
}
