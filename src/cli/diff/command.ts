import * as shared from '../common/flags.js';
import { type FlagValues, newFlag, type Subcommand } from '../common/subcommand.js';

const flags = [
  ...shared.bridgeFlags,
  newFlag('-f, --filename <file>', 'preview the ConfigMaps in a file, or "-" for standard input; may be repeated', {
    parse: shared.collect,
  }),
  shared.outputFlag,
];
export type DiffFlags = FlagValues<typeof flags>;

export const diffCommand: Subcommand<DiffFlags> = {
  name: 'diff',
  summary: 'show what one pass would change',
  examples: ['-n cp -f workers.yaml', '-n cp --hosted-kubeconfig hosted.yaml'],
  flags,
  load: async () => (await import('./diff.js')).diff,
};
