import differenceBy from 'lodash/differenceBy.js';
import intersectionBy from 'lodash/intersectionBy.js';
import { formatDuration } from '../api/duration.js';
import { allPools, defaultTunedName, hostedPoolLabel, notes } from '../api/names.js';
import type { Problem, Severity } from '../api/problem.js';
import { approvalHint, type HeldLoss, pruneHeldReason } from '../api/prune.js';
import { type LayeredKey, layerIdOf } from '../tuned/layers/stack.js';
import { isLayersTuned, layeredKeysOf, layersTunedOf } from '../tuned/layers/tuned.js';
import { keyOfTuned } from './cluster-view.js';
import type { Answers, GuardFacts } from './facts.js';
import { isFromBridge, isLoss, movedTo, noNodeIn } from './loss.js';
import { type Change, type Delete, keyOfSource, type Plan, placeOfChange, type Update } from './model.js';

/** A change that may not be made now. With neither `retry` nor a time, only an event brings it back. */
export interface Hold {
  readonly change: Change;
  /** Why. Status leaves out a note, which tells of something that is as it should be, or is about to be. */
  readonly problem: Problem;
  readonly retry?: boolean;
  readonly requeueAfterMs?: number;
  /** What the guard must know before it can say more. */
  readonly question?: keyof Answers;
  /** Present if an admin may approve the change. It goes into the prune record. */
  readonly loss?: readonly [id: string, loss: HeldLoss];
}

export interface Guarded {
  readonly allowed: readonly Change[];
  readonly holds: readonly Hold[];
}

type Guard = (change: Change, facts: GuardFacts, plan: Plan) => Hold | undefined;

/** Every reason to leave a hosted Tuned as it is. Each guard sees every change, and the first that holds one says why. */
const guards: readonly Guard[] = [
  defaultTuned,
  otherOwner,
  prunePolicy,
  claimedBySource,
  pruneDelay,
  clashingRegistration,
  otherAuthor,
  earlierRegistration,
  newCluster,
  wantedLayers,
  unknownLayers,
  layersHandover,
  moveToNowhere,
  sourceNamespace,
  unwrittenSuccessor,
  pruneLimit,
  savedCopy,
];

export const keptReason = 'TunedKept';

export function guard(plan: Plan, facts: GuardFacts): Guarded {
  const allowed: Change[] = [];
  const holds: Hold[] = [];
  for (const change of plan.changes) {
    const found = guards.reduce<Hold | undefined>((first, next) => first ?? next(change, facts, plan), undefined);
    if (found === undefined) allowed.push(change);
    else holds.push(found);
  }
  return { allowed, holds };
}

function hold(change: Change, severity: Severity, reason: string, message: string, detail?: string): Hold {
  return { change, problem: { ...placeOfChange(change), severity, reason, message, ...(detail && { detail }) } };
}

function ask(change: Change, question: keyof Answers): Hold {
  return { ...hold(change, 'note', 'PruneUnconfirmed', `the pass has yet to find out: ${question}`), question };
}

/** Every id of a Tuned's losses starts with this. */
export function lossIdOf({ name, present }: Update | Delete): string {
  return `tuned/${name}/${present.uid}`;
}

/** Holds a change until its cause has gone, or an admin has approved it. One approval answers every doubt about intent. */
function unlessApproved(
  change: Update | Delete,
  facts: GuardFacts,
  cause: HeldLoss['cause'],
  why: string,
): Hold | undefined {
  const id = lossIdOf(change) + (cause === 'copy' ? '/copy' : '');
  if (facts.held(id)?.approved) return undefined;
  const message = `${change.name} stays as it is, because ${why}; ${approvalHint(facts.cluster)}`;
  return { ...hold(change, 'error', pruneHeldReason, message), loss: [id, { cause, what: `Tuned ${change.name}` }] };
}

function defaultTuned(change: Change): Hold | undefined {
  return change.name === defaultTunedName ? hold(change, 'note', 'DefaultTuned', "it is the cluster's own") : undefined;
}

