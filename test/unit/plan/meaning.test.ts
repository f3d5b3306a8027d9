import { describe, expect, it } from 'vitest';
import { digestOf, meaningOf } from '../../../src/api/content.js';

const rule = (fields: object) => ({ recommend: [{ profile: 'p', priority: 20, ...fields }] });

describe('a spec means the same with', () => {
  it.for<[string, unknown]>([
    ["the operator's empty operand", rule({ operand: { tunedConfig: {} } })],
    ['zero values', { ...rule({ operand: { debug: false, verbosity: 0 } }), managementState: '' }],
    ['empty collections', { ...rule({ match: [], machineConfigLabels: {} }), profile: [] }],
    ['nulls', { ...rule({ operand: { tunedConfig: { reapply_sysctl: null } } }), profile: null }],
    ['its keys in another order', { recommend: [{ priority: 20, profile: 'p' }] }],
  ])('%s', ([, spec]) => {
    expect(digestOf(spec)).toBe(digestOf(rule({})));
  });
});

describe('a spec means something else with', () => {
  it.for<[string, unknown, unknown]>([
    ['reapply_sysctl: false', rule({ operand: { tunedConfig: { reapply_sysctl: false } } }), rule({})],
    ['priority 0', rule({ priority: 0 }), rule({ priority: undefined })],
    ['an empty value to match', rule({ match: [{ label: 'a', value: '' }] }), rule({ match: [{ label: 'a' }] })],
    ['an empty machine config label', rule({ machineConfigLabels: { role: '' } }), rule({})],
    ["a label with a field's name", rule({ machineConfigLabels: { managementState: '' } }), rule({})],
    [
      'its list in another order',
      { profile: [{ name: 'a' }, { name: 'b' }] },
      { profile: [{ name: 'b' }, { name: 'a' }] },
    ],
    ['another line end', { profile: [{ data: 'a' }] }, { profile: [{ data: 'a\n' }] }],
  ])('%s', ([, one, other]) => {
    expect(digestOf(one)).not.toBe(digestOf(other));
  });
});

it('a missing spec is an empty one', () => {
  expect(digestOf(undefined)).toBe(digestOf({}));
});

it('a spec of any depth has a meaning', () => {
  let spec = {};
  for (let depth = 0; depth < 100_000; depth++) spec = { match: [spec] };
  expect(JSON.stringify(meaningOf(spec))).toContain('nested too deeply');
});
