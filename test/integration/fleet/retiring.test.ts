import { parse as parseShell } from 'shell-quote';
import { expect, it } from 'vitest';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode } from '../../support/agent.js';
import { Fleet, reasonsIn, until } from '../../support/fleet.js';
import { scopeConfigMap } from '../../support/generated.js';
import { needProgram, type Outcome, ownServer, runProcess, tunedText } from '../../support/index.js';
import { blocks } from '../../unit/docs/pages.js';
import { Scene } from '../rollouts/scene.js';
import { start } from '../scopes/command.js';

const keys = ['net.core.somaxconn', 'vm.swappiness', 'vm.dirty_ratio', 'kernel.pid_max'];
const originals = ['128', '60', '20', '32768'];

it('retires a pool and two clusters by the steps of docs/retiring.md', async () => {
  const [server, kubectl] = await Promise.all([ownServer({ crds: true }), needProgram('kubectl')]);
  await Promise.all([installFleetTuningCrd(server), server.admin.createNamespace('fleet')]);
  const fleet = new Fleet(server, server, 'fleet');
  const scene = new Scene(fleet);
  const [untune = '', keep = '', ofPool = ''] = blocks.flatMap(({ page, text }) =>
    page === 'docs/retiring.md' ? text : [],
  );
  const follow = async (steps: string): Promise<void> => {
    for (const line of steps.trim().split('\n')) {
      const [program, ...words] = parseShell(line).filter((word) => typeof word === 'string');
      const args = [...words, '--kubeconfig', server.kubeconfigFile()];
      const run = (): Promise<Outcome> => (program === 'kubectl' ? runProcess(kubectl, args) : start(args).ended);
      const stdout = expect.stringContaining(/until it says (\w+)/.exec(line)?.[1] ?? '');
      await until(async () => expect(await run()).toMatchObject({ code: 0, stdout }));
    }
  };

  // The clusters share the server's Nodes, so each has an agent only on its own.
  const [blue, green] = [await fleet.newTarget(), await fleet.newTarget()];
  const host = new ScratchHost(Object.fromEntries(keys.map((key, at) => [key, originals[at] ?? ''])));
  const node = await newNode(host, { server, namespace: blue.namespace, pool: 'db' });
  const nodeHas = (values: readonly string[]) => until(() => expect(keys.map((key) => host.read(key))).toEqual(values));
  const register = (settings = {}) => fleet.register('blue', { target: blue, labels: { scene: 'fleet' }, settings });
  const declarePool = async () => {
    await fleet.sources.putSource({ pool: 'db', text: tunedText({ value: 4096 }) });
    await server.admin.create(scopeConfigMap({ 'vm.swappiness': '1' }, 'db', 'fleet'));
  };
  const tuned = ['4096', '1', '15', '99999'];
  await Promise.all([register({ prune: 'none' }), scene.register('green', {}, green), declarePool()]);
  await scene.putScope('vm.dirty_ratio = 15');
  await scene.apply({ 'kernel.pid_max': '99999' }, { rollout: { waves: [2] } });
  const agent = node.start();
  fleet.run('--prune-limit', '0');
  await nodeHas(tuned);
  await scene.shows('Ready', 'RolledOut');
  const greens = await green.writes();

  const [annotate = '', ...rest] = untune.split('\n');
  await agent.stop();
  await follow(annotate);
  await until(async () => expect(await scene.reports('blue', 'Untuning')).toMatchObject({ detail: node.name }));
  node.start();
  await follow(rest.join('\n'));
  expect(keys.map((key) => host.read(key))).toEqual(originals);
  expect([await blue.tuneds(), await green.writes()]).toEqual([[], greens]);
  await scene.shows('Ready', 'RolledOut');

  await fleet.unregister('green');
  await register();
  await nodeHas(tuned);
  const retiring = follow(ofPool);
  await scene.reports('blue', 'PruneHeld');
  await until(async () => {
    await start(['prune', 'approve', '--all', ...fleet.flags()]).ended;
    expect(keys.map((key) => host.read(key))).toEqual(['128', '60', '15', '99999']);
  });
  await retiring;

  await declarePool();
  await nodeHas(tuned);
  await until(async () => expect(reasonsIn(await fleet.reaches('blue', 'Synced'))).toEqual([]));
  const blues = await blue.tuneds();
  await follow(keep);
  await fleet.gone('blue');
  expect(await blue.tuneds()).toEqual(blues);
  await nodeHas(tuned);
});
