import { beforeAll, expect, it } from 'vitest';
import { parse } from 'yaml';
import { Admin } from '../../../hack/lib/admin.js';
import { filesSecret } from '../../../hack/lib/os-config-secret.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode, type TestNode } from '../../support/agent.js';
import { type ApiServer, defer, freePort, ownServer, startControllerManager } from '../../support/index.js';
import { AGENT, deploy, deployAgent, helm, podOn, runPodOn, userIn } from './hosted-release.js';
import { deployFile, isAllowed, RESTRICTED, soon } from './release.js';

const namespace = 'tuning';
const KEY = 'net.core.somaxconn';
const CMDLINE = 'tuned.openshift.io/bootcmdline';
const VERSION = 'worker.gardener.cloud/kubernetes-version';
const RESULT = 'node.machine.sapcloud.io/update-result';
const CRD = 'CustomResourceDefinition';

// The tests follow one release through its life, in order, since each run of Helm takes a second.
let server: ApiServer;
let node: TestNode;
let theirCrd: unknown;

beforeAll(async () => {
  server = await ownServer();
  const crd = parse(deployFile('crds/profiles.yaml'));
  crd.spec.names.shortNames = ['theirs'];
  crd.spec.versions[0].additionalPrinterColumns = [];
  theirCrd = (await server.admin.create(crd)).spec;
  node = await newNode(new ScratchHost({ [KEY]: 128 }), { server, namespace });
});

function clientWith(token: string): Admin {
  const client = new Admin({ url: server.url, ca: server.ca, token });
  defer(() => client.close());
  return client;
}

it('refuses a namespace that would refuse its pods, and says what to run', async () => {
  await server.admin.createNamespace('strict', RESTRICTED);
  const { stderr } = await deploy(server, { targetNamespace: 'strict' });
  expect(stderr).toContain('kubectl label --overwrite namespace strict pod-security.kubernetes.io/enforce=privileged');
});

/** A Profile as the Node Tuning Operator leaves it. */
function leaveOperatorsProfile(): Promise<unknown> {
  const apiVersion = 'tuned.openshift.io/v1';
  const owner = { apiVersion, kind: 'Tuned', name: 'default', uid: 'gone', controller: true, blockOwnerDeletion: true };
  const metadata = { namespace, name: node.name, ownerReferences: [owner] };
  return server.admin.create({ apiVersion, kind: 'Profile', metadata, spec: { config: { tunedProfile: 'theirs' } } });
}

it('makes a dry run with every permission that it is given, and no other', async () => {
  const granted = await deployAgent(server, namespace, { dryRun: true, healthPort: await freePort() });
  await soon(() => node.tune(`[sysctl]\n${KEY}=4096\n[bootloader]\ncmdline=nosmt`));
  const { agent, expectToUse } = await runPodOn(node);
  await node.reports('Applied=False/DryRun');
  await expectToUse(granted);
  expect(node.host.read(KEY)).toBe('128');
  expect(await agent.stop()).toBe(0);
  await server.admin.delete('Profile', `${namespace}/${node.name}`);
});

it('tunes a node with every permission that it is given, and no other', async () => {
  const granted = await deployAgent(server, namespace, {
    allowProgramKeys: true,
    skipSections: ['cpu', 'net'],
    nodeProfilesOnly: true,
    healthPort: await freePort(),
  });
  const { agent, container, expectToUse } = await runPodOn(node);
  await node.holds(KEY, 4096);
  await soon(async () => (await node.profile()).metadata.annotations?.['tunebridge.dev/boot-id'] !== undefined);
  expect(container.args).toEqual(expect.arrayContaining(['--skip-sections=cpu,net', '--node-profiles-only']));
  const { host, port, path } = container.livenessProbe.httpGet;
  expect((await fetch(`http://${host}:${port}${path}`)).status).toBe(200);
  await expectToUse(granted);
  expect(await agent.stop()).toBe(0);
});

it("may run privileged on OpenShift, and takes over the operator's Profile", async () => {
  const scc = { group: 'security.openshift.io', resource: 'securitycontextconstraints', name: 'privileged' };
  await server.admin.delete('Profile', `${namespace}/${node.name}`);
  await leaveOperatorsProfile();
  const { agent } = await runPodOn(node);
  await soon(async () => expect((await node.profile()).metadata.ownerReferences).toMatchObject([{ kind: 'Node' }]));
  await soon(async () => expect((await node.profile()).status.tunedProfile).not.toBe('theirs'));
  expect(await agent.stop()).toBe(0);
  expect(await isAllowed(server, userIn(namespace), { ...scc, namespace, verb: 'use' })).toBe(true);
});

