import { applyPatch } from 'rfc6902';
import { expect } from 'vitest';
import type { Manifest } from '../../hack/lib/objects.js';
import { decodeInline, encodeInline, type InlineEncoding } from '../../src/api/inline-content.js';

export const kubeletUnitText = `[Unit]
Description=kubelet
[Service]
# Gardener's own flags
ExecStart=/opt/bin/kubelet \\
    --config=/var/lib/kubelet/config/kubelet \\
    --cloud-provider=aws \\
    --v=2 $KUBELET_EXTRA_ARGS
EnvironmentFile=-/etc/environment
`;

export function deployment(name: string, container: object = {}, namespace = 'shoot'): Manifest {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image: 'image', ...container }] } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, name },
    spec: { selector: { matchLabels: labels }, template },
  };
}

export function service(name: string, namespace = 'shoot'): Manifest {
  return { apiVersion: 'v1', kind: 'Service', metadata: { namespace, name }, spec: { ports: [{ port: 443 }] } };
}

export function etcd(name: string, namespace = 'shoot'): Manifest {
  return {
    apiVersion: 'druid.gardener.cloud/v1alpha1',
    kind: 'Etcd',
    metadata: { namespace, name },
    spec: { replicas: 1 },
  };
}

export function osc(spec: object = {}, namespace = 'shoot'): Manifest {
  return {
    apiVersion: 'extensions.gardener.cloud/v1alpha1',
    kind: 'OperatingSystemConfig',
    metadata: { namespace, name: 'pool', labels: { team: 'a' } },
    spec: { type: 'debian', purpose: 'reconcile', ...spec },
  };
}

export function inlineFile(path: string, text: string, encoding: InlineEncoding = '') {
  return { path, content: { inline: encodeInline(Buffer.from(text), encoding) } };
}

export function fileText(object: Manifest, path: string): string | undefined {
  const { inline } = object.spec.files.find((file: { path: string }) => file.path === path).content;
  const decoded = decodeInline({ encoding: '', ...inline });
  return decoded.state === 'read' ? decoded.bytes.toString() : undefined;
}

export function requestFor(object: Manifest, oldObject?: Manifest) {
  const kind = { group: object.apiVersion.split('/').at(-2) ?? '', kind: object.kind };
  const { namespace = '', name = '' } = object.metadata;
  return {
    uid: 'the-uid',
    operation: oldObject ? 'UPDATE' : 'CREATE',
    kind,
    namespace,
    name,
    object,
    oldObject,
  } as const;
}

export function reviewFor(object: Manifest): string {
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: requestFor(object) });
}

export function patchOf({ patch }: { readonly patch?: string }): any[] {
  return patch === undefined ? [] : JSON.parse(Buffer.from(patch, 'base64').toString());
}

/** What the API server would store. */
export function patched(object: Manifest, verdict: { readonly allowed: boolean; readonly patch?: string }): Manifest {
  expect(verdict).toMatchObject({ allowed: true });
  const result = structuredClone(object);
  expect(applyPatch(result, patchOf(verdict)).filter(Boolean)).toEqual([]);
  return result;
}
