import { describe, expect, it } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { contentHashOf, depsOf, stampOf } from '../../../src/api/content.js';
import { hostedPoolLabel } from '../../../src/api/names.js';
import { agentFeatures } from '../../../src/api/profile.js';
import { idsIn, type NodeGroup, nodeIdOf } from '../../../src/api/roll-call.js';
import { decide } from '../../../src/controller/machine-config/decide.js';
import { noNodes, summariseNodes } from '../../../src/controller/pools/node-summary.js';
import { Pools } from '../../../src/controller/pools/pools.js';
import { nodeGroupsOf } from '../../../src/controller/pools/roll-call.js';
import { sourceConfigMap } from '../../../src/fleet/layer-objects.js';
import { outlineOf } from '../../../src/nodes/content.js';
import { type NodeRecord, nodeSchema, type ProfileRecord, profileSchema } from '../../../src/nodes/records.js';
import { debounceMs, statusWithReason } from '../../../src/nodes/status.js';
import { ClusterView } from '../../../src/plan/cluster-view.js';
import type { PresentTuned } from '../../../src/plan/model.js';
import { plan } from '../../../src/plan/plan.js';
import { envelopeOf, readSource, type Source } from '../../../src/source/source.js';
import { type Layer, sourceContentOf } from '../../../src/tuned/layers/stack.js';
import type { Sysctls } from '../../../src/tuned/layers/sysctls.js';
import { agentTuneds, poolTuneds } from '../../../src/tuned/layers/tuned.js';
import { guarded, source } from '../plan/world.js';

function generated(pool: string, sysctls: Sysctls = { 'vm.a': '1', '-vm.b': '2' }, defaults?: Sysctls): Source {
  const draft = sourceConfigMap(
    { cluster: 'blue', generator: 'g' },
    pool,
    sourceContentOf(
      [
        { name: 'global', sysctls },
        { name: 'fleettuning/base', sysctls: {}, defaults },
      ],
      pool,
    ),
  );
  return readSource(envelopeOf({ ...draft, namespace: 'fleet' }));
}

function admins(data: string, priority = 20, base = ''): Source {
  const spec = {
    profile: [
      { name: 'own', data },
      { name: 'base', data: base },
    ],
    recommend: [{ profile: 'own', priority }],
  };
  const manifest = { apiVersion: 'tuned.openshift.io/v1', kind: 'Tuned', metadata: { name: 'own' }, spec };
  return source('own', 'workers', JSON.stringify(manifest));
}

function hosted(sources: readonly Source[]): (PresentTuned & { generation: number; spec: any })[] {
  return sources
    .flatMap(({ reading }) => (reading.state === 'read' ? reading.tuneds : []))
    .map((tuned) => {
      const identity = { namespace: 't', uid: tuned.name, resourceVersion: '1', generation: 1, terminating: false };
      return { ...tuned, ...identity, outline: outlineOf(tuned.spec) };
    });
}

interface Spoken {
  readonly name?: string;
  readonly pool?: string;
  readonly selected?: string;
  readonly isReady?: boolean;
  readonly by?: 'agent' | 'operator';
  readonly applied?: string;
  readonly degraded?: string;
  readonly report?: object;
}

