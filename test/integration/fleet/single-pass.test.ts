import { describe, expect, it } from 'vitest';
import { NET, newFleet } from '../../support/fleet.js';
import { hosted, management, relayTo, tunebridge } from '../../support/index.js';
import { createAsOperator } from '../bridge/scenery.js';

describe.concurrent('one pass over the fleet', () => {
  it('shows under diff what sync then does, with a summary for each cluster', async () => {
    const fleet = await newFleet();
    const [blue, green] = await Promise.all([fleet.register('blue'), fleet.register('green')]);
    const paused = await fleet.register('paused', { settings: { paused: 'true' } });
    await Promise.all([fleet.edit(1), green.createTuned({ metadata: { name: 'stray' } })]);

    const diff = await fleet.command('diff');
    expect(diff.code).toBe(1);
    expect(diff.stdout.match(/^\+.*somaxconn=1/gm)).toHaveLength(3);
    expect(diff.stderr).toMatch(/blue +write +Syncing +1 +0 +0 +0\n.*green +write +Syncing +1 +0 +1 +0\n/);
    expect(await management.writes({ namespace: fleet.namespace })).toEqual([]);

    const sync = await fleet.command('sync');
    expect(sync).toMatchObject({ code: 0, stderr: '' });
    expect(sync.stdout).toMatch(/blue +write +Synced +1 +0 +0 +0\n.*green +write +Synced +1 +0 +1 +0\n.*Paused/);
    expect(await Promise.all([blue, green, paused].map((target) => target.writes()))).toEqual([
      [`create ${NET}`],
      [`create ${NET}`, 'delete stray'],
      [],
    ]);
    const left = await fleet.command('diff');
    expect(left.code).toBe(1);
    expect(left.stdout.match(/^#.*/gm)).toEqual([
      `# Waiting while paused, in 1 of 3 clusters (${fleet.key('paused')}):`,
      '# workers: profile (none) → net',
      '# workers: net.core.somaxconn (unset) → 1',
    ]);
    expect(left.stderr).toMatch(/paused +write +Paused +1 +0 +0/);
  });

  it('only warns under diff of a paused cluster that is down, which sync does not even call', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    relay.refuse();
    await fleet.register('down', {
      kubeconfig: hosted.kubeconfig({ server: relay.url }),
      settings: { paused: 'true' },
    });
    const [diff, sync] = await Promise.all([fleet.command('diff'), fleet.command('sync', '-o', 'json')]);
    expect(diff).toMatchObject({ code: 0, stderr: expect.stringContaining(`warning: cluster ${fleet.key('down')}`) });
    expect(JSON.parse(sync.stdout).clusters).toMatchObject([{ state: 'Paused', problems: [] }]);
  });

  it("counts under diff an observed cluster's undeclared Tuneds, whatever our policy and whoever owns them", async () => {
    const fleet = await newFleet();
    const target = await fleet.register('blue', { settings: { mode: 'observe' } });
    await createAsOperator(target, 'gone');
    await target.createTuned({ metadata: { name: 'theirs', labels: { 'app.kubernetes.io/instance': 'argo' } } });
    const { code, stderr } = await fleet.command('diff', '--prune-limit', '0', '--prune', 'none');
    expect(stderr).toMatch(/blue +observe +\w+ +0 +0 +2 /);
    expect(code).toBe(1);
  });

  it('syncs the others when one cluster is down, and exits 1', async () => {
    const fleet = await newFleet();
    const relay = await relayTo(hosted);
    relay.refuse();
    await fleet.register('down', { kubeconfig: hosted.kubeconfig({ server: relay.url }) });
    await Promise.all([fleet.register('up'), fleet.edit(1)]);
    const { code, stdout } = await fleet.command('sync', '-o', 'json');
    expect(JSON.parse(stdout).clusters).toMatchObject([
      { name: 'down', state: 'Unknown', changes: [], problems: [{ reason: 'Unreachable' }] },
      { name: 'up', state: 'Synced', changes: [{ verb: 'create', tuned: NET }] },
    ]);
    expect(code).toBe(1);
  });

  it.for(['sync', 'diff'])('draws a progress bar for %s on a terminal, and clears it', async (command) => {
    const fleet = await newFleet();
    await Promise.all([fleet.register('blue'), fleet.register('green')]);
    const env = { NODE_OPTIONS: '--import=data:text/javascript,process.stderr.isTTY=true' };
    const { code, stderr } = await tunebridge([command, ...fleet.flags()], { env });
    expect(stderr.match(/\d\/2 clusters/g)).toEqual(['0/2 clusters', '1/2 clusters', '2/2 clusters']);
    expect(stderr).toContain('2/2 clusters\r\x1b[K');
    expect(code).toBe(0);
  });
});
