import { describe, expect, test } from 'vitest';
import { eventually, hosted, management, newPair, type Pair, tunedText } from '../../support/index.js';
import { intercept } from './interceptor.js';
import { convergedPair, createAsOperator, hostedName, logged, net, untilLogged, untilValues } from './scenery.js';

const stale = hostedName('net', 'gone');
const namesIn = async (pair: Pair) => Object.keys(await pair.values());

describe.concurrent('--prune', () => {
  test.for([
    [[], ['default']],
    [['--prune=managed'], ['by-hand', 'default']],
    [['--prune=none'], ['by-hand', 'default', stale]],
  ])('%j leaves %j', async ([flags = [], left]) => {
    const pair = await newPair();
    await createAsOperator(pair, 'gone');
    for (const name of ['by-hand', 'default']) await pair.createTuned({ metadata: { name } });
    expect((await pair.sync(...flags)).code).toBe(0);
    expect(await namesIn(pair)).toEqual(left);
  });

  test('keeps and reports the Tuneds of other owners', async () => {
    const pair = await newPair();
    const owned = [
      { name: 'argo', annotations: { 'argocd.argoproj.io/tracking-id': 'app' } },
      { name: 'child', ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'a', uid: 'u' }] },
      { name: 'flux', labels: { 'kustomize.toolkit.fluxcd.io/name': 'app' } },
      { name: 'helm', labels: { 'app.kubernetes.io/managed-by': 'Helm' } },
    ];
    for (const metadata of owned) await pair.createTuned({ metadata });
    const controller = pair.run();
    await pair.settle();
    expect(await pair.writes()).toEqual([]);
    expect(logged(controller, 'ForeignTuned').map(({ tuned }) => tuned)).toEqual(owned.map(({ name }) => name));
  });

  test('follows a source that is emptied, unlabelled or deleted on purpose', async () => {
    const pair = await newPair();
    for (const pool of ['a', 'b', 'c']) await pair.putSource({ pool });
    pair.run();
    await pair.settle();
    expect(await namesIn(pair)).toHaveLength(3);
    await pair.putSource({ pool: 'a', text: '# nothing for now\n' });
    await pair.putSource({ pool: 'b', labels: { 'hypershift.openshift.io/tuned-config': 'false' } });
    await pair.deleteSource('tuned-c');
    await untilValues(pair, {});
  });
});

describe.concurrent('--prune-delay', () => {
  test('lets a source be deleted and made again with no hosted write', async () => {
    const pair = await convergedPair();
    const controller = pair.run('--prune-delay=1h');
    await pair.settle();
    await pair.deleteSource();
    await untilLogged(controller, 'PruneWaiting');
    await pair.putSource();
    await pair.settle();
    expect(await pair.writes()).toEqual([]);
  });

  test.for(['run', 'sync'] as const)('deletes under %s, no sooner than it says', async (command) => {
    const pair = await newPair();
    await createAsOperator(pair, 'gone');
    if (command === 'run') pair.run('--prune-delay=2s');
    else expect((await pair.sync('--prune-delay=2s')).code).toBe(0);
    await untilValues(pair, {});
    await eventually(async () => (await pair.writes()).length > 0);

    const requests = await hosted.audit({ user: 'tunebridge', namespace: pair.namespace, resource: 'tuneds' });
    const timeOf = (verb: string) =>
      Date.parse(requests.find((one) => one.verb === verb)?.requestReceivedTimestamp ?? '');
    expect(timeOf('delete') - timeOf('list')).toBeGreaterThanOrEqual(2000);
  });

  test('under sync, spares a Tuned whose source is back by the end of it', async () => {
    const pair = await newPair();
    await createAsOperator(pair);
    let lists = 0;
    const kubeconfig = await intercept(management, async ({ path }) => {
      if (path.includes('/configmaps?') && path.includes('tuned-config') && ++lists === 2) await pair.putSource();
      return undefined;
    });
    expect((await pair.sync('--prune-delay=1s', '--kubeconfig', kubeconfig)).code).toBe(0);
    expect(await pair.writes()).toEqual([]);
  });
});

describe.concurrent('nothing is deleted when', () => {
  test("the sources' namespace is being deleted, also after a restart", async () => {
    const pair = await convergedPair();
    const controller = pair.run();
    await pair.settle();
    // No controller manager runs, so the namespace stays Terminating, and the test empties it.
    await management.admin.delete('Namespace', pair.namespace);
    await pair.deleteSource();
    expect((await untilLogged(controller, 'PruneBlocked'))?.msg).toContain('is being deleted');
    await controller.kill();
    expect((await pair.sync()).stdout).toContain('is being deleted');
    expect(await pair.writes()).toEqual([]);
  });

  test('-n names a namespace that does not exist', async () => {
    const pair = await convergedPair();
    const { code, stdout } = await pair.sync('-n', 'misspelt');
    expect(code).toBe(1);
    expect(stdout).toContain('"misspelt" does not exist');
    expect(await pair.writes()).toEqual([]);
  });

  test('a preview of a namespace that does not exist shows no delete either', async () => {
    const pair = await convergedPair();
    const diff = await pair.diff('-n', 'misspelt');
    expect(diff).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('"misspelt" does not exist') });
    const dryRun = await pair.sync('-n', 'misspelt', '--dry-run');
    expect(dryRun.code).toBe(1);
    expect(dryRun.stdout).not.toContain('would delete');
  });

  test('the namespace cannot be read, though edits still arrive', async () => {
    const pair = await convergedPair();
    await pair.putSource({ text: tunedText({ value: 1 }) });
    await createAsOperator(pair, 'gone');
    const kubeconfig = await intercept(management, ({ path }) => (path.endsWith(pair.namespace) ? 403 : undefined));
    const { code, stdout } = await pair.sync('--kubeconfig', kubeconfig);
    expect(code).toBe(1);
    expect(stdout).toContain('grant "get"');
    expect(await pair.values()).toEqual({ [net]: '1', [stale]: '4096' });
  });

  test('the sources cannot be listed', async () => {
    const pair = await convergedPair();
    let failing = true;
    let refusals = 0;
    const kubeconfig = await intercept(management, ({ path }) => {
      if (!failing || !path.includes('tuned-config')) return undefined;
      refusals++;
      return 500;
    });
    const { code, stderr } = await pair.sync('--kubeconfig', kubeconfig);
    expect(code).toBe(2);
    expect(stderr).toContain('cannot list configmaps');

    pair.run('--kubeconfig', kubeconfig);
    await eventually(() => refusals > 4, { timeoutMs: 60_000 });
    failing = false;
    await pair.settle();
    expect(await pair.writes()).toEqual([]);
  });
});
