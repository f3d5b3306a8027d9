import { defaultTargetNamespace } from '../../api/names.js';
import { isLabelKey } from '../../api/selector.js';
import { isLabelValue } from '../../api/syntax.js';
import { typoFix } from '../../text/nearest.js';
import { pluginNames } from '../../tuned/loader/stock.js';
import * as shared from '../common/flags.js';
import { type FlagValues, newFlag, type Subcommand } from '../common/subcommand.js';

const flags = [
  ...shared.connectionFlags('hosted', `the target namespace (default: the context's, else ${defaultTargetNamespace})`),
  shared.logLevelFlag,
  newFlag('--target-namespace <name>', 'the same as --namespace', {
    parse: shared.namespaceName,
    conflicts: ['namespace'],
  }),
  newFlag('--node-name <name>', "the name of this node's Node object", {
    parse: shared.objectName('Node'),
    env: 'NODE_NAME',
  }),
  shared.nodePoolLabelFlag,
  shared.described(shared.hostRootFlag, "where the node's file system is, /proc/sys included"),
  newFlag('--host-exec <command>', 'run the node\'s programs through this, such as "nsenter -t 1 -m --"', {
    // No shell reads it, so there is no quoting.
    parse: (text: string) => text.split(/\s+/).filter(Boolean),
  }),
  shared.described(shared.profileDirFlag, "a folder of stock profiles, in place of the node's; may be repeated"),
  shared.nodeProfilesOnlyFlag,
  newFlag('--skip-sections <list>', 'leave these types of section alone, such as cpu,scheduler', {
    parse: sectionTypes,
  }),
  newFlag('--verify-interval <duration>', 'how often to check for drift', {
    parse: shared.positiveDuration,
    default: '30s',
  }),
  shared.described(
    shared.allowProgramKeysFlag,
    'write keys that name a program for the kernel to run, such as kernel.modprobe',
  ),
  newFlag('--startup-taint <key>', 'remove the taint with this key from the Node once it is tuned', {
    parse: taintKey,
  }),
  newFlag('--write-kernel-arguments', "put [bootloader]'s arguments into the boot loader, and ask kured for a reboot"),
  newFlag(
    '--config-secret <name>',
    'also apply the OperatingSystemConfig in this Secret of kube-system, which gives it root on the node',
    { parse: shared.objectName('Secret') },
  ),
  newFlag('--own-unit <name>', "with --config-secret, the agent's systemd unit", {
    parse: serviceName,
    default: 'tunebridge-agent.service',
  }),
  newFlag('--kubernetes-version <version>', "with --config-secret, for the Node's label if the config has none", {
    parse: shared.matching(isLabelValue, 'Write a version that can be a label value, such as 1.34.1.'),
  }),
  newFlag('--dry-run', 'report what would change, and change nothing on the node'),
  newFlag('--revert', 'restore every original, and exit'),
  shared.described(shared.probeFlag, 'serve /healthz here, such as :8081 (default: off)'),
];
export type AgentFlags = FlagValues<typeof flags>;

export const agentCommand: Subcommand<AgentFlags> = {
  name: 'agent',
  summary: "apply a node's tuning, and repair drift",
  examples: ['--node-name worker-1 --host-root /host --dry-run', '--revert'],
  flags,
  async load() {
    (await import('../../runtime/heap.js')).favourMemoryOverSpeed();
    return (await import('./agent.js')).agent;
  },
};

function sectionTypes(text: string, earlier: readonly string[] = []): readonly string[] {
  const types = text.match(/[^\s,[\]]+/g) ?? [];
  const unknown = types.find((type) => !pluginNames.includes(type));
  if (unknown === undefined) return [...earlier, ...types];
  const fix = typoFix(unknown, pluginNames, `name some of ${pluginNames.join(', ')}.`);
  return shared.refuseValue(`"${unknown}" is no type of section; ${fix}`);
}

function taintKey(text: string): string {
  if (!isLabelKey(text)) return shared.refuseValue("Write only the taint's key, such as tunebridge.dev/untuned.");
  if (!/^node[.-][^/]*(?:kubernetes|k8s)\.io\//.test(text)) return text;
  return shared.refuseValue('Kubernetes manages that taint. Use a key of your own, such as tunebridge.dev/untuned.');
}

function serviceName(text: string): string {
  if (/^[\w:.@\\-]+\.service$/.test(text)) return text;
  return shared.refuseValue('Write the full name of a service, such as tunebridge-agent.service.');
}
