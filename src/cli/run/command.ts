import * as shared from '../common/flags.js';
import { type FlagValues, newFlag, type Subcommand } from '../common/subcommand.js';

function prometheusUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  return shared.refuseValue('Write a URL that starts with http:// or https://.');
}

const flags = [
  ...shared.bridgeFlags,
  ...shared.writeFlags,
  ...shared.electionFlags,
  ...shared.controllerFlags,
  newFlag('--prometheus-url <url>', "where rollouts' checks are asked", { parse: prometheusUrl }),
  newFlag('--prometheus-token-file <file>', 'a bearer token for it'),
  newFlag('--prometheus-ca-file <file>', "the authority of its certificate, in PEM (default: the system's)"),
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