/** A node that has reported on the Tuneds of these sources. */
function witness(sources: readonly Source[], spoken: Spoken = {}): { node: NodeRecord; profile: ProfileRecord } {
  const { name = 'n', pool = 'workers', selected = '', isReady = true, applied = 'True', degraded = 'False' } = spoken;
  const counted = agentTuneds(hosted(sources), pool);
  const own = poolTuneds(hosted(sources), pool);
  const tuneds = Object.fromEntries(counted.map((tuned) => [tuned.name, stampOf(tuned)]));
  const annotations = {
    'tunebridge.dev/content-hash': contentHashOf(counted),
    'tunebridge.dev/report': JSON.stringify({ version: 1, tuneds, ...spoken.report }),
  };
  const conditions = Object.entries({ Applied: applied, Degraded: degraded }).map(([type, text]) => {
    const [status, reason] = text.split('/');
    return { type, status, reason };
  });
  const isOurs = spoken.by !== 'operator';
  const profile = profileSchema.parse({
    metadata: isOurs
      ? { name, annotations, labels: { 'app.kubernetes.io/managed-by': 'tunebridge' } }
      : { name, annotations: { 'tuned.openshift.io/bootcmdline-deps': `4.21.0,${depsOf(own)}` } },
    spec: { config: { tunedProfile: selected }, profile: own.flatMap(({ spec }) => spec.profile) },
    status: { tunedProfile: selected, conditions },
  });
  const stamps = { deps: depsOf(own), contentHash: isOurs ? contentHashOf(counted) : undefined, cmdline: 'quiet' };
  return { profile, node: { name, isReady, labels: { pool, 'kubernetes.io/os': 'linux' }, ...stamps } };
}
type Witness = ReturnType<typeof witness>;

function viewOf(sources: readonly Source[], arrived: readonly Source[]): ClusterView {
  const view = new ClusterView('t');
  for (const one of sources) view.setSource(one.name, { source: one, misdirected: false });
  for (const tuned of hosted(arrived)) view.setPresent(undefined, tuned);
  return view;
}

function poolsOf(sources: readonly Source[], witnesses: readonly Witness[], arrived = sources): Pools {
  const nodes = witnesses.map(({ node }) => node);
  return new Pools(viewOf(sources, arrived), hosted(arrived), nodes, { prune: 'all', nodePoolLabel: 'pool' });
}

/** Once the operator's reports are old enough to be believed. */
function summaryOf(
  sources: readonly Source[],
  witnesses: readonly Witness[],
  arrived = sources,
  before = noNodes,
  stored?: readonly NodeGroup[],
  layers: readonly Layer[] = [],
) {
  const watch = {
    seesAll: true,
    lacksProfiles: false,
    isFilling: false,
    problem: undefined,
    profileOf: (name: string) => witnesses.find(({ node }) => node.name === name)?.profile,
  };
  const take = (last: typeof noNodes, nowMs: number) =>
    summariseNodes(poolsOf(sources, witnesses, arrived), watch, {
      callsRoll: true,
      last,
      stored,
      nowMs,
      now: new Date(nowMs),
      layers: () => layers,
    });
  return take(take({ ...before, debounces: noNodes.debounces }, 0), debounceMs);
}

const all = generated('ALL');
const own = generated('workers');
const edited = generated('workers', { 'vm.a': '5' });
const plain = admins('[sysctl]\nvm.c=3');
const typo = source('own', 'workers', 'oops: [');
const nto = { by: 'operator', selected: 'tunebridge-workers' } as const;
const deferred = { applied: 'False/Deferred', degraded: 'True/TunedDeferredUpdate' };