/** Labels and annotations that deployment tools leave, by the start of their key. */
const ownerMarks: readonly (readonly [prefix: string, owner: string])[] = [
  ['argocd.argoproj.io/', 'Argo CD'],
  ['kustomize.toolkit.fluxcd.io/', 'Flux'],
  ['helm.toolkit.fluxcd.io/', 'Flux'],
  ['meta.helm.sh/', 'Helm'],
  ['helm.sh/', 'Helm'],
  ['app.kubernetes.io/managed-by', 'the tool in its managed-by label'],
  // The label by which Argo CD tracks objects, unless it is told to use an annotation.
  ['app.kubernetes.io/instance', 'Argo CD, or whoever set its instance label'],
];

/** A Tuned with the pool label is a bridge's, whatever else it carries. */
function otherOwner(change: Change): Hold | undefined {
  if (change.verb !== 'delete' || hostedPoolLabel in change.present.labels) return undefined;
  const { labels, annotations, ownerReferences } = change.present;
  const keys = [...Object.keys(labels), ...Object.keys(annotations)];
  const owner = ownerReferences?.length
    ? 'the object in its ownerReferences'
    : ownerMarks.find(([prefix]) => keys.some((key) => key.startsWith(prefix)))?.[1];
  if (owner === undefined) return undefined;
  const message = `no source declares it, but it is kept for ${owner}; move it into a source, or remove it there`;
  return hold(change, 'warning', 'ForeignTuned', message);
}

function prunePolicy(change: Change, { prune }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || prune === 'all') return undefined;
  if (prune === 'managed' && hostedPoolLabel in change.present.labels) return undefined;
  const keeps = `the prune policy "${prune}" keeps it`;
  return isLayersTuned(change.present)
    ? hold(change, 'warning', 'LayersUndelivered', `its layers were removed, but ${keeps}; delete it by hand`)
    : hold(change, 'note', 'PrunePolicy', keeps);
}

/** Not knowing what a source says, or where it is meant to go, is no reason to delete or replace what it made. */
function claimedBySource(change: Change, _facts: GuardFacts, { claims }: Plan): Hold | undefined {
  const source = claims.get(change.name);
  if (source === undefined) return undefined;
  if (change.verb === 'update') {
    const message = `${change.name} is left as it is, because it may belong to ${source.name}; make that source readable`;
    return hold(change, 'error', keptReason, message);
  }
  const until = source.reading.state === 'read' ? 'names a known cluster' : 'can be read';
  return hold(change, 'warning', keptReason, `it is kept until the source ${source.name} ${until}`);
}

/** Layers do not wait: they are never briefly absent, and to remove them may be a rollback. */
function pruneDelay(change: Change, { pruneDelayMs, ageMs }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || isLayersTuned(change.present)) return undefined;
  const leftMs = pruneDelayMs - ageMs(change);
  if (leftMs <= 0) return undefined;
  const message = `no source declares it, and it is deleted once that has been so for ${formatDuration(pruneDelayMs)}`;
  return { ...hold(change, 'warning', 'PruneWaiting', message), requeueAfterMs: leftMs };
}

/** Neither of two registrations may undo the other's work. The cluster's own problem names them. */
function clashingRegistration(change: Change, { clash }: GuardFacts): Hold | undefined {
  if (clash.modes.length === 0) return undefined;
  const isOwn = change.verb === 'create' || (change.verb === 'update' && clash.isOurs(change.present));
  // An observed cluster has another bridge, which would delete even what we only add.
  if (isOwn && !clash.modes.includes('observe')) return undefined;
  return hold(change, 'note', 'RegistrationClash', 'another registration leads to the same place');
}

/** A registration in another shard can write here before it has published where it leads. */
function otherAuthor(change: Change, { clash }: GuardFacts): Hold | undefined {
  const author = change.verb === 'create' ? undefined : clash.otherAuthorOf(change.present);
  if (author === undefined) return undefined;
  const message = author.isOutOfSight
    ? `${change.name} is left alone, because a registration outside this controller's namespaces wrote it; unregister one of the two, and if the other is gone, remove the Tuned's annotation ${notes.registration}`
    : `${change.name} is left alone, because another registration wrote it and may still lead here; unregister one of the two`;
  // The hosted cluster's owner can rewrite the note. In the message, each rewrite would be a new Event.
  return { ...hold(change, 'error', 'RegistrationClash', message, `written by ${author.name}`), retry: true };
}

