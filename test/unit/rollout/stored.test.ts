import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { faultIn, formatLedger, ledgerSchema, parseLedger } from '../../../src/rollout/ledger.js';
import { readFleetSpec } from '../../../src/rollout/plan.js';
import { fleetTuning } from '../../support/generated.js';
import { findingsIn, yamlOf } from '../../support/tuning-files.js';

test.for(['ledger-v1.json', 'ledger-v1-problem.json'])('%s is written back as the same text', (name) => {
  const text = readFileSync(new URL(`../../fixtures/${name}`, import.meta.url), 'utf8');
  expect(formatLedger(ledgerSchema.parse(JSON.parse(text)), text)).toBe(text);
});

function contentIn(cluster: string, stable: object): any {
  const ledger = parseLedger(
    JSON.stringify({ version: 1, cluster, holdings: { a: { uid: '', stable } }, problems: [] }),
  );
  return typeof ledger === 'string' ? ledger : ledger.holdings.a?.stable;
}

test('ledgers with the same keys share them, and they are checked once', () => {
  const stable = { sysctls: { 'vm.swappiness': '1' }, defaults: { 'vm.dirty_ratio': '5' } };
  const [blue, green] = [contentIn('blue', stable), contentIn('green', stable)];
  expect(green.sysctls).toBe(blue.sysctls);
  expect(green.defaults).toBe(blue.defaults);

  let checks = 0;
  const sysctls = new Proxy(stable.sysctls, { ownKeys: (keys) => (checks++, Reflect.ownKeys(keys)) });
  faultIn({ sysctls });
  const once = checks;
  faultIn({ sysctls });
  expect(checks).toBe(once);
});

test('every ledger with a bad key is refused, and keys keep their order', () => {
  for (const cluster of ['blue', 'green'])
    expect(contentIn(cluster, { sysctls: {}, defaults: { 'vm.swappiness': '1 # low' } })).toContain('comment');
  const keys = ['vm.dirty_ratio', 'vm.swappiness'];
  const orders = [keys, keys.toReversed()];
  const read = orders.map((order) =>
    contentIn('blue', { sysctls: Object.fromEntries(order.map((key) => [key, '5'])) }),
  );
  expect(read.map(({ sysctls }) => Object.keys(sysctls))).toEqual(orders);
});

test.for<[object, string, string]>([
  [{ firmware: [] }, 'spec.firmware', 'firmware: []'],
  [{ rollout: { phases: [] } }, 'spec.rollout.phases', 'phases: []'],
  [{ rollout: { retryAfter: null } }, 'spec.rollout.retryAfter', 'retryAfter: null'],
  [
    { clusterSelector: { matchExpressions: [{ key: 'a', operator: 'Exists', weight: 1 }] } },
    'spec.clusterSelector.matchExpressions.0.weight',
    'weight: 1',
  ],
])('the controller and validate both refuse %j', async ([spec, field, text]) => {
  expect(readFleetSpec(spec)).toBe(`${field}: this release does not know this field; upgrade tunebridge, or remove it`);
  expect(await findingsIn(yamlOf(fleetTuning(spec)))).toMatchObject([
    { rule: 'UnknownField', severity: 'error', text },
  ]);
});

test('a value that only a newer CRD allows is named too', () => {
  expect(readFleetSpec({ rollout: { onFailure: 'Retry' } })).toMatch(
    /^spec.rollout.onFailure: this release cannot read/,
  );
});
