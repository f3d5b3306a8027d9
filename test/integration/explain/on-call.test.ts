import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { sourceConfigMap } from '../../../hack/lib/tuning.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import { newNode, started } from '../../support/agent.js';
import { logged, newFleet, until } from '../../support/fleet.js';
import { scopeConfigMap } from '../../support/generated.js';
import { tunebridge, withNodes } from '../../support/index.js';
import { lineOf, tunedWith } from './tuneds.js';

const textWith = (swappiness: number, pidMax: number) =>
  tunedWith(`[sysctl]\nvm.swappiness=${swappiness}\nkernel.pid_max=${pidMax}\nvm.dirty_bytes=9000000`);

test('Events, the log and explain name the edit that gave each key its value', async () => {
  const fleet = await newFleet({ hosted: withNodes });
  const { namespace, management } = fleet;
  const target = await fleet.register('blue');
  const host = new ScratchHost({
    'vm.swappiness': 60,
    'kernel.pid_max': 32768,
    'vm.dirty_bytes': 0,
    'vm.dirty_ratio': 20,
  });
  const node = await newNode(host, { namespace: target.namespace });
  const apply = (manifest: any, fieldManager: string, cause: string) => {
    const annotations = { ...manifest.metadata.annotations, 'kubernetes.io/change-cause': cause };
    return management.admin.apply({ ...manifest, metadata: { ...manifest.metadata, annotations } }, { fieldManager });
  };
  const source = (text: string) => sourceConfigMap({ namespace, pool: node.pool, text });
  const told = async () => (await fleet.sources.events('Normal')).map(({ reason, message }) => `${reason} ${message}`);
  const ask = async (key: string, ...flags: string[]) =>
    (await tunebridge(['explain', ...fleet.flags(), '--node', node.name, key, ...flags])).stdout;

  await apply(source(textWith(30, 50000)), 'argocd', 'onboarding');
  const controller = fleet.run();
  await started(node.start());
  await node.holds('vm.swappiness', 30);
  await apply(source(textWith(1, 50000)), 'alice', 'INC-7');
  await apply(source(textWith(1, 60000)), 'bob', 'INC-7');
  const scope = (sysctls: Record<string, string>) => scopeConfigMap(sysctls, undefined, namespace);
  await apply(scope({ 'vm.dirty_ratio': '10' }), 'carol', 'slow disks');
  await apply(scope({ 'vm.dirty_ratio': '15' }), 'dave', 'too low');
  await apply(scope({ 'vm.dirty_ratio': '15', '-vm.absent': '1' }), 'erin', 'new kernels');
  await logged(controller, 'vm.swappiness 30 → 1');
  await until(async () => expect(await told()).toHaveLength(5));
  expect(await told()).toEqual(
    expect.arrayContaining(
      [
        /^TuningEdited .* was edited by alice at \S+, cause "INC-7": vm.swappiness 30 → 1$/,
        /was edited by bob at \S+: kernel.pid_max 50000 → 60000$/,
        /was created by carol .*: vm.dirty_ratio = 10$/,
        /by dave .*: vm.dirty_ratio 10 → 15$/,
        /by erin .*: vm.absent \(unset\) → 1$/,
      ].map((words) => expect.stringMatching(words)),
    ),
  );

  await until(async () =>
    expect(await ask('vm.absent')).toMatch(/Profile: net\n\n.*is not in effect.*set in .* by erin/s),
  );
  const [swappiness, bytes] = await Promise.all([ask('/proc/sys/vm/swappiness', '-o', 'json'), ask('vm.dirty_bytes')]);
  expect(JSON.parse(swappiness).sections.sysctl).toEqual({
    'vm.swappiness': expect.objectContaining({
      live: '1',
      original: '60',
      since: expect.any(String),
      origin: expect.objectContaining({ line: lineOf(textWith(1, 1), 'swappiness') }),
      edit: { manager: 'alice', cause: 'INC-7', time: expect.any(String), revision: expect.any(String) },
    }),
  });
  expect(bytes).toMatch(/the global scope cancels it.*tunebridge-sysctls-global, line 2\n.*by dave .*"too low"/s);
  expect(JSON.stringify(await target.tuneds())).not.toMatch(/alice|INC-7|too low/);

  const hosted = (await target.tuned(hostedName('net', node.pool)))!;
  hosted.spec.profile[0].data = hosted.spec.profile[0].data.replace('swappiness=1', 'swappiness=99');
  await withNodes.admin.replace(hosted);
  await until(async () => expect((await told()).join()).toMatch(/DriftRepaired .*blue.*: vm.swappiness 99 → 1/));

  await fleet.sources.deleteSource(`tuned-${node.pool}`);
  await fleet.sources.deleteSource('tunebridge-sysctls-global');
  await until(async () => expect((await told()).join()).toMatch(/TuningDeleted .*vm.swappiness 1 → \(unset\)/));
  await until(async () => !(await management.admin.find('ConfigMap', fleet.key('tunebridge-edits'))));
});
