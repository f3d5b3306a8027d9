import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { defaultTargetNamespace } from '../../../src/api/names.js';
import { loadInputs } from '../../../src/cli/common/manifests.js';
import { effectsOn } from '../../../src/explain/effects.js';
import { explain } from '../../../src/explain/explain.js';
import { fromFiles } from '../../../src/explain/from-files.js';
import { AgentProfiles } from '../../../src/tuned/desired/choose.js';
import { overridesIn } from '../../../src/tuned/desired/overrides.js';
import { rulingsOn } from '../../../src/tuned/desired/rulings.js';
import { layersFrom, overlay } from '../../../src/tuned/desired/tuning.js';
import { flatten, stackOf } from '../../../src/tuned/layers/stack.js';
import { builtInPlugins } from '../../../src/tuned/plugins/registry.js';
import { checkSysctlsTogether } from '../../../src/tuned/sysctl/cancelling.js';
import { validateFiles } from '../../../src/validate/files/report.js';
import { fleetTuning, scopeConfigMap } from '../../support/generated.js';
import { source, tuned, yamlOf } from '../../support/tuning-files.js';

type Keys = Record<string, string>;

/** Where a floor meets a ceiling, validate may warn once more, since it does not count on a FleetTuning to reconcile them. */
const keys: fc.Arbitrary<Keys> = fc
  .tuple(
    fc.dictionary(fc.constant('vm.max_map_count'), fc.constantFrom('70000', '90000', '>60000', '>80000')),
    fc.constantFrom<Keys>({}, { 'vm.dirty_ratio': '10' }, { 'vm.dirty_ratio': '20' }, { 'vm.dirty_bytes': '8192' }),
  )
  .map(([count, dirty]) => ({ ...count, ...dirty }));
const pairsOf = (some: readonly { key: string; value?: string }[]) =>
  [...new Set(some.map(({ key, value }) => `${key}=${value}`))].toSorted();

test('diff, explain, validate and status say what the agent does, whatever the profile and the layers', async () => {
  const agrees = async (own: Keys, defaults: Keys, sysctls: Keys, global: Keys, pool: Keys) => {
    const manifest = tuned(['[sysctl]', ...Object.entries(own).map((pair) => pair.join('='))].join('\n'));
    const tuneds = [{ name: 'net', hostedName: 'net', annotations: {}, spec: manifest.spec }];
    const layers = [
      { name: 'fleettuning/baseline', sysctls },
      { name: 'fleettuning/soft', sysctls: {}, defaults },
      { name: 'global', sysctls: global },
      { name: 'pool', sysctls: pool },
    ];
    const given = flatten(layers, 'db');
    const profile = new AgentProfiles(tuneds, [], { plugins: builtInPlugins, allowsProgramKeys: false }).read('net');
    const written = overlay({ ...profile, diagnostics: [] }, layersFrom(given, false)).assignments;
    const undone = checkSysctlsTogether(written.map(({ key, value = '' }) => ({ key, value })));
    const onNode = pairsOf(written.filter(({ key }) => !undone.some(({ cancelled }) => cancelled === key)));
    const reported = pairsOf(overridesIn(rulingsOn(profile, given)).filter((one) => one.profile));

    const text = yamlOf(
      source('db', 'db', manifest),
      fleetTuning({ sysctls }),
      { ...fleetTuning({ defaults }), metadata: { name: 'soft' } },
      scopeConfigMap(global),
      scopeConfigMap(pool, 'db'),
    );
    const { inputs, surroundings } = await loadInputs(['-'], { stdin: Readable.from([Buffer.from(text)]) });
    const question = fromFiles(inputs, surroundings, { pool: 'db', nodeLabels: {} });
    const explained = Object.entries('choose' in question ? {} : (explain(question).sections.sysctl ?? {}));
    const effects = effectsOn('db', { tuneds: [] }, { tuneds, keys: stackOf(layers, 'db', (key) => key) });
    const findings = validateFiles(inputs, { ...surroundings, targetNamespace: defaultTargetNamespace });
    const losersIn = (some: readonly object[]) =>
      [...new Set(JSON.stringify(some).match(/\S+(?= of the profile)/g))]
        .map((one) => one.replace(/.*"/, ''))
        .toSorted();

    expect({
      explain: pairsOf(explained.flatMap(([key, { value, inEffect }]) => (inEffect ? { key, value } : []))),
      diff: pairsOf(effects.flatMap((one) => (one.kind === 'setting' ? { key: one.key, value: one.after } : []))),
      diffWarns: losersIn(effects),
      validateWarns: losersIn(findings.filter(({ rule }) => rule === 'KeyOverridden')),
    }).toEqual({ explain: onNode, diff: onNode, diffWarns: reported, validateWarns: reported });
  };
  await fc.assert(fc.asyncProperty(keys, keys, keys, keys, keys, agrees), {
    numRuns: 100,
    seed: 1,
  });
});
