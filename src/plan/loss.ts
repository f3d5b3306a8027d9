import { z } from 'zod';
import { hostedPoolLabel, notes } from '../api/names.js';
import type { Recommendation } from '../api/tuned.js';
import { profilesSchema } from '../nodes/content.js';
import { hashIn, poolHash } from '../source/hosted-name.js';
import type { HostedTuned, Source } from '../source/source.js';
import { nearest } from '../text/nearest.js';
import type { Delete, PresentTuned, Update } from './model.js';

const specSchema = z.object({ profile: profilesSchema });
const settingLine = /^[ \t]*(?!(?:summary|description)\b)([^\s#;=[][^=\n]*)=/gm;

/** A hash of each key that a Tuned's profiles set. A cache can afford these, where it cannot the texts. */
export function settingKeysOf(spec: unknown): number[] {
  const texts = specSchema.safeParse(spec).data?.profile.map(({ data = '' }) => data) ?? [];
  const keys = texts.flatMap((text) => Array.from(text.matchAll(settingLine), ([, key = '']) => key.trim()));
  return Array.from(new Set(keys), (key) => Number.parseInt(poolHash(key), 16));
}

/** To drop a key or two is an edit. To drop most of them is a loss, even if the object stays. */
export function losesMost<Key>(keys: readonly Key[], isKept: (key: Key) => boolean): boolean {
  return keys.filter((key) => !isKept(key)).length > keys.length / 2;
}

/**
 * Whether a change takes a Tuned's tuning from its pool. It does not if the Tuned is only renamed: then another one has
 * its place in the order of the rules, and its keys. `sources` are those of the change's key.
 */
export function isLoss(change: Update | Delete, sources: readonly Source[]): boolean {
  const { labels, keys = [], outline } = change.present;
  const [pool, rules] = [labels[hostedPoolLabel], outline?.recommend ?? []];
  // A Tuned in no pool reaches no node.
  if (pool === undefined) return false;
  const takesItsPlace = ({ spec: { recommend = [] } }: HostedTuned): boolean =>
    rules.length === 0 ? recommend.length === 0 : recommend.some((rule) => rules.some((one) => hasSameRank(one, rule)));
  const heirs = change.verb === 'update' ? [change.tuned] : tunedsOfPool(pool, sources).filter(takesItsPlace);
  const kept = new Set(heirs.flatMap(({ spec }) => settingKeysOf(spec)));
  const losesRules = rules.length > 0 && !heirs.some(({ spec }) => spec.recommend?.length);
  return losesRules || losesMost(keys, (key) => kept.has(key));
}

/** The sources, now in another pool, that a stale Tuned may have gone with. */
export function movedTo(present: PresentTuned, sources: readonly Source[]): Source[] {
  const pool = present.labels[hostedPoolLabel];
  const isElsewhere = ({ reading, isGenerated }: Source): boolean =>
    !isGenerated && pool !== undefined && reading.pool !== undefined && reading.pool !== pool;
  const author = sources.find(({ name }) => name === present.annotations[notes.source]);
  if (author !== undefined) return [author].filter(isElsewhere);
  // With no note to go by, the names must show it. The text of a source that cannot be read may have any.
  const mayDeclare = ({ reading }: Source): boolean =>
    reading.state !== 'read' ||
    (reading.tuneds.some(({ manifest }) => `${manifest.name}-${hashIn(present.name)}` === present.name) &&
      nearest(reading.pool, [pool ?? '']) !== undefined);
  return sources.filter((source) => isElsewhere(source) && mayDeclare(source));
}

/** For people. `pools` are those that have nodes. */
export function noNodeIn(pool: string, pools: readonly string[]): string {
  const meant = nearest(pool, pools);
  return `no Node is in the pool "${pool}"${meant === undefined ? '' : ` (did you mean "${meant}"?)`}`;
}

/** Whether its name and its label are as a bridge gives them, ours or the Node Tuning Operator's. */
export function isFromBridge({ name, labels }: PresentTuned): boolean {
  return hostedPoolLabel in labels && hashIn(name) === poolHash(labels[hostedPoolLabel] ?? '');
}

function tunedsOfPool(pool: string, sources: readonly Source[]): HostedTuned[] {
  return sources.flatMap(({ reading }) => (reading.state === 'read' && reading.pool === pool ? reading.tuneds : []));
}

function hasSameRank(a: Recommendation, b: Recommendation): boolean {
  return a.priority === b.priority || a.profile === b.profile;
}
