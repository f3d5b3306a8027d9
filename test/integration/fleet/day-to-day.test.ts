/** @module-tag slow */
import { parse as parseShell } from 'shell-quote';
import { beforeAll, expect, it } from 'vitest';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newNode } from '../../support/agent.js';
import { Fleet, reasonsIn, until } from '../../support/fleet.js';
import { scopeConfigMap } from '../../support/generated.js';
import { newIdentity } from '../../support/identities.js';
import { type ApiServer, needProgram, type Outcome, ownServer, runProcess, tunedText } from '../../support/index.js';
import { blocks } from '../../unit/docs/pages.js';
import { newScene, Scene, trialsHaveEnded } from '../rollouts/scene.js';
import { start } from '../scopes/command.js';

const keys = ['net.core.somaxconn', 'vm.swappiness', 'vm.dirty_ratio', 'kernel.pid_max'];
const originals = ['128', '60', '20', '32768'];

let server: ApiServer;

beforeAll(async () => {
  server = await ownServer({ crds: true });
  await Promise.all([installFleetTuningCrd(server), server.admin.createNamespace('fleet')]);
});

/** Runs a command line as a shell would, but for its comment. */
async function paste(line: string, ...flags: string[]): Promise<Outcome> {
  const [program, ...words] = parseShell(line).filter((word) => typeof word === 'string');
  const args = [...words, ...flags];
  return program === 'kubectl' ? runProcess(await needProgram('kubectl'), args) : start(args).ended;
}

/** Waits until `status` exits so, with this text. Returns its next commands. */
function statusSays(fleet: Fleet, code: number, text: string, ...flags: string[]): Promise<string[]> {
  return until(async () => {
    const outcome = await start(['status', ...fleet.flags(), ...flags]).ended;
    expect(outcome).toMatchObject({ code, stdout: expect.stringContaining(text) });
    return outcome.stdout.match(/(?<=next: ).*/g) ?? [];
  });
}

it('retires a pool and two clusters by the steps of docs/tasks/remove-tuning.md', async () => {
  const fleet = new Fleet(server, server, 'fleet');
  const scene = new Scene(fleet);
  const [ofPool = '', untune = '', keep = ''] = blocks.flatMap(({ page, text }) =>
    page === 'docs/tasks/remove-tuning.md' && text.startsWith('kubectl') ? text : [],
  );
  const follow = async (steps: string): Promise<void> => {
    for (const line of steps.trim().split('\n')) {
      const run = () => paste(line, '--kubeconfig', server.kubeconfigFile());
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
  await trialsHaveEnded(green);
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
  await trialsHaveEnded(blue);
  const blues = await blue.tuneds();
  await follow(keep);
  await fleet.gone('blue');
  const removals = await statusSays(fleet, 1, 'the namespace fleet has no cluster');
  await Promise.all(removals.map((line) => paste(line)));
  expect(await statusSays(fleet, 0, 'No cluster has a status')).toEqual([]);
  expect(await blue.tuneds()).toEqual(blues);
  await nodeHas(tuned);
});

it('is red while the fleet differs from what is declared, and gives the command that ends that', async () => {
  const scene = await newScene(server);
  const { fleet, name } = scene;
  const target = await scene.register('blue');
  await statusSays(fleet, 1, 'it is registered, and has no status');
  const host = new ScratchHost({ 'vm.swappiness': 60, 'net.core.somaxconn': 128 });
  const node = await newNode(host, { server, namespace: target.namespace, pool: 'workers' });
  node.start();
  await scene.apply({ 'vm.swappiness': '10' });
  await node.reports('Applied=True');
  fleet.run();
  await scene.shows('Ready', 'RolledOut');

  await scene.apply({ 'vm.swappiness': '10', 'vm.dirty_ratio': '15' });
  await scene.shows('Stalled', 'RolledBack');
  await fleet.reaches('blue', 'Synced');
  const ways = await statusSays(fleet, 1, `fleettuning/${name}\n! error: Stalled`, '--cluster', 'blue');
  const { token } = await newIdentity(server, name, ['configmaps']);
  const restricted = ['--kubeconfig', server.kubeconfigFile({ token })];
  await statusSays(fleet, 0, 'Not checked: FleetTunings: you may not list them', ...restricted);
  await paste(ways.find((line) => line.includes('rollout undo')) ?? '');

  await paste('tunebridge sysctls set vm.swappiness=10', ...fleet.flags());
  const [unset = ''] = await statusSays(
    fleet,
    0,
    'may override the next change to vm.swappiness=10 of the FleetTuning',
  );
  await paste(unset);
  await until(async () => expect(await statusSays(fleet, 0, 'Synced')).toEqual([]));

  await fleet.register('blue', { target, labels: { scene: name }, settings: { paused: 'true' } });
  await statusSays(fleet, 0, 'it is paused');
  await fleet.edit(1024);
  const [, resume = ''] = await statusSays(fleet, 1, 'ChangesWaiting');
  await paste(resume);
  await node.holds('net.core.somaxconn', 1024);
});
