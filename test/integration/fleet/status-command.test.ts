import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { type Fleet, newFleet, until } from '../../support/fleet.js';
import { hosted, management, relayTo, startTunebridge } from '../../support/index.js';

function store(fleet: Fleet, name: string, text: string) {
  const metadata = { name: `tunebridge-status-${name}`, labels: { 'tunebridge.dev/status': 'true' } };
  return fleet.sources.put({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'status.json': text } });
}

describe.concurrent('status', () => {
  it('shows problems first, and exits 1 for errors but not for warnings', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    relay.refuse();
    await Promise.all([fleet.register('a-fine'), fleet.register('b-warned', { settings: { colour: 'blue' } })]);
    await fleet.register('c-down', { kubeconfig: hosted.kubeconfig({ server: relay.url }) });
    await fleet.edit(1);
    fleet.run();
    await Promise.all(['a-fine', 'b-warned'].map((name) => fleet.reaches(name, 'Synced')));
    await fleet.reaches('c-down', 'Unknown');

    const all = await fleet.command('status');
    expect(all.stdout.split('\n').slice(0, 4)).toEqual([
      expect.stringMatching(/^NAMESPACE +CLUSTER +STATE +SINCE +MODE +POOLS +NODES +PROBLEMS$/),
      expect.stringMatching(/c-down +Unknown +\d+s +write +\?\/1 +\? +Unreachable$/),
      expect.stringMatching(/b-warned +Synced +\d+s +write +1\/1 +0\/0 +InvalidRegistration$/),
      expect.stringMatching(/a-fine +Synced +\d+s +write +1\/1 +0\/0 +-$/),
    ]);
    expect(all.stdout).toContain('A controller is alive');
    expect(all.code).toBe(1);

    const one = await fleet.command('status', '--cluster', 'b-warned');
    expect(one).toMatchObject({ code: 0, stdout: expect.stringMatching(/workers +Synced +1( +0){5} +tuned-workers/) });
    expect(one.stdout).not.toContain('c-down');
    const typo = await fleet.command('status', '--cluster', 'a-fien');
    expect(typo).toMatchObject({ code: 1, stderr: expect.stringContaining('did you mean "a-fine"?') });
  });

  it('tells from the Lease whether a controller is alive', async () => {
    const fleet = await newFleet();
    await fleet.register('blue');
    const controller = fleet.run('--leader-elect');
    const lease = fleet.key((await fleet.reaches('blue', 'Synced')).controller.name);
    const kind = 'coordination.k8s.io/v1/Lease';
    const says = async (code: number, text: string) =>
      expect(await fleet.command('status')).toMatchObject({ code, stdout: expect.stringContaining(text) });
    await says(0, 'A controller is alive');

    await controller.stop();
    await says(1, 'has lapsed');
    const spec = { holderIdentity: 'crashed', leaseDurationSeconds: 15, renewTime: '2020-01-01T00:00:00.000000Z' };
    await management.admin.mergePatch(kind, lease, { spec });
    await says(1, 'Synced (stale)');
    await management.admin.delete(kind, lease);
    await says(0, 'Cannot tell');
  });

  it('prints each change under --watch', async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue');
    fleet.run();
    const watcher = startTunebridge(['status', ...fleet.flags(), '--watch']);
    await until(() => /blue +Synced/.test(watcher.stdout));
    await fleet.register('blue', { target, settings: { paused: 'true' } });
    await until(() => /blue +Paused/.test(watcher.stdout));
    expect(watcher.stdout.match(/blue +Synced/g)).toHaveLength(1);
    expect(await watcher.stop()).toBe(0);
  });

  it('opens a stored version 1, and gives all of it as JSON or YAML', async () => {
    const fleet = await newFleet();
    const text = readFileSync(new URL('../../fixtures/status-v1.json', import.meta.url), 'utf8');
    await store(fleet, 'blue', text);
    const stored = JSON.parse(text);
    const controller = { ...stored.controller, liveness: 'unknown' };
    const clusters = [{ ...stored, namespace: fleet.namespace, controller }];

    const json = await fleet.command('status', '-o', 'json', '--cluster', fleet.key('blue'));
    expect(JSON.parse(json.stdout)).toEqual({ clusters });
    expect(json.code).toBe(1);
    expect(parse((await fleet.command('status', '-o', 'yaml')).stdout)).toEqual({ clusters });
  });

  it('tells of a ConfigMap that lacks only the label, until the namespace has a source', async () => {
    const fleet = await newFleet();
    await store(fleet, 'blue', readFileSync(new URL('../../fixtures/status-v1.json', import.meta.url), 'utf8'));
    const annotations = { 'hypershift.openshift.io/nodePool': 'workers' };
    const put = (name: string, metadata: object, data: object = { tuning: '' }) =>
      fleet.sources.put({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data });
    await Promise.all([
      put('forgotten', { annotations }),
      put('switched-off', { annotations, labels: { 'hypershift.openshift.io/tuned-config': 'false' } }),
      put('machine-config', { annotations }, { config: '' }),
      put('listed-by-a-node-pool', {}),
    ]);
    const told = async () => {
      const { findings = [] } = JSON.parse((await fleet.command('status', '-o', 'json')).stdout);
      return findings.filter(({ reason }: any) => reason === 'NotASource');
    };
    const next = [expect.stringContaining('configmap forgotten hypershift.openshift.io/tuned-config=true')];
    expect(await told()).toMatchObject([{ subjects: [`configmap/${fleet.key('forgotten')}`], isFault: false, next }]);
    await fleet.edit(1);
    expect(await told()).toEqual([]);
  });

  it('shows a status from a later format as Unknown', async () => {
    const fleet = await newFleet();
    expect(await fleet.command('status')).toMatchObject({ code: 0, stdout: expect.stringContaining('No cluster') });
    await store(fleet, 'blue', '{"version": 2}');
    const { code, stdout } = await fleet.command('status');
    expect(stdout).toMatch(/blue +Unknown .* StatusUnreadable/);
    expect(stdout).not.toContain('--leader-elect');
    expect(code).toBe(1);
  });
});
