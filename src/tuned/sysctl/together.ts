/** What a setting does beside the others that reach the same node, whichever sections they are in. */
import sumBy from 'lodash/sumBy.js';
import { quote } from '../../text/findings.js';
import { hasWildcard, wildcardPattern } from '../wildcard.js';
import { againstArguments, type BootArguments } from './against-arguments.js';
import { settingNameOf, usualHugePageKb } from './aliases.js';
import { checkSysctlsTogether } from './cancelling.js';
import { aboveIpcCeiling, crossedBounds } from './ceilings.js';
import { sysctlPath } from './conf.js';
import { quoteKey } from './findings.js';
import { amountIn, isHugePagePool } from './harm.js';
import { type JointFinding, joint, type Values } from './joint.js';
import { splitInterfaceKey } from './lookup.js';
import { parseSysctlValue } from './parse-value.js';

export interface KernelSetting {
  /** A sysctl's key, or a path under `/sys`. */
  readonly key: string;
  readonly value: string;
}

const noArguments: BootArguments = { settings: [], pools: [], hugePageKb: usualHugePageKb, extendsIpc: false };

/** `settings` come in the order of writing. The kernel arguments that go with them are written before them all. */
export function checkTogether(settings: readonly KernelSetting[], boot = noArguments): JointFinding[] {
  const valuesOf = (some: readonly KernelSetting[]): Values => new Map(some.map(({ key, value }) => [key, value]));
  const all = [...boot.settings, ...settings];
  const own = valuesOf(settings);
  const values = boot.settings.length === 0 ? own : valuesOf(all);
  const cancellations = checkSysctlsTogether(all, boot.hugePageKb);
  return [
    ...cancellations.map(({ key, cancelled, finding }) => ({ keys: [key, cancelled], finding })),
    ...againstArguments(own, boot),
    ...voidedByAll(values),
    ...voidedBySwitch(values),
    ...lostAdvertisements(values),
    ...portClashes(values),
    ...crossedBounds(values),
    ...aboveIpcCeiling(values, boot.extendsIpc ? 2 ** 24 : 2 ** 15),
    ...unseenByKubelet(own),
  ];
}

/** What the key is sure to hold, which a bound does not tell. */
function plainAmount(values: Values, key: string, field = 0): number | undefined {
  const value = values.get(key) ?? '';
  return parseSysctlValue(value).operator === '' ? amountIn(value, field) : undefined;
}

/** How the kernel combines `all` with an interface's own value. A node forwards, which decides it for `accept_redirects`. */
const largerCounts =
  /^(?:rp_filter|arp_(?:accept|announce|filter|ignore|notify)|accept_local|disable_(?:policy|xfrm)|drop_(?:gratuitous_arp|unicast_in_l2_multicast)|ignore_routes_with_linkdown|log_martians|promote_secondaries|proxy_arp(?:_pvlan)?|route_localnet|(?:secure|send)_redirects|shared_media|src_valid_mark)$/;
const smallerCounts = /^(?:accept_redirects|accept_source_route|arp_evict_nocarrier|bc_forwarding|bootp_relay)$/;

function* voidedByAll(values: Values): Generator<JointFinding> {
  for (const key of values.keys()) {
    const { table, leaf = '' } = splitInterfaceKey(key) ?? {};
    if (table !== 'net.ipv4.conf') continue;
    const allKey = `${table}.all.${leaf}`;
    const [own, all] = [plainAmount(values, key), amountIn(values.get(allKey) ?? '')];
    if (own === undefined || all === undefined || own === all) continue;
    // A bound tells only on which side of its number the value lies.
    if (parseSysctlValue(values.get(allKey) ?? '').operator === (all > own ? '<' : '>')) continue;
    if (!(all > own ? largerCounts : smallerCounts).test(leaf)) continue;
    const cause = `the ${all > own ? 'larger' : 'smaller'} of "all" and the interface's value counts`;
    const message = `${quoteKey(key)} has no effect beside ${allKey}=${all}: ${cause}; set "all" to ${own}, and give ${all} to the interfaces that need it`;
    yield joint([key, allKey], 'VoidSetting', message);
  }
}

