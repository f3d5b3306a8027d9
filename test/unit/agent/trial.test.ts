import { expect, test, vi } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { sourceConfigMap } from '../../../hack/lib/tuning.js';
import { Contact } from '../../../src/agent/contact.js';
import { profileConditions } from '../../../src/agent/snapshot.js';
import { deferredAnnotation, statePath, trialAnnotation } from '../../../src/api/names.js';
import { objectFor } from '../../../src/plan/objects.js';
import { wantedBy } from '../../../src/plan/wanted.js';
import type { Holdings, LayerContent } from '../../../src/rollout/ledger.js';
import { envelopeOf, readSource, type Source } from '../../../src/source/source.js';
import type { Sysctls } from '../../../src/tuned/layers/sysctls.js';
import { agentTuneds, poolTuneds } from '../../../src/tuned/layers/tuned.js';
import { FakeClock } from '../../support/fake-clock.js';
import { onTrial, sourcesFor } from '../../support/generated.js';
import { startAgent, sysctls, type TuneOptions } from './rig.js';

const MINUTE = 60_000;
const set = (keys: Sysctls): LayerContent => ({ sysctls: keys, nodePools: ['w'] });
const [good, bad] = [set({ 'vm.a': '1' }), set({ 'vm.a': '2' })];
const proven = (stable: LayerContent) => ({ net: { uid: 'uid', stable } });
const tried = { net: onTrial(good, bad) };

const newHost = () => new ScratchHost({ 'vm.a': 0, 'vm.b': 0, 'vm.c': 0, '/run/systemd/system/other.service': '' });
const valuesOn = (host: ScratchHost) => ['vm.a', 'vm.b', 'vm.c'].map((key) => host.read(key)).join(' ');

interface Given extends TuneOptions {
  readonly scope?: Sysctls;
  readonly data?: string;
  readonly mark?: string;
  /** An admin's. */
  readonly source?: Source;
}

async function start(host: ScratchHost, overrides?: Parameters<typeof startAgent>[1]) {
  const agent = await startAgent(host, overrides);
  const { reconciler } = agent;
  const give = async (holdings: Holdings, { scope = {}, data, mark, source, ...options }: Given = {}) => {
    const own = agent.inputsOf(data, options);
    const scopes = [{ name: 'pool', sysctls: scope, nodePools: ['w'] }];
    const sources = [...sourcesFor(holdings, scopes), ...(source ? [source] : [])];
    const hosted = Array.from(wantedBy(sources, '').wanted, ([name, wanted]) => {
      const { metadata } = objectFor({ verb: 'create', name, ...wanted }, '');
      const annotations = mark === undefined ? metadata.annotations : { [trialAnnotation]: mark };
      return { ...own.node, ...wanted.tuned, generation: 1, annotations };
    });
    const tuneds = agentTuneds([...own.tuneds, ...hosted], 'w');
    const inputs = { ...own, tuneds, displaced: poolTuneds(hosted, 'w').filter((one) => !tuneds.includes(one)) };
    await reconciler.writeEdit(inputs);
    const snapshot = (await reconciler.reconcile(inputs))!;
    return { ...snapshot, degraded: profileConditions(snapshot, [], new Date())[1]! };
  };
  const silence = async (ms = MINUTE) => {
    await reconciler.noteSilence(ms);
    await agent.offline();
  };
  return { ...agent, give, silence };
}

test('a node that is cut off undoes the trial alone, refuses it, and takes it as a new attempt or once it is proven', async () => {
  const host = newHost();
  const { give, silence } = await start(host);
  await give(proven(good));
  await give(tried);
  const edited = { scope: { 'vm.b': '5' }, data: sysctls('vm.c=6') };
  await give(tried, edited);
  await silence(MINUTE - 1);
  expect(valuesOn(host)).toBe('2 5 6');
  await silence();
  expect(valuesOn(host)).toBe('1 5 6');

  const back = await start(host);
  expect(await back.give(tried, { scope: { 'vm.b': '7' } })).toMatchObject({
    degraded: { status: 'True', reason: 'CutOff', message: expect.stringContaining('rollout resume net') },
    undone: [{ fleetTuning: 'net', attempt: 'first' }],
    failing: ['vm.a'],
    onlyLayersFail: true,
  });
  expect(back.writes().toSorted()).toEqual(['vm.b=7', 'vm.c=0']);
  expect((await back.give({ net: onTrial(good, bad, 'second') })).undone).toBeUndefined();
  expect(host.read('vm.a')).toBe('2');
  await back.silence();
  expect(host.read('vm.a')).toBe('1');

  await back.give(proven(bad));
  await back.silence(1000 * MINUTE);
  expect([host.read('vm.a'), back.store.state.trial]).toEqual(['2', undefined]);
});

