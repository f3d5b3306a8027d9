import * as shared from '../common/flags.js';
import { type FlagValues, newFlag, type Subcommand } from '../common/subcommand.js';

const flags = [
  ...shared.connectionFlags('management', "the clusters' namespace (default: all)"),
  shared.logLevelFlag,
  newFlag('--cluster <name>', 'show one cluster in full, by name or namespace/name'),
  newFlag('-w, --watch', 'keep showing changes'),
  shared.outputFlag,
];
export type StatusFlags = FlagValues<typeof flags>;

export const statusCommand: Subcommand<StatusFlags> = {
  name: 'status',
  summary: 'show where the fleet differs from what is declared, and what to run next',
  examples: ['--watch', '--cluster cp/blue -o json'],
  flags,
  load: async () => (await import('./status.js')).status,
};
