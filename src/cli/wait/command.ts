import * as shared from '../common/flags.js';
import { type FlagValues, newFlag, type Subcommand } from '../common/subcommand.js';

const flags = [
  ...shared.connectionFlags('hosted', "the pod's namespace (default: its own, or the context's)"),
  newFlag('--pod <name>', 'the pod that this runs in', { parse: shared.objectName('pod'), required: true }),
  shared.described(shared.timeoutFlag, 'exit 1 unless the gate has opened by then; 0 is no limit'),
  newFlag('--ready-file <file>', 'keep running, and have this file exist while the gate is open'),
  shared.described(shared.hostRootFlag, 'where /proc is, which is only read'),
];
export type WaitFlags = FlagValues<typeof flags>;

export const waitCommand: Subcommand<WaitFlags> = {
  name: 'wait',
  summary: 'in a pod, wait until its node is tuned',
  examples: ['-n databases --pod db-0 --timeout 10m', '--pod db-0 --ready-file /gate/open'],
  flags,
  async load() {
    (await import('../../runtime/heap.js')).favourMemoryOverSpeed();
    return (await import('./wait.js')).wait;
  },
};