test('a node that returns after the rollback tells of it for an hour', async () => {
  const { give, silence, clock } = await start(newHost());
  await give(tried);
  await silence();
  const message = expect.stringMatching(/lost its API server .* FleetTuning net, so it undid that at 2025/);
  expect((await give(proven(good))).degraded).toMatchObject({ status: 'False', reason: 'TunedWarning', message });
  clock.skip(60 * MINUTE);
  expect((await give(proven(good))).degraded.reason).toBe('AsExpected');
});

const profileOf = (line: string): LayerContent => ({
  ...set({}),
  tuneds: [
    { name: 'db', profile: [{ name: 'db', data: sysctls(line) }], recommend: [{ profile: 'db', priority: 10 }] },
  ],
});

test.for<[string, LayerContent | undefined, LayerContent | undefined, string, string]>([
  ['a first revision', undefined, bad, '2 0 0', '0 0 0'],
  ['the removal of a key', set({ 'vm.a': '1', 'vm.b': '1' }), good, '1 0 0', '1 1 0'],
  ['the removal of the whole layer', good, undefined, '0 0 0', '1 0 0'],
  ['a new Tuned', undefined, profileOf('vm.b=2'), '0 2 0', '0 0 0'],
  ['an edit of a Tuned', profileOf('vm.a=1'), profileOf('vm.b=2'), '0 2 0', '1 0 0'],
  ['the removal of a Tuned', profileOf('vm.a=1'), undefined, '0 0 0', '1 0 0'],
])('a node that joins during %s can undo it, after a restart too', async ([, stable, content, during, after]) => {
  const host = newHost();
  const holdings = { net: onTrial(stable, content) };
  await (await start(host)).give(holdings);
  expect(valuesOn(host)).toBe(during);
  const { silence, give } = await start(host);
  await silence();
  expect(valuesOn(host)).toBe(after);
  expect([(await give(holdings)).degraded.reason, valuesOn(host)]).toEqual(['CutOff', after]);
});

test.for<[string, boolean, string[] | undefined]>([
  ["takes the place of an admin's", true, ['w']],
  ["takes the place of an admin's from ALL", true, undefined],
  ["gives way to an admin's", false, ['w']],
  ["gives way to an admin's from ALL", false, undefined],
])('a Tuned that %s is tried, and undone', async ([, isNew, nodePools]) => {
  const { name, ...spec } = profileOf('vm.a=1').tuneds![0]!;
  const { metadata, data } = sourceConfigMap({
    namespace: 'cp',
    pool: 'w',
    text: JSON.stringify({ metadata: { name }, spec }),
  });
  const source = readSource(
    envelopeOf({ name: 'own', namespace: 'cp', labels: {}, annotations: {}, ...metadata, data }),
  );
  const ours = { ...profileOf('vm.a=2'), nodePools };
  const holdings = { net: isNew ? onTrial(undefined, ours) : onTrial(ours, undefined) };
  const host = newHost();
  const { give, silence } = await start(host);
  await give(holdings, { source });
  const during = host.read('vm.a');
  await silence();
  await give(holdings, { source });
  expect([during, host.read('vm.a')]).toEqual(isNew ? ['2', '1'] : ['1', '2']);
});

test('a node that refuses a Tuned offers no kernel arguments, and does not vouch for that Tuned at the gate', async () => {
  const { give, silence } = await start(newHost());
  const holdings = { net: onTrial(undefined, profileOf('vm.a=2')) };
  expect((await give(holdings)).cmdline).toBe('');
  await silence();
  expect(await give(holdings)).toMatchObject({ cmdline: undefined, onlyLayersFail: false });
});

test('of several trials the shortest time counts and all are undone, and each may then be tried by itself', async () => {
  const host = newHost();
  const { give, silence } = await start(host);
  const other = (attempt: string) => {
    const holding = onTrial(undefined, set({ 'vm.b': '2' }), attempt);
    return { ...holding, trial: { ...holding.trial!, revertAfterMs: 9 * MINUTE } };
  };
  await give({ net: onTrial(good, set({ 'vm.c': '3' }), 'abandoned') });
  await give({ ...tried, other: other('first') });
  await silence();
  expect(valuesOn(host)).toBe('1 0 0');
  expect((await give({ ...tried, other: other('second') })).failing).toEqual(['vm.a']);
  await silence(8 * MINUTE);
  expect(valuesOn(host)).toBe('1 2 0');
  await silence(9 * MINUTE);
  expect(valuesOn(host)).toBe('1 0 0');
});

test('the way back is on disk before the trial is written', async () => {
  const host = newHost();
  const { give, store } = await start(host);
  await give(proven(good));
  const save = store.save.bind(store);
  const seen: unknown[] = [];
  vi.spyOn(store, 'save').mockImplementation(async (change) => {
    await save(change);
    seen.push([host.read('vm.a'), JSON.parse(host.read(statePath)!).trial?.proven.layers.assignments[0].value]);
  });
  await give(tried);
  expect([seen[0], host.read('vm.a')]).toEqual([['1', '1'], '2']);
});

