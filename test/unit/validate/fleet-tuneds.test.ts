import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import { loadInputs } from '../../../src/cli/common/manifests.js';
import { explain } from '../../../src/explain/explain.js';
import { fromFiles } from '../../../src/explain/from-files.js';
import { sourceConfigMap } from '../../../src/fleet/layer-objects.js';
import { planOf } from '../../../src/rollout/plan.js';
import { envelopeOf } from '../../../src/source/source.js';
import { checkConfigMap } from '../../../src/webhook/check.js';
import { configMapToCheck } from '../../../src/webhook/validate-configmap.js';
import { fleetTuning, scopeConfigMap } from '../../support/generated.js';
import { findingsIn, source, type TunedShape, tuned, verdicts, yamlOf } from '../../support/tuning-files.js';

const swappiness = (value: number | string) => `[sysctl]\nvm.swappiness=${value}`;
const whole = (data: string, shape?: TunedShape) => {
  const { metadata, spec } = tuned(data, shape);
  return { name: metadata.name, ...spec };
};
const carrier = (name: string, one: object, spec: object = {}, annotations?: object) => ({
  ...fleetTuning({ tuneds: [one], ...spec }),
  metadata: { name, annotations },
});
const where = (matchLabels: object) => ({ clusterSelector: { matchLabels } });
const [dev, prod] = [where({ env: 'dev' }), where({ env: 'prod' })];
const found = async (...objects: unknown[]) =>
  (await findingsIn(yamlOf(...objects))).map(({ severity, rule, text }) => `${severity} ${rule} | ${text}`);

describe("a FleetTuning's Tuned", () => {
  it.for([
    swappiness('ten'),
    '[sysctl]\nvm.swapiness=1',
    '[sysclt]\nvm.swappiness=1',
    'vm.swappiness=1',
    '[main]\ninclude=nowhere',
    '[bootloader]\ncmdline=hugepagesz=1G hugepagesz=1G isolcpus=1 isolcpus=2',
  ])("gets a source's findings, on its own lines, for %j", async (data) => {
    const expected = await found(source('s', 'w', tuned(data)));
    expect(expected).not.toEqual([]);
    expect(await found(carrier('a', whole(data)))).toEqual(expected);
    expect(await found(carrier('a', whole(data), { nodePools: ['w', 'x'], ...prod }))).toEqual(expected);
  });

  it('is checked though its FleetTuning has other errors, or is not for the cluster', async () => {
    const bad = whole(swappiness('ten'));
    expect(await found(carrier('a', bad, { rollout: { soak: 'x' } }))).toHaveLength(2);
    const elsewhere = await findingsIn(yamlOf(carrier('a', bad, prod)), { clusterLabels: {} });
    expect(verdicts(elsewhere)).toEqual(['error InvalidSysctlValue']);
  });

  it('obeys the annotation, unless the controller refuses the spec', async () => {
    const ignore = { 'tunebridge.dev/ignore': 'UnknownSysctl,SchemaViolation' };
    expect(await found(carrier('a', whole('[sysctl]\nvm.swapiness=1'), {}, ignore))).toEqual([]);
    const refused = carrier('a', whole(swappiness(1), { rule: { priority: -1 } }), {}, ignore);
    expect(await found(refused)).toEqual(['error SchemaViolation | priority: -1']);
    expect(planOf(fleetTuningSpecSchema.parse(refused.spec))).toContain('the priority is -1');
  });

  it('is faulted once for a name that cannot be, and for a rule inside its text', async () => {
    expect(await found(carrier('a', whole(swappiness(1), { name: 'Net', profile: 'net' })))).toEqual([
      'error InvalidFleetTuning | - name: Net',
    ]);
    const swallowed = { ...whole('[main]\nrecommend:'), recommend: undefined };
    expect(await found(carrier('a', swallowed))).toEqual(['error MisplacedField | recommend:']);
  });

  it("includes, and is included by, the pool's sources", async () => {
    const [base, user] = [{ name: 'base', rule: false } as const, '[main]\ninclude=base'];
    expect(await found(carrier('a', whole(user)), source('s', 'w', tuned(swappiness(1), base)))).toEqual([]);
    expect(await found(carrier('a', whole(user), prod), source('s', 'w', tuned(swappiness(1), base)))).toEqual([
      'note UnusedProfile | - name: base',
    ]);
    expect(await found(carrier('a', whole(swappiness(1), base)), source('s', 'w', tuned(user)))).toEqual([]);
    const elsewhere = carrier('a', whole(user), { nodePools: ['x'] });
    expect(await found(elsewhere, source('s', 'w', tuned(swappiness(1), base)))).toContain(
      'warning UnknownProfile | include=base',
    );
  });

  it.for([{}, prod])("clashes with a source's name, profile and priority, under the selectors %j", async (spec) => {
    const rules = async (shape: TunedShape, name = 'zz') =>
      verdicts(
        await findingsIn(
          yamlOf(carrier('a', whole(swappiness(1)), spec), source(name, 'w', tuned(swappiness(2), shape))),
        ),
      );
    for (const name of ['aa', 'zz']) expect(await rules({}, name)).toEqual(['warning DuplicateTuned']);
    expect(await rules({ name: 'other', profile: 'net' })).toContain('error ProfileConflict');
    expect(await rules({ name: 'other', rule: { priority: 5 } })).toContain('warning RuleNeverWins');
  });

  it.for<[object, object, string[]]>([
    [dev, prod, []],
    [{ nodePools: ['w'], ...dev }, { nodePools: ['x'], ...prod }, []],
    [prod, prod, ['error DuplicateTuned']],
    [prod, {}, ['error DuplicateTuned']],
    [{}, prod, ['error DuplicateTuned']],
    [prod, where({ region: 'eu' }), ['note DuplicateTuned', 'note ProfileConflict']],
  ])("meets another FleetTuning's, between %j and %j", async ([one, other, expected]) => {
    const text = yamlOf(carrier('a', whole(swappiness(1)), one), carrier('b', whole(swappiness(2)), other));
    expect([...new Set(verdicts(await findingsIn(text)))]).toEqual(expected);
  });

  it('loses a key only to a layer that may reach its nodes', async () => {
    const [own, sysctls] = [carrier('a', whole(swappiness(1)), dev), { 'vm.swappiness': '2' }];
    const overridden = ['warning KeyOverridden | vm.swappiness=1'];
    expect(await found(own, scopeConfigMap(sysctls, 'w'))).toEqual(overridden);
    expect(await found(own, fleetTuning({ sysctls, ...dev }))).toEqual(overridden);
    expect(await found(own, fleetTuning({ sysctls, ...prod }))).toEqual([]);
  });
});

