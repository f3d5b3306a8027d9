import { expect, it } from 'vitest';
import { spentHotfixes } from '../../../src/scopes/edit.js';
import { misdirectedAmong, scopesFor, withMisdirectedKept } from '../../../src/scopes/narrowing.js';
import { readScope, type Scope, scopeConfigMap, scopeNameFor } from '../../../src/scopes/scope.js';

function stored(scope: Scope, name = scopeNameFor(scope.pool, scope.cluster)) {
  const { labels, data } = scopeConfigMap(scope);
  return { namespace: 'cp', name, labels, data, reading: readScope(data) };
}

const common = stored({ sysctls: { '-vm.swappiness': '1', 'vm.dirty_ratio': '5' } });
const greens = stored({ cluster: 'green', sysctls: { 'vm.swappiness': '2' } }, 'a');

it("lays a cluster's own keys over the common ones, for that cluster alone", () => {
  expect(scopesFor([common, greens], 'green').scopes).toEqual([
    { sysctls: { 'vm.swappiness': '2', 'vm.dirty_ratio': '5' } },
  ]);
  for (const other of ['blue', undefined])
    expect(scopesFor([common, greens], other)).toEqual(scopesFor([common], other));
});

it("lets no cluster's floor lower the common value", () => {
  const floor = stored({ cluster: 'green', sysctls: { 'vm.dirty_ratio': '>2' } });
  expect(scopesFor([common, floor], 'green').scopes?.[0]?.sysctls['vm.dirty_ratio']).toBe('5');
});

it.for([
  [{ 'vm.swappiness': '7' }, { 'vm.swappiness': '7', 'vm.dirty_ratio': '5' }, 'vm.dirty_ratio = 5\n'],
  [{ 'vm.dirty_bytes': '8192' }, { '-vm.swappiness': '1', 'vm.dirty_bytes': '8192' }, '-vm.swappiness = 1\n'],
  [{ 'vm.swappiness': '>0', 'vm.dirty_ratio': '5' }, { 'vm.swappiness': '>0', 'vm.dirty_ratio': '5' }, undefined],
] as const)('lets a declared %j take over from a hotfix', ([declared, sysctls, left]) => {
  const both = [common, stored({ sysctls: declared }, 'z-git')];
  expect(scopesFor(both, 'blue')).toEqual({ scopes: [{ sysctls }], problems: [] });
  expect(spentHotfixes(both).map(({ target, data }) => [target, data?.sysctls])).toEqual([[common, left]]);
});

it('combines declared ConfigMaps that agree, and takes one that was applied for declared whatever its name', () => {
  const applied = { ...common, annotations: { 'argocd.argoproj.io/tracking-id': 'app' } };
  const renamed = stored({ sysctls: { 'vm.swappiness': '1', 'kernel.pid_max': '99999' } }, 'renamed');
  expect(scopesFor([applied, renamed], 'blue')).toEqual({
    scopes: [{ sysctls: { 'vm.swappiness': '1', 'vm.dirty_ratio': '5', 'kernel.pid_max': '99999' } }],
    problems: [],
  });
  expect(spentHotfixes([applied, renamed])).toEqual([]);
});

it('gives no cluster a scope whose label is empty', () => {
  const empty = { ...common, labels: { 'tunebridge.dev/cluster': '' } };
  expect(scopesFor([empty], 'blue').scopes).toEqual([]);
});

it.for([
  ['cannot be read', stored({ cluster: 'green', pool: 'db', sysctls: { 'vm.swappiness': 'low' } })],
  ['disagrees with another', stored({ cluster: 'green', sysctls: { 'vm.swappiness': '3' } }, 'b')],
] as const)('holds up only its own cluster with a scope that %s', ([, faulty]) => {
  expect(scopesFor([common, greens, faulty], 'green').scopes).toBeUndefined();
  expect(scopesFor([common, greens, faulty], 'blue')).toEqual(scopesFor([common], 'blue'));
});

it('reports a scope for an unknown cluster, which gives no key and takes none of its own away', () => {
  const typo = stored({ cluster: 'grene', sysctls: { 'vm.swappiness': '3', 'kernel.pid_max': '99999' } });
  const misdirected = misdirectedAmong(
    [common, greens, typo],
    (name) => name === 'green',
    () => ['green'],
  );
  expect(misdirected).toMatchObject([{ problem: { message: expect.stringContaining('did you mean "green"') } }]);
  const had = [{ name: 'global', sysctls: { 'vm.swappiness': '2', 'vm.dirty_ratio': '5' } }];
  expect(withMisdirectedKept(scopesFor([typo], 'green'), misdirected, had).scopes).toEqual([
    { sysctls: { 'vm.swappiness': '2' } },
  ]);
});

it("lets a cluster's key cancel its rival in the common scope, though that sorts later", () => {
  const bytes = stored({ cluster: 'green', sysctls: { 'vm.dirty_bytes': '8192' } });
  expect(scopesFor([common, bytes], 'green').scopes).toEqual([
    { sysctls: { '-vm.swappiness': '1', 'vm.dirty_bytes': '8192' } },
  ]);
});
