import * as shared from '../common/flags.js';
import type { FlagValues, Subcommand } from '../common/subcommand.js';

const flags = [
  { ...shared.poolFlag, help: 'the pool that gets the Tuneds', required: true as const },
  shared.described(shared.namespaceFlag, "the sources' namespace (default: left to kubectl)"),
  shared.manifestFormatFlag,
  shared.filenameFlag,
];
export type ImportFlags = FlagValues<typeof flags>;

export const importCommand: Subcommand<ImportFlags, string[]> = {
  name: 'import',
  summary: 'wrap existing Tuneds as sources for a pool',
  examples: ['--nodepool workers -n cp tuneds.yaml'],
  operand: shared.pathsOperand,
  flags,
  load: async () => (await import('./import.js')).importTuneds,
};
