import { createHash } from 'node:crypto';
import sumBy from 'lodash/sumBy.js';
import { z } from 'zod';
import { type Content, contentHashOf, depsOf } from '../api/content.js';
import type { Match, Recommendation } from '../api/tuned.js';
import { type Rule, rulesOf } from '../profile/pool.js';

/** As much of a Tuned's spec as it takes to judge nodes. */
export interface Outline {
  readonly recommend: readonly Recommendation[];
  /** A fingerprint of each profile's name and text. */
  readonly texts: readonly string[];
}

/** A Tuned in the hosted cluster. */
export interface SeenTuned extends Content {
  readonly generation?: number;
  /** Absent if its spec has the wrong types. */
  readonly outline?: Outline;
}

/** The Tuneds that a pool's nodes see, in each form in which an agent may report them. */
export interface PoolContent {
  readonly hash: string;
  readonly deps: string;
  readonly texts: readonly string[];
  /** In the order in which they are tried. Absent if they cannot be read, or are too many to try on every node. */
  readonly rules: readonly Rule[] | undefined;
}

/** Whether a pool's hosted Tuneds are known to be what its sources declare. */
export type Delivery = 'delivered' | 'pending' | 'unreadable';

/** Anyone may have written a hosted object, and the CRD bounds neither how deeply a `match` nests nor how many there are. */
const maxMatchDepth = 32;
const maxConditions = 1000;

function matchesSchema(depth: number): z.ZodType<readonly Match[]> {
  if (depth === 0) return z.array(z.never());
  const text = z.string().optional();
  return z.array(z.object({ label: text, value: text, type: text, match: matchesSchema(depth - 1).optional() }));
}

export const recommendSchema = z.array(
  z.object({
    profile: z.string().optional(),
    priority: z.number().optional(),
    match: matchesSchema(maxMatchDepth).optional(),
  }),
);

export const profilesSchema = z.array(z.object({ name: z.string().optional(), data: z.string().optional() }));

/** The `spec.profile` of a Tuned or a Profile, as fingerprints. */
export const textsSchema = profilesSchema
  .default([])
  .transform((profiles) =>
    profiles.map(({ name, data }) => createHash('sha256').update(`${name}\n${data}`).digest().toString('base64', 0, 9)),
  );

const outlineSchema = z
  .object({ recommend: recommendSchema.default([]), profile: textsSchema })
  .transform(({ recommend, profile }): Outline => ({ recommend, texts: profile }));

export function outlineOf(spec: unknown): Outline | undefined {
  return outlineSchema.safeParse(spec ?? {}).data;
}

/** Takes the pool's Tuneds, and `default` where it exists. */
export function contentOf(tuneds: readonly SeenTuned[]): PoolContent {
  const canSelect = sumBy(tuneds, ({ outline }) => (outline ? sizeOf(outline.recommend) : Infinity)) <= maxConditions;
  return {
    hash: contentHashOf(tuneds),
    deps: depsOf(tuneds.map(({ name, generation = 0 }) => ({ name, generation }))),
    texts: tuneds.flatMap(({ outline }) => outline?.texts ?? []),
    rules: canSelect
      ? rulesOf(
          tuneds.map(({ name, outline }) => ({ name, hostedName: name, spec: { recommend: outline?.recommend } })),
        )
      : undefined,
  };
}

function sizeOf(items: readonly { readonly match?: readonly Match[] }[]): number {
  return items.reduce((size, { match = [] }) => size + 1 + sizeOf(match), 0);
}
