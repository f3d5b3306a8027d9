import { createHash } from 'node:crypto';
import type { Manifest } from './objects.js';

/** A Secret for `agent --config-secret`, whose config holds these files, by path, and no unit. */
export function filesSecret(name: string, texts: Readonly<Record<string, string>>): Manifest {
  const files = Object.entries(texts).map(([path, data]) => ({ path, content: { inline: { data } } }));
  const config = { apiVersion: 'extensions.gardener.cloud/v1alpha1', kind: 'OperatingSystemConfig', spec: { files } };
  const text = JSON.stringify(config);
  const annotations = { 'checksum/data-script': createHash('sha256').update(text).digest('hex') };
  const metadata = { namespace: 'kube-system', name, annotations };
  return { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { 'osc.yaml': text } };
}
