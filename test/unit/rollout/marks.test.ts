import * as fc from 'fast-check';
import mapValues from 'lodash/mapValues.js';
import sortBy from 'lodash/sortBy.js';
import { expect, test } from 'vitest';
import { contentHashOf, digestOf } from '../../../src/api/content.js';
import { hostedPoolLabel, trialAnnotation } from '../../../src/api/names.js';
import type { NodeGroup } from '../../../src/api/roll-call.js';
import { withoutWaits } from '../../../src/plan/facts.js';
import { placeholderHandover } from '../../../src/plan/layer-guards.js';
import { plan } from '../../../src/plan/plan.js';
import { judgeTrial } from '../../../src/rollout/evidence.js';
import { type Holdings, type LayerContent, layersOf } from '../../../src/rollout/ledger.js';
import { targetOf } from '../../../src/rollout/targets.js';
import { flatten, flattenTuneds } from '../../../src/tuned/layers/stack.js';
import { agentTuneds, isLayersTuned, layeredKeysOf } from '../../../src/tuned/layers/tuned.js';
import { withoutAttempts } from '../../../src/tuned/layers/undo.js';
import { digestOfTuned } from '../../../src/tuned/layers/whole.js';
import { hostedTunedsFor, onTrial, sourcesFor } from '../../support/generated.js';

const KEY = 'vm.swappiness';
const set = (value: string, nodePools?: string[]): LayerContent => ({ sysctls: { [KEY]: value }, nodePools });
const marked = (...cluster: Parameters<typeof hostedTunedsFor>) =>
  hostedTunedsFor(...cluster).flatMap(({ labels, annotations }) =>
    trialAnnotation in annotations ? labels[hostedPoolLabel] : [],
  );

test('only what a trial changes is marked, only while nodes may undo it, and no hash knows of it', () => {
  const other = { uid: 'uid', stable: { sysctls: { 'vm.dirty_ratio': '5' } } };
  const tuning = onTrial(set('10', ['db']), set('1', ['db']));
  const proven = { other, tuning: { uid: 'uid', stable: set('1', ['db']) } };
  expect(marked({ other, tuning })).toEqual(['db']);
  expect(marked(proven)).toEqual([]);
  expect(marked({ tuning: { ...tuning, trial: { ...tuning.trial!, revertAfterMs: undefined } } })).toEqual([]);
  expect(marked({ tuning }, [], { by: 'operator' })).toEqual([]);
  expect(contentHashOf(hostedTunedsFor({ other, tuning }))).toBe(contentHashOf(hostedTunedsFor(proven)));
});

test('from the marks alone, a node of any pool gets exactly the layers without any choice of trials', () => {
  const keys = fc.dictionary(
    fc.constantFrom(KEY, 'vm.dirty_ratio', 'vm.dirty_bytes', '-kernel.domainname', 'net.ipv4.conf.*.rp_filter'),
    fc.constantFrom('1', '2', '>3', 'it\'s "a\\b"'),
    { maxKeys: 3 },
  );
  const whole = (name: string) =>
    fc.constantFrom("'1'", 'é\n---\n').map((text) => ({ name, profile: [{ name, data: `[main]\nsummary=${text}` }] }));
  const content = fc.option(
    fc.record(
      {
        sysctls: keys,
        defaults: keys,
        tuneds: fc.tuple(whole('x'), whole('y')).chain((all) => fc.subarray(all)),
        nodePools: fc.subarray(['db', 'web'], { minLength: 1 }),
        replaces: fc.constant(['a/uid']),
      },
      { requiredKeys: ['sysctls'] },
    ),
    { nil: undefined },
  );
  const holding = fc.tuple(content, content).map(([stable, tried]) => onTrial(stable, tried));
  const orphan = content.map((stable) => ({ uid: 'uid', stable: stable && { ...stable, replaces: undefined } }));
  const cluster = fc.record({ a: orphan, b: holding, c: holding });

  fc.assert(
    fc.property(cluster, keys, fc.subarray(['b', 'c']), (holdings, sysctls, names) => {
      const scopes = [{ name: 'global', sysctls }];
      const hosted = hostedTunedsFor(holdings, scopes);
      const without = mapValues(holdings, (one, name) => (names.includes(name) ? { ...one, trial: undefined } : one));
      const layers = [...layersOf(without), ...scopes];
      const attempts = names.map((fleetTuning) => ({ fleetTuning, attempt: 'first' }));

      for (const pool of ['db', 'web', 'other']) {
        const tuneds = agentTuneds(withoutAttempts(agentTuneds(hosted, pool), attempts), pool);
        const wholes = sortBy(tuneds, 'name').filter((one) => !isLayersTuned(one) && one.spec.profile !== undefined);
        const held = [layeredKeysOf(tuneds.find(isLayersTuned)?.spec ?? {}), wholes.map(({ spec }) => digestOf(spec))];
        expect(held).toEqual([
          flatten(layers, pool),
          flattenTuneds(layers, pool).map(({ tuned }) => digestOfTuned(tuned)),
        ]);
      }
    }),
    { seed: 7, numRuns: 150 },
  );
});

