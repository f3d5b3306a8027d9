import * as shared from '../common/flags.js';
import { type FlagValues, type Subcommand } from '../common/subcommand.js';

const flags = [
  ...shared.bridgeFlags,
  ...shared.writeFlags,
  ...shared.electionFlags,
  ...shared.controllerFlags,
  shared.metricsFlag,
  shared.probeFlag,
];
export type RunFlags = FlagValues<typeof flags>;

export const runCommand: Subcommand<RunFlags> = {
  name: 'run',
  summary: 'keep hosted clusters equal to their sources',
  examples: ['--discover secrets,cluster-api', '-n cp --hosted-kubeconfig hosted.yaml'],
  flags,
  load: async () => (await import('./run.js')).run,
};
