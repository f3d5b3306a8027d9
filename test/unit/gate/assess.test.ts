import { describe, expect, it } from 'vitest';
import type { StringMap } from '../../../src/api/tuned.js';
import { assess, clearanceOf } from '../../../src/gate/assess.js';
import type { NodeObjects } from '../../../src/gate/node-objects.js';
import { contentOf } from '../../../src/nodes/content.js';
import { debounceMs } from '../../../src/nodes/status.js';
import { hostedName } from '../../../src/source/hosted-name.js';
import { layers, node, operated, pod, reported, tuned } from './objects.js';

const options = { nodePoolLabel: 'pool', podLabels: { role: 'db' }, nowMs: 0 };
const settled = (objects: NodeObjects) =>
  assess(objects, { ...options, nowMs: debounceMs, last: assess(objects, options).debounced });
const blocks = (objects: NodeObjects) => settled(objects).blocking.map((block) => `${block.tuned} ${block.reason}`);

const db = tuned('db', { priority: 10, include: 'base' });
const base = tuned('base');
const loser = tuned('loser', { priority: 20 });
const top = layers();

describe('the Tuneds that count', () => {
  const counted = (...all: NodeObjects['tuneds']) => settled(reported(all)).tuneds;

  it("are the winner, what it includes and the layers, and no loser, default or other pool's", () => {
    const includer = tuned('db', { priority: 10, include: 'base,default' });
    const others = [tuned('default', { priority: 40 }), tuned('far', { priority: 1, pool: 'far' })];
    expect(counted(includer, base, loser, top, ...others)).toEqual(['base', 'db', top.name]);
  });

  it('include any that an include may reach on the node', () => {
    const dynamic = tuned('db', { priority: 10, include: 'cpu-${f:exec:uname}' });
    expect(counted(dynamic, tuned('cpu-arm', { include: 'base' }), base, loser)).toEqual(['base', 'cpu-arm', 'db']);
    const stock = tuned('db', { priority: 10, include: 'network-latency' });
    expect(counted(stock, tuned('own', { profile: 'latency-performance' }), loser)).toEqual(['db', 'own']);
  });

  it('may be none, and the pod then needs no Profile and no boot ID', () => {
    const all = [tuned('default', { priority: 40 }), tuned('gpu', { priority: 1, match: [{ label: 'gpu' }] })];
    for (const objects of [reported(all), { node: node(), tuneds: all }])
      expect(settled(objects)).toEqual({ tuneds: [], blocking: [] });
  });
});

describe('with our agent', () => {
  it("waits for a FleetTuning's Tuned of every pool, and says so where the agent is too old to take it", () => {
    const plain = tuned(hostedName('db', 'ALL'), { priority: 10, pool: 'ALL', profile: 'db' });
    const whole = { ...plain, labels: { ...plain.labels, 'tunebridge.dev/fleettuning': 'f' } };
    const before = (report: object) => blocks({ ...reported([], { report }), tuneds: [whole] });
    expect(settled(reported([whole]))).toMatchObject({ tuneds: [whole.name], blocking: [] });
    expect(before({ features: ['tuneds'] })).toEqual([`${whole.name} OlderContent`]);
    expect(before({})).toEqual([`${whole.name} AgentTooOld`]);
  });

  it('clears a current node, even one that is not Ready or has idle keys', () => {
    const objects = { ...reported([db, base, top], { report: { idle: ['a.b'] } }), node: node('False') };
    expect(settled(objects)).toMatchObject({ bootId: 'boot', blocking: [] });
  });

  it.each([
    ['Deferred', { applied: 'False/Deferred', degraded: 'True/TunedDeferredUpdate' }],
    ['TunedError', { degraded: 'True/TunedError' }],
    ['Failed', { applied: 'False/Failed', degraded: 'True/TunedError' }],
    ['DryRun', { applied: 'False/DryRun', report: { dryRun: true } }],
    [
      'DryRun',
      { applied: 'False/DryRun', degraded: 'True/TunedError', report: { dryRun: true, onlyLayersFail: true } },
    ],
    ['OtherProfile', { selected: 'loser' }],
    ['OlderContent', { hash: null }],
  ])('blocks for %s', (reason, said) => {
    expect(blocks(reported([db, base, loser], said))).toEqual([`base ${reason}`, `db ${reason}`]);
  });

  it('blocks with no Profile, with one from an earlier boot, and with no Node', () => {
    expect(blocks({ node: node(), tuneds: [db] })).toEqual(['db NoProfile']);
    expect(blocks({ ...reported([db]), node: node('True', 'later') })).toEqual(['db EarlierBoot']);
    expect(settled({ tuneds: [] }).blocking).toMatchObject([{ reason: 'NoNode' }]);
  });

  it('blocks only for an unreported edit of a Tuned that counts and may block', () => {
    const after = (...all: NodeObjects['tuneds']) => blocks({ ...reported([db, base, loser]), tuneds: all });
    expect(after(db, base, tuned('loser', { priority: 20, value: 2 }), tuned('new'))).toEqual([]);
    expect(after(db, tuned('base', { value: 2 }))).toEqual(['base OlderContent']);
    expect(after(db, tuned('base', { value: 2, neverBlocks: true }))).toEqual([]);
    expect(after(db, base, top)).toEqual([`${top.name} OlderContent`]);
  });

  it("excuses a fault in a layer's key, and not a layer that awaits a reboot", () => {
    const report = { onlyLayersFail: true };
    expect(blocks(reported([db, base, top], { degraded: 'True/TunedError', report }))).toEqual([]);
    const deferred = { applied: 'False/Deferred', degraded: 'True/TunedDeferredUpdate', report };
    expect(blocks(reported([db, base, top], deferred))).toEqual([`${top.name} Deferred`]);
  });
});

