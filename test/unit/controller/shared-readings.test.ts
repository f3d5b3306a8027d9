import { expect, test } from 'vitest';
import { tunedText } from '../../../hack/lib/tuning.js';
import { ClusterView } from '../../../src/plan/cluster-view.js';
import { sourceOf } from '../../../src/source/source.js';
import { readTuning, type TuningReading } from '../../../src/source/tuning.js';
import { checkAcrossPools } from '../../../src/validate/across-pools.js';
import { inputOf } from '../../../src/validate/model.js';
import { review } from '../../../src/validate/pool.js';
import { inputGroupsOf } from '../../../src/validate/validate.js';

const text = `${tunedText().replace('somaxconn', 'somaxcon')}---\n${tunedText({ name: 'rival', value: 1 })}`;
const envelopes = [{ name: 'a' }, { name: 'b' }, { name: 'c', cluster: 'one' }, { name: 'd', pool: 'other' }].map(
  (one) => ({ namespace: 'cp', pool: 'workers', text, findings: [], ...one }),
);

function outcome(read: () => TuningReading) {
  const inputs = envelopes.map((envelope) => inputOf(envelope, read()));
  const view = new ClusterView('tuning');
  for (const one of envelopes) view.setSource(one.name, { source: sourceOf(one, read()), misdirected: false });
  return {
    found: inputGroupsOf(inputs).flatMap((group) => [...review({ group, isOpenShift: true, isPartial: false })]),
    acrossPools: [...checkAcrossPools(inputs)],
    plan: view.planAll(),
  };
}

test('sources that share the reading of their text are checked and planned as if each had its own', () => {
  const shared = readTuning(text);
  const apart = outcome(() => readTuning(text));
  expect(apart.found.flatMap(([, findings]) => findings).length).toBeGreaterThan(3);
  expect(outcome(() => shared)).toEqual(apart);
});
