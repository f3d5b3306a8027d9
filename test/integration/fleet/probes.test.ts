import { describe, expect, it } from 'vitest';
import { holds, logged, NET, newFleet, until } from '../../support/fleet.js';
import { freePort, hosted, management, relayTo } from '../../support/index.js';

async function listener() {
  const address = `127.0.0.1:${await freePort()}`;
  const get = async (path: string) => {
    const response = await fetch(`http://${address}${path}`);
    return { code: response.status, body: await response.text() };
  };
  return { address, get, code: async (path: string) => (await get(path)).code };
}

describe.concurrent('the listeners', () => {
  it('say ready once the management caches are filled, and alive though a cluster is dead', async () => {
    const fleet = await newFleet();
    const [toManagement, toHosted, probes] = await Promise.all([relayTo(management), relayTo(hosted), listener()]);
    toManagement.refuse();
    toHosted.refuse();
    await fleet.register('dead', { kubeconfig: hosted.kubeconfig({ server: toHosted.url }) });
    const kubeconfig = management.kubeconfigFile({ server: toManagement.url });
    await logged(fleet.run('--kubeconfig', kubeconfig, '--health-probe-bind-address', probes.address), 'cannot watch');
    expect([await probes.code('/healthz'), await probes.code('/readyz')]).toEqual([200, 503]);

    await toManagement.resume();
    await fleet.reaches('dead', 'Unknown', 'Unreachable');
    expect(await Promise.all(['/healthz', '/readyz', '/metrics'].map(probes.code))).toEqual([200, 200, 404]);
  });

  it('count clusters, writes, problems, passes and the time that an edit takes', async () => {
    const fleet = await newFleet();
    const metrics = await listener();
    const target = await fleet.register('blue');
    await fleet.register('broken', { kubeconfig: '[' });
    await fleet.edit(1);
    fleet.run('--leader-elect', '--metrics-bind-address', metrics.address);
    await fleet.reaches('blue', 'Synced');
    await fleet.edit(2);
    await holds(target, { [NET]: '2' });

    await until(async () => {
      const { body } = await metrics.get('/metrics');
      const expected = [
        'tunebridge_clusters{state="Synced"} 1',
        'tunebridge_clusters{state="Unknown"} 1',
        'tunebridge_writes_total{verb="create",result="success"} 1',
        'tunebridge_writes_total{verb="update",result="success"} 1',
        'tunebridge_writes_total{verb="delete",result="success"} 0',
        'tunebridge_problems{reason="KubeconfigRefused",severity="error"} 1',
        'tunebridge_edit_arrival_seconds_count 1',
        'tunebridge_management_up 1',
        'workqueue_depth{controller="bridge",name="bridge"} 0',
        'controller_runtime_reconcile_errors_total{controller="bridge"} 0',
      ];
      expect(body.split('\n')).toEqual(expect.arrayContaining(expected));
      expect(body).toMatch(/^leader_election_master_status\{name="tunebridge-\w+"\} 1$/m);
      expect(body).toMatch(/^controller_runtime_reconcile_time_seconds_sum\{.*\} \d/m);
      expect(body).not.toContain(fleet.namespace);
    });
  });

  it('end the process with exit code 2 if their port is taken', async () => {
    const [fleet, taken] = await Promise.all([newFleet(), relayTo(hosted)]);
    const controller = fleet.run('--metrics-bind-address', `127.0.0.1:${taken.port}`);
    expect(await controller.exited).toBe(2);
    expect(controller.stderr).toContain('cannot listen on');
  });
});
