import { describe, expect, it } from 'vitest';
import { fleetTuning, generatedSource, scopeConfigMap } from '../../support/generated.js';
import { findingsIn, source, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const including = (names: string) => source('s', 'w', tuned(`[main]\ninclude=${names}`));
const found = async (...objects: unknown[]) => findingsIn(yamlOf(...objects), { openshift: true });

describe("an admin's source", () => {
  it('must include the layers with a dash, and is told the spelling', async () => {
    for (const name of ['tunebridge-w', 'tunebridge-x']) {
      expect(await found(including(name), generatedSource('w'))).toMatchObject([
        { rule: 'LayersIncludeNotOptional', severity: 'error', message: expect.stringContaining('"-tunebridge-w"') },
      ]);
    }
  });

  it.for<[string, object, string[]]>([
    ['its own layers', including('openshift-node,-tunebridge-w'), []],
    ['only its layers', including('-tunebridge-w'), ['note BaseProfileLost']],
    ["another pool's", including('openshift-node,-tunebridge-x'), ['warning LayersOfOtherPool']],
    ['the pool ALL', source('s', 'ALL', tuned('[main]\ninclude=openshift-node')), ['error ReservedName']],
    [
      "the layers' Tuned",
      source('s', 'w', tuned('[main]\ninclude=openshift-node', { name: 'tunebridge-layers' })),
      ['error ReservedName'],
    ],
    [
      "the layers' profile",
      source('s', 'w', tuned('[main]\ninclude=openshift-node', { profile: 'tunebridge-w' })),
      ['error ReservedName'],
    ],
    [
      'priority 39',
      source('s', 'w', tuned('[main]\ninclude=openshift-node', { rule: { priority: 39 } })),
      ['warning LayersMayOutrank'],
    ],
  ])('with %s gets the same findings beside generated sources, which get none', async ([, object, expected]) => {
    expect(verdicts(await found(object))).toEqual(expected);
    expect(verdicts(await found(object, generatedSource('w'), generatedSource('ALL')))).toEqual(expected);
  });

  it('may include a profile of its own with the same prefix', async () => {
    const base = source('b', 'w', tuned('[main]\ninclude=openshift-node', { name: 'tunebridge-base', rule: false }));
    expect(await found(including('tunebridge-base'), base)).toEqual([]);
  });
});

describe('a scope', () => {
  it("has its findings on the file's lines", async () => {
    expect(await found(scopeConfigMap({ 'vm.swappiness': '10', 'kernel.pid_max': 'many' }))).toMatchObject([
      { rule: 'InvalidSysctlValue', text: 'kernel.pid_max = many' },
    ]);
  });

  it('may have a later version, and a twin that does not disagree', async () => {
    const scope = scopeConfigMap({ 'vm.swappiness': '10' });
    expect(await found(scope, scope, scopeConfigMap({}, 'w'))).toEqual([]);
    const twin = (name: string, value: string) => ({
      ...scopeConfigMap({ 'vm.swappiness': value }),
      metadata: { ...scope.metadata, name },
    });
    expect(await found(scope, twin('a', '20'), twin('b', '20'))).toEqual([]);
    expect(verdicts(await found(twin('a', '10'), twin('b', '20')))).toEqual(['error InvalidScope']);
    expect(await found(scope, ...['blue', 'green'].map((name) => scopeConfigMap({}, undefined, 'cp', name)))).toEqual(
      [],
    );
  });
});

describe('a FleetTuning', () => {
  it('is fine with every field', async () => {
    const clusterSelector = { matchLabels: { a: 'b' }, matchExpressions: [{ key: 'c', operator: 'Exists' }] };
    const rollout = { waves: [1, '10%'], soak: '1m', timeout: '2m', onFailure: 'Pause', maxFailedClusters: 1 };
    const spec = {
      clusterSelector,
      namespaceSelector: {},
      nodePools: ['w'],
      sysctls: { '-vm.swappiness': '1' },
      rollout,
    };
    expect(await found(fleetTuning(spec))).toEqual([]);
  });

  it.for<[object, string, string]>([
    [{ clusterSelecter: {} }, 'clusterSelecter: {}', 'did you mean "clusterSelector"'],
    [{ clusterSelector: { matchExpressions: [{ key: 'a', operator: 'In', value: 'b' }] } }, 'value: b', '"values"'],
    [{ rollout: { soke: '1m' } }, 'soke: 1m', 'in "spec.rollout"'],
    [{ rollout: { waves: ['0%'] } }, 'waves:', 'spec.rollout.waves'],
    [{ rollout: { onFailure: 'Stop' } }, 'onFailure: Stop', '"Rollback" or "Pause"'],
    [{ sysctls: { 'vm.swappiness': 10 } }, 'vm.swappiness: 10', 'quote a number'],
    [{ sysctls: { 'vm.swappiness': 'low' } }, 'vm.swappiness: low', 'spec.sysctls'],
  ])('is faulted for %j', async ([spec, text, words]) => {
    expect(await found(fleetTuning(spec))).toMatchObject([
      { severity: 'error', text, message: expect.stringContaining(words) },
    ]);
  });
});
