import { describe, expect, test } from 'vitest';
import { conditionOf, type FleetTuningStatus, fleetTuningSpecSchema } from '../../../src/api/fleet-tuning.js';
import type { Override } from '../../../src/api/profile.js';
import type { NodeGroup } from '../../../src/api/roll-call.js';
import { editOfKey } from '../../../src/rollout/edits.js';
import { generate, holdingsBehind } from '../../../src/rollout/generate.js';
import { nextHoldings } from '../../../src/rollout/holdings.js';
import { type Holdings, inForce, inheritedUid, layersOf } from '../../../src/rollout/ledger.js';
import { orphansIn, withoutTakenKeys } from '../../../src/rollout/orphans.js';
import { planOf } from '../../../src/rollout/plan.js';
import { rolloutStatusOf } from '../../../src/rollout/status.js';
import { stepRollout } from '../../../src/rollout/step.js';
import type { RolloutCluster } from '../../../src/rollout/targets.js';
import { flatten, fleetLayer, type Layer, sysctlsOf } from '../../../src/tuned/layers/stack.js';

const [KEY, RATIO, BYTES] = ['vm.swappiness', 'vm.dirty_ratio', 'vm.dirty_bytes'];
const labels = { labels: {}, namespaceLabels: {} };

/** Several FleetTunings over three clusters, each a wave. The value "1" of `KEY` stops a node. */
class Fleet {
  readonly tunings = new Map<string, { uid: string; spec: object; manager: string; status: FleetTuningStatus }>();
  ledgers: Holdings[] = [{}, {}, {}];
  scopes: Layer[] = [];
  idle: string[] | undefined;
  unexcused: string[] | undefined;
  overrides: Override[] = [];
  /** Each state that the clusters' values of `KEY` have been in. */
  seen: string[] = [];
  #nowMs = 0;

  apply(name: string, spec: object, manager = 'kubectl'): this {
    const { uid = `uid-${this.#nowMs}`, status = {} } = this.tunings.get(name) ?? {};
    this.tunings.set(name, { uid, status, manager, spec: { ...spec, rollout: { waves: [1, 2, 3], soak: '20s' } } });
    return this;
  }

  delete(name: string): this {
    this.tunings.delete(name);
    return this;
  }

  keysIn(index: number, pool = 'workers'): Record<string, string> {
    return sysctlsOf(flatten([...layersOf(this.ledgers[index]!), ...this.scopes], pool));
  }

  says(name: string, type = 'Ready'): string | undefined {
    const found = conditionOf(this.tunings.get(name)!.status, type);
    return found && `${found.reason}: ${found.message}`;
  }

  run(rounds = 40): this {
    this.seen = [];
    for (let round = 0; round < rounds; round++) {
      for (const name of this.tunings.keys()) this.#step(name);
      const values = this.ledgers.map((_, index) => this.keysIn(index)[KEY]).join();
      if (values !== this.seen.at(-1)) this.seen.push(values);
      this.#nowMs += 10_000;
    }
    return this;
  }

  #step(name: string): void {
    const stored = this.tunings.get(name)!;
    const spec = fleetTuningSpecSchema.parse(stored.spec);
    const existing = Array.from(this.tunings.keys(), (one) => ({ name: one }));
    const clusters = this.ledgers.map((holdings, index): RolloutCluster => {
      const health = this.keysIn(index)[KEY] === '1' ? 'notReady' : 'healthy';
      const nodes: NodeGroup[] = [{ pool: 'workers', health, ids: 'a', idle: this.idle, unexcused: this.unexcused }];
      const otherLayers = [...layersOf(holdings).filter((layer) => layer.name !== fleetLayer(name)), ...this.scopes];
      const seen = { nodes, idle: this.idle ? nodes : [], overrides: this.overrides };
      const orphans = orphansIn(holdings, existing);
      return { ...labels, ...seen, key: `ns/c${index}`, holding: holdings[name], otherLayers, orphans };
    });
    const owned = Object.fromEntries(Object.keys(spec.sysctls).map((key) => [`f:${key}`, {}]));
    const metadata = { managedFields: [{ manager: stored.manager, fieldsV1: { 'f:spec': { 'f:sysctls': owned } } }] };
    const tuning = { name, uid: stored.uid, generation: 1, metadata, status: stored.status };
    const input = { tuning, controller: 'c', plan: planOf(spec), clusters, nowMs: this.#nowMs, awakeSinceMs: 0 };
    const step = stepRollout(input);
    stored.status = JSON.parse(JSON.stringify(rolloutStatusOf(input, step)));
    this.ledgers = this.ledgers.map((holdings, index) => {
      const cluster = `ns/c${index}`;
      const own = { tuning: { ...tuning, status: stored.status }, cluster, labels, spec };
      const next = nextHoldings(holdings, [{ ...own, grant: step?.grants?.get(cluster) }]);
      return withoutTakenKeys(next, orphansIn(next, existing));
    });
  }
}

