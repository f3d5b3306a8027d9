import { notes } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import { type Cluster, keyInNote } from '../fleet/cluster.js';
import { keyOf } from '../kube/resource.js';
import type { Change } from '../plan/model.js';
import { printable } from '../runtime/errors.js';
import { placeOfChange } from './failures.js';
import type { Hold } from './hold.js';
import type { Peers } from './peers.js';

const maxNamed = 3;

export function clashProblems(cluster: Cluster, peers: Peers): Problem[] {
  const rivals = peers.rivalsOf(keyOf(cluster));
  if (rivals.length === 0) return [];
  const named = rivals.slice(0, maxNamed).map(keyOf).join(', ') + (rivals.length > maxNamed ? ' and others' : '');
  const cause = `it leads to the same cluster and target namespace as ${named}`;
  const message = `${cause}, so nothing is pruned there and neither's Tuneds are overwritten; unregister one, or give it another target namespace`;
  return [{ severity: 'error', reason: 'RegistrationClash', message }];
}

/** Holds back any change that another registration would undo, or that would undo one of its own. */
export function clashHold(cluster: Cluster, peers: Peers, change: Change): Hold | undefined {
  if (cluster.registration === undefined) return undefined;
  const key = keyOf(cluster);
  const note = change.verb === 'create' ? undefined : change.present.annotations[notes.registration];
  const author = note === undefined ? undefined : keyInNote(note);

  const rivals = peers.rivalsOf(key);
  if (rivals.length > 0) {
    // An observed cluster has another bridge, which would delete even what we only add.
    const isSafe = change.verb === 'create' || (change.verb === 'update' && author === key);
    return isSafe && rivals.every((rival) => rival.settings.mode === 'write') ? undefined : {};
  }
  // A rival in another shard can write here before it has published where it leads.
  if (author === undefined || author === key || peers.areApart(key, author)) return undefined;
  const message = peers.isOutOfSight(author)
    ? `${change.name} is left alone, because a registration outside this controller's namespaces wrote it; unregister one of the two, and if the other is gone, remove the Tuned's annotation ${notes.registration}`
    : `${change.name} is left alone, because another registration wrote it and may still lead here; unregister one of the two`;
  // The hosted cluster's owner can rewrite the note. In the message, each rewrite would be a new Event.
  const detail = `written by ${printable(author)}`;
  return {
    retry: true,
    problem: { ...placeOfChange(change), severity: 'error', reason: 'RegistrationClash', message, detail },
  };
}
