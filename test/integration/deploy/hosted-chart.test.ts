import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { CHART_CRDS, DEPLOY, HOSTED_CHART, renderChart, type Values } from '../../../hack/lib/manifests.js';
import { needProgram } from '../../support/index.js';
import { deployFile } from './release.js';

const render = async (values: Values) => renderChart(await needProgram('helm'), values, { chart: HOSTED_CHART });

async function daemonSet(agent: Values) {
  const { spec } = (await render({ agent })).find(({ kind }) => kind === 'DaemonSet')!;
  const pod = spec.template.spec;
  const [container] = pod.containers;
  const mounts: Record<string, string> = {};
  for (const { name, mountPath, readOnly } of container.volumeMounts) {
    const { path, type } = pod.volumes.find((volume: { name: string }) => volume.name === name).hostPath;
    expect(mountPath).toBe(path === '/' ? '/host' : `/host${path}`);
    mounts[path] = `${readOnly ? 'read' : 'write'}${type === 'DirectoryOrCreate' ? ', create' : ''}`;
  }
  return { spec, pod, container, mounts };
}

it('carries the CRDs of deploy/crds that belong in a hosted cluster, and the other chart the rest', () => {
  expect(Object.values(CHART_CRDS).flat().toSorted()).toEqual(readdirSync(join(DEPLOY, 'crds')));
  expect(readdirSync(join(HOSTED_CHART, 'definitions'))).toEqual(['profiles.yaml', 'tuneds.yaml']);
  for (const [chart, files] of Object.entries(CHART_CRDS)) {
    for (const file of files) {
      expect(readFileSync(join(chart, 'definitions', file), 'utf8'), 'run hack/manifests').toBe(
        deployFile(`crds/${file}`),
      );
    }
  }
});

it("shares the node's network, IPC and PIDs, needs no Service, and writes only where tuning goes", async () => {
  const { spec, pod, container, mounts } = await daemonSet({ apiServer: { host: 'fd00::1', port: 6443 } });
  expect(spec.updateStrategy.rollingUpdate.maxSurge).toBe(0);
  expect(pod).toMatchObject({ hostNetwork: true, hostIPC: true, hostPID: true, dnsPolicy: 'Default' });
  expect(container.securityContext).toMatchObject({ privileged: true, runAsUser: 0 });
  expect(container.env).toContainEqual({ name: 'KUBERNETES_SERVICE_HOST', value: 'fd00::1' });
  expect(container.env).toContainEqual({ name: 'KUBERNETES_SERVICE_PORT', value: '6443' });
  expect(mounts).toEqual({
    '/proc': 'write',
    '/sys': 'write',
    '/var/lib/tunebridge': 'write, create',
    '/run/tunebridge': 'write, create',
    '/etc': 'write',
    '/dev': 'read',
    '/usr': 'read',
    '/lib': 'read',
    '/run': 'read',
  });
});

it('mounts nothing for writing in a dry run, and the whole node only for a config Secret', async () => {
  const [dry, whole] = await Promise.all([daemonSet({ dryRun: true }), daemonSet({ configSecret: 'osc' })]);
  expect(Object.values(dry.mounts).join()).not.toContain('write');
  expect(whole.mounts).toEqual({ '/': 'write' });
});

it("leaves every pod but the agent's to OpenShift's restricted-v2, which picks the user", async () => {
  const mutator = { enabled: true, namespaceSelector: { matchLabels: { a: 'b' } }, ensurerConfig: '{}' };
  const controller = renderChart(await needProgram('helm'), { webhook: { enabled: true, certManager: true, mutator } });
  const manifests = [...(await controller), ...(await render({})), parse(deployFile('examples/gate/statefulset.yaml'))];
  const pods = manifests
    .filter(({ kind }) => /Deployment|StatefulSet/.test(kind))
    .map(({ spec }) => spec.template.spec);
  expect(pods).toHaveLength(4);
  expect(JSON.stringify(pods)).not.toMatch(
    /"(runAsUser|fsGroup|seLinuxOptions|privileged|add|host(Path|Port|Network|PID|IPC)|Unconfined|Localhost)"/,
  );
});

it('leaves the CRDs out on request', async () => {
  expect((await render({ installCrds: false })).map(({ kind }) => kind)).not.toContain('CustomResourceDefinition');
});

it('leaves the gate out on request', async () => {
  expect(JSON.stringify(await render({ gate: { enabled: false } }))).not.toContain('tunebridge-gate');
});

it.each([
  [{ dryrun: true }, 'dryrun'],
  [{ verifyInterval: '0s' }, 'verifyInterval'],
  [{ apiServer: { host: 'https://api.example.com' } }, 'host'],
  [{ revert: true, dryRun: true }, 'set agent.dryRun=false'],
])('refuses the agent values %j', async (agent, words) => {
  await expect(render({ agent })).rejects.toThrow(words);
});