it('gets a pod for every Linux node, whatever its taints', async () => {
  const taints = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: 'dedicated', effect }));
  for (const os of ['windows', 'linux']) {
    const metadata = { name: `tainted-${os}`, labels: { 'kubernetes.io/os': os } };
    await server.admin.create({ apiVersion: 'v1', kind: 'Node', metadata, spec: { taints } });
  }
  await startControllerManager(server, ['--controllers=daemonset']);
  await soon(async () => {
    const { status } = await server.admin.get('DaemonSet', `${namespace}/${AGENT}`);
    expect(status.desiredNumberScheduled).toBe(2);
    const affinities = JSON.stringify((await server.admin.list('Pod', namespace)).map(({ spec }) => spec.affinity));
    expect(affinities.match(/tainted-\w+/g)).toEqual(['tainted-linux']);
  });
});

it('restores the node with every permission that a revert is given, and no other', async () => {
  expect((await node.node()).metadata.annotations).toHaveProperty([CMDLINE], 'nosmt');
  const granted = await deployAgent(server, namespace, { revert: true });
  const { agent, expectToUse } = await runPodOn(node);
  expect(await agent.exited).toBe(0);
  expect(node.host.read(KEY)).toBe('128');
  expect(await server.admin.list('Profile', namespace)).toEqual([]);
  expect((await node.node()).metadata.annotations?.[CMDLINE]).toBeUndefined();
  await expectToUse(granted);
});

const TAINT = { key: 'example.com/untuned', effect: 'NoSchedule' };
const OTHER_TAINT = { key: 'dedicated', value: 'db', effect: 'NoExecute', timeAdded: '2026-01-01T00:00:00Z' };

it('removes the startup taint once the node has its pool, its tuning and its kernel arguments', async () => {
  const values = { startupTaint: TAINT.key, writeKernelArguments: true, healthPort: await freePort() };
  const granted = await deployAgent(server, namespace, values);
  const entry = '/boot/loader/entries/linux.conf';
  const host = new ScratchHost({ [KEY]: 128, [entry]: 'linux /vmlinuz\noptions ro quiet' });
  const fresh = await newNode(host, { server, namespace });
  const patch = (body: object) => server.admin.mergePatch('Node', fresh.name, body);
  const labels = { 'hypershift.openshift.io/nodePool': null, 'node.openshift.io/os_id': 'rhcos' };
  await patch({ metadata: { labels }, spec: { taints: [TAINT, OTHER_TAINT], providerID: 'test://1' } });

  const own = clientWith((await podOn(fresh)).token);
  const attempt = (spec: object) => own.mergePatch('Node', fresh.name, { spec }, { dryRun: 'All' });
  // The server takes a moment to enforce a new policy, and an upgraded one.
  await soon(() => expect(attempt({ taints: null })).rejects.toThrow('except to remove the taint'));
  await soon(() => attempt({ taints: [OTHER_TAINT] }));
  for (const spec of [
    { taints: [TAINT] },
    { taints: [{ ...TAINT, effect: 'NoExecute' }, OTHER_TAINT] },
    { taints: [{ ...OTHER_TAINT, value: 'web' }] },
    { taints: [OTHER_TAINT], unschedulable: true },
  ])
    await expect(attempt(spec), JSON.stringify(spec)).rejects.toThrow('except to remove the taint');

  const { agent, container, expectToUse } = await runPodOn(fresh);
  expect(container.volumeMounts[0]).toEqual({ name: 'root', mountPath: '/host', mountPropagation: 'HostToContainer' });
  await fresh.reports('StartupTaint=True/PoolUnknown');
  await fresh.tune(`[sysctl]\n${KEY}x=4096`, { name: 'fresh' });
  await patch({ metadata: { labels: { 'hypershift.openshift.io/nodePool': fresh.pool } } });
  await fresh.reports('StartupTaint=True/TunedError');
  await fresh.tune(`[sysctl]\n${KEY}=4096\n[bootloader]\ncmdline=nosmt`, { name: 'fresh' });
  await fresh.reports('StartupTaint=True/Deferred', `the taint ${TAINT.key} stays: reboot pending`);
  expect(host.read(entry)).toContain('nosmt');
  expect((await fresh.node()).spec.taints).toEqual([TAINT, OTHER_TAINT]);

  host.reboot({ '/proc/cmdline': 'ro quiet nosmt' });
  await patch({ metadata: { labels: { rebooted: 'true' } } });
  await soon(async () => expect((await fresh.node()).spec.taints).toEqual([OTHER_TAINT]));
  await soon(async () => expect((await fresh.profile()).status.conditions).toHaveLength(2));

  const pause = (value: string | null) => ({ annotations: { 'tunebridge.dev/paused': value } });
  await patch({ metadata: pause('true'), spec: { taints: [TAINT, OTHER_TAINT] } });
  await fresh.reports('StartupTaint=True/Paused');
  await patch({ metadata: pause(null) });
  await soon(async () => expect((await fresh.node()).spec.taints).toEqual([OTHER_TAINT]));
  await expectToUse(granted);
  await expect(attempt({ taints: [TAINT, OTHER_TAINT] })).rejects.toThrow('except to remove the taint');
  expect(await agent.stop()).toBe(0);
  await fresh.untune('fresh');
});

