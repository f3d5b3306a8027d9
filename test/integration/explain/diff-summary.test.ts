import { parsePatch } from 'diff';
import { describe, expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { newFleet } from '../../support/fleet.js';
import { newPair } from '../../support/index.js';
import { tunedWith } from './tuneds.js';

const summaryIn = (stdout: string) => stdout.split('\n').filter((line) => line.startsWith('#'));

async function diffOf(before: string, after: string) {
  const pair = await newPair();
  await pair.putSource({ text: before });
  expect((await pair.sync()).code).toBe(0);
  await pair.putSource({ text: after });
  return pair;
}

describe.concurrent("diff's summary", () => {
  it('lists settings after the patch and in the data, and says that the pool reboots', async () => {
    const pair = await diffOf(
      tunedWith('[sysctl]\nvm.swappiness=60\nfs.file-max=100000'),
      tunedWith('[sysctl]\nvm.swappiness=10\n[vm]\ntransparent_hugepages=never\n[bootloader]\ncmdline=nosmt'),
    );
    const [text, data] = await Promise.all([pair.diff(), pair.diff('-o', 'json')]);
    expect(summaryIn(text.stdout)).toEqual([
      '# By setting, in 1 cluster:',
      '# workers: vm.swappiness 60 → 10',
      '# workers: fs.file-max 100000 → (unset)',
      '# workers: [vm] transparent_hugepages (unset) → never',
      '# workers: kernel arguments (none) → nosmt',
      "# workers: the kernel arguments change, so the pool's nodes will be rebooted or replaced",
    ]);
    const { changes, summary } = JSON.parse(data.stdout).clusters[0];
    expect(parsePatch(text.stdout)).toEqual(parsePatch(changes[0].diff));
    expect(summary[0]).toMatchObject({
      pool: 'workers',
      section: 'sysctl',
      key: 'vm.swappiness',
      before: '60',
      after: '10',
    });
    expect(summary.at(-1).kind).toBe('reboot');
  });

  it('shows a stock profile by setting, or says how to get it', async () => {
    const stock = new ScratchHost({ '/stock/throughput-performance/tuned.conf': '[sysctl]\nvm.swappiness=10' });
    const pair = await diffOf(
      tunedWith('[sysctl]\nvm.swappiness=60'),
      tunedWith('[main]\ninclude=throughput-performance'),
    );
    const [read, missing] = await Promise.all([pair.diff('--profile-dir', stock.path('/stock')), pair.diff()]);
    expect(summaryIn(read.stdout).slice(1)).toEqual(['# workers: vm.swappiness 60 → 10']);
    expect([read, missing].map(({ stderr }) => stderr.includes('apt-get download tuned'))).toEqual([false, true]);
  });

  it('tells a rule with a match apart, and says that no MachineConfig carries its arguments', async () => {
    const withGpu = (cmdline: string) =>
      `${tunedWith('[sysctl]\nvm.swappiness=60')}---\n${tunedWith(`[bootloader]\ncmdline=${cmdline}`, { name: 'gpu', priority: 10, label: 'gpu' })}`;
    const { stdout } = await (await diffOf(withGpu('a'), withGpu('b'))).diff();
    expect(summaryIn(stdout).slice(1)).toEqual([
      '# workers, nodes with gpu: kernel arguments a → b',
      expect.stringMatching(/nodes with gpu: .*no MachineConfig will carry/),
    ]);
  });

  it('prints once what holds for many clusters, and names the clusters of the rest', async () => {
    const fleet = await newFleet();
    await Promise.all([fleet.register('blue'), fleet.register('green'), fleet.edit(1)]);
    await fleet.sources.putSource({ pool: 'infra', labels: { 'tunebridge.dev/cluster': 'green' } });
    expect(summaryIn((await fleet.command('diff')).stdout)).toEqual([
      '# By setting, in all 2 clusters:',
      '# workers: profile (none) → net',
      '# workers: net.core.somaxconn (unset) → 1',
      `# By setting, in 1 of 2 clusters (${fleet.key('green')}):`,
      '# infra: profile (none) → net',
      '# infra: net.core.somaxconn (unset) → 4096',
    ]);
  });
});