describe('in the roll call, a node', () => {
  it.for<[string, Source[], Spoken, string, string[]?, string?]>([
    ['with no tuning at all', [], {}, 'healthy'],
    ["with ALL's layers alone", [all], {}, 'healthy'],
    ['whose own profile the generated rule would outrank', [own, admins('', 45)], { selected: 'own' }, 'healthy'],
    ['that fails', [own], { degraded: 'True/TunedError' }, 'degraded'],
    ['that is down', [own], { isReady: false }, 'notReady'],
    ['that lacks an optional key', [own], { report: { idle: ['vm.b', 'made.up'] } }, 'healthy', ['vm.b']],
    ['that awaits a reboot', [own], { ...deferred, report: { idle: ['vm.a'] } }, 'healthy', ['vm.a'], 'reboot'],
    [
      'under a dry run',
      [own],
      { applied: 'False', report: { dryRun: true, idle: ['vm.a'] } },
      'healthy',
      ['vm.a'],
      '--dry-run',
    ],
    ['under NTO', [own], nto, 'healthy'],
    ['under NTO that defers', [own], { ...nto, ...deferred }, 'healthy', ['vm.a', 'vm.b'], 'reboot'],
    ['under NTO with only ALL', [all], { by: 'operator' }, 'healthy', ['vm.a', 'vm.b'], 'name their pool'],
    [
      "under NTO and an admin's profile",
      [own, plain],
      { ...nto, selected: 'own' },
      'healthy',
      ['vm.a', 'vm.b'],
      '-tunebridge-workers',
    ],
    [
      'under NTO that is down, and never had the keys',
      [own, plain],
      { ...nto, selected: 'own', isReady: false },
      'notReady',
      ['vm.a', 'vm.b'],
      'include=',
    ],
    [
      'under NTO and a profile that includes the layers',
      [own, admins('[main]\ninclude=-tunebridge-workers\n[sysctl]\nvm.b=9')],
      { ...nto, selected: 'own' },
      'healthy',
      ['vm.b'],
      'sets it too',
    ],
  ])('%s', ([, sources, spoken, health, idle, warning]) => {
    const { groups, problems } = summaryOf(sources, [witness(sources, spoken)]);
    expect(groups).toMatchObject([{ pool: 'workers', health, idle, ids: nodeIdOf('n') }]);
    const warnings = problems.filter(({ reason }) => reason === 'LayerNotInEffect').map(({ message }) => message);
    expect(warnings).toEqual(warning === undefined ? [] : [expect.stringContaining(warning)]);
  });

  it.for<[string, Source[], Source[], Source[]]>([
    ['an edit has not arrived', [edited], [own], [own]],
    ['it has not reported on an edit', [edited], [edited], [own]],
    ['removed layers are still there', [], [own], [own]],
    ["it still has ALL's in place of its pool's", [all, own], [all], [all]],
    ["it has not reported on ALL's", [all], [all], []],
  ])('is behind, even if degraded, while %s', ([, sources, arrived, seen]) => {
    const nodes = [witness(seen), witness(seen, { name: 'm', degraded: 'True/TunedError' })];
    expect(summaryOf(sources, nodes, arrived).groups).toMatchObject([
      { health: 'behind', example: expect.stringMatching(/^m: /) },
    ]);
  });

  it.for([typo, admins('[sysctl]\nvm.c=4')])("is not behind for an admin's source that has not arrived", (one) => {
    const summary = summaryOf([own, one], [witness([own, plain], { selected: 'own' })], [own, plain]);
    expect(summary.groups).toMatchObject([{ health: 'healthy' }]);
    expect(summary.pools.get('workers')?.nodes.behind).toBe(1);
  });
});

describe.for(['agent', 'operator'] as const)('the roll call of a node of the %s', (by) => {
  const fine = { by, selected: 'own' };
  const failing = { ...fine, degraded: 'True/TunedError' };
  const slip = admins('[sysctl]\nvm.cc=3');
  const start = () => summaryOf([own, plain], [witness([own, plain], fine)]);

  it.for<[string, Source[], string[] | undefined]>([
    ['another Tuned', [own, slip], ['tuneds']],
    ['a layer', [edited, plain], ['global']],
    ['both', [edited, slip], ['global', 'tuneds']],
    ['nothing', [own, plain], undefined],
  ])(
    'says that %s had changed when it turned Degraded, also after further changes or a restart',
    ([, sources, changed]) => {
      const late = summaryOf(sources, [witness([own, plain], fine)], sources, start());
      expect(late.groups).toMatchObject([{ changed }]);
      const turned = summaryOf(sources, [witness(sources, failing)], sources, late);
      expect(turned.groups).toMatchObject([{ health: 'degraded', changed }]);
      expect(summaryOf([plain], [witness([plain], failing)], [plain], turned).groups).toMatchObject([{ changed }]);
      expect(summaryOf(sources, [witness(sources, failing)], sources, noNodes, turned.groups).groups).toEqual(
        turned.groups,
      );
      expect(summaryOf(sources, [witness(sources, fine)], sources, turned).groups).toMatchObject([
        { health: 'healthy', changed: undefined },
      ]);
    },
  );
});

