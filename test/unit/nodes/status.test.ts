import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../src/api/content.js';
import type { TunedSpec } from '../../../src/api/tuned.js';
import { contentOf, outlineOf } from '../../../src/nodes/content.js';
import { countNodes, problemsOf } from '../../../src/nodes/counts.js';
import { newProfileReader, nodeSchema, profileSchema, rawProfileSchema } from '../../../src/nodes/records.js';
import { type Debounce, debounce, debounceMs, nodeStatusOf } from '../../../src/nodes/status.js';

const DEPS = 'tuned.openshift.io/bootcmdline-deps';
const spec = {
  profile: [{ name: 'p', data: '[sysctl]\na=1' }],
  recommend: [
    { profile: 'gpu', priority: 10, match: [{ label: 'gpu' }] },
    { profile: 'by-pod', priority: 15, match: [{ label: 'db', type: 'pod' }] },
    { profile: 'p', priority: 20 },
  ],
};
const contentFrom = (one: TunedSpec) =>
  contentOf([{ name: 't', generation: 2, annotations: {}, digest: digestOf(one), outline: outlineOf(one) }]);
const content = contentFrom(spec);

function node({ ready = 'True', bootID = 'b1', labels = {}, deps = '4.20.0,t:2' } = {}) {
  const status = { conditions: [{ type: 'Ready', status: ready }], nodeInfo: { bootID } };
  return nodeSchema.parse({ metadata: { name: 'n', labels, annotations: { [DEPS]: deps } }, status });
}

function statusOf(applied: string, degraded: string, tunedProfile: string, message?: string) {
  const conditions = Object.entries({ Applied: applied, Degraded: degraded }).map(([type, text]) => {
    const [status, reason] = text.split('/');
    return { type, status, reason, message };
  });
  return { tunedProfile, conditions };
}

function ours({ applied = 'True', degraded = 'False', inForce = 'p', message = '', annotations = {} } = {}) {
  const own = { 'tunebridge.dev/content-hash': content.hash, 'tunebridge.dev/boot-id': 'b1', ...annotations };
  return profileSchema.parse({
    metadata: { name: 'n', labels: { 'app.kubernetes.io/managed-by': 'tunebridge' }, annotations: own },
    spec: { config: { tunedProfile: 'p' } },
    status: statusOf(applied, degraded, inForce, message),
  });
}

function theirs({ degraded = 'False', deps = '4.21.0,t:2', profile = spec.profile, selected = 'p' } = {}) {
  return profileSchema.parse({
    metadata: { name: 'n', annotations: { [DEPS]: deps } },
    spec: { config: { tunedProfile: selected }, profile },
    status: { ...statusOf('True', degraded, selected), observedGeneration: 1 },
  });
}

const dryRun = { 'tunebridge.dev/report': '{"version":1,"tuneds":{},"dryRun":true}' };
const older = { 'tunebridge.dev/content-hash': 'older' };

