import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { Admin } from '../../../hack/lib/admin.js';
import { DEPLOY } from '../../../hack/lib/manifests.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode, type TestNode } from '../../support/agent.js';
import {
  type ApiServer,
  defer,
  installCrds,
  management,
  needProgram,
  ownServer,
  Pair,
  relayTo,
  runProcess,
  startControllerManager,
  startTunebridge,
  tempFolder,
  tunedText,
  uniqueName,
} from '../../support/index.js';
import { deploy } from '../deploy/hosted-release.js';
import { deployFile, isAllowed, RESTRICTED, soon, startPod } from '../deploy/release.js';
import { grantsOf, newWorkload, usesOf } from './scene.js';

const namespace = uniqueName();
const GATE = `system:serviceaccount:${namespace}:tunebridge-gate`;
const KEY = 'net.core.somaxconn';

// A garbage collector and the chart act on a whole server. The tests follow one cluster through its life, in order.
let server: ApiServer;
let node: TestNode;

beforeAll(async () => {
  server = await ownServer();
  node = await newNode(new ScratchHost({ [KEY]: 128 }), { server, namespace });
});

/** As the chart runs it. It is stopped in good order, so that the next one finds the Lease free. */
async function startGate() {
  const pod = await startPod(server, await server.admin.get('Deployment', `${namespace}/tunebridge-gate`));
  const { process } = pod;
  defer(() => process.running && process.stop());
  return {
    stop: () => process.stop(),
    scrape: async () => (await pod.get({ port: 'metrics', path: '/metrics' })).text(),
  };
}

it('lets a pod go on in a cluster with no Tuned CRD, and keeps to its namespace', async () => {
  const [db, other] = await Promise.all([newWorkload(node), newWorkload(node)]);
  startTunebridge(['gate', '--kubeconfig', server.kubeconfigFile(), '-n', db.namespace]);
  await db.run('c://1');
  await db.shows({ containerId: 'c://1', tuneds: [], blocking: [] });
  await other.hasNoConfigMap();
});

it('holds a pod until its node is tuned, and again after a restart on a node that has fallen behind', async () => {
  await installCrds(server);
  expect(await deploy(server, { targetNamespace: namespace })).toMatchObject({ code: 0, stderr: '' });
  await soon(() => isAllowed(server, GATE, { resource: 'pods', verb: 'list' }));
  await soon(() =>
    isAllowed(server, GATE, { namespace, group: 'coordination.k8s.io', resource: 'leases', verb: 'create' }),
  );
  await management.admin.createNamespace(namespace);
  const pair = new Pair(management, server, namespace);
  const source = async (value: number) => {
    await pair.putSource({ pool: node.pool, text: tunedText({ value }) });
    await soon(async () => expect(Object.values(await pair.values())).toEqual([String(value)]));
  };
  pair.run();
  await Promise.all([startGate(), source(1234)]);
  const db = await newWorkload(node);
  await db.run('c://1');
  const configMap = await db.shows({ containerId: 'c://1', blocking: [{ reason: 'NoProfile' }] });
  expect(configMap.metadata.ownerReferences).toMatchObject([{ kind: 'Pod', uid: db.uid, controller: true }]);
  await db.isTold('there is no Profile');

  const [hasty, patient] = [db.wait(['--timeout', '2s']), db.wait()];
  expect(await hasty.exited).toBe(1);
  expect(hasty.stderr).toContain('timed out after 2s: ');
  await soon(() => expect(patient.stdout).toMatch(/^waiting: Tuned net-\w+: there is no Profile/));
  const agent = node.start();
  expect(await patient.exited).toBe(0);
  expect(node.host.read(KEY)).toBe('1234');
  await db.shows({ bootId: node.host.bootId, blocking: [] });

  await agent.stop();
  await source(2345);
  await db.run('c://2');
  const again = db.wait();
  await soon(() => expect(again.stdout).toContain('OlderContent'));
  node.start();
  expect(await again.exited).toBe(0);
  expect(node.host.read(KEY)).toBe('2345');

  const { used, entries } = await usesOf(server, db.user);
  expect(used).toEqual(grantsOf(await server.admin.list('Role', db.namespace)));
  expect(new Set(entries.map(({ objectRef }) => objectRef?.namespace))).toEqual(new Set([db.namespace]));
});

it('keeps a ready file through an outage, a closed gate and a pod made anew', async () => {
  const [db, relay, gate] = await Promise.all([newWorkload(node), relayTo(server), startGate()]);
  const file = join(tempFolder('gate'), 'open');
  const holds = (text?: string) =>
    soon(() => expect(existsSync(file) ? readFileSync(file, 'utf8') : undefined).toBe(text));
  writeFileSync(file, 'stale');
  relay.refuse();
  const sidecar = db.wait(['--ready-file', file], relay.url);
  await db.run('c://1');
  await soon(() => expect(sidecar.stdout).toContain('cannot watch pods'));
  expect(existsSync(file)).toBe(false);
  await relay.resume();
  await holds('c://1\n');
  await db.patch({ annotations: { 'tunebridge.dev/gate': 'closed' } });
  await holds(undefined);
  await db.patch({ annotations: null });
  await holds('c://1\n');

  await gate.stop();
  await db.run('c://2');
  await holds(undefined);
  await db.patch({ annotations: { 'tunebridge.dev/gate': 'open' } });
  await holds('c://2\n');
  await server.admin.delete('Pod', db.key);
  await db.create();
  expect(await sidecar.exited).toBe(1);
  expect(sidecar.stderr).toContain('has been replaced');
  expect(existsSync(file)).toBe(false);
});