it.for<[object, object, true | undefined]>([
  [{}, { unschedulable: true }, true],
  [{}, { taints: [{ key: 'ToBeDeletedByClusterAutoscaler' }] }, true],
  [{}, { taints: [{ key: 'karpenter.sh/disrupted' }] }, true],
  [{ deletionTimestamp: '2026-01-05T09:00:00Z' }, {}, true],
  [{}, { unschedulable: false, taints: [{ key: 'node.kubernetes.io/unreachable' }] }, undefined],
])('a node with %j and %j is leaving: %s', ([metadata, spec, leaving]) => {
  const { isLeaving } = nodeSchema.parse({ metadata: { name: 'n', ...metadata }, spec });
  const { node, profile } = witness([own]);
  const groupsOf = (isReady: boolean) => summaryOf([own], [{ node: { ...node, isReady, isLeaving }, profile }]).groups;
  expect([groupsOf(false), groupsOf(true)]).toMatchObject([[{ leaving }], [{ leaving: undefined }]]);
});

const saidOf = ({ problems }: ReturnType<typeof summaryOf>) =>
  problems.map(({ reason, message, detail }) => `${reason}: ${message} (${detail})`);

describe('overrides', () => {
  const layers = generated('workers', { 'vm.swappiness': '10', 'vm.dirty_ratio': '15' });
  const text = '[sysctl]\nvm.swappiness=1\nvm.dirty_bytes=8192';

  it("are worked out for an earlier agent, and counted together with a later one's", () => {
    const sources = [layers, admins(text)];
    const earlier = witness(sources, { selected: 'own' });
    const overrides = summaryOf(sources, [earlier]).pools.get('workers')?.overrides;
    const later = witness(sources, { name: 'm', selected: 'own', report: { features: agentFeatures, overrides } });
    expect(summaryOf(sources, [earlier, later]).pools.get('workers')?.overrides[0]?.firstNode).toBe('m');
    expect(saidOf(summaryOf(sources, [earlier, later]))).toEqual([
      expect.stringMatching(
        /^KeyOverridden: .*spec.defaults.*ratio=15 cancels vm.dirty_bytes=8192 of the profile "own".*line 3, on 2 nodes/,
      ),
      expect.stringMatching(/^KeyOverridden: .*=10 overrides vm.swappiness=1 of the profile "own".*line 2, on 2 nodes/),
    ]);
  });

  it('include the floor with which an earlier agent lowers a value', () => {
    const sources = [generated('workers', { 'vm.a': '>5' }), admins('[sysctl]\nvm.a=9')];
    const said = (report: object) => saidOf(summaryOf(sources, [witness(sources, { selected: 'own', report })]));
    expect([said({}), said({ features: agentFeatures })]).toEqual([
      [expect.stringContaining('>5 overrides vm.a=9')],
      [],
    ]);
  });

  it("include a weaker layer's key, and nothing that a node makes up", () => {
    const stack: Layer[] = [
      { name: 'fleettuning/base', sysctls: { 'vm.a': '9' }, defaults: { 'vm.b': '9' } },
      { name: 'global', sysctls: { 'vm.a': '1', '-vm.b': '2' } },
    ];
    const report = { features: agentFeatures, overrides: [{ key: 'x', by: { key: 'y', layer: 'global' } }] };
    expect(
      summaryOf([own], [witness([own], { report })], [own], noNodes, [], stack).pools.get('workers')?.overrides,
    ).toMatchObject([{ key: 'vm.a', value: '9', layer: 'fleettuning/base', by: { layer: 'global' }, nodes: 1 }]);
  });

  it.for<[string, Sysctls, Sysctls, string, string[]]>([
    ['a default yields', {}, { 'vm.a': '5' }, '-tunebridge-workers,base', []],
    ['a default comes too late', {}, { 'vm.a': '5' }, 'base,-tunebridge-workers', ['LayerNotInEffect.*replaces "9"']],
    ['a floor lowers', { 'vm.a': '>5' }, {}, 'base,-tunebridge-workers', ['LayerNotInEffect.*replaces "9"']],
    [
      'a floor raises',
      { 'vm.a': '>50' },
      {},
      'base,-tunebridge-workers',
      ['KeyOverridden.*vm.a=9 of the profile "base"'],
    ],
    ['a key is cancelled', { 'vm.dirty_ratio': '5' }, {}, '-tunebridge-workers,base', ['LayerNotInEffect.*cancels it']],
  ])('under NTO, where %s', ([, sysctls, defaults, include, expected]) => {
    const sources = [
      generated('workers', sysctls, defaults),
      admins(`[main]\ninclude=${include}`, 20, '[sysctl]\nvm.a=9\nvm.dirty_bytes=8192'),
    ];
    const summary = summaryOf(sources, [witness(sources, { ...nto, selected: 'own' })]);
    expect(saidOf(summary)).toEqual(expected.map((one) => expect.stringMatching(one)));
  });
});

