import { quote } from '../../text/findings.js';
import { typoFix } from '../../text/nearest.js';
import { quoteName } from '../loader/text.js';
import { type NodeView, onNode } from './on-node.js';
import type { ParsedValue, Plugin } from './plugin.js';

/** Its ids are `UNIT now`, which is `running` or `stopped`, and `UNIT boot`, which is `enabled` or `disabled`. */
export const unitBackend = 'unit';

const prefix = 'service.';
const commands: Readonly<Record<string, readonly [aspect: 'now' | 'boot', state: string]>> = {
  start: ['now', 'running'],
  stop: ['now', 'stopped'],
  enable: ['boot', 'enabled'],
  disable: ['boot', 'disabled'],
};

/** What becomes of a node when one of these units goes `down` or comes `up`. */
interface UnitHarm {
  readonly names: RegExp;
  readonly way: 'up' | 'down';
  readonly harm: string;
  /** The agent could not undo it afterwards. Without this, it is only a warning. */
  readonly refused?: 'always' | 'while it runs';
}

const harms: readonly UnitHarm[] = [
  {
    names:
      /^(?:kubelet|k3s.*|rke2-.*|k0s.*|snap\.(?:microk8s|k8s|kubelet.*)\..*|containerd|cri-?o|cri-dockerd?|dbus(?:-broker)?)$/,
    way: 'down',
    harm: 'without it the node can run no pod',
    refused: 'always',
  },
  { names: /^(?:tunebridge.*|gardener-node-agent)$/, way: 'down', harm: 'the agent needs it', refused: 'always' },
  { names: /^docker$/, way: 'down', harm: 'a node whose runtime it is can run no pod', refused: 'while it runs' },
  {
    names:
      /^(?:NetworkManager|systemd-(?:networkd|resolved)|network(?:ing)?|ifup@.*|wickedd?|dhcpcd.*|dhclient.*|openvswitch.*|ovs-vswitchd|ovsdb-server)$/,
    way: 'down',
    harm: 'a node whose network it keeps is cut off',
    refused: 'while it runs',
  },
  {
    names:
      /^(?:wg-quick@.*|tailscaled|openvpn.*|strongswan.*|ipsec|frr|bird6?|flanneld|kube-proxy|etcd|kube-apiserver)$/,
    way: 'down',
    harm: 'the node or its pods may reach the cluster only through it',
  },
  { names: /^sshd?$/, way: 'down', harm: 'nobody can then log in to mend the node' },
  { names: /^(?:iscsid|multipathd)$/, way: 'down', harm: 'pods can lose their volumes' },
  { names: /^(?:nftables|ip6?tables)$/, way: 'down', harm: "it flushes the rules of pods' network as it stops" },
  {
    names:
      /^(?:systemd-(?:(?:soft-)?reboot|poweroff|halt|kexec|exit|suspend.*|hibernate|hybrid-sleep)|emergency|rescue|initrd-.*)$/,
    way: 'up',
    harm: 'it takes the node down',
    refused: 'always',
  },
  { names: /^debug-shell$/, way: 'up', harm: 'it opens a root shell that asks no password', refused: 'always' },
  { names: /^(?:firewalld|ufw|nftables|ip6?tables)$/, way: 'up', harm: 'its rules can cut off the node and its pods' },
  { names: /^tuned$/, way: 'up', harm: 'TuneD and the agent would undo each other' },
];