it.for<[object, string]>([
  [
    {
      stages: [
        { name: 'dev', ...dev },
        { name: 'prod', ...prod, soak: 'long' },
      ],
    },
    'soak: long',
  ],
  [{ stages: [{ name: 'all' }, { name: 'prod', ...prod }] }, '- name: prod'],
  [{ stages: [{ name: 'prod', approval: 'manual' }] }, 'approval: manual'],
  [
    {
      checks: [
        { name: 'a', query: 'up == 0' },
        { name: 'b', query: '' },
      ],
    },
    'query: ""',
  ],
  [{ windows: [{ duration: '1h', schedule: 'never' }] }, 'schedule: never'],
  [{ windows: [{ schedule: '0 2 * * *', duration: '1h', timeZone: 'Mars/Base' }] }, 'timeZone: Mars/Base'],
  [{ soak: '1m', revertAfter: 'soon' }, 'revertAfter: soon'],
])('the rollout %j is faulted at %j', async ([rollout, text]) => {
  expect(await found(fleetTuning({ rollout }))).toEqual([`error InvalidFleetTuning | ${text}`]);
});

function generated(cluster: string, one: ReturnType<typeof whole>) {
  const content = { keys: [], tuneds: [{ layer: 'fleettuning/a', tuned: one }] };
  const { data, ...metadata } = sourceConfigMap({ cluster, generator: undefined }, 'ALL', content);
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'cp', ...metadata }, data };
}

describe('explain, from files', () => {
  async function settingIn(objects: unknown[], clusterLabels?: Record<string, string>) {
    const text = yamlOf(...objects);
    const { inputs, surroundings } = await loadInputs(['-'], {
      clusterLabels,
      stdin: Readable.from([Buffer.from(text)]),
    });
    const question = fromFiles(inputs, surroundings, { pool: 'w', cluster: 'blue', nodeLabels: {} });
    if ('choose' in question) throw new Error('the inputs are ambiguous');
    const { value, origin } = explain(question).sections.sysctl?.['vm.swappiness'] ?? {};
    return [value, origin?.fleetTuning, text.split('\n')[(origin?.line ?? 0) - 1]?.trim()];
  }

  it('names the FleetTuning that selects the cluster, and the line', async () => {
    const both = [carrier('a', whole(swappiness(1)), dev), carrier('b', whole(swappiness(2)), prod)];
    expect(await settingIn(both, { env: 'prod' })).toEqual(['2', 'b', 'vm.swappiness=2']);
    expect((await settingIn([carrier('a', whole(swappiness(1)), { nodePools: ['x'] })]))[0]).toBeUndefined();
  });

  it('finds it in a generated source', async () => {
    expect(await settingIn([generated('blue', whole(swappiness(1)))])).toEqual(['1', 'a', 'vm.swappiness=1']);
  });
});

describe('the webhook', () => {
  const toCheck = (object: unknown) =>
    configMapToCheck({ uid: '1', operation: 'CREATE', namespace: 'cp', name: 's', object });
  const problems = (own: unknown, ...others: ReturnType<typeof generated>[]) =>
    checkConfigMap({
      configMap: toCheck(source('s', 'w', own))!,
      others: others.map(({ metadata, data }) => envelopeOf({ ...metadata, data })),
      settings: { targetNamespace: 'target' },
    }).map(({ severity, reason, message }) => `${severity} ${reason} ${message}`);

  it("lets the controller's own source pass, whatever its Tuneds say", () => {
    expect(toCheck(generated('blue', whole(swappiness('ten'))))).toBeUndefined();
  });

  it('knows their profiles, and takes two revisions in two clusters for no clash', () => {
    const base = (value: number) => whole(swappiness(value), { name: 'base', rule: false });
    const user = tuned('[main]\ninclude=base');
    expect(problems(user)).toEqual([expect.stringContaining('UnknownProfile')]);
    expect(problems(user, generated('blue', base(1)), generated('green', base(2)))).toEqual([]);
  });

  it('refuses a profile that any cluster has from a FleetTuning with another text', () => {
    const clusters = [1, 1, 2].map((value, index) => generated(`c${index}`, whole(swappiness(value))));
    expect(problems(tuned(swappiness(1), { name: 'mine', profile: 'net' }), ...clusters)).toContainEqual(
      expect.stringMatching(/^error ProfileConflict .* in the FleetTuning a/),
    );
  });
});