it.for<[object, string[]]>([
  [{ features: agentFeatures, idle: ['vm.a'] }, []],
  [{}, ['LayerNotInEffect.*upgrade the agent']],
])('a default is idle on a node that reports %j, with the warnings %j', ([report, expected]) => {
  const sources = [generated('workers', {}, { 'vm.a': '1' })];
  const summary = summaryOf(sources, [witness(sources, { report })]);
  expect(summary.groups).toMatchObject([{ health: 'healthy', idle: ['vm.a'] }]);
  expect(saidOf(summary)).toEqual(expected.map((one) => expect.stringMatching(one)));
});

it('under NTO an optional key that a profile overrides has no excuse, where a default that yields has', () => {
  const sources = [
    generated('workers', { '-vm.a': '1' }, { 'vm.b': '1' }),
    admins('[main]\ninclude=-tunebridge-workers\n[sysctl]\nvm.a=9\nvm.b=9'),
  ];
  const [group] = summaryOf(sources, [witness(sources, { ...nto, selected: 'own' })]).groups ?? [];
  expect([group?.idle?.toSorted(), group?.unexcused]).toEqual([['vm.a', 'vm.b'], ['vm.a']]);
});

it.for<[string, Spoken, object, number, string]>([
  ['is left out', { report: { features: agentFeatures } }, { paused: 1, behind: 0 }, 0, 'NodesPaused.*n: .*undo'],
  ['counts under an earlier agent', {}, { paused: undefined, behind: 1 }, 1, 'PauseIgnored.*too old'],
  ['counts under NTO', nto, { paused: undefined, behind: 1 }, 1, 'PauseIgnored.*Operator'],
])('a paused node %s', ([, spoken, nodes, groups, problem]) => {
  const { node, profile } = witness([own], spoken);
  const summary = summaryOf([edited], [{ node: { ...node, resume: 'undo' }, profile }]);
  expect([summary.pools.get('workers')?.nodes, summary.groups?.length]).toMatchObject([nodes, groups]);
  expect(saidOf(summary)).toEqual([expect.stringMatching(problem)]);
});

describe('the roll call', () => {
  const answers = (count: number, pools: number) =>
    Array.from({ length: count }, (_, n) => ({
      name: `n${n}`,
      pool: `p${n % pools}`,
      status: statusWithReason('NoProfile'),
      idle: [],
    }));

  it('is the same in any order', () => {
    expect(nodeGroupsOf(answers(20, 3).toReversed())).toEqual(nodeGroupsOf(answers(20, 3)));
  });

  it('holds 5,000 nodes in 200 groups, and is left out past either', () => {
    expect(nodeGroupsOf(answers(5000, 200))?.flatMap(({ ids }) => idsIn(ids))).toHaveLength(5000);
    expect(nodeGroupsOf(answers(5001, 1))).toBeUndefined();
    expect(nodeGroupsOf(answers(201, 201))).toBeUndefined();
  });
});

