import { favourMemoryOverSpeed } from '../runtime/heap.js';
import { objectName } from './common/flag-values.js';
import {
  addClusterFlags,
  addElectionFlags,
  addKubeconfigFlags,
  namespaceOption,
  nodePoolLabelOption,
  probeOption,
  targetNamespaceOption,
  timeoutOption,
} from './common/flags.js';
import { addCommand, type Registry } from './common/registry.js';
import type { GateFlags } from './gate/gate.js';
import type { WaitFlags } from './wait/wait.js';

/** Declares `gate` and `wait`, which both run in a hosted cluster. */
export function addGateCommands({ program, io, finish }: Registry): void {
  const gate = addCommand(
    program,
    'gate',
    'tell pods that opted in whether their node is tuned',
    '--leader-elect',
    '-n databases',
  );
  addElectionFlags(addClusterFlags(gate, 'hosted', "the pods' namespace (default: all)"))
    .addOption(targetNamespaceOption())
    .addOption(nodePoolLabelOption())
    .addOption(probeOption())
    .action(async (flags: GateFlags) => finish(await (await import('./gate/gate.js')).gate(flags, io)));

  const wait = addCommand(
    program,
    'wait',
    'in a pod, wait until its node is tuned',
    '-n databases --pod db-0 --timeout 10m',
    '--pod db-0 --ready-file /gate/open',
  );
  addKubeconfigFlags(wait, 'hosted')
    .addOption(namespaceOption("the pod's namespace (default: its own, or the context's)"))
    .requiredOption('--pod <name>', 'the pod that this runs in', objectName('pod'))
    .addOption(timeoutOption('the gate has opened'))
    .option('--ready-file <file>', 'keep running, and keep this file in being while the gate is open')
    .option('--host-root <folder>', 'where /proc is, which is only read', '/')
    .action(async (flags: WaitFlags) => {
      favourMemoryOverSpeed();
      finish(await (await import('./wait/wait.js')).wait(flags, io));
    });
}
