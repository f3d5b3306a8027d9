import { type Command, InvalidArgumentError, Option } from 'commander';
import { isLabelKey } from '../../api/selector.js';
import { isLabelValue } from '../../api/syntax.js';
import type { StringMap } from '../../api/tuned.js';
import { clusterName, collect, objectName } from '../common/flag-values.js';
import {
  addClusterFlags,
  addInputFlags,
  type BridgeFlags,
  discoverOption,
  type InputFlags,
  nodePoolLabelOption,
  type OutputFormat,
  outputOption,
  targetNamespaceOption,
} from '../common/flags.js';
import { addCommand, type Registry } from '../common/registry.js';

export interface ExplainFlags extends InputFlags, Omit<BridgeFlags, 'mode' | 'prune'> {
  readonly filename?: readonly string[];
  readonly node?: string;
  readonly nodeLabel?: StringMap;
  readonly output?: OutputFormat;
}

export function addExplainCommand({ program, io, finish }: Registry): void {
  const explain = addCommand(
    program,
    'explain',
    'show which profile a node gets, and where each value comes from',
    '-f tuning/ --nodepool workers --node-label gpu=true',
    '-n cp --cluster blue --node worker-1',
  );
  addExplainFlags(explain).action(async (flags: ExplainFlags) =>
    finish(await (await import('./explain.js')).explain(flags, io)),
  );
}

function addExplainFlags(command: Command): Command {
  command.option(
    '-f, --filename <path>',
    'a file or folder of tuning, or "-" for standard input; may be repeated',
    collect,
  );
  addInputFlags(command)
    .option('--node-label <key=value>', 'a label of the node; may be repeated', nodeLabel)
    .option('--cluster <name>', "the node's cluster; sources that are narrowed to it count", clusterName)
    .addOption(
      new Option('--node <name>', 'read this Node and its Tuneds from the cluster, in place of files')
        .argParser(objectName('Node'))
        .conflicts(['filename', 'nodepool']),
    )
    .addOption(
      new Option(
        '--hosted-kubeconfig <file>',
        "with --node, the node's cluster, in place of a registered one",
      ).conflicts('filename'),
    )
    .addOption(targetNamespaceOption())
    .addOption(nodePoolLabelOption())
    .addOption(discoverOption());
  return addClusterFlags(
    command,
    'management',
    "the sources' namespace (default: with --node, the context's)",
  ).addOption(outputOption());
}

function nodeLabel(text: string, earlier: StringMap = {}): StringMap {
  const [key = '', value = '', ...rest] = text.split('=');
  if (isLabelKey(key) && (value === '' || isLabelValue(value)) && rest.length === 0)
    return { ...earlier, [key]: value };
  throw new InvalidArgumentError('Write one label as key=value, or as key alone for an empty value.');
}
