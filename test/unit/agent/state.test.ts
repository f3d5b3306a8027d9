import { existsSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { startAgent, sysctls } from './rig.js';

describe('the state', () => {
  test('a restart writes nothing, and keeps the originals', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    await (await startAgent(host)).tune(sysctls('vm.a=1'));
    const { tune, writes } = await startAgent(host);
    await tune(sysctls('vm.a=1'));
    expect(writes()).toEqual([]);
    await tune(undefined);
    expect(host.read('vm.a')).toBe('7');
  });

  test('after a reboot the last good tuning is applied unasked, over new originals', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    await (await startAgent(host)).tune(sysctls('vm.a=1'));
    host.reboot({ 'vm.a': 8 });
    const { tune, offline } = await startAgent(host);
    await offline();
    expect(host.read('vm.a')).toBe('1');
    await tune(undefined);
    expect(host.read('vm.a')).toBe('8');
  });

  test.each(['[main]\ninclude=bsae\n[sysctl]\nvm.a=2', 'vm.a: 2'])(
    'the last good tuning is enforced in place of %j',
    async (text) => {
      const host = new ScratchHost({ 'vm.a': 7 });
      await (await startAgent(host)).tune(sysctls('vm.a=1'));
      host.write('vm.a', 5);
      expect(await (await startAgent(host)).tune(text, { profile: 'q' })).toMatchObject({
        profile: 'p',
        selected: 'q',
        isResolved: false,
        cmdline: undefined,
      });
      expect(host.read('vm.a')).toBe('1');
    },
  );

  test('while the state cannot be saved, no new key is written and the old ones are enforced', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    const { tune } = await startAgent(host);
    const text = sysctls('vm.a=1', 'vm.late=1');
    await tune(text);
    host.write('/var/lib/tunebridge/.state.json.tunebridge-draft/blocker', '');
    host.write('vm.a', 5);
    host.write('vm.late', 0);
    expect((await tune(text)).errors).toContainEqual(
      expect.stringContaining('cannot save /var/lib/tunebridge/state.json'),
    );
    expect([host.read('vm.a'), host.read('vm.late')]).toEqual(['1', '0']);
    host.remove('/var/lib/tunebridge/.state.json.tunebridge-draft');
    expect((await tune(text)).errors).toEqual([]);
  });

  test.each([
    ['{"version": 2}', 'a newer agent'],
    ['{"version": 1, "fi', 'JSON'],
  ])('the state file %s stops the agent, and is left as it is', async (text, cause) => {
    const host = new ScratchHost({ '/var/lib/tunebridge/state.json': text });
    await expect(startAgent(host)).rejects.toThrow(cause);
    expect(host.read('/var/lib/tunebridge/state.json')).toBe(text);
  });

  test('a revert restores everything and leaves nothing', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    await (await startAgent(host)).tune(`${sysctls('vm.a=1')}\n[modules]\nkvm=nested=1`);
    const { revert } = await startAgent(host);
    expect((await revert()).diagnostics).toEqual([]);
    expect(host.read('vm.a')).toBe('7');
    expect([readdirSync(host.path('/var/lib')), readdirSync(host.path('/etc/modprobe.d'))]).toEqual([[], []]);
  });

  test('a revert that cannot restore a key says so, and keeps its original', async () => {
    const host = new ScratchHost({ 'vm.a': 7 });
    await (await startAgent(host)).tune(sysctls('vm.a=1'));
    host.write('vm.a', 'two\nlines');
    const { revert } = await startAgent(host);
    expect((await revert()).diagnostics).toMatchObject([{ key: 'vm.a' }]);
    expect((await startAgent(host)).store.state.backends['kernel-file']?.records['/proc/sys/vm/a']?.original).toBe('7');
  });

  test('a dry run tells wanted from actual, and changes nothing', async () => {
    const host = new ScratchHost({ 'vm.a': 7, 'vm.b': 2 });
    const { tune } = await startAgent(host, { dryRun: true });
    const { differences, cmdline } = await tune(`${sysctls('vm.a=1', 'vm.b=2')}\n[modules]\nkvm=+r nested=1`);
    expect(differences).toEqual([
      expect.stringContaining('modprobe.d'),
      expect.stringContaining('kvm'),
      'vm.a: wanted "1", found "7"',
    ]);
    expect([host.read('vm.a'), cmdline, existsSync(host.path('/var')), existsSync(host.path('/etc'))]).toEqual([
      '7',
      undefined,
      false,
      false,
    ]);
  });
});
