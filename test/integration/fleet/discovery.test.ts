import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { Discovery } from '../../../src/fleet/discovery.js';
import { FleetMetadata } from '../../../src/fleet/metadata.js';
import { InformerGroup } from '../../../src/kube/informer-group.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { newIdentity, openWatches } from '../../support/identities.js';
import {
  defer,
  hosted,
  installOtherCrd,
  management,
  ownServer,
  relayTo,
  startTunebridge,
  tempFolder,
  uniqueName,
} from '../../support/index.js';
import { clientFor } from '../../support/kube-client.js';
import {
  CAPI_CLUSTER,
  createCapiCluster,
  createControlPlane,
  installRegistrantCrds,
  putCapiSecret,
  putHostedCluster,
  putSecret,
  SERVICE_NETWORK_SECRET,
} from '../../support/registrants.js';

const everyKind = ['--discover', 'secrets,cluster-api,hypershift'];

beforeAll(() => installRegistrantCrds(management));

describe.concurrent('discovery', () => {
  it('waits for a CRD that arrives later, and serves the other kinds meanwhile', async () => {
    const fleet = await newFleet({ management: await ownServer() });
    await fleet.edit(1);
    const controller = fleet.run(...everyKind);
    await holds(await fleet.register('plain'), { [NET]: '1' });
    await logged(controller, 'their CRD is not installed');

    await installOtherCrd(fleet.management, CAPI_CLUSTER);
    const target = await fleet.newTarget();
    await putCapiSecret(fleet, 'late');
    await createCapiCluster(fleet, 'late', target);
    await holds(target, { [NET]: '1' });
  });

  it("finds a labelled Secret's kubeconfig under each usual key, and ignores other Secrets", async () => {
    const fleet = await newFleet();
    await fleet.edit(1);
    await putSecret(fleet, 'unlabelled', { kubeconfig: hosted.kubeconfig() });
    fleet.run();
    for (const key of ['kubeconfig', 'value', 'admin.conf', 'config']) {
      const target = await fleet.newTarget();
      const labels = { 'tunebridge.dev/kubeconfig': 'true' };
      const annotations = { 'tunebridge.dev/target-namespace': target.namespace };
      await putSecret(fleet, key, { [key]: hosted.kubeconfig() }, { labels, annotations });
      await holds(target, { [NET]: '1' });
    }
    expect((await fleet.reaches('admin.conf', 'Synced')).registration?.kind).toBe('Secret');
    expect(await fleet.status('unlabelled')).toBeUndefined();
  });

  it('serves a Cluster API cluster once its Secret is there', async () => {
    const fleet = await newFleet();
    const target = await fleet.newTarget();
    await fleet.edit(1);
    await createCapiCluster(fleet, 'blue', target);
    fleet.run('--discover', 'cluster-api');
    await fleet.reaches('blue', 'Unknown', 'KubeconfigMissing');

    await putCapiSecret(fleet, 'blue');
    await holds(target, { [NET]: '1' });
    await management.admin.delete('cluster.x-k8s.io/v1beta1/Cluster', fleet.key('blue'));
    await fleet.gone('blue');
    expect(await target.writes()).toEqual([`create ${NET}`]);
  });

  it('serves a Cluster API that has only v1beta2', async () => {
    const fleet = await newFleet({ management: await ownServer() });
    await installOtherCrd(fleet.management, { ...CAPI_CLUSTER, version: 'v1beta2' });
    const target = await fleet.newTarget();
    await fleet.edit(1);
    await putCapiSecret(fleet, 'blue');
    const annotations = { 'tunebridge.dev/target-namespace': target.namespace };
    const metadata = { namespace: fleet.namespace, name: 'blue', annotations };
    await fleet.management.admin.create({ apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Cluster', metadata });
    fleet.run('--discover', 'cluster-api');
    await holds(target, { [NET]: '1' });
  });

  it("finds a HostedCluster by its control plane's namespace, when no annotation names it", async () => {
    const fleet = await newFleet();
    const [namespace = '', name] = fleet.namespace.split('-');
    await management.admin.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
    const metadata = { namespace, name, labels: { shard: 'a' } };
    await management.admin.create({ apiVersion: 'hypershift.openshift.io/v1beta1', kind: 'HostedCluster', metadata });
    await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig: hosted.kubeconfig() });
    await createControlPlane(fleet, 'blue', await fleet.newTarget());
    const { stdout } = await fleet.command('sync', '--discover', 'hypershift', '--shard-selector', 'shard=a');
    expect(stdout).toMatch(/blue +write +Synced/);
  });

  it("qualifies the service network's host with the control plane's namespace", async () => {
    const fleet = await newFleet();
    const kubeconfig = hosted.kubeconfig({ server: 'https://kube-apiserver:6443' });
    await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig });
    // A paused cluster is never dialled.
    const annotations = { 'tunebridge.dev/paused': 'true' };
    await createControlPlane(fleet, 'blue', await fleet.newTarget(), { annotations });
    fleet.run('--discover', 'hypershift');
    const { target } = await fleet.reaches('blue', 'Paused');
    expect(target.server).toBe(`https://kube-apiserver.${fleet.namespace}.svc:6443/`);
  });

  it('falls back on status.kubeConfig, follows its rotation, and prefers the service network', async () => {
    const fleet = await newFleet();
    const [target, relay] = await Promise.all([fleet.newTarget(), relayTo(hosted)]);
    await fleet.edit(1);
    await createControlPlane(fleet, 'blue', target, { kubeConfig: { name: 'admin', key: 'conf' } });
    fleet.run('--discover', 'hypershift');
    await fleet.reaches('blue', 'Unknown', 'KubeconfigMissing');
    await putSecret(fleet, 'admin', { conf: hosted.kubeconfig({ token: 'expired' }) });
    await fleet.reaches('blue', 'Unknown', 'Unauthorized');
    await putSecret(fleet, 'admin', { conf: hosted.kubeconfig({ server: relay.url }) });
    await holds(target, { [NET]: '1' });
    expect((await fleet.command('sync', '--discover', 'hypershift')).stdout).toMatch(/blue +write +Synced/);

    await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig: hosted.kubeconfig() });
    await until(async () => (await fleet.status('blue'))?.target.server === `${hosted.url}/`);
    await until(() => relay.open === 0);
  });

  it('counts a HyperShift cluster once, and only observes it where the Node Tuning Operator runs', async () => {
    const fleet = await newFleet();
    const target = await fleet.newTarget();
    await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig: hosted.kubeconfig() });
    await createControlPlane(fleet, 'blue', target, { nodeTuning: true });
    await createCapiCluster(fleet, 'blue-x7k2p', target, { controlPlaneRef: { kind: 'HostedControlPlane' } });
    await putCapiSecret(fleet, 'blue-x7k2p');
    const found = async (...flags: string[]) =>
      JSON.parse((await fleet.command('sync', '-o', 'json', ...flags)).stdout).clusters;

    expect(await found(...everyKind)).toMatchObject([{ name: 'blue', mode: 'observe' }]);
    expect(await found('--discover', 'cluster-api')).toMatchObject([{ name: 'blue-x7k2p', mode: 'observe' }]);
    expect(await found(...everyKind, '--mode', 'write')).toMatchObject([{ name: 'blue', mode: 'write' }]);
  });

  it("shards a control plane by its HostedCluster's labels", async () => {
    const [fleet, clusters] = await Promise.all([newFleet(), newFleet()]);
    const target = await fleet.newTarget();
    await fleet.edit(1);
    await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig: hosted.kubeconfig() });
    await putHostedCluster(clusters, 'blue', { shard: 'b' });
    const annotations = { 'hypershift.openshift.io/cluster': clusters.key('blue') };
    await createControlPlane(fleet, 'blue', target, { annotations });
    fleet.run(...everyKind, '--shard-selector', 'shard=a');
    await fleet.settleStatus({ labels: { shard: 'a' } });
    expect(await target.writes()).toEqual([]);

    await putHostedCluster(clusters, 'blue', { shard: 'a' });
    await holds(target, { [NET]: '1' });
  });

  it('lets clusters register only in the selected namespaces', async () => {
    const tenant = uniqueName();
    const [inside, outside] = await Promise.all([newFleet({ labels: { tenant } }), newFleet()]);
    await Promise.all([inside.edit(1), outside.edit(2)]);
    const [first, second] = await Promise.all([inside.register('blue'), outside.register('blue')]);
    startTunebridge(['run', '--kubeconfig', management.kubeconfigFile(), '--namespace-selector', `tenant=${tenant}`]);
    await inside.settle(first);
    expect(await second.writes()).toEqual([]);

    await management.admin.mergePatch('Namespace', outside.namespace, { metadata: { labels: { tenant } } });
    await outside.reaches('blue', 'Synced');
    await management.admin.mergePatch('Namespace', outside.namespace, { metadata: { labels: { tenant: null } } });
    await outside.gone('blue');
    expect(await second.values()).toEqual({ [NET]: '2' });
  });

  it('keeps the same management watches however many clusters there are', async () => {
    const fleet = await newFleet();
    const { user, token } = await newIdentity(management, fleet.namespace);
    await putSecret(fleet, SERVICE_NETWORK_SECRET, { kubeconfig: hosted.kubeconfig() });
    const kubeConfig = { name: 'unused', key: 'kubeconfig' };
    await createControlPlane(fleet, 'first', await fleet.newTarget(), { kubeConfig });
    fleet.run(...everyKind, '--kubeconfig', management.kubeconfigFile({ token }));
    await fleet.reaches('first', 'Synced');
    // Sources, statuses, prune records, scopes, generated ConfigMaps, and for each kind its objects and its Secrets.
    const watches = 10;
    await until(async () => expect(await openWatches(management, user)).toHaveLength(watches));

    const names = Array.from({ length: 12 }, (_, index) => `more-${index}`);
    await Promise.all(names.map((name) => fleet.register(name)));
    for (const name of names) await fleet.reaches(name, 'Synced');
    await until(async () => expect(await openWatches(management, user)).toHaveLength(watches));
    expect(await management.audit({ user, verbs: ['get'], resource: 'secrets' })).toEqual([]);
  });

  it('holds no Secret in memory that is not a kubeconfig', async () => {
    const fleet = await newFleet();
    const [unrelated, authority, applied, held] = [uniqueName(), uniqueName(), uniqueName(), uniqueName()];
    await putSecret(fleet, 'unrelated', { password: unrelated }, { annotations: { applied } });
    await putSecret(fleet, 'blue-ca', { key: authority }, { labels: { 'cluster.x-k8s.io/cluster-name': 'blue' } });
    await putSecret(fleet, 'admin', { conf: held });
    await createControlPlane(fleet, 'blue', await fleet.newTarget(), { kubeConfig: { name: 'admin', key: 'conf' } });
    const cwd = tempFolder('heap');
    const env = { NODE_OPTIONS: '--heapsnapshot-signal=SIGUSR2' };
    const controller = startTunebridge(['run', ...fleet.flags(), ...everyKind], { cwd, env });
    await fleet.reaches('blue', 'Unknown', 'KubeconfigRefused');

    controller.signal('SIGUSR2');
    await until(() => readdirSync(cwd).length > 0);
    // The snapshot is written synchronously, so it is whole once the process has ended in good order.
    expect(await controller.stop()).toBe(0);
    const heap = readFileSync(join(cwd, readdirSync(cwd).join()), 'latin1');
    const found = [btoa(unrelated), btoa(authority), applied, btoa(held)].filter((text) => heap.includes(text));
    expect(found).toEqual([btoa(held)]);
  });
});