/** Keys that do nothing while another has one of some values. */
const switches: readonly (readonly [key: string, other: string, voidingValues: readonly number[]])[] = [
  ['net.ipv4.tcp_tw_reuse', 'net.ipv4.tcp_timestamps', [0]],
  ['net.ipv4.tcp_dsack', 'net.ipv4.tcp_sack', [0]],
  ['vm.overcommit_ratio', 'vm.overcommit_memory', [0, 1]],
  ['vm.overcommit_kbytes', 'vm.overcommit_memory', [0, 1]],
  ['kernel.hung_task_panic', 'kernel.hung_task_timeout_secs', [0]],
  ['kernel.softlockup_panic', 'kernel.soft_watchdog', [0]],
  ['kernel.softlockup_panic', 'kernel.watchdog', [0]],
  ['kernel.hardlockup_panic', 'kernel.nmi_watchdog', [0]],
  ['kernel.hardlockup_panic', 'kernel.watchdog', [0]],
];

function* voidedBySwitch(values: Values): Generator<JointFinding> {
  for (const [key, other, voidingValues] of switches) {
    const amount = plainAmount(values, other);
    if (plainAmount(values, key) && amount !== undefined && voidingValues.includes(amount))
      yield joint([key, other], 'VoidSetting', `"${key}" has no effect beside ${other}=${amount}; remove one of them`);
  }
}

/** Each is tried on every interface that forwards. */
const maxGlobs = 16;

/**
 * The kernel reads only an interface's own `accept_ra`, and an uplink exists before `default` is written. Whoever sets
 * it to 0 has routes of another kind.
 */
function* lostAdvertisements(values: Values): Generator<JointFinding> {
  const keyOf = (name: string, leaf: string): string => `net.ipv6.conf.${name}.${leaf}`;
  const amountsOf = (leaf: string, ...except: string[]): Map<string, number | undefined> =>
    new Map(
      [...values].flatMap(([key, value]) => {
        const parts = key.startsWith('net.ipv6.conf.') ? splitInterfaceKey(key) : undefined;
        return parts?.leaf === leaf && !except.includes(parts.name) ? [[parts.name, amountIn(value)] as const] : [];
      }),
    );
  const forwarding = amountsOf('forwarding', 'default', 'lo');
  if (forwarding.size === 0) return;
  const accepting = amountsOf('accept_ra', 'all', 'default', 'lo');
  const loss = (key: string): string =>
    `with ${quoteKey(key)} on, the node ignores router advertisements, and a route that it learnt from them is lost; set accept_ra=2 for the uplink, or 0 if its routes are static`;

  for (const [name, amount] of accepting) {
    const decider = forwarding.has(name) ? name : 'all';
    const [own, key] = [keyOf(name, 'accept_ra'), keyOf(decider, 'forwarding')];
    if (amount === 1 && forwarding.get(decider))
      yield joint([own, key], 'VoidSetting', `${quoteKey(own)} has no effect at 1: ${loss(key)}`);
  }
  const globs = [...accepting.keys()].filter((name) => hasWildcard(name) && accepting.get(name) !== 1);
  const patterns = globs.slice(0, maxGlobs).map((glob) => wildcardPattern(sysctlPath(glob)));
  const isSettled = (name: string): boolean =>
    name === 'all' ? accepting.size > 0 : accepting.has(name) || patterns.some((one) => one.test(sysctlPath(name)));
  const broad = ['all', 'default'].map((name) => plainAmount(values, keyOf(name, 'accept_ra')));
  if (broad.includes(0)) return;
  // That is the usual recipe, and a network manager may well set the uplink's own.
  const isRecipe = broad.includes(2);
  const cause = isRecipe ? '"all" and "default" do not pass accept_ra=2 on to an interface that exists, so ' : '';
  for (const name of forwarding.get('all') ? ['all'] : forwarding.keys()) {
    const key = keyOf(name, 'forwarding');
    if (forwarding.get(name) && !isSettled(name))
      yield joint([key], 'VoidSetting', cause + loss(key), isRecipe ? 'note' : undefined);
  }
}