describe('with the Node Tuning Operator', () => {
  it('believes a Profile only once it has settled, and gives no boot ID', () => {
    const objects = operated([db, base]);
    expect(assess(objects, options).blocking[0]?.reason).toBe('Settling');
    expect(settled(objects)).toMatchObject({ blocking: [] });
    expect(settled(objects).bootId).toBeUndefined();
    expect(blocks({ ...objects, tuneds: [db, tuned('base', { value: 2 })] })).toContain('base OlderContent');
  });

  it('counts the layers only where they are loaded, and excuses their faults where they stand alone', () => {
    const own = layers('default');
    const degraded = 'True/TunedError';
    expect(blocks(operated([db, own], { degraded }))).toEqual(['db TunedError']);
    expect(settled(operated([own], { degraded, selected: 'layers' }))).toMatchObject({
      tuneds: [own.name],
      blocking: [],
    });
  });

  it('counts a rule about pods when the Profile shows that it won', () => {
    const all = [tuned('pods', { priority: 1, match: [{ label: 'app', type: 'pod' }] }), db];
    expect(settled(operated(all, { selected: 'pods' })).tuneds).toEqual(['pods']);
    expect(settled(operated(all)).tuneds).toEqual(['db']);
  });
});

describe('a Node that names no pool', () => {
  const workers = tuned('workers', { priority: 10, pool: 'workers' });
  const on = (labels: StringMap, ...all: NodeObjects['tuneds']) =>
    blocks({ ...reported(all, { selected: all.includes(db) ? 'db' : '' }), node: { ...node()!, labels } });

  it('holds its pods where only other pools are tuned, whatever its agent says', () => {
    const unnamed: StringMap[] = [{}, { pool: '' }];
    for (const labels of unnamed) expect(on(labels, workers, top, tuned('default'))).toEqual(['undefined PoolUnknown']);
    expect(on({}, layers('workers'))).toEqual(['undefined PoolUnknown']);
  });

  it('is in the pool default if that is tuned, if no pool is, or if it is in the control plane', () => {
    expect([on({}), on({}, top), on({}, db, workers)]).toEqual([[], [], []]);
    expect(on({ 'node-role.kubernetes.io/control-plane': '' }, workers)).toEqual([]);
  });

  it('is not taken for that while its platform has yet to label it', () => {
    const objects = { ...reported([db]), node: { ...node()!, isUninitialized: true } } as const;
    expect(blocks(objects)).toEqual(['undefined PoolUnknown']);
  });

  it('holds no pod if no Tuned could', () => {
    expect(on({}, tuned('workers', { pool: 'workers', neverBlocks: true }))).toEqual([]);
  });
});

describe('a Tuned that loses', () => {
  const forPods = (value: string) => tuned('pods', { priority: 1, match: [{ type: 'pod', label: 'role', value }] });
  const skipped = { degraded: 'True/TunedError', report: { onlyRulesFail: ['pods'] } };

  it('blocks nothing by a rule about other pods', () => {
    const pods = forPods('web');
    expect(blocks({ node: node(), tuneds: [pods] })).toEqual([]);
    expect(blocks(reported([db, pods], skipped))).toEqual([]);
    expect(blocks(reported([db, pods], { degraded: 'True/TunedError' }))).toEqual(['db TunedError']);
    expect(blocks(reported([db, pods], { ...skipped, applied: 'False/Deferred' }))).toEqual(['db Deferred']);
  });

  it('is not one that wins once the pod is there', () => {
    const pods = forPods('db');
    expect(blocks({ node: node(), tuneds: [pods] })).toEqual(['pods NoProfile']);
    expect(blocks(reported([pods], { ...skipped, selected: '' }))).toEqual(['pods TunedError']);
    expect(blocks(operated([db, pods]))).toEqual(['pods OtherProfile']);
    expect(blocks(operated([db, pods], { selected: 'pods' }))).toEqual([]);
  });

  it('may be edited under the Node Tuning Operator, without even a wait for it to settle', () => {
    const { profile, ...rest } = operated([db, loser]);
    const withDeps = (deps: string, ...all: NodeObjects['tuneds']): NodeObjects => ({
      node: { ...rest.node!, deps },
      profile: { ...profile!, evidence: { by: 'operator', texts: contentOf([db, loser]).texts, deps } },
      tuneds: all,
    });
    const last = assess(withDeps('db:1,loser:1', db, loser), options).debounced;
    const edited = withDeps('db:1,loser:1', db, { ...tuned('loser', { priority: 20, value: 2 }), generation: 2 });
    expect(assess(edited, { ...options, nowMs: debounceMs, last }).blocking).toEqual([]);
    expect(blocks(withDeps('db:0,loser:1', db, loser))).toEqual(['db OlderContent']);
  });
});

it('blocks a pod whose label names no container', () => {
  expect(clearanceOf(pod('typo'), { tuneds: [], blocking: [] }).blocking).toMatchObject([{ reason: 'NoContainer' }]);
});
