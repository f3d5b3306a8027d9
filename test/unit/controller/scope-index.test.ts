import { EventEmitter } from 'node:events';
import { expect, it, vi } from 'vitest';
import { ScopeIndex } from '../../../src/controller/generator/scopes.js';

function scope(cluster: string | undefined, sysctls: Record<string, string>) {
  const labels = cluster === undefined ? {} : { 'tunebridge.dev/cluster': cluster };
  return {
    namespace: 'argo',
    name: `of-${cluster}`,
    labels,
    reading: { state: 'read', scope: { sysctls }, findings: [] },
  };
}

/** Each cluster has a scope of its own, beside a common one. */
function namespaceOf(size: number) {
  const names = Array.from({ length: size }, (_, index) => `c${index}`);
  const fleet = Object.assign(new EventEmitter(), {
    isKnown: vi.fn((_: string, name: string) => names.includes(name)),
    namesIn: () => names,
    namesToSuggestIn: () => names,
    countIn: () => names.length,
  });
  const index = new ScopeIndex(fleet);
  for (const name of [undefined, ...names])
    index.replace(undefined, scope(name, { 'vm.swappiness': name ? '2' : '1' }));
  const of = (name: string, sysctls = {}) => index.of({ namespace: 'argo', name }, () => [{ name: 'global', sysctls }]);
  return { names, fleet, index, of };
}

it('works out all clusters of a namespace with one look at each scope', () => {
  const { names, fleet, of } = namespaceOf(50);
  for (const name of names) expect(of(name)).toEqual({ scopes: [{ sysctls: { 'vm.swappiness': '2' } }], problems: [] });
  expect(fleet.isKnown).toHaveBeenCalledTimes(50);
});

it.for([
  [['c1', 'c1'], ['c1']],
  [
    ['c1', 'c2'],
    ['c1', 'c2'],
  ],
  [
    ['c1', 'typo'],
    ['c0', 'c1', 'c2'],
  ],
  [
    [undefined, 'c1'],
    ['c0', 'c1', 'c2'],
  ],
])('an edit between the labels %j concerns %j', ([labels = [], names = []]) => {
  const concerned = namespaceOf(3).index.concernedBy('argo', ...labels.map((label) => scope(label, {})));
  expect(concerned).toEqual(names.map((name) => `argo/${name}`));
});

it.for([
  [3, 1],
  [30, 0],
])(
  'among %i clusters, a scope that goes nowhere gives %i warning to one that keeps nothing of it',
  ([size = 0, count]) => {
    const { names, fleet, index, of } = namespaceOf(size);
    index.replace(undefined, scope('new', { 'vm.swappiness': '3', 'vm.dirty_ratio': '5' }));
    expect(of('c1', { 'vm.swappiness': '2' }).problems).toHaveLength(count);
    expect(of('c2', { 'vm.dirty_ratio': '5' })).toMatchObject({
      scopes: [{ sysctls: { 'vm.dirty_ratio': '5' } }],
      problems: [{ reason: 'UnknownCluster' }],
    });
    names.push('new');
    fleet.emit('change', 'argo', 'new', true);
    expect(of('c2', { 'vm.dirty_ratio': '5' }).problems).toEqual([]);
  },
);
