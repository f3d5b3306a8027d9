import { type Command, InvalidArgumentError, Option } from 'commander';
import { defaultTargetNamespace } from '../../api/names.js';
import { isLabelValue } from '../../api/syntax.js';
import { favourMemoryOverSpeed } from '../../runtime/heap.js';
import type { BindAddress } from '../../runtime/listeners.js';
import { allowProgramsFlag } from '../../tuning/refusals.js';
import { collect, namespaceName, objectName, positiveDuration } from '../common/flag-values.js';
import { addClusterFlags, type ManagementFlags, nodePoolLabelOption, probeOption } from '../common/flags.js';
import { addCommand, type Registry } from '../common/registry.js';

export interface AgentFlags extends ManagementFlags {
  readonly nodeName?: string;
  readonly targetNamespace?: string;
  readonly nodepoolLabel: string;
  readonly hostRoot: string;
  readonly hostExec?: readonly string[];
  readonly profileDir?: readonly string[];
  readonly verifyInterval: number;
  readonly allowProgramKeys?: boolean;
  readonly configSecret?: string;
  readonly ownUnit: string;
  readonly kubernetesVersion?: string;
  readonly dryRun?: boolean;
  readonly revert?: boolean;
  readonly healthProbeBindAddress?: BindAddress | false;
}

export function addAgentCommand({ program, io, finish }: Registry): void {
  const agent = addCommand(
    program,
    'agent',
    "apply a node's tuning, and keep it there",
    '--node-name worker-1 --host-root /host --dry-run',
    '--revert',
  );
  addAgentFlags(agent).action(async (flags: AgentFlags) => {
    favourMemoryOverSpeed();
    finish(await (await import('./agent.js')).agent(flags, io));
  });
}

function addAgentFlags(command: Command): Command {
  return addClusterFlags(
    command,
    'hosted',
    `the Tuneds' namespace (default: the context's, else ${defaultTargetNamespace})`,
  )
    .addOption(
      new Option('--target-namespace <name>', 'the same as --namespace')
        .argParser(namespaceName)
        .conflicts('namespace'),
    )
    .addOption(new Option('--node-name <name>', "this node's Node").env('NODE_NAME').argParser(objectName('Node')))
    .addOption(nodePoolLabelOption())
    .option('--host-root <folder>', "where the node's file system is, /proc/sys included", '/')
    .option('--host-exec <command>', 'run modprobe and systemctl through this, such as "nsenter -t 1 -m --"', words)
    .option('--profile-dir <folder>', "a folder of stock profiles, in place of the host's; may be repeated", collect)
    .addOption(
      new Option('--verify-interval <duration>', 'how often to check for drift')
        .argParser(positiveDuration)
        .default(30_000, '30s'),
    )
    .option(allowProgramsFlag, 'write keys that name a program for the kernel to run, such as kernel.modprobe')
    .option(
      '--config-secret <name>',
      'also apply the OperatingSystemConfig in this Secret of kube-system, which gives it root on the node',
      objectName('Secret'),
    )
    .option(
      '--own-unit <name>',
      "with --config-secret, the agent's systemd unit",
      serviceName,
      'tunebridge-agent.service',
    )
    .option(
      '--kubernetes-version <version>',
      "with --config-secret, for the Node's label if the config has none",
      version,
    )
    .option('--dry-run', 'report wanted against actual, and change nothing on the host')
    .option('--revert', 'restore every original, and exit')
    .addOption(probeOption('/healthz'));
}

function serviceName(text: string): string {
  if (/^[\w:.@\\-]+\.service$/.test(text)) return text;
  throw new InvalidArgumentError('Write the full name of a service, such as tunebridge-agent.service.');
}

function version(text: string): string {
  if (isLabelValue(text)) return text;
  throw new InvalidArgumentError('Write a version that can be a label value, such as 1.34.1.');
}

/** No shell reads it, so there is no quoting. */
function words(text: string): string[] {
  return text.split(/\s+/).filter((word) => word !== '');
}
