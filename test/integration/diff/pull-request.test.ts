import { parsePatch } from 'diff';
import { beforeAll, describe, expect, it } from 'vitest';
import { type Fleet, until } from '../../support/fleet.js';
import { scopeConfigMap } from '../../support/generated.js';
import { type ApiServer, sourceConfigMap, tunebridge } from '../../support/index.js';
import { folderWith, yamlOf } from '../../support/tuning-files.js';
import { tunedWith } from '../explain/tuneds.js';
import { KEY, newScene, RATIO, rolloutServer, type Scene, trialsHaveEnded } from '../rollouts/scene.js';

async function diffOf(fleet: Fleet, objects: unknown[], ...flags: string[]) {
  const outcome = await tunebridge(['diff', ...fleet.flags(), '-f', '-', ...flags], { input: yamlOf(...objects) });
  const lines = `${outcome.stdout}${outcome.stderr}`.split('\n').filter((line) => line.startsWith('#'));
  return { ...outcome, lines };
}

const rollout = { waves: ['100%'], soak: '0s' };
const tuningOf = (scene: Scene, name: string, spec: object) => ({
  apiVersion: 'tunebridge.dev/v1alpha1',
  kind: 'FleetTuning',
  metadata: { name: `${scene.name}${name}` },
  spec: { clusterSelector: { matchLabels: { scene: scene.name } }, rollout, ...spec },
});

let server: ApiServer;
beforeAll(async () => {
  server = await rolloutServer();
});

