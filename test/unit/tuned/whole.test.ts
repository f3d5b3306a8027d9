import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import { generate, holdingsBehind } from '../../../src/rollout/generate.js';
import { layersOf } from '../../../src/rollout/ledger.js';
import { planOf } from '../../../src/rollout/plan.js';
import { readTuning } from '../../../src/source/tuning.js';
import { flatten, flattenTuneds, type Layer, sourceContentOf } from '../../../src/tuned/layers/stack.js';
import { digestOfLayers, generatedText, layersManifest, readGenerated } from '../../../src/tuned/layers/tuned.js';
import { checkTuneds } from '../../../src/tuned/layers/whole.js';

const tunedWith = (data: string, name = 'db') => ({
  name,
  profile: [{ name, data }],
  recommend: [{ profile: name, priority: 20, match: [{ label: 'on', value: '0o17' }] }],
});
const layerWith = (data: string, more: Partial<Layer> = {}): Layer => ({
  name: 'fleettuning/1e3',
  sysctls: { 'vm.swappiness': '10' },
  tuneds: [tunedWith(data)],
  ...more,
});
const namesIn = (text: string) => {
  const reading = readTuning(text);
  return reading.state === 'read' ? reading.manifests.map(({ name }) => name) : reading.findings;
};

test('a source has the Tuned of the keys only if there are any, and is as it ever was without whole Tuneds', () => {
  const textOf = (more: Partial<Layer>) => generatedText('ALL', sourceContentOf([layerWith('[main]\n', more)], 'ALL'));
  expect(namesIn(textOf({}))).toEqual(['tunebridge-layers', 'db']);
  expect(textOf({})).toContain('data: |\n        [main]\n');
  expect(namesIn(textOf({ sysctls: {} }))).toEqual(['db']);
  expect(textOf({ tuneds: undefined })).toBe(layersManifest('ALL', flatten([layerWith('')], 'ALL')));
});

test("a profile's text is read back as it was, whatever it imitates", () => {
  const imitations = [
    '# layer: global\nvm.evil=1',
    '---',
    '    tunebridge.dev/fleettuning: other',
    '...',
    '\n',
    '\r\n',
  ];
  const piece = fc.oneof(
    fc.constantFrom(...imitations, ' ', '\t', '\u0085', '\u2028', '\ufeff', '\u007f', '\0', '"', '\\', 'é'),
    fc.string(),
  );
  fc.assert(
    fc.property(fc.array(piece), fc.constantFrom('', '\n'), (pieces, between) => {
      const layer = layerWith(pieces.join(between));
      const content = sourceContentOf([layer], 'ALL');
      const text = generatedText('ALL', content);
      expect(checkTuneds(layer.tuneds)).toEqual([]);
      expect(readGenerated(text)).toEqual(content);
      expect(generatedText('ALL', readGenerated(text))).toBe(text);
    }),
    { numRuns: 100, seed: 1 },
  );
});

test('of two Tuneds with one name, that of the first FleetTuning wins, unless another has taken it over', () => {
  const [a, b] = [layerWith('a', { name: 'fleettuning/a' }), layerWith('b', { name: 'fleettuning/b' })];
  const winners = (...layers: Layer[]) => flattenTuneds(layers, 'db').map(({ layer }) => layer);
  expect([winners(a, b), winners(b, a), winners({ ...a, yieldsTo: [b.name] }, b)]).toEqual([
    [a.name],
    [a.name],
    [b.name],
  ]);
});

test('the sources alone are enough to generate them again', () => {
  const other = layerWith('', { name: 'fleettuning/web', nodePools: ['web'], tuneds: [tunedWith('w', 'web')] });
  const sources = generate([layerWith('[main]'), other]);
  expect(generate(layersOf(holdingsBehind(sources)))).toEqual(sources);
  expect(digestOfLayers(sources)).not.toBe(digestOfLayers(generate([layerWith('[vm]'), other])));
});

test('a revision is the same with its Tuneds in any order, and with none as without the field', () => {
  const idOf = (spec: object) => planOf(fleetTuningSpecSchema.parse(spec));
  const [a, b] = [tunedWith('a', 'a'), tunedWith('b', 'b')];
  expect(idOf({ tuneds: [a, b] })).toEqual(idOf({ tuneds: [b, a] }));
  expect(idOf({ tuneds: [] })).toEqual(idOf({}));
  expect(idOf({ tuneds: [a] })).not.toEqual(idOf({}));
});

test.for<[string, object[], string]>([
  ['a reserved name', [{ name: 'tunebridge-layers' }], 'name of a generated one'],
  ['a name that no object can have', [{ name: 'My DB' }], 'cannot have that name'],
  ['one name twice', [{ name: 'a' }, { name: 'a' }], 'is there twice'],
  ['too much text', [tunedWith('x'.repeat(70_000))], 'the limit is 64 KiB'],
  ['rules inside the text', [{ name: 'a', profile: [{ name: 'a', data: 'a\nrecommend:\n' }] }], 'belongs in "spec"'],
])('a spec is invalid with %s', ([, tuneds, words]) => {
  expect(planOf(fleetTuningSpecSchema.parse({ tuneds }))).toContain(words);
});