it('repairs hand edits, writes nothing at a restart, and deletes what no pod wants', async () => {
  const [db, gate] = await Promise.all([newWorkload(node), startGate()]);
  await db.run('c://1');
  const { data, metadata } = await db.shows({ containerId: 'c://1', blocking: [] });
  const { labels, ownerReferences } = metadata;
  for (const edit of [
    { data: { 'gate.json': '{' } },
    { metadata: { labels: null } },
    { metadata: { ownerReferences: null } },
    { immutable: true, data: { more: '' } },
  ]) {
    await server.admin.mergePatch('ConfigMap', db.configMapKey, edit);
    await soon(async () => {
      const now = await server.admin.get('ConfigMap', db.configMapKey);
      expect([now.data, now.metadata.labels, now.metadata.ownerReferences]).toEqual([data, labels, ownerReferences]);
    });
  }

  await gate.stop();
  const writes = async () =>
    (await server.writes({ user: GATE, resource: 'configmaps' })).map(({ objectRef }) => objectRef?.namespace);
  const before = (await writes()).length;
  await startGate();
  const late = await newWorkload(node);
  await late.shows({ blocking: [] });
  await soon(async () => {
    const since = (await writes()).slice(before);
    expect(since).toContain(late.namespace);
    expect(since).not.toContain(db.namespace);
  });

  await late.patch({ labels: { 'tunebridge.dev/wait-for-tuning': 'typo' } });
  await late.isTold('names "typo", which is none');
  await late.patch({ labels: null });
  await db.setStatus({ phase: 'Failed' });
  await Promise.all([late.hasNoConfigMap(), db.hasNoConfigMap()]);
});

it('makes room in a full quota, and leaves the ConfigMap to be collected with its pod', async () => {
  const flags = ['--controllers=garbagecollector,resourcequota', '--kube-api-qps=500'];
  await startControllerManager(server, flags);
  const db = await newWorkload(node);
  const place = { namespace: db.namespace, name: 'one' };
  const labels = { 'app.kubernetes.io/managed-by': 'tunebridge', 'tunebridge.dev/pod-uid': db.uid };
  await server.admin.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...place, labels } });
  await server.admin.create({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: place,
    spec: { hard: { configmaps: '1' } },
  });
  await soon(async () =>
    expect((await server.admin.get('ResourceQuota', `${db.namespace}/one`)).status.used).toEqual({ configmaps: '1' }),
  );
  const gate = await startGate();
  await db.shows({ blocking: [] });
  expect(await server.admin.list('ConfigMap', db.namespace)).toHaveLength(1);

  const first = db.configMapKey;
  await db.create({ name: 'database-1' });
  await db.isTold('exceeded quota');
  const metrics = await gate.scrape();
  expect(metrics).toContain('\ntunebridge_gate_up 1\n');
  expect(metrics).toContain('leader_election_master_status{name="tunebridge-gate"} 1');
  expect(metrics).toMatch(/^tunebridge_gate_longest_hold_seconds\{reason="Refused"\}/m);
  expect(metrics).toMatch(/^tunebridge_gate_errors_total [1-9]/m);
  await gate.stop();
  await server.admin.delete('Pod', db.key);
  await soon(async () => (await server.admin.find('ConfigMap', first)) === undefined);
});

it('has used every permission of its chart, watches only pods that opted in, and may write no other ConfigMap', async () => {
  const selectors = { labelSelector: 'app.kubernetes.io/component=gate' };
  const roles = await Promise.all(['Role', 'ClusterRole'].map((kind) => server.admin.list(kind, undefined, selectors)));
  const { used, entries } = await usesOf(server, GATE);
  expect(used).toEqual(grantsOf(roles.flat()));
  for (const { requestURI } of entries.filter(({ objectRef }) => objectRef?.resource === 'pods')) {
    expect(requestURI).toContain('labelSelector=tunebridge.dev%2Fwait-for-tuning');
  }
  const client = new Admin({
    url: server.url,
    ca: server.ca,
    token: await server.serviceAccountToken(namespace, 'tunebridge-gate'),
  });
  defer(() => client.close());
  const other = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: 'other' } };
  await server.admin.create(other);
  await expect(client.replace(other)).rejects.toThrow('only the ConfigMaps that it keeps');
  await expect(client.delete('ConfigMap', `${namespace}/other`)).rejects.toThrow('only the ConfigMaps that it keeps');
});

it('has a budget that lets one pod go', async () => {
  const budget = await server.admin.get('policy/v1/PodDisruptionBudget', `${namespace}/tunebridge-gate`);
  expect(budget.spec).toMatchObject({ maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' });
});

it('fires each alert when it should', async () => {
  const rules = join(DEPLOY, 'monitoring/gate-alerts.test.yaml');
  expect(await runProcess(await needProgram('promtool'), ['test', 'rules', rules])).toMatchObject({ code: 0 });
});

it('runs unprivileged, and ships an example that the server accepts', async () => {
  await server.admin.createNamespace('strict', RESTRICTED);
  await server.admin.create({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { namespace: 'strict', name: 'tunebridge-gate' },
  });
  const { spec } = (await server.admin.get('Deployment', `${namespace}/tunebridge-gate`)).spec.template;
  const metadata = { namespace: 'strict', name: 'gate' };
  expect(await soon(() => server.admin.create({ apiVersion: 'v1', kind: 'Pod', metadata, spec }))).toMatchObject({
    metadata,
  });
  const example = { ...parse(deployFile('examples/gate/statefulset.yaml')), metadata: { namespace, name: 'database' } };
  expect(await server.admin.create(example, { fieldValidation: 'Strict' })).toMatchObject({ kind: 'StatefulSet' });
});