test('a Tuned leaves after the placeholder with its mark has come, and is back before that leaves', () => {
  const stable = { sysctls: {}, tuneds: [{ name: 'db', profile: [{ name: 'db', data: '[main]' }] }] };
  const [proven, removing] = [{ net: { uid: 'uid', stable } }, { net: onTrial(stable, undefined) }];
  const heldBetween = (before: Holdings, after: Holdings) => {
    const rest = { namespace: '', uid: '', resourceVersion: '', terminating: false, createdAtMs: 0 };
    const present = hostedTunedsFor(before).map((tuned) => ({ ...rest, ...tuned }));
    const { changes } = plan({ sources: sourcesFor(after), present, misdirected: [], targetNamespace: '' });
    const facts = { ...withoutWaits('all'), unmade: () => changes };
    return changes.map((one) => [one.verb, one.name.split('-')[0], placeholderHandover(one, facts) !== undefined]);
  };
  expect(heldBetween(proven, removing)).toEqual([
    ['delete', 'db', true],
    ['create', 'tunebridge', false],
  ]);
  expect(heldBetween(removing, proven)).toEqual([
    ['create', 'db', false],
    ['delete', 'tunebridge', true],
  ]);
  expect(heldBetween(removing, {})).toEqual([['delete', 'tunebridge', false]]);
});

test.for([
  ['baseline', 'second', 'Failed', 'a node was cut off, and undid this revision (worker-1: it says so)'],
  ['baseline', 'first', 'Waiting', 'a node has not reported this revision'],
  ['another', 'second', 'Passed', 'its nodes have applied this revision'],
] as const)(
  "a node that undid %s's %s attempt leaves baseline's second %s",
  ([fleetTuning, attempt, state, message]) => {
    const group: NodeGroup = {
      pool: 'db',
      health: 'degraded',
      failing: fleetTuning === 'baseline' ? [KEY] : [],
      undone: [{ fleetTuning, attempt }],
      ids: 'a',
      example: 'worker-1: it says so',
    };
    expect(standingOf(group, 'a')).toEqual({ state, message });
  },
);

test.for([
  [{ undone: [{ fleetTuning: 'baseline', attempt: 'second' }] }, 'was cut off, and undid this revision (b: so)'],
  [{ failing: [KEY] }, `is Degraded by ${KEY} (b: so)`],
  [{}, 'that was healthy is Degraded (as is b: so)'],
  [{ health: 'notReady' }, 'that was up is not Ready (as is b: so)'],
] as [Partial<NodeGroup>, string][])(
  'an example that was in trouble before is set apart only where the blame is for a change: %j',
  ([traits, blame]) => {
    const group: NodeGroup = { pool: 'db', health: 'degraded', ids: 'a b', example: 'b: so', ...traits };
    expect(standingOf(group, 'a').message).toBe(`a node ${blame}`);
    expect(standingOf(group, 'a b').message).not.toContain('as is');
  },
);

/** The ledger has yet to follow the rollout to its second attempt. */
function standingOf(group: NodeGroup, witnesses: string) {
  const holding = onTrial(undefined, set('1'));
  const cluster = { key: 'cp/blue', labels: {}, namespaceLabels: {}, holding, otherLayers: [], nodes: [group] };
  const progress = { attempt: 'second', revision: 'id', wave: 1, phase: 'Progressing' } as const;
  const owner = { name: 'baseline', uid: 'uid', status: { progress } };
  const revision = { id: 'id', sysctls: { [KEY]: '1' } };
  const target = targetOf(owner, revision, { ...cluster, orphans: [], idle: [], overrides: [] });
  return judgeTrial(target!, { ...holding.trial!, witnesses });
}