const rangeKey = 'net.ipv4.ip_local_port_range';
const reservedKey = 'net.ipv4.ip_local_reserved_ports';
const unprivilegedKey = 'net.ipv4.ip_unprivileged_port_start';
const [firstNodePort, lastNodePort] = [30_000, 32_767];
const leastLocalPorts = 1024;

/** A key that is not set counts with the kernel's default. */
function* portClashes(values: Values): Generator<JointFinding> {
  const among = (...keys: string[]): string[] => keys.filter((key) => values.has(key));
  const [low, high] = values.has(rangeKey)
    ? [plainAmount(values, rangeKey), plainAmount(values, rangeKey, 1)]
    : [32_768, 60_999];
  if (low === undefined || high === undefined || low > high || high > 65_535) return;
  const range = `the local port range ${low}-${high}`;
  const unprivileged = values.has(unprivilegedKey) ? (plainAmount(values, unprivilegedKey) ?? 0) : 1024;
  if (low < unprivileged) {
    const message = `${range} reaches the ports below ${unprivileged}, which the kernel keeps for root, so it refuses the value; start the range at or above ${unprivilegedKey}`;
    yield joint(among(rangeKey, unprivilegedKey), 'PortRangeOverlap', message);
  }

  const reserved = parseSysctlValue(values.get(reservedKey) ?? '').text;
  if (!/^[\dx,\s-]*$/.test(reserved)) return;
  if (unreservedAmong(Math.max(low, firstNodePort), Math.min(high, lastNodePort), reserved) > 0) {
    const nodePorts = `${firstNodePort}-${lastNodePort}`;
    const message = `${range} covers the NodePort range, ${nodePorts}, so an outgoing connection can take a Service's port; add ${nodePorts} to ${reservedKey}, or start the range at ${lastNodePort + 1}`;
    yield joint([rangeKey], 'PortRangeOverlap', message, 'note');
  }
  const left = unreservedAmong(low, high, reserved);
  if (left < leastLocalPorts) {
    const message = `${range} leaves only ${left} unreserved ports, which starves the node of outgoing connections; widen it, or reserve fewer`;
    yield joint(among(rangeKey, reservedKey), 'HarmfulValue', message);
  }
}

function unreservedAmong(first: number, last: number, reserved: string): number {
  const ranges = (reserved.match(/[^,\s]+/g) ?? []).map((item) => item.split('-').map(Number));
  let next = first;
  const taken = sumBy(
    ranges.toSorted(([a = 0], [b = 0]) => a - b),
    ([low = 0, high = low]) => {
      const [from, to] = [Math.max(low, next), Math.min(high, last)];
      if (!(from <= to)) return 0;
      next = to + 1;
      return next - from;
    },
  );
  return last - first + 1 - taken;
}

const hotplugged =
  /^\/sys\/devices\/system\/(?:cpu\/(?:smt\/control|cpu[^/]+\/online)|(memory)\/[^/]+\/(?:online|state))$/;

/** One finding for each resource, however many files set it. */
function unseenByKubelet(values: Values): JointFinding[] {
  const keysOf = new Map<string, string[]>();
  for (const [key, value] of values) {
    const [path, memory] = hotplugged.exec(key) ?? [];
    const isPool = isHugePagePool(settingNameOf(key)) && (amountIn(value) ?? 0) > 0;
    const resource = isPool ? 'huge pages' : path && (memory ?? 'CPUs');
    if (resource && !keysOf.get(resource)?.push(key)) keysOf.set(resource, [key]);
  }
  return Array.from(keysOf, ([resource, keys]) => {
    const argument = { 'huge pages': 'hugepages=', CPUs: 'nosmt or maxcpus=' }[resource] ?? 'mem=';
    const message = `the kubelet counts ${resource} only when it starts, so the node's capacity does not follow this change; restart the kubelet or reboot the node after it, or use the kernel argument ${quote(argument)}`;
    return joint(keys, 'KubeletRestartNeeded', message);
  });
}
