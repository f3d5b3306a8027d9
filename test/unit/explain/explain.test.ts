import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { formatData } from '../../../src/cli/common/output.js';
import { explanationView } from '../../../src/cli/explain/view.js';
import { isFailure } from '../../../src/explain/explain.js';
import type { Explanation } from '../../../src/explain/model.js';
import { asJson, explained, tuned } from './questions.js';

const view = (explanation: Explanation) => explanationView(explanation, (_, text) => text);
const ofText = (text: string) => explained([tuned({ p: text })]);

describe('an explanation', () => {
  it('says why each rule wins or loses', () => {
    const first = tuned({ p: '' }, [
      { profile: 'gpu', priority: 1, match: [{ label: 'gpu' }, { label: 'zone', value: 'b' }] },
      { profile: 'db', priority: 2, match: [{ label: 'db', type: 'pod' }] },
      { profile: 'p', priority: 3, match: [{ label: 'zone', match: [{ label: 'ssd' }, { label: 'zone' }] }] },
      { profile: 'next', priority: 3 },
      { profile: 'late', priority: 4 },
    ]);
    const { rules } = explained([first, tuned({}, [{ profile: 'tied', priority: 3 }], 'u')], {
      nodeLabels: { zone: 'a' },
    });
    expect(rules.map(({ profile, outcome, why }) => `${profile} ${outcome}: ${why}`)).toEqual([
      'gpu no-match: the node has no label gpu; the node\'s label zone is "a", not "b"',
      "db unresolved: it depends on the node's pods, and wins if the node has a pod with db",
      'p wins: the node has zone and (ssd or zone)',
      'next outranked: p has the same priority, and is written first in the same Tuned',
      'tied outranked: p has the same priority, and its Tuned, t, sorts first',
      'late outranked: p has a lower priority number, 3',
    ]);
  });

  it('is a plain answer when no rule matches', () => {
    const explanation = explained([tuned({ p: '' }, [{ profile: 'p', priority: 1, match: [{ label: 'gpu' }] }])]);
    expect(asJson(explanation)).toMatchObject({ profile: null, sections: {}, cmdline: null });
    expect(isFailure(explanation)).toBe(false);
    expect(view(explanation)).toContain('no rule matches this node');
  });

  it('lists what a value overrode, in includes and in its own text', () => {
    const { sections } = explained([tuned({ p: '[main]\ninclude=q\n[sysctl]\na=2\na=3', q: '[sysctl]\na=1' })]);
    expect(sections.sysctl?.a).toMatchObject({
      value: '3',
      overrides: [
        { text: '1', origin: { profile: 'q' } },
        { text: '2', origin: { profile: 'p' } },
      ],
    });
  });

  it('keeps the scripts of included profiles, which TuneD also runs', () => {
    const { sections } = explained([tuned({ p: '[main]\ninclude=q\n[script]\nscript=b', q: '[script]\nscript=a' })]);
    expect(sections.script?.script).toMatchObject({ value: 'a\nb', overrides: [] });
  });

  it('takes the kernel arguments from the last bootloader section that has any', () => {
    expect(ofText('[bootloader]\ncmdline=a\n[x]\ntype=bootloader\ncmdline=b\n[y]\ntype=bootloader').cmdline).toBe('b');
  });

  it('marks what only the node knows, and does not fail for it', () => {
    const explanation = ofText(
      '[main]\ninclude=openshift-node\n[sysctl]\na=${f:exec:id}\n[bootloader]\nuname_regex=x86\ncmdline=quiet',
    );
    expect(explanation.unresolved.map(({ what, why }) => `${what}: ${why}`)).toEqual([
      expect.stringContaining('the stock profile openshift-node'),
      '[sysctl] a: it runs a command on the node',
      expect.stringMatching(/^\[bootloader\]: .*uname_regex/),
      expect.stringMatching(/^the kernel arguments: .*uname_regex/),
    ]);
    expect(Object.keys(explanation.sections.bootloader ?? {})).toEqual(['cmdline']);
    expect(isFailure(explanation)).toBe(false);
  });

  it('does not blame TuneD for a limit of ours', () => {
    const explanation = ofText('[sysctl]\na=${f:cpulist_unpack:0-99999999}');
    expect([explanation.faults[0]?.kind, isFailure(explanation)]).toEqual(['limit', false]);
  });

  it('warns of a profile with two texts, and of a variable that is not defined', () => {
    const { problems } = explained([tuned({ p: '[sysctl]\na=${x}' }), tuned({ p: '' }, [], 'u')]);
    expect(problems).toMatchObject([{ reason: 'ProfileConflict', tuned: 'u' }, { reason: 'NotExpanded' }]);
  });

  it('treats names that objects inherit as any other', () => {
    const explanation = ofText('[__proto__]\n__proto__=1\ntoJSON=2\n[constructor]\na=3');
    for (const { sections } of [asJson(explanation), parse(formatData(explanation, 'yaml'))]) {
      expect(JSON.stringify(sections)).toMatch(
        /^\{"__proto__":\{"__proto__":\{"value":"1".*"toJSON":\{"value":"2".*"constructor":\{"a"/,
      );
    }
    expect(view(explanation)).toMatch(/\[__proto__\] __proto__ = 1 .*\[constructor\] a = 3/s);
  });

  it('prints no control character from its inputs', () => {
    const bad = '\x1b[2J\x9b\u202e';
    const rules = [
      { profile: bad, priority: 1, match: [{ label: bad }] },
      { profile: 'p', priority: 2 },
    ];
    const text = view(
      explained([tuned({ p: `[main]\ninclude=${bad}\n[${bad}]\n${bad}=1\n ${bad}\n${bad}` }, rules, bad)]),
    );
    expect(text.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(text).toContain('= 1\\n\\u{1b}[2J\\u{9b}\\u{202e}');
  });
});