describe.concurrent('the directory', () => {
  const hyperShiftApi = 'hypershift.openshift.io/v1beta1';

  /** The control plane `blue`, whose HostedCluster lies where HyperShift would not put it. */
  async function scene() {
    const [fleet, client] = await Promise.all([newFleet(), clientFor(management.kubeconfigFile())]);
    const annotations = { 'hypershift.openshift.io/cluster': fleet.key('owner') };
    await putHostedCluster(fleet, 'owner', { tier: 'gold' });
    await createControlPlane(fleet, 'blue', await fleet.newTarget(), { annotations });
    const common = { client, clock: systemClock };
    const caches = new InformerGroup(client, systemClock, createLogger('silent'));
    const defaults = { targetNamespace: 'unused', mode: 'auto', prune: 'all' } as const;
    const roster = new Discovery({ ...common, caches, defaults, kinds: ['hypershift'], namespace: fleet.namespace });
    const [stop, onChange] = [new AbortController(), vi.fn<(key?: string) => void>()];
    const directory = new FleetMetadata({ ...common, fleet: roster, signal: stop.signal, onChange });
    defer(() => stop.abort());
    caches.start(stop.signal);
    const hasLabels = (labels: object | undefined) =>
      until(() => expect(roster.served().map((cluster) => directory.labelsOf(cluster))).toEqual([labels]));
    await hasLabels({ tier: 'gold' });
    return { fleet, roster, directory, onChange, hasLabels };
  }

  it('does not know the labels of a control plane whose HostedCluster is missing, and names it', async () => {
    const { fleet, directory, onChange, hasLabels } = await scene();
    onChange.mockClear();
    await management.admin.delete(`${hyperShiftApi}/HostedCluster`, fleet.key('owner'));
    await hasLabels(undefined);
    expect(directory.labelFailure).toMatch(new RegExp(`${fleet.key('blue')} .* ${fleet.key('owner')} is missing`));
    expect(onChange).toHaveBeenCalledWith(fleet.key('blue'));

    await putHostedCluster(fleet, 'owner', { tier: 'silver' });
    await hasLabels({ tier: 'silver' });
    expect(directory.labelFailure).toBeUndefined();
  });

  it('follows a control plane to another HostedCluster, with no search of the fleet', async () => {
    const { fleet, roster, onChange, hasLabels } = await scene();
    const searches = vi.spyOn(roster, 'all');
    await putHostedCluster(fleet, 'heir', { tier: 'silver' });
    const metadata = { annotations: { 'hypershift.openshift.io/cluster': fleet.key('heir') } };
    await management.admin.mergePatch(`${hyperShiftApi}/HostedControlPlane`, fleet.key('blue'), { metadata });
    await hasLabels({ tier: 'silver' });

    onChange.mockClear();
    await putHostedCluster(fleet, 'heir', { tier: 'bronze' });
    await hasLabels({ tier: 'bronze' });
    expect(onChange).toHaveBeenCalledWith(fleet.key('blue'));
    expect(searches).not.toHaveBeenCalled();
  });
});