it('applies a config Secret with every permission that it is given, and no other', async () => {
  const granted = await deployAgent(server, namespace, { configSecret: 'osc', healthPort: await freePort() });
  const secret = await server.admin.create(filesSecret('osc', { '/etc/motd': 'tuned' }));
  const checksum = secret.metadata.annotations?.['checksum/data-script'];
  // The server takes a moment to enforce the upgraded policy.
  const early = clientWith((await podOn(node)).token);
  await soon(() =>
    early.mergePatch('Node', node.name, { metadata: { labels: { [VERSION]: '1' } } }, { dryRun: 'All' }),
  );
  // A scratch host has no systemd.
  const { agent, expectToUse } = await runPodOn(node, '--host-exec=true');
  await node.holds('/etc/motd', 'tuned');
  await soon(async () => (await node.node()).metadata.annotations?.['checksum/cloud-config-data'] === checksum);
  await expectToUse(granted);
  expect(await agent.stop()).toBe(0);
});

it('keeps an agent to its own Node, Profile and Events, even if RBAC lets it do anything', async () => {
  await server.admin.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: 'too-much' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'User', name: userIn(namespace) }],
  });
  const other = (await newNode(node.host, { server, namespace })).name;
  const profile = (name: string) => {
    const spec = { config: { tunedProfile: 'main' } };
    return { apiVersion: 'tuned.openshift.io/v1', kind: 'Profile', metadata: { namespace, name }, spec };
  };
  const event = (name: string) => {
    const metadata = { namespace: 'default', generateName: 'event-' };
    return { apiVersion: 'v1', kind: 'Event', metadata, involvedObject: { kind: 'Node', name } };
  };
  await server.admin.create(profile(other));
  await server.admin.mergePatch('Node', node.name, { metadata: { annotations: { theirs: 'kept' } } });
  const own = clientWith((await podOn(node)).token);
  const unbound = clientWith(await server.serviceAccountToken(namespace, AGENT));
  const patch = (body: object, name = node.name) => own.mergePatch('Node', name, body);
  const annotate = { metadata: { annotations: { [CMDLINE]: 'quiet' } } };
  const status = { subresource: 'status' };
  const owner = { apiVersion: 'v1', kind: 'Namespace', name: 'gone', uid: 'gone' };

  await soon(() => own.list('Pod', namespace));
  await soon(() => patch({ metadata: { ...annotate.metadata, labels: { [VERSION]: '1.34.0', [RESULT]: 'failed' } } }));
  await own.create(event(node.name));

  const trespasses: Record<string, (() => Promise<unknown>)[]> = {
    'names no node': [() => unbound.mergePatch('Node', node.name, annotate), () => unbound.create(event(''))],
    'only about its own node': [
      () => patch(annotate, other),
      () => own.create(profile('new')),
      () => own.mergePatch('Profile', `${namespace}/${other}`, annotate),
      () =>
        own.mergePatch('Profile', `${namespace}/${other}`, { status: { tunedProfile: 'x', conditions: [] } }, status),
      () => own.delete('Profile', `${namespace}/${other}`),
      () => own.request('DELETE', `/apis/tuned.openshift.io/v1/namespaces/${namespace}/profiles`),
      () => own.create(event(other)),
    ],
    'delete its Node, or change its status': [
      () => own.delete('Node', node.name),
      () => own.mergePatch('Node', node.name, { status: { conditions: [] } }, status),
    ],
    'spec, owners or finalizers': [
      () => patch({ spec: { unschedulable: true } }),
      () => patch({ spec: { taints: [{ key: 'mine', effect: 'NoSchedule' }] } }),
      () => patch({ metadata: { ownerReferences: [owner] } }),
      () => patch({ metadata: { finalizers: ['example.com/hold'] } }),
    ],
    'no labels': [{ added: 'x' }, { 'hypershift.openshift.io/nodePool': 'x' }, { 'kubernetes.io/os': null }, null].map(
      (labels) => () => patch({ metadata: { labels } }),
    ),
    'no annotations': [{ added: '' }, { theirs: 'x' }, { theirs: null }].map(
      (annotations) => () => patch({ metadata: { annotations } }),
    ),
  };
  for (const [words, attempts] of Object.entries(trespasses)) {
    for (const attempt of attempts) await expect(attempt(), attempt.toString()).rejects.toThrow(words);
  }
});

it("leaves the Tuneds after an uninstall, and has never touched another's CRD", async () => {
  expect(await helm(server, ['uninstall', 'hosted'])).toMatchObject({ code: 0 });
  expect(await server.admin.list('DaemonSet', namespace)).toEqual([]);
  expect(await server.admin.list('Tuned', namespace)).toHaveLength(1);
  expect((await server.admin.get(CRD, 'tuneds.tuned.openshift.io')).metadata).not.toHaveProperty('deletionTimestamp');
  expect((await server.admin.get(CRD, 'profiles.tuned.openshift.io')).spec).toEqual(theirCrd);
  expect(await server.admin.get('Namespace', namespace)).toMatchObject({
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'privileged' } },
    status: { phase: 'Active' },
  });
});
