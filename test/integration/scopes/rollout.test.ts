import { beforeAll, describe, expect, it } from 'vitest';
import { installFleetTuningCrd } from '../../../hack/lib/crds.js';
import { fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import { planOf } from '../../../src/rollout/plan.js';
import { revisionOf } from '../../../src/rollout/revision.js';
import { type ApiServer, eventually, installOtherCrd, ownServer, uniqueName } from '../../support/index.js';
import { start } from './command.js';

const kind = 'tunebridge.dev/v1alpha1/FleetTuning';
const having = (text: string) => expect.stringContaining(text);
let server: ApiServer;
let withoutCrd: unknown;

const rollout = (...args: string[]) => start(['rollout', ...args, '--kubeconfig', server.kubeconfigFile()]);

beforeAll(async () => {
  server = await ownServer();
  withoutCrd = await rollout('status', 'baseline').ended;
  await installFleetTuningCrd(server);
});

/** A FleetTuning whose status the test writes, as a controller would. */
async function tuning(spec: object = { sysctls: { 'vm.swappiness': '1' } }) {
  const name = uniqueName();
  const { admin } = server;
  await admin.create({ apiVersion: 'tunebridge.dev/v1alpha1', kind: 'FleetTuning', metadata: { name }, spec });
  const specNow = async () => (await admin.get(kind, name)).spec;
  const setStatus = (status: object) => admin.mergePatch(kind, name, { status }, { subresource: 'status' });
  const reach = async (phase: string, progress: object = {}) => {
    const { metadata, spec: current } = await admin.get(kind, name);
    const plan = planOf(fleetTuningSpecSchema.parse(current));
    if (typeof plan === 'string') throw new Error(plan);
    const condition = (type: string, isTrue: boolean, message = `it is ${phase}`) => ({
      type,
      status: isTrue ? 'True' : 'False',
      reason: phase,
      message,
      lastTransitionTime: '2026-01-01T00:00:00Z',
    });
    await setStatus({
      observedGeneration: metadata.generation,
      conditions: [
        condition('Ready', phase === 'Complete'),
        condition('Stalled', phase.startsWith('Roll')),
        condition('Conflicted', true, 'other sets it too'),
      ],
      progress: { attempt: plan.attempt, revision: plan.revision.id, phase, wave: 2, ...progress },
      summary: {
        waves: [1, 3, 30],
        clusters: { Passed: 2, Unproven: 1, Pending: 27 },
        notable: [{ cluster: 'cp/blue', standing: 'Unproven', message: 'no healthy node' }],
      },
    });
  };
  return {
    name,
    specNow,
    setStatus,
    reach,
    run: (verb: string, ...args: string[]) => rollout(verb, name, ...args).ended,
  };
}

describe.concurrent('rollout status', () => {
  it('names a missing CRD, and the nearest FleetTuning', async () => {
    expect(withoutCrd).toMatchObject({ code: 2, stderr: having('deploy/crds/fleettunings.yaml') });
    const { name } = await tuning();
    expect(await rollout('pause', `${name}x`).ended).toMatchObject({ code: 1, stderr: having(`mean "${name}"`) });
  });

  it('shows progress by wave until it is Ready', async () => {
    const { name, reach, run } = await tuning();
    const { output, ended } = rollout('status', '--watch', `fleettuning/${name}`);
    await eventually(() => output.stdout.includes('no controller has seen generation 1'));
    await reach('Progressing', { soakingSince: new Date().toISOString() });
    await eventually(() => output.stdout.includes('soaking'));
    expect(output.stdout).toMatch(
      /1 +1 +passed\n2 +3 +soaking, \d+m left\n3 +30 +pending\nClusters: 1 Unproven, 2 Passed/,
    );
    expect(output.stdout).toMatch(/cp\/blue +Unproven +no healthy node\n\nconflict: other sets it too/);
    const once = await run('status', '--watch=false', '-o', 'json');
    expect([once.code, JSON.parse(once.stdout)]).toMatchObject([0, { rollouts: [{ name, state: 'Reconciling' }] }]);
    expect((await rollout('status').ended).stdout).toMatch(new RegExp(`${name} +Reconciling +2/3`));
    await reach('Complete');
    expect((await ended).code).toBe(0);
    expect((await rollout('status').ended).stdout).toMatch(new RegExp(`${name} +Ready +3/3`));
  });

  it('redraws in place on a terminal, and only appends to a pipe', async () => {
    const { name, reach } = await tuning();
    await reach('Progressing');
    const args = ['rollout', 'status', name, '--kubeconfig', server.kubeconfigFile()];
    const [terminal, pipe] = [start(args, '', true), start(args)];
    const first = await eventually(
      () => terminal.output.stdout !== '' && pipe.output.stdout !== '' && pipe.output.stdout,
    );
    await reach('Complete');
    const height = String(first).split('\n').length - 1;
    expect((await terminal.ended).stdout).toContain(`\r\x1b[${height}A\x1b[Jfleettuning/${name}`);
    expect((await pipe.ended).stdout).toContain(`${first}\nfleettuning/${name}: Ready`);
  });

  it('exits 1 once a failure is rolled back', async () => {
    const { name, reach } = await tuning();
    await reach('RollingBack');
    const { output, ended } = rollout('status', name);
    await eventually(() => output.stdout.includes('failed'));
    await reach('RolledBack');
    expect(await ended).toMatchObject({ code: 1, stdout: having('it is RolledBack') });
  });

  it("never takes an older generation's Ready for success", async () => {
    const { name, reach, run } = await tuning();
    await reach('Complete');
    await server.admin.mergePatch(kind, name, { spec: { sysctls: { 'vm.swappiness': '2' } } });
    expect(await run('status', '--timeout', '100ms')).toMatchObject({ code: 1, stderr: having('has not ended') });
  });

  it('ends when the FleetTuning is deleted', async () => {
    const { name } = await tuning();
    const { output, ended } = rollout('status', name);
    await eventually(() => output.stdout !== '');
    await server.admin.delete(kind, name);
    expect(await ended).toMatchObject({ code: 1, stderr: having('was deleted') });
  });
});

describe.concurrent('steering a rollout', () => {
  it('pauses and resumes once, and undoes nothing while paused', async () => {
    const { name, run, specNow } = await tuning();
    expect((await run('pause')).stdout).toBe(`fleettuning.tunebridge.dev/${name} paused\n`);
    expect(await run('pause')).toMatchObject({ code: 0, stdout: having('already paused') });
    expect(await run('undo')).toMatchObject({ code: 1, stderr: having('rollout resume') });
    await run('resume');
    expect(await run('resume')).toMatchObject({ code: 0, stdout: having('already resumed') });
    expect(fleetTuningSpecSchema.parse(await specNow())).toMatchObject({ paused: false, resumeCount: 0 });
  });

  it('tries a failed revision again once, however many resume it', async () => {
    const { run, reach, specNow } = await tuning();
    await reach('RolledBack');
    await Promise.all([run('resume'), run('resume'), run('resume')]);
    expect((await specNow()).resumeCount).toBe(1);
  });

  it('says why a stage cannot be approved', async () => {
    const stages = [
      { name: 'dev', clusterSelector: { matchLabels: { env: 'dev' } } },
      { name: 'prod', approval: 'Manual' },
    ];
    const [valid, invalid] = await Promise.all(
      ['1', 'many'].map((value) => tuning({ sysctls: { 'vm.swappiness': value }, rollout: { stages } })),
    );
    const refusal = (why: string) => ({ code: 1, stdout: '', stderr: having(why) });
    expect(await valid?.run('approve', '--stage', 'prdo')).toEqual(refusal('did you mean "prod"?'));
    expect(await valid?.run('approve', '--stage', 'dev')).toEqual(refusal('dev is Automatic'));
    expect(await invalid?.run('approve', '--stage', 'prod')).toEqual(refusal('its spec is not valid: spec.sysctls'));
    expect(await valid?.run('approve')).toMatchObject({ code: 2, stderr: having('--stage') });
  });

  it('goes back to a numbered revision with the rest of the spec as it is, or says why it cannot', async () => {
    const specOf = (value: string) => ({ sysctls: { 'vm.swappiness': value } });
    const entry = (number: number, phase: string) => {
      const spec = specOf(`${number}`);
      return { number, phase, revision: revisionOf(spec).id, outcome: 'so it was', spec: JSON.stringify(spec) };
    };
    const { run, setStatus, specNow } = await tuning({ ...specOf('5'), rollout: { soak: '1h' } });
    const to = (number: string) => run('undo', '--to-revision', number);
    expect(await to('1')).toMatchObject({ code: 1, stderr: having('no revisions yet') });
    await setStatus({
      history: [{ ...entry(3, 'Complete'), spec: undefined }, entry(4, 'RolledBack'), entry(5, 'Complete')],
    });
    expect(await to('two')).toMatchObject({ code: 2, stderr: having('a number from 1') });
    expect(await to('2')).toMatchObject({ code: 1, stderr: having('revision 2 has been forgotten') });
    expect(await to('3')).toMatchObject({ code: 1, stderr: having('cannot be restored') });
    expect(await to('6')).toMatchObject({ code: 1, stderr: having('lists 3 to 5') });
    expect(await to('5')).toMatchObject({ code: 0, stdout: having('unchanged') });
    expect(await to('4')).toMatchObject({ code: 0, stderr: having('It failed as revision 4: so it was') });
    expect(await specNow()).toMatchObject({ ...specOf('4'), rollout: { soak: '1h' } });
  });

  it('goes back to the last good revision and then to the one before, merging nothing', async () => {
    const good = { sysctls: { 'vm.dirty_ratio': '20' }, clusterSelector: { matchLabels: { env: 'prod' } } };
    const older = { sysctls: { 'vm.dirty_ratio': '10' }, nodePools: ['web'] };
    const { run, setStatus, specNow } = await tuning({
      sysctls: { 'vm.swappiness': '1' },
      clusterSelector: { matchLabels: { tier: 'a' } },
      nodePools: ['db'],
    });
    const wish = async () => {
      const { sysctls, clusterSelector, nodePools } = await specNow();
      return { sysctls, clusterSelector, nodePools };
    };
    await setStatus({ lastGood: revisionOf(good), previous: revisionOf(older) });
    expect(await run('undo')).toMatchObject({ code: 0, stdout: having('rolled back'), stderr: having('GitOps') });
    expect(await wish()).toEqual(good);
    await run('undo');
    expect(await wish()).toEqual(older);
  });

  it('empties a first revision only if it was tried and never passed', async () => {
    const { run, reach, specNow } = await tuning();
    expect(await run('undo')).toMatchObject({ code: 1, stderr: having('no spec.sysctls') });
    await reach('RolledBack');
    expect(await run('undo')).toMatchObject({ code: 0, stderr: having('It had vm.swappiness=1') });
    expect((await specNow()).sysctls).toEqual({});
  });
});

it("a scope's pool is known from its control plane's NodePools", async () => {
  await installOtherCrd(server, { group: 'hypershift.openshift.io', version: 'v1beta1', kind: 'NodePool' });
  const spec = {
    clusterName: 'blue',
    release: { image: 'release' },
    platform: { type: 'None' },
    management: { upgradeType: 'InPlace' },
  };
  await server.admin.create({
    apiVersion: 'hypershift.openshift.io/v1beta1',
    kind: 'NodePool',
    metadata: { name: 'gpu' },
    spec,
  });
  const { stdout } = await start([
    'sysctls',
    'report',
    '-n',
    'default-blue',
    '-o',
    'json',
    '--kubeconfig',
    server.kubeconfigFile(),
  ]).ended;
  expect(JSON.parse(stdout)).toEqual({ '--global': {}, gpu: {} });
});