describe('a node', () => {
  it.for([
    ['current AsExpected', node(), ours()],
    ['current AsExpected', node({ bootID: '' }), ours()],
    ['current AsExpected', node(), ours({ annotations: dryRun })],
    ['current TunedWarning', node(), ours({ degraded: 'False/TunedWarning' })],
    ['silent NoProfile', node(), undefined],
    ['silent NotReady', node({ ready: 'Unknown' }), ours()],
    ['behind OlderContent', node(), ours({ annotations: older })],
    ['behind OlderContent', node(), ours({ annotations: older, degraded: 'True/TunedError' })],
    ['behind OlderContent', node(), ours({ annotations: { [DEPS]: 't:2' } })],
    ['behind EarlierBoot', node({ bootID: 'b2' }), ours()],
    ['behind OtherProfile', node({ labels: { gpu: '' } }), ours()],
    ['behind DryRun', node(), ours({ applied: 'False/Failed', annotations: dryRun })],
    ['behind NotApplied', node(), ours({ applied: 'Unknown', degraded: 'Unknown' })],
    ['behind Paused', node(), ours({ applied: 'False/Paused' })],
    ['behind NotApplied', node(), ours({ inForce: 'earlier' })],
    ['awaitingReboot Deferred', node(), ours({ applied: 'False/Deferred', degraded: 'True/TunedDeferredUpdate' })],
    ['degraded TunedError', node(), ours({ applied: 'False/Deferred', degraded: 'True/TunedError' })],
    ['degraded TunedError', node(), ours({ degraded: 'True/MadeUp' })],
    ['degraded Failed', node(), ours({ applied: 'False/Failed', degraded: 'True/TunedError' })],
    ['current AsExpected', node(), theirs()],
    ['current AsExpected', node(), theirs({ selected: 'by-pod' })],
    ['degraded TunedSysctlOverride', node(), theirs({ degraded: 'True/TunedSysctlOverride' })],
    ['behind OlderContent', node({ deps: '4.21.0,t:1' }), theirs()],
    ['behind OlderContent', node({ deps: 't:1' }), theirs({ deps: 't:1' })],
    ['behind OlderContent', node(), theirs({ profile: [{ name: 'p', data: 'before it was made again' }] })],
  ] as const)('%# is %s', ([expected, one, profile]) => {
    const { state, reason, isProvisional } = nodeStatusOf(one, profile, content);
    expect(`${state} ${reason}`).toBe(expected);
    expect(isProvisional ?? false).toBe(profile?.evidence.by === 'operator' && state !== 'behind');
  });

  it('gives each error whole and without control characters, apart from its warnings', () => {
    const long = 'x'.repeat(1500);
    const profile = ours({
      degraded: 'True/TunedError',
      message: `\x1b[2Ja\n${long}\nwarning: w\n${'y'.repeat(9000)}`,
    });
    expect(nodeStatusOf(node(), profile, content).words).toMatchObject({
      lines: ['[2Ja', long, `${'y'.repeat(2000)}…`],
      warnings: ['w'],
    });
  });

  it('shares its words with others, and holds neither those nor its values against the bound on memory', () => {
    const annotations = { 'tunebridge.dev/values': 'v'.repeat(40_000) };
    const [a, b] = [1, 2].map(() => ours({ degraded: 'True/TunedError', message: 'x'.repeat(9000), annotations }));
    expect(a?.degraded?.words).toBe(b?.degraded?.words);
    expect(JSON.stringify(a).length).toBeLessThan(400);
  });

  it('keeps only the start of a message once its cluster has said too much', () => {
    const schema = rawProfileSchema.transform(newProfileReader());
    const records = Array.from({ length: 200 }, (_, n) =>
      schema.parse({ metadata: { name: 'n' }, status: statusOf('True', 'True', 'p', `${n}${'x'.repeat(9000)}`) }),
    );
    expect([records[0], records[199]].map((one) => one?.degraded?.words?.value.summary.length)).toEqual([2001, 301]);
  });

  it('is not tried against more rules than are bounded', () => {
    const recommend = Array.from({ length: 1001 }, () => ({ profile: 'p', priority: 1 }));
    expect(contentFrom({ recommend }).rules).toBeUndefined();
  });
});

it("believes the operator's good news only once it has lasted, and its bad news about settled content at once", () => {
  let last: Debounce | undefined;
  const look = (atMs: number, degraded = 'False', hash = 'one') => {
    const { status, debounced } = debounce(nodeStatusOf(node(), theirs({ degraded }), content), hash, last, atMs);
    last = debounced;
    return status.reason;
  };
  expect([look(0), look(debounceMs - 1), look(debounceMs)]).toEqual(['Settling', 'Settling', 'AsExpected']);
  expect(look(10_000, 'True')).toBe('TunedError');
  expect([look(11_000), look(11_000 + debounceMs)]).toEqual(['Settling', 'AsExpected']);
  expect(look(20_000, 'True', 'two')).toBe('Settling');
});

describe('a tally', () => {
  const saying = (count: number, messageOf: (n: number) => string) =>
    Array.from({ length: count }, (_, n) => ({
      name: `n${1000 + n}`,
      status: nodeStatusOf(node(), ours({ degraded: 'True/TunedError', message: messageOf(n) }), content),
    }));

  it('counts the nodes of each error, in any order, and keeps warnings out of the problems', () => {
    const nodes = saying(900, (n) => `${n < 2 ? 'rare\n' : ''}common\nwarning: aside`);
    expect(countNodes(nodes.toReversed())).toEqual(countNodes(nodes));
    expect(countNodes(nodes)).toMatchObject({
      degraded: 900,
      reasons: [
        { reason: 'TunedError', message: 'common', count: 900, names: ['n1000', 'n1001', 'n1002'] },
        { reason: 'TunedError', message: 'rare', count: 2 },
        { reason: 'TunedWarning', message: 'aside', count: 900 },
      ],
    });
    expect(problemsOf('w', countNodes(nodes)).map(({ detail }) => detail)).toEqual([
      'n1000, n1001, n1002 and 897 more: common (900 nodes)',
      'n1000, n1001: rare (2 nodes)',
    ]);
  });

  it('stays small when every node says something else', () => {
    const { reasons } = countNodes(saying(900, (n) => `key ${n}`));
    expect([reasons.length, reasons.at(-1)]).toMatchObject([
      11,
      { count: 890, message: expect.stringMatching(/^890 more/) },
    ]);
  });
});
