import { describe, expect, it } from 'vitest';
import { sourceConfigMap, tunedText } from '../../../hack/lib/tuning.js';
import type { Problem } from '../../../src/api/problem.js';
import { createLogger } from '../../../src/runtime/logger.js';
import { ThreadLimitError } from '../../../src/runtime/thread-pool.js';
import {
  type CheckRequest,
  type CheckSettings,
  checkConfigMap,
  type TuningConfigMap,
} from '../../../src/webhook/check.js';
import type { AdmissionRequest } from '../../../src/webhook/review.js';
import { configMapToCheck, configMapValidator } from '../../../src/webhook/validate-configmap.js';
import { FakeClock } from '../../support/fake-clock.js';
import { generatedSource } from '../../support/generated.js';

const source = (options = {}) => sourceConfigMap({ namespace: 'cp', name: 'mine', ...options });
const unlabelled = (data: object) => ({ metadata: { namespace: 'cp', name: 'mine' }, data });
const withMetadata = (metadata: object) => ({ ...source(), metadata: { ...source().metadata, ...metadata } });

function request(object: unknown, oldObject?: unknown): AdmissionRequest {
  return { uid: '1', namespace: 'cp', name: 'mine', operation: oldObject ? 'UPDATE' : 'CREATE', object, oldObject };
}

describe('what is checked', () => {
  const plain = unlabelled({ tuning: tunedText() });
  const copy = source({ labels: { 'tunebridge.dev/generated': 'source', 'tunebridge.dev/cluster': 'blue' } });

  it.for<[string, AdmissionRequest, TuningConfigMap['form']?]>([
    ['a new source', request(source()), 'source'],
    ['a new text', request(source({ text: '' }), source()), 'source'],
    ['a new pool', request(source({ pool: 'other' }), source()), 'source'],
    ['gaining the label', request(source(), withMetadata({ labels: {} })), 'source'],
    ["an admin's ConfigMap", request(plain), 'admin'],
    ['gaining the key', request(plain, unlabelled({})), 'admin'],
    ["gaining a generated source's labels", request(copy, source()), 'source'],
    ["losing a generated source's labels", request(source(), copy), 'source'],
    ['a generated source', request(generatedSource('workers'))],
    ['a delete', { ...request(null, source()), operation: 'DELETE' }],
    ['an object that is being deleted', request(withMetadata({ deletionTimestamp: '2025-01-01T00:00:00Z' }))],
    ['an unrelated ConfigMap', request(unlabelled({ tuned: '[' }))],
    ['another kind', { ...request(source()), kind: { group: '', kind: 'Secret' } }],
    ['a new label', request(source({ labels: { team: 'a' } }), source())],
    ['losing the label', request(plain, source())],
    ['renaming the deprecated key', request(source(), { ...source(), data: { tuned: tunedText() } })],
    [
      'respelling the pool',
      request(withMetadata({ annotations: { 'hypershift.openshift.io/nodePool': 'workers' } }), source()),
    ],
  ])('%s', ([, given, form]) => {
    expect(configMapToCheck(given)?.form).toBe(form);
  });
});

