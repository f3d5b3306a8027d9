import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isError } from '../../../src/api/problem.js';
import { conflictsOf } from '../../../src/rollout/conflicts.js';
import { generate, holdingsBehind, scopesBehind } from '../../../src/rollout/generate.js';
import { layersOf } from '../../../src/rollout/ledger.js';
import { readTuning } from '../../../src/source/tuning.js';
import { needsGlobs } from '../../../src/tuned/layers/globs.js';
import { flatten, type Layer } from '../../../src/tuned/layers/stack.js';
import { checkSysctls } from '../../../src/tuned/layers/sysctls.js';
import { layeredKeysIn, layeredKeysOf, layersManifest } from '../../../src/tuned/layers/tuned.js';
import { parseIni } from '../../../src/tuned/loader/ini.js';

const layers: Layer[] = [
  { name: 'pool', nodePools: ['db'], sysctls: { 'vm.a': 'pool' } },
  { name: 'fleettuning/b', sysctls: { 'vm.a': 'b', 'vm.b': 'b', 'vm.c': 'b', '-vm.d': 'b' } },
  { name: 'global', sysctls: { 'vm.a': 'global', 'vm.b': 'global' } },
  { name: 'fleettuning/a', nodePools: ['db', 'web'], sysctls: { 'vm.b': 'a', 'vm.c': 'a' } },
];
const shown = (pool: string) => flatten(layers, pool).map(({ key, value }) => `${key}=${value}`);

test('layers lie key by key, weakest first', () => {
  expect(shown('db')).toEqual(['vm.d=b', 'vm.c=a', 'vm.b=global', 'vm.a=pool']);
  expect(shown('ALL')).toEqual(['vm.c=b', 'vm.d=b', 'vm.a=global', 'vm.b=global']);
  expect([...generate(layers).keys()]).toEqual(['ALL', 'db', 'web']);
  expect([...generate(layers, ['db', 'other']).keys()]).toEqual(['db', 'other']);
  expect([...generate(layers.slice(0, 1)).keys()]).toEqual(['db']);
});

test('the sources alone are enough to generate them again', () => {
  const sources = generate(layers);
  expect(generate([...layersOf(holdingsBehind(sources)), ...scopesBehind(sources)])).toEqual(sources);
});

test('both of two FleetTunings that disagree are told who wins', () => {
  const site = (own: Layer, other: Layer) => ({
    key: 'ns/c',
    labels: {},
    namespaceLabels: {},
    holding: { uid: '', stable: own },
    otherLayers: [other],
    orphans: [],
    nodes: [],
    idle: [],
    overrides: [],
  });
  expect(conflictsOf('a', [site(layers[3]!, layers[1]!)])[0]).toMatch(
    /^vm.b is "b" in the FleetTuning b, and this one wins/,
  );
  expect(conflictsOf('b', [site(layers[1]!, layers[3]!)])[0]).toMatch(
    /^vm.b is "a" in the FleetTuning a, and that one wins/,
  );
  expect(conflictsOf('a', [site(layers[3]!, { ...layers[1]!, nodePools: ['other'] })])).toEqual([]);
});

test.each([
  ['vm.swappiness', '10\n[script]'],
  ['kernel.core_pattern', '${f:exec:id}'],
  ['kernel.core_pattern', 'core #comment'],
  ['replace', 'true'],
  ['vm.a]\n[script', '1'],
  ['vm.//.etc', '1'],
  ['net.ipv4.conf.[a.rp_filter', '1'],
  ['vm.swappiness', 'many'],
])('%j = %j is refused', (key, value) => {
  expect(checkSysctls({ [key]: value }).some(isError)).toBe(true);
});

test('whatever passes the checks reaches TuneD as itself, and as nothing more', () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab1.-/ =#;[]${}"\\:\t\n'.split('')), maxLength: 8 });
  const key = fc.oneof(
    fc.constantFrom('kernel.core_pattern', '-kernel.domainname', 'x.y'),
    text.map((tail) => `x.${tail}`),
  );
  fc.assert(
    fc.property(key, text, (written, value) => {
      fc.pre(!checkSysctls({ [written]: value }).some(isError));
      const keys = flatten([{ name: 'global', sysctls: { [written]: value, 'z.z': '1' } }], 'ALL');
      const manifest = layersManifest('ALL', keys);
      const reading = readTuning(manifest);
      const spec = reading.state === 'read' ? reading.manifests[0]!.spec : {};
      const { sections, faults } = parseIni(spec.profile?.[0]?.data ?? '');
      expect([faults, [...sections.keys()]]).toEqual([[], ['main', 'sysctl']]);
      expect([...(sections.get('sysctl')?.entries.values() ?? [])]).toMatchObject(
        keys.flatMap((one) => (needsGlobs(one) ? [] : { key: one.key, value: one.value })),
      );
      expect([layeredKeysOf(spec), layeredKeysIn(manifest)]).toEqual([keys, keys]);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
