import { beforeAll, expect, it } from 'vitest';
import { renderChart, type Values } from '../../../hack/lib/manifests.js';
import type { Manifest } from '../../../hack/lib/objects.js';
import { createNode } from '../../../hack/lib/stand-in-agent.js';
import { kubeconfigSecret } from '../../../hack/lib/tuning.js';
import { scopeConfigMap } from '../../../src/scopes/scope.js';
import {
  type ApiEndpoint,
  type ApiServer,
  type AuditEntry,
  HOSTED_CONTROL_PLANE,
  installCrds,
  installOtherCrd,
  needProgram,
  ownServer,
  runProcess,
  sourceConfigMap,
  tunedText,
  uniqueName,
  valueIn,
} from '../../support/index.js';
import { capiCluster, controlPlane, installPlatformCrds, secret } from './platforms.js';
import { install, isAllowed, place, prepareHosted, soon, startPod, statusOf } from './release.js';

const discover = ['secrets', 'hypershift', 'cluster-api'];
const FLEET_TUNING = 'tunebridge.dev/v1alpha1/FleetTuning';
let management: ApiServer;
let hosted: ApiServer;

beforeAll(async () => {
  management = await ownServer();
  // It is the hosted cluster too: Profiles are watched only where there is a Node, and the shared server must have none.
  hosted = management;
  await Promise.all([installPlatformCrds(management), installCrds(hosted), createNode(hosted.admin, 'worker')]);
});

async function newNamespace(): Promise<string> {
  return (await management.admin.createNamespace(uniqueName(), { tuning: 'enabled' })).metadata.name;
}

/** As `verb resource`. */
function granted(manifests: readonly Manifest[]): Set<string> {
  const rules: { verbs: string[]; resources: string[] }[] = manifests.flatMap((manifest) => manifest.rules ?? []);
  return new Set(rules.flatMap(({ verbs, resources }) => verbs.flatMap((v) => resources.map((r) => `${v} ${r}`))));
}

async function grantedByChart(values: Values): Promise<Set<string>> {
  const manifests = await renderChart(await needProgram('helm'), values);
  return granted(manifests.filter(({ metadata }) => !metadata.name?.endsWith(':approver')));
}

/** No permission went unused, and no request was refused but those in `refusals`. */
async function expectExactFit(server: ApiEndpoint, user: string, permissions: Set<string>, refusals: string[] = []) {
  const asked = (entries: readonly AuditEntry[]) =>
    new Set(
      entries.map(({ verb, objectRef: of }) => `${verb} ${[of?.resource, of?.subresource].filter(Boolean).join('/')}`),
    );
  const entries = await soon(async () => {
    const all = await server.audit({ user });
    expect(asked(all)).toEqual(new Set([...permissions, ...refusals]));
    return all;
  });
  expect(asked(entries.filter(({ responseStatus }) => responseStatus?.code === 403))).toEqual(new Set(refusals));
}

async function expectHostedFit({ user, namespace }: { user: string; namespace: string }): Promise<void> {
  const forNodes = await hosted.admin.get('ClusterRole', `tunebridge:${namespace}`);
  await expectExactFit(hosted, user, granted([forNodes, ...(await hosted.admin.list('Role', namespace))]));
}

async function valuesIn(namespace: string): Promise<(string | undefined)[]> {
  return (await hosted.admin.list('Tuned', namespace)).map(valueIn);
}

/** One cluster of each kind. The control plane names its Secret, which is the way that needs most permissions. */
async function registerEachKind(namespaceFor: (kind: string) => Promise<string>) {
  const clusters = [];
  for (const name of discover) {
    const namespace = await namespaceFor(name);
    const target = await prepareHosted(hosted, 'write', uniqueName());
    const { kubeconfig } = target;
    const metadata = { namespace, name, annotations: { 'tunebridge.dev/target-namespace': target.namespace } };
    const manifests = {
      secrets: [secret({ ...metadata, labels: { 'tunebridge.dev/kubeconfig': 'true' } }, { kubeconfig })],
      hypershift: [secret({ namespace, name: 'admin-kubeconfig' }, { kubeconfig }), controlPlane(metadata)],
    }[name];
    const objects = manifests ?? capiCluster(metadata, kubeconfig);
    for (const object of objects) await place(management, object);
    if (name === 'hypershift') {
      const status = { kubeConfig: { name: 'admin-kubeconfig', key: 'kubeconfig' }, ready: true, initialized: true };
      await management.admin.mergePatch(
        'HostedControlPlane',
        `${namespace}/${name}`,
        { status },
        { subresource: 'status' },
      );
    }
    const { apiVersion, kind } = objects.at(-1)!;
    const unregister = () => management.admin.delete(`${apiVersion}/${kind}`, `${namespace}/${name}`);
    clusters.push({ namespace, name, target, unregister });
  }
  return clusters;
}

type Cluster = Awaited<ReturnType<typeof registerEachKind>>[number];

