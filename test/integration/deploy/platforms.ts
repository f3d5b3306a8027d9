// The objects that each platform makes for a hosted cluster.

import type { Manifest } from '../../../hack/lib/objects.js';
import { type ApiEndpoint, HOSTED_CONTROL_PLANE, installOtherCrd } from '../../support/index.js';

export async function installPlatformCrds(server: ApiEndpoint): Promise<void> {
  const crds = [
    HOSTED_CONTROL_PLANE,
    { ...HOSTED_CONTROL_PLANE, kind: 'HostedCluster' },
    { group: 'cluster.x-k8s.io', version: 'v1beta2', kind: 'Cluster' },
  ];
  await Promise.all(crds.map((crd) => installOtherCrd(server, crd)));
}

export function secret(metadata: Manifest['metadata'], stringData: Record<string, string>): Manifest {
  return { apiVersion: 'v1', kind: 'Secret', metadata, stringData };
}

export function capiCluster(metadata: Manifest['metadata'], kubeconfig: string): Manifest[] {
  const { namespace, name } = metadata;
  const labels = { 'cluster.x-k8s.io/cluster-name': name };
  return [
    secret({ namespace, name: `${name}-kubeconfig`, labels }, { value: kubeconfig }),
    { apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Cluster', metadata, spec: { paused: false } },
  ];
}

/** Without the Node Tuning Operator, and with the fields that HyperShift's own CRD requires. */
export function controlPlane(metadata: Manifest['metadata']): Manifest {
  const services = ['APIServer', 'OAuthServer', 'Konnectivity', 'Ignition'];
  return {
    apiVersion: 'hypershift.openshift.io/v1beta1',
    kind: 'HostedControlPlane',
    metadata,
    spec: {
      capabilities: { disabled: ['NodeTuning'] },
      dns: { baseDomain: 'example.com' },
      etcd: { managementType: 'Managed', managed: { storage: { type: 'PersistentVolume' } } },
      infraID: 'example',
      issuerURL: 'https://kubernetes.default.svc',
      platform: { type: 'None' },
      pullSecret: { name: 'pull-secret' },
      releaseImage: 'release',
      services: services.map((service) => ({ service, servicePublishingStrategy: { type: 'Route' } })),
      sshKey: { name: 'ssh-key' },
    },
  };
}
