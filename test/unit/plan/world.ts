import sortBy from 'lodash/sortBy.js';
import { tunedText } from '../../../hack/lib/tuning.js';
import { digestOf } from '../../../src/api/content.js';
import type { PrunePolicy } from '../../../src/api/names.js';
import { hostedPoolLabel, notes, sourcePoolAnnotation } from '../../../src/api/names.js';
import { withoutWaits } from '../../../src/plan/facts.js';
import { guard } from '../../../src/plan/guards.js';
import type { Change, Plan, PlanInput, PresentTuned } from '../../../src/plan/model.js';
import { objectFor } from '../../../src/plan/objects.js';
import { plan } from '../../../src/plan/plan.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import { type Envelope, envelopeOf, readSource, type Source } from '../../../src/source/source.js';

export const targetNamespace = 'target';

export function envelope(name: string, pool: string | undefined, text: string, key = 'tuning'): Envelope {
  const annotations: Record<string, string> = pool === undefined ? {} : { [sourcePoolAnnotation]: pool };
  return envelopeOf({ namespace: 'cp', name, labels: {}, annotations, data: { [key]: text } });
}

export function source(name: string, pool: string | undefined, text = tunedText()): Source {
  return readSource(envelope(name, pool, text));
}

export function present(name: string, fields: Partial<PresentTuned> = {}): PresentTuned {
  const identity = { namespace: targetNamespace, name, uid: `uid-${name}`, resourceVersion: '1' };
  return { ...identity, labels: {}, annotations: {}, digest: digestOf({}), terminating: false, ...fields };
}

/** A Tuned that a bridge made for a pool. Without `noted`, the bridge was the Node Tuning Operator's. */
export function made(name: string, pool: string, noted?: string): PresentTuned {
  const annotations: Record<string, string> = noted === undefined ? {} : { [notes.source]: noted };
  return present(hostedName(name, pool), { labels: { [hostedPoolLabel]: pool }, annotations });
}

export type World = PlanInput & { readonly prune: PrunePolicy };
export type Differences = Omit<Plan, 'claims'>;

export function inputOf(input: Partial<World>): World {
  return { sources: [], misdirected: [], present: [], targetNamespace, prune: 'all', ...input };
}

/** What is left of a plan after the guards, when nothing waits. */
export function guarded(planned: Plan, prune: PrunePolicy = 'all'): Differences {
  const { allowed, holds } = guard(planned, withoutWaits(prune));
  const reported = holds.map(({ problem }) => problem).filter(({ severity }) => severity !== 'note');
  return { changes: allowed, problems: sortBy([...planned.problems, ...reported], 'tuned') };
}

export function planOf(input: Partial<World>): Differences {
  return guarded(plan(inputOf(input)), input.prune);
}

export function verbsOf({ changes }: Differences): string[] {
  return changes.map(({ verb, name }) => `${verb} ${name}`);
}

/** What the hosted cluster holds after the changes. The Node Tuning Operator neither adds nor renews a note. */
export function applied(
  before: readonly PresentTuned[],
  changes: readonly Change[],
  writer: 'tunebridge' | 'operator' = 'tunebridge',
): PresentTuned[] {
  const after = new Map(before.map((tuned) => [tuned.name, tuned]));
  for (const change of changes) {
    if (change.verb === 'delete') {
      after.delete(change.name);
      continue;
    }
    const old = after.get(change.name);
    const { metadata, spec } = objectFor(change, targetNamespace);
    const annotations = writer === 'operator' ? (old?.annotations ?? {}) : metadata.annotations;
    after.set(change.name, present(change.name, { ...old, ...metadata, annotations, spec, digest: digestOf(spec) }));
  }
  return [...after.values()];
}

export function onlyChange(input: Partial<PlanInput>): Change {
  const [change, ...others] = planOf(input).changes;
  if (change === undefined || others.length > 0) throw new Error('the plan should have exactly one change');
  return change;
}

/** Adds lines to the metadata of `tunedText`. */
export function withMetadata(lines: string, text = tunedText()): string {
  return text.replace('spec:', `  ${lines}\nspec:`);
}
