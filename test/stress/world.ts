import { type ApiServer, startApiServer } from '../../hack/lib/api-server.js';
import { installCrds, installFleetTuningCrd } from '../../hack/lib/crds.js';
import { startEtcd } from '../../hack/lib/etcd.js';
import { type Relay, startRelay } from '../../hack/lib/relay.js';
import { ScratchHost } from '../../hack/lib/scratch-host.js';
import { mountSmallDisk, type SmallDisk } from '../../hack/lib/small-disk.js';
import { createNode } from '../../hack/lib/stand-in-agent.js';
import { MAIN } from '../../hack/lib/tunebridge.js';
import { kubeconfigSecret } from '../../hack/lib/tuning.js';
import { Service } from './service.js';

export const NAMESPACE = 'fleet';
export const TARGET_NAMESPACE = 'openshift-cluster-node-tuning-operator';
export const PODS = 'databases';
/** A node, and the pod on it, that no agent ever tunes. */
export const UNTUNED = 'untuned';

/** The first three stay declared throughout. The last comes and goes. */
export const KEYS = {
  source: 'net.core.somaxconn',
  scope: 'vm.max_map_count',
  fleet: 'kernel.pid_max',
  passing: 'vm.swappiness',
} as const;
export const ORIGINALS: Readonly<Record<string, string>> = {
  [KEYS.source]: '128',
  [KEYS.scope]: '65530',
  [KEYS.fleet]: '32768',
  [KEYS.passing]: '60',
};

/** It has one pod, of its own name. */
export interface Node {
  readonly name: string;
  readonly server: ApiServer;
  readonly host: ScratchHost;
  readonly disk: SmallDisk;
  readonly agent: Service;
}

export interface World {
  readonly management: ApiServer;
  readonly hosted: readonly ApiServer[];
  readonly nodes: readonly Node[];
  readonly services: readonly Service[];
  /** Every connection of ours goes through one. */
  readonly relays: ReadonlyMap<string, Relay>;
}

/** Two controllers that may untune no cluster, and two hosted clusters with a gate and an agent each. All of it ends with this process. */
export async function buildWorld(): Promise<World> {
  const etcd = await startEtcd();
  const [management, blue, green] = await Promise.all([
    startApiServer(etcd),
    startApiServer(etcd),
    startApiServer(etcd),
  ]);
  await Promise.all([installFleetTuningCrd(management), management.admin.createNamespace(NAMESPACE)]);

  const relays = new Map<string, Relay>();
  const route = async (name: string, server: ApiServer): Promise<string> => {
    const relay = await startRelay(server);
    relays.set(name, relay);
    return relay.url;
  };
  const services: Service[] = [];
  const addService = async (name: string, server: ApiServer, args: string[], disk?: SmallDisk): Promise<Service> => {
    const kubeconfig = server.kubeconfigFile({ server: await route(name, server) });
    const service = new Service(name, (...flags) => {
      const words = [MAIN, ...args, '--kubeconfig', kubeconfig, '--log-level', 'debug', ...flags];
      return disk?.inside(process.execPath, ...words) ?? [process.execPath, words];
    });
    services.push(service);
    return service;
  };

  const elect = ['--leader-elect', '--leader-election-namespace', NAMESPACE];
  for (const name of ['controller-1', 'controller-2'])
    await addService(name, management, ['run', ...elect, '--prune-limit', '0']);

  const nodes: Node[] = [];
  for (const [cluster, server] of Object.entries({ blue, green })) {
    await furnish(server);
    const kubeconfig = server.kubeconfig({ server: await route(`bridge-${cluster}`, server) });
    await management.admin.create(kubeconfigSecret({ namespace: NAMESPACE, name: cluster, kubeconfig }));
    await addService(`gate-${cluster}`, server, ['gate']);

    const name = `${cluster}-1`;
    const host = new ScratchHost(ORIGINALS);
    const disk = await mountSmallDisk(host);
    await addNodeAndPod(server, UNTUNED, 'first-boot');
    await addNodeAndPod(server, name, host.bootId);
    const place = ['--node-name', name, '--host-root', host.root, '-n', TARGET_NAMESPACE];
    const agent = await addService(`agent-${name}`, server, ['agent', ...place, '--verify-interval', '1s'], disk);
    nodes.push({ name, server, host, disk, agent });
  }
  return { management, hosted: [blue, green], nodes, services, relays };
}

async function furnish(server: ApiServer): Promise<void> {
  const { admin } = server;
  await Promise.all([installCrds(server), admin.createNamespace(TARGET_NAMESPACE), admin.createNamespace(PODS)]);
  await admin.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: PODS, name: 'default' } });
}

async function addNodeAndPod({ admin }: ApiServer, name: string, bootID: string | undefined): Promise<void> {
  await createNode(admin, name);
  await admin.mergePatch('Node', name, { status: { nodeInfo: { bootID } } }, { subresource: 'status' });
  await admin.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace: PODS, name, labels: { 'tunebridge.dev/wait-for-tuning': 'database' } },
    spec: { nodeName: name, containers: [{ name: 'database', image: 'database' }] },
  });
}
