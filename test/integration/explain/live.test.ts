import { beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { hostedName } from '../../../src/source/hosted-name.js';
import { NET, newFleet } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import {
  type ApiServer,
  defer,
  management,
  newPair,
  ownServer,
  type Pair,
  tunebridge,
  uniqueName,
} from '../../support/index.js';
import { lineOf, tunedWith } from './tuneds.js';

const text = tunedWith('[sysctl]\nvm.swappiness=10');

let hosted: ApiServer;

beforeAll(async () => {
  // On the shared server, a Node would show in the status of every other test's clusters.
  hosted = await ownServer({ crds: true });
});

async function newNode(labels: Record<string, string>): Promise<string> {
  const name = uniqueName('node');
  await hosted.admin.create({ apiVersion: 'v1', kind: 'Node', metadata: { name, labels } });
  defer(() => hosted.admin.delete('v1/Node', name));
  return name;
}

function putHosted(target: Pair, pool: string, tuned: string, name = hostedName('net', pool)) {
  const metadata = { name, labels: { 'hypershift.openshift.io/nodePoolName': pool } };
  return target.createTuned({ metadata, spec: parse(tuned).spec });
}

describe.concurrent('explain --node', () => {
  it("traces a registered cluster's values to their source, by the registration's pool label", async () => {
    const fleet = await newFleet({ hosted });
    const target = await fleet.register('blue', { settings: { 'nodepool-label': 'example.test/pool' } });
    const [node] = await Promise.all([
      newNode({ 'example.test/pool': 'workers' }),
      fleet.sources.putSource({ text }),
      putHosted(target, 'workers', text),
      putHosted(target, 'infra', tunedWith('', { name: 'other', priority: 1 })),
      target.createTuned({
        metadata: { name: 'default' },
        spec: { recommend: [{ profile: 'openshift-node', priority: 40 }] },
      }),
    ]);
    const outcome = await tunebridge(['explain', ...fleet.flags(), '--cluster', 'blue', '--node', node, '-o', 'json']);
    expect(outcome).toMatchObject({ code: 0, stderr: '' });
    const origin = { tuned: 'net', source: fleet.key('tuned-workers'), line: lineOf(text, 'swappiness') };
    expect(JSON.parse(outcome.stdout)).toMatchObject({
      cluster: fleet.key('blue'),
      pool: 'workers',
      rules: [{ profile: 'net' }, { profile: 'openshift-node', outcome: 'outranked' }],
      sections: { sysctl: { 'vm.swappiness': { value: '10', origin } } },
    });
    expect([await target.writes(), await fleet.management.writes({ namespace: fleet.namespace })]).toEqual([[], []]);
  });

  it('explains the hosted Tuned where it differs from its source, and says so', async () => {
    const pair = await newPair(management, hosted);
    const [node] = await Promise.all([
      newNode({ 'hypershift.openshift.io/nodePool': 'workers' }),
      pair.putSource({ text: `${text}---\n${tunedWith('', { name: 'late' })}` }),
      putHosted(pair, 'workers', text.replace('=10', '=60')),
      putHosted(pair, 'workers', tunedWith('', { name: 'stray', priority: 30 }), 'stray'),
    ]);
    const { code, stdout, stderr } = await tunebridge(['explain', ...pair.flags(), '--node', node]);
    expect(code).toBe(0);
    expect(stdout).toContain(`vm.swappiness = 60\n      from Tuned ${NET}, profile net, only in the hosted cluster`);
    expect(stderr).toMatch(/differs from this.*\n.*Tuned stray: no readable source.*\n.*has no Tuned late-/);
  });

  it('puts a node without the label in the pool default', async () => {
    const pair = await newPair(management, hosted);
    const [node] = await Promise.all([
      newNode({}),
      pair.putSource({ pool: 'default', text }),
      putHosted(pair, 'default', text),
    ]);
    const { stdout } = await tunebridge(['explain', ...pair.flags(), '--node', node, '-o', 'json']);
    expect(JSON.parse(stdout)).toMatchObject({ pool: 'default', profile: 'net', problems: [] });
  });

  it('warns that its pool is not known where only other pools are tuned', async () => {
    const pair = await newPair(management, hosted);
    const [node] = await Promise.all([newNode({}), putHosted(pair, 'workers', text)]);
    const { stdout } = await tunebridge(['explain', ...pair.flags(), '--node', node, '-o', 'json']);
    expect(JSON.parse(stdout).problems).toMatchObject([{ reason: 'PoolUnknown' }]);
  });

  it('finds the cluster without -n or --cluster, unless that is ambiguous', async () => {
    const [fleet, node, name] = [await newFleet({ hosted }), await newNode({}), uniqueName('cluster')];
    await fleet.register(name);
    await fleet.register('without', { kubeconfig: management.kubeconfig() });
    const ask = (...flags: string[]) => tunebridge(['explain', '--node', node, 'vm.swappiness', ...flags]);
    const answer = { code: 0, stdout: expect.stringMatching(`Cluster: ${fleet.key(name)}[^]*it has no Profile`) };
    const unplaced = ['--kubeconfig', management.kubeconfigFile(), '--cluster', name];
    expect(await Promise.all([ask(...fleet.flags()), ask(...unplaced)])).toMatchObject([answer, answer]);
    await fleet.register('twin');
    expect(await ask(...fleet.flags())).toMatchObject({ code: 2, stderr: expect.stringContaining('in each of') });
  });

  it('names the fix for an unknown cluster, an unknown node, and credentials that may not read Nodes', async () => {
    const fleet = await newFleet({ hosted });
    const target = await fleet.register('blue');
    const { token } = await newIdentity(hosted, target.namespace);
    await fleet.register('narrow', { kubeconfig: hosted.kubeconfig({ token }) });
    const outcomes = await Promise.all(
      ['bleu', 'blue', 'narrow'].map((cluster) =>
        tunebridge(['explain', ...fleet.flags(), '--cluster', cluster, '--node', 'absent']),
      ),
    );
    expect(outcomes).toMatchObject(
      ['did you mean "blue"?', 'there is no Node "absent"', 'ClusterRole with "get" on "nodes"'].map((words) => ({
        code: 2,
        stderr: expect.stringContaining(words),
      })),
    );
  });
});
