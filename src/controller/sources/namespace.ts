import isEqual from 'lodash/isEqual.js';
import sortBy from 'lodash/sortBy.js';
import { isError, type Problem } from '../../api/problem.js';
import { statementsOfSource } from '../../explain/changes.js';
import type { SourceObject } from '../../fleet/sources.js';
import { configMapReference } from '../../kube/configmaps.js';
import type { ObjectReference } from '../../kube/events.js';
import { type AddressedSource, keyOfPool, type Strays } from '../../plan/cluster-view.js';
import { keyOfSource } from '../../plan/model.js';
import { LazySet } from '../../runtime/lazy-collections.js';
import { MultiMap } from '../../runtime/multi-map.js';
import { type Source, sourceOf } from '../../source/source.js';
import type { TuningReading } from '../../source/tuning.js';
import { unknownClusterMessage } from '../../source/unknown-cluster.js';
import { ruleNamesIn } from '../../validate/rules.js';
import { announce, type ProblemSink } from '../announce.js';
import type { Seen } from './edits.js';
import type { SourceParser } from './parser.js';
import type { Reviewer } from './reviewer.js';
import { Reviews } from './reviews.js';

/** A cluster that a namespace's sources go to. */
export interface SourceSubscriber {
  setSource(name: string, addressed: AddressedSource | undefined): void;
  /** Those of the `changed` keys have come, gone, or got other problems. */
  setStrays(strays: Strays, changed: readonly string[]): void;
  /** `problemsOf`, `isReviewing` or `narrowedAwayFrom` has changed. */
  invalidate(): void;
}

export interface NamespaceSourcesOptions extends Omit<ProblemSink, 'subjectsOf'> {
  readonly parser: SourceParser;
  readonly reviewer: Reviewer;
  /** Whether a source that is narrowed to this name is meant for some real cluster, ours or not. */
  readonly isKnownCluster: (name: string) => boolean;
  /** Those that a typo may be meant for. */
  readonly clusterNames: () => readonly string[];
}

interface Entry {
  object: SourceObject;
  source: Source;
  /** As it is filed among the strays. */
  stray?: Source;
  /** Absent while the text is being parsed. */
  tuning: TuningReading | undefined;
  problems: readonly Problem[];
}

/** One namespace's sources: it parses each text once, reports its faults once, and hands it to the clusters that it is for. */
export class NamespaceSources {
  readonly #options: NamespaceSourcesOptions;
  readonly #entries = new Map<string, Entry>();
  readonly #subscribers = new Map<string, SourceSubscriber>();
  /** The names of the narrowed sources, by the cluster that they name. */
  readonly #narrowed = new MultiMap<string, string>();
  /** The names of the sources that every cluster must hear of: those not narrowed, and unreadable ones for no known cluster. */
  readonly #common = new Set<string>();
  #strays: MultiMap<string, Source> | undefined;
  /** The clusters that the Node Tuning Operator writes to. */
  readonly #observed = new LazySet<string>();
  readonly #reviews: Reviews;
  /** The admin's narrowed sources in order of name, once asked for. */
  #sorted: readonly Source[] | undefined;