describe.concurrent('diff -f, of two clusters with a profile, a scope and a baseline', () => {
  let scene: Scene;
  let targetOfA: string;
  let git: { source: object; scope: object; baseline: object };
  const db = (swappiness: number, name = 'db-abc123') => {
    const text = tunedWith(`[sysctl]\n${KEY}=${swappiness}\nvm.dirty_bytes=8192`);
    return sourceConfigMap({ namespace: scene.name, name, text });
  };
  const scope = (sysctls: Record<string, string>, name = 'scope') => {
    const { metadata, ...rest } = scopeConfigMap(sysctls, undefined, scene.name);
    return { ...rest, metadata: { ...metadata, name } };
  };
  const baseline = (value: string, name = '') => tuningOf(scene, name, { sysctls: { 'fs.file-max': value } });
  const diff = (objects: unknown[], ...flags: string[]) => diffOf(scene.fleet, objects, ...flags);
  const all = '# By setting, in all 2 clusters:';

  beforeAll(async () => {
    scene = await newScene(server);
    git = { source: db(1), scope: scope({ 'kernel.pid_max': '99999' }), baseline: baseline('100000') };
    const tenants = await Promise.all([scene.addCluster('a'), scene.addCluster('b')]);
    targetOfA = tenants[0].target.namespace;
    const metadata = { namespace: scene.name, name: 'a', labels: { tier: 'gold' } };
    const applied = [db(1), scope({ 'kernel.pid_max': '99999' }), { apiVersion: 'v1', kind: 'Secret', metadata }];
    await Promise.all(applied.map((one) => scene.admin.apply(one)));
    const controller = scene.fleet.run();
    await scene.rollOut({ 'fs.file-max': '100000' }, { rollout });
    await Promise.all(tenants.map((one) => one.gets({ 'fs.file-max': '100000', 'kernel.pid_max': '99999' })));
    await until(async () => (await scene.generated('ledger')).every(({ data }) => !/trial/.test(data['ledger.json'])));
    await trialsHaveEnded(...tenants.map(({ target }) => target));
    await controller.stop();
  });

  it('finds no change in a folder that holds what is live, among other things', async () => {
    const text = yamlOf(...Object.values(git), { apiVersion: 'v1', kind: 'Service' });
    const folder = folderWith({
      'all.yaml': text.replaceAll(/namespace: .*/g, 'namespace: elsewhere'),
      'kustomization.yaml': `namespace: ${scene.name}\nresources: [all.yaml]`,
    });
    const { code, stdout } = await scene.fleet.command('diff', '-f', folder, '--prune');
    expect([code, stdout]).toEqual([0, '']);
  });

  it('does not take a cluster that is reached by its kubeconfig for one with no labels', async () => {
    const flags = ['--hosted-kubeconfig', server.kubeconfigFile(), '--cluster', 'a', '--target-namespace', targetOfA];
    const { code, stdout, stderr } = await scene.fleet.command('diff', ...flags);
    expect([code, stdout]).toEqual([0, '']);
    expect(stderr).toContain("does not give a cluster's labels");
  });

  it('shows the values, and what a FleetTuning overrides and cancels, where it selects', async () => {
    const clusterSelector = { matchLabels: { scene: scene.name, tier: 'gold' } };
    const sysctls = { [KEY]: '10', [RATIO]: '15' };
    const before = await server.writes({ namespace: scene.name });
    const { code, stdout, lines } = await diff([tuningOf(scene, '-gold', { clusterSelector, sysctls })]);
    expect([code, parsePatch(stdout).length]).toEqual([1, 1]);
    expect(lines[0]).toBe(`# By setting, in 1 of 2 clusters (${scene.fleet.key('a')}):`);
    expect(lines).toEqual(
      expect.arrayContaining([
        `# any other pool: ${KEY} (unset) → 10`,
        `# workers: ${KEY} 1 → 10`,
        '# workers: vm.dirty_bytes 8192 → (unset)',
        expect.stringMatching(/workers: warning: vm.swappiness=10 .* overrides vm.swappiness=1 .*KeyOverridden/),
        expect.stringMatching(/workers: warning: vm.dirty_ratio=15 .* cancels vm.dirty_bytes=8192/),
      ]),
    );
    expect(await server.writes({ namespace: scene.name })).toEqual(before);
  });

  it('warns of a new source whose pool has no node', async () => {
    const text = tunedWith(`[sysctl]\n${KEY}=5`);
    const warningsFor = async (pool: string) => {
      const { stdout } = await diff(
        [sourceConfigMap({ namespace: scene.name, name: 'new', pool, text })],
        '-o',
        'json',
      );
      const clusters: { problems: { reason: string }[] }[] = JSON.parse(stdout).clusters;
      return clusters.flatMap(({ problems }) => problems.filter(({ reason }) => reason === 'PoolWithoutNodes'));
    };
    const warning = { severity: 'warning', message: expect.stringContaining('"wrokers"') };
    expect(await warningsFor('wrokers')).toMatchObject([warning, warning]);
    expect(await warningsFor('workers')).toEqual([]);
  });

  it("shows a FleetTuning's Tuned by setting and by stage, with what validate finds in it", async () => {
    const data = `[sysctl]\n${KEY}=5\nvm.swapiness=5\n`;
    const tuneds = [{ name: 'big', profile: [{ name: 'big', data }], recommend: [{ profile: 'big', priority: 5 }] }];
    const stages = [{ name: 'prod', clusterSelector: { matchLabels: { tier: 'gold' } }, approval: 'Manual' }];
    const { lines, stderr } = await diff([tuningOf(scene, '-whole', { tuneds, rollout: { ...rollout, stages } })]);
    expect(lines).toEqual(expect.arrayContaining([all, `# workers: ${KEY} 1 → 5`, '# workers: profile net → big']));
    expect(lines.slice(-3)).toEqual([
      `# By stage of the FleetTuning ${scene.name}-whole:`,
      `# prod, once approved: 1 of 2 clusters (${scene.fleet.key('a')})`,
      `# after the stages: 1 of 2 clusters (${scene.fleet.key('b')})`,
    ]);
    expect(stderr).toMatch(/line \d+: .*did you mean "vm.swappiness"/);
  });

  it("finds a FleetTuning's profile that a live source has with another text", async () => {
    const tuneds = [{ name: 'mine', profile: [{ name: 'net', data: `[sysctl]\n${KEY}=5\n` }] }];
    const { lines, stderr } = await diff([tuningOf(scene, '-clash', { tuneds })]);
    expect(`${lines.join('\n')}\n${stderr}`).toMatch(/the profile "net" has .*text/);
  });

  it("goes by a registration's proposed labels, and warns of what else changes in it", async () => {
    const secret = (name: string, labels: object, annotations = {}) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name, labels: { 'tunebridge.dev/kubeconfig': 'true', ...labels }, annotations },
    });
    const clusterSelector = { matchLabels: { scene: scene.name, tier: 'gold' } };
    const { lines, stderr } = await diff([
      tuningOf(scene, '-soft', { clusterSelector, defaults: { [KEY]: '10' } }),
      secret('a', {}, { 'tunebridge.dev/untuned': 'true' }),
      secret('b', { tier: 'gold' }),
      secret('c', {}),
    ]);
    expect(lines).toEqual([
      `# By setting, in 1 of 2 clusters (${scene.fleet.key('b')}):`,
      `# any other pool: ${KEY} (unset) → 10`,
    ]);
    expect(stderr).toMatch(/\/c: it registers a new cluster.*\n.*\/a: the input changes its tunebridge.dev\/untuned/);
  });

  it('shows a rename as its edit with --prune, and as a duplicate or a conflict without', async () => {
    const renamed = [db(2, 'db-def456'), scope({ 'kernel.pid_max': '99999' }, 'other'), baseline('200000', '-v2')];
    const [whole, added] = await Promise.all([diff(renamed, '--prune'), diff(renamed, '-o', 'json')]);
    expect(whole.lines.toSorted()).toEqual([
      all,
      '# any other pool: fs.file-max 100000 → 200000',
      '# workers: fs.file-max 100000 → 200000',
      `# workers: ${KEY} 1 → 2`,
    ]);
    const [{ changes, problems }] = JSON.parse(added.stdout).clusters;
    expect([added.code, changes]).toEqual([1, []]);
    expect(problems.map(({ reason }: { reason: string }) => reason)).toEqual(
      expect.arrayContaining(['DuplicateTuned', 'KeySetTwice']),
    );
  });

  it('says that a removed FleetTuning leaves its keys', async () => {
    const { stdout, stderr } = await diff([git.source, git.scope], '--prune', '--prune=managed');
    expect(stdout).toBe('');
    expect(stderr).toMatch(/counts as deleted[^]*orphaned keys stay in place \(fs.file-max\)/);
  });

  it('takes no input for the removal of everything, and holds sources and layers under one limit', async () => {
    const { code, lines, stderr } = await diff([], '--prune', '--prune-limit', '1');
    const held = lines.indexOf(`# Held until approved, in 1 of 2 clusters (${scene.fleet.key('b')}):`);
    const losses = [`# workers: ${KEY} 1 → (unset)`, '# workers: kernel.pid_max 99999 → (unset)'];
    expect([code, lines[0]]).toEqual([1, `# By setting, in 1 of 2 clusters (${scene.fleet.key('a')}):`]);
    expect(lines.slice(1, held)).toEqual(expect.arrayContaining(losses));
    expect(lines.slice(held + 1)).toEqual(lines.slice(1, held));
    expect(stderr).toContain('all tuning counts as removed');
    expect(await scene.admin.list('ConfigMap', scene.name, { labelSelector: 'tunebridge.dev/prune-record' })).toEqual(
      [],
    );
  });

  it('holds a FleetTuning whose selector slips', async () => {
    const clusterSelector = { matchLabels: { scene: 'typo' } };
    const slipped = tuningOf(scene, '', { clusterSelector, sysctls: { 'fs.file-max': '100000' } });
    const { stdout } = await diff([slipped], '--prune-limit', '0', '-o', 'json');
    expect(stdout).toContain('it reaches no node of these clusters');
    expect(JSON.parse(stdout).clusters[0]).toMatchObject({
      changes: [],
      held: expect.arrayContaining([
        expect.objectContaining({ pool: 'workers', key: 'fs.file-max', before: '100000' }),
      ]),
      problems: [{ reason: 'PruneHeld' }],
    });
  });
});

