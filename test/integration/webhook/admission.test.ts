import once from 'lodash/once.js';
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { renderChart } from '../../../hack/lib/manifests.js';
import type { Manifest } from '../../../hack/lib/objects.js';
import { spawnTunebridge } from '../../../hack/lib/tunebridge.js';
import { generatedSource, scopeConfigMap } from '../../support/generated.js';
import {
  type ApiServer,
  freePort,
  needProgram,
  type Outcome,
  ownServer,
  runProcess,
  sourceConfigMap,
  tunedText,
  uniqueName,
} from '../../support/index.js';
import { fileScope } from '../../support/scope.js';
import { newServing, reviewOf, send } from '../../support/webhook.js';
import { isAllowed, RESTRICTED, soon } from '../deploy/release.js';

const user = 'system:serviceaccount:tunebridge:tunebridge-webhook';
const optedIn = { 'tunebridge.dev/validate': 'true' };
const badYaml = 'kind: Tuned\nspec: [\n';
let server: ApiServer;

/** Installs the chart, and runs its container as a process that the API server reaches on the loopback address. */
const install = once(async (helm: string) => {
  const { ca, folder } = await newServing();
  const [port, healthPort] = [await freePort(), await freePort()];
  await server.admin.createNamespace('tunebridge', RESTRICTED);
  await server.admin.createNamespace('before', optedIn);
  for (const name of ['first', 'second']) await server.admin.create(source('before', badYaml, { name }));

  const manifests = await renderChart(helm, { webhook: { enabled: true, secretName: 'tls', caBundle: ca } });
  for (const hook of manifests.flatMap(({ webhooks = [] }) => webhooks)) {
    const { service, caBundle } = hook.clientConfig;
    hook.clientConfig = { caBundle, url: `https://127.0.0.1:${port}${service.path}` };
    // The longest that there is, for a loaded machine.
    hook.timeoutSeconds = 30;
  }
  for (const manifest of manifests) await server.admin.create(manifest, { fieldValidation: 'Strict' });
  await soon(() => isAllowed(server, user, { resource: 'configmaps', verb: 'list' }));

  const { spec } = (await server.admin.get('Deployment', 'tunebridge/tunebridge-webhook')).spec.template;
  const [{ args, startupProbe, livenessProbe, readinessProbe }] = spec.containers;
  const token = await server.serviceAccountToken('tunebridge', spec.serviceAccountName);
  const local = [`--port=${port}`, '--bind-address=127.0.0.1', `--health-probe-bind-address=127.0.0.1:${healthPort}`];
  const child = spawnTunebridge([...args, ...local, `--cert-dir=${folder}`, '--check-timeout=28s'], {
    env: { KUBECONFIG: server.kubeconfigFile({ token }) },
  });
  fileScope.defer(() => child.kill());
  for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe])
    await soon(async () => (await fetch(`http://127.0.0.1:${healthPort}${httpGet.path}`)).ok);
  await soon(() => expect(tryOut(source('before', badYaml))).rejects.toThrow('denied the request'));
  return { child, to: { port, ca } };
});

beforeAll(async () => {
  server = await ownServer();
});
beforeEach(async () => {
  await install(await needProgram('helm'));
});

function source(namespace: string, text?: string, options = {}): Manifest {
  return sourceConfigMap({ namespace, name: 'mine', text, ...options });
}

function unlabelled(namespace: string, data: object): Manifest {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: uniqueName() }, data };
}

function tryOut(manifest: Manifest): Promise<unknown> {
  return server.admin.create(manifest, { dryRun: 'All' });
}

async function newNamespace(labels = {}): Promise<string> {
  return (await server.admin.createNamespace(uniqueName(), labels)).metadata.name;
}

async function apply(text: string, namespace?: string): Promise<Outcome> {
  const kubeconfig = server.kubeconfigFile({ token: server.tokens.admin });
  const input = JSON.stringify(source(namespace ?? (await newNamespace()), text));
  return runProcess(await needProgram('kubectl'), ['--kubeconfig', kubeconfig, 'apply', '-f', '-'], { input });
}

it('admits a good source with no warning', async () => {
  expect(await apply(tunedText())).toEqual({ code: 0, stdout: 'configmap/mine created\n', stderr: '' });
});