/** Creates, updates, reports a typo, prunes and unregisters. */
async function liveThrough({ namespace, name, target, unregister }: Cluster): Promise<void> {
  const source = (text: string) =>
    sourceConfigMap({ namespace, name, text, labels: { 'tunebridge.dev/cluster': name } });
  const reaches = (state: string, values: string[]) =>
    soon(async () => {
      expect(await valuesIn(target.namespace)).toEqual(values);
      expect(await statusOf(management, namespace, name)).toMatchObject({ state, target: { uid: expect.any(String) } });
    });

  await place(management, source(tunedText({ value: 1 })));
  await reaches('Synced', ['1']);
  await management.admin.replace(source(tunedText({ value: 2 })));
  await reaches('Synced', ['2']);
  await management.admin.replace(source('kind: [Tuned'));
  await reaches('Degraded', ['2']);
  await soon(async () =>
    (await management.admin.list('v1/Event', namespace)).some((e) => e.involvedObject.name === name),
  );
  await management.admin.delete('ConfigMap', `${namespace}/${name}`);
  await reaches('Synced', []);
  await unregister();
  await soon(async () => (await statusOf(management, namespace, name)) === undefined);
  await expectHostedFit(target);
}

/** An observed cluster's layers need its NodePools, a Manual stage needs approvals, and a rollout leaves an Event in `default`. */
async function useLayers(): Promise<void> {
  const { admin } = management;
  const namespace = await newNamespace();
  await installOtherCrd(management, { ...HOSTED_CONTROL_PLANE, kind: 'NodePool' });
  await place(
    management,
    controlPlane({ namespace, name: 'observed', annotations: { 'tunebridge.dev/mode': 'observe' } }),
  );
  const { labels, data } = scopeConfigMap({ sysctls: { 'vm.swappiness': '10' } });
  await place(management, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace, name: 'scope', labels },
    data,
  });
  const spec = {
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    paused: true,
    rollout: { stages: [{ name: 'all', approval: 'Manual' }] },
  };
  await admin.create({
    apiVersion: 'tunebridge.dev/v1alpha1',
    kind: 'FleetTuning',
    metadata: { name: 'paused' },
    spec,
  });
  await soon(async () => (await admin.list('v1/Event', 'default')).some(({ reason }) => reason === 'Paused'));
}

async function expectFullService(values: Values, clusters: () => Promise<Cluster[][]>) {
  const release = await install(management, values);
  const pod = await startPod(management, release.deployments[0]);
  for (const group of await clusters()) await Promise.all(group.map(liveThrough));

  expect(await pod.process.stop()).toBe(0);
  const leases = await management.admin.list('Lease', release.namespace);
  expect(leases.map(({ spec }) => spec.holderIdentity)).toEqual(values.shards ? ['', ''] : ['']);
  // In one namespace, the controller learns by asking that FleetTunings are not for it.
  const refusals = values.watchNamespace ? ['list fleettunings'] : [];
  await expectExactFit(management, release.user, await grantedByChart(values), refusals);
  return release;
}

it('does all its work across namespaces with every permission of the chart and the hosted Role, and no other', async () => {
  const values = { discover, namespaceSelector: 'tuning=enabled', shards: [{ name: 'new', selector: '!legacy' }] };
  const { namespace } = await expectFullService(values, async () => {
    await useLayers();
    return [await registerEachKind(newNamespace)];
  });

  const kubeconfig = management.kubeconfigFile({ token: management.tokens.admin });
  const args = ['uninstall', 'tunebridge', '--namespace', namespace, '--kubeconfig', kubeconfig];
  expect(await runProcess(await needProgram('helm'), args)).toMatchObject({ code: 0 });
  expect(await management.admin.list(FLEET_TUNING)).toHaveLength(1);
});

it('does all its work in one namespace, and can read no other', async () => {
  const watchNamespace = await newNamespace();
  const { user, namespace, notes } = await expectFullService(
    { discover, watchNamespace, machineConfigs: true },
    async () => {
      const clusters = await registerEachKind(async () => watchNamespace);
      // A Cluster beside a control plane counts as HyperShift's own, so it is served once the control plane has gone.
      return [clusters.slice(0, 2), clusters.slice(2)];
    },
  );
  expect(await isAllowed(management, user, { verb: 'list', resource: 'secrets', namespace })).toBe(false);
  expect(notes).toContain(`tunebridge status -n ${watchNamespace}`);
});

async function registerReadOnly() {
  const namespace = await newNamespace();
  const target = await prepareHosted(hosted, 'observe', uniqueName());
  const stale = { namespace: target.namespace, name: 'stale' };
  await hosted.admin.create({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: stale, spec: {} });
  await place(management, sourceConfigMap({ namespace }));
  await place(management, kubeconfigSecret({ namespace, name: 'one', kubeconfig: target.kubeconfig }));
  return { namespace, target };
}

it('observes a cluster with only the read-only Role', async () => {
  const { namespace, target } = await registerReadOnly();
  const release = await install(management, { mode: 'observe', targetNamespace: target.namespace });
  await startPod(management, release.deployments[0]);

  const observed = { mode: 'observe', pools: expect.arrayContaining([expect.objectContaining({ name: 'workers' })]) };
  await soon(async () => expect(await statusOf(management, namespace, 'one')).toMatchObject(observed));
  await expectHostedFit(target);
});

it('makes a dry run with no permission to write on either side', async () => {
  const { target } = await registerReadOnly();
  const values = { dryRun: true, adoptionDelay: '0s', targetNamespace: target.namespace };
  const permissions = await grantedByChart(values);
  expect([...permissions].filter((permission) => !/^(get|list|watch) /.test(permission))).toEqual([]);

  const release = await install(management, values);
  expect(release.deployments[0]?.spec.replicas).toBe(1);
  const pod = await startPod(management, release.deployments[0]);
  await soon(() => ['would create', 'would delete'].every((words) => pod.process.stderr.includes(words)));
  await expectExactFit(management, release.user, permissions);
  await expectHostedFit(target);
});
