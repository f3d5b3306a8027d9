import sortBy from 'lodash/sortBy.js';
import { shortDigest } from './digest.js';
import { acceptAnnotation, deferredAnnotation } from './names.js';
import type { StringMap } from './tuned.js';

/** A Tuned, hosted or still in its source, as far as it decides what a node does. */
export interface Content {
  /** In the hosted cluster. */
  readonly name: string;
  /** Of its spec. */
  readonly digest: string;
  readonly annotations: StringMap;
}

const steeringAnnotations = [deferredAnnotation, acceptAnnotation];

/** Tells versions of one Tuned apart. Unlike a generation, it does not repeat after a delete and a create. */
export function stampOf({ digest, annotations }: Content): string {
  return shortHash([digest, ...steeringAnnotations.map((key) => annotations[key] ?? '')]);
}

/** Of all the Tuneds that a node sees, in any order. Agents and controllers of different releases must agree on it. */
export function contentHashOf(tuneds: readonly Content[]): string {
  return shortHash(sortBy(tuneds, 'name').map((tuned) => [tuned.name, stampOf(tuned)]));
}

/** The Node Tuning Operator's list of what a command line depends on, without its leading version. */
export function depsOf(tuneds: readonly { readonly name: string; readonly generation: number }[]): string {
  return sortBy(tuneds, 'name')
    .map(({ name, generation }) => `${name}:${generation}`)
    .join(',');
}

function shortHash(value: unknown): string {
  return shortDigest(JSON.stringify(value), 16);
}
