import { z } from 'zod';
import { digestOf } from '../api/content.js';
import { reportAnnotation } from '../api/names.js';
import { type NodeReport, parseReport } from '../api/profile.js';
import { type StringMap, tunedApiVersion } from '../api/tuned.js';
import { specOf } from '../explain/hosted.js';
import { metadataSchema, parseReply, type Resource, type Versioned, versionOf } from '../kube/resource.js';
import { outlineOf, type SeenTuned } from '../nodes/content.js';
import { type NodeRecord, nodeSchema, type ProfileRecord, profileSchema } from '../nodes/records.js';
import { profilesOf, type TunedProfileFile } from '../tuned/selection/pool.js';

export interface GateTuned extends Versioned, SeenTuned {
  readonly labels: StringMap;
  readonly files: readonly TunedProfileFile[];
}

export interface GateNode extends Versioned {
  readonly record: NodeRecord;
}

export interface GateProfile extends Versioned {
  readonly record: ProfileRecord;
  readonly report?: NodeReport;
}

/** All that decides whether one node is tuned. What is absent is known not to exist. */
export interface NodeObjects {
  readonly node?: GateNode;
  readonly profile?: GateProfile;
  /** Of every pool. */
  readonly tuneds: readonly GateTuned[];
}

const withSpecSchema = z.object({
  metadata: metadataSchema.extend({ generation: z.number().optional() }),
  spec: z.unknown().optional(),
});

export const nodes: Resource<GateNode> = {
  apiVersion: 'v1',
  plural: 'nodes',
  decode: (raw) => ({ ...versionOf(parseReply(withSpecSchema, raw).metadata), record: parseReply(nodeSchema, raw) }),
};

export const profiles: Resource<GateProfile> = {
  apiVersion: tunedApiVersion,
  plural: 'profiles',
  decode(raw) {
    const { metadata } = parseReply(withSpecSchema, raw);
    const report = parseReport(metadata.annotations[reportAnnotation]);
    return { ...versionOf(metadata), record: parseReply(profileSchema, raw), report };
  },
};

export const tuneds: Resource<GateTuned> = {
  apiVersion: tunedApiVersion,
  plural: 'tuneds',
  decode(raw) {
    const { metadata, spec } = parseReply(withSpecSchema, raw);
    const { name } = metadata;
    const files = profilesOf({ name, hostedName: name, spec: specOf({ spec }) ?? {} });
    return { ...metadata, digest: digestOf(spec), outline: outlineOf(spec), files };
  },
};