describe('a check', () => {
  function found(object: object, siblings: object[] = [], settings: Partial<CheckSettings> = {}): string[] {
    const problems = checkConfigMap({
      configMap: configMapToCheck(request(object))!,
      others: siblings.map((sibling) => configMapToCheck(request(sibling))!.envelope),
      settings: { targetNamespace: 'target', ...settings },
    });
    return problems.filter((p) => p.severity !== 'note').map((p) => `${p.severity} ${p.source} ${p.reason}`);
  }
  const rival = tunedText({ value: 1024 }).replace('  name: net', '  name: rival');
  const narrowed = (cluster: string, options: object) =>
    source({ ...options, labels: { 'tunebridge.dev/cluster': cluster } });

  it("leaves out a sibling's own faults", () => {
    const bad = source({ name: 'bad', text: tunedText({ name: 'bad', value: 'many', priority: 30 }) });
    expect(found(source(), [bad, source({ name: 'unreadable', text: '[' })])).toEqual([]);
  });

  it('is not swayed by a sibling that uses up its limit of work', () => {
    const withVariables = (options: object, lines: string[]) =>
      tunedText(options).replace('[sysctl]', () => ['[variables]', ...lines, '[sysctl]'].join('\n      '));
    const lists = (count: number) => Array.from({ length: count }, (_, n) => `c${n}=\${f:cpulist_unpack:0-8000}`);
    const heavy = (count: number) =>
      source({ name: 'a', text: withVariables({ name: 'a', priority: 10 }, lists(count)) });
    const bad = source({ text: withVariables({ value: '${x}' }, ['x=many']) });
    expect(found(bad, [heavy(300)])).toContain('error cp/mine InvalidSysctlValue');
    expect(found(source({ text: withVariables({}, lists(200)) }), [heavy(300)])).toEqual([
      'warning cp/mine RuleNeverWins',
    ]);
  });

  it('warns of a Tuned that the source would displace', () => {
    const later = source({ name: 'other', text: tunedText({ value: 1024 }) });
    expect(found(source(), [later])).toEqual(['warning cp/other DuplicateTuned']);
  });

  it('holds a narrowed source against the common ones, and not against those of other clusters', () => {
    const mine = narrowed('blue', {});
    expect(found(mine, [source({ name: 'all', text: rival })])).toContain('error cp/mine ProfileConflict');
    expect(found(mine, [narrowed('green', { name: 'green', text: rival })])).toEqual([]);
  });

  it("takes a PerformanceProfile only in an admin's ConfigMap", () => {
    const text = 'apiVersion: performance.openshift.io/v2\nkind: PerformanceProfile\nmetadata: {name: fast}\n';
    expect(found(unlabelled({ tuning: text }))).toEqual([]);
    expect(found(source({ text }))).toContain('error cp/mine WrongKind');
  });

  it('follows the settings', () => {
    expect(found(source(), [], { openshift: true })).toContain('warning cp/mine BaseProfileLost');
    expect(found(source({ text: tunedText({ value: 'many' }) }), [], { ignore: ['InvalidSysctlValue'] })).toEqual([]);
  });
});

describe('a response', () => {
  const problem = (severity: Problem['severity'], message: string, line = 3): Problem => ({
    severity,
    message,
    line,
    reason: 'Rule',
    source: 'cp/mine',
  });
  const respond = (run: (check: CheckRequest) => Promise<Problem[]>) =>
    configMapValidator({
      threads: { run },
      cache: { othersInPool: (own) => [{ ...own, name: 'other' }] },
      settings: { targetNamespace: 'target' },
      clock: new FakeClock(),
      logger: createLogger('silent'),
    })(request(source()));
  const responseTo = (...problems: Problem[]) => respond(async () => problems);

  it('returns no note', async () => {
    expect(await responseTo(problem('note', 'so you know'))).toEqual({ allowed: true });
  });

  it('continues a long warning in the next one, with its fix whole', async () => {
    const { warnings = [] } = await responseTo(
      problem('warning', `${'cause '.repeat(35)}ends; write this in its place`),
    );
    expect(warnings).toEqual([
      expect.stringMatching(/^cp\/mine, line 3: .*ends;…$/),
      '…write this in its place [Rule]',
    ]);
  });

  it.for(['x', '😀', 'a b', '\n\u0085\ud800'])(
    'keeps within the limits on size and characters with %j',
    async (piece) => {
      const many = (severity: Problem['severity']) =>
        Array.from({ length: 100 }, (_, line) => problem(severity, `${piece.repeat(2000)}; the fix`, line));
      const { warnings = [], status } = await responseTo(...many('warning'), ...many('error'));
      expect(Math.max(...warnings.map(({ length }) => length))).toBeLessThanOrEqual(256);
      expect(warnings.join('').length).toBeLessThanOrEqual(4096);
      expect(warnings.join(' ')).not.toMatch(/[\p{Cc}\p{Cs}]/u);
      expect(warnings.at(-1)).toMatch(/^and \d+ more warnings/);
      expect(status?.message.length).toBeLessThanOrEqual(4096);
      expect(status?.message).toMatch(/the fix \[Rule]\nand \d+ more errors/);
    },
  );

  it('denies what could not be checked, and admits what was checked only alone', async () => {
    const late = () => Promise.reject(new ThreadLimitError('time', 'it took over 8s'));
    expect(await respond(late)).toMatchObject({ allowed: false, status: { code: 504 } });
    expect(await respond(async ({ others }) => (others.length === 0 ? [] : late()))).toEqual({
      allowed: true,
      warnings: [expect.stringContaining('without the other sources of its pool')],
    });
  });
});
