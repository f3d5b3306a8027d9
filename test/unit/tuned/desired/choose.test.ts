import { readFileSync } from 'node:fs';
import sortBy from 'lodash/sortBy.js';
import { describe, expect, it } from 'vitest';
import { decodeState, encodeState, stateSchema } from '../../../../src/agent/state/format.js';
import { deferredAnnotation } from '../../../../src/api/names.js';
import { type Choice, choose } from '../../../../src/tuned/desired/choose.js';
import { builtInPlugins } from '../../../../src/tuned/plugins/registry.js';
import { stockProfile } from '../../../../src/tuned/selection/pool.js';
import { choiceOf, diagnosticsOf, nodeTuned, tuningOf, twoSockets, writesOf } from '../../../support/node-tuning.js';

const said = (choice: Choice) => diagnosticsOf(choice.state === 'resolved' ? choice.tuning : choice);
const podRule = { profile: 'p', priority: 10, match: [{ label: 'app', type: 'pod' }] };

it('has nothing to do without a Tuned, or without a rule that matches', () => {
  const tuning = { profile: '', assignments: [], cmdline: '', diagnostics: [] };
  const elsewhere = nodeTuned(
    { p: '[script]' },
    { recommend: [{ profile: 'p', priority: 1, match: [{ label: 'gpu' }] }] },
  );
  for (const tuneds of [[], [elsewhere]])
    expect(choiceOf(tuneds)).toEqual({ state: 'resolved', sources: new Map(), profile: '', tuning, deferral: 'never' });
});

it.for([
  ['always', 'always'],
  ['update', 'update'],
  ['yes', 'never'],
])('takes the deferral %s from the Tuned whose rule won', ([written = '', deferral]) => {
  const winner = nodeTuned({}, { name: 'w', recommend: [{ profile: 'p', priority: 1, match: [{ label: 'gpu' }] }] });
  const tuneds = [
    { ...nodeTuned({ p: '' }), annotations: { [deferredAnnotation]: 'always' } },
    { ...winner, annotations: { [deferredAnnotation]: written } },
  ];
  expect(choiceOf(tuneds, { nodeLabels: { gpu: '' } })).toMatchObject({ deferral });
});

describe('what is skipped', () => {
  const script = '[script]\nscript=tune.sh';

  it('is named with its place, its cause and the entry that accepts it', () => {
    expect(said(choiceOf(`[sysctl]\na.b=1\n${script}`))).toEqual([
      'error: Tuned own, profile p, line 3: [script] is skipped: the agent runs no script; remove it, or give it enabled=false; to accept this, add "section=script" to the annotation tunebridge.dev/accept-skipped of the Tuned',
    ]);
  });

  it('is a warning in a stock profile and in default', () => {
    const tuneds = [
      nodeTuned({ p: '[main]\ninclude=s,d' }),
      nodeTuned({ d: '[gpu]\nclock=1' }, { name: 'default', recommend: [podRule] }),
    ];
    expect(said(choiceOf(tuneds, { stock: { s: script } }))).toEqual([
      expect.stringMatching(/^warning: Tuned default: the rule/),
      expect.stringMatching(/^warning: \/stock\/s\/tuned.conf, line 1: \[script\]/),
      expect.stringMatching(/^warning: Tuned default, profile d, line 1: \[gpu\] .*no plugin "gpu"/),
    ]);
  });

  it("is an error once the admin adds to a stock profile's section", () => {
    const { diagnostics } = tuningOf('[main]\ninclude=s\n[script]\nmore=1', { stock: { s: script } });
    expect(diagnostics.map(({ severity }) => severity)).toEqual(['warning', 'error']);
  });

  it.for([
    ['[main]\nvm.swappiness=10', /^error: .*line 2: "vm.swappiness" is skipped: .*\[main\]; put the header/],
    ['[variables]\nvm.swappiness=10', /^error: .*"vm.swappiness" is skipped: .*\[variables\]/],
    ['[main]\nincludes=s', /^error: .*did you mean "include"\?/],
    ['[main]\nsummary=x\nauthor=me', /^warning: .*"author" is skipped/],
  ] as const)('includes the stray key in %j', ([text, remark]) => {
    expect(said(choiceOf(text))).toEqual([expect.stringMatching(remark)]);
  });

  it('does not include a key that [DEFAULT] gives to [main]', () => {
    expect(said(choiceOf('[DEFAULT]\nvm.a=1\n[main]\n[sysctl]'))).toEqual([]);
  });

  it.for([
    ['[bootloadr]\ncmdline_a=x', undefined],
    ['[bootloader]\ncmd_line_a=x', undefined],
    ['cmdline_a=x', undefined],
    ['includes=other', undefined],
    ['[sysctl]\ncmdline=x', undefined],
    ['[Main]\ninclude=other', undefined],
    ['[varaibles]\npages=9', undefined],
    [script, 'nosmt'],
    ['[bootloader]\ninitrd_add_dir=/x', 'nosmt'],
  ])('in %j leaves the kernel arguments %s, until it is accepted', ([slip, cmdline]) => {
    const profiles = { p: `[main]\ninclude=s\n${slip}`, s: '[bootloader]\ncmdline=nosmt' };
    expect(tuningOf([nodeTuned(profiles)]).cmdline).toBe(cmdline);
    expect(tuningOf([nodeTuned(profiles, { accept: 'all' })]).cmdline).toBe('nosmt');
  });

  it('leaves out a pod match that could not have won', () => {
    const recommend = [
      { profile: 'p', priority: 5 },
      podRule,
      { ...podRule, priority: 1, match: [{ label: 'gpu', match: podRule.match }] },
    ];
    expect(said(choiceOf([nodeTuned({ p: '' }, { recommend })]))).toEqual([]);
  });
});

