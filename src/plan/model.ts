import type { Problem } from '../api/problem.js';
import type { StringMap } from '../api/tuned.js';
import type { SpecOutline } from '../nodes/content.js';
import type { HostedTuned, Source } from '../source/source.js';
import type { LayeredKey, LayeredTuned } from '../tuned/layers/stack.js';
import { isGeneratedTuned } from '../tuned/layers/tuned.js';

/** A Tuned that is in the hosted cluster. */
export interface PresentTuned {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly digest: string;
  readonly createdAtMs?: number;
  /** These two are for telling how nodes stand. Planning needs neither. */
  readonly generation?: number;
  readonly outline?: SpecOutline;
  /** These two tell what a change would take away: hashes of the keys that it sets, and a generated Tuned's layers. */
  readonly keys?: readonly number[];
  readonly layered?: readonly LayeredKey[];
  /** What a FleetTuning would have to hold to give this Tuned, if it is one's. */
  readonly whole?: LayeredTuned;
  /** It has our note, but somebody else has written its spec since. */
  readonly isHandWritten?: boolean;
  /** Held only to show a difference, or to save one that `isHandWritten`. */
  readonly spec?: unknown;
  readonly finalizers?: readonly string[];
  readonly ownerReferences?: readonly { readonly kind: string; readonly name: string }[];
  readonly terminating: boolean;
}

/** A Tuned that a source declares, and that no earlier declaration outranks. */
export interface Wanted {
  readonly source: Source;
  readonly tuned: HostedTuned;
  /** For a Tuned on trial: the next that declares its name, to which a node that is cut off may have to return. */
  readonly displaced?: HostedTuned;
}

export interface PlanInput {
  /** The sources that are meant for this cluster. */
  readonly sources: readonly Source[];
  /** Sources that are narrowed to a cluster that nobody knows, which may be a typo for this one. */
  readonly misdirected: readonly Source[];
  readonly present: readonly PresentTuned[];
  readonly targetNamespace: string;
  /** It is the Node Tuning Operator that writes. */
  readonly isNto?: boolean;
}

export interface Create extends Wanted {
  readonly verb: 'create';
  readonly name: string;
}

export interface Update extends Wanted {
  readonly verb: 'update';
  readonly name: string;
  readonly present: PresentTuned;
}

export interface Delete {
  readonly verb: 'delete';
  readonly name: string;
  readonly present: PresentTuned;
}

export type Change = Create | Update | Delete;

/** The difference between what is wanted and what is present. None of it may be acted on before it has passed `guard`. */
export interface Plan {
  /** In order of name. */
  readonly changes: readonly Change[];
  /** Each names its hosted Tuned. A source's own findings are not repeated here. */
  readonly problems: readonly Problem[];
  /** By the name of a Tuned that would change, a source that may own it but cannot be read or goes nowhere. */
  readonly claims: ReadonlyMap<string, Source>;
}

/** Whether it is to or from a generated Tuned. The generator guards those, since only it can tell a loss from a rollback. */
export function isOfLayers(change: Change): boolean {
  return (
    (change.verb !== 'delete' && change.source.isGenerated) ||
    (change.verb !== 'create' && isGeneratedTuned(change.present))
  );
}

export function keyOfSource(source: Pick<Source, 'namespace' | 'name'>): string {
  return `${source.namespace}/${source.name}`;
}

/** Where a problem with a wanted Tuned belongs. */
export function placeOf({ source, tuned }: Wanted): Pick<Problem, 'source' | 'tuned' | 'line'> {
  return { source: keyOfSource(source), tuned: tuned.name, line: tuned.manifest.line };
}

export function placeOfChange(change: Change): Pick<Problem, 'source' | 'tuned' | 'line'> {
  return change.verb === 'delete' ? { tuned: change.name } : placeOf(change);
}

/** How a change is named in logs and in `-o json`. */
export function fieldsOfChange(change: Change): Record<string, string | undefined> {
  return { verb: change.verb, tuned: change.name, source: placeOfChange(change).source };
}
