import { formatDuration } from '../api/duration.js';
import { allPools, defaultTunedName, hostedPoolLabel, notes } from '../api/names.js';
import type { Problem, Severity } from '../api/problem.js';
import { isLayersTuned, layersTunedOf } from '../tuned/layers/tuned.js';
import { keyOfTuned } from './cluster-view.js';
import type { GuardFacts } from './facts.js';
import { type Change, type Plan, placeOfChange } from './model.js';

/** A change that may not be made now. With neither `retry` nor a time, only an event brings it back. */
export interface Hold {
  readonly change: Change;
  /** Why. Status leaves out a note, which tells of something that is as it should be, or is about to be. */
  readonly problem: Problem;
  readonly retry?: boolean;
  readonly requeueAfterMs?: number;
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
  newCluster,
  lostGeneratedSource,
  layersHandover,
  sourceNamespace,
  unwrittenSuccessor,
];

export const keptReason = 'TunedKept';
export const unconfirmedReason = 'PruneUnconfirmed';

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

/** After a restore or a GitOps bootstrap, a registration can arrive before its sources. */
function newCluster(change: Change, { adoption }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || !adoption?.inherited.has(change.present.uid)) return undefined;
  const message = `no source declares it, but it was there before the cluster was registered, so it is kept until ${adoption.until}; to keep it longer, add it to a source`;
  return { ...hold(change, 'warning', 'PruneWaiting', message), requeueAfterMs: adoption.leftMs };
}

function lostGeneratedSource(change: Change, { wantsLayers }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || !isLayersTuned(change.present)) return undefined;
  if (!wantsLayers(change.present.labels[hostedPoolLabel] ?? '')) return undefined;
  const message = 'its generated source is missing, and it is kept until "tunebridge run" has written that again';
  return { ...hold(change, 'warning', 'PruneWaiting', message), retry: true };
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

/** Sources also vanish when their namespace is deleted, so a delete waits until that has been ruled out. */
function sourceNamespace(change: Change, { confirmation }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete') return undefined;
  if (!confirmation.covers(change.present))
    return hold(change, 'note', unconfirmedReason, "the sources' namespace has not been checked yet");
  return confirmation.objection && { change, problem: confirmation.objection, retry: true };
}

/** A rename is a create and a delete. While the create fails, the old object is the last good version. */
function unwrittenSuccessor(change: Change, { hasSource, unmade }: GuardFacts): Hold | undefined {
  if (change.verb !== 'delete' || isLayersTuned(change.present)) return undefined;
  const noted = change.present.annotations[notes.source];
  // A source that was renamed leaves its old name in the note.
  const author = noted !== undefined && hasSource(noted) ? noted : undefined;
  const successor = unmade(keyOfTuned(change.name)).find(
    (other) => other.verb === 'create' && (author ?? other.source.name) === other.source.name,
  );
  const message = `it is kept until ${successor?.name}, which may replace it, can be created`;
  return successor && hold(change, 'warning', 'PruneWaiting', message);
}