it('counts under ALL the nodes of pools with no source, and misses no nodes for layers', () => {
  const sources = [all, plain, generated('gpu')];
  const worker = witness(sources, { selected: 'own' });
  const others = ['x', 'y'].map((pool) => witness(sources, { name: pool, pool, report: { idle: ['vm.b'] } }));
  const { pools } = summaryOf(sources, [worker, ...others]);
  expect(pools.get('ALL')).toMatchObject({ nodes: { current: 2 }, idle: new Map([['vm.b', 2]]) });
  expect(pools.get('workers')?.nodes.current).toBe(1);
  expect(summaryOf(sources, [worker]).problems).toEqual([]);
});

describe('a MachineConfig', () => {
  const late = admins('[bootloader]\ncmdline=quiet', 45);
  const decisionOf = (sources: Source[], arrived: Source[], node: Witness) => {
    const pools = poolsOf(sources, [node], arrived);
    return decide({
      delivery: pools.deliveryOf('workers'),
      tuneds: pools.declaredIn('workers'),
      content: pools.contentOf('workers'),
      isDoubtful: false,
      nodes: [node],
      present: { kernelArguments: [], isPlain: true },
    });
  };

  it.for<[string, Source[], Source[]]>([
    ['have not arrived', [edited], [own]],
    ['have not been applied', [edited], [edited]],
    ['are being removed', [], [own]],
  ])('is not held by layers that %s', ([, sources, arrived]) => {
    const decision = decisionOf([late, ...sources], [late, ...arrived], witness([late, own], { selected: 'own' }));
    expect(decision).toEqual({ verb: 'update', kernelArguments: ['quiet'], waits: false });
  });

  it("is held by a node that has not seen an admin's edit", () => {
    const node = witness([plain, own], { selected: 'own' });
    expect(decisionOf([late, own], [late, own], node)).toMatchObject({ cause: 'behind' });
  });

  it('is not changed where the generated rule wins under NTO', () => {
    expect(decisionOf([late, own], [late, own], witness([late, own], nto))).toMatchObject({ cause: 'match' });
  });

  it('is not kept alive by layers, and is never for ALL', () => {
    expect(decisionOf([own], [own], witness([own]))).toMatchObject({ verb: 'delete' });
    expect(poolsOf([source('a', 'ALL', tunedText())], []).isAuthored('ALL')).toBe(false);
  });
});

describe('removed layers', () => {
  it("are deleted in spite of a typo in an admin's source", () => {
    const { changes } = guarded(viewOf([typo], [own, plain]).planAll());
    expect(changes).toMatchObject([{ verb: 'delete', name: hosted([own])[0]?.name }]);
  });

  it('are reported where nothing may be pruned', () => {
    expect(guarded(viewOf([], [own]).planAll(), 'none')).toMatchObject({
      changes: [],
      problems: [{ reason: 'LayersUndelivered' }],
    });
  });
});

