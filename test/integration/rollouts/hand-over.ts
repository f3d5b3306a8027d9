import { expect, it } from 'vitest';
import { MissingProgram } from '../../../hack/lib/programs.js';
import { getRelease } from '../../../hack/lib/released.js';
import { logged, until } from '../../support/fleet.js';
import { type ApiServer, freePort, startProcess } from '../../support/index.js';
import { orSkip } from '../../support/skip.js';
import { KEY, newScene, RATIO } from './scene.js';

const shard = ['--shard-selector', 'scene'];
const renamed = ['--namespace-selector', 'kubernetes.io/metadata.name'];

/** They run beside the other rollout tests, which saves starting a server. */
export function testHandOver(serverOf: () => ApiServer): void {
  it.for([
    ['another name', [], renamed],
    ['shards', [], shard],
    ['shards of another name', shard, [...shard, ...renamed]],
    ['shards of another name, from the last release', shard, [...shard, ...renamed]],
    ['no shards, from the last release', shard, []],
  ] as const)('and layers have one writer throughout an upgrade to %s', async ([title, before, after]) => {
    const server = serverOf();
    const scene = await newScene(server);
    const { fleet } = scene;
    const blue = await scene.addCluster('blue');
    const release = title.includes('release') && (await orSkip(getRelease(), MissingProgram, 'needs the release'));
    const old = release
      ? startProcess(process.execPath, [release.main, 'run', ...fleet.flags(), '--leader-elect', ...before])
      : fleet.run('--leader-elect', ...before);
    await scene.putScope(`${RATIO} = 1`);
    await blue.gets({ [RATIO]: '1' });
    await scene.rollOut({ [KEY]: '10' });

    const user = `next-${scene.name}`;
    const kubeconfig = server.kubeconfigFile({ namespace: scene.name, ...(await server.clientCertificate(user)) });
    await logged(fleet.run('--leader-elect', '--kubeconfig', kubeconfig, ...after), 'waiting for the controller');
    await scene.putScope(`${RATIO} = 2`);
    await blue.gets({ [KEY]: '10', [RATIO]: '2' });
    await fleet.settle(blue.target);
    const written = async () => (await server.writes({ user })).map(({ objectRef }) => objectRef?.resource);
    await until(async () => (await written()).includes('leases'));
    expect((await written()).filter((resource) => resource !== 'leases' && resource !== 'events')).toEqual([]);

    expect(await old.stop()).toBe(0);
    await scene.rollOut({ [KEY]: '20' });
    await blue.gets({ [KEY]: '20', [RATIO]: '2' });
  });

  it('pass from shards to a controller without shards, also for the clusters that the shards keep', async () => {
    const scene = await newScene(serverOf());
    const blue = await scene.addCluster('blue');
    const address = `127.0.0.1:${await freePort()}`;
    const metrics = async () => (await fetch(`http://${address}/metrics`)).text();
    const ofShard = scene.fleet.run(...shard, '--metrics-bind-address', address);
    await scene.rollOut({ [KEY]: '10' });
    expect(await metrics()).toContain('-layers"} 1');
    const whole = scene.fleet.run('--leader-elect');
    await logged(ofShard, 'the Lease is lost');
    expect(await metrics(), 'TunebridgeNoLeader would fire').not.toContain('-layers"} 0');
    await scene.rollOut({ [KEY]: '20' });
    await blue.gets({ [KEY]: '20' });
    expect(whole.logs().filter(({ verb }) => verb)).toEqual([]);
  });
}
