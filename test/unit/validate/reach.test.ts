import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { clusterLabelsFlag } from '../../../src/cli/common/flags.js';
import { type LoadOptions, loadInputs } from '../../../src/cli/common/manifests.js';
import { assumptionsOf } from '../../../src/validate/reach.js';
import { fleetTuning, scopeConfigMap } from '../../support/generated.js';
import { yamlOf } from '../../support/tuning-files.js';

const sysctls = { 'vm.swappiness': '10' };
const namespace = (name: string, labels?: object) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
});

async function standing(selectors: object, others: unknown[], options: Partial<LoadOptions> = {}) {
  const stdin = Readable.from([Buffer.from(yamlOf(fleetTuning({ ...selectors, sysctls }), ...others))]);
  const { inputs } = await loadInputs(['-'], { ...options, stdin });
  const [tuning, scope] = inputs;
  if (tuning!.layer === undefined) return 'left out';
  return assumptionsOf(tuning!.reachIn!(scope?.namespace)!).length > 0 ? 'assumed' : 'selected';
}

describe('--cluster-labels', () => {
  it('takes pairs, and may be repeated or empty', () => {
    expect(clusterLabelsFlag.parse('a=1, x.io/b=', { c: '3' })).toEqual({ a: '1', 'x.io/b': '', c: '3' });
    expect(clusterLabelsFlag.parse('')).toEqual({});
  });

  it.for(['a', 'a!=1', 'a=1,', 'a=1=2', 'a=1,a=2', 'a=b c'])('refuses %j', (text) => {
    expect(() => clusterLabelsFlag.parse(text)).toThrow(/label/);
  });
});

describe('a FleetTuning among files', () => {
  it.for<[Record<string, string> | undefined, string]>([
    [undefined, 'assumed'],
    [{ env: 'prod', region: 'eu' }, 'selected'],
    [{ env: 'dev' }, 'left out'],
    [{}, 'left out'],
  ])('that selects env=prod is, for the labels %j, %s', async ([clusterLabels, expected]) => {
    expect(await standing({ clusterSelector: { matchLabels: { env: 'prod' } } }, [], { clusterLabels })).toBe(expected);
  });

  const scope = scopeConfigMap(sysctls);
  const crowd = Array.from({ length: 600 }, (_, index) => namespace(`n${index}`));
  it.for<[string, object, unknown[], string]>([
    ['no Namespace', { team: 'db' }, [scope], 'assumed'],
    ['a Namespace with the label', { team: 'db' }, [scope, namespace('cp', { team: 'db' })], 'selected'],
    ['one without it', { team: 'db' }, [scope, namespace('cp')], 'left out'],
    [
      'one in a List',
      { team: 'db' },
      [scope, { apiVersion: 'v1', kind: 'List', items: [namespace('cp')] }],
      'left out',
    ],
    ['one among more than a file may have objects', { team: 'db' }, [scope, ...crowd, namespace('cp')], 'left out'],
    ["another's Namespace", { team: 'db' }, [scope, namespace('other')], 'assumed'],
    ['its name', { 'kubernetes.io/metadata.name': 'cp' }, [scope], 'selected'],
    ['another name', { 'kubernetes.io/metadata.name': 'other' }, [scope], 'left out'],
    ['no name', { 'kubernetes.io/metadata.name': 'cp' }, [scopeConfigMap(sysctls, undefined, '')], 'assumed'],
  ])('has its namespaceSelector settled with %s', async ([, matchLabels, others, expected]) => {
    expect(await standing({ namespaceSelector: { matchLabels } }, others, { clusterLabels: {} })).toBe(expected);
  });
});