describe('the accept annotation', () => {
  it.for([
    [{ p: '[my own]\ntype=script\nx=1' }],
    [{ p: '[sysfs]\n/sys/a,b=${f:exec:id}' }],
    [{ p: '[main]\ninclude=gone' }],
    [{ p: '[main]\ninclude=x-${f:exec:echo:a,b}' }],
    [{ p: '[variables]\ninclude=/etc/other.conf' }],
    [{ p: '' }, [podRule]],
  ] as const)('takes the entry that the error gives, or all, for %j', ([profiles, recommend]) => {
    const accepting = (accept?: string) => choiceOf([nodeTuned(profiles, { recommend, accept })]);
    const entry = /^error: .* add "(.+)" to the annotation/.exec(said(accepting('key=other'))[0] ?? '')?.[1];
    for (const accept of [`section=other , ${entry}`, 'all']) {
      expect(accepting(accept).state).toBe('resolved');
      expect(said(accepting(accept))).toEqual([expect.stringMatching(/^warning: .*own accepts this/)]);
    }
  });

  it.for([
    ['holder', 'warning'],
    ['winner', 'warning'],
    ['other', 'error'],
  ])('on the %s gives a %s', ([where, severity]) => {
    const shape = (name: string) => ({ name, accept: name === where ? 'section=script' : undefined });
    const tuneds = [
      nodeTuned({ base: '[script]\nx=1' }, { ...shape('holder'), recommend: [] }),
      nodeTuned({ p: '[main]\ninclude=base' }, shape('winner')),
      nodeTuned({}, shape('other')),
    ];
    expect(tuningOf(tuneds).diagnostics).toMatchObject([{ severity }]);
  });

  it.for(['kernel.modprobe=/bin/x', 'kernel.modprobe=${f:exec:id}', 'a.b=1\n 2'])('does not cover %j', (line) => {
    const tuning = tuningOf([nodeTuned({ p: `[sysctl]\n${line}` }, { accept: 'all' })]);
    expect(said({ state: 'resolved', profile: '', tuning, sources: new Map(), deferral: 'never' })).toEqual([
      expect.stringMatching(/^error: .*is refused/),
    ]);
  });
});

describe('a profile does not resolve', () => {
  it.for([
    ['[sysctl]\nno equals', 'refuses the whole profile'],
    ['[variables]\nx=${f:assertion:cores:a:b}', 'assertion "cores" fails'],
    ['[sysctl]\na.b=${f:cpulist_unpack:0-99999}', 'limit'],
    ['[main]\ninclude=q,', 'stray separator'],
  ])('for %j, whatever is accepted', ([p = '', words = '']) => {
    expect(choiceOf([nodeTuned({ p, q: '' }, { accept: 'all' })])).toEqual({
      state: 'unresolved',
      deferral: 'never',
      profile: 'p',
      diagnostics: [{ severity: 'error', message: expect.stringContaining(words) }],
    });
  });

  it.for([
    ['[main]\ninclude=comon', 'did you mean "common"'],
    ['[main]\ninclude=throughput-performance', '--profile-dir'],
    ['[main]\ninclude=broken', '/stock/broken/tuned.conf, line 2'],
  ])('with the missing include of %j', ([p = '', words = '']) => {
    const choice = choiceOf([nodeTuned({ p, common: '' })], { stock: { broken: '[main]\ninclude=gone' } });
    expect(choice).toMatchObject({ state: 'unresolved', diagnostics: [{ message: expect.stringContaining(words) }] });
  });

  it('if the recommended one is missing', () => {
    const tuneds = [nodeTuned({ network: '' }, { recommend: [{ profile: 'netwrok', priority: 1 }], accept: 'all' })];
    expect(said(choiceOf(tuneds))).toEqual([
      expect.stringMatching(/^error: Tuned own: the recommended .*"network"\?$/),
    ]);
  });

  it('if a profile that it loads has two texts', () => {
    const withOther = (profiles: Record<string, string>) =>
      choiceOf([nodeTuned({ p: '[sysctl]', idle: '[vm]' }), nodeTuned(profiles, { name: 'z', recommend: [] })]).state;
    expect(withOther({ p: '[vm]' })).toBe('unresolved');
    expect(withOther({ p: '[sysctl]', idle: '[sysctl]' })).toBe('resolved');
  });
});

