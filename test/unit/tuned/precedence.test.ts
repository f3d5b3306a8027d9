import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readTuning } from '../../../src/source/tuning.js';
import { AgentProfiles } from '../../../src/tuned/desired/choose.js';
import { describeContender, rulingsOn } from '../../../src/tuned/desired/rulings.js';
import { layersFrom, overlay } from '../../../src/tuned/desired/tuning.js';
import { isBeaten } from '../../../src/tuned/layers/precedence.js';
import { flatten, type Layer, stackOf } from '../../../src/tuned/layers/stack.js';
import { layeredKeysIn, layeredKeysOf, layersManifest } from '../../../src/tuned/layers/tuned.js';
import { builtInPlugins } from '../../../src/tuned/plugins/registry.js';
import { checkSysctlsTogether } from '../../../src/tuned/sysctl/cancelling.js';

type Keys = Record<string, string>;

function profileOf(keys: Keys) {
  const data = ['[sysctl]', ...Object.entries(keys).map((pair) => pair.join('='))].join('\n');
  const tuned = { name: 'db', hostedName: 'db', annotations: {}, spec: { profile: [{ name: 'db', data }] } };
  return new AgentProfiles([tuned], [], { plugins: builtInPlugins, allowsProgramKeys: false }).read('db');
}

const rulings = (profile: Keys, layers: Layer[]) =>
  rulingsOn(
    profileOf(profile),
    stackOf(layers, 'db', (key) => key),
  );

/** As `validate` and `explain` foresee it, from every layer at once. */
const foreseen = (profile: Keys, layers: Layer[]) =>
  Object.fromEntries(
    rulings(profile, layers).flatMap(({ contender, fate }) =>
      fate === 'holds' ? [[contender.key, contender.value]] : [],
    ),
  );

/** As the agent comes to it, from the generated source. */
function applied(profile: Keys, layers: Layer[]) {
  const reading = readTuning(layersManifest('db', flatten(layers, 'db')));
  const keys = reading.state === 'read' ? layeredKeysOf(reading.manifests[0]?.spec ?? {}) : [];
  const { assignments } = overlay({ ...profileOf(profile), diagnostics: [] }, layersFrom(keys, false));
  const pairs = assignments.map(({ key, value = '' }) => ({ key, value }));
  const cancelled = checkSysctlsTogether(pairs).map((one) => one.cancelled);
  return Object.fromEntries(pairs.filter(({ key }) => !cancelled.includes(key)).map(({ key, value }) => [key, value]));
}

const count = 'vm.max_map_count';
const scope = (sysctls: Keys): Layer => ({ name: 'global', sysctls });
const fleet = (name: string, sysctls: Keys, more: Partial<Layer> = {}): Layer => ({
  name: `fleettuning/${name}`,
  sysctls,
  ...more,
});
const defaults = (keys: Keys) => fleet('baseline', {}, { defaults: keys });
const baseline = { 'vm.swappiness': '10', 'vm.dirty_ratio': '15' };
const database = { 'vm.swappiness': '1', 'vm.dirty_bytes': '1048576' };

describe('who wins', () => {
  test.each<[string, Keys, Layer[], Keys]>([
    ['a layer beats the profile', database, [fleet('baseline', baseline)], baseline],
    ['a default yields to the profile, under either name', database, [defaults(baseline)], database],
    ['a default holds where nothing else is set', {}, [defaults(baseline)], baseline],
    [
      'a floor never lowers the profile',
      { [count]: '1048576' },
      [scope({ [count]: '>262144' })],
      { [count]: '1048576' },
    ],
    [
      'a bound brings back no default that the profile has replaced',
      { [count]: '900' },
      [defaults({ [count]: '700' }), scope({ [count]: '<800' })],
      { [count]: '<800' },
    ],
    ['a floor raises the profile', { [count]: '100' }, [scope({ [count]: '>262144' })], { [count]: '>262144' }],
    ['a ceiling never raises', { [count]: '100' }, [scope({ [count]: '<200' })], { [count]: '100' }],
    ['the higher of two floors holds', { [count]: '>300' }, [scope({ [count]: '>200' })], { [count]: '>300' }],
    [
      'a floor never lowers a layer',
      {},
      [fleet('a', { [count]: '300' }), scope({ [count]: '>200' })],
      { [count]: '300' },
    ],
    [
      'a floor never lowers a default',
      {},
      [defaults({ [count]: '300' }), scope({ [count]: '>200' })],
      { [count]: '300' },
    ],
    [
      "an orphan yields to a live FleetTuning's keys and defaults, and keeps its others",
      {},
      [
        fleet('a', { ...baseline, [count]: '1' }, { yieldsTo: ['fleettuning/b'] }),
        fleet('b', { '-vm.swappiness': '20' }, { defaults: { 'vm.dirty_bytes': '8192' } }),
      ],
      { 'vm.swappiness': '20', 'vm.dirty_bytes': '8192', [count]: '1' },
    ],
  ])('%s', (_, profile, layers, expected) => {
    expect(applied(profile, layers)).toEqual(expected);
    expect(foreseen(profile, layers)).toEqual(expected);
  });

  test('each loser is named with what beat it, and one that agrees is no loser', () => {
    const lost = rulings({ ...database, [count]: '>1' }, [fleet('baseline', { ...baseline, [count]: '2' })]).filter(
      isBeaten,
    );
    expect(
      lost.map(({ contender, fate, by }) => [describeContender(contender), fate, by && describeContender(by)]),
    ).toEqual([
      ['vm.swappiness=1 of the profile "db"', 'overridden', 'vm.swappiness=10 of the FleetTuning baseline'],
      ['vm.dirty_bytes=1048576 of the profile "db"', 'cancelled', 'vm.dirty_ratio=15 of the FleetTuning baseline'],
    ]);
  });

  test('what is foreseen is what the agent applies, whatever the layers', () => {
    const keys = fc.dictionary(
      fc.constantFrom(count, 'vm.dirty_ratio', 'vm.dirty_bytes'),
      fc.constantFrom('0', '10', '20', '>5', '>15', '<15', '<25'),
    );
    const layers = fc
      .tuple(keys, keys, keys, keys, keys, fc.boolean())
      .map(([a, b, c, d, e, isOrphan]) => [
        fleet('a', a, { defaults: b, yieldsTo: isOrphan ? ['fleettuning/b'] : [] }),
        fleet('b', c, { defaults: d }),
        scope(e),
      ]);
    fc.assert(
      fc.property(keys, layers, (profile, some) => {
        expect(applied(profile, some)).toEqual(foreseen(profile, some));
      }),
      { numRuns: 500, seed: 1 },
    );
  });

  test('an agent that knows no defaults does not lay them on top', () => {
    const text = layersManifest('db', flatten([defaults(baseline), scope({ [count]: '1' })], 'db'));
    expect(text.match(/# layer: .*\n.*/g)).toEqual([`# layer: global\n      ${count}=1`]);
    expect(layeredKeysIn(text).map(({ key, isDefault }) => [key, isDefault])).toEqual([
      ['vm.dirty_ratio', true],
      ['vm.swappiness', true],
      [count, undefined],
    ]);
  });
});
