import { type Command, InvalidArgumentError, Option } from 'commander';
import { type DiscoveryKind, discoveryKinds, type Mode, modes } from '../../api/modes.js';
import { defaultNodePoolLabel, defaultTargetNamespace } from '../../api/names.js';
import type { Selector } from '../../api/selector.js';
import { type PrunePolicy, prunePolicies } from '../../plan/model.js';
import {
  bindAddress,
  clusterName,
  collect,
  duration,
  labelKey,
  namespaceName,
  poolName,
  selector,
} from './flag-values.js';

export type OutputFormat = 'json' | 'yaml';

export interface ManagementFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
  readonly logLevel?: string;
}

export interface BridgeFlags extends ManagementFlags {
  readonly hostedKubeconfig?: string;
  readonly cluster?: string;
  readonly targetNamespace: string;
  readonly nodepoolLabel?: string;
  readonly prune: PrunePolicy;
  readonly pruneDelay?: number;
  readonly adoptionDelay?: number;
  readonly machineConfigs?: boolean;
  readonly dryRun?: boolean;
  readonly mode: Mode;
  readonly discover: readonly DiscoveryKind[];
  readonly namespaceSelector?: Selector;
  readonly shardSelector?: Selector;
}

export interface InputFlags {
  readonly nodepool?: string;
  readonly openshift?: boolean;
  readonly profileDir?: readonly string[];
}

const defaultKinds: readonly DiscoveryKind[] = ['secrets'];

type Side = 'management' | 'hosted';

export function addKubeconfigFlags(command: Command, side: Side): Command {
  return command
    .option('--kubeconfig <file>', `the ${side} cluster's kubeconfig (default: as kubectl finds it)`)
    .option('--context <name>', `the ${side} cluster's context (default: the current one)`);
}

export function addClusterFlags(command: Command, side: Side, namespaceHelp: string): Command {
  return addKubeconfigFlags(command, side).addOption(namespaceOption(namespaceHelp)).addOption(logLevelOption());
}

export function addBridgeFlags(command: Command): Command {
  return addClusterFlags(
    command,
    'management',
    "the sources' namespace (default: all; with --hosted-kubeconfig, the context's)",
  )
    .option('--hosted-kubeconfig <file>', 'serve this one cluster, in place of the fleet')
    .option('--cluster <name>', 'with --hosted-kubeconfig, the name that sources are narrowed to', clusterName)
    .addOption(targetNamespaceOption())
    .addOption(
      new Option('--prune <policy>', 'which undeclared Tuneds to delete; managed means those with a pool label')
        .choices(prunePolicies)
        .default('all'),
    )
    .addOption(
      new Option('--mode <mode>', 'write Tuneds, or only observe; auto observes where the Node Tuning Operator writes')
        .choices(modes)
        .default('auto'),
    )
    .addOption(discoverOption())
    .addOption(
      fleetOption(
        '--namespace-selector <selector>',
        'the labels of namespaces in which clusters may register',
      ).argParser(selector),
    )
    .addOption(
      fleetOption('--shard-selector <selector>', 'the labels of the registering objects to serve').argParser(selector),
    );
}

export function addRunFlags(command: Command): Command {
  const adoption = 'how long after its first source a newly registered cluster keeps the Tuneds that it came with';
  return addElectionFlags(command)
    .addOption(fleetOption('--adoption-delay <duration>', adoption).argParser(duration).default(300_000, '5m'))
    .addOption(nodePoolLabelOption())
    .option('--machine-configs', "write each pool's kernel arguments for HyperShift, which then reboots the pool")
    .option('--metrics-bind-address <address>', 'serve /metrics here, such as :8080 (default: off)', bindAddress)
    .addOption(probeOption());
}

export function addElectionFlags(command: Command): Command {
  return command
    .option('--leader-elect', 'write only while holding a Lease, so that replicas can stand by')
    .option(
      '--leader-election-namespace <name>',
      "the Lease's namespace (default: the pod's or the context's)",
      namespaceName,
    );
}

export function addWriteFlags(command: Command): Command {
  return command
    .option(
      '--prune-delay <duration>',
      'how long a Tuned stays undeclared before it is deleted (default: 0s)',
      duration,
    )
    .option('--dry-run', 'say what would change, and write nothing');
}

export function addInputFlags(command: Command): Command {
  return command
    .option('--nodepool <name>', 'the pool of Tuneds whose own is not known', poolName)
    .addOption(openshiftOption())
    .option(
      '--profile-dir <folder>',
      "a folder of TuneD's stock profiles, such as /usr/lib/tuned; may be repeated",
      collect,
    );
}

export function namespaceOption(help: string): Option {
  return new Option('-n, --namespace <name>', help).argParser(namespaceName);
}

export function logLevelOption(): Option {
  const levels = ['debug', 'info', 'warn', 'error', 'silent'];
  return new Option('--log-level <level>', 'the least severe log line to write').choices(levels);
}

export function probeOption(paths = '/healthz and /readyz'): Option {
  return new Option(
    '--health-probe-bind-address <address>',
    `serve ${paths} here, such as :8081 (default: off)`,
  ).argParser(bindAddress);
}

export function timeoutOption(what: string): Option {
  return new Option('--timeout <duration>', `exit 1 unless ${what} by then; 0 is no limit`)
    .argParser(duration)
    .default(0, '0');
}

export function openshiftOption(): Option {
  return new Option('--openshift', 'count the Tuned "default" that OpenShift puts in every cluster');
}

export function ignoreOption(): Option {
  return new Option('--ignore <rules>', 'rules to switch off, separated by commas; may be repeated').argParser(collect);
}

export function outputOption(...further: string[]): Option {
  return new Option('-o, --output <format>', 'print data in place of text').choices(['json', 'yaml', ...further]);
}

export function targetNamespaceOption(): Option {
  return new Option('--target-namespace <name>', 'where Tuneds go in a hosted cluster')
    .argParser(namespaceName)
    .default(defaultTargetNamespace);
}

export function nodePoolLabelOption(): Option {
  return new Option('--nodepool-label <key>', "the Node label that names a node's pool")
    .argParser(labelKey)
    .default(defaultNodePoolLabel);
}

export function discoverOption(): Option {
  return fleetOption('--discover <kinds>', 'how clusters register, separated by commas')
    .choices(discoveryKinds)
    .argParser(kinds)
    .default(defaultKinds, 'secrets');
}

function fleetOption(flags: string, description: string): Option {
  return new Option(flags, description).conflicts('hostedKubeconfig');
}

function kinds(text: string, earlier: readonly DiscoveryKind[]): DiscoveryKind[] {
  const named = text.split(',').map((name) => discoveryKinds.find((kind) => kind === name.trim()));
  if (named.every((kind) => kind !== undefined)) return earlier === defaultKinds ? named : [...earlier, ...named];
  throw new InvalidArgumentError(`List any of ${discoveryKinds.join(', ')}, separated by commas.`);
}