it('refuses an invalid scope and the pool ALL, and admits a generated source', async () => {
  const namespace = await newNamespace();
  const scope = (value: string) => scopeConfigMap({ 'vm.swappiness': value }, undefined, namespace);
  await tryOut(scope('10'));
  await expect(tryOut(scope('low'))).rejects.toThrow(/line 1: .*InvalidSysctlValue/);
  await expect(tryOut(source(namespace, tunedText(), { pool: 'ALL' }))).rejects.toThrow('ReservedName');
  await tryOut(generatedSource('ALL', namespace));
});

it('refuses a copy of a generated source', async () => {
  const { metadata, ...rest } = generatedSource('workers', await newNamespace());
  for (const name of ['mine', metadata.name.replace('workers', 'db')])
    await expect(tryOut({ ...rest, metadata: { ...metadata, name } })).rejects.toThrow('remove the label');
});

it.for<[string, string, RegExp]>([
  ['bad YAML', badYaml, /\/mine, line \d: .*\[InvalidSyntax]/],
  ['an unparsable value', tunedText({ value: '4,096' }), /\/mine, line 10: .*4096.*\[InvalidSysctlValue]/],
])('refuses kubectl apply of %s, with the line and the rule', async ([, text, message]) => {
  expect(await apply(text)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
});

it('admits an unknown sysctl with a warning', async () => {
  expect(await apply(tunedText().replace('somaxconn', 'somaxcon'))).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^Warning: .*\/mine, line 10: .*"net.core.somaxconn".*\[UnknownSysctl]\n$/),
  });
});

it('gets every warning that it returns through the API server whole', async () => {
  const keys = Array.from({ length: 80 }, (_, index) => `\n      net.core.made_up_${index}=1`);
  const { code, stderr } = await apply(tunedText({ value: `4096${keys.join('')}` }));
  expect(code).toBe(0);
  expect(stderr).toMatch(/\[UnknownSysctl]\nWarning: and \d+ more warnings; .* to see more\n$/);
});

it("refuses a conflict with the pool's other sources, until that source is gone", async () => {
  const namespace = await newNamespace();
  await server.admin.create(source(namespace, tunedText(), { name: 'first' }));
  const rival = tunedText({ value: 1024 }).replace('  name: net', '  name: rival');
  await soon(() => expect(tryOut(source(namespace, rival))).rejects.toThrow(/in first.*\[ProfileConflict]/));
  await tryOut(source(namespace, rival, { pool: 'other' }));
  await tryOut(source(await newNamespace(), rival));
  await server.admin.replace(source(namespace, rival, { name: 'first' }), { dryRun: 'All' });
  await server.admin.delete('ConfigMap', `${namespace}/first`);
  await soon(() => tryOut(source(namespace, rival)));
});

it('tells a caller that is not the API server nothing of stored sources', async () => {
  const [stocked, empty] = [await newNamespace(), await newNamespace()];
  await server.admin.create(source(stocked, tunedText(), { name: 'first' }));
  const rival = tunedText({ value: 1024 }).replace('  name: net', '  name: rival');
  await soon(() => expect(tryOut(source(stocked, rival))).rejects.toThrow('in first'));

  const { to } = await install('');
  const ask = (namespace: string, path: string, text = rival) =>
    send({ ...to, path }, reviewOf(source(namespace, text)));
  expect(await ask(stocked, '/validate-configmap')).toEqual(await ask(empty, '/validate-configmap'));
  expect((await ask(stocked, '/validate-configmap', badYaml)).body).toContain('InvalidSyntax');
  for (const path of ['/validate-configmap/', '/validate-configmap/guess', '/mutate-controlplane'])
    expect(await ask(stocked, path)).toMatchObject({ code: 403 });
});

it("warns the API server, and no other caller, of a layer that overrides a source's key", async () => {
  const namespace = await newNamespace();
  await server.admin.create(generatedSource('ALL', namespace, { 'net.core.somaxconn': '1024' }));
  const warning = /^Warning: .*\/mine, line 10: net.core.somaxconn=1024 of the global scope overrides /;
  const warningsFor = async (value: number) => (await apply(tunedText({ value }), namespace)).stderr;
  let value = 4096;
  await soon(async () => expect(await warningsFor(++value)).toMatch(warning));

  const { to } = await install('');
  const reply = await send({ ...to, path: '/validate-configmap' }, reviewOf(source(namespace, tunedText())));
  expect(reply.body).not.toContain('1024');

  await server.admin.create(generatedSource('workers', namespace, { 'net.core.somaxconn': '>1024' }));
  await soon(async () => expect(await warningsFor(++value)).toBe(''));
});

