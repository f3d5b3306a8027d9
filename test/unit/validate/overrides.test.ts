import { basename } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { type Selector, selects } from '../../../src/api/selector.js';
import { sarifOf } from '../../../src/cli/validate/sarif.js';
import { overlapOf } from '../../../src/validate/reach.js';
import { fleetTuning, scopeConfigMap } from '../../support/generated.js';
import {
  adminConfigMap,
  findingsAt,
  findingsIn,
  folderWith,
  nodePool,
  source,
  tuned,
  verdicts,
  yamlOf,
} from '../../support/tuning-files.js';

const ignoring = (rule: string) => ({ annotations: { 'tunebridge.dev/ignore': rule } });
const withMetadata = <T extends { metadata: object }>(one: T, more: object) => ({
  ...one,
  metadata: { ...one.metadata, ...more },
});
const fleet = (name: string, spec: object) => withMetadata(fleetTuning(spec), { name });
const labelled = (matchLabels: object) => ({ clusterSelector: { matchLabels } });
const swappiness = (value: string) => ({ 'vm.swappiness': value });
const baseline = fleetTuning({ sysctls: { 'vm.swappiness': '10', 'vm.dirty_ratio': '15' } });
const db = (data = '[sysctl]\nvm.swappiness=1', ...more: unknown[]) =>
  source('db', 'db', tuned(data, { name: 'db' }), ...more);

/** The lines that lose. */
async function losers(objects: unknown[], options?: Parameters<typeof findingsIn>[1]): Promise<string[]> {
  const findings = await findingsIn(yamlOf(...objects), options);
  return findings.filter(({ rule }) => rule === 'KeyOverridden').map(({ text }) => text);
}

describe("a fleet's baseline and a database's profile", () => {
  const profile = yamlOf(db('[sysctl]\nvm.swappiness=1\nvm.dirty_bytes=1073741824'));
  const lineOf = (text: string, words: string) => text.split('\n').findIndex((line) => line.includes(words)) + 1;

  it('give a warning for each key, with both files and lines, and the fix', async () => {
    const text = yamlOf(baseline);
    const folder = folderWith({ 'db.yaml': profile, 'fleet.yaml': text });
    const findings = await findingsAt([folder]);
    expect(verdicts(findings)).toEqual(['warning KeyOverridden', 'warning KeyOverridden']);
    const fix = 'to let the profile win, move the key to spec.defaults, or else remove one of the two';
    expect(findings.map(({ file, line, message }) => [basename(file), line, message])).toEqual([
      [
        'db.yaml',
        lineOf(profile, 'vm.swappiness'),
        `vm.swappiness=10 of the FleetTuning baseline at ${folder}/fleet.yaml:${lineOf(text, 'vm.swappiness')} overrides vm.swappiness=1 of the profile "db"; ${fix}`,
      ],
      [
        'db.yaml',
        lineOf(profile, 'vm.dirty_bytes'),
        `vm.dirty_ratio=15 of the FleetTuning baseline at ${folder}/fleet.yaml:${lineOf(text, 'vm.dirty_ratio')} cancels vm.dirty_bytes=1073741824 of the profile "db"; ${fix}`,
      ],
    ]);
    const region = { startLine: lineOf(text, 'vm.swappiness') };
    expect(sarifOf(findings.slice(0, 1), '1')).toMatchObject({
      runs: [{ results: [{ relatedLocations: [{ physicalLocation: { region } }] }] }],
    });
  });

  it('are clean once the baseline is under defaults', async () => {
    const defaults = fleetTuning({ defaults: { 'vm.swappiness': '10', 'vm.dirty_ratio': '15' } });
    expect(await findingsIn(`${profile}---\n${yamlOf(defaults)}`)).toEqual([]);
  });
});

