import { type Command, InvalidArgumentError, Option } from 'commander';
import { defaultTargetNamespace } from '../api/names.js';
import { isLabelValue, isNamespaceName } from '../api/syntax.js';
import { type PrunePolicy, prunePolicies } from '../plan/model.js';
import { parseDuration } from '../runtime/duration.js';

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
  readonly prune: PrunePolicy;
  readonly pruneDelay?: number;
  readonly dryRun?: boolean;
}

export function addManagementFlags(command: Command): Command {
  const levels = ['debug', 'info', 'warn', 'error', 'silent'];
  return command
    .option('--kubeconfig <file>', "the management cluster's kubeconfig (default: as kubectl finds it)")
    .option('--context <name>', "the management cluster's context")
    .option(
      '-n, --namespace <name>',
      "the sources' namespace (default: all; with --hosted-kubeconfig, the context's)",
      namespaceName,
    )
    .addOption(new Option('--log-level <level>', 'the least severe log line to write').choices(levels));
}

export function addBridgeFlags(command: Command): Command {
  return addManagementFlags(command)
    .option('--hosted-kubeconfig <file>', 'serve this one cluster, in place of the fleet')
    .option('--cluster <name>', 'with --hosted-kubeconfig, the name that sources are narrowed to', clusterName)
    .option('--target-namespace <name>', 'where Tuneds go in a hosted cluster', namespaceName, defaultTargetNamespace)
    .addOption(
      new Option('--prune <policy>', 'which undeclared Tuneds to delete; managed means those with a pool label')
        .choices(prunePolicies)
        .default('all'),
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

export function outputOption(): Option {
  return new Option('-o, --output <format>', 'print data in place of text').choices(['json', 'yaml']);
}

export function duration(text: string): number {
  const parsed = parseDuration(text);
  if (parsed === undefined) throw new InvalidArgumentError('Write a duration with its unit, such as 30s or 1m30s.');
  return parsed;
}

function namespaceName(text: string): string {
  if (isNamespaceName(text)) return text;
  throw new InvalidArgumentError('A namespace is up to 63 lower-case letters, digits and "-".');
}

function clusterName(text: string): string {
  if (isLabelValue(text)) return text;
  throw new InvalidArgumentError('A cluster\'s name is up to 63 letters, digits, "-", "_" and ".".');
}
