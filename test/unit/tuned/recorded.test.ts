import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { openShiftDefault, rulesOf } from '../../../src/tuned/selection/pool.js';
import { select } from '../../../src/tuned/selection/select.js';
import { sysctlPath } from '../../../src/tuned/sysctl/conf.js';
import { resolveTexts, valuesOf } from '../../support/profiles.js';

// Model-written inputs. The results were recorded from TuneD 2.28's loader and from the Node Tuning Operator.
const fixture = (name: string): any[] =>
  JSON.parse(readFileSync(new URL(`../../fixtures/${name}.json`, import.meta.url), 'utf8'));

describe("TuneD's loader", () => {
  it.for(fixture('tuned-profiles'))('$name', (recorded) => {
    const resolution = resolveTexts(recorded.load, recorded.profiles, recorded.systemProfiles);
    expect(resolution.faults[0]?.kind).toBe(recorded.error);
    if (recorded.error) return;

    const expected = Object.entries<object>(recorded.expect).map(([name, settings]) => [
      name,
      Object.entries(settings),
    ]);
    expect(valuesOf(resolution)).toEqual(expected);
    for (const { name, type } of resolution.sections.values()) expect(type).toBe(recorded.types?.[name] ?? name);
    expect(resolution.cmdline?.value).toBe(recorded.cmdline);
    for (const [key, path] of Object.entries(recorded.sysctlPaths ?? {}))
      expect(`/proc/sys/${sysctlPath(key)}`).toBe(path);
  });
});

describe("the Node Tuning Operator's choice", () => {
  const stock = {
    name: 'default',
    hostedName: 'default',
    spec: {
      recommend: [
        { priority: 40, profile: 'openshift-node' },
        {
          priority: 30,
          profile: 'openshift-control-plane',
          match: ['control-plane', 'infra'].map((role) => ({ label: `node-role.kubernetes.io/${role}` })),
        },
      ],
    },
  };

  it.for(fixture('selection'))('$name', ({ poolTuneds, nodeLabels, expect: chosen }) => {
    const tuneds = poolTuneds.map(({ metadata: { name }, spec }: any) => ({ name, hostedName: name, spec }));
    expect(select(rulesOf([...tuneds, stock]), nodeLabels).winner?.profile).toBe(chosen);
    expect(select(rulesOf([...tuneds, openShiftDefault]), nodeLabels).winner?.profile).toBe(chosen);
  });
});
