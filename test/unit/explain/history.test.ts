import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { describeChanges, statementsOfSysctls } from '../../../src/explain/changes.js';
import { editOf, type ReadVersion, withCause, withEdit } from '../../../src/explain/history.js';
import { keyStatement, statementsOfSpecs } from '../../../src/tuned/desired/statements.js';

const version = (at: number, sysctls: Record<string, string>, cause?: string): ReadVersion => ({
  uid: 'u',
  resourceVersion: String(at),
  provenance: { edit: { manager: `m${at}`, time: `t${at}`, cause }, statedCause: cause, isCreation: at === 1 },
  statements: statementsOfSysctls(sysctls),
});
const [first, second, third] = [
  version(1, { a: '1', b: '1', c: '1' }),
  version(2, { a: '2', b: '1', c: '1' }, 'INC-7'),
  version(3, { a: '2', b: '3', c: '1' }, 'INC-7'),
];
const history = withEdit(withEdit(undefined, first, second), second, third);
const edits = (stored: typeof history | undefined, object: ReadVersion) =>
  object.statements.map((one) =>
    Object.values(editOf(stored, object, one))
      .filter(Boolean)
      .join(' '),
  );

it('each key has the edit that gave it its value, and no cause that was left over', () => {
  expect(edits(history, third)).toEqual(['m2 t2 INC-7 2', 'm3 t3 3', 'm1 t1 1']);
  expect(edits(withCause(history, third, version(4, {}, 'INC-8')), third)[1]).toBe('m3 t3 INC-8 3');
});

it('a cause that is set by itself goes to the nearer edit, and replaces no cause that came with one', () => {
  const at = (minute: number) => new Date(minute * 60_000).toISOString();
  const timed = (minute: number, b: string, more: object = {}, cause?: string): ReadVersion => ({
    ...version(minute, { a: '2', b }),
    provenance: { edit: { time: at(minute), cause }, statedCause: cause, isCreation: false, ...more },
  });
  const causes = (annotatedMinute: number, own?: string) => {
    const alone = { statedCause: 'why', annotatedAt: at(annotatedMinute) };
    const [edited, annotated, next] = [timed(10, '1', {}, own), timed(10, '1', alone, 'why'), timed(60, '2', alone)];
    const stored = withEdit(withCause(withEdit(undefined, first, edited), edited, annotated), annotated, next);
    return next.statements.map((one) => editOf(stored, next, one).cause);
  };
  expect([causes(11), causes(59), causes(59, 'own')]).toEqual([
    ['why', undefined],
    [undefined, 'why'],
    ['own', 'why'],
  ]);
});

it('an edit that nobody saw, or another object of that name, has only the latest edit', () => {
  const [unseen, seen] = [version(5, { a: '2', b: '5' }), version(6, { a: '2', b: '5', c: '6' })];
  expect(edits(history, unseen)).toEqual(['m2 t2 INC-7 2', 'm5 t5 5 true']);
  expect(edits(withEdit(history, unseen, seen), seen)).toEqual(['m2 t2 INC-7 2', 'm5 t5 5 true', 'm6 t6 6']);
  expect(edits(history, { ...third, uid: 'other' })[0]).toBe('m3 t3 INC-7 3 true');
});

it('a stored history is still understood', () => {
  const stored = JSON.parse(readFileSync(new URL('../../fixtures/edits-v1.json', import.meta.url), 'utf8'));
  const found = editOf(
    stored,
    { uid: stored.uid, resourceVersion: '' },
    keyStatement('sysctl', 'vm.swappiness', '10', 'db'),
  );
  expect(found).toMatchObject({ cause: 'INC-7' });
});

it('changes are named from old to new, in one short line', () => {
  const of = (data: string, priority = 20) =>
    statementsOfSpecs([{ profile: [{ name: 'p', data }], recommend: [{ profile: 'p', priority }] }]);
  expect(describeChanges(of('[sysctl]\na=1\nb=1\n[vm]\nc=1'), of('# note\n[sysctl]\nb = 1\na=\u001b2', 10))).toBe(
    'a 1 → <U+001B>2, the rule for p priority 20 → priority 10, [vm] c 1 → (unset)',
  );
  const many = (count: number) => of(`[sysctl]\n${Array.from({ length: count }, (_, at) => `key${at}=1`).join('\n')}`);
  expect(describeChanges(many(0), many(500))).toMatch(/^key0 \(unset\) → 1, .{500,600}, and \d+ more$/);
  expect(describeChanges(many(20_000), many(20_001))).toMatch(/^the text of p #\w+ → #\w+$/);
});
