import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { DEPLOY } from '../../../hack/lib/manifests.js';
import type { AgentStatus } from '../../../src/api/agent-install.js';
import { agentReleaseFrom } from '../../../src/cli/run/agent-install.js';
import { manifestsFor, readRelease } from '../../../src/controller/install/manifests.js';
import type { AgentDaemonSet } from '../../../src/controller/install/objects.js';
import { isWayBack, judgeAgent, upgradeRecord } from '../../../src/controller/install/trial.js';
import { agentWaveOf, type WaveMember } from '../../../src/controller/install/waves.js';

const [OLD, NEW, NEXT] = ['a'.repeat(16), 'b'.repeat(16), 'c'.repeat(16)];

describe('the manifests', () => {
  const text = readFileSync(join(DEPLOY, 'agent/manifests.yaml'), 'utf8');
  const read = (content: string | Buffer, image = 'team/agent:1') => readRelease('a.yaml', Buffer.from(content), image);

  it('make a new version only if the image or an object changes', () => {
    const { version } = read(text);
    const asWindowsSavesIt = Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le');
    const reordered = text.split('---\n').toReversed().join('---\n');
    expect([read(asWindowsSavesIt).version, read(reordered).version]).toEqual([version, version]);
    expect(read(text, 'team/agent:2').version).not.toBe(version);
    expect(read(text.replace('=30s', '=10s')).version).not.toBe(version);
  });

  it("get a cluster's own namespace and pool label, and confine the account before it has any right", () => {
    const settings = {
      targetNamespace: 'tuning',
      nodePoolLabel: 'example.com/pool',
      mode: 'write',
      prune: 'all',
    } as const;
    const manifests = manifestsFor(read(text), { ...settings, paused: false }, { version: 1, agent: OLD });
    const whole = JSON.stringify(manifests);
    expect(whole).not.toContain('openshift-cluster-node-tuning-operator');
    for (const part of ['serviceaccount:tuning:', '--nodepool-label=example.com/pool', '"image":"team/agent:1"'])
      expect(whole).toContain(part);
    const kinds = manifests.map(({ kind }) => kind);
    expect(kinds.indexOf('ValidatingAdmissionPolicyBinding')).toBeLessThan(kinds.indexOf('ClusterRoleBinding'));
    expect(kinds.at(-1)).toBe('DaemonSet');
  });

  it('need an image', async () => {
    await expect(agentReleaseFrom({ installAgent: true })).rejects.toThrow('--agent-image');
  });

  it.for([
    ['', 'exactly one DaemonSet'],
    ['metadata:\n\tname: a', 'line 2: this line is indented with a tab'],
    [`${text}---\napiVersion: v1\nkind: Secret\nmetadata: {name: pull}\n`, 'no object of a kind that the chart has'],
    [text.replaceAll('openshift-cluster-node-tuning-operator', 'tuning'), 'in the namespace "tuning"'],
    ['a: [', 'helm template'],
  ])('are refused with the cause (%#)', ([content = '', cause]) => {
    expect(() => read(content)).toThrow(cause);
  });
});

