import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { profileConditions } from '../../../src/agent/snapshot.js';
import { resumeCommandOf } from '../../../src/api/pause.js';
import { startAgent, sysctls } from './rig.js';

const paused = true;
const PAUSED = 'tunebridge.dev/paused';

test('a paused agent neither repairs, tunes nor restores, and takes it all up when resumed', async () => {
  const host = new ScratchHost({ 'vm.a': 7, 'vm.b': 8, 'vm.c': 9, '/sys/module/kvm/refcnt': 0 });
  const { tune, writes } = await startAgent(host);
  await tune(sysctls('vm.a=1', 'vm.b=1'));
  writes();
  const edited = `${sysctls('vm.a=1', 'vm.c=1')}\n[modules]\nkvm=nested=1`;
  await tune(edited, { paused });
  host.write('vm.a', 50);
  host.write('vm.c', 51);
  const snapshot = await tune(edited, { paused });
  expect([writes(), host.read('/etc/modprobe.d/tuned.conf')]).toEqual([[], undefined]);
  expect(snapshot.settings.map(({ key, state, live, original }) => [key, state, live, original])).toEqual([
    ['kvm', 'differs', '(no file)', '(no file)'],
    ['vm.a', 'differs', '50', '7'],
    ['vm.b', 'differs', '1', '8'],
    ['vm.c', 'differs', '51', '9'],
  ]);
  expect(profileConditions(snapshot, [], new Date())).toMatchObject([{ reason: 'Paused' }, { status: 'False' }]);

  const read = () => ['vm.a', 'vm.b', 'vm.c'].map((key) => host.read(key));
  await tune(edited);
  expect(read()).toEqual(['1', '8', '1']);
  await tune(undefined);
  expect([...read(), host.read('/etc/modprobe.d/tuned.conf')]).toEqual(['7', '8', '9', undefined]);
});

test("a pause outlasts a restart and a reboot with no server, and that boot's originals are kept", async () => {
  const host = new ScratchHost({ 'vm.a': 7 });
  const first = await startAgent(host);
  await first.tune(sysctls('vm.a=1'));
  await first.tune(sysctls('vm.a=1'), { paused });
  host.write('vm.a', 50);
  await (await startAgent(host)).offline();
  expect(host.read('vm.a')).toBe('50');

  host.reboot({ 'vm.a': 6 });
  const { offline, tune, writes } = await startAgent(host);
  await offline();
  host.write('vm.a', 50);
  await offline();
  await tune(sysctls('vm.a=1'));
  await tune(undefined);
  expect(writes()).toEqual(['vm.a=1', 'vm.a=6']);
});

test.for([
  ['true', true],
  ['True', true],
  ['yes', true],
  ['', true],
  ['incident 4711', true],
  ['false', false],
  ['"No"', false],
  ['0', false],
] as const)('the value "%s" pauses: %s', ([value, pauses]) => {
  const mark = { [PAUSED]: value };
  expect([
    resumeCommandOf({ name: 'n', labels: {}, annotations: mark }),
    resumeCommandOf({ name: 'n', labels: mark, annotations: {} }),
  ]).toEqual(['annotate', 'label'].map((verb) => (pauses ? `kubectl ${verb} node n ${PAUSED}-` : undefined)));
});