describe('whole Tuneds', () => {
  function whole(pool: string, db = '[main]', web = '[main]'): Source {
    const profile = Object.entries({ db, web, base: '[vm]' }).map(([name, data]) => ({ name, data }));
    const recommend = [
      { profile: 'web', priority: 5, match: [{ label: 'web' }] },
      { profile: 'db', priority: 10 },
    ];
    const content = { keys: [], tuneds: [{ layer: 'fleettuning/f', tuned: { name: 'own', profile, recommend } }] };
    const draft = sourceConfigMap({ cluster: 'blue', generator: 'g' }, pool, content);
    return readSource(envelopeOf({ ...draft, namespace: 'fleet' }));
  }
  const onDb = { selected: 'db', report: { features: ['tuneds'] } };
  const groupOf = (sources: Source[], one = witness(sources, onDb)) => summaryOf(sources, [one]).groups?.[0];

  it('give a node another fingerprint only where its own profile changes', () => {
    const [first, otherProfile, ownProfile] = [whole('ALL'), whole('ALL', '[main]', '[vm]'), whole('ALL', '[vm]')].map(
      (one) => groupOf([one])?.runs?.['fleettuning/f'],
    );
    expect([first, otherProfile]).toEqual([expect.any(String), first]);
    expect(ownProfile).not.toBe(first);
  });

  it("of ALL stand in for an admin's of their name, which is told, and give the pool its arguments", () => {
    const sources = [whole('ALL', '[bootloader]\ncmdline=nosmt'), plain];
    const one = witness(sources, onDb);
    const pools = poolsOf(sources, [one]);
    expect(groupOf(sources)?.health).toBe('healthy');
    expect(pools.beatenByAll()).toMatchObject([{ reason: 'DuplicateTuned', severity: 'warning' }]);
    expect(pools.contentOf('workers').rules?.map(({ profile }) => profile)).toEqual(['web', 'db']);
    expect([poolsOf(sources.slice(0, 1), [one]).withProfiles(), pools.deliveryOf('workers')]).toEqual([
      ['workers'],
      'delivered',
    ]);
    expect(poolsOf(sources, [one], [whole('ALL'), plain]).deliveryOf('workers')).toBe('pending');
  });

  it('of ALL leave a node behind whose agent does not take them', () => {
    const summary = summaryOf([whole('ALL')], [witness([])]);
    expect(summary.groups).toMatchObject([{ health: 'healthy', idle: ['tuned:own'], runs: undefined }]);
    expect(summary.pools.get('ALL')?.nodes).toMatchObject({ behind: 1, reasons: [{ reason: 'AgentTooOld' }] });
  });

  it.for([
    ['operator', 'quiet nosmt', true],
    ['operator', '', true],
    ['agent', '', true],
    ['agent', 'quiet nosmt', false],
  ] as const)('have a node of the %s that now asks for "%s" await its next boot: %s', ([by, cmdline, awaits]) => {
    const sources = [whole('workers')];
    const { node, profile } = witness(sources, { ...onDb, by });
    const next = (before: typeof noNodes, change: Partial<NodeRecord>, stored?: readonly NodeGroup[]) =>
      summaryOf(sources, [{ profile, node: { ...node, bootId: 'one', ...change } }], sources, before, stored);
    const asking = next(next(noNodes, {}), { cmdline });
    expect(asking.groups?.[0]?.awaits !== undefined).toBe(awaits);
    const restarted = next(noNodes, { cmdline }, asking.groups);
    expect(restarted.groups).toEqual(asking.groups);
    const down = next(restarted, { cmdline, isReady: false });
    expect(down.groups?.[0]?.quietSince !== undefined).toBe(awaits);
    expect(next(down, { cmdline, bootId: 'two' }).groups?.[0]?.awaits).toBeUndefined();
    // Our agent has vouched for an added argument, so to go back is to remove that.
    expect(next(asking, {}).groups?.[0]?.awaits === undefined).toBe(awaits);
  });

  it.for([
    [false, 'tunebridge-layers', 1],
    [true, 'own', 0],
  ] as const)("meet an admin's of their name; with the operator writing (%s), %s wins", ([isNto, winner, relabels]) => {
    const ours = whole('workers');
    const input = { misdirected: [], targetNamespace: 't', isNto };
    expect(plan({ ...input, sources: [plain, ours], present: [] }).changes).toMatchObject([
      { source: { name: expect.stringContaining(winner) } },
    ]);
    const present = hosted([ours]).map((one) => ({ ...one, labels: { [hostedPoolLabel]: 'workers' } }));
    expect(plan({ ...input, sources: [ours], present }).changes).toHaveLength(relabels);
  });
});