it('admits, with no warning, a source that is right only with another of its pool', async () => {
  const namespace = await newNamespace();
  const profile = (name: string, body: string) => ({ name, data: body });
  const tuned = (name: string, spec: object) =>
    JSON.stringify({ apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: { name }, spec });
  const sizes = tuned('sizes', { profile: [profile('sizes', '[variables]\nbacklog=4096')] });
  await server.admin.create(source(namespace, sizes, { name: 'sizes' }));
  const text = tuned('net', {
    profile: [
      profile('base', '[variables]\nbacklog=unset'),
      profile('net', '[main]\ninclude=base,sizes\n[sysctl]\nnet.core.somaxconn=${backlog}'),
    ],
    recommend: [{ profile: 'net', priority: 20 }],
  });
  await soon(() => tryOut(source(namespace, text)));
  expect(await apply(text, namespace)).toMatchObject({ code: 0, stderr: '' });
  expect(await apply(text)).toMatchObject({ code: 1, stderr: expect.stringContaining('InvalidSysctlValue') });
});

it('lets a bad source be relabelled and deleted, but not edited or moved while it stays bad', async () => {
  const patch = (body: object) => server.admin.mergePatch('ConfigMap', 'before/first', body);
  await tryOut(source('before'));
  await patch({ metadata: { labels: { team: 'a' }, finalizers: ['example.com/hold'] } });
  await expect(patch({ data: { tuning: `${badYaml}#` } })).rejects.toThrow('InvalidSyntax');
  const moved = { metadata: { annotations: { 'hypershift.openshift.io/nodePool': 'other' } } };
  await expect(patch(moved)).rejects.toThrow('InvalidSyntax');
  const narrowed = { metadata: { labels: { 'tunebridge.dev/cluster': 'green' } } };
  await expect(patch(narrowed)).rejects.toThrow('InvalidSyntax');
  await server.admin.delete('ConfigMap', 'before/first');
  await patch({ metadata: { finalizers: null }, data: { tuning: '[' } });
  expect(await server.admin.find('ConfigMap', 'before/first')).toBeUndefined();
});

it("judges an admin's ConfigMap only where the namespace opts in, or once it gains the label", async () => {
  const [inside, outside] = [await newNamespace(optedIn), await newNamespace()];
  await expect(tryOut(unlabelled(inside, { tuning: badYaml }))).rejects.toThrow('InvalidSyntax');
  await tryOut(unlabelled(inside, { tuning: tunedText() }));
  const { metadata } = await server.admin.create(unlabelled(outside, { tuning: badYaml }));
  const labelled = { metadata: { labels: source(outside).metadata.labels } };
  await expect(server.admin.mergePatch('ConfigMap', `${outside}/${metadata.name}`, labelled)).rejects.toThrow(
    'InvalidSyntax',
  );
});

it('checks a source near the limit of size, and refuses one past it', async () => {
  const namespace = await newNamespace();
  const padded = (length: number) => source(namespace, `${tunedText()}#${'x'.repeat(length)}\n`);
  await server.admin.create(padded(500_000));
  await expect(server.admin.replace(padded(1_000_000))).rejects.toThrow('LimitExceeded');
});

it("uses each of the chart's permissions, and no other", async () => {
  await soon(async () => {
    const entries = await server.audit({ user });
    const used = entries.map(({ verb, objectRef }) => `${verb} ${objectRef?.resource}`);
    expect(new Set(used)).toEqual(new Set(['list configmaps', 'watch configmaps']));
  });
});

// Last, since it stops the webhook.
it('holds up only changes to tuning while it is down', async () => {
  expect(await (await install('')).child.stop()).toBe(0);
  // The API server shows its client the URL that it could not call, so that one must hold no secret.
  await expect(tryOut(source('before'))).rejects.toThrow(/failed calling webhook.*\/validate-configmap\?/);
  await tryOut(generatedSource('ALL', 'before'));
  await tryOut(unlabelled('before', { other: 'text' }));
  await tryOut({ ...unlabelled('before', {}), data: undefined });
  await server.admin.mergePatch('ConfigMap', 'before/second', { metadata: { labels: { team: 'a' } } });
  await server.admin.mergePatch('ConfigMap', 'before/second', { metadata: { labels: null } });
  await server.admin.delete('ConfigMap', 'before/second');
});
