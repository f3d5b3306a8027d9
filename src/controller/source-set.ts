import { clusterLabel } from '../api/names.js';
import type { Problem } from '../api/problem.js';
import type { ObjectReference } from '../kube/events.js';
import type { Addressed } from '../plan/cluster-view.js';
import { keyOfSource } from '../plan/model.js';
import { nearest } from '../source/nearest.js';
import { isSameEnvelope, type Source, sourceOf } from '../source/source.js';
import type { TuningReading } from '../source/tuning.js';
import type { Parser } from './parser.js';
import { type Audience, announce } from './reporter.js';
import type { SourceObject } from './resources.js';

/** A cluster that a namespace's sources go to. */
export interface Recipient {
  setSource(name: string, addressed: Addressed | undefined): void;
}

export interface SourceSetOptions extends Omit<Audience, 'subjectsOf'> {
  readonly parser: Parser;
  /** Whether a source that is narrowed to this name is meant for some real cluster, ours or not. */
  readonly isKnownCluster: (name: string) => boolean;
}

interface Entry {
  object: SourceObject;
  source: Source;
  /** Absent while the text is being parsed. */
  tuning: TuningReading | undefined;
  problems: readonly Problem[];
}

/** One namespace's sources: it parses each text once, reports its faults once, and hands it to the clusters that it is for. */
export class SourceSet {
  readonly #options: SourceSetOptions;
  readonly #entries = new Map<string, Entry>();
  readonly #recipients = new Map<string, Recipient>();
  /** The names of the narrowed sources, by the cluster that they name. */
  readonly #narrowed = new Map<string, Set<string>>();

  constructor(options: SourceSetOptions) {
    this.#options = options;
  }

  get hasRecipients(): boolean {
    return this.#recipients.size > 0;
  }

  join(cluster: string, recipient: Recipient): void {
    this.#recipients.set(cluster, recipient);
    for (const { source } of this.#entries.values()) {
      const addressed = this.#address(source, cluster);
      if (addressed !== undefined) recipient.setSource(source.name, addressed);
    }
  }

  leave(cluster: string): void {
    this.#recipients.delete(cluster);
  }

  /** Call when a cluster of this name has been registered or unregistered. */
  clusterChanged(cluster: string): void {
    for (const name of this.#narrowed.get(cluster) ?? []) {
      const entry = this.#entries.get(name);
      if (entry !== undefined) this.#publish(entry, this.#recipients.keys());
    }
  }

  set(object: SourceObject): void {
    const { parser } = this.#options;
    const { name, envelope } = object;
    const old = this.#entries.get(name);
    if (old?.object.uid === object.uid && isSameEnvelope(old.object.envelope, envelope)) {
      old.object = { ...object, envelope: old.object.envelope };
      return;
    }
    const text = envelope.text ?? '';
    const tuning = (old?.object.envelope.text === envelope.text ? old?.tuning : undefined) ?? parser.now(text);
    const problems = old?.object.uid === object.uid ? old.problems : [];
    const entry: Entry = { object, tuning, problems, source: sourceOf(envelope, tuning) };
    this.#replace(name, entry);
    if (tuning !== undefined) return;
    parser.later(
      text,
      () => this.#entries.get(name) === entry && this.hasRecipients,
      (read) => this.#replace(name, { ...entry, tuning: read, source: sourceOf(envelope, read) }),
    );
  }

  delete(name: string): void {
    this.#replace(name, undefined);
  }

  problemsOf(name: string): readonly Problem[] {
    return this.#entries.get(name)?.problems ?? [];
  }

  referenceTo(name: string): ObjectReference[] {
    const object = this.#entries.get(name)?.object;
    if (object === undefined) return [];
    const { namespace, uid, resourceVersion } = object;
    return [{ apiVersion: 'v1', kind: 'ConfigMap', namespace, name, uid, resourceVersion }];
  }

  #replace(name: string, entry: Entry | undefined): void {
    const old = this.#entries.get(name);
    const [from, to] = [old?.source.cluster, entry?.source.cluster];
    if (from !== undefined && this.#narrowed.get(from)?.delete(name) && this.#narrowed.get(from)?.size === 0) {
      this.#narrowed.delete(from);
    }
    if (to !== undefined) this.#narrowed.set(to, (this.#narrowed.get(to) ?? new Set<string>()).add(name));

    const affected = new Set([old, entry].flatMap((one) => (one === undefined ? [] : this.#reach(one.source))));
    if (entry === undefined) {
      this.#entries.delete(name);
      for (const cluster of affected) this.#recipients.get(cluster)?.setSource(name, undefined);
    } else {
      this.#entries.set(name, entry);
      this.#publish(entry, affected);
    }
  }

  #publish(entry: Entry, clusters: Iterable<string>): void {
    const { source } = entry;
    if (entry.tuning !== undefined) {
      const findings = [...source.findings, ...this.#narrowingFindings(source)];
      const problems = findings.map((finding) => ({ ...finding, source: keyOfSource(source) }));
      entry.problems = announce(entry.problems, problems, {
        ...this.#options,
        subjectsOf: () => this.referenceTo(source.name),
      });
    }
    for (const cluster of clusters)
      this.#recipients.get(cluster)?.setSource(source.name, this.#address(source, cluster));
  }

  /** The clusters that must hear of a source. */
  #reach({ cluster }: Source): string[] {
    return cluster !== undefined && this.#options.isKnownCluster(cluster) ? [cluster] : [...this.#recipients.keys()];
  }

  #address(source: Source, cluster: string): Addressed | undefined {
    if (source.cluster === undefined || source.cluster === cluster) return { source, misdirected: false };
    return this.#options.isKnownCluster(source.cluster) ? undefined : { source, misdirected: true };
  }

  #narrowingFindings({ cluster }: Source): Problem[] {
    if (cluster === undefined || this.#options.isKnownCluster(cluster)) return [];
    const meant = nearest(cluster, [...this.#recipients.keys()]);
    const fix =
      meant === undefined ? 'correct or remove the label, or register that cluster' : `did you mean "${meant}"?`;
    const message = `it goes nowhere: the label ${clusterLabel} names "${cluster}", and no such cluster is known here; ${fix}`;
    return [{ severity: 'warning', reason: 'UnknownCluster', message }];
  }
}