describe.concurrent('diff', () => {
  it('prunes neither a hotfix nor what HyperShift made, and lets a declared scope take over', async () => {
    const scene = await newScene(server);
    const { fleet } = scene;
    await scene.register('a');
    const labels = { 'hypershift.openshift.io/nodePool': 'workers' };
    await fleet.sources.putSource({ labels });
    await tunebridge(['sysctls', 'set', '--global', `${KEY}=5`, `${RATIO}=7`, ...fleet.flags()]);
    const { metadata, ...rest } = scopeConfigMap({ [KEY]: '6' }, undefined, scene.name);
    const { lines, stderr } = await diffOf(fleet, [{ ...rest, metadata: { ...metadata, name: 'git' } }], '--prune');
    expect(stderr).toMatch(/stays, since HyperShift made it\n.*stays, since "tunebridge sysctls set" made it/);
    expect(lines).toEqual(expect.arrayContaining([`# workers: ${KEY} (unset) → 6`, `# workers: ${RATIO} (unset) → 7`]));
  });

  it('shows what a paused rollout has yet to bring', async () => {
    const scene = await newScene(server);
    await scene.register('a');
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': scene.name } };
    await scene.admin.apply(tuningOf(scene, '', { namespaceSelector, sysctls: { [KEY]: '10' }, paused: true }));
    const { code, stdout, stderr } = await scene.fleet.command('diff');
    expect([code, stdout]).toEqual([1, expect.stringContaining(`# any other pool: ${KEY} (unset) → 10`)]);
    expect(stderr).toContain(`rollout resume ${scene.name}`);
  });
});
