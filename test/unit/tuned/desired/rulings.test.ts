import { expect, test } from 'vitest';
import { AgentProfiles } from '../../../../src/tuned/desired/choose.js';
import { overridesIn } from '../../../../src/tuned/desired/overrides.js';
import { rulingsOn } from '../../../../src/tuned/desired/rulings.js';
import { builtInPlugins } from '../../../../src/tuned/plugins/registry.js';

test.for([
  [2048, 1],
  [1_048_576, 0],
])('with huge pages of %i kB by default, a layer overrides %i lines for the pool of 2 MiB', ([sizeKb, count]) => {
  const data = '[sysfs]\n/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages=128';
  const tuned = { name: 'db', hostedName: 'db', annotations: {}, spec: { profile: [{ name: 'db', data }] } };
  const profile = new AgentProfiles([tuned], [], { plugins: builtInPlugins, allowsProgramKeys: false }).read('db');
  const keys = [{ key: 'vm.nr_hugepages', value: '512', layer: 'global', isOptional: false }];
  expect(overridesIn(rulingsOn(profile, keys, sizeKb)).length).toBe(count);
});
