import { describe, expect, it } from 'vitest';
import { adminConfigMap, findingsIn, nodePool, source, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const data = '[sysctl]\nvm.swappiness=10';
const warning = (rule: string, text: string) => ({ severity: 'warning', rule, message: expect.stringContaining(text) });

describe('a match', () => {
  const matching = (item: object) =>
    findingsIn(yamlOf(tuned(data, { rule: { match: [{ label: 'a' }, { label: 'b', match: [item] }] } })));

  it.for([
    ['disk=ssd', '"label: disk" and "value: ssd"'],
    ['example.com/disk == ssd', '"label: example.com/disk" and "value: ssd"'],
    ['disk: ssd', '"value: ssd"'],
    ['disk="ssd"', '"value: ssd"'],
    ['node-role.kubernetes.io/worker=', `"value: ''"`],
    ['disk in (ssd,nvme)', 'each other value'],
    ['disk=ssd,zone=a', 'inside that item'],
    ['disk!=ssd', 'cannot exclude'],
    ['a/b/c', 'only its name'],
  ])('on the label %j is faulted on its line', async ([label = '', fix = '']) => {
    expect(await matching({ label })).toMatchObject([
      { ...warning('ImpossibleMatch', fix), text: expect.stringContaining(label) },
    ]);
  });

  it('may have an empty value, but no list or pattern', async () => {
    expect(await matching({ label: 'disk', value: '' })).toEqual([]);
    for (const value of ['ssd,nvme', '*'])
      expect(verdicts(await matching({ label: 'disk', value }))).toEqual(['warning ImpossibleMatch']);
  });
});

describe('a NodePool', () => {
  const configMap = adminConfigMap('db-tuning', tuned(data));
  const pool = yamlOf(nodePool('workers', 'blue', 'db-tuning'));

  it.for([
    ['name: db-tuning', 'name: db-tunning', 'did you mean "db-tuning"?'],
    ['name: db-tuning', 'name: other', 'no NodePool lists: "db-tuning"'],
    ['name: db-tuning', 'db-tuning', '"- name: db-tuning"'],
    ['name: db-tuning', 'nmae: db-tuning', 'names no ConfigMap'],
    ['- name: db-tuning', 'name: db-tuning', '"- name: db-tuning"'],
    ['namespace: clusters', 'namespace: other', 'is in the namespace "clusters"'],
    ['tuningConfig', 'tuningConfigs', 'did you mean "tuningConfig"?'],
    ['tuningConfig', 'tunedConfig', 'did you mean "tuningConfig"?'],
    ['tuningConfig', 'tuning', 'did you mean "tuningConfig"?'],
    ['  tuningConfig', 'tuningConfig', 'directly in "spec"'],
    ['  tuningConfig', '  management:\n   tuningConfig', 'directly in "spec"'],
    ['tuningConfig', 'config', 'move it to spec.tuningConfig'],
  ])('with %j written as %j points nowhere', async ([right = '', wrong = '', fix = '']) => {
    const text = `${yamlOf(configMap)}---\n${pool.replace(right, wrong)}`;
    expect(await findingsIn(text)).toMatchObject([warning('NodePoolPointsNowhere', fix)]);
  });

  it('is faulted on the line of the name, unless it switches the rule off', async () => {
    const plain = yamlOf({ ...configMap, data: { a: 'b' } }).replace('db-tuning', 'db');
    expect(await findingsIn(`${plain}---\n${pool.replace('db-tuning', 'db')}`)).toMatchObject([
      { ...warning('NodePoolPointsNowhere', 'holds no tuning'), text: '- name: db' },
    ]);
    const annotation = 'metadata:\n  annotations: {tunebridge.dev/ignore: NodePoolPointsNowhere}';
    expect(await findingsIn(pool.replace('metadata:', annotation))).toEqual([]);
  });
});

describe('ownership marks', () => {
  it.for([
    ['labels', 'app.kubernetes.io/instance', 'Argo CD'],
    ['annotations', 'argocd.argoproj.io/tracking-id', 'Argo CD'],
    ['labels', 'kustomize.toolkit.fluxcd.io/name', 'Flux'],
    ['labels', 'helm.toolkit.fluxcd.io/namespace', 'Flux'],
    ['annotations', 'meta.helm.sh/release-name', 'Helm'],
    ['labels', 'app.kubernetes.io/managed-by', 'managed-by'],
    ['labels', 'kapp.k14s.io/app', 'kapp'],
    ['labels', 'applyset.kubernetes.io/part-of', 'ApplySet'],
    ['annotations', 'kubectl.kubernetes.io/last-applied-configuration', 'kubectl'],
  ])("in a Tuned's %s, %s is warned of", async ([field = '', key = '', tool = '']) => {
    const marked = tuned(data, { metadata: { [field]: { [key]: 'Helm' } } });
    for (const object of [marked, source('a', 'workers', marked)])
      expect(await findingsIn(yamlOf(object))).toMatchObject([warning('OwnershipMark', tool)]);
  });

  it('belong on the ConfigMap, and a key that only steers a tool is none', async () => {
    const steered = tuned(data, { metadata: { annotations: { 'argocd.argoproj.io/sync-wave': '1' } } });
    const { metadata, ...rest } = source('a', 'workers', steered);
    const labels = { ...metadata.labels, 'app.kubernetes.io/instance': 'app' };
    expect(await findingsIn(yamlOf({ ...rest, metadata: { ...metadata, labels } }))).toEqual([]);
  });
});
