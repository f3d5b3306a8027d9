import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { installApprovalCrd } from '../../../hack/lib/crds.js';
import { DEPLOY, parseManifests } from '../../../hack/lib/manifests.js';
import { until } from '../../support/fleet.js';
import { newIdentity } from '../../support/identities.js';
import { type ApiServer, uniqueName } from '../../support/index.js';
import { isAllowed } from '../deploy/release.js';
import { start } from '../scopes/command.js';
import { KEY, newScene, type Scene } from './scene.js';

export const APPROVAL = 'tunebridge.dev/v1alpha1/RolloutApproval';
const shipped = parseManifests(readFileSync(join(DEPLOY, 'manifests/all-namespaces.yaml'), 'utf8'));
const having = (text: string) => expect.stringContaining(text);
const rule = (resource: string, verbs: string[], resourceNames?: string[]) => ({
  apiGroups: ['tunebridge.dev'],
  resources: [resource],
  verbs,
  resourceNames,
});

export function stagesOf(...manual: string[]) {
  return ['dev', 'staging', 'prod'].map((name) => ({
    name,
    clusterSelector: { matchLabels: { env: name } },
    approval: manual.includes(name) ? 'Manual' : undefined,
  }));
}

/** Gives a user these rules across the cluster, and waits until the authoriser knows. */
export async function grant(server: ApiServer, user: string, rules: any[]): Promise<void> {
  const [apiVersion, metadata] = ['rbac.authorization.k8s.io/v1', { name: uniqueName('grant') }];
  await server.admin.create({ apiVersion, kind: 'ClusterRole', metadata, rules });
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', ...metadata };
  const subjects = [{ kind: 'User', name: user }];
  await server.admin.create({ apiVersion, kind: 'ClusterRoleBinding', metadata, roleRef, subjects });
  const [{ apiGroups, resources, verbs }] = rules;
  await until(() => isAllowed(server, user, { group: apiGroups[0], resource: resources[0], verb: verbs[0] }));
}

/** Somebody with just these rights, and their `rollout` command for the scene's FleetTuning. */
async function person(server: ApiServer, { name }: Scene, rules: object[]) {
  const { user, token } = await newIdentity(server, name, ['configmaps']);
  await grant(server, user, rules);
  const kubeconfig = server.kubeconfigFile({ token });
  const rollout = (verb: string, ...args: string[]) =>
    start(['rollout', verb, name, ...args, '--kubeconfig', kubeconfig]).ended;
  return { user, rollout };
}

const approverRules = shipped.find(({ metadata }) => metadata.name === 'tunebridge:tunebridge:approver')?.rules;

