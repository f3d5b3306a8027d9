import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { KernelFileBackend } from '../../../src/agent/backends/kernel-file.js';
import { decodeState, encodeState, stateSchema } from '../../../src/agent/state/format.js';
import { statePath } from '../../../src/api/names.js';
import { startAgent, sysctls } from './rig.js';

const fixture = (name: string) =>
  JSON.parse(readFileSync(new URL(`../../fixtures/agent-state-${name}.json`, import.meta.url), 'utf8'));
const storedOn = (host: ScratchHost) => JSON.parse(host.read(statePath) ?? 'null');

const optionsFile = '/etc/modprobe.d/tuned.conf';
/** What the fixture `v1` was stored for. */
const profile = `${sysctls('vm.swappiness=10')}\n[modules]\nkvm=nested=1`;
const database = { profile: 'database' };

/** A node as an agent left it with this state, still in the same boot. */
function tunedHost(state: { bootId: string }): ScratchHost {
  const options = '# Written by the tunebridge agent, which undoes any edit.\noptions kvm nested=1';
  const host = new ScratchHost({ 'vm.swappiness': 10, [optionsFile]: options, [statePath]: JSON.stringify(state) });
  host.write('kernel.random.boot_id', state.bootId);
  return host;
}

test.for(['v1', 'v1-layers', 'v1-backends', 'v1-host-files'])('the fixture %s is stored again as it was', (name) => {
  expect(encodeState(decodeState(stateSchema.parse(fixture(name))))).toEqual(fixture(name));
});

describe("an older release's state", () => {
  test.for(['never', 'always'])('is taken over with no write, under the deferral %s', async (deferral) => {
    const host = tunedHost(fixture('v1'));
    const before = host.read(statePath);
    const { offline, tune, writes } = await startAgent(host);
    await offline();
    const after = await tune(profile, { ...database, annotations: { 'tuned.openshift.io/deferred': deferral } });
    expect([writes(), after.errors, after.awaitsReboot, host.read(statePath)]).toEqual([[], [], undefined, before]);
  });

  test('gives up its originals to a revert', async () => {
    const host = tunedHost(fixture('v1'));
    expect((await (await startAgent(host)).revert()).diagnostics).toEqual([]);
    expect([host.read('vm.swappiness'), host.read(optionsFile)]).toEqual(['60', undefined]);
  });

  test('is the form in which the built-in plugins are still stored, so that it can be rolled back to', async () => {
    const host = new ScratchHost({ 'vm.swappiness': 60, '/sys/module/kvm/refcnt': 0 });
    await (await startAgent(host)).tune(profile, database);
    const expected = { ...fixture('v1'), bootId: host.bootId, reloads: ['kvm'] };
    delete expected.files['/proc/sys/vm/swappiness'].drift;
    expected.files['/proc/sys/vm/swappiness'].since = expect.anything();
    expected.tuning.pool = 'w';
    expect(storedOn(host)).toEqual(expected);
  });
});

describe("a newer release's state", () => {
  const next = { next: { nested: [1] } };

  test('keeps its unknown fields at any depth, and over a reboot all but those of per-boot records', async () => {
    const state = { ...fixture('v1'), ...next };
    const record = state.files['/proc/sys/vm/swappiness'];
    const { tuning, moduleFile } = state;
    for (const holder of [tuning, tuning.assignments[0], tuning.modules[0], moduleFile, record, record.drift])
      Object.assign(holder, next);
    const host = tunedHost(state);
    host.write('vm.a', 0);
    const { tune } = await startAgent(host);
    const edited = profile.replace('[sysctl]', sysctls('vm.a=1'));
    await tune(edited, database);
    const lasting = {
      ...next,
      tuning: { ...next, assignments: [{ key: 'vm.a' }, next], modules: [next] },
      moduleFile: next,
    };
    expect(storedOn(host)).toMatchObject({
      ...lasting,
      files: { '/proc/sys/vm/swappiness': { ...next, drift: next } },
    });
    expect(storedOn(host).tuning.assignments[0]).not.toHaveProperty('next');

    host.reboot({ 'vm.swappiness': 50 });
    await tune(edited, database);
    expect(storedOn(host)).toMatchObject({ ...lasting, bootId: host.bootId });
    expect(storedOn(host).files['/proc/sys/vm/swappiness']).toEqual({
      key: 'vm.swappiness',
      since: expect.anything(),
      original: '50',
      isWritten: true,
      held: '10',
    });
  });

  test("carries a deferred tuning's unknown fields into force with it", async () => {
    const state = fixture('v1');
    const host = tunedHost({ ...state, pending: { ...state.tuning, ...next } });
    host.reboot();
    await (await startAgent(host)).offline();
    expect(storedOn(host)).toMatchObject({ tuning: next, bootId: host.bootId });
  });

  test('keeps the records of unknown back ends, and reports them, until a reboot ends the per-boot ones', async () => {
    const state = fixture('v1-backends');
    Object.assign(state.backends.unit.records['chronyd.service'], next);
    const host = tunedHost(state);
    const { tune } = await startAgent(host, { backends: (context) => [new KernelFileBackend(context)] });
    expect((await tune('[main]\ninclude=nowhere')).errors).toContainEqual(
      expect.stringMatching(
        /^service.chronyd: it is not written: this release cannot write settings of the kind "unit"/,
      ),
    );
    expect((await tune(sysctls('vm.swappiness=1'))).warnings).toEqual([
      expect.stringMatching(/^service.chronyd: its original is kept, and cannot be restored/),
      expect.stringMatching(/^ring: .*of the kind "ethtool"/),
    ]);
    expect(storedOn(host).backends).toEqual(state.backends);
    host.reboot();
    await tune(sysctls('vm.swappiness=1'));
    expect(storedOn(host).backends).toEqual({ unit: state.backends.unit });
  });

  test.for([next, { backends: fixture('v1-backends').backends }])(
    'outlasts a revert, which restores what it can and reports the rest (%#)',
    async (unknown) => {
      const host = tunedHost({ ...fixture('v1'), ...unknown });
      const { diagnostics } = await (await startAgent(host)).revert();
      expect(diagnostics[0]?.message).toContain('newer agent');
      expect(host.read('vm.swappiness')).toBe('60');
      expect(storedOn(host)).toMatchObject(unknown);
    },
  );
});
