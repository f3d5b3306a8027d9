import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../api/duration.js';
import { type DiscoveryKind, discoveryKinds, type Mode, modes } from '../api/modes.js';
import { defaultNodePoolLabel, defaultTargetNamespace } from '../api/names.js';
import { isLabelKey, parseSelector, type Selector } from '../api/selector.js';
import { isLabelValue, isNamespaceName } from '../api/syntax.js';
import { type PrunePolicy, prunePolicies } from '../plan/model.js';
import type { BindAddress } from '../runtime/listeners.js';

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

export function addManagementFlags(
  command: Command,
  namespaceHelp = "the sources' namespace (default: all; with --hosted-kubeconfig, the context's)",
): Command {
  const levels = ['debug', 'info', 'warn', 'error', 'silent'];
  return command
    .option('--kubeconfig <file>', "the management cluster's kubeconfig (default: as kubectl finds it)")
    .option('--context <name>', "the management cluster's context")
    .option('-n, --namespace <name>', namespaceHelp, namespaceName)
    .addOption(new Option('--log-level <level>', 'the least severe log line to write').choices(levels));
}

export function addBridgeFlags(command: Command): Command {
  return addManagementFlags(command)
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
  return command
    .addOption(fleetOption('--adoption-delay <duration>', adoption).argParser(duration).default(300_000, '5m'))
    .addOption(nodePoolLabelOption())
    .option('--machine-configs', "write each pool's kernel arguments for HyperShift, which then reboots the pool")
    .option('--leader-elect', 'write only while holding a Lease, so that replicas can stand by')
    .option(
      '--leader-election-namespace <name>',
      "the Lease's namespace (default: the pod's or the context's)",
      namespaceName,
    )
    .option('--metrics-bind-address <address>', 'serve /metrics here, such as :8080 (default: off)', bindAddress)
    .option(
      '--health-probe-bind-address <address>',
      'serve /healthz and /readyz here, such as :8081 (default: off)',
      bindAddress,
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
    .option('--openshift', 'count the Tuned "default" that OpenShift puts in every cluster')
    .option(
      '--profile-dir <folder>',
      "a folder of TuneD's stock profiles, such as /usr/lib/tuned; may be repeated",
      collect,
    );
}

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'print data in place of text').choices(['json', 'yaml']);
}

export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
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
  return fleetOption('--discover <kinds>', `how clusters register: any of ${discoveryKinds.join(', ')}`)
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

function selector(text: string): Selector {
  const parsed = parseSelector(text);
  if (parsed !== undefined) return parsed;
  throw new InvalidArgumentError('Write a label selector, such as "env=prod,shard in (a,b),!legacy".');
}

function labelKey(text: string): string {
  if (isLabelKey(text)) return text;
  throw new InvalidArgumentError("Write a label's key, such as example.com/pool.");
}

export function bindAddress(text: string): BindAddress | false {
  if (text === '0') return false;
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port !== undefined && Number(port) < 65_536)
    return { host: bracketed ?? (plain || undefined), port: Number(port) };
  throw new InvalidArgumentError('Write host:port or :port, or 0 for none.');
}

export function duration(text: string): number {
  const parsed = parseDuration(text);
  if (parsed === undefined) throw new InvalidArgumentError('Write a duration with its unit, such as 30s or 1m30s.');
  return parsed;
}

export function namespaceName(text: string): string {
  if (isNamespaceName(text)) return text;
  throw new InvalidArgumentError('A namespace is up to 63 lower-case letters, digits and "-".');
}

export function poolName(text: string): string {
  if (isLabelValue(text)) return text;
  throw new InvalidArgumentError('A pool\'s name is up to 63 letters, digits, "-", "_" and ".".');
}

export function clusterName(text: string): string {
  if (isLabelValue(text)) return text;
  throw new InvalidArgumentError('A cluster\'s name is up to 63 letters, digits, "-", "_" and ".".');
}
