import { expect, test } from 'vitest';
import { describeEdit, latestEdit, withoutStaleCause } from '../../../src/api/edit.js';

const causeKey = 'kubernetes.io/change-cause';
const tuning = { 'f:data': { 'f:tuning': {} } };
const cause = { 'f:metadata': { 'f:annotations': { [`f:${causeKey}`]: {} } } };
const at = (minute: number) => `2026-01-05T10:0${minute}:00Z`;
const entry = (manager: string, minute: number, fieldsV1: object) => ({ manager, time: at(minute), fieldsV1 });
const editOf = (managedFields: unknown, text = 'INC-7') =>
  latestEdit({ annotations: { [causeKey]: text }, managedFields }, [['data', 'tuning']]);

test('the edit is that of the fields asked for, with a cause given then or afterwards', () => {
  const labeller = entry('labeller', 5, { 'f:metadata': { 'f:labels': {} } });
  const expected = { manager: 'argocd', time: at(1), cause: 'INC-7' };
  expect(editOf([entry('argocd', 1, { ...tuning, ...cause }), labeller])).toEqual(expected);
  expect(editOf([entry('argocd', 1, tuning), entry('kubectl-annotate', 2, cause)])).toEqual(expected);
  expect(describeEdit(expected)).toBe(`by argocd at ${at(1)}, cause "INC-7"`);
});

test("a cause that an earlier edit left is not this edit's", () => {
  expect(editOf([entry('argocd', 1, cause), entry('kubectl-edit', 2, tuning)]).cause).toBeUndefined();
  const again = editOf([entry('argocd', 3, { ...tuning, ...cause })]);
  expect(withoutStaleCause(again, [{ cause: 'INC-7' }, { manager: 'argocd' }, undefined]).cause).toBeUndefined();
  expect(withoutStaleCause(again, [{ cause: 'INC-7' }, { cause: 'INC-8' }]).cause).toBe('INC-7');
});

test('within one second, a manager that only shares values with others is not the editor', () => {
  const sysctls = (...keys: string[]) => ({
    'f:spec': { 'f:sysctls': Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) },
  });
  const editorOf = (...managedFields: object[]) => latestEdit({ managedFields }, [['spec', 'sysctls']]).manager;
  expect(editorOf(entry('alice', 1, sysctls('a', 'b')), entry('argocd', 1, sysctls('a')))).toBe('alice');
  expect(editorOf(entry('alice', 1, sysctls('a')), entry('argocd', 1, sysctls('a', 'b')))).toBe('argocd');
  expect(editorOf(entry('alice', 1, sysctls('a', 'b')), entry('argocd', 2, sysctls('a')))).toBe('argocd');
});

test('any metadata gives one short line', () => {
  expect(editOf('nonsense', `a\n\u001b[2J${'x'.repeat(1000)}`).cause).toMatch(/^a \[2Jx{250}…$/);
  expect(describeEdit(latestEdit({}, [['spec']]))).toBe('');
});
