import { describe, expect, it } from 'vitest';
import type { FleetTuningStatus, RevisionSpec } from '../../../src/api/fleet-tuning.js';
import { generate, type ObservedLayers } from '../../../src/rollout/generate.js';
import { nextHoldings } from '../../../src/rollout/holdings.js';
import { type Holding, type Holdings, layersOf } from '../../../src/rollout/ledger.js';
import { inheritedLayers, lossesOf } from '../../../src/rollout/losses.js';
import type { HoldingInput } from '../../../src/rollout/next-holding.js';
import { contentFor, revisionOf } from '../../../src/rollout/revision.js';
import type { Layer } from '../../../src/tuned/layers/stack.js';

const sysctls = (keys: string) => Object.fromEntries(Array.from(keys, (key) => [`vm.${key}`, '1']));
const global = (keys: string): Layer => ({ name: 'global', sysctls: sysctls(keys) });
const pool = (name: string, keys = 'a'): Layer => ({ name: 'pool', nodePools: [name], sysctls: sysctls(keys) });

function cluster(before: Layer[], scopes: Layer[], holdings: Holdings = {}): ObservedLayers {
  return {
    name: 'blue',
    isReadable: true,
    holdings,
    reported: [],
    scopes,
    declaredScopes: scopes,
    keptScopes: [],
    removed: [],
    populatedPools: ['workers'],
    scopeProblems: [],
    sources: generate([...before, ...layersOf(holdings)]),
    delivery: { by: 'bridge', mayPrune: true },
  };
}

function causes(observed: ObservedLayers, inputs: HoldingInput[] = [], heldFor?: string): string[] {
  const losses = lossesOf(observed, nextHoldings(observed.holdings, inputs), inputs, () => heldFor);
  return losses.map(({ doubt }) => doubt?.cause ?? 'limit');
}

it.for<[string, Layer[], Layer[], string[]]>([
  ['is deleted', [global('a')], [], ['limit']],
  ['is cleared', [global('a')], [global('')], ['limit']],
  ['keeps one key of three', [global('abc')], [global('a')], ['limit']],
  ['keeps half', [global('ab')], [global('a')], []],
  ['has its only key replaced', [global('a')], [global('b')], []],
  ['hands its keys to another layer', [pool('workers')], [global('a')], []],
  ['moves to a pool with no node', [pool('workers')], [pool('wrokers')], ['move']],
  ['moves back', [pool('workers'), pool('wrokers')], [pool('workers')], []],
  ['goes, while an empty pool has long had its keys', [pool('workers'), pool('gpu')], [pool('gpu')], ['limit']],
  ['goes, and no pool with its keys has a node', [pool('infra'), pool('gpu')], [pool('gpu')], ['limit']],
])('a scope that %s', ([, before, after, expected]) => {
  expect(causes(cluster(before, after))).toEqual(expected);
});

it("a scope's move is held while the Nodes cannot be seen", () => {
  const unseen = (before: Layer[]) => ({ ...cluster(before, [pool('wrokers')]), populatedPools: undefined });
  expect(causes(unseen([pool('workers')]))).toEqual(['move']);
  expect(causes(unseen([pool('workers'), pool('wrokers')]), [], 'move')).toEqual(['move']);
});

describe('a FleetTuning', () => {
  const labels = { labels: { tier: 'gold' }, namespaceLabels: {} };
  const selecting = (tier: string, keys = 'a'): RevisionSpec => ({
    clusterSelector: { matchLabels: { tier } },
    sysctls: sysctls(keys),
  });
  const held: Holding = { uid: 'u', stable: { sysctls: sysctls('a') } };
  const trialOf = (spec: RevisionSpec) => ({ content: contentFor(spec, labels), givenAt: '', witnesses: '' });
  const wave = (spec: RevisionSpec, more: Partial<HoldingInput> = {}, status: FleetTuningStatus = {}): HoldingInput => {
    const progress = { attempt: '', revision: '', wave: 1, phase: 'Progressing' } as const;
    const tuning = { name: 't', uid: 'u', status: { lastGood: revisionOf(selecting('gold')), progress, ...status } };
    return { tuning, cluster: 'cp/blue', labels, spec, grant: trialOf(spec), ...more };
  };
  const [tin, astray] = [selecting('tin'), { ...selecting('gold'), nodePools: ['wrokers'] }];

  it.for<[string, HoldingInput, string[]]>([
    ['changes its keys', wave(selecting('gold', 'b')), []],
    ['removes its keys', wave(selecting('gold', '')), []],
    ['comes to select other clusters', wave(tin), ['limit']],
    ['goes back to a revision that selects other clusters', wave(tin, {}, { previous: revisionOf(tin) }), []],
    ['comes to reach no node', wave(astray, { goesNowhere: true }), ['limit']],
    ['has not come to this wave', wave(tin, { grant: undefined }), []],
    [
      'is left by the cluster',
      wave(tin, { grant: undefined }, { lastGood: revisionOf(tin), progress: undefined }),
      ['limit'],
    ],
  ])('that %s', ([, input, expected]) => {
    expect(causes(cluster([], [], { t: held }), [input])).toEqual(expected);
  });

  it('is counted in a cluster that has an earlier revision on trial', () => {
    const onTrial = { ...held, trial: trialOf(selecting('gold', 'ab')) };
    expect(causes(cluster([], [], { t: onTrial }), [wave(tin)])).toEqual(['limit']);
  });

  it('stays held between grants, until the slip is mended', () => {
    const between = (spec: RevisionSpec) =>
      causes(cluster([], [], { t: held }), [wave(spec, { grant: undefined })], 'limit');
    expect([between(tin), between(selecting('gold', 'ab'))]).toEqual([['limit'], []]);
  });

  it('that was read back from the hosted cluster needs an approval to leave', () => {
    const key = { key: 'vm.swappiness', value: '1', isOptional: false, layer: 'fleettuning/t', pool: 'ALL' };
    const { holdings } = inheritedLayers({ inheritedLayers: [key] }, new Set());
    expect(causes(cluster([], [], holdings), [wave(tin, {}, { lastGood: undefined })])).toEqual(['restore']);
    expect(inheritedLayers({ inheritedLayers: [key] }, new Set(['fleettuning/t'])).holdings).toEqual({});
  });
});
