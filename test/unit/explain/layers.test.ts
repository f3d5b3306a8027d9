import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { loadInputs } from '../../../src/cli/common/manifests.js';
import { explanationView } from '../../../src/cli/explain/view.js';
import { explain } from '../../../src/explain/explain.js';
import { fromCluster } from '../../../src/explain/from-cluster.js';
import { fromFiles } from '../../../src/explain/from-files.js';
import { declaredKeys } from '../../../src/explain/layers.js';
import { PlanEffects } from '../../../src/explain/plan-effects.js';
import { readScope } from '../../../src/scopes/scope.js';
import { fleetTuning, generatedTuned, scopeConfigMap } from '../../support/generated.js';
import { source, tuned, yamlOf } from '../../support/tuning-files.js';

const layers = [
  fleetTuning({ sysctls: { 'vm.swappiness': '2', 'kernel.pid_max': '99999' } }),
  scopeConfigMap({ 'vm.swappiness': '3', 'vm.dirty_ratio': '5' }),
  scopeConfigMap({ 'vm.swappiness': '4' }, 'w'),
  scopeConfigMap({ 'vm.swappiness': '9' }, 'other'),
];
const admins = (main = '') =>
  source('s', 'w', tuned(`[main]\n${main}\n[sysctl]\nvm.swappiness=1\n[vm]\ndirty_ratio=7`));

async function explainFiles(
  objects: unknown[],
  openshift = false,
  cluster?: string,
  clusterLabels?: Record<string, string>,
) {
  const { inputs, surroundings } = await loadInputs(['-'], {
    openshift,
    clusterLabels,
    stdin: Readable.from([Buffer.from(yamlOf(...objects))]),
  });
  const question = fromFiles(inputs, surroundings, { pool: 'w', cluster, nodeLabels: {}, isNto: openshift });
  if ('choose' in question) throw new Error(`it asks for a ${question.choose}`);
  return explain(question);
}

describe('from files', () => {
  it.for<[string | undefined, string, string[]]>([
    ['green', '2', []],
    ['blue', '1', []],
    [undefined, '1', ['SourceNarrowed']],
  ])("counts green's scope for the cluster %s only if that is the one", async ([cluster, value, reasons]) => {
    const scopes = [
      scopeConfigMap({ 'vm.swappiness': '1' }),
      scopeConfigMap({ 'vm.swappiness': '2' }, undefined, 'cp', 'green'),
    ];
    for (const objects of [scopes, scopes.toReversed()]) {
      const { sections, problems } = await explainFiles(objects, false, cluster);
      expect([sections.sysctl!['vm.swappiness']!.value, problems.map(({ reason }) => reason)]).toEqual([
        value,
        reasons,
      ]);
    }
  });

  it('each value names its layer and all that it overrides', async () => {
    const explanation = await explainFiles([admins(), ...layers]);
    const { value, origin, overrides } = explanation.sections.sysctl!['vm.swappiness']!;
    expect([value, origin.layer]).toEqual(['4', 'pool']);
    expect(yamlOf(admins(), ...layers).split('\n')[origin.line! - 1]).toContain('vm.swappiness = 4');
    expect(overrides.map((one) => `${one.text} ${one.origin.layer ?? one.origin.profile}`)).toEqual([
      '1 net',
      '2 fleettuning/baseline',
      '3 global',
    ]);
    expect(explanation.sections.vm).toEqual({});
    expect(explanation.problems).toEqual([]);
    const text = explanationView(explanation, (_, line) => line);
    expect(text).toContain("vm.swappiness = 3 is not in effect: the pool's scope overrides it");
    expect(text).toContain('overrides 2 from the FleetTuning baseline');
  });

  it.for<[Record<string, string> | undefined, string, string[]]>([
    [{ env: 'prod' }, '2', []],
    [{ env: 'test' }, '1', []],
    [undefined, '2', ['SelectorsAssumed']],
  ])('a FleetTuning counts by the cluster labels %o', async ([labels, value, reasons]) => {
    const prod = fleetTuning({ clusterSelector: { matchLabels: { env: 'prod' } }, sysctls: { 'vm.swappiness': '2' } });
    const { sections, problems } = await explainFiles([admins(), prod], false, undefined, labels);
    expect([sections.sysctl!['vm.swappiness']!.value, problems.map(({ reason }) => reason)]).toEqual([value, reasons]);
  });

  it.for<[string, unknown[], string, string[]]>([
    ['no other profile', [], 'tunebridge-w', ['kernel.pid_max', 'vm.dirty_ratio', 'vm.swappiness']],
    ['a profile that lacks the include', [admins()], 'net', []],
    ['a profile that includes them', [admins('include=-tunebridge-w')], 'net', ['kernel.pid_max']],
  ])('under NTO, with %s', async ([, objects, profile, keys]) => {
    const explanation = await explainFiles([...objects, ...layers], true);
    expect(explanation.profile).toBe(profile);
    expect(explanation.layers.filter(({ inEffect }) => inEffect).map(({ key }) => key)).toEqual(keys);
    expect(explanation.sections.sysctl?.['kernel.pid_max']?.origin.layer).toBe(
      keys.length > 0 ? 'fleettuning/baseline' : undefined,
    );
  });
});

