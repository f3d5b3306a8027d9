import { EventEmitter } from 'node:events';
import { statementsOfSource } from '../../explain/changes.js';
import type { Cluster, Fleet } from '../../fleet/cluster.js';
import type { ScopeObject } from '../../fleet/layer-objects.js';
import { type SourceObject, sourcesIn } from '../../fleet/sources.js';
import type { Informer } from '../../kube/informer.js';
import type { InformerGroup } from '../../kube/informer-group.js';
import type { Cancel } from '../../runtime/clock.js';
import { type Envelope, sourceOf } from '../../source/source.js';
import type { TuningReading } from '../../source/tuning.js';
import type { ControllerContext } from '../context.js';
import { EditLog, type Seen, seenScope } from './edits.js';
import { NamespaceSources, type SourceSubscriber } from './namespace.js';
import { SourceParser } from './parser.js';
import { Reviewer } from './reviewer.js';

interface SourceEvents {
  staleness: [];
  /** A source has come, changed or gone since the first list. */
  edit: [source: Envelope];
  /** There has been an edit where no cluster has subscribed. It is told only if a listener asks for that. */
  untold: [namespace: string, tell: () => void];
}

const staleAfterMs = 30_000;

/** Every source in the management cluster, from one watch. Only those of namespaces that we serve are parsed. */
export class SourceCache extends EventEmitter<SourceEvents> {
  readonly edits: EditLog;
  readonly #context: ControllerContext;
  readonly #fleet: Fleet;
  readonly #parser: SourceParser;
  readonly #reviewer: Reviewer;
  readonly #informer: Informer<SourceObject>;
  /** By namespace, then by name. */
  readonly #objects = new Map<string, Map<string, SourceObject>>();
  readonly #served = new Map<string, NamespaceSources>();
  #cancelStale: Cancel | undefined;
  #isStale = false;

  constructor(context: ControllerContext, informers: InformerGroup, fleet: Fleet, namespace: string | undefined) {
    super();
    this.#context = context;
    this.#fleet = fleet;
    this.#parser = new SourceParser(context.clock);
    this.#reviewer = new Reviewer(context.clock, context.background, context.logger);
    this.edits = new EditLog(context, () => this.#parser.idle());
    this.#informer = informers.add({
      collection: sourcesIn(namespace),
      onChange: (before, after) => this.#changed(before, after),
    });
    informers.on('health', () => this.#noteHealth());
    fleet.on('change', (changed, name) => this.#served.get(changed)?.clusterChanged(name));
  }

  get isCurrent(): boolean {
    return this.#informer.health.phase === 'current';
  }

  /** The watch has been failing for longer than a server's restart explains, so edits are being missed. */
  get isStale(): boolean {
    return this.#isStale;
  }

  set(object: SourceObject): void {
    const objects = this.#objects.get(object.namespace) ?? new Map<string, SourceObject>();
    this.#objects.set(object.namespace, objects.set(object.name, object));
    this.#served.get(object.namespace)?.set(object);
  }

  has({ namespace, name }: { readonly namespace: string; readonly name: string }): boolean {
    return this.#objects.get(namespace)?.has(name) === true;
  }

  objectsIn(namespace: string): SourceObject[] {
    return [...(this.#objects.get(namespace)?.values() ?? [])];
  }

  delete({ namespace, name }: { readonly namespace: string; readonly name: string }): void {
    const objects = this.#objects.get(namespace);
    objects?.delete(name);
    if (objects?.size === 0) this.#objects.delete(namespace);
    this.#served.get(namespace)?.delete(name);
  }

  scopeChanged(namespace: string, before: ScopeObject | undefined, after: ScopeObject | undefined): void {
    const tell = (): void => this.edits.note(seenScope(before), seenScope(after));
    if (this.#served.has(namespace)) tell();
    else this.emit('untold', namespace, tell);
  }

  /** The sources of a namespace. It has none unless one of its clusters has subscribed. */
  in(namespace: string): NamespaceSources {
    const { logger, events } = this.#context;
    return (
      this.#served.get(namespace) ??
      new NamespaceSources({
        logger,
        events,
        isKnownCluster: (name) => this.#fleet.isKnown(namespace, name),
        clusterNames: () => this.#fleet.namesToSuggestIn(namespace),
        parser: this.#parser,
        reviewer: this.#reviewer,
      })
    );
  }

  subscribe({ namespace, name, settings }: Cluster, recipient: SourceSubscriber): void {
    const sources = this.in(namespace);
    sources.subscribe(name, recipient, settings.mode === 'observe');
    if (this.#served.has(namespace)) return;
    this.#served.set(namespace, sources);
    for (const object of this.#objects.get(namespace)?.values() ?? []) sources.set(object);
  }

  unsubscribe({ namespace, name }: Cluster): void {
    const sources = this.#served.get(namespace);
    sources?.unsubscribe(name);
    if (sources?.hasSubscribers === false) this.#served.delete(namespace);
  }

  /** Resolves when no text is waiting to be parsed or reviewed. */
  async parsed(): Promise<void> {
    await this.#parser.idle();
    await this.#reviewer.finish();
  }

  close(): void {
    this.#parser.close();
    this.#reviewer.close();
    this.edits.close();
    this.#cancelStale?.();
  }

  /** A first list is no edit: no namespace is served until it has ended. */
  #changed(before: SourceObject | undefined, after: SourceObject | undefined): void {
    const object = after ?? before;
    if (object === undefined) return;
    if (this.#informer.hasSynced) this.emit('edit', object.envelope);
    const served = object.envelope.isGenerated ? undefined : this.#served.get(object.namespace);
    const old = served?.seen(object.name);
    if (after === undefined) this.delete(object);
    else this.set(after);
    if (this.#context.command !== 'run' || object.envelope.isGenerated) return;
    if (served !== undefined) this.edits.note(old, served.seen(object.name));
    else this.emit('untold', object.namespace, () => this.edits.note(this.#seenAlone(before), this.#seenAlone(after)));
  }

  #seenAlone(object: SourceObject | undefined): Seen | undefined {
    if (object === undefined) return undefined;
    const { envelope } = object;
    let tuning: TuningReading | undefined;
    this.#parser.later(
      envelope.text ?? '',
      () => true,
      (read) => (tuning = read),
    );
    return { object, content: envelope, statements: () => statementsOfSource(sourceOf(envelope, tuning)) };
  }

  #noteHealth(): void {
    const setStale = (isStale: boolean): void => {
      if (isStale === this.#isStale) return;
      this.#isStale = isStale;
      this.emit('staleness');
    };
    if (!this.isCurrent) {
      this.#cancelStale ??= this.#context.clock.after(staleAfterMs, () => setStale(true));
      return;
    }
    this.#cancelStale?.();
    this.#cancelStale = undefined;
    setStale(false);
  }
}