/** They run beside the other rollout tests, which saves starting a server. */
export function testApprovals(serverOf: () => ApiServer): void {
  it('go from dev to prod, wait for an approval of each revision, and go back to a numbered one the same way', async () => {
    const server = serverOf();
    await installApprovalCrd(server);
    const scene = await newScene(server);
    const add = (name: string, env: string, shard: string) => scene.addCluster(name, { env, shard });
    const [prod, staging, dev] = await Promise.all([
      add('a', 'prod', 'x'),
      add('b', 'staging', 'y'),
      add('c', 'dev', 'y'),
    ]);
    const [approver, editor] = await Promise.all([
      person(server, scene, approverRules),
      person(server, scene, [rule('fleettunings', ['get', 'list', 'watch', 'patch'])]),
    ]);
    const apply = (value: string) => scene.apply({ [KEY]: value }, { rollout: { stages: stagesOf('prod') } });
    const approve = (...args: string[]) => approver.rollout('approve', '--stage', 'prod', ...args);
    const waitsWith = async (value: string, inProd?: string) => {
      await scene.shows('Reconciling', 'AwaitingApproval: wave 1 of 4 in stage prod waits for approval; run');
      const values = await Promise.all([dev, staging, prod].map(async (one) => (await one.keys())[KEY]));
      expect(values).toEqual([value, value, inProd]);
    };
    const reachesProd = async (value: string) => {
      await scene.shows('Ready', 'every wave passed');
      expect(await prod.keys()).toEqual({ [KEY]: value });
    };
    for (const shard of ['x', 'y']) scene.fleet.run('--shard-selector', `shard=${shard}`);

    await apply('10');
    await waitsWith('10');
    expect((await editor.rollout('status', '--watch=false')).stdout).toMatch(
      /dev +1 +- +passed\nstaging +1 +- +passed\nprod +1 +needed +waits for approval\n/,
    );
    expect(await scene.fleet.command('status')).toMatchObject({
      stdout: having(`rollout approve ${scene.name} --stage prod --revision 1`),
    });
    expect(await editor.rollout('approve', '--stage', 'prod')).toMatchObject({ code: 2, stderr: having('may not') });
    expect(await approver.rollout('pause')).toMatchObject({ code: 2, stderr: having('forbidden') });
    expect(await approve()).toMatchObject({ code: 0, stdout: having(`by ${approver.user}, for revision 1`) });
    await reachesProd('10');

    await apply('20');
    await waitsWith('20', '10');
    expect(await approve('--revision', '1')).toMatchObject({ code: 1, stderr: having('is revision 2, not 1') });
    expect(await approve('--revision', '2')).toMatchObject({ code: 0, stdout: having(`${KEY} 10 → 20`) });
    await reachesProd('20');
    expect(await approve()).toMatchObject({ code: 0, stdout: having('already approved') });

    // A node that is Degraded before it gets the revision does not count against it.
    dev.answer('nothing');
    await apply('30');
    await dev.gets({ [KEY]: '30' });
    dev.answer('error');
    await scene.shows('Stalled', 'RolledBack');
    expect(await approve()).toMatchObject({ code: 1, stderr: having('revision 3 has failed') });
    dev.answer('applied');
    await dev.gets({ [KEY]: '20' });

    expect(await editor.rollout('undo', '--to-revision', '1')).toMatchObject({
      code: 0,
      stdout: having(`${KEY} 30 → 10`),
      stderr: having('as revision 4'),
    });
    await waitsWith('10', '20');
    await approve();
    await reachesProd('10');

    const { revisions } = JSON.parse((await approver.rollout('history', '-o', 'json')).stdout);
    const approvals = [{ stage: 'prod', by: approver.user, at: expect.any(String) }];
    expect(revisions).toMatchObject([
      { revision: 1, phase: 'Complete', approvals },
      { revision: 2, phase: 'Complete', approvals, changes: [`${KEY} 10 → 20`] },
      { revision: 3, phase: 'RolledBack', spec: { sysctls: { [KEY]: '30' } } },
      { revision: 4, phase: 'Complete', approvals, id: revisions[0].id, manager: 'tunebridge' },
    ]);
    expect((await editor.rollout('history')).stdout).toMatch(
      /\n3 +\w+ +RolledBack .* 20 → 30\n4 .* prod: system:.*\n\nRevision 3: wave 1 in stage dev failed/,
    );
    const events = (await server.admin.list('v1/Event', 'default')).filter(
      ({ involvedObject, reason }) => involvedObject.name === scene.name && reason === 'AwaitingApproval',
    );
    expect(new Set(events.map(({ type }) => type))).toEqual(new Set(['Normal']));
  });

  it("take an approval ahead of time, for one stage, in the caller's own name, until it is withdrawn", async () => {
    const server = serverOf();
    const { admin } = server;
    await installApprovalCrd(server);
    for (const policy of shipped.filter(({ kind }) => kind.startsWith('ValidatingAdmission')))
      await admin.apply(policy);
    const scene = await newScene(server);
    const [staging, prod] = await Promise.all(['staging', 'prod'].map((env) => scene.addCluster(env, { env })));
    const [ofStaging, ofProd] = [`${scene.name}.staging`, `${scene.name}.prod`];
    const [tester, approver] = await Promise.all([
      person(server, scene, [
        rule('fleettunings', ['get']),
        rule('rolloutapprovals', ['create', 'patch'], [ofStaging]),
      ]),
      person(server, scene, approverRules),
    ]);
    const { metadata } = await scene.apply({ [KEY]: '10' }, { rollout: { stages: stagesOf('staging', 'prod') } });

    expect(await tester.rollout('approve', '--stage', 'prod')).toMatchObject({ code: 2, stderr: having(ofProd) });
    expect(await tester.rollout('approve', '--stage', 'staging')).toMatchObject({ code: 0 });
    expect(await approver.rollout('approve', '--stage', 'prod')).toMatchObject({ code: 0 });
    const given = await admin.get(APPROVAL, ofProd);
    expect(given).toMatchObject({ metadata: { ownerReferences: [{ uid: metadata.uid }] } });

    const change = (patch: object) => admin.mergePatch(APPROVAL, ofProd, patch, { dryRun: 'All' });
    await until(() => expect(change({ spec: { revision: { number: 2 } } })).rejects.toThrow('must be your own name'));
    await change({ metadata: { labels: { ticket: '7' } } });
    await expect(change({ spec: { stage: 'staging' } })).rejects.toThrow("a dot, and the stage's name");
    await admin.delete(APPROVAL, ofProd);
    const copy = { ...given, metadata: { name: ofProd } };
    await expect(admin.create(copy)).rejects.toThrow('must be your own name');

    scene.fleet.run();
    await scene.shows('Reconciling', 'in stage prod waits for approval');
    expect([await staging?.keys(), await prod?.keys()]).toEqual([{ [KEY]: '10' }, {}]);
    await admin.delete(APPROVAL, ofStaging);
    const late = await scene.addCluster('late', { env: 'staging' });
    await until(async () => (await scene.tuning()).status.summary.stages[1].clusters === 2);
    await approver.rollout('approve', '--stage', 'prod');
    await scene.shows('Reconciling', 'in stage staging waits for approval');
    expect([await prod?.keys(), await late.keys()]).toEqual([{ [KEY]: '10' }, {}]);

    await approver.rollout('approve', '--stage', 'staging');
    const { status } = await scene.shows('Ready', 'every wave passed');
    expect(status.history[0].approvals).toMatchObject([
      { stage: 'staging', by: tester.user },
      { stage: 'prod', by: approver.user },
      { stage: 'staging', by: approver.user },
    ]);
  });
}
