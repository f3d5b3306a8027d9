import { describe, expect, it } from 'vitest';
import { hostedPoolLabel } from '../../../src/api/names.js';
import type { PresentTuned } from '../../../src/plan/model.js';
import { planOf, present, verbsOf } from './world.js';

const owned: [string, Partial<PresentTuned>][] = [
  ['ownerReferences', { ownerReferences: [{ kind: 'PerformanceProfile', name: 'p' }] }],
  ['Argo CD', { annotations: { 'argocd.argoproj.io/tracking-id': 'app' } }],
  ['Argo CD', { labels: { 'app.kubernetes.io/instance': 'app' } }],
  ['Flux', { labels: { 'kustomize.toolkit.fluxcd.io/name': 'app' } }],
  ['Flux', { labels: { 'helm.toolkit.fluxcd.io/name': 'app' } }],
  ['Helm', { annotations: { 'meta.helm.sh/release-name': 'app' } }],
  ['kapp', { labels: { 'kapp.k14s.io/app': '1' } }],
  ['ApplySet', { labels: { 'applyset.kubernetes.io/part-of': 'a' } }],
  ['managed-by', { labels: { 'app.kubernetes.io/managed-by': 'Helm' } }],
];

describe.for(owned)('an undeclared Tuned with the marks of %s', ([owner, marks]) => {
  it('is kept and reported', () => {
    expect(planOf({ present: [present('theirs', marks)] })).toMatchObject({
      changes: [],
      problems: [{ reason: 'ForeignTuned', tuned: 'theirs', message: expect.stringContaining(owner) }],
    });
  });

  it('is pruned if it has the pool label, since the marks then came from its manifest', () => {
    const ours = present('ours', { ...marks, labels: { ...marks.labels, [hostedPoolLabel]: 'workers' } });
    expect(verbsOf(planOf({ present: [ours] }))).toEqual(['delete ours']);
  });
});

it('other labels and annotations show no owner', () => {
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
  const held = [present('by-hand', { labels: { team: 'a' }, annotations, ownerReferences: [] })];
  expect(verbsOf(planOf({ present: held }))).toEqual(['delete by-hand']);
});

it('a Tuned that is already being deleted is left alone', () => {
  expect(planOf({ present: [present('going', { terminating: true })] })).toEqual({ changes: [], problems: [] });
});