/** A management cluster that is rebuilt gets its objects back in any order, and at any pace. */
function earlierRegistration(change: Change, facts: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || !facts.isInherited(change.present)) return undefined;
  // Otherwise a rename during a rebuild would leave both Tuneds.
  if (!isLoss(change, facts.sources(keyOfTuned(change.name)))) return undefined;
  return unlessApproved(
    change,
    facts,
    'restore',
    'it was there before the cluster was registered again, and its source has not come back',
  );
}

/** After a restore or a GitOps bootstrap, a registration can arrive before its sources. */
function newCluster(change: Change, { adoption, held }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || !adoption?.inherited.has(change.present.uid)) return undefined;
  if (held(lossIdOf(change))?.approved) return undefined;
  const message = `no source declares it, but it was there before the cluster was registered, so it is kept until ${adoption.until}; to keep it longer, add it to a source`;
  return { ...hold(change, 'warning', 'PruneWaiting', message), requeueAfterMs: adoption.leftMs };
}

/** The keys, each with its layer, that a change takes from a generated Tuned. */
function droppedKeys(change: Update | Delete): LayeredKey[] {
  const { layered = [] } = change.present;
  const kept = change.verb === 'delete' || layered.length === 0 ? [] : layeredKeysOf(change.tuned.spec);
  return differenceBy(layered, kept, ({ key, layer }) => `${layer} ${key}`);
}

/** A generated source may have been edited or deleted, or may lag behind its ledger. It is about to be written again. */
function wantedLayers(change: Change, { layers }: GuardFacts): Hold | undefined {
  if (change.verb === 'create' || !isLayersTuned(change.present)) return undefined;
  const dropped = droppedKeys(change);
  if (change.verb === 'update' && dropped.length === 0) return undefined;
  const wanted = layers().keysFor(change.present.labels[hostedPoolLabel] ?? '');
  if (change.verb === 'update') {
    if (wanted && intersectionBy(dropped, wanted, ({ key, layer }) => `${layer} ${key}`).length === 0) return undefined;
    return {
      ...hold(change, 'note', 'LayersWanted', 'its generated source lacks keys that are called for'),
      retry: true,
    };
  }
  const message = 'its generated source is missing, and it is kept until "tunebridge run" has written that again';
  return wanted?.length === 0 ? undefined : { ...hold(change, 'warning', 'PruneWaiting', message), retry: true };
}

/** A layer leaves only when the ledger says that it was removed. The generator takes up one that nobody knows. */
function unknownLayers(change: Change, facts: GuardFacts): Hold | undefined {
  if (change.verb === 'create') return undefined;
  const pool = change.present.labels[hostedPoolLabel] ?? '';
  if (droppedKeys(change).every(({ layer }) => facts.layers().knows(layerIdOf(layer, pool)))) return undefined;
  const held = unlessApproved(
    change,
    facts,
    'restore',
    'it has keys of a scope or a FleetTuning that has not come back',
  );
  return held && { ...held, retry: true };
}

/**
 * A pool that moves between its own generated Tuned and `ALL`'s keeps the one until the other is written. If that fails,
 * the other's pool says why. A create waits for nothing, so no two changes wait for each other.
 */
function layersHandover(change: Change, { generatedSources, unmade }: GuardFacts): Hold | undefined {
  if (change.verb === 'create' || !isLayersTuned(change.present)) return undefined;
  const isOfAll = change.name === layersTunedOf(allPools);
  if (!isOfAll && change.verb === 'update') return undefined;
  const heir = generatedSources().find(({ reading: { pool, state } }) => {
    if (pool === undefined || (pool === allPools) === isOfAll) return false;
    const verb = unmade(keyOfTuned(layersTunedOf(pool))).find(({ name }) => name === layersTunedOf(pool))?.verb;
    // A pool that has its own Tuned already takes nothing from ALL's.
    return state === 'unread' || verb === 'create' || (verb === 'update' && !isOfAll);
  });
  return heir && { ...hold(change, 'note', 'LayersHandover', `it waits for the Tuned of ${heir.name}`), retry: true };
}