const hosted = (one: ReturnType<typeof generatedTuned>): any => ({
  ...one,
  annotations: {},
  digest: JSON.stringify(one.spec),
});
const all = hosted(generatedTuned('ALL', { 'vm.swappiness': '3' }));
const own = hosted(generatedTuned('w', { 'vm.swappiness': '3' }, { 'vm.swappiness': '4' }));

it.for<[string, string[]]>([
  ['w', ['global false', 'pool true']],
  ['new', ['global true']],
])('a live node of the pool %s gets its layers, and not their rule', ([pool, expected]) => {
  const nodeLabels = { 'kubernetes.io/os': 'linux' };
  const explanation = explain({ pool, nodeLabels, ...fromCluster(pool, [all, own], []) });
  expect(explanation.rules).toEqual([]);
  expect(explanation.layers.map(({ layer, inEffect }) => `${layer} ${inEffect}`)).toEqual(expected);
});

it("a live node shows every layer that was beaten, with its ConfigMap's line or its revision", () => {
  const scopes = [scopeConfigMap({ 'vm.swappiness': '3' }), scopeConfigMap({ 'vm.swappiness': '4' }, 'w')].map(
    ({ metadata, data }) => ({ ...metadata, data, reading: readScope(data) }),
  );
  const edits = [{ revision: 'abc', manager: 'argocd', keys: ['sysctls.vm.swappiness=2'] }];
  const holdings = { base: { uid: 'u', stable: { sysctls: { 'vm.swappiness': '2' }, edits } } };
  const ledger = { version: 1 as const, cluster: 'blue', holdings, problems: [] };
  const stack = declaredKeys({ scopes, ledger, statuses: new Map() }, 'w');
  expect(stack[0]?.edit).toEqual({ revision: 'abc', manager: 'argocd' });
  const ask = (tuneds: any[]) => explain({ pool: 'w', nodeLabels: {}, ...fromCluster('w', tuneds, [], false, stack) });
  expect(ask([own]).sections.sysctl!['vm.swappiness']).toMatchObject({
    origin: { layer: 'pool', source: 'cp/tunebridge-sysctls-pool-w', line: 1 },
    overrides: [{ text: '2' }, { text: '3' }],
  });
  const behind = ask([all]);
  expect(behind.sections.sysctl!['vm.swappiness']!.value).toBe('3');
  expect(behind.problems.map(({ reason }) => reason)).toContain('TunedDiffers');
});

it("diff shows a change of layers as one of settings, against the profile's or ALL's", () => {
  const profile = { ...hosted({ ...own, spec: tuned('[sysctl]\nvm.swappiness=1').spec }), name: 'net' };
  const create = (one: any): any => ({ verb: 'create', name: one.name, tuned: one });
  const setting = { kind: 'setting', key: 'vm.swappiness' };
  expect(new PlanEffects().of([profile], [create(all)])).toMatchObject([
    { ...setting, pool: 'ALL', before: undefined, after: '3' },
    { ...setting, pool: 'w', before: '1', after: '3' },
    { kind: 'override', pool: 'w' },
  ]);
  expect(new PlanEffects().of([profile, all], [create(own)])).toMatchObject([
    { ...setting, before: '3', after: '4' },
    { kind: 'override' },
  ]);
  expect(new PlanEffects().of([profile], [create(own)], true)).toMatchObject([{ kind: 'override' }]);
});