describe("a profile's key", () => {
  const one = ['vm.swappiness=1'];
  const second = (rule: object | false) => tuned('[sysctl]\nvm.swappiness=2', { name: 'other', rule });
  const forBlue = (object: ReturnType<typeof source>) =>
    withMetadata(object, { labels: { ...object.metadata.labels, 'tunebridge.dev/cluster': 'blue' } });
  const blueScope = scopeConfigMap(swappiness('5'), undefined, 'cp', 'blue');

  it.for<[string, unknown[], string[]]>([
    ['in [vm]', [db('[vm]\ndirty_bytes=65536'), baseline], ['dirty_bytes=65536']],
    ['as a percentage', [db('[vm]\ndirty_bytes=20%'), baseline], ['dirty_bytes=20%']],
    ['in a section of another name', [db('[mine]\ntype=sysctl\nvm.swappiness=1'), baseline], one],
    ['from a variable', [db('[variables]\nv=1\n[sysctl]\nvm.swappiness=${v}'), baseline], ['vm.swappiness=${v}']],
    ['in an included profile', [db('[main]\ninclude=other', second(false)), baseline], ['vm.swappiness=2']],
    [
      'under each rule that can win',
      [db(undefined, second({ priority: 5, match: [{ label: 'a' }] })), baseline],
      [...one, 'vm.swappiness=2'],
    ],
    ['under a rule that never wins', [db(undefined, second({ priority: 30 })), baseline], one],
    [
      'under a rule that needs a pod',
      [db(undefined, second({ priority: 5, match: [{ label: 'a', type: 'pod' }] })), baseline],
      one,
    ],
    ['of a Tuned with no pool', [tuned('[sysctl]\nvm.swappiness=1'), baseline], one],
    ['with the same value', [db('[sysctl]\nvm.swappiness="10"'), baseline], []],
    ['with the same number in another base', [db('[sysctl]\nvm.swappiness=0xa'), baseline], []],
    ['with the same value on some nodes', [db('[sysctl]\nuname_regex=x86\nvm.swappiness=10'), baseline], []],
    ['that meets a floor', [db('[sysctl]\nvm.swappiness=30'), scopeConfigMap(swappiness('>20'))], []],
    ['below a floor', [db(), scopeConfigMap(swappiness('>20'))], one],
    ['as a floor that is met', [db('[sysctl]\nvm.swappiness=>5'), baseline], []],
    ["under its pool's scope", [db(), scopeConfigMap(swappiness('5'), 'db')], one],
    ["beside another pool's", [db(), scopeConfigMap(swappiness('5'), 'web')], []],
    ["beside another namespace's", [db(), scopeConfigMap(swappiness('5'), undefined, 'other')], []],
    [
      "that its pool's scope restores",
      [db(), scopeConfigMap(swappiness('5')), scopeConfigMap(swappiness('1'), 'db')],
      [],
    ],
    ["under one cluster's scope", [db(), blueScope], one],
    [
      'that this cluster does not get',
      [db(), forBlue(source('b', 'db', tuned('', { rule: { priority: 1 } }))), blueScope],
      [],
    ],
    ['beside a FleetTuning for other pools', [db(), fleetTuning({ nodePools: ['web'], sysctls: swappiness('5') })], []],
    [
      "in a NodePool's ConfigMap, under its control plane's scope",
      [
        adminConfigMap('a', tuned('[sysctl]\nvm.swappiness=1')),
        nodePool('p', 'red', 'a'),
        nodePool('q', 'eu.blue', 'a'),
        scopeConfigMap(swappiness('5'), 'q', 'clusters-eu-blue'),
      ],
      one,
    ],
    [
      'whose source ignores the rule',
      [
        withMetadata(db(), { annotations: { ...db().metadata.annotations, ...ignoring('KeyOverridden').annotations } }),
        baseline,
      ],
      [],
    ],
    ['under a FleetTuning that ignores it', [db(), withMetadata(baseline, ignoring('KeyOverridden'))], []],
    [
      'under a scope that ignores it',
      [db(), withMetadata(scopeConfigMap(swappiness('5')), ignoring('KeyOverridden'))],
      [],
    ],
  ])('%s', async ([, objects, expected]) => {
    expect(await losers(objects)).toEqual(expected);
  });

  it('of a stock profile may be tuned', async () => {
    const profileDirs = [folderWith({ 'balanced/tuned.conf': '[sysctl]\nvm.swappiness=1' })];
    expect(await losers([db('[main]\ninclude=balanced'), baseline], { profileDirs })).toEqual([]);
  });

  it('meets each FleetTuning that may select its cluster, and says what it assumes', async () => {
    const objects = [
      db(),
      fleet('a', { ...labelled({ env: 'dev' }), sysctls: swappiness('1') }),
      fleet('b', { ...labelled({ env: 'prod' }), sysctls: swappiness('5') }),
    ];
    expect(await findingsIn(yamlOf(...objects))).toMatchObject([
      { message: expect.stringContaining('its clusterSelector, env in (prod), is taken to match') },
    ]);
    expect(await losers(objects, { clusterLabels: { env: 'prod' } })).toEqual(one);
    expect(await losers(objects, { clusterLabels: { env: 'dev' } })).toEqual([]);
  });

  it('is checked in each overlay', async () => {
    const folder = folderWith({
      'a/db.yaml': yamlOf(db()),
      'b/db.yaml': yamlOf(db('')),
      'fleet.yaml': yamlOf(baseline),
    });
    expect(await findingsAt([folder])).toMatchObject([{ file: `${folder}/a/db.yaml`, rule: 'KeyOverridden' }]);
  });
});

