import { type Command, InvalidArgumentError, Option } from 'commander';
import { defaultNodePoolLabel, defaultTargetNamespace } from '../api/names.js';
import { isLabelKey } from '../api/selector.js';
import { isLabelValue } from '../api/syntax.js';
import type { BindAddress } from '../runtime/listeners.js';
import { allowProgramsFlag } from '../tuning/refusals.js';
import { addManagementFlags, bindAddress, collect, duration, type ManagementFlags, namespaceName } from './flags.js';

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

export function addAgentFlags(command: Command): Command {
  return addManagementFlags(command, `the Tuneds' namespace (default: the context's, else ${defaultTargetNamespace})`)
    .addOption(
      new Option('--target-namespace <name>', 'the same as --namespace')
        .argParser(namespaceName)
        .conflicts('namespace'),
    )
    .addOption(new Option('--node-name <name>', "this node's Node").env('NODE_NAME').argParser(objectName('Node')))
    .option('--nodepool-label <key>', "the Node label that names a node's pool", labelKey, defaultNodePoolLabel)
    .option('--host-root <folder>', "where the node's file system is, /proc/sys included", '/')
    .option('--host-exec <command>', 'run modprobe and systemctl through this, such as "nsenter -t 1 -m --"', words)
    .option('--profile-dir <folder>', "a folder of stock profiles, in place of the host's; may be repeated", collect)
    .addOption(
      new Option('--verify-interval <duration>', 'how often to check for drift')
        .argParser(interval)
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
    .option(
      '--health-probe-bind-address <address>',
      'serve /healthz here, such as 127.0.0.1:8081 (default: off)',
      bindAddress,
    );
}

function objectName(kind: string): (text: string) => string {
  return (text) => {
    if (/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(text)) return text;
    throw new InvalidArgumentError(`A ${kind}'s name is up to 253 lower-case letters, digits, "-" and ".".`);
  };
}

function serviceName(text: string): string {
  if (/^[\w:.@\\-]+\.service$/.test(text)) return text;
  throw new InvalidArgumentError('Write the full name of a service, such as tunebridge-agent.service.');
}

function version(text: string): string {
  if (isLabelValue(text)) return text;
  throw new InvalidArgumentError('Write a version that can be a label value, such as 1.34.1.');
}

function labelKey(text: string): string {
  if (isLabelKey(text)) return text;
  throw new InvalidArgumentError('Write a label key, such as example.com/pool.');
}

function interval(text: string): number {
  const intervalMs = duration(text);
  if (intervalMs > 0) return intervalMs;
  throw new InvalidArgumentError('Write a duration above zero, such as 30s.');
}

/** No shell reads it, so there is no quoting. */
function words(text: string): string[] {
  return text.split(/\s+/).filter((word) => word !== '');
}