describe("OpenShift's base profiles", () => {
  const builtin = nodeTuned(
    { openshift: '[main]\ninclude=-provider-${f:exec:cat:/provider},openshift' },
    { name: 'default', recommend: [{ profile: 'openshift-node', priority: 40 }] },
  );

  it('count as empty, with a warning', () => {
    expect(said(choiceOf([builtin]))).toEqual([expect.stringMatching(/^warning: .*"openshift-node".*counts as empty/)]);
    const tuning = tuningOf([
      builtin,
      nodeTuned({ p: '[main]\ninclude=openshift,openshift-node,-none\n[sysctl]\na.b=1' }),
    ]);
    expect(tuning.diagnostics.map(({ severity }) => severity)).toEqual(['warning', 'warning', 'warning']);
    expect(tuning).toMatchObject({ assignments: [{ value: '1' }], cmdline: '' });
  });

  it('apply where the node has them, though an optional include needs exec', () => {
    const stock = {
      openshift: '[variables]\nx=1\n[bootloader]\ncmdline=a',
      'openshift-node': '[main]\ninclude=openshift\n[sysctl]\na.b=${x}',
    };
    expect(tuningOf([builtin], { stock })).toMatchObject({
      assignments: [{ value: '1' }],
      cmdline: 'a',
      diagnostics: [{ severity: 'warning', message: expect.stringContaining('never runs exec') }],
    });
  });
});

it("lets a profile in /etc/tuned include the package's of the same name", () => {
  const stock = [
    stockProfile('s', '[main]\ninclude=s\n[sysctl]\na.b=1', 'etc'),
    stockProfile('s', '[sysctl]\na.b=2\na.c=2', 'lib'),
  ];
  const tuneds = [nodeTuned({ p: '[main]\ninclude=s' })];
  expect(
    choose({ plugins: builtInPlugins, tuneds, stock, nodeLabels: {}, host: twoSockets, allowsProgramKeys: false }),
  ).toMatchObject({
    tuning: { assignments: [{ value: '1' }, { value: '2' }], diagnostics: [] },
  });
});

describe("agrees with TuneD's loader", () => {
  const cases: any[] = JSON.parse(
    readFileSync(new URL('../../../fixtures/tuned-profiles.json', import.meta.url), 'utf8'),
  );

  it.for(cases)('$name', (recorded) => {
    const tuneds = [nodeTuned(recorded.profiles, { recommend: [{ profile: recorded.load, priority: 1 }] })];
    const choice = choiceOf(tuneds, { stock: recorded.systemProfiles });
    expect(choice.state).toBe(recorded.error ? 'unresolved' : 'resolved');
    if (choice.state === 'unresolved') return;

    const { tuning } = choice;
    const stored = JSON.stringify(encodeState({ tuning, backends: {}, bootValues: {}, staleModules: [] }));
    const byBackend = sortBy(tuning.assignments, 'backend');
    expect(decodeState(stateSchema.parse(JSON.parse(stored))).tuning).toEqual({ ...tuning, assignments: byBackend });
    if (tuning.diagnostics.length === 0) expect(tuning.cmdline).toBe(recorded.cmdline ?? '');
    for (const [key, value] of Object.entries<string>(recorded.expect.sysctl ?? {})) {
      if (tuning.diagnostics.some((one) => one.key === key)) continue;
      expect(writesOf({ ...tuning, assignments: tuning.assignments.filter((one) => one.key === key) })[0]).toContain(
        `=${value.replace(/^"(.*)"$/, '$1')}`,
      );
    }
  });
});
