/** @module-tag slow */
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { type ApiServer, startApiServer } from '../../../hack/lib/api-server.js';
import { Connection, type ConnectionOptions } from '../../../hack/lib/connection.js';
import { HOSTED_CONTROL_PLANE, installOtherCrd } from '../../../hack/lib/crds.js';
import { redactCredentials } from '../../../hack/lib/credentials.js';
import { type Etcd, startEtcd } from '../../../hack/lib/etcd.js';
import { eventually } from '../../../hack/lib/eventually.js';
import { startRelay } from '../../../hack/lib/relay.js';
import { needProgram, runProcess } from '../../support/processes.js';
import { defer } from '../../support/scope.js';

let etcd: Etcd;
let server: ApiServer;

beforeAll(async () => {
  etcd = await startEtcd();
  defer(() => etcd.stop());
  server = await startApiServer(etcd, { sans: ['kube-apiserver.cp.svc'] });
  defer(() => server.stop());
}, 120_000);

function configMap(name: string, data = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'default' }, data };
}

function listSecretsAs(credentials: Partial<ConnectionOptions>): Promise<unknown> {
  const connection = new Connection({ url: server.url, ca: server.ca, ...credentials });
  return connection.request('GET', '/api/v1/secrets').finally(() => connection.close());
}

test('the admin client writes, reads and watches, and its errors carry the status', async () => {
  const { admin } = server;
  const watch = await admin.watch('ConfigMap', 'default');
  defer(() => watch.stop());

  const created = await admin.create(configMap('verbs', { a: '1' }));
  await admin.replace({ ...created, data: { a: '2' } });
  await expect(admin.replace(created)).rejects.toMatchObject({ statusCode: 409 });
  await admin.mergePatch('ConfigMap', 'default/verbs', { data: { a: null, b: '3' } });
  await admin.apply(configMap('verbs', { c: '\u0085\u2028 🙂' }));
  expect(await admin.list('ConfigMap', 'default', { fieldSelector: 'metadata.name=verbs' })).toMatchObject([
    configMap('verbs', { b: '3', c: '\u0085\u2028 🙂' }),
  ]);
  await admin.delete('ConfigMap', 'default/verbs');

  expect(await admin.find('ConfigMap', 'default/verbs')).toBeUndefined();
  await expect(admin.get('ConfigMap', 'default/verbs')).rejects.toMatchObject({ statusCode: 404 });
  const types = () => watch.events().map((event) => event.type);
  await eventually(() => expect(types()).toEqual(['ADDED', 'MODIFIED', 'MODIFIED', 'MODIFIED', 'DELETED']));
});

test('client certificates and ServiceAccount tokens sign in, under RBAC, and count as credentials', async () => {
  await listSecretsAs(await server.clientCertificate());
  await expect(listSecretsAs(await server.clientCertificate('guest', []))).rejects.toThrow(/403.*User "guest"/);

  await server.admin.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'robot' } });
  const token = await server.serviceAccountToken('default', 'robot');
  await expect(listSecretsAs({ token })).rejects.toThrow(/403.*system:serviceaccount:default:robot/);
  expect(redactCredentials(`${token} ${server.tokens.tunebridge}`)).toBe('[CREDENTIAL] [CREDENTIAL]');
});

test('the serving certificate covers loopback and the names asked for', () => {
  const { subjectAltName } = new X509Certificate(readFileSync(join(server.details.folder, 'tls.crt')));
  expect(subjectAltName).toBe('IP Address:127.0.0.1, DNS:localhost, DNS:kube-apiserver.cp.svc');
});

test('kubectl takes the kubeconfigs, also through a relay, and the audit log tells it from the admin', async () => {
  const kubectl = await needProgram('kubectl');
  const relay = await startRelay(server);
  defer(() => relay.stop());
  await server.admin.createNamespace('audited');
  const { user } = await server.clientCertificate();

  for (const [name, options] of Object.entries({ token: {}, certificate: { user, server: relay.url } })) {
    const env = { KUBECONFIG: server.kubeconfigFile({ namespace: 'audited', ...options }) };
    expect(await runProcess(kubectl, ['create', 'configmap', name], { env })).toMatchObject({ code: 0 });
  }
  const written = async () => (await server.writes()).map((entry) => entry.objectRef?.name);
  await eventually(async () => expect(await written()).toEqual(['token', 'certificate']));
  expect(relay.accepted).toBeGreaterThan(0);
});

test("another project's CRD is served, however often it is installed", async () => {
  await Promise.all([installOtherCrd(server, HOSTED_CONTROL_PLANE), installOtherCrd(server, HOSTED_CONTROL_PLANE)]);
  expect(await server.admin.list('HostedControlPlane')).toEqual([]);
});

test('servers on one etcd share no objects', async () => {
  await server.admin.create(configMap('only-here'));
  const other = await startApiServer(etcd);
  defer(() => other.stop());
  expect(await other.admin.find('ConfigMap', 'default/only-here')).toBeUndefined();
});

test('a server that cannot start says why', async () => {
  await expect(startApiServer(etcd, { flags: ['--no-such-flag'] })).rejects.toThrow('unknown flag: --no-such-flag');
});

test('a frozen server answers nothing until it is thawed', async () => {
  await server.freeze();
  await expect(server.admin.request('GET', '/readyz', { timeoutMs: 200 })).rejects.toThrow('no answer');
  server.thaw();
  expect(await server.admin.request('GET', '/readyz')).toBe('ok');
});

test('a killed server comes back with its objects and its audit log, and a watch admits the gap', async () => {
  const { metadata } = await server.admin.create(configMap('survivor'));
  const watch = await server.admin.watch('ConfigMap', 'default');
  await server.kill();
  await expect(server.admin.get('ConfigMap', 'default/survivor')).rejects.toThrow('ECONNREFUSED');
  await eventually(() => expect(() => watch.events()).toThrow('may have missed changes'));

  await server.start();
  expect((await server.admin.get('ConfigMap', 'default/survivor')).metadata.uid).toBe(metadata.uid);
  const entries = await server.audit({ user: 'admin', resource: 'configmaps' });
  expect(entries.filter((entry) => entry.objectRef?.name === 'survivor').at(0)?.verb).toBe('create');
});
