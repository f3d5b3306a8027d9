import { z } from 'zod';
import { type Collection, metadataSchema, parseReply, type Versioned } from './resource.js';

const specSchema = z.looseObject({
  holderIdentity: z.string().nullish(),
  leaseDurationSeconds: z.number().nullish(),
  acquireTime: z.string().nullish(),
  renewTime: z.string().nullish(),
  leaseTransitions: z.number().nullish(),
});
const leaseSchema = z.object({ metadata: metadataSchema, spec: specSchema.default({}) });

export interface Lease extends Versioned, Pick<z.infer<typeof metadataSchema>, 'labels' | 'annotations'> {
  readonly spec: z.infer<typeof specSchema>;
}

export const leaseApiVersion = 'coordination.k8s.io/v1';

export function leasesIn(namespace: string): Collection<Lease> {
  const decode = (raw: unknown): Lease => {
    const { metadata, spec } = parseReply(leaseSchema, raw);
    return { ...metadata, spec };
  };
  return { resource: { apiVersion: leaseApiVersion, plural: 'leases', decode }, namespace };
}

/** For a process that is no candidate, and so has only its own wall clock to go by. */
export function isHeldAt({ spec }: Lease, now: Date): boolean {
  const endsAtMs = Date.parse(spec.renewTime ?? '') + (spec.leaseDurationSeconds ?? 0) * 1000;
  return Boolean(spec.holderIdentity) && now.getTime() < endsAtMs;
}
