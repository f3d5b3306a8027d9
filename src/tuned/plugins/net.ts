import chunk from 'lodash/chunk.js';
import { quote } from '../../text/findings.js';
import { nearest, typoFix } from '../../text/nearest.js';
import { devicesIn, dynamicOnly, onEachDevice, onNode } from './on-node.js';
import { enumOf, fileWrite, type Option, type ParsedValue, type Plugin } from './plugin.js';
import { boolean, type Parser, splitBound, wholeNumber } from './values.js';

/** Its ids are `DEVICE GROUP PARAMETER`, such as `eth0 ring rx`. */
export const ethtoolBackend = 'ethtool';

export type EthtoolGroup = 'features' | 'ring' | 'channels' | 'coalesce' | 'pause' | 'wake_on_lan';

const hashSizeFile = '/sys/module/nf_conntrack/parameters/hashsize';
const count = wholeNumber({ max: 2 ** 32 - 1 });
const onOrOff = enumOf('on', 'off');

/** By ethtool's short name, its long one and the kernel's. */
const featureAliases: Readonly<Record<string, readonly string[]>> = {
  rx: ['rx-checksumming', 'rx-checksum'],
  tx: ['tx-checksumming'],
  sg: ['scatter-gather'],
  tso: ['tcp-segmentation-offload'],
  ufo: ['udp-fragmentation-offload'],
  gso: ['generic-segmentation-offload', 'tx-generic-segmentation'],
  gro: ['generic-receive-offload', 'rx-gro'],
  lro: ['large-receive-offload', 'rx-lro'],
  rxvlan: ['rx-vlan-offload', 'rx-vlan-hw-parse'],
  txvlan: ['tx-vlan-offload', 'tx-vlan-hw-insert'],
  ntuple: ['ntuple-filters', 'rx-ntuple-filter'],
  rxhash: ['receive-hashing', 'rx-hashing'],
};

/** No feature that is missing here has a name near one of these. */
const longFeatureNames = [...Object.values(featureAliases).flat(), 'tx-scatter-gather'].filter(
  ({ length }) => length > 12,
);

const coalescingCounts = ['rx-usecs', 'rx-frames', 'tx-usecs', 'tx-frames']
  .flatMap((name) => [name, `${name}-irq`, `${name}-low`, `${name}-high`])
  .concat('stats-block-usecs', 'pkt-rate-low', 'pkt-rate-high', 'sample-interval')
  .concat('tx-aggr-max-bytes', 'tx-aggr-max-frames', 'tx-aggr-time-usecs');

/**
 * | Option | Value |
 * |---|---|
 * | `features` | Pairs for `ethtool -K`, such as `gro off tso off`. Short, long and kernel names all work |
 * | `ring` | Pairs of `rx`, `rx-mini`, `rx-jumbo` or `tx` and a count |
 * | `channels` | Pairs of `combined`, `rx`, `tx` or `other` and a count. A card with the other kind of channel gets the count for its own |
 * | `coalesce` | Pairs for `ethtool -C`, such as `adaptive-rx off rx-usecs 8`. Switches go off before the counts change, and on after them |
 * | `pause` | Pairs of `autoneg`, `rx` or `tx` and `on` or `off` |
 * | `wake_on_lan` | Letters from `pumbagsf`, or `d` for none |
 * | `mtu`, `txqueuelen` | A number, which may follow `>` or `<`. `validate` warns of every MTU, since a wrong one cuts the node off |
 * | `nf_conntrack_hashsize` | The same, for the buckets of the connection table, once `nf_conntrack` is loaded |
 * | `dynamic` | For TuneD's dynamic tuning. The value is checked, and has no effect |
 *
 * The devices are the network cards, and never a veth, bridge, bond, VLAN or tunnel. Spaces, `:`, `,` or `;` separate
 * the words of a value. A parameter that a card lacks is a note, and a count above its maximum is skipped with a
 * warning. Many cards drop their link for a few seconds when `ring`, `channels`, `pause` or `mtu` changes. A card
 * keeps its originals when it is renamed or lent to a pod.
 *
 * Each feature that `tso` or `tx` stands for has its own original. TuneD's rollback turns on features that were off.
 */
export const net: Plugin = {
  type: 'net',
  // As in TuneD, only cards count: no veth, bridge, bond or tunnel, even by name.
  devices: (node) =>
    devicesIn(node, '/sys/class/net').filter(
      ({ name, path }) => name !== 'bonding_masters' && !/\/virtual\//.test(path),
    ),
  misnamed: (name, isExcluded) =>
    !isExcluded && /^(?:lo$|bond|team|br-|veth|vlan)|\.\d+$/.test(name)
      ? 'only cards count, so name those below a bond, bridge or VLAN'
      : undefined,
  options: {
    features: { ...parameters('features', 'gro off', feature), hazard: featureHazard },
    ring: parameters('ring', 'rx 1024 tx 512', among(['rx', 'rx-mini', 'rx-jumbo', 'tx'])),
    channels: parameters('channels', 'combined 8', among(['rx', 'tx', 'other', 'combined'])),
    coalesce: parameters(
      'coalesce',
      'adaptive-rx off rx-usecs 8',
      among(coalescingCounts, ['adaptive-rx', 'adaptive-tx', 'cqe-mode-rx', 'cqe-mode-tx']),
    ),
    pause: parameters('pause', 'autoneg off rx off', among([], ['autoneg', 'rx', 'tx'])),
    wake_on_lan: onEachDevice(wakeModes, (value, { name }) => [
      { backend: ethtoolBackend, id: `${name} wake_on_lan wol`, value },
    ]),
    mtu: { ...attribute('mtu', wholeNumber({ min: 68, max: 2 ** 31 - 1, allowsBounds: true })), hazard: mtuHazard },
    txqueuelen: {
      ...attribute('tx_queue_len', wholeNumber({ max: 2 ** 32 - 1, allowsBounds: true })),
      hazard: (value) =>
        mayLowerBelow(value, 1)
          ? 'a queue that takes its length from this drops every packet; write 1 or more'
          : undefined,
    },
    nf_conntrack_hashsize: {
      ...onNode(wholeNumber({ min: 1, max: 2 ** 28, allowsBounds: true }), (value) => [fileWrite(hashSizeFile, value)]),
      // It is one file on every node, so its rivals can be found without one.
      id: hashSizeFile,
      hazard: hashSizeHazard,
    },
    dynamic: dynamicOnly(boolean),
  },
};

