import { describe, expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { readImageStock } from '../../../src/host/stock.js';
import { pluginNames } from '../../../src/tuned/loader/stock.js';
import { builtInPlugins } from '../../../src/tuned/plugins/registry.js';
import { inertCommands } from '../../support/command-tree.js';
import { folderWith } from '../../support/tuning-files.js';
import { startAgent } from './rig.js';

const packaged = (name: string) => `/usr/lib/tuned/profiles/${name}/tuned.conf`;
const variables = '/etc/tuned/quiet-variables.conf';
const profiles = {
  [packaged('fast')]: '[sysctl]\nvm.swappiness=10',
  [packaged('guest')]: '[main]\ninclude=fast\n[sysctl]\nvm.swappiness=30',
  [packaged('quiet')]: `[variables]
include=${variables}
level=\${level}
check=\${f:assertion_non_equal:set:a:b:c}
scratch=\${f:strip:\${f:exec:mktemp:-d}}
[sysctl]
vm.swappiness=\${level}
[bootloader]
initrd_add_dir=\${scratch}
cmdline=level=\${level}`,
};
const image = (files: Record<string, string> = { [variables]: 'level=5' }) =>
  readImageStock(folderWith({ ...profiles, ...files }));

describe("the image's stock profiles", () => {
  it.for<[string, Record<string, string>, string]>([
    ['fast', {}, '10'],
    ['fast', { [packaged('fast')]: '[sysctl]\nvm.swappiness=11' }, '11'],
    ['fast', { '/etc/tuned/fast/tuned.conf': '[main]\ninclude=fast' }, '10'],
    ['guest,fast', { [packaged('fast')]: '[sysctl]\nvm.swappiness=11' }, '30'],
    ['quiet', {}, '5'],
    ['quiet', { [variables]: 'level=6' }, '6'],
    ['quiet\n[variables]\nlevel=7', {}, '7'],
  ])('serve include=%j on a node with %j', async ([include, files, wanted]) => {
    const host = new ScratchHost({ 'vm.swappiness': 60, ...files });
    const { errors } = await (await startAgent(host, { image: image() })).tune(`[main]\ninclude=${include}`);
    expect([errors, host.read('vm.swappiness')]).toEqual([[], wanted]);
  });

  it('need no file of variables, and an initrd overlay costs nothing else', async () => {
    const { tune } = await startAgent(new ScratchHost({ 'vm.swappiness': 60 }), { image: image({}) });
    expect(await tune('[main]\ninclude=quiet\n[variables]\nlevel=7')).toMatchObject({
      cmdline: 'level=7',
      diagnostics: [{ severity: 'warning', message: expect.stringMatching(/^image:\/usr\/lib.*"initrd_add_dir"/) }],
    });
  });

  it('lose nothing once an empty key takes the overlay back', async () => {
    const { tune } = await startAgent(new ScratchHost({ 'vm.swappiness': 60 }), { image: image() });
    const text = '[main]\ninclude=quiet\n[bootloader]\ninitrd_remove_dir=\ninitrd_dst_img=""\ninitrd_add_dir=';
    expect(await tune(text)).toMatchObject({ cmdline: 'level=5', diagnostics: [] });
  });

  it('may name a module that the kernel lacks, which is a note', async () => {
    const host = new ScratchHost({ 'kernel.osrelease': '6.1', '/lib/modules/6.1/modules.dep': '' });
    const stock = image({ [packaged('calm')]: '[modules]\ncpufreq_conservative=+r' });
    expect(await (await startAgent(host, { image: stock })).tune('[main]\ninclude=calm')).toMatchObject({
      diagnostics: [],
      settings: [{ state: 'skipped', why: expect.stringContaining('lacks that module') }],
    });
  });

  it("do not put their defaults in the place of a node's file that has gone", async () => {
    const host = new ScratchHost({ 'vm.swappiness': 60, [variables]: 'level=6' });
    const { tune } = await startAgent(host, { image: image() });
    await tune('[main]\ninclude=quiet');
    host.remove(variables);
    const { errors } = await tune('[main]\ninclude=quiet');
    expect([errors, host.read('vm.swappiness')]).toEqual([[expect.stringContaining('has lost its settings')], '6']);
  });
});

describe('--skip-sections', () => {
  const policy = '/sys/class/scsi_host/host0/link_power_management_policy';
  const text = `[sysctl]\nvm.swappiness=10\n[vm]\ndirty_bytes=5%\n[sata]\ntype=scsi_host\nalpm=min_power\n[bootloader]\ncmdline=a`;
  const skipSections = ['vm', 'scsi_host', 'bootloader', 'script'];
  const newHost = () =>
    new ScratchHost({
      'vm.swappiness': 60,
      'vm.dirty_ratio': 20,
      [policy]: 'max_performance',
      '/sys/bus/scsi/devices/host0/uevent': '',
    });
  const valuesOn = (host: ScratchHost) => ['vm.swappiness', 'vm.dirty_ratio', policy].map((one) => host.read(one));

  it('leaves those types alone without a word, and offers no kernel arguments', async () => {
    const host = newHost();
    const { tune } = await startAgent(host, { skipSections });
    const { diagnostics, cmdline } = await tune(`${text}\n[script]\nscript=x\n[vm]\nnonsense=\${undefined}`);
    expect([diagnostics, cmdline, valuesOn(host)]).toEqual([[], undefined, ['10', '20', 'max_performance']]);
  });

  it('takes a list, and names what a misspelt type may mean', () => {
    const agent = inertCommands().leaves.find((leaf) => leaf.name() === 'agent')!;
    agent.parseOptions(['--skip-sections', 'cpu, net', '--skip-sections=disk']);
    expect(agent.opts().skipSections).toEqual(['cpu', 'net', 'disk']);
    expect(() => agent.parseOptions(['--skip-sections=cpu,sheduler'])).toThrow('did you mean "scheduler"?');
    expect(pluginNames).toEqual(expect.arrayContaining(builtInPlugins.map(({ type }) => type)));
  });

  it('restores once what was written before, even with no API server', async () => {
    const host = newHost();
    await (await startAgent(host)).tune(text);
    expect(valuesOn(host)).toEqual(['10', '5', 'min_power']);
    const agent = await startAgent(host, { skipSections });
    await agent.offline();
    expect(valuesOn(host)).toEqual(['10', '20', 'max_performance']);
    host.write(policy, 'medium_power');
    await agent.tune(text);
    expect(host.read(policy)).toBe('medium_power');
  });
});
