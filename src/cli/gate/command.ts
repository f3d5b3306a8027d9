import * as shared from '../common/flags.js';
import type { FlagValues, Subcommand } from '../common/subcommand.js';

const flags = [
  ...shared.connectionFlags('hosted', "the pods' namespace (default: all)"),
  shared.logLevelFlag,
  ...shared.electionFlags,
  shared.targetNamespaceFlag,
  shared.nodePoolLabelFlag,
  shared.metricsFlag,
  shared.probeFlag,
];
export type GateFlags = FlagValues<typeof flags>;

export const gateCommand: Subcommand<GateFlags> = {
  name: 'gate',
  summary: 'tell pods that opted in whether their node is tuned',
  examples: ['--leader-elect', '-n databases'],
  flags,
  load: async () => (await import('./gate.js')).gate,
};