export function shortFeatureName(name: string): string {
  return Object.keys(featureAliases).find((short) => featureAliases[short]?.includes(name)) ?? name;
}

function attribute(file: string, parse: Parser): Option {
  return {
    ...onEachDevice(parse, (value, { name }) => [fileWrite(`/sys/class/net/${name}/${file}`, value)]),
    file: {
      paths: new RegExp(`/net/(?:(\\*|(?:eth|en)[^/.]*)|[^/]+)/${file}$`),
      parse: (value) => (/^0x[\da-f]+$/i.test(value) ? { value } : count(value)),
    },
  };
}

/** A list of names and values. `parserOf` gives what a name may be set to, or else the fix. */
function parameters(group: EthtoolGroup, example: string, parserOf: (name: string) => Parser | string): Option {
  const parse: Parser = (text) => {
    const pairs = new Map<string, string>();
    for (const [name = '', value] of pairsIn(text)) {
      if (value === undefined) return { fix: `write pairs of a name and a value, such as "${example}"` };
      const parser = parserOf(name);
      if (typeof parser === 'string') return { fix: `${quote(name)} is unknown; ${parser}` };
      const parsed = parser(value);
      if ('fix' in parsed) return { fix: `after ${quote(name)}, ${parsed.fix}` };
      pairs.set(group === 'features' ? shortFeatureName(name) : name, parsed.value);
    }
    return { value: [...pairs].flat().join(' ') };
  };
  return onEachDevice(parse, (text, device) =>
    pairsIn(text).map(([name, value = '']) => ({
      backend: ethtoolBackend,
      id: `${device.name} ${group} ${name}`,
      value,
      subject: `${name} of ${device.name}`,
    })),
  );
}

function pairsIn(text: string): string[][] {
  return chunk(text.match(/[^\s:;,]+/g), 2);
}

function among(counts: readonly string[], switches: readonly string[] = []): (name: string) => Parser | string {
  const names = [...switches, ...counts];
  return (name) => {
    if (!names.includes(name)) return typoFix(name, names, `write one of ${names.join(', ')}`);
    return counts.includes(name) ? count : onOrOff;
  };
}

/** Each kernel and driver has features of its own, but only these few are single words. */
function feature(name: string): Parser | string {
  const words = [...Object.keys(featureAliases), 'highdma', 'loopback'];
  const isPossible = name.includes('-') ? /^[a-z][a-z\d_-]{0,63}$/.test(name) : words.includes(name);
  const isSlip = (nearest(name, longFeatureNames) ?? name) !== name;
  if (isPossible && !isSlip) return onOrOff;
  return typoFix(name, [...words, ...longFeatureNames], 'write a name that "ethtool -k" shows');
}

/** In the order in which ethtool prints them. A `d` or a `0` cancels the letters before it. */
function wakeModes(value: string): ParsedValue {
  if (!/^[pumbagsfd0]+$/.test(value)) return { fix: 'write letters from "pumbagsf", such as "g", or "d" for none' };
  const kept = value.split(/[d0]/).at(-1) ?? '';
  return { value: 'pumbagsf'.replace(/./g, (mode) => (kept.includes(mode) ? mode : '')) || 'd' };
}

function featureHazard(value: string): string | undefined {
  const isOn = (wanted: string): boolean =>
    pairsIn(value).some(([name = '', state]) => shortFeatureName(name) === wanted && state === 'on');
  if (isOn('loopback')) return 'a card in loopback sends nothing, which cuts the node off; remove "loopback on"';
  return isOn('lro')
    ? 'the kernel forwards no packet that LRO has merged, so pods lose traffic; use "gro on"'
    : undefined;
}

function mayLowerBelow(value: string, least: number): boolean {
  const [bound, number] = splitBound(value);
  return bound !== '>' && Number(number) < least;
}

function mtuHazard(value: string): string {
  return mayLowerBelow(value, 1280)
    ? 'below 1280 a card loses its IPv6 addresses, and the node can be cut off; write 1280 or more'
    : 'an MTU that the switch or the pod network does not share cuts the node off; check both, and name the cards in "devices="';
}

function hashSizeHazard(value: string): string | undefined {
  const fix = 'write from a quarter of nf_conntrack_max to all of it';
  if (mayLowerBelow(value, 4096)) return `the kernel drops new connections once its few buckets are full; ${fix}`;
  const [bound, buckets] = splitBound(value);
  return bound !== '<' && Number(buckets) > 2 ** 25
    ? `the table alone takes over 256 MiB of the node's memory; ${fix}`
    : undefined;
}
