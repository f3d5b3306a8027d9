import { statSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { ScratchHost } from '../../../hack/lib/scratch-host.js';
import { KernelFileBackend } from '../../../src/agent/backends/kernel-file.js';
import { statePath } from '../../../src/api/names.js';
import { pathOfSysctl } from '../../../src/tuned/sysctl/conf.js';
import { startAgent } from './rig.js';

type Values = Record<string, number>;
type Edit = { profile: Record<string, string>; layers?: Record<string, string>; restarts?: boolean };
/** `write` gives all that a write changes, or `false` if it is refused. */
type Coupling = { atBoot: Values; amounts: number[]; write: (key: string, to: number, now: Values) => Values | false };
const [ratio, bytes] = ['vm.dirty_ratio', 'vm.dirty_bytes'];
const [max, alias] = ['net.netfilter.nf_conntrack_max', 'net.nf_conntrack_max'];
const [low, high] = ['net.ipv4.ipfrag_low_thresh', 'net.ipv4.ipfrag_high_thresh'];
const [card, vlan] = ['/sys/devices/pci0/net/eth0/mtu', '/sys/devices/virtual/net/eth0.100/mtu'];
const isSysctl = (key: string) => !key.startsWith('/');
const allAt = (keys: string[], value: number): Values => Object.fromEntries(keys.map((key) => [key, value]));

function oneValue(names: string[], amounts: number[]): Coupling {
  return { atBoot: allAt(names, amounts[1]!), amounts, write: (_, to) => allAt(names, to) };
}
function copiedToInterfaces(leaf: string): Coupling {
  const keys = ['all', 'default', 'eth0', 'eth1'].map((name) => `net.ipv6.conf.${name}.${leaf}`);
  const atBoot = { ...allAt(keys, 0), [keys[3]!]: 1 };
  return { atBoot, amounts: [0, 1], write: (key, to) => allAt(key === keys[0] ? keys : [key], to) };
}
const couplings = {
  dirty: {
    atBoot: { [ratio]: 20, [bytes]: 0 },
    amounts: [10, 20, 30],
    write: (key, to) => (key === ratio || to >= 8192) && { [ratio]: 0, [bytes]: 0, [key]: to },
  },
  conntrack: oneValue([max, alias], [100_000, 200_000, 300_000, 400_000]),
  pages: oneValue(['vm.nr_hugepages', '/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages'], [0, 16, 64, 128]),
  disable_ipv6: copiedToInterfaces('disable_ipv6'),
  forwarding: copiedToInterfaces('forwarding'),
  mtu: {
    atBoot: { [card]: 4000, [vlan]: 3000 },
    amounts: [1500, 3000, 4000, 9000, 9999],
    write: (key, to, now) => to <= (key === card ? 9e3 : now[card]!) && { [vlan]: Math.min(to, now[vlan]!), [key]: to },
  },
  fragments: {
    atBoot: { [low]: 3e6, [high]: 4e6 },
    amounts: [1e6, 2e6, 4e6, 5e6, 6e6],
    write: (key, to, now) => (key === low ? to <= now[high]! : to >= now[low]!) && { [key]: to },
  },
} satisfies Record<string, Coupling>;

async function bootNode({ atBoot, write }: Coupling) {
  const host = new ScratchHost({ ...atBoot, '/proc/meminfo': 'Hugepagesize: 2048 kB' });
  if (card in atBoot) host.link(card.replace('mtu', 'upper_eth0.100'), vlan.replace('/mtu', ''));
  const [values, writes] = [{ ...atBoot }, [] as string[]];
  class Kernel extends KernelFileBackend {
    override async write(path: string, value: string): Promise<void> {
      const name = Object.keys(atBoot).find((key) => pathOfSysctl(key) === path) ?? path;
      const changes = write(name, Number(value), values);
      if (!changes) throw Object.assign(new Error('refused'), { code: path === vlan ? 'ERANGE' : 'EINVAL' });
      for (const [key, to] of Object.entries(Object.assign(values, changes))) host.write(key, to);
      writes.push(`${path}=${value}`);
    }
  }
  let agent: Awaited<ReturnType<typeof startAgent>> | undefined;
  const apply = async ({ profile, layers, restarts }: Edit) => {
    if (restarts || !agent) agent = await startAgent(host, { backends: (context) => [new Kernel(context)] });
    const lines = Object.entries(profile).map(([key, to]) => `[${isSysctl(key) ? 'sysctl' : 'sysfs'}]\n${key}=${to}`);
    const snapshot = await agent.tune(lines.join('\n') || undefined, { layers });
    expect(snapshot.warnings.join('\n')).not.toContain('probably written by');
    return { ...snapshot, records: agent.store.state.backends['kernel-file'] };
  };
  return { values, apply, written: () => [...writes, statSync(host.path(statePath)).mtimeMs] };
}

function editsOf({ atBoot, amounts }: Coupling): fc.Arbitrary<Edit[]> {
  const texts = (scale: number) => ['', '', '>', '<'].flatMap((bound) => amounts.map((one) => bound + one * scale));
  const anyValue = (key: string) => fc.constantFrom(...texts(key === bytes ? 1e7 : 1));
  const someOf = (keys: string[], minLength: number) =>
    fc
      .shuffledSubarray(keys, { minLength, maxLength: Math.min(keys.length, minLength + 1) })
      .chain((some) => fc.record(Object.fromEntries(some.map((key) => [key, anyValue(key)]))));
  const [keys, restarts] = [Object.keys(atBoot), fc.boolean()];
  const edit = fc.record({ profile: someOf(keys, 1), layers: someOf(keys.filter(isSysctl), 0), restarts });
  return fc.array(edit, { minLength: 2, maxLength: 6 });
}

/** A bound may stay met by an earlier value: beside a key that resets or limits its own, or in place of a refused 0. */
function mayKeepEarlierValue({ profile, layers }: Edit): boolean {
  const lines = [...Object.entries(profile), ...Object.entries(layers ?? {})];
  const isCoupled = new Set(lines.map(([key]) => key)).size > 1 && lines.some(([key]) => /ipv[46]|mtu/.test(key));
  return lines.some(([key, value]) => (isCoupled && /[<>]/.test(value)) || (key === bytes && value.startsWith('<')));
}

async function expectNoTrace(coupling: Coupling, edits: Edit[]): Promise<void> {
  const [node, fresh] = [await bootNode(coupling), await bootNode(coupling)];
  const { settings, errors } = await fresh.apply(edits.at(-1)!);
  for (const edit of edits) {
    errors.push(...(await node.apply(edit)).errors);
    const written = node.written();
    await node.apply(edit);
    expect(node.written(), 'a second pass').toEqual(written);
  }
  if (errors.length === 0 && !edits.some(mayKeepEarlierValue))
    for (const { key, state } of settings) if (state === 'held') expect(node.values[key], key).toBe(fresh.values[key]);
  const { records } = await node.apply({ profile: {}, restarts: edits[0]?.restarts });
  expect([node.values, records], 'without a tuning').toEqual([coupling.atBoot, undefined]);
}

const rareProfiles: Record<string, Edit['profile'][][]> = {
  conntrack: [
    [{ [max]: '400000' }, { [max]: '>100000', [alias]: '300000' }],
    [{ [max]: '400000' }, { [max]: '400000', [alias]: '100000' }, { [max]: '400000' }],
  ],
  mtu: [
    [{ [card]: '1500', [vlan]: '<3000' }, { [vlan]: '1500' }],
    [{ [card]: '9000' }, { [card]: '9999' }, { [card]: '1500' }],
    [{ [vlan]: '4000' }, { [card]: '1500', [vlan]: '<4000' }],
    [{ [card]: '1500' }, { [vlan]: '<9000' }],
  ],
};
test.for(Object.entries(couplings))('edits of %s settle, end as on a new node, and go', async ([name, coupling]) => {
  const examples = rareProfiles[name]?.map((profiles): [Edit[]] => [profiles.map((profile) => ({ profile }))]);
  const property = fc.asyncProperty(editsOf(coupling), (edits) => expectNoTrace(coupling, edits));
  await fc.assert(property, { seed: 1, numRuns: 8, examples });
});
