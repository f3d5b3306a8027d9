import { type CrdName, HOSTED_CONTROL_PLANE, installOtherCrd } from '../../hack/lib/crds.js';
import type { KubeObject } from '../../hack/lib/objects.js';
import type { Fleet } from './fleet.js';
import type { Pair } from './pair.js';

type Strings = Readonly<Record<string, string>>;

export const CAPI_CLUSTER: CrdName = { group: 'cluster.x-k8s.io', version: 'v1beta1', kind: 'Cluster' };
const HOSTED_CLUSTER: CrdName = { ...HOSTED_CONTROL_PLANE, kind: 'HostedCluster' };
export const SERVICE_NETWORK_SECRET = 'service-network-admin-kubeconfig';
const hyperShiftApi = 'hypershift.openshift.io/v1beta1';

export async function installRegistrantCrds(server: Fleet['management']): Promise<void> {
  await Promise.all([CAPI_CLUSTER, HOSTED_CLUSTER, HOSTED_CONTROL_PLANE].map((crd) => installOtherCrd(server, crd)));
}

/** Creates or updates a Secret. */
export function putSecret(fleet: Fleet, name: string, data: Strings, metadata: object = {}): Promise<KubeObject> {
  return fleet.management.admin.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: fleet.namespace, name, ...metadata },
    data: Object.fromEntries(Object.entries(data).map(([key, text]) => [key, Buffer.from(text).toString('base64')])),
  });
}

export function createCapiCluster(fleet: Fleet, name: string, target: Pair, spec: object = {}): Promise<KubeObject> {
  const annotations = { 'tunebridge.dev/target-namespace': target.namespace };
  const metadata = { namespace: fleet.namespace, name, annotations };
  return fleet.management.admin.create({ apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'Cluster', metadata, spec });
}

export function putCapiSecret(fleet: Fleet, name: string): Promise<KubeObject> {
  const labels = { 'cluster.x-k8s.io/cluster-name': name };
  return putSecret(fleet, `${name}-kubeconfig`, { value: fleet.hosted.kubeconfig() }, { labels });
}

export interface ControlPlaneOptions {
  /** Whether the Node Tuning Operator runs for it. */
  readonly nodeTuning?: boolean;
  readonly annotations?: Strings;
  /** For `status.kubeConfig`. */
  readonly kubeConfig?: { readonly name: string; readonly key: string };
}

/** With every field that HyperShift's own CRD requires. */
export async function createControlPlane(fleet: Fleet, name: string, target: Pair, options: ControlPlaneOptions = {}) {
  const { admin } = fleet.management;
  const annotations = { 'tunebridge.dev/target-namespace': target.namespace, ...options.annotations };
  await admin.create({
    apiVersion: hyperShiftApi,
    kind: 'HostedControlPlane',
    metadata: { namespace: fleet.namespace, name, annotations },
    spec: {
      capabilities: options.nodeTuning ? undefined : { disabled: ['NodeTuning'] },
      dns: { baseDomain: 'example.test' },
      etcd: { managementType: 'Managed', managed: { storage: { type: 'PersistentVolume' } } },
      infraID: name,
      issuerURL: 'https://issuer.example.test',
      platform: { type: 'None' },
      pullSecret: { name: 'pull-secret' },
      releaseImage: 'release',
      sshKey: {},
      services: ['APIServer', 'OAuthServer', 'Konnectivity', 'Ignition'].map((service) => ({
        service,
        servicePublishingStrategy: { type: 'Route' },
      })),
    },
  });
  if (options.kubeConfig === undefined) return;
  const status = { initialized: true, ready: true, kubeConfig: options.kubeConfig };
  await admin.mergePatch(`${hyperShiftApi}/HostedControlPlane`, fleet.key(name), { status }, { subresource: 'status' });
}

export function putHostedCluster(fleet: Fleet, name: string, labels: Strings): Promise<KubeObject> {
  const metadata = { namespace: fleet.namespace, name, labels };
  return fleet.management.admin.apply({ apiVersion: hyperShiftApi, kind: 'HostedCluster', metadata });
}