const setting = (value: string) => ({ sysctls: { [KEY]: value, [RATIO]: '15' } });
const started = () => new Fleet().apply('m', setting('10')).run();

describe.each(['a', 'z'])('the FleetTuning m, renamed to %s', (heir) => {
  const orders: [string, (fleet: Fleet, spec: object) => string[]][] = [
    ['first', (fleet, spec) => fleet.delete('m').run().apply(heir, spec).run().seen],
    ['last', (fleet, spec) => [...fleet.apply(heir, spec).run().seen, ...fleet.delete('m').run().seen]],
    ['during the waves', (fleet, spec) => [...fleet.apply(heir, spec).run(3).seen, ...fleet.delete('m').run().seen]],
  ];

  test.each(orders)('and deleted %s, hands over in waves and leaves nothing', (_, rename) => {
    const fleet = started();
    expect([...new Set(rename(fleet, setting('20')))]).toEqual(['10,10,10', '20,10,10', '20,20,10', '20,20,20']);
    expect([fleet.says(heir), fleet.says(heir, 'Conflicted')]).toEqual([
      expect.stringMatching(/^RolledOut/),
      undefined,
    ]);
    expect(fleet.ledgers.map(Object.keys)).toEqual([[heir], [heir], [heir]]);
  });

  test.each(orders)('and deleted %s, keeps a bad value from all but the first cluster', (_, rename) => {
    const fleet = started();
    expect([...new Set(rename(fleet, setting('1')))]).toEqual(['10,10,10', '1,10,10']);
    expect([fleet.says(heir), fleet.keysIn(0)]).toEqual([expect.stringMatching(/^RolledBack/), setting('10').sysctls]);
  });

  test('with no other change, needs no waves once the old one goes', () => {
    const fleet = started().apply(heir, setting('10')).run().delete('m').run(4);
    expect([fleet.says(heir), Object.keys(fleet.ledgers[2]!)]).toEqual(['RolledOut: it changes no cluster', [heir]]);
  });

  test('leaves the keys and pools that are not taken over, also through a rebuild', () => {
    const spec = { nodePools: ['workers'], sysctls: { [KEY]: '20' } };
    const fleet = started().delete('m').apply(heir, spec).run();
    const wanted = [setting('20').sysctls, setting('10').sysctls];
    expect([fleet.keysIn(0), fleet.keysIn(0, 'db')]).toEqual(wanted);

    fleet.ledgers = fleet.ledgers.map((holdings) => holdingsBehind(generate(layersOf(holdings)), inheritedUid));
    expect(fleet.delete(heir).apply(heir, spec).run().seen).toEqual(['20,20,20']);
    expect([fleet.keysIn(0), fleet.keysIn(0, 'db')]).toEqual(wanted);
  });
});

test('deleting a FleetTuning changes no value, and one that may come back yields to none', () => {
  const fleet = started().apply('z', setting('20')).run();
  fleet.ledgers = fleet.ledgers.map((holdings) => holdingsBehind(generate(layersOf(holdings)), inheritedUid));
  expect(fleet.delete('m').delete('z').apply('z', setting('20')).run().seen).toEqual(['10,10,10']);
  expect(fleet.says('z')).toMatch(/^NotInForce: .* m may be yet to come back/);
});

