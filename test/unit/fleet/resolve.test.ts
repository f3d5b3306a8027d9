import { describe, expect, it } from 'vitest';
import { clusterOf } from '../../../src/fleet/resolve.js';

function resolved(
  server: string,
  annotations: Record<string, string> = {},
  encode = (text: string) => Buffer.from(text),
) {
  const text = JSON.stringify({
    contexts: [{ name: 'only', context: { cluster: 'only' } }],
    clusters: [{ name: 'only', cluster: { server } }],
  });
  return clusterOf(
    {
      apiVersion: 'hypershift.openshift.io/v1beta1',
      kind: 'HostedControlPlane',
      object: { namespace: 'cp', name: 'blue', uid: 'uid', resourceVersion: '1', labels: {}, annotations },
      labels: {},
      kubeconfig: { state: 'found', base64: encode(text).toString('base64'), place: 'the Secret' },
      rehost: { from: 'kube-apiserver', to: 'kube-apiserver.cp.svc' },
      hasOtherBridge: true,
    },
    { targetNamespace: 'target', mode: 'auto', prune: 'all' },
  );
}

describe("a registration's server", () => {
  it("is rewritten only if it is the service network's", () => {
    expect(resolved('https://kube-apiserver:6443').endpoint?.server.host).toBe('kube-apiserver.cp.svc:6443');
    expect(resolved('https://api.example.test').endpoint?.server.host).toBe('api.example.test');
  });

  it("is the annotation's, where there is one", () => {
    const { endpoint } = resolved('https://kube-apiserver', { 'tunebridge.dev/server': 'other.example.test:6443' });
    expect(endpoint?.server.href).toBe('https://other.example.test:6443/');
  });

  it('cannot lose its TLS to the annotation', () => {
    const cluster = resolved('https://kube-apiserver', { 'tunebridge.dev/server': 'http://other.example.test' });
    expect(cluster).toMatchObject({ endpoint: undefined, problems: [{ message: expect.stringContaining('TLS') }] });
  });
});

describe("a registration's mode", () => {
  it('is the annotation where there is one, else observe beside another bridge', () => {
    expect(resolved('https://kube-apiserver').settings.mode).toBe('observe');
    expect(resolved('https://kube-apiserver', { 'tunebridge.dev/mode': 'write' }).settings.mode).toBe('write');
  });
});

describe("a registration's kubeconfig", () => {
  it('may be UTF-16', () => {
    const cluster = resolved('https://api.example.test', {}, (text) => Buffer.from(`\ufeff${text}`, 'utf16le'));
    expect(cluster.endpoint?.server.host).toBe('api.example.test');
  });

  it('is refused, with the cause, if it is no text', () => {
    const { problems } = resolved('https://api.example.test', {}, (text) => Buffer.from(`${text} #\xe9\n`, 'latin1'));
    expect(problems).toMatchObject([{ reason: 'KubeconfigRefused', message: expect.stringContaining('UTF-8') }]);
  });
});
