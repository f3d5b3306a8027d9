import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { formatLedger, ledgerSchema } from '../../../src/rollout/ledger.js';
import { readFleetSpec } from '../../../src/rollout/plan.js';
import { fleetTuning } from '../../support/generated.js';
import { findingsIn, yamlOf } from '../../support/tuning-files.js';

test.for(['ledger-v1.json', 'ledger-v1-problem.json'])('%s is written back as the same text', (name) => {
  const text = readFileSync(new URL(`../../fixtures/${name}`, import.meta.url), 'utf8');
  expect(formatLedger(ledgerSchema.parse(JSON.parse(text)), text)).toBe(text);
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