describe('under the Node Tuning Operator', () => {
  const found = async (data: string, spec: object = { sysctls: swappiness('10') }) =>
    (await findingsIn(yamlOf(db(data), fleetTuning(spec)), { openshift: true })).map(
      ({ text, message }) => `${text}: ${message}`,
    );
  const layered = '[main]\ninclude=openshift-node,-tunebridge-db';

  it('a layer loses to the profile, or never reaches it', async () => {
    expect(await found(layered)).toEqual([]);
    expect(await found(`${layered}\n[sysctl]\nvm.swappiness=1`)).toEqual([
      expect.stringMatching(
        /^vm.swappiness=1: .*vm.swappiness=10 of the FleetTuning baseline at standard input:\d+ does not have its effect: the profile "db"/,
      ),
    ]);
    expect(await found('[main]\ninclude=openshift-node')).toEqual([
      expect.stringMatching(/^- profile: db: .*add "-tunebridge-db"/),
    ]);
  });

  it('a default may yield', async () => {
    expect(await found(`${layered}\n[sysctl]\nvm.swappiness=1`, { defaults: swappiness('10') })).toEqual([]);
  });

  it('a default must not replace a profile that is included before it', async () => {
    const base = tuned('[sysctl]\nvm.swappiness=1', { name: 'base', rule: false });
    const including = (names: string) =>
      losers([db(`[main]\ninclude=${names}`, base), fleetTuning({ defaults: swappiness('10') })], { openshift: true });
    expect(await including('base,-tunebridge-db')).toEqual(['vm.swappiness=1']);
    expect(await including('-tunebridge-db,base')).toEqual([]);
    expect(await including('base')).toEqual([]);
  });

  it("--target agent brings back the agent's order", async () => {
    expect(
      await losers([db('[main]\ninclude=openshift-node'), baseline], { openshift: true, target: 'agent' }),
    ).toEqual([]);
  });
});

