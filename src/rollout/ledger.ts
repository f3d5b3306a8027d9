import compact from 'lodash/compact.js';
import isEqual from 'lodash/isEqual.js';
import partition from 'lodash/partition.js';
import sortBy from 'lodash/sortBy.js';
import uniqBy from 'lodash/uniqBy.js';
import * as z from 'zod';
import { fleetTunedSchema } from '../api/fleet-tuned.js';
import { lineageSchema } from '../api/fleet-tuning.js';
import { isError } from '../api/problem.js';
import { problemSchema } from '../api/status.js';
import { isSameData, keepUnknownFields, parseStored, unknownFields } from '../api/stored.js';
import { isLabelValue } from '../api/syntax.js';
import { Interner, perObject } from '../text/interner.js';
import { fleetLayer, type Layer, type SourceContent, sysctlsOf, withTakeovers } from '../tuned/layers/stack.js';
import { checkSysctls, type Sysctls } from '../tuned/layers/sysctls.js';
import { checkTuneds, digestOfTuned, sharedTuned } from '../tuned/layers/whole.js';

/**
 * @reference layers The ledger
 * A [ledger](formats.md#a-ledger) that is edited or deleted is made again from each FleetTuning's last good revision,
 * and a rollout under way gives the cluster its change again. Orphans are read back from the generated sources. In a
 * rollout that takes over orphans, unproven keys can be mistaken for those, and so outlast a rollback. An unreadable
 * ledger (`InvalidLedger`) freezes the cluster's layers until you delete it.
 *
 * `removed` has the last 200 layers. Each of `holdings` has:
 *
 * | Field | Meaning |
 * |---|---|
 * | `uid` | The FleetTuning's UID |
 * | `isRestored` | The ledger is from an earlier registration, and the FleetTuning has not been seen since |
 * | `stable` | The `sysctls`, `defaults`, `tuneds` and `nodePools` that a rollback returns to, their `edits`, and the orphans that it `replaces` |
 * | `trial` | What an unfinished rollout has given: `content` (absent for a removal), `givenAt`, the nodes that were then healthy (`witnesses`) or `degraded`, and what each ran `before` |
 */

/** Fields may be added within a version. */
export const ledgerVersion = 1;

/** The `uid` of a holding that was worked out from the sources, which do not show whether its content is on trial. */
export const unknownUid = '';
/** The `uid` of a holding that was read back from the hosted cluster. */
export const inheritedUid = 'inherited';

const contentSchema = z.object({
  sysctls: z.record(z.string(), z.string()),
  defaults: z.record(z.string(), z.string()).optional(),
  tuneds: z.array(fleetTunedSchema).readonly().optional(),
  /** Absent for every pool. */
  nodePools: z.array(z.string().refine(isLabelValue)).readonly().optional(),
  ...lineageSchema.shape,
});

const trialSchema = z.object({
  /** Absent if the trial is a removal. */
  content: contentSchema.optional(),
  givenAt: z.iso.datetime(),
  /** The ids of the nodes that were healthy just before, and that it changes. */
  witnesses: z.string(),
  /** Likewise, those that were Ready and already Degraded. */
  degraded: z.string().optional(),
  /** For a change of whole Tuneds: what the nodes of its pools took from the layer before, and what reboot they awaited. */
  before: z
    .array(z.object({ ids: z.string(), runs: z.string().optional(), awaits: z.string().optional() }))
    .readonly()
    .optional(),
  /** The rollout's. A node that has undone one attempt does not take it again. */
  attempt: z.string().optional(),
  /** How long a node may be cut off before it undoes the trial. Absent if it never does. */
  revertAfterMs: z.number().optional(),
});

