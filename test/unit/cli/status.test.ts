import { describe, expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import type { PoolNodes, PoolStatus } from '../../../src/api/status.js';
import type { Observed, ShownStatus } from '../../../src/cli/status/observer.js';
import { statusReportOf } from '../../../src/cli/status/status.js';
import { fleetView } from '../../../src/cli/status/view.js';
import { overrideProblems } from '../../../src/controller/pools/overrides.js';
import type { GeneratedObject, ScopeObject } from '../../../src/fleet/layer-objects.js';
import type { SourceObject } from '../../../src/fleet/sources.js';
import { problemsOf } from '../../../src/nodes/counts.js';
import { describeOrphan } from '../../../src/rollout/orphans.js';
import { planOf } from '../../../src/rollout/plan.js';
import { layerOfScope, readScope, type Scope, scopeConfigMap, scopeNameFor } from '../../../src/scopes/scope.js';
import { flatten } from '../../../src/tuned/layers/stack.js';

const now = new Date('2026-01-05T10:00:00Z');
const version = { namespace: 'cp', uid: '', resourceVersion: '1' };
const configMap = { ...version, name: 'made', labels: {}, annotations: {}, data: {} };
const nodes = (some: Partial<PoolNodes>): PoolNodes => ({
  current: 0,
  behind: 0,
  degraded: 0,
  awaitingReboot: 0,
  silent: 0,
  reasons: [],
  ...some,
});
const pool = (some?: Partial<PoolNodes>): PoolStatus => ({
  name: 'db',
  state: 'Synced',
  sources: [],
  tuneds: 1,
  nodes: some && nodes(some),
});

function cluster(some: Partial<ShownStatus> = {}): ShownStatus {
  return {
    version: 1,
    namespace: 'cp',
    name: 'blue',
    state: 'Synced',
    since: '2026-01-05T09:00:00Z',
    mode: 'write',
    registration: { kind: 'Secret', uid: '' },
    target: { namespace: 'tuning' },
    controller: { name: 'shard', leaseNamespace: 'home', liveness: 'alive' },
    pools: [],
    problems: [],
    ...some,
  };
}

function source(some: Partial<SourceObject['envelope']> = {}): SourceObject {
  const envelope = { namespace: 'cp', name: 'db', pool: 'db', text: tunedText({ value: 1024 }), findings: [], ...some };
  return { ...version, name: envelope.name, envelope };
}

function scope(one: Scope, name = scopeNameFor(one.pool, one.cluster)): ScopeObject {
  const { labels, data } = scopeConfigMap(one);
  return { ...configMap, name, labels, data, reading: readScope(data) };
}

function withHotfix(value: string): Partial<Observed> {
  const hotfix = { sysctls: { 'net.core.somaxconn': value } };
  const keys = flatten([layerOfScope(hotfix)], 'ALL');
  return {
    scopes: [scope(hotfix)],
    sources: [source()],
    generated: [{ ...configMap, kind: 'source', cluster: 'blue', pool: 'ALL', content: { keys, tuneds: [] } }],
  };
}

const holding = { uid: '', stable: { sysctls: { 'vm.swappiness': '1' } } };
const ledger: GeneratedObject = {
  ...configMap,
  kind: 'ledger',
  cluster: 'blue',
  ledger: { version: 1, cluster: 'blue', holdings: { base: holding }, problems: [] },
};

/** `types` are the conditions that are true. */
function tuning(reason: string, types: string[], status: object = {}, more: object = {}): Partial<Observed> {
  const spec = fleetTuningSpecSchema.parse({ ...holding.stable, ...more });
  const plan = planOf(spec);
  if (typeof plan === 'string') throw new Error(plan);
  const conditions = [...new Set(['Ready', ...types])].map((type) => ({
    type,
    status: types.includes(type) ? 'True' : 'False',
    reason,
    message: 'so it is',
  }));
  const progress = { attempt: plan.attempt, revision: '', phase: 'Complete', wave: 1, outcome: 'so it is' };
  const whole = { observedGeneration: 1, conditions, progress, lastGood: plan.revision, ...status };
  const one: any = {
    ...version,
    name: 'base',
    generation: 1,
    paused: false,
    spec,
    status: whole,
    rawStatus: {},
    metadata: {},
  };
  return { fleetTunings: [one], generated: [ledger] };
}

function look(some: Partial<Observed>, flags: object = {}) {
  const lists = {
    sources: [],
    scopes: [],
    generated: [],
    saved: [],
    histories: [],
    fleetTunings: [],
    registrations: [],
    leases: [],
    unchecked: [],
  };
  const report = statusReportOf(
    { now, statuses: [cluster()], labelsOfNamespace: () => ({}), seesSecrets: true, ...lists, ...some },
    flags,
  );
  return { report, all: [...report.problems, ...report.findings] };
}

const shardLease: any = {
  ...version,
  namespace: 'home',
  name: 'shard',
  annotations: { 'tunebridge.dev/generator': 'all' },
  spec: { holderIdentity: 'a', renewTime: now.toISOString(), leaseDurationSeconds: 15 },
};
const paused = pool({
  paused: 1,
  pausedNodes: [{ name: 'a', resume: 'kubectl annotate node a tunebridge.dev/paused-' }],
});

describe('status', () => {
  it.for<[string, Partial<Observed>, boolean, string]>([
    ['RolledBack', tuning('RolledBack', ['Stalled']), true, 'rollout undo base'],
    ['InvalidSpec', tuning('InvalidSpec', ['Stalled']), true, 'rollout status base'],
    ['Paused', tuning('Paused', []), true, 'rollout resume base'],
    ['Unobserved', tuning('RolledOut', ['Ready'], { observedGeneration: 0 }), true, 'kubectl get pods -A'],
    ['Conflicted', tuning('RolledOut', ['Ready', 'Conflicted']), true, 'rollout status base'],
    ['Soaking', tuning('Soaking', ['Reconciling']), false, 'rollout status base'],
    [
      'ClustersLeftBehind',
      tuning('RolledOut', ['Ready', 'Stalled'], { lastGood: { ...holding.stable, harmed: ['cp/blue'] } }),
      true,
      'rollout resume base',
    ],
    ['ClustersLeftBehind', { ...tuning('RolledOut', ['Ready']), generated: [] }, true, 'rollout status base'],
    [
      'OrphanedTuning',
      { generated: [ledger], statuses: [cluster({ problems: [describeOrphan('base', holding)].flat() })] },
      true,
      `"metadata":{"name":"base"},"spec":{}}' | kubectl create -f -`,
    ],
    [
      'NodesPaused',
      { statuses: [cluster({ pools: [paused], problems: problemsOf('db', paused.nodes!) })] },
      true,
      'annotate node a',
    ],
    ['SyncStalled', { statuses: [cluster({ state: 'Syncing' })] }, true, 'status --cluster cp/blue'],
    ['HotfixOnTop', withHotfix('1024'), false, 'sysctls unset -n cp net.core.somaxconn'],
    ['HotfixOnTop', withHotfix('2048'), true, 'sysctls unset -n cp net.core.somaxconn'],
    ['ScopesNotGenerated', { scopes: [scope({ sysctls: { 'vm.swappiness': '1' } })] }, true, '-n home logs'],
    ['GeneratorDown', { ...tuning('RolledOut', ['Ready']), leases: [shardLease] }, true, '-n home logs'],
    ['UnknownCluster', { sources: [source({ cluster: 'gone' })] }, true, '-n cp delete configmap db'],
    ['NoCluster', { sources: [source({ namespace: 'constructor' })] }, true, '-n constructor delete configmap db'],
    [
      'PoolWithoutNodes',
      { sources: [source()], statuses: [cluster({ pools: [pool({})] })] },
      false,
      'delete configmap db',
    ],
    ['NoCluster', { sources: [source({ namespace: 'dark' })], seesSecrets: false }, true, '-n dark get configmap db'],
    ['AwaitingApproval', tuning('AwaitingApproval', ['Reconciling']), false, 'rollout approve base --stage'],
    ['OutsideWindow', tuning('OutsideWindow', ['Reconciling']), false, 'rollout status base'],
    ['Checking', tuning('Checking', ['Reconciling']), false, 'rollout status base'],
    ['CheckFiring', tuning('CheckFiring', ['Reconciling']), true, 'rollout status base'],
    ['CheckUnanswered', tuning('CheckUnanswered', ['Reconciling']), true, 'rollout status base'],
    ['LeftOver', { generated: [{ ...ledger, cluster: 'gone' }] }, false, '-n cp delete configmap made'],
  ])('finds %s, with the command to run', ([reason, observed, isFault, command]) => {
    const { all } = look(observed);
    expect(all).toMatchObject([{ reason, isFault }]);
    expect(all[0]?.next.join('\n')).toContain(command);
  });

  it.for<[string, Partial<Observed>]>([
    ['a FleetTuning that is in force', tuning('RolledOut', ['Ready'])],
    ['a hotfix that lies over nothing', { ...withHotfix('1'), sources: [] }],
    [
      'a pool whose nodes cannot be seen',
      { sources: [source()], statuses: [cluster({ pools: [pool({})] }), cluster({ name: 'red', pools: [pool()] })] },
    ],
    [
      'the source of a control plane that no controller serves',
      {
        sources: [source({ namespace: 'hcp' })],
        registrations: [{ ...version, namespace: 'hcp', name: 'a', kind: 'HostedControlPlane', labels: {} }],
      },
    ],
  ])('has nothing to say of %s', ([, observed]) => {
    expect(look(observed).all).toEqual([]);
  });

  it('suggests a look at the Secrets before the delete of tuning whose namespace has no cluster', () => {
    const [finding] = look({ sources: [source({ namespace: 'new' })] }).all;
    expect(finding?.message).toContain('tunebridge.dev/kubeconfig=true');
    expect(finding?.next).toEqual([expect.stringContaining('get secrets'), expect.stringContaining('delete')]);
  });

  describe.for(['HostedControlPlane', 'Cluster'])('of a %s that has no status, and no source or scope', (kind) => {
    const everywhere = { fleetTunings: tuning('RolledOut', ['Ready']).fleetTunings };
    const selector = { namespaceSelector: { matchLabels: { env: 'prod' } } };
    const served = (namespace: string) => [cluster({ namespace, name: 'green', registration: { kind, uid: '' } })];
    it.for<[string, Partial<Observed>, string[]]>([
      ['a controller has given it a ledger', { generated: [ledger], statuses: [] }, ['error']],
      ['it is selected, and its neighbour is served', { ...everywhere, statuses: served('cp') }, ['error']],
      ['it is selected, and its namespace may be left out', everywhere, ['note']],
      ['its kind is not discovered', { ...everywhere, statuses: [cluster({ name: 'green' })] }, []],
      ['it is not selected', { fleetTunings: tuning('RolledOut', ['Ready'], {}, selector).fleetTunings }, []],
    ])('when %s', ([, some, severities]) => {
      const registrations = [{ ...version, name: 'blue', kind, labels: {} }];
      const { all } = look({ registrations, statuses: served('other'), ...some });
      expect(all.filter(({ reason }) => reason === 'NotServed')).toMatchObject(
        severities.map((severity) => ({ subjects: ['cp/blue'], severity, isFault: severity === 'error' })),
      );
    });
  });

  it('searches for the names that were meant only so often, and only for what was asked', () => {
    const sources = Array.from({ length: 150 }, (_, at) => source({ namespace: `clusters-${at}`, cluster: 'blue' }));
    const some = { sources, statuses: [cluster({ namespace: 'clusters-x' })] };
    const guesses = (flags?: object) => look(some, flags).all.filter(({ message }) => message.includes('did you mean'));
    expect(guesses()).toHaveLength(100);
    expect(guesses({ cluster: 'clusters-149/blue' })).toHaveLength(1);
  });

  it("suggests for a cluster's name only one of its own namespace", () => {
    const statuses = [cluster(), cluster({ namespace: 'other', name: 'glue' })];
    const { all } = look({
      statuses,
      sources: statuses.map(({ namespace }) => source({ namespace, cluster: 'clue' })),
    });
    expect(all.map(({ message }) => message.split('did you mean ')[1])).toEqual(['"blue"?', '"glue"?']);
  });

  it('offers no delete for what the controller deletes by itself', () => {
    const generated = [{ ...ledger, cluster: 'gone', annotations: { 'tunebridge.dev/generator': 'tunebridge' } }];
    expect(look({ generated }).all).toMatchObject([{ reason: 'LeftOver', next: [] }]);
  });

  it('tells of each warning apart, of an override once, and marks what makes it exit 1', () => {
    const key = 'net.core.somaxconn';
    const beatenBy = (layer: string) => {
      const overrides = [
        { key, value: '1024', profile: 'db', by: { key, value: '2048', layer }, nodes: 2, firstNode: 'a' },
      ];
      return [cluster({ pools: [{ ...pool(), overrides }], problems: overrideProblems('db', overrides) })];
    };
    const conditions = [
      {
        type: 'Ready',
        status: 'True',
        reason: 'RolledOut',
        message: 'it passed; 1 unproven; warning: one; warning: two',
      },
      { type: 'Overriding', status: 'True', message: 'two' },
    ];
    const { all } = look({ ...tuning('RolledOut', [], { conditions }), statuses: beatenBy('fleettuning/base') });
    expect(all).toMatchObject([
      { causes: [{ count: 2 }], next: [`tunebridge explain -n cp --cluster blue --node a ${key}`] },
      { message: 'one' },
    ]);
    const { report } = look({ ...withHotfix('2048'), statuses: beatenBy('global') });
    expect(fleetView(report, now, (_, plain) => plain).match(/^. warning/gm)).toEqual(['! warning']);
  });

  it('leaves out a FleetTuning only if it is known not to select the clusters asked for', () => {
    const stalled = {
      ...tuning('RolledBack', ['Stalled'], {}, { clusterSelector: { matchLabels: { env: 'prod' } } }),
      generated: [],
    };
    const registrations = [{ ...version, name: 'blue', kind: 'Secret', labels: { env: 'test' } }];
    expect(look({ ...stalled, registrations }, { namespace: 'cp' }).all).toEqual([]);
    expect(look({ ...stalled, registrations }).all).toHaveLength(1);
    expect(look(stalled, { cluster: 'blue', context: 'a b' }).all[0]?.next[0]).toMatch(/base --context 'a b'$/);
  });

  it('tells once, whole and with a count, of a failure that thousands of clusters share', () => {
    const message = `vm.x: ${'it cannot be set '.repeat(150)}at all`;
    const failing = pool({
      degraded: 2,
      reasons: [
        { state: 'degraded', reason: 'TunedError', message, count: 2, names: ['a', 'b'] },
        { state: 'degraded', reason: 'TunedError', message: 'vm.y fails', count: 1, names: ['b'] },
        { state: 'degraded', reason: 'TunedWarning', message: 'a section is skipped', count: 2, names: ['a', 'b'] },
      ],
    });
    const problems = problemsOf('db', failing.nodes!);
    const statuses = Array.from({ length: 3000 }, (_, at) =>
      cluster({ namespace: `cp-${at}`, state: 'Degraded', pools: [failing], problems }),
    );
    const text = fleetView(look({ statuses }).report, now, (_, plain) => plain);
    expect(text.match(/error:/g)).toHaveLength(1);
    expect(text).toContain('and 2997 more\n');
    expect(text).toContain(
      `\n    6000 nodes (a, b, …): ${message}\n    3000 nodes (b, …): vm.y fails\n    next: tunebridge explain -n cp-0 --cluster blue --node a\n`,
    );
  });
});
