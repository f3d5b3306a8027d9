import type { Cluster, Roster } from '../fleet/cluster.js';
import { keyOf } from '../kube/resource.js';
import { MultiMap } from '../runtime/multi-map.js';
import type { StatusRecords } from './status/records.js';

/** Where a registration leads. */
interface Destination {
  /** From its kubeconfig, so every shard knows it at once. Different addresses may still be one cluster. */
  readonly address?: string;
  /** The target namespace's UID: as our own bridge read it, else as its shard published it. */
  readonly uid?: string;
}

/** Finds registrations, in any shard, that lead to the same cluster and target namespace. */
export class Peers {
  readonly #roster: Roster;
  readonly #records: StatusRecords | undefined;
  readonly #destinations = new Map<string, Destination>();
  /** Keys by address and by UID alike. */
  readonly #index = new MultiMap<string, string>();
  readonly #located = new WeakMap<Cluster, string>();
  readonly #listeners: ((key: string) => void)[] = [];

  /** Build it before the caches fill. */
  constructor(roster: Roster, records: StatusRecords | undefined) {
    this.#roster = roster;
    this.#records = records;
    roster.onChange((namespace, name) => this.#refresh(keyOf({ namespace, name })));
    records?.onChange((key) => this.#refresh(key));
  }

  /** Calls back with each cluster whose rivals may have changed. */
  onChange(listener: (key: string) => void): void {
    this.#listeners.push(listener);
  }

  locate(cluster: Cluster, uid: string | undefined): void {
    if (uid !== undefined) this.#located.set(cluster, uid);
    this.#refresh(keyOf(cluster));
  }

  uidOf(key: string): string | undefined {
    return this.#destinations.get(key)?.uid;
  }

  rivalsOf(key: string): Cluster[] {
    return [...this.#neighbours(key)]
      .filter((other) => !this.areApart(key, other))
      .toSorted()
      .flatMap((other) => this.#roster.registered(other) ?? []);
  }

  /** Whether there is proof that two registrations lead to different places. One that is gone leads nowhere. */
  areApart(key: string, other: string): boolean {
    const rival = this.#roster.registered(other);
    if (rival === undefined) return !this.isOutOfSight(other);
    // An unusable registration's settings may be defaults in place of what it meant.
    const target = this.#roster.registered(key)?.settings.targetNamespace;
    if (rival.endpoint !== undefined && rival.settings.targetNamespace !== target) return true;
    const [ours, theirs] = [this.uidOf(key), this.uidOf(other)];
    return ours !== undefined && theirs !== undefined && ours !== theirs;
  }

  /** Whether another controller may serve a registration that this one cannot follow. */
  isOutOfSight(key: string): boolean {
    return this.#roster.mayBeOutside(key);
  }

  #neighbours(key: string): Set<string> {
    const { address = '', uid = '' } = this.#destinations.get(key) ?? {};
    const keys = new Set([...this.#index.get(address), ...this.#index.get(uid)]);
    keys.delete(key);
    return keys;
  }

  #refresh(key: string): void {
    const cluster = this.#roster.registered(key);
    const before = this.#destinations.get(key);
    const after = cluster && {
      address: addressOf(cluster),
      uid: this.#located.get(cluster) ?? this.#records?.recall(cluster)?.target.uid,
    };
    if (before?.address === after?.address && before?.uid === after?.uid) return;

    const left = this.#neighbours(key);
    this.#index.move(key, before?.address, after?.address);
    this.#index.move(key, before?.uid, after?.uid);
    if (after === undefined) this.#destinations.delete(key);
    else this.#destinations.set(key, after);
    const affected = new Set([...left, ...this.#neighbours(key)]);
    if (affected.size > 0) affected.add(key);
    for (const other of affected) for (const listener of this.#listeners) listener(other);
  }
}

function addressOf({ endpoint, settings }: Cluster): string | undefined {
  return (
    endpoint && [endpoint.server.href, endpoint.serverName, endpoint.proxy?.host, settings.targetNamespace].join(' ')
  );
}