/**
 * | Option | Value |
 * |---|---|
 * | `service.NAME` | Any of `start`, `stop`, `enable` and `disable`, with commas between. `NAME` may end in `.socket`, `.timer` or `.path` |
 *
 * `start` never restarts a unit that runs, and runs a one-shot service once in each boot. A unit that a node lacks is
 * skipped, with a warning if it was to be started or enabled. One whose conditions fail is a note, and is tried again
 * when the agent restarts. One that systemd keeps restarting after failures is an error.
 *
 * Removing a key also starts the units that stopped because of it. What the host has masked meanwhile stays down.
 *
 * | Change | Result |
 * |---|---|
 * | A `file:` overlay, which can name programs to run | Refused |
 * | Stopping or disabling the kubelet, the container runtime, D-Bus or a unit of tunebridge's | Refused |
 * | Starting or enabling what reboots the node, or `debug-shell` | Refused |
 * | Stopping or disabling a network manager, the resolver, Open vSwitch or Docker | A warning from `validate`. Refused on a node where it runs |
 * | Anything else that would make systemd stop one of those | Refused on that node |
 * | Stopping `sshd`, a storage daemon, a tunnel or a routing daemon; starting a firewall or `tuned` | A warning from `validate` |
 */
export const service: Plugin = {
  type: 'service',
  claims: (key) => key.startsWith(prefix),
  otherKey(key) {
    const unit = unitOf(key);
    if (unit === undefined) {
      const message = `${quoteName(key)} names no service, socket, timer or path unit; write a key such as "service.stalld"`;
      return { fault: message, finding: { reason: 'UnknownSetting', message } };
    }
    const harmsOf = (value: string): UnitHarm[] =>
      statesIn(value).flatMap(([, state]) => unitHarmOf(unit, state) ?? []);
    return {
      ...onNode(parseCommands, (value, { node }) =>
        (hasSystemd(node) ? statesIn(value) : []).map(([aspect, state]) => ({
          backend: unitBackend,
          id: `${unit} ${aspect}`,
          value: state,
        })),
      ),
      refuse(value) {
        if (wordsIn(value).some((word) => word.startsWith('file:')))
          return 'a unit\'s overlay can name programs to run as root; remove "file:", and give the node that drop-in by other means';
        const certain = harmsOf(value).find(({ refused }) => refused === 'always');
        return certain && `${certain.harm}; remove the key`;
      },
      hazard(value) {
        const [first] = harmsOf(value);
        return first && `${first.harm}; remove the key${first.refused ? '' : ', unless you mean that'}`;
      },
    };
  },
};

export function hasSystemd(node: Pick<NodeView, 'has'>): boolean {
  return node.has('/run/systemd/system');
}

export function unitHarmOf(unit: string, state: string): UnitHarm | undefined {
  const stem = /^(.*)\.(?:service|socket)$/.exec(unit)?.[1] ?? '';
  const way = state === 'running' || state === 'enabled' ? 'up' : 'down';
  return harms.find((one) => one.way === way && one.names.test(stem));
}

/** Any other type, such as a target, a slice or a mount, takes much of the node with it. */
function unitOf(key: string): string | undefined {
  const name = key.startsWith(prefix) ? key.slice(prefix.length) : '';
  const unit = /\.(?:service|socket|timer|path)$/.test(name) ? name : `${name}.service`;
  const isOther = /\.(?:target|slice|scope|(?:auto)?mount|swap|device)$/.test(name);
  return !isOther && unit.length < 256 && /^\w[\w:.-]*(?:@[\w:.-]+)?\.[a-z]+$/.test(unit) ? unit : undefined;
}

function parseCommands(value: string): ParsedValue {
  const words = wordsIn(value);
  const odd = words.find((word) => !Object.hasOwn(commands, word) && !word.startsWith('file:'));
  if (odd === undefined) return { value: words.join(',') };
  const fix = typoFix(odd, Object.keys(commands), 'write start, stop, enable or disable, with commas between');
  return { fix: `${quote(odd)} is no command; ${fix}` };
}

function wordsIn(value: string): string[] {
  return value.split(/[,;]/).flatMap((word) => word.trim() || []);
}

/** Of two commands that contradict each other, the later holds. */
function statesIn(value: string): [aspect: string, state: string][] {
  const known = wordsIn(value).filter((word) => Object.hasOwn(commands, word));
  return [...new Map(known.map((word) => commands[word]).filter((one) => one !== undefined))];
}