/** A slip in a pool's name looks like a move. It is one only if the new pool has a node, or the old one has none. */
function moveToNowhere(change: Change, facts: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || isLayersTuned(change.present)) return undefined;
  const moved = movedTo(change.present, facts.sources());
  const { pools } = facts.answers;
  if (moved[0] === undefined) return undefined;
  if (pools === undefined) return ask(change, 'pools');
  const from = change.present.labels[hostedPoolLabel] ?? '';
  const isUnseen = typeof pools === 'string';
  const source = moved.find(({ reading: { pool = '' } }) => isUnseen || (pools.has(from) && !pools.has(pool)));
  if (source === undefined) return undefined;
  const to = source.reading.pool ?? '';
  const doubt = isUnseen ? `the Nodes cannot be seen (${pools})` : noNodeIn(to, [...pools]);
  const held = unlessApproved(change, facts, 'move', `this source has left the pool "${from}", and ${doubt}`);
  return held && { ...held, problem: { ...held.problem, source: keyOfSource(source) }, retry: isUnseen };
}

/** Sources also vanish when their namespace is deleted, so a delete waits until that has been ruled out. */
function sourceNamespace(change: Change, { answers: { confirmation } }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete') return undefined;
  if (!confirmation?.covers(change.present)) return ask(change, 'confirmation');
  return confirmation.objection && { change, problem: confirmation.objection, retry: true };
}

/** A rename is a create and a delete. While the create fails, the old object is the last good version. */
function unwrittenSuccessor(change: Change, { sources, unmade }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || isLayersTuned(change.present)) return undefined;
  const noted = change.present.annotations[notes.source];
  // A source that was renamed leaves its old name in the note.
  const author = sources().some(({ name }) => name === noted) ? noted : undefined;
  const successor = unmade(keyOfTuned(change.name)).find(
    (other) => other.verb === 'create' && (author ?? other.source.name) === other.source.name,
  );
  const message = `it is kept until ${successor?.name}, which may replace it, can be created`;
  return successor && hold(change, 'warning', 'PruneWaiting', message);
}

/** One slip must not untune a fleet. The generator counts the losses of layers, since only it can tell one from a rollback. */
function pruneLimit(change: Change, facts: GuardFacts): Hold | undefined {
  if (change.verb === 'create' || isLayersTuned(change.present) || facts.isRepair(change)) return undefined;
  const stored = facts.held(lossIdOf(change));
  if (stored?.approved || !isLoss(change, facts.sources(keyOfTuned(change.name)))) return undefined;
  // To move away from a pool with no node, as when a slip is mended, takes nothing from any.
  const { pools } = facts.answers;
  const isEmpty = typeof pools === 'object' && !pools.has(change.present.labels[hostedPoolLabel] ?? '');
  if (isEmpty && movedTo(change.present, facts.sources()).length > 0) return undefined;
  // What has been held stays so when the window has passed, or a slip would only untune the fleet more slowly.
  const allowance = stored?.cause === 'limit' && facts.limit ? 'denied' : facts.answers.allowance;
  if (allowance === undefined) return ask(change, 'allowance');
  if (allowance === 'granted') return undefined;
  if (allowance === 'denied')
    return unlessApproved(change, facts, 'limit', `the pool would lose its tuning, and ${facts.limit}`);
  return { change, problem: { ...placeOfChange(change), ...uncounted(change.name, allowance.failure) }, retry: true };
}

/** With no `failure`, it only waits for other clusters' claims to settle. */
export function uncounted(what: string, failure: string | undefined): Problem {
  const message = `the cluster keeps ${what} until its loss can be counted against the prune limit`;
  return { severity: failure ? 'error' : 'note', reason: 'PruneBlocked', message, detail: failure };
}

/** What we delete or replace, and did not write, can be had back. */
function savedCopy(change: Change, facts: GuardFacts): Hold | undefined {
  if (change.verb === 'create' || (isFromBridge(change.present) && notes.source in change.present.annotations))
    return undefined;
  if (facts.answers.copyOf === undefined) return ask(change, 'copyOf');
  const copy = facts.answers.copyOf(change.present);
  if (copy === undefined) return { ...hold(change, 'note', 'PruneUnconfirmed', 'it has yet to be saved'), retry: true };
  // An earlier version of what a source declares is not worth holding an edit for.
  if (copy === true || (change.verb === 'update' && isFromBridge(change.present))) return undefined;
  const held = unlessApproved(change, facts, 'copy', 'tunebridge did not write it, and cannot save a copy');
  return held && { ...held, problem: { ...held.problem, detail: copy }, retry: true };
}