test('the node boots with the proven tuning, and its silence so far outlasts the reboot', async () => {
  const host = newHost();
  const atBoot = () => host.read('/var/lib/tunebridge/boot-values.conf')!.match(/(?<=^w \S+\/vm\/).* \d/gm);
  const first = await start(host);
  const holdings = { net: onTrial(set({ 'vm.a': '1', 'vm.b': '1' }), set({ 'vm.a': '2', 'vm.c': '2' })) };
  await first.give(holdings);
  await first.reported();
  expect(atBoot()).toEqual(['a - - - - 1', 'b - - - - 1']);
  await first.silence(MINUTE / 2);

  host.reboot({ 'vm.a': 0, 'vm.b': 0, 'vm.c': 0 });
  const { offline, reconciler, silence, give, reported } = await start(host);
  await offline();
  expect([valuesOn(host), reconciler.trial?.silentMs]).toEqual(['2 0 2', MINUTE / 2]);
  await silence();
  expect(valuesOn(host)).toBe('1 1 0');
  await give(proven(bad));
  await reported();
  expect(atBoot()).toEqual(['a - - - - 2']);
});

test('a deferred trial is not blamed for an outage until a reboot has brought it', async () => {
  const host = newHost();
  const first = await start(host);
  await first.give(proven(good), { data: sysctls('vm.c=1') });
  await first.give(tried, { data: sysctls('vm.c=2'), annotations: { [deferredAnnotation]: 'always' } });
  await first.silence();
  expect([valuesOn(host), first.store.state.undone]).toEqual(['1 0 1', undefined]);

  host.reboot({ 'vm.a': 0, 'vm.c': 0 });
  const { offline, silence } = await start(host);
  await offline();
  expect(valuesOn(host)).toBe('2 0 2');
  await silence();
  expect(valuesOn(host)).toBe('1 0 2');
});

test.for<[string, Given, boolean]>([
  ['is paused', { paused: true }, false],
  ['has a dry run', {}, true],
  ['the trial does not change', { data: sysctls('vm.a=9') }, false],
])('a node that %s has nothing to undo', async ([, given, dryRun]) => {
  const { give, silence, store, reconciler } = await start(newHost(), { dryRun });
  const content = given.data ? { ...set({}), defaults: bad.sysctls } : bad;
  await give({ net: onTrial(undefined, content) }, given);
  expect([store.state.trial?.attempts.length, reconciler.trial]).toEqual([1, undefined]);
  await silence();
  expect(store.state.undone).toBeUndefined();
});

test('a node remembers the last 20 attempts that it undid', async () => {
  const { give, silence, store } = await start(newHost());
  for (let count = 1; count <= 21; count++) {
    await give({ net: onTrial(good, bad, String(count)) });
    await silence();
  }
  expect([store.state.undone?.length, store.state.undone?.[0]?.attempt]).toEqual([20, '2']);
});

test('a mark that cannot be read is a warning, and its Tuned applies', async () => {
  const host = newHost();
  const { degraded } = await (await start(host)).give(tried, { mark: '{"version": 2}' });
  expect([host.read('vm.a'), degraded.status]).toEqual(['2', 'False']);
  expect(degraded.message).toContain('cannot be read (it is not in format version 1)');
});

test('only time in which probes fail is silence, and an answer ends it', async () => {
  const clock = new FakeClock();
  let isUp = false;
  const answersAfresh = async (timeoutMs: number) => {
    if (!isUp) clock.skip(timeoutMs);
    return isUp;
  };
  const contact = new Contact({ clock, client: { answersAfresh } });
  const probeAfter = async (ms: number) => {
    clock.skip(ms);
    await contact.probe();
    return [contact.silentMs, contact.isInDoubt];
  };
  expect(await contact.probe()).toEqual({});

  const trial = { attempts: [{ fleetTuning: 'net', attempt: 'first' }], revertAfterMs: 3 * MINUTE, proven: {} };
  expect([contact.follow({ ...trial, silentMs: 1000 }), contact.follow(trial)]).toEqual([true, false]);
  expect(await probeAfter(60 * MINUTE)).toEqual([11_000, true]);
  expect(await probeAfter(15_000)).toEqual([36_000, true]);
  // The process was frozen.
  expect(await probeAfter(60 * MINUTE)).toEqual([61_000, true]);
  isUp = true;
  expect(await probeAfter(15_000)).toEqual([0, false]);
  isUp = false;
  expect(await probeAfter(15_000)).toEqual([10_000, false]);

  contact.follow({ ...trial, attempts: [{ fleetTuning: 'net', attempt: 'second' }] });
  expect([contact.silentMs, contact.isInDoubt]).toEqual([0, true]);
  contact.follow(undefined);
  expect([await contact.probe(), contact.isInDoubt]).toEqual([{}, false]);
});
