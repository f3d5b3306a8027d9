import { linkSync, rmSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { addressOfSysctl, settle } from '../../../src/tuned/layers/precedence.js';
import { kernelFileBackend } from '../../../src/tuned/plugins/plugin.js';
import { mayHaveRival } from '../../../src/tuned/sysctl/cancelling.js';
import { scopeConfigMap } from '../../support/generated.js';
import { findingsIn, source, tuned, yamlOf } from '../../support/tuning-files.js';
import { startAgent } from '../agent/rig.js';

const [hashSize, buckets] = ['/sys/module/nf_conntrack/parameters/hashsize', 'net.netfilter.nf_conntrack_buckets'];
const [watches, userWatches] = ['fs.inotify.max_user_watches', 'user.max_inotify_watches'];
const poolOf = (sizeKb: number) => `/sys/kernel/mm/hugepages/hugepages-${sizeKb}kB/nr_hugepages`;
const [small, large] = [poolOf(2048), poolOf(1_048_576)];
const largeByDefault = '[bootloader]\ncmdline=default_hugepagesz=1G';

/** A node on which the two names are one file. */
function hostWith(one: string, other: string): ScratchHost {
  const host = new ScratchHost({ [one]: 65_536, [other]: 65_536 });
  rmSync(host.path(other));
  linkSync(host.path(one), host.path(other));
  return host;
}

describe('the agent', () => {
  it.for<[string, string, string | undefined, Record<string, string>]>([
    [hashSize, buckets, '[net]\nnf_conntrack_hashsize=131072', { [buckets]: '262144' }],
    [hashSize, buckets, `[sysctl]\n${buckets}=131072\n[sysfs]\n${hashSize}=262144`, {}],
    [watches, userWatches, undefined, { [watches]: '131072', [userWatches]: '262144' }],
    [watches, userWatches, undefined, { [userWatches]: '131072', [watches]: '262144' }],
    [watches, userWatches, `[sysctl]\n${watches}=262144`, { [userWatches]: '>131072' }],
    [watches, userWatches, `[sysctl]\n${watches}=131072`, { [userWatches]: '>262144' }],
  ])('holds one value for %s and %s, given %j and %j', async ([one, other, profile, layers]) => {
    const host = hostWith(one, other);
    const { tune, writes } = await startAgent(host);
    expect((await tune(profile, { layers })).errors).toEqual([]);
    expect(host.read(one)).toBe('262144');
    writes();
    expect([(await tune(profile, { layers })).errors, writes()]).toEqual([[], []]);
    await tune(undefined);
    expect(host.read(one)).toBe('65536');
  });
});

describe('a pool of huge pages', () => {
  const fatesOf = (path: string, hugePageKb?: number) =>
    settle(
      [
        { backend: kernelFileBackend, id: path, value: '128' },
        { ...addressOfSysctl('vm.nr_hugepages_mempolicy'), value: '512' },
        { ...addressOfSysctl('vm.nr_hugepages'), value: '512' },
      ],
      hugePageKb,
    ).map(({ fate }) => fate);

  it.for<[string, number | undefined, string]>([
    [small, 2048, 'cancelled'],
    [large, 1_048_576, 'cancelled'],
    [small, 1_048_576, 'holds'],
    [small, undefined, 'holds'],
  ])('at %s, where the default size is %s kB, %s', ([path, hugePageKb, fate]) => {
    expect(fatesOf(path, hugePageKb)).toEqual([fate, 'holds', 'holds']);
  });

  it('may have a rival, whatever its size', () => {
    expect([small, large, hashSize, '/sys/kernel/mm/ksm/run'].map(mayHaveRival)).toEqual([true, true, true, false]);
  });
});

describe('validate', () => {
  async function conflicts(profile: string, scope: Record<string, string> = {}): Promise<string[]> {
    const findings = await findingsIn(yamlOf(source('db', 'db', tuned(profile)), scopeConfigMap(scope)));
    return findings.flatMap(({ rule, message }) => (/^(?:Cancelling|KeyOverridden)/.test(rule) ? message : []));
  }

  it.for<[string, Record<string, string>, RegExp]>([
    ['[net]\nnf_conntrack_hashsize=131072', { [buckets]: '262144' }, /buckets=262144 .* cancels .*hashsize=131072/],
    [`[sysctl]\n${watches}=131072`, { [userWatches]: '262144' }, /^user\S+ .* cancels fs/],
    ['', { [userWatches]: '131072', [watches]: '262144' }, /^"fs\S+ cancels "user\S+ they are two names/],
    [`[sysfs]\n${small}=128`, { 'vm.nr_hugepages': '512' }, /=512 .* overrides .*=128 .* default size .* 2048 kB/],
    [`[sysfs]\n${large}=8\n${largeByDefault}`, { 'vm.nr_hugepages': '4' }, /=4 .* overrides .*=8 /],
    [`[sysctl]\nvm.nr_hugepages=10\n[sysfs]\n${small}=20`, {}, /two names .* default size .* 2048 kB/],
    [`[net]\nnf_conntrack_hashsize=131072\n[sysctl]\n${buckets}=262144`, {}, /buckets" cancels .*hashsize/],
  ])('says once who holds, of %j and %j', async ([profile, scope, message]) => {
    expect(await conflicts(profile, scope)).toEqual([expect.stringMatching(message)]);
  });

  it.for<[string, Record<string, string>]>([
    ['[net]\nnf_conntrack_hashsize=131072', { [buckets]: '131072' }],
    [`[sysctl]\n${watches}=262144`, { [userWatches]: '>131072' }],
    [`[sysfs]\n${small}=128\n${largeByDefault}`, { 'vm.nr_hugepages': '4' }],
    [`[sysctl]\nvm.nr_hugepages=4\n[sysfs]\n${small}=128\n${largeByDefault}`, {}],
    [`[sysctl]\nvm.nr_hugepages=512\n[sysfs]\n${large}=4`, {}],
  ])('passes %j with %j', async ([profile, scope]) => {
    expect(await conflicts(profile, scope)).toEqual([]);
  });
});
