import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { isFailure } from '../../../src/explain/explain.js';
import { openShiftDefault, stockProfile } from '../../../src/tuned/selection/pool.js';
import { asJson, explained, tuned } from './questions.js';

const fixture = (name: string): any[] =>
  JSON.parse(readFileSync(new URL(`../../fixtures/${name}.json`, import.meta.url), 'utf8'));

const inOrder = (sections: object, read: (setting: any) => string) =>
  Object.entries(sections).map(([name, settings]) => [name, Object.entries(settings).map(([k, v]) => [k, read(v)])]);

describe("explain gives what TuneD's loader gave", () => {
  it.for(fixture('tuned-profiles'))('$name', (recorded) => {
    const stock = Object.entries<string>(recorded.systemProfiles ?? {}).map(([name, text]) =>
      stockProfile(name, text, name),
    );
    const explanation = explained([tuned(recorded.profiles, [{ profile: recorded.load, priority: 20 }])], { stock });
    const { faults, sections, types, cmdline } = asJson(explanation);
    expect([faults[0]?.kind, isFailure(explanation)]).toEqual([recorded.error, recorded.error !== undefined]);
    if (recorded.error) return;

    expect(inOrder(sections, ({ value }) => value)).toEqual(inOrder(recorded.expect, String));
    for (const name of Object.keys(sections)) expect(types[name]).toBe(recorded.types?.[name] ?? name);
    expect(cmdline).toBe(recorded.cmdline ?? null);
  });
});

describe('explain picks what the Node Tuning Operator picked', () => {
  it.for(fixture('selection'))('$name', ({ poolTuneds, nodeLabels, expect: chosen }) => {
    const tuneds = poolTuneds.map(({ metadata: { name }, spec }: any) => ({ name, hostedName: name, spec }));
    const { profile, rules } = asJson(explained([...tuneds, openShiftDefault], { nodeLabels }));
    expect(profile).toBe(chosen);
    expect(rules.filter(({ outcome }: any) => outcome === 'wins')).toMatchObject([{ profile: chosen }]);
  });
});
