/** Files under `/sys` through which one write takes away a node's network, disks, CPUs or processes. */
import range from 'lodash/range.js';
import { hasWildcard, wildcardPattern } from '../wildcard.js';
import { parseIntegers, parseSysctlValue } from './parse-value.js';

interface Outage {
  /** Its one group, if it has one, is for `reaches`. */
  readonly files: RegExp;
  readonly values: Pick<RegExp, 'test'>;
  /** Whether a name or a glob takes in what the node cannot do without. */
  readonly reaches?: (glob: string) => boolean;
  readonly harm: string;
}

const [off, on] = [/^(?:0+|0x0+|n|no|off)$/i, /^(?:0*1|0x0*1|y|yes|on)$/i];
/** The lowest bit is `IFF_UP`. */
const withoutUp = { test: (value: string) => (parseIntegers(value)?.[0] ?? 1n) % 2n === 0n };

/** To take a few offline is ordinary tuning. The first is not asked for, since it often has no such file. */
function everyOne(stem: string): Outage['reaches'] {
  return (glob) => {
    const pattern = wildcardPattern(glob);
    return range(1, 10).every((number) => pattern.test(`${stem}${number}`));
  };
}

const vitalCgroups = [
  'init.scope',
  'system.slice',
  ...['kubelet', 'containerd', 'crio'].map((unit) => `system.slice/${unit}.service`),
  'kubepods',
  'kubepods.slice',
  ...['burstable', 'besteffort'].flatMap((qos) => [`kubepods/${qos}`, `kubepods.slice/kubepods-${qos}.slice`]),
];

export function isVitalCgroup(glob: string): boolean {
  const pattern = hasWildcard(glob) ? wildcardPattern(glob) : undefined;
  return vitalCgroups.some((name) => pattern?.test(name) ?? name === glob);
}

const linkDown = 'it takes the link down, which cuts the node off if its traffic goes there';
const noMemory = "it takes the node's memory offline, and starves programs";
const frozen = "it freezes the node's pods or services, and can freeze the agent that would undo it";

const outages: readonly Outage[] = [
  { files: /\/net\/[^/]+\/flags$/, values: withoutUp, harm: linkDown },
  { files: /\/net\/[^/]+\/carrier$/, values: off, harm: linkDown },
  { files: /\/net\/[^/]+\/proto_down$/, values: on, harm: linkDown },
  {
    files: /\/net\/(?:[^/]+\/bonding\/slaves|bonding_masters)$/,
    values: /^-/,
    harm: 'it takes a bond apart, which cuts the node off if its traffic goes there',
  },
  {
    files: /\/(?:device|\d+:\d+:\d+:\d+|scsi\/devices\/[^/]+)\/state$/,
    values: /^offline$/,
    harm: 'the disk fails every read and write, which stops the node if its files are there',
  },
  {
    files: /\/device\/(?:delete|remove)$|^\/sys\/(?:bus\/(?:pci|scsi)\/devices\/|devices\/pci).+\/(?:delete|remove)$/,
    values: on,
    harm: 'it removes the device, which stops the node if that is its disk or its network card',
  },
  {
    files: /\/cpu\/(?:devices\/)?([^/]+)\/online$/,
    values: off,
    reaches: everyOne('cpu'),
    harm: 'it can leave the node with one CPU for all its pods',
  },
  { files: /\/memory\/(?:devices\/)?([^/]+)\/online$/, values: off, reaches: everyOne('memory'), harm: noMemory },
  {
    files: /\/memory\/(?:devices\/)?([^/]+)\/state$/,
    values: /^offline$/,
    reaches: everyOne('memory'),
    harm: noMemory,
  },
  {
    files: /^\/sys\/fs\/cgroup\/(?:unified\/)?(.+)\/cgroup\.freeze$/,
    values: on,
    reaches: isVitalCgroup,
    harm: frozen,
  },
  {
    files: /^\/sys\/fs\/cgroup\/freezer\/(.+)\/freezer\.state$/,
    values: /^FROZEN$/,
    reaches: isVitalCgroup,
    harm: frozen,
  },
  {
    files: /^\/sys\/fs\/cgroup\/(?:unified\/)?(.+)\/cgroup\.kill$/,
    values: on,
    reaches: isVitalCgroup,
    harm: "it kills the node's pods or services",
  },
  { files: /^\/sys\/power\/state$/, values: /^(?:freeze|standby|mem|disk)$/, harm: 'it puts the node to sleep' },
];

/** `path` may hold globs. */
export function outageOf(path: string, value: string): string | undefined {
  if (!path.startsWith('/sys/')) return undefined;
  const text = parseSysctlValue(value).text.trim();
  return outages.find(({ files, values, reaches }) => {
    const [file, name = ''] = files.exec(path) ?? [];
    return file !== undefined && values.test(text) && (reaches?.(name) ?? true);
  })?.harm;
}
