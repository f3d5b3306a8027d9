import isEqual from 'lodash/isEqual.js';
import { z } from 'zod';
import { isError } from '../api/problem.js';
import { problemSchema } from '../api/status.js';
import { isSameData, keepUnknownFields, parseStored, unknownFields } from '../api/stored.js';
import { isLabelValue } from '../api/syntax.js';
import { fleetLayer, type Layer } from '../tuned/layers/stack.js';
import { checkSysctls } from '../tuned/layers/sysctls.js';

/** Fields may be added within a version. */
export const ledgerVersion = 1;

/** The `uid` of a holding that was worked out from the sources, which do not show whether its content is on trial. */
export const unknownUid = '';

const contentSchema = z.object({
  sysctls: z.record(z.string(), z.string()),
  defaults: z.record(z.string(), z.string()).optional(),
  /** Absent for every pool. */
  nodePools: z.array(z.string().refine(isLabelValue)).readonly().optional(),
});

const trialSchema = z.object({
  /** Absent if the trial is a removal. */
  content: contentSchema.optional(),
  givenAt: z.iso.datetime(),
  /** The ids of the nodes that were healthy just before, and that it changes. */
  witnesses: z.string(),
  /** Likewise, those that were Ready and already Degraded. */
  degraded: z.string().optional(),
});

const holdingSchema = z.object({
  /** The FleetTuning's. Another of the same name takes over what this one left, a trial as a trial. */
  uid: z.string(),
  /** What a rollback returns to. */
  stable: contentSchema.optional(),
  /** What a rollout that has not finished has given it. */
  trial: trialSchema.optional(),
});

export const ledgerSchema = z.object({
  version: z.literal(ledgerVersion),
  cluster: z.string(),
  /** By the FleetTuning's name. */
  holdings: z.record(z.string().regex(/^[a-z0-9][-a-z0-9.]*$/), holdingSchema),
  /** Scopes that are gone, or have not come back after a restore, and whose keys the cluster keeps for now. */
  keptScopes: z.array(contentSchema).readonly().optional(),
  /** The ids of layers that were removed on purpose. A hosted layer that is neither held nor here is never taken away. */
  removed: z.array(z.string()).readonly().optional(),
  /** For the cluster's status. */
  problems: z.array(problemSchema).readonly(),
});

const storedHoldingsSchema = z.object({ holdings: z.record(z.string(), z.looseObject({})).default({}) });

/** What one FleetTuning sets in one cluster. */
export type LayerContent = Readonly<z.infer<typeof contentSchema>>;
export type Trial = Readonly<z.infer<typeof trialSchema>>;
export type Holding = Readonly<z.infer<typeof holdingSchema>>;
export type Holdings = Readonly<Record<string, Holding>>;
/** What the FleetTunings have given one cluster. Sources are generated from this alone, so it outlives them. */
export type Ledger = Readonly<z.infer<typeof ledgerSchema>>;

/** Returns the ledger, or why it cannot be read. */
export function parseLedger(text: string | undefined): Ledger | string {
  const ledger = parseStored(ledgerSchema, ledgerVersion, text);
  if (typeof ledger === 'string') return ledger;
  const contents = Object.values(ledger.holdings).flatMap(({ stable, trial }) => [stable, trial?.content]);
  return contents.map(faultIn).find(Boolean) ?? ledger;
}

/** Why its keys cannot stand in a profile, if that is so. */
export function faultIn(content: LayerContent | undefined): string | undefined {
  return [content?.sysctls, content?.defaults].flatMap((keys = {}) => checkSysctls(keys)).find(isError)?.message;
}

/** The text that replaces a readable ledger's, keeping its unknown fields. It is the same text if it means the same. */
export function formatLedger(ledger: Ledger, storedText = '{}'): string {
  const format = (value: unknown): string => `${JSON.stringify(value, undefined, 2)}\n`;
  if (format(ledger) === storedText) return storedText;
  const stored: unknown = JSON.parse(storedText);
  // A holding that sets nothing may still record something for a newer release.
  const emptied = Object.entries(storedHoldingsSchema.parse(stored).holdings)
    .filter(([, holding]) => unknownFields(holdingSchema, holding).some(({ path }) => path.length === 1))
    .map(([name, { uid }]) => [name, { uid }] as const);
  const holdings = { ...Object.fromEntries(emptied), ...ledger.holdings };
  const next = keepUnknownFields(ledgerSchema, stored, { ...ledger, holdings });
  return isSameData(next, stored) ? storedText : format(next);
}

export function inForce(holding: Holding | undefined): LayerContent | undefined {
  return holding?.trial === undefined ? holding?.stable : holding.trial.content;
}

/** `pick` chooses between a holding's contents. */
export function layersOf(holdings: Holdings, pick: (holding: Holding) => LayerContent | undefined = inForce): Layer[] {
  return Object.entries(holdings).flatMap(([name, holding]) => layerOf(name, pick(holding)));
}

export function layerOf(name: string, content: LayerContent | undefined): Layer[] {
  return content === undefined ? [] : [{ name: fleetLayer(name), ...content }];
}

export function isSameContent(a: LayerContent | undefined, b: LayerContent | undefined): boolean {
  const [one, other] = [a, b].map((content) => [content?.sysctls, content?.defaults, content?.nodePools?.toSorted()]);
  return isEqual(one, other);
}