describe("a layer's key", () => {
  const lost = ['vm.swappiness: "10"'];
  const forDb = fleetTuning({ nodePools: ['db'], sysctls: swappiness('10') });

  it.for<[string, unknown[], string[]]>([
    ['of a FleetTuning, under a scope', [baseline, scopeConfigMap(swappiness('5'), 'db')], lost],
    ['cancelled by a scope', [baseline, scopeConfigMap({ 'vm.dirty_bytes': '65536' })], ['vm.dirty_ratio: "15"']],
    ["above a scope's floor", [baseline, scopeConfigMap(swappiness('>5'))], []],
    ['of other pools', [forDb, scopeConfigMap(swappiness('5'), 'web')], []],
    [
      "that its pool's scope restores",
      [forDb, scopeConfigMap(swappiness('5')), scopeConfigMap(swappiness('10'), 'db')],
      [],
    ],
    ['as a default', [fleetTuning({ defaults: swappiness('10') }), scopeConfigMap(swappiness('5'))], []],
    [
      'of a scope, under narrower ones',
      [
        scopeConfigMap(swappiness('1')),
        scopeConfigMap(swappiness('2'), 'db'),
        scopeConfigMap(swappiness('3'), undefined, 'cp', 'blue'),
      ],
      [],
    ],
  ])('%s', async ([, objects, expected]) => {
    expect(await losers(objects)).toEqual(expected);
  });
});

it('a FleetTuning whose kind is misspelt is not passed over', async () => {
  expect(await findingsIn(yamlOf({ ...baseline, kind: 'Fleettuning' }))).toMatchObject([
    { severity: 'error', text: 'kind: Fleettuning', message: expect.stringContaining('"FleetTuning"') },
  ]);
});

it('a FleetTuning has a name that a server takes', async () => {
  expect(verdicts(await findingsIn(yamlOf(fleet('Base line', {}))))).toEqual(['error InvalidFleetTuning']);
});

describe('spec.defaults', () => {
  it.for<[object, string, string]>([
    [{ defaults: swappiness('low') }, 'error InvalidSysctlValue', 'vm.swappiness: low'],
    [{ defaults: { 'vm.swapiness': '1' } }, 'warning UnknownSysctl', 'vm.swapiness: "1"'],
    [
      { sysctls: swappiness('1'), defaults: { '-vm.swappiness': '2' } },
      'error InvalidFleetTuning',
      '-vm.swappiness: "2"',
    ],
  ])('is faulted in %j', async ([spec, verdict, text]) => {
    const findings = await findingsIn(yamlOf(fleetTuning(spec)));
    expect([verdicts(findings), findings[0]?.text]).toEqual([[verdict], text]);
  });

  it('keeps an error that the annotation names', async () => {
    const bad = withMetadata(fleetTuning({ defaults: swappiness('low') }), ignoring('InvalidSysctlValue'));
    expect(verdicts(await findingsIn(yamlOf(bad)))).toEqual(['error InvalidSysctlValue']);
  });
});