  constructor(options: NamespaceSourcesOptions) {
    this.#options = options;
    this.#reviews = new Reviews({
      reviewer: options.reviewer,
      isOpenShift: () => this.#observed.size > 0,
      onChange: (name) => this.#reviewed(name),
      onSettled: () => this.#invalidate(this.#subscribers.keys()),
    });
  }

  /** Whether some source's problems are not all known yet. */
  get isReviewing(): boolean {
    return this.#reviews.isPending;
  }

  get hasSubscribers(): boolean {
    return this.#subscribers.size > 0;
  }

  subscribe(cluster: string, subscriber: SourceSubscriber, isObserved: boolean): void {
    this.#subscribers.set(cluster, subscriber);
    if (isObserved) this.#observed.add(cluster);
    if (isObserved && this.#observed.size === 1) this.#reviews.reviewAll();
    if (this.#strays !== undefined) subscriber.setStrays(this.#strays, []);
    for (const name of new Set([...this.#common, ...this.#narrowed.get(cluster)])) {
      const source = this.#entries.get(name)?.source;
      if (source !== undefined) subscriber.setSource(name, this.#address(source, cluster));
    }
  }

  unsubscribe(cluster: string): void {
    this.#subscribers.delete(cluster);
    if (!this.hasSubscribers) this.#reviews.close();
    else if (this.#observed.delete(cluster) && this.#observed.size === 0) this.#reviews.reviewAll();
  }

  /** Call when a cluster of this name may have been registered or unregistered. */
  clusterChanged(cluster: string): void {
    for (const name of Array.from(this.#narrowed.get(cluster))) {
      const entry = this.#entries.get(name);
      const wasMisdirected = this.#common.has(name) || entry?.stray !== undefined;
      if (entry !== undefined && wasMisdirected !== this.#isMisdirected(entry.source)) this.#replace(name, entry);
    }
  }

  set(object: SourceObject): void {
    const { parser } = this.#options;
    const { name, envelope } = object;
    const old = this.#entries.get(name);
    if (old?.object.uid === object.uid && isEqual(old.object.envelope, envelope)) {
      old.object = { ...object, envelope: old.object.envelope };
      return;
    }
    const text = envelope.text ?? '';
    const earlier = old?.tuning && { text: old.object.envelope.text ?? '', reading: old.tuning };
    const tuning = earlier?.text === text ? earlier.reading : parser.now(text, earlier);
    const problems = old?.object.uid === object.uid ? old.problems : [];
    const entry: Entry = { object, tuning, problems, source: sourceOf(envelope, tuning) };
    this.#replace(name, entry);
    if (tuning !== undefined) return;
    parser.later(
      text,
      () => this.#entries.get(name) === entry && this.hasSubscribers,
      (read) => this.#replace(name, Object.assign(entry, { tuning: read, source: sourceOf(envelope, read) })),
    );
  }

  delete(name: string): void {
    this.#replace(name, undefined);
  }

  problemsOf(name: string): readonly Problem[] {
    return this.#entries.get(name)?.problems ?? [];
  }

  /** The first few of the admin's sources, by name, whose label names another cluster than this one. */
  narrowedAwayFrom(cluster: string, limit: number): Source[] {
    this.#sorted ??= sortBy(Array.from(this.#entries.values(), ({ source }) => source).filter(narrowingOf), 'name');
    const found: Source[] = [];
    for (const source of this.#sorted) if (source.cluster !== cluster && found.push(source) === limit) break;
    return found;
  }

  /** The present version. Its statements are there once its text has been parsed, whatever has replaced it by then. */
  seen(name: string): Seen | undefined {
    const entry = this.#entries.get(name);
    if (entry === undefined) return undefined;
    return { object: entry.object, content: entry.object.envelope, statements: () => statementsOfSource(entry.source) };
  }

  referenceTo(name: string): ObjectReference[] {
    const object = this.#entries.get(name)?.object;
    return object === undefined ? [] : [configMapReference(object)];
  }

  #replace(name: string, entry: Entry | undefined): void {
    const { source: before, stray: formerStray } = this.#entries.get(name) ?? {};
    const [from, to] = [before?.cluster, entry?.source.cluster];
    const wasCommon = this.#common.delete(name);
    if (entry !== undefined) entry.stray = this.#isStray(entry.source) ? entry.source : undefined;
    const isCommon = entry !== undefined && !entry.stray && (to === undefined || this.#isMisdirected(entry.source));
    if (isCommon) this.#common.add(name);
    this.#narrowed.move(name, from, to);
    if (entry === undefined) this.#entries.delete(name);
    else this.#entries.set(name, entry);

    if (entry === undefined || entry.source.isGenerated) this.#reviews.delete(name);
    else this.#reviews.set(entry.object.envelope, entry.tuning);

    if (entry?.tuning !== undefined) this.#report(entry);
    this.#replaceStray(formerStray, entry?.stray);
    const affected =
      wasCommon || isCommon ? this.#subscribers.keys() : new Set([from, to].filter((one) => one !== undefined));
    for (const cluster of affected)
      this.#subscribers.get(cluster)?.setSource(name, entry && this.#address(entry.source, cluster));
    if (narrowingOf(before) === narrowingOf(entry?.source)) return;
    this.#sorted = undefined;
    // Only an observed cluster asks for `narrowedAwayFrom`, and one that is alone.
    this.#invalidate(this.#subscribers.size === 1 ? this.#subscribers.keys() : this.#observed);
  }

  #replaceStray(before: Source | undefined, after: Source | undefined): void {
    if (before === undefined && after === undefined) return;
    const strays = (this.#strays ??= new MultiMap());
    if (before !== undefined) strays.delete(keyOfPool(before), before);
    if (after !== undefined) strays.add(keyOfPool(after), after);
    const changed = [before, after].flatMap((one) => (one === undefined ? [] : keyOfPool(one)));
    for (const subscriber of this.#subscribers.values()) subscriber.setStrays(strays, changed);
  }

  #reviewed(name: string): void {
    const entry = this.#entries.get(name);
    if (entry?.tuning === undefined) return;
    this.#report(entry);
    this.#replaceStray(entry.stray, entry.stray);
    this.#invalidate(this.#common.has(name) ? this.#subscribers.keys() : [entry.source.cluster ?? '']);
  }

  #invalidate(clusters: Iterable<string>): void {
    for (const cluster of clusters) this.#subscribers.get(cluster)?.invalidate();
  }

  #report(entry: Entry): void {
    const { source } = entry;
    const ignored = ruleNamesIn(entry.object.envelope.ignore);
    const read = source.findings.filter((finding) => isError(finding) || !ignored.includes(finding.reason));
    const findings = [...read, ...this.#reviews.findingsOf(source.name), ...this.#narrowingFindings(source)];
    const problems = findings.map((finding) => ({ ...finding, source: keyOfSource(source) }));
    entry.problems = announce(entry.problems, problems, {
      ...this.#options,
      subjectsOf: () => this.referenceTo(source.name),
    });
  }

  #address(source: Source, cluster: string): AddressedSource | undefined {
    if (source.cluster === undefined || source.cluster === cluster) return { source, misdirected: false };
    return this.#isMisdirected(source) && !this.#isStray(source) ? { source, misdirected: true } : undefined;
  }

  #isStray(source: Source): boolean {
    return source.reading.state === 'read' && this.#isMisdirected(source);
  }

  /** A generated source outlives its cluster's registration, and its label is no typo. */
  #isMisdirected({ cluster, isGenerated }: Source): boolean {
    return cluster !== undefined && !isGenerated && !this.#options.isKnownCluster(cluster);
  }

  #narrowingFindings(source: Source): Problem[] {
    if (!this.#isMisdirected(source)) return [];
    const message = unknownClusterMessage(source.cluster ?? '', this.#options.clusterNames());
    return [{ severity: 'warning', reason: 'UnknownCluster', message }];
  }
}

/** The cluster that an admin has narrowed it to. */
function narrowingOf(source: Source | undefined): string | undefined {
  return source?.isGenerated ? undefined : source?.cluster;
}
