import sortBy from 'lodash/sortBy.js';
import type { Roster } from '../../fleet/cluster.js';
import { type SourceObject, sourcesIn } from '../../fleet/sources.js';
import type { Informer } from '../../kube/informer.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import type { Cancel } from '../../runtime/clock.js';
import { MultiMap } from '../../runtime/multi-map.js';
import type { Envelope } from '../../source/source.js';
import type { Context } from '../context.js';
import { Parser } from './parser.js';
import { Reviewer } from './reviewer.js';
import { type Recipient, SourceSet } from './source-set.js';

export type Narrowed = Pick<Envelope, 'namespace' | 'name' | 'cluster'>;

const staleAfterMs = 30_000;

/** The cluster that an admin has narrowed it to. */
function narrowingOf(object: SourceObject | undefined): string | undefined {
  return object?.envelope.isGenerated ? undefined : object?.envelope.cluster;
}

/** Every source in the management cluster, from one watch. Only those of namespaces that we serve are parsed. */
export class Catalog {
  readonly #context: Context;
  readonly #roster: Roster;
  readonly #parser: Parser;
  readonly #reviewer: Reviewer;
  readonly #informer: Informer<SourceObject>;
  readonly #objects = new Map<string, Map<string, SourceObject>>();
  readonly #sets = new Map<string, SourceSet>();
  /** Each namespace's narrowed sources in order of name, once asked for. */
  readonly #narrowed = new Map<string, readonly Narrowed[]>();
  readonly #narrowingListeners = new MultiMap<string, () => void>();

  readonly #staleListeners: (() => void)[] = [];
  #cancelStale: Cancel | undefined;
  #isStale = false;

  constructor(context: Context, caches: InformerGroup, roster: Roster, namespace: string | undefined) {
    this.#context = context;
    this.#roster = roster;
    this.#parser = new Parser(context.clock);
    this.#reviewer = new Reviewer(context.clock, context.rush, context.logger);
    this.#informer = caches.add({
      collection: sourcesIn(namespace),
      onChange: (before, after) => (after === undefined ? before && this.delete(before) : this.set(after)),
    });
    caches.onHealth(() => this.#noteHealth());
    roster.onChange((changed, name) => this.#sets.get(changed)?.clusterChanged(name));
  }

  get isCurrent(): boolean {
    return this.#informer.health.phase === 'current';
  }

  /** The watch has been failing for longer than a server's restart explains, so edits are being missed. */
  get isStale(): boolean {
    return this.#isStale;
  }

  onStaleness(listener: () => void): void {
    this.#staleListeners.push(listener);
  }

  /** The namespace's sources, parsed from now on. `leave` undoes this. */
  sourcesOf(namespace: string): SourceSet {
    const known = this.#sets.get(namespace);
    if (known !== undefined) return known;
    const { logger, events } = this.#context;
    const isKnownCluster = (name: string): boolean => this.#roster.isKnown(namespace, name);
    const set = new SourceSet({
      logger,
      events,
      isKnownCluster,
      clusterNames: () => this.#roster.namesIn(namespace),
      parser: this.#parser,
      reviewer: this.#reviewer,
    });
    this.#sets.set(namespace, set);
    return set;
  }

  join(namespace: string, cluster: string, recipient: Recipient): void {
    const set = this.sourcesOf(namespace);
    const isFirst = !set.hasRecipients;
    set.join(cluster, recipient);
    if (isFirst) for (const object of this.#objects.get(namespace)?.values() ?? []) set.set(object);
  }

  leave(namespace: string, cluster: string): void {
    const set = this.#sets.get(namespace);
    set?.leave(cluster);
    if (set?.hasRecipients === false) this.#sets.delete(namespace);
  }

  /** The first few sources, by name, whose label names another cluster than this one. */
  narrowedAwayFrom(namespace: string, cluster: string, limit: number): Narrowed[] {
    const found: Narrowed[] = [];
    for (const source of this.#narrowedIn(namespace)) {
      if (source.cluster !== cluster && found.push(source) === limit) break;
    }
    return found;
  }

  /** Calls back when a source of the namespace is narrowed to any cluster, or stops being. Returns what ends that. */
  onNarrowing(namespace: string, listener: () => void): () => void {
    this.#narrowingListeners.add(namespace, listener);
    return () => this.#narrowingListeners.delete(namespace, listener);
  }

  set(object: SourceObject): void {
    const objects = this.#objects.get(object.namespace) ?? new Map<string, SourceObject>();
    const before = objects.get(object.name);
    this.#objects.set(object.namespace, objects.set(object.name, object));
    this.#sets.get(object.namespace)?.set(object);
    if (narrowingOf(before) !== narrowingOf(object)) this.#narrowingChanged(object.namespace);
  }

  delete({ namespace, name }: { readonly namespace: string; readonly name: string }): void {
    const objects = this.#objects.get(namespace);
    const before = objects?.get(name);
    objects?.delete(name);
    if (objects?.size === 0) this.#objects.delete(namespace);
    this.#sets.get(namespace)?.delete(name);
    if (narrowingOf(before) !== undefined) this.#narrowingChanged(namespace);
  }

  /** Resolves when no text is waiting to be parsed or reviewed. */
  async parsed(): Promise<void> {
    await this.#parser.idle();
    await this.#reviewer.finish();
  }

  close(): void {
    this.#parser.close();
    this.#reviewer.close();
    this.#cancelStale?.();
  }

  #noteHealth(): void {
    const setStale = (isStale: boolean): void => {
      if (isStale === this.#isStale) return;
      this.#isStale = isStale;
      for (const listener of this.#staleListeners) listener();
    };
    if (!this.isCurrent) {
      this.#cancelStale ??= this.#context.clock.after(staleAfterMs, () => setStale(true));
      return;
    }
    this.#cancelStale?.();
    this.#cancelStale = undefined;
    setStale(false);
  }

  #narrowedIn(namespace: string): readonly Narrowed[] {
    const known = this.#narrowed.get(namespace);
    if (known !== undefined) return known;
    const narrowed = [...(this.#objects.get(namespace)?.values() ?? [])].flatMap((object) => {
      const cluster = narrowingOf(object);
      return cluster === undefined ? [] : { namespace, name: object.name, cluster };
    });
    const sorted = sortBy(narrowed, 'name');
    if (sorted.length > 0) this.#narrowed.set(namespace, sorted);
    return sorted;
  }

  #narrowingChanged(namespace: string): void {
    this.#narrowed.delete(namespace);
    for (const listener of this.#narrowingListeners.get(namespace)) listener();
  }
}