describe('health', () => {
  test.each<[string, object, Record<string, string>, string]>([
    ['another value', { sysctls: { [KEY]: '10' } }, { [KEY]: '5' }, `NotInForce: ${KEY}=10 is not in force`],
    ['a key that cancels it', { sysctls: { [RATIO]: '10' } }, { [BYTES]: '8192' }, `because ${BYTES}=8192 of the`],
    ['a higher floor', { sysctls: { [KEY]: '10' } }, { [KEY]: '>20' }, `"tunebridge sysctls unset -n ns ${KEY}"`],
    ['a lower floor', { sysctls: { [KEY]: '10' } }, { [KEY]: '>5' }, 'RolledOut'],
    ['the same value', { sysctls: { [KEY]: '10' } }, { [KEY]: '10' }, 'RolledOut'],
    ['a value for its default', { defaults: { [KEY]: '10' } }, { [KEY]: '5' }, 'RolledOut'],
  ])('under a scope with %s', (_, spec, sysctls, words) => {
    const fleet = new Fleet().apply('m', spec).run();
    fleet.scopes = [{ name: 'global', sysctls }];
    expect(fleet.run(1).says('m')).toContain(words);
    expect(fleet.says('m', 'Stalled') !== undefined).toBe(words !== 'RolledOut');
    fleet.scopes = [];
    expect(fleet.run(1).says('m')).toContain('RolledOut');
  });

  test.each<[object, string]>([
    [{ sysctls: { [KEY]: '10' } }, 'NotInForce'],
    [{ sysctls: { [`-${KEY}`]: '10' } }, 'RolledOut: no node could pass or fail it'],
    [{ defaults: { [KEY]: '10' } }, 'RolledOut: no node could pass or fail it'],
  ])('of %j, where the key is idle', (spec, words) => {
    const fleet = new Fleet();
    fleet.idle = [KEY];
    expect(fleet.apply('m', spec).run().says('m')).toContain(words);
    fleet.unexcused = [KEY];
    expect(fleet.run(1).says('m')).toContain('NotInForce');
  });

  test('a key that moves to the defaults changes the nodes on which it then yields', () => {
    const fleet = new Fleet().apply('m', { sysctls: { [KEY]: '10' } }).run();
    fleet.idle = [KEY];
    expect(
      fleet
        .apply('m', { defaults: { [KEY]: '10' } })
        .run()
        .says('m'),
    ).toBe('RolledOut: every wave passed');
  });

  test.each<[object, object, string | undefined]>([
    [{ sysctls: { [RATIO]: '10' } }, { sysctls: { [BYTES]: '8192' } }, `which does not go with ${BYTES}, and that one`],
    [{ defaults: { [KEY]: '10' } }, { defaults: { [KEY]: '20' } }, `the default for ${KEY} is "10" in`],
    [{ defaults: { [KEY]: '10' } }, { sysctls: { [KEY]: '20' } }, undefined],
    [{ sysctls: { [KEY]: '>10' } }, { sysctls: { [KEY]: '20' } }, undefined],
  ])('%j against %j', (first, second, words) => {
    const fleet = new Fleet().apply('a', first).apply('z', second).run();
    expect(fleet.says('z', 'Conflicted')).toEqual(words && expect.stringContaining(words));
  });

  test('the profile keys that it overrides are named', () => {
    const fleet = started();
    fleet.overrides = [{ key: KEY, value: '2', profile: 'db', by: { key: KEY, value: '10', layer: 'fleettuning/m' } }];
    const words = `${KEY}=10 overrides ${KEY}=2 of the profile "db", in ns/c0 and 2 more`;
    expect(fleet.run(1).says('m', 'Overriding')).toContain(`KeyOverridden: ${words}`);
    expect(fleet.says('m')).toContain(`RolledOut: every wave passed; warning: ${words}`);
  });
});

test('a key keeps its edit through later revisions, abandoned ones and a rollback', () => {
  const fleet = started();
  const editors = () =>
    flatten(layersOf(fleet.ledgers[0]!), 'workers').map((key) => editOfKey(inForce(fleet.ledgers[0]!.m), key)?.manager);
  fleet.apply('m', setting('20'), 'alice').run(3);
  fleet.apply('m', { sysctls: { [KEY]: '20', [RATIO]: '5' } }, 'bob').run();
  expect(editors()).toEqual(['bob', 'alice']);
  fleet.apply('m', setting('1'), 'carol').run();
  expect(editors()).toEqual(['bob', 'alice']);
});

test('a revision that was gone back from is marked, and one that is applied again is a step forward', () => {
  const fleet = started();
  const undone = ['20', '10', '20', '10'].map(
    (value) => fleet.apply('m', setting(value)).run().tunings.get('m')?.status.previous?.undone,
  );
  expect(undone).toEqual([undefined, true, undefined, true]);
});