const holdingSchema = z.object({
  /** The FleetTuning's. Another of the same name takes over what this one left, a trial as a trial. */
  uid: z.string(),
  /** The ledger was restored, and this FleetTuning has not been seen since. */
  isRestored: z.boolean().optional(),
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

/** Most of a fleet's ledgers have the same few sets of keys, and to check one costs more than to parse it. */
const sharedKeys = new Interner<Sysctls>();
const errorInKeys = perObject((keys: Sysctls) => checkSysctls(keys).find(isError));

/** Returns the ledger, or why it cannot be read. */
export function parseLedger(text: string | undefined): Ledger | string {
  const ledger = parseStored(ledgerSchema, ledgerVersion, text);
  if (typeof ledger === 'string') return ledger;
  const contents = Object.values(ledger.holdings).flatMap(({ stable, trial }) => [stable, trial?.content]);
  const shared = (keys: Sysctls): Sysctls => sharedKeys.get(JSON.stringify(keys), () => keys);
  for (const content of compact(contents)) {
    content.sysctls = shared(content.sysctls);
    content.defaults &&= shared(content.defaults);
    content.tuneds &&= content.tuneds.map(sharedTuned);
  }
  return contents.map(faultIn).find(Boolean) ?? ledger;
}

/** Why it cannot stand in a source, if that is so. */
export function faultIn(content: LayerContent | undefined): string | undefined {
  const ofKeys = compact([content?.sysctls, content?.defaults]).flatMap((keys) => errorInKeys(keys) ?? []);
  return [...ofKeys, ...checkTuneds(content?.tuneds)].find(isError)?.message;
}

/** The text that replaces a readable ledger's, keeping its unknown fields. It is the same text if it means the same. */
export function formatLedger(ledger: Ledger, storedText = '{}'): string {
  const format = (value: unknown): string => `${JSON.stringify(value, undefined, 2)}\n`;
  const whole = format(ledger);
  if (whole === storedText || storedText === '{}') return whole;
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

/** A FleetTuning's layer, with the id of its holding. */
export interface HeldLayer extends Layer, Pick<LayerContent, 'edits' | 'replaces'> {
  readonly id?: string;
}

/** Tells a FleetTuning from a later one of its name. */
export function holdingIdOf(name: string, uid: string): string {
  return `${name}/${uid}`;
}

/** `pick` chooses between a holding's contents. */
export function layersOf(
  holdings: Holdings,
  pick: (holding: Holding) => LayerContent | undefined = inForce,
): HeldLayer[] {
  const layers = Object.entries(holdings).flatMap(([name, holding]) =>
    layerOf(name, pick(holding)).map((layer) => ({ ...layer, id: holdingIdOf(name, holding.uid) })),
  );
  return withTakeovers(layers);
}

/** Of one layer's keys and Tuneds, each of which may be there several times. */
export function layerContentOf({ keys, tuneds }: SourceContent): LayerContent {
  const [defaults, others] = partition(keys, 'isDefault');
  const whole = tuneds.map(({ tuned }) => tuned);
  return {
    sysctls: sysctlsOf(others),
    defaults: defaults.length > 0 ? sysctlsOf(defaults) : undefined,
    tuneds: whole.length > 0 ? sortBy(uniqBy(whole, 'name'), 'name') : undefined,
  };
}

export function layerOf(name: string, content: LayerContent | undefined): HeldLayer[] {
  return content === undefined ? [] : [{ name: fleetLayer(name), ...content }];
}

/** Whether they give a cluster the same, whoever edited them. */
export function isSameContent(a: LayerContent | undefined, b: LayerContent | undefined): boolean {
  return hasSameKeys(a, b) && isEqual(a?.replaces, b?.replaces);
}

/** Whether they have the same keys and Tuneds, for the same pools. */
export function hasSameKeys(a: LayerContent | undefined, b: LayerContent | undefined): boolean {
  const [one, other] = [a, b].map((content) => [
    content?.sysctls,
    content?.defaults,
    content?.nodePools?.toSorted(),
    content?.tuneds?.map((tuned) => [tuned.name, digestOfTuned(tuned)]),
  ]);
  return isEqual(one, other);
}
