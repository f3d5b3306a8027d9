import { z } from 'zod';
import { defaultTunedName, hostedPoolLabel } from '../api/names.js';
import type { Match, TunedSpec } from '../api/tuned.js';
import type { PresentTuned } from '../plan/model.js';

/** Anyone may have written a hosted object, and the CRD does not bound how deeply a `match` nests. */
const maxMatchDepth = 32;

function matchesSchema(depth: number): z.ZodType<readonly Match[]> {
  if (depth === 0) return z.array(z.never());
  const text = z.string().optional();
  return z.array(z.object({ label: text, value: text, type: text, match: matchesSchema(depth - 1).optional() }));
}

const specSchema = z.object({
  profile: z.array(z.object({ name: z.string().optional(), data: z.string().optional() })).optional(),
  recommend: z
    .array(
      z.object({
        profile: z.string().optional(),
        priority: z.number().optional(),
        match: matchesSchema(maxMatchDepth).optional(),
      }),
    )
    .optional(),
});

/** The profiles and rules of a hosted Tuned, or `undefined` if they have the wrong types. */
export function specOf({ spec }: Pick<PresentTuned, 'spec'>): TunedSpec | undefined {
  return specSchema.safeParse(spec ?? {}).data;
}

/** A node sees the Tuneds that are labelled with its pool, and `default`. */
export function reaches({ name, labels }: Pick<PresentTuned, 'name' | 'labels'>, pool: string): boolean {
  return name === defaultTunedName || labels[hostedPoolLabel] === pool;
}
