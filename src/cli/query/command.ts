import { Argument } from 'commander';
import * as shared from '../common/flags.js';
import { type FlagValues, newFlag, type Subcommand } from '../common/subcommand.js';

const flags = [
  newFlag('--not <value>', 'only the nodes that are not known to hold this value; exit 1 if there are any'),
  ...shared.connectionFlags(
    'management',
    "the clusters' namespace (default: all; with --hosted-kubeconfig, the context's)",
  ),
  newFlag('--cluster <name>', 'only this cluster, by name or namespace/name'),
  shared.described(shared.hostedKubeconfigFlag, 'ask this one cluster, in place of the fleet'),
  shared.discoverFlag,
  ...shared.selectorFlags,
  shared.targetNamespaceFlag,
  shared.nodePoolLabelFlag,
  shared.profileDirFlag,
  newFlag('--timeout <duration>', 'how long each cluster has to answer; 0 is no limit', {
    parse: shared.duration,
    default: '30s',
  }),
  shared.logLevelFlag,
  shared.outputFlag,
];
export type QueryFlags = FlagValues<typeof flags>;

export const queryCommand: Subcommand<QueryFlags, string> = {
  name: 'query',
  summary: 'show what one setting is across the fleet, and where each value comes from',
  examples: ['vm.swappiness', 'vm.swappiness --not 10', 'transparent_hugepages -n cp -o json'],
  operand: new Argument('<KEY>', 'the setting, by its name or its path').argParser(shared.settingName),
  flags,
  load: async () => (await import('./query.js')).query,
};
