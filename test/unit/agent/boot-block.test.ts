import { describe, expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { statePath } from '../../../src/api/names.js';
import { joinFile } from '../../../src/mutator/boot-tuning/block.js';
import { startAgent } from './rig.js';

const file = '/etc/sysctl.d/99-k8s-general.conf';
const key = 'vm.swappiness';
const setting = (value: number | string) => `[sysctl]\n${key}=${value}`;
const nothing = '[sysctl]';
const stays = (value: number) => [expect.stringContaining(`"${value}" stays until a reboot`)];

/** As Gardener does: the file is written, and then applied. */
function applyBlock(host: ScratchHost, values: Record<string, number>, own = ''): void {
  const lines = Object.entries(values).map(([name, value]) => `${name} = ${value}`);
  host.write(file, joinFile(own, lines));
  for (const [name, value] of Object.entries(values)) host.write(name, value);
}

async function booted(own = '') {
  const host = new ScratchHost();
  applyBlock(host, { [key]: 10 }, own);
  return { host, ...(await startAgent(host)) };
}

describe('a key whose value came from the block', () => {
  it("gets the value of the host's last other line when it is removed, though the agent never wrote it", async () => {
    const { host, tune, writes } = await booted(`${key} = 30\n`);
    host.write('/usr/lib/sysctl.d/50-default.conf', `${key} = 40`);
    await tune(setting(10));
    expect(writes()).toEqual([]);
    expect(await tune(nothing)).toMatchObject({ warnings: [], errors: [] });
    await tune(nothing);
    expect(writes()).toEqual([`${key}=30`]);
  });

  it('is restored after a restart, once the block has lost it', async () => {
    const { host, tune } = await booted(`${key} = 30\n`);
    await tune(setting(10));
    await tune(setting(20));
    applyBlock(host, {}, 'vm.swap* = 35\n');
    await (await startAgent(host)).tune(nothing);
    expect(host.read(key)).toBe('35');
  });

  it('is reported, across a restart, for as long as its value stays', async () => {
    const { host, tune } = await booted();
    await tune(setting(20));
    applyBlock(host, {});
    expect((await tune(nothing)).warnings).toEqual(stays(20));
    const again = await startAgent(host);
    expect((await again.tune(nothing)).warnings).toEqual(stays(20));
    host.reboot({ [key]: 60 });
    expect((await again.tune(nothing)).warnings).toEqual([]);
    expect(host.read(key)).toBe('60');
  });

  it('is still reported after a reboot with a block that has not lost it yet', async () => {
    const { host, tune } = await booted();
    await tune(setting(10));
    await tune(nothing);
    host.reboot({ [key]: 10 });
    expect((await tune(nothing)).warnings).toEqual(stays(10));
  });

  it('is no longer reported once somebody sets it', async () => {
    const { host, tune } = await booted();
    await tune(setting(10));
    expect((await tune(nothing)).warnings).toEqual(stays(10));
    host.write(key, 55);
    expect((await tune(nothing)).warnings).toEqual([]);
    expect(host.read(key)).toBe('55');
  });

  it('gains no original by being named again', async () => {
    const { host, tune } = await booted();
    await tune(setting(10));
    applyBlock(host, {});
    await tune(nothing);
    expect((await tune(setting(20))).warnings).toEqual([]);
    expect((await tune(nothing)).warnings).toEqual(stays(20));
  });

  it('is left alone until a Tuned names it, or the block loses it', async () => {
    const { host, tune } = await booted(`${key} = 30\n`);
    expect((await tune(undefined)).warnings).toEqual([]);
    expect(host.read(key)).toBe('10');
    applyBlock(host, {}, `${key} = 30\n`);
    await tune(undefined);
    expect(host.read(key)).toBe('30');
  });

  it('is known as such even if the block changes before a Tuned names it', async () => {
    const { host, tune, offline } = await booted();
    await offline();
    host.write(file, joinFile('', [`${key} = 20`]));
    await tune(setting(20));
    expect((await tune(nothing)).warnings).toEqual(stays(20));
  });

  it('is known as such if the block is applied just before the agent sees the key', async () => {
    const host = new ScratchHost({ [key]: 60 });
    const { tune } = await startAgent(host);
    await tune(nothing);
    applyBlock(host, { [key]: 10 });
    await tune(setting(10));
    expect((await tune(nothing)).warnings).toEqual(stays(10));
  });

  it("holds a profile's floor against the host's line when a layer leaves", async () => {
    const { host, tune } = await booted(`${key} = 3\n`);
    await tune(setting('>5'), { layers: { [key]: '10' } });
    await tune(setting('>5'));
    expect(host.read(key)).toBe('5');
  });

  it("gives way to the host's line for the key that it zeroed", async () => {
    const host = new ScratchHost({ 'vm.dirty_ratio': 0 });
    applyBlock(host, { 'vm.dirty_bytes': 8192 }, 'vm.dirty_ratio = 15\n');
    const { tune, writes } = await startAgent(host);
    await tune('[vm]\ndirty_bytes=8192');
    expect((await tune(nothing)).warnings).toEqual([]);
    expect(writes()).toEqual(['vm.dirty_ratio=15']);
  });
});

describe('a true original', () => {
  it("outranks the host's lines, also when a stale block is applied again", async () => {
    const host = new ScratchHost({ [key]: 60 });
    const { tune } = await startAgent(host);
    await tune(setting(10));
    for (const _ of ['removed', 'applied again']) {
      applyBlock(host, { [key]: 10 }, `${key} = 30\n`);
      expect((await tune(nothing)).warnings).toEqual([]);
      expect(host.read(key)).toBe('60');
    }
  });

  it('is restored where only the block wrote over it', async () => {
    const host = new ScratchHost({ [key]: 60 });
    const { tune } = await startAgent(host);
    await tune(setting(60));
    applyBlock(host, { [key]: 10 });
    await tune(setting(10));
    applyBlock(host, {});
    await tune(nothing);
    expect(host.read(key)).toBe('60');
  });

  it('is what the kernel holds while the block has not been applied', async () => {
    const host = new ScratchHost({ [key]: 60, [file]: joinFile('', [`${key} = 10`]) });
    const { tune } = await startAgent(host);
    await tune(setting(10));
    expect((await tune(nothing)).warnings).toEqual([]);
    expect(host.read(key)).toBe('60');
  });
});

describe('--revert', () => {
  it("restores the host's line, even for a key that no Tuned named, and a dry run only says so", async () => {
    const { host, revert } = await booted(`${key} = 30\n`);
    const dry = await startAgent(host, { dryRun: true });
    expect((await dry.revert()).differences).toEqual([`${key}: wanted the host's "30", found "10"`]);
    expect(host.read(key)).toBe('10');
    expect((await revert()).diagnostics).toEqual([]);
    expect([host.read(key), host.read(statePath)]).toEqual(['30', undefined]);
  });

  it('reports a value that stays, each time that it is run', async () => {
    const { host, tune } = await booted();
    await tune(setting(10));
    applyBlock(host, {});
    for (const _ of ['first', 'second']) {
      const { revert } = await startAgent(host);
      expect((await revert()).diagnostics.map(({ message }) => message)).toEqual(stays(10));
    }
  });
});
