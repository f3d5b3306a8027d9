import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import type { Manifest } from '../../../hack/lib/objects.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import { needProgram, newPair, type Outcome, runProcess, sourceConfigMap, tunebridge } from '../../support/index.js';
import { adminConfigMap, nodePool, source, tuned, yamlOf } from '../../support/tuning-files.js';

const metadata = { labels: { fast: 'on' }, annotations: { 'tuned.openshift.io/deferred': 'always' } };
const net = tuned('[sysctl]\nvm.swappiness=10  \n\t# é', { metadata, rule: { match: [{ label: 'a', value: '010' }] } });
const disk = tuned('[vm]\ntransparent_hugepages=never', { name: 'disk', rule: { operand: { debug: false } } });

const run = (args: string[], ...objects: unknown[]) => tunebridge([...args, '-'], { input: yamlOf(...objects) });
const objectsIn = ({ stdout }: Outcome): Manifest[] =>
  parseAllDocuments(stdout, { version: '1.1' }).map((document) => document.toJS());
const namesIn = (outcome: Outcome) => objectsIn(outcome).map((object) => object.metadata.name);

function essenceOf({ metadata: { name, namespace, labels, annotations }, spec }: Manifest) {
  return { name, namespace, labels, annotations, spec };
}

describe.concurrent('render', () => {
  test('prints what sync writes, and import brings that back without a hosted write', async () => {
    const pair = await newPair();
    const sources = [source('a', 'workers', net, disk), source('b', 'infra', net), source('c', 'workers', net)];
    for (const one of sources) await pair.put(one);
    await pair.sync();
    const written = await pair.tuneds();
    const rendered = await run(['render', '--target-namespace', pair.namespace], ...sources);
    expect(written).toHaveLength(3);
    expect(objectsIn(rendered).map(essenceOf)).toEqual(written.map(essenceOf));

    const items = written.map((one) => ({ ...one, apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned' }));
    const imported = await run(['import', '--nodepool', 'workers'], { apiVersion: 'v1', kind: 'List', items });
    expect(imported).toMatchObject({ code: 0, stderr: expect.stringContaining('--nodepool infra') });
    expect(imported.stdout).not.toMatch(/resourceVersion|managedFields|tunebridge\.dev|infra/);
    for (const one of objectsIn(imported)) await pair.put(one);
    for (const name of ['a', 'c']) await pair.deleteSource(name);
    expect((await pair.sync()).code).toBe(0);
    expect(await pair.writes()).toHaveLength(3);
  });

  test('prints what kubectl applies, and a bridge then finds nothing to change', async () => {
    const [pair, kubectl] = await Promise.all([newPair(), needProgram('kubectl')]);
    const workers = source('a', 'workers', net, disk);
    const { stdout: input } = await run(['render', '--target-namespace', pair.namespace], workers);
    const kubeconfig = pair.hosted.kubeconfigFile({ token: pair.hosted.tokens.admin });
    expect(await runProcess(kubectl, ['--kubeconfig', kubeconfig, 'apply', '-f', '-'], { input })).toMatchObject({
      code: 0,
    });
    await pair.put(workers);
    expect(await pair.diff()).toMatchObject({ code: 0, stdout: '' });
    expect(await pair.tuneds()).toHaveLength(2);
  });

  test('prints nothing if any input is unreadable', async () => {
    const outcome = await run(['render'], source('a', 'workers', net), source('b', 'infra', { kind: 'Pod' }));
    expect(outcome).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('[WrongKind]') });
  });

  test('asks for a pool that it does not know, and then prints only that pool', async () => {
    const objects = [disk, source('b', 'infra', net)];
    expect(await run(['render'], ...objects)).toMatchObject({ code: 2, stdout: '' });
    const { stdout } = await run(['render', '--nodepool', 'workers', '-o', 'json'], ...objects);
    expect(JSON.parse(stdout)).toMatchObject({ items: [{ metadata: { name: hostedName('disk', 'workers') } }] });
  });

  test("gives an admin's ConfigMap to each pool that lists it", async () => {
    const outcome = await run(['render'], adminConfigMap('a', net), nodePool('x', 'c', 'a'), nodePool('y', 'c', 'a'));
    expect(namesIn(outcome)).toEqual([hostedName('net', 'x'), hostedName('net', 'y')].toSorted());
  });

  test('uses a narrowed source only for its cluster', async () => {
    const narrowed = sourceConfigMap({ namespace: 'cp', labels: { 'tunebridge.dev/cluster': 'blue' } });
    expect(await run(['render'], narrowed)).toMatchObject({ stdout: '', stderr: expect.stringContaining('--cluster') });
    expect(namesIn(await run(['render', '--cluster', 'blue'], narrowed))).toHaveLength(1);
  });

  test("does not let one namespace's source outrank another's", async () => {
    const sources = ['one', 'two'].map((namespace) => sourceConfigMap({ namespace }));
    expect(await run(['render'], ...sources)).toMatchObject({ code: 2, stdout: '' });
    expect(namesIn(await run(['render', '-n', 'two'], ...sources))).toHaveLength(1);
  });
});

describe.concurrent('import', () => {
  const flags = ['import', '--nodepool', 'workers', '-n', 'cp'];

  test("wraps each Tuned but the cluster's own, under a name that HyperShift does not use", async () => {
    const names = ['default', 'rendered', 'tuned-a', hostedName('b', 'workers')];
    const outcome = await run(flags, ...names.map((name) => tuned('[main]', { name })));
    const labels = { 'hypershift.openshift.io/tuned-config': 'true', 'hypershift.openshift.io/nodePool': 'workers' };
    expect(objectsIn(outcome)).toMatchObject(
      ['tuned-a', 'b'].map((name) => ({
        metadata: { name: `tuning-${hostedName(name, 'workers')}`, namespace: 'cp', labels },
      })),
    );
  });

  test("drops other tools' marks, and keeps the author's own", async () => {
    const labels = { team: 'db', 'app.kubernetes.io/instance': 'a', 'kapp.k14s.io/app': '1', 'helm.sh/chart': 'a' };
    const annotations = {
      'argocd.argoproj.io/tracking-id': 'a',
      'kubectl.kubernetes.io/last-applied-configuration': '',
    };
    const { stdout } = await run(flags, tuned('[main]', { metadata: { labels, annotations } }));
    expect(stdout).toContain('team: db');
    expect(stdout).not.toMatch(/instance|kapp|helm|argocd|kubectl/);
  });

  test.for([
    ['an unreadable Tuned', [net, { ...disk, spec: [] }]],
    ['two different Tuneds of one name', [net, tuned('[main]', { name: hostedName('net', 'workers') })]],
    ['no Tuned', [source('a', 'workers', net)]],
  ] as const)('prints nothing for %s', async ([, objects]) => {
    expect(await run(flags, ...objects)).toMatchObject({ code: 1, stdout: '' });
  });
});
