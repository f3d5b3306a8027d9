import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { FREQUENT_CHECKS, newNode, started, type TestNode } from '../../support/agent.js';
import { eventually, relayTo, tunebridge, withNodes } from '../../support/index.js';

const healthy = 'Applied=True/AsExpected Degraded=False/AsExpected';
const firstReport = ['patch nodes', 'create profiles', 'patch profiles/status', 'patch profiles'];
const hashOf = async (node: TestNode) =>
  (await node.profile()).metadata.annotations?.['tunebridge.dev/content-hash'] ?? false;

describe.concurrent('the agent', () => {
  test('reports each edit in order: Node, status, and only then the hash', async () => {
    const node = await newNode(new ScratchHost({ 'vm.swappiness': 60 }));
    const agent = await started(node.start());
    await node.reports(healthy, 'no rule matches');
    const untuned = await eventually(() => hashOf(node));

    await node.tune('[sysctl]\nvm.swappiness=10\nvm.nothing=1\n[bootloader]\ncmdline=quiet');
    await eventually(async () => ![untuned, false].includes(await hashOf(node)));
    const profile = await node.reports('Applied=True/AsExpected Degraded=True/TunedError', 'vm.nothing');
    expect(node.host.read('vm.swappiness')).toBe('10');
    await eventually(async () =>
      expect(await node.writes()).toEqual([...firstReport, ...firstReport.with(1, 'patch profiles')]),
    );
    expect(profile).toMatchObject({
      metadata: {
        annotations: { 'tunebridge.dev/boot-id': node.host.bootId },
        ownerReferences: [{ kind: 'Node', name: node.name }],
      },
      spec: { config: { tunedProfile: 'main' } },
      status: { tunedProfile: 'main', observedGeneration: profile.metadata.generation },
    });
    expect((await node.node()).metadata.annotations).toMatchObject({
      'tuned.openshift.io/bootcmdline': 'quiet',
      'tuned.openshift.io/bootcmdline-deps': 'main:1',
    });

    await withNodes.admin.delete('Profile', `${node.namespace}/${node.name}`);
    await node.reports('vm.nothing');
    expect(await agent.stop()).toBe(0);
    expect(node.host.read('vm.swappiness')).toBe('10');
  });

  test('writes nothing at a restart or while idle, and a second agent or a revert beside it is refused', async () => {
    const node = await newNode(new ScratchHost({ 'vm.swappiness': 60 }));
    // A key that appears later shows when the agent has made a further pass, and changes no report.
    await node.tune('[sysctl]\nvm.swappiness=10\n[sysfs]\n/sys/disks/*=1');
    node.host.write('/sys/disks/a', 0);
    const first = await started(node.start());
    await eventually(async () => expect(await node.writes()).toEqual(firstReport));
    await first.kill();

    const second = await started(node.start(...FREQUENT_CHECKS));
    await eventually(
      async () =>
        (await withNodes.audit({ verbs: ['watch'], resource: 'tuneds', namespace: node.namespace })).filter(
          ({ stage }) => stage === 'ResponseStarted',
        ).length === 4,
    );
    for (const disk of ['b', 'c', 'd']) {
      node.host.write(`/sys/disks/${disk}`, 0);
      await node.holds(`/sys/disks/${disk}`, 1);
    }
    expect(await tunebridge(node.args('--revert'))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('another tunebridge agent'),
    });
    expect(await node.writes()).toEqual(firstReport);
    expect(second.logs().filter(({ key }) => key === 'vm.swappiness')).toEqual([]);

    await second.stop();
    expect(await tunebridge(node.args('--revert'))).toMatchObject({ code: 0 });
    expect([node.host.read('vm.swappiness'), node.host.read('/sys/disks/d')]).toEqual(['60', '0']);
    expect(await withNodes.admin.list('Profile', node.namespace)).toEqual([]);
    expect((await node.node()).metadata.annotations).toBeUndefined();
  });

  test('enforces the last good tuning while the server is silent, also after a restart, and then catches up', async () => {
    const node = await newNode(new ScratchHost({ 'vm.swappiness': 60 }));
    const relay = await relayTo(withNodes);
    const flags = ['--kubeconfig', withNodes.kubeconfigFile({ server: relay.url }), ...FREQUENT_CHECKS];
    await node.tune('[sysctl]\nvm.swappiness=10');
    const first = await started(node.start(...flags));
    await node.reports(healthy);

    await relay.hang();
    node.host.write('vm.swappiness', 33);
    await node.holds('vm.swappiness', 10);
    await first.kill();
    node.host.write('vm.swappiness', 44);
    await node.tune('[sysctl]\nvm.swappiness=20');
    await started(node.start(...flags));
    await node.holds('vm.swappiness', 10);

    await relay.resume();
    await node.holds('vm.swappiness', 20);
  });

  test("follows its Node's labels and pool, sees `default`, and keeps its tuning when the Node is deleted", async () => {
    const node = await newNode(new ScratchHost({ 'vm.swappiness': 60 }));
    const relabel = (labels: object) => withNodes.admin.mergePatch('Node', node.name, { metadata: { labels } });
    await node.tune('[sysctl]\nvm.swappiness=1', { name: 'default', pool: 'none', priority: 40 });
    await node.tune('[sysctl]\nvm.swappiness=2', { name: 'gpu', priority: 10, match: [{ label: 'gpu' }] });
    await node.tune('[sysctl]\nvm.swappiness=3', { name: 'other', pool: 'default', priority: 5 });
    const agent = await started(node.start(...FREQUENT_CHECKS));
    await node.holds('vm.swappiness', 1);
    await relabel({ gpu: 'yes' });
    await node.holds('vm.swappiness', 2);
    await relabel({ 'hypershift.openshift.io/nodePool': null });
    await node.holds('vm.swappiness', 3);

    await withNodes.admin.delete('Node', node.name);
    for (const drift of [7, 8]) {
      node.host.write('vm.swappiness', drift);
      await node.holds('vm.swappiness', 3);
    }
    expect(agent.logs().filter(({ msg }) => msg === 'restored a key')).toEqual([]);
  });

  test('keeps its tuning when its Node loses the pool label, across a restart, until the label names a pool', async () => {
    const node = await newNode(new ScratchHost({ 'vm.swappiness': 60 }));
    const label = (pool: string | null) =>
      withNodes.admin.mergePatch('Node', node.name, {
        metadata: { labels: { 'hypershift.openshift.io/nodePool': pool } },
      });
    await node.tune('[sysctl]\nvm.swappiness=10');
    const first = await started(node.start());
    await node.holds('vm.swappiness', 10);
    await label(null);
    await node.reports(
      'Degraded=True',
      `has lost its label hypershift.openshift.io/nodePool; set it to "${node.pool}"`,
    );
    await first.kill();
    await withNodes.admin.delete('Profile', `${node.namespace}/${node.name}`);
    await started(node.start());
    await node.reports('has lost its label');
    expect(node.host.read('vm.swappiness')).toBe('10');
    await label('default');
    await node.holds('vm.swappiness', 60);
  });

  test("stops vouching for its kernel arguments when a label's loss leaves them unknown", async () => {
    const node = await newNode(new ScratchHost());
    const relabel = (labels: object) => withNodes.admin.mergePatch('Node', node.name, { metadata: { labels } });
    await relabel({ gpu: 'yes' });
    await node.tune('[bootloader]\ncmdline=quiet', { name: 'gpu', priority: 10, match: [{ label: 'gpu' }] });
    await node.tune('[bootloader]\ncmdline=${f:exec:true}');
    await started(node.start());
    await node.reports(healthy);
    await relabel({ gpu: null });
    await node.reports('leaves the kernel arguments unknown');
    expect((await node.node()).metadata.annotations).toEqual({ 'tuned.openshift.io/bootcmdline': 'quiet' });
  });

  test("takes over the Node Tuning Operator's Profile, and reports a deferred change and a typo with its reasons", async () => {
    const node = await newNode(new ScratchHost({ 'vm.swappiness': 60 }));
    await withNodes.admin.create({
      apiVersion: 'tuned.openshift.io/v1',
      kind: 'Profile',
      metadata: {
        namespace: node.namespace,
        name: node.name,
        annotations: { 'tuned.openshift.io/bootcmdline-deps': '4.21.0,main:1' },
      },
      spec: { config: { tunedProfile: 'old' }, profile: [{ name: 'old', data: '' }] },
    });
    await node.tune('[sysctl]\nvm.swappiness=10');
    await started(node.start());
    await eventually(() => hashOf(node));
    const { metadata, spec, status } = await node.reports(healthy);
    expect([metadata.annotations?.['tuned.openshift.io/bootcmdline-deps'], spec]).toEqual([
      undefined,
      { config: { tunedProfile: 'main' } },
    ]);

    await node.tune('[sysctl]\nvm.swappiness=10\n[script]\nscript=tune.sh');
    const degraded = await node.reports('Applied=True/AsExpected Degraded=True/TunedError', '[script]');
    expect(degraded.status.conditions[0].lastTransitionTime).toBe(status.conditions[0].lastTransitionTime);
    await node.tune('[sysctl]\nvm.swappiness=10');
    await node.reports(healthy);
    await node.tune('[sysctl]\nvm.swappiness=20', { annotations: { 'tuned.openshift.io/deferred': 'always' } });
    await node.reports('Applied=False/Deferred Degraded=True/TunedDeferredUpdate');
    await node.tune('[main]\ninclude=bsae');
    await node.reports('Applied=False/Failed Degraded=True/TunedError', 'bsae');
    expect(node.host.read('vm.swappiness')).toBe('10');
    expect((await node.node()).metadata.annotations?.['tuned.openshift.io/bootcmdline-deps']).toBe('main:3');
  });

  test('under --dry-run reports wanted against actual, and offers no kernel arguments', async () => {
    const node = await newNode(new ScratchHost({ 'vm.swappiness': 60 }));
    await node.tune('[sysctl]\nvm.swappiness=10\n[bootloader]\ncmdline=nosmt');
    await started(node.start('--dry-run'));
    await node.reports('Applied=False/DryRun', 'vm.swappiness: wanted "10", found "60"');
    expect([node.host.read('vm.swappiness'), (await node.node()).metadata.annotations]).toEqual(['60', undefined]);
  });

  test('opens a state file of format version 1, and reverts with no API server', async () => {
    const stored = readFileSync(new URL('../../fixtures/agent-state-v1.json', import.meta.url), 'utf8');
    const host = new ScratchHost({
      '/var/lib/tunebridge/state.json': stored,
      'vm.swappiness': 10,
      '/etc/modprobe.d/tuned.conf': 'options kvm nested=1',
    });
    host.write('kernel.random.boot_id', JSON.parse(stored).bootId);
    expect(await tunebridge(['agent', '--revert', '--host-root', host.root])).toMatchObject({ code: 0 });
    expect([host.read('vm.swappiness'), host.read('/etc/modprobe.d/tuned.conf')]).toEqual(['60', undefined]);
    const again = await tunebridge(['agent', '--revert', '--host-root', host.root]);
    expect(again).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Nothing is restored.*check --host-root/) });
  });

  test.each([
    [['--host-root', '/nonexistent'], 'is not a folder'],
    [[], '--node-name'],
    [['--verify-interval', '0s'], 'above zero'],
  ])('refuses the flags %j', async (flags, cause) => {
    const { code, stderr } = await tunebridge(['agent', '--host-root', new ScratchHost().root, ...flags]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
  });
});