describe('a trial', () => {
  const START = Date.UTC(2026, 0, 1);
  const SOAK_MS = 120_000;
  function seen(minutes: number, pods: Partial<AgentDaemonSet> = {}, degraded: number | null = 0, unavailable = 0) {
    const upgrade = { at: new Date(START).toISOString(), from: OLD, before: { unavailable, degraded: 0 } };
    const place = { namespace: 'n', name: 'agent', uid: 'u', resourceVersion: '1', generation: 2, isOurs: true };
    const counts = { isObserved: true, nodes: 3, updated: 3, available: 3 };
    const daemonSet = { ...place, ...counts, record: { version: 1 as const, agent: NEW, upgrade }, ...pods };
    return { daemonSet, degraded: degraded ?? undefined, now: new Date(START + minutes * 60_000) };
  }
  function trials(...looks: ReturnType<typeof seen>[]): string {
    let last: ReturnType<typeof judgeAgent> | undefined;
    return looks.map((look) => (last = judgeAgent(look, last, SOAK_MS)).status.trial).join(' ');
  }

  it('passes after a whole soak, which a pod that goes down starts again', () => {
    expect(trials(seen(0), seen(1), seen(2))).toBe('Running Running Passed');
    expect(trials(seen(0), seen(1, { available: 2 }), seen(2), seen(3), seen(4))).toBe(
      'Running Running Running Running Passed',
    );
  });

  it.for<[string, Partial<AgentDaemonSet>, (number | null)?]>([
    ['a pod is not available', { available: 2 }],
    ['old pods remain', { updated: 1 }],
    ["the counts are the last spec's", { isObserved: false }],
    ['the nodes cannot be seen', {}, null],
  ])('fails at its deadline if %s, and may recover', ([, pods, degraded]) => {
    const looks = [0, 9, 10].map((minutes) => seen(minutes, pods, degraded));
    expect(trials(...looks, seen(11), seen(13))).toBe('Running Running Failed Running Passed');
  });

  it('fails at once for a Degraded node, but not after it has passed', () => {
    expect(trials(seen(0, {}, 1))).toBe('Failed');
    expect(trials(seen(0), seen(2), seen(3, {}, 1))).toBe('Running Passed Passed');
  });

  it('excuses a node that was down before, unless it is the only one', () => {
    const looks = (pods: Partial<AgentDaemonSet>) => [0, 10].map((minutes) => seen(minutes, pods, 0, 1));
    expect(trials(...looks({ updated: 2, available: 2 }))).toBe('Running Passed');
    expect(trials(...looks({ nodes: 1, updated: 0, available: 0 }))).toBe('Running Failed');
  });

  it('holds the next version to how the nodes stood before a failed one', () => {
    const broken = seen(10, { available: 0 });
    const { status } = judgeAgent(broken, undefined, SOAK_MS);
    expect(upgradeRecord(NEXT, broken, status).upgrade).toMatchObject({ from: OLD, before: { unavailable: 0 } });
    expect([OLD, NEXT].map((version) => isWayBack(version, broken.daemonSet, status))).toEqual([true, false]);

    const passed = { ...status, trial: 'Passed' } as const;
    expect(upgradeRecord(NEXT, broken, passed).upgrade).toMatchObject({ from: NEW, before: { unavailable: 3 } });
    expect(isWayBack(OLD, broken.daemonSet, passed)).toBe(false);
  });
});

describe('waves', () => {
  const member = (key: string, agent: Partial<AgentStatus> = {}, isReachable = true): WaveMember => ({
    key,
    isReachable,
    agent: { version: OLD, isWell: true, ...agent },
  });
  const admitted = (...members: WaveMember[]) => [...agentWaveOf(members, NEW).admitted];

  it('are one cluster, a tenth and the rest, in whatever order their trials end', () => {
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 60 }), fc.infiniteStream(fc.nat()), (total, choices) => {
        const fleet = new Map(Array.from({ length: total }, (_, index) => [`c${index}`, member(`c${index}`)]));
        const sizes: number[] = [];
        for (;;) {
          const running = [...fleet.values()].filter(({ agent }) => agent.trial === 'Running');
          const next = admitted(...fleet.values());
          if (next.length > 0) expect(running).toEqual([]);
          for (const key of next) fleet.set(key, member(key, { version: NEW, trial: 'Running' }));
          if (next.length > 0) sizes.push((sizes.at(-1) ?? 0) + next.length);
          else if (running.length === 0) break;
          else {
            const { key } = running[choices.next().value % running.length]!;
            fleet.set(key, member(key, { version: NEW, trial: 'Passed' }));
          }
        }
        expect(sizes).toEqual([...new Set([1, Math.ceil(total / 10), total])]);
      }),
      { seed: 1 },
    );
  });

  it('stop while any cluster fails, also one that cannot be reached', () => {
    const fleet = [member('a', { version: NEW, trial: 'Passed' }), member('c')];
    expect(admitted(...fleet)).toEqual(['c']);
    const failed = member('b', { version: NEW, trial: 'Failed' }, false);
    expect(agentWaveOf([...fleet, failed], NEW)).toEqual({ admitted: new Set(), stoppedBy: 'b' });
  });

  it('start where a version can be proven, or where the last one has failed', () => {
    const fleet = [member('a', {}, false), member('b', { isWell: false }), member('c')];
    expect(admitted(...fleet)).toEqual(['c']);
    expect(admitted(...fleet, member('d', { trial: 'Failed', isWell: false }))).toEqual(['d']);
  });

  it('take no first install for proof', () => {
    expect(admitted(member('a', { version: NEW }), member('b'), member('c'))).toEqual(['b']);
  });
});