describe('two FleetTunings', () => {
  const pair = (a: object, b: object) =>
    yamlOf(fleet('b', { sysctls: swappiness('2'), ...b }), fleet('a', { sysctls: swappiness('1'), ...a }));
  const expression = (operator: string, values?: string[]) => ({
    clusterSelector: { matchExpressions: [{ key: 'env', operator, values }] },
  });
  const [prod, eu] = [labelled({ env: 'prod' }), labelled({ region: 'eu' })];
  const inTeam = (team: string) => ({ namespaceSelector: { matchLabels: { team } } });

  it.for<[string, object, object, string?]>([
    ['for every cluster', {}, {}, 'error'],
    ['of which one selects more', prod, {}, 'error'],
    ['with a longer list of values', prod, expression('In', ['dev', 'prod']), 'error'],
    ['where one only denies a value', prod, expression('NotIn', ['dev']), 'error'],
    [
      'with keys that cancel',
      { sysctls: { 'vm.dirty_ratio': '5' } },
      { sysctls: { 'vm.dirty_bytes': '65536' } },
      'error',
    ],
    [
      'with two defaults',
      { sysctls: {}, defaults: swappiness('1') },
      { sysctls: {}, defaults: swappiness('2') },
      'error',
    ],
    ['with a pool in common', { nodePools: ['db', 'web'] }, { nodePools: ['web'] }, 'error'],
    ['that may overlap', prod, eu, 'note'],
    ['that may meet in a namespace', prod, inTeam('db'), 'note'],
    ['for other clusters', prod, labelled({ env: 'dev' })],
    ['of which one denies the label', prod, expression('DoesNotExist')],
    ['for other namespaces', inTeam('db'), inTeam('web')],
    ['for other pools', { nodePools: ['db'] }, { nodePools: ['web'] }],
    ['that agree', {}, { sysctls: { '-vm.swappiness': '1' } }],
    ['of which one is a floor that is met', { sysctls: swappiness('>1') }, {}],
    ['of which one is a default', {}, { sysctls: {}, defaults: swappiness('2') }],
  ])('%s', async ([, a, b, severity]) => {
    expect(verdicts(await findingsIn(pair(a, b)))).toEqual(severity ? [`${severity} KeySetTwice`] : []);
  });

  it('name the labels that would make them meet, and with those they must', async () => {
    expect(await findingsIn(pair(prod, eu))).toMatchObject([
      {
        text: 'vm.swappiness: "2"',
        message: expect.stringContaining('a cluster with region=eu,env=prod would get both'),
      },
    ]);
    expect(await findingsIn(pair(prod, eu), { clusterLabels: { env: 'prod', region: 'eu' } })).toMatchObject([
      {
        severity: 'error',
        message: expect.stringMatching(
          /FleetTuning a at standard input:\d+ overrides vm.swappiness=2 of the FleetTuning b/,
        ),
      },
    ]);
    expect(await findingsIn(pair(prod, eu), { clusterLabels: { env: 'prod' } })).toEqual([]);
  });

  it('are found behind hundreds that only may overlap', async () => {
    const others = Array.from({ length: 210 }, (_, n) =>
      fleet(`f${n}`, { ...labelled({ [`l${n}`]: 'x' }), sysctls: { 'fs.file-max': `${100_000 + n}` } }),
    );
    const twins = ['f0', 'f209'].map((name) =>
      fleet(`twin-${name}`, { ...labelled({ [`l${name.slice(1)}`]: 'x' }), sysctls: { 'fs.file-max': '99999' } }),
    );
    const found = verdicts(await findingsIn(yamlOf(...others, ...twins)));
    expect(found.filter((one) => !one.startsWith('note'))).toEqual(['error KeySetTwice', 'error KeySetTwice']);
  });

  it('are found among hundreds for one cluster each', async () => {
    const own = Array.from({ length: 300 }, (_, n) =>
      fleet(`f${n}`, { ...labelled({ name: `c${n}` }), sysctls: { 'fs.file-max': `${100_000 + n}` } }),
    );
    const twin = fleet('twin', { ...labelled({ name: 'c299' }), sysctls: { 'fs.file-max': '99999' } });
    expect(verdicts(await findingsIn(yamlOf(...own, twin)))).toEqual(['error KeySetTwice']);
  });

  it('overlap just as trying every cluster shows', () => {
    const requirement = fc.record({
      key: fc.constantFrom('a', 'b'),
      negated: fc.boolean(),
      values: fc.option(fc.subarray(['1', '2'], { minLength: 1 }), { nil: undefined }),
    });
    const selector = fc.array(requirement, { maxLength: 3 });
    const valuesOf = (key: string) => [{}, ...['1', '2', '3'].map((value) => ({ [key]: value }))];
    const clusters = valuesOf('a').flatMap((a) => valuesOf('b').map((b) => ({ ...a, ...b })));
    const selected = (one: Selector) => clusters.filter((labels) => selects(one, labels)).length;
    const property = fc.property(selector, selector, (a, b) => {
      const both = selected([...a, ...b]);
      const overlap = overlapOf({ cluster: a, namespace: [] }, { cluster: b, namespace: [] });
      expect(overlap?.isCertain).toBe(both === 0 ? undefined : both === Math.min(selected(a), selected(b)));
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});
