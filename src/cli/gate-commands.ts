import { InvalidArgumentError, Option } from 'commander';
import { favourMemoryOverSpeed } from '../runtime/heap.js';
import type { Registry } from './file-commands.js';
import { bindAddress, duration, namespaceName, nodePoolLabelOption, targetNamespaceOption } from './flags.js';
import type { GateFlags } from './gate.js';
import type { Io } from './io.js';
import type { WaitFlags } from './wait.js';

/** Declares `gate` and `wait`, which both run in a hosted cluster. */
export function addGateCommands({ command, finish }: Registry, io: Io): void {
  const hosted: Registry['command'] = (...words) =>
    command(...words)
      .option('--kubeconfig <file>', "the hosted cluster's kubeconfig (default: as kubectl finds it)")
      .option('--context <name>', "the hosted cluster's context");

  hosted('gate', 'tell pods that opted in whether their node is tuned', '--leader-elect', '-n databases')
    .option('-n, --namespace <name>', "the pods' namespace (default: all)", namespaceName)
    .addOption(targetNamespaceOption())
    .addOption(nodePoolLabelOption())
    .option('--leader-elect', 'write only while holding a Lease, so that replicas can stand by')
    .option(
      '--leader-election-namespace <name>',
      "the Lease's namespace (default: the pod's or the context's)",
      namespaceName,
    )
    .option(
      '--health-probe-bind-address <address>',
      'serve /healthz and /readyz here, such as :8081 (default: off)',
      bindAddress,
    )
    .addOption(
      new Option('--log-level <level>', 'the least severe log line to write').choices([
        'debug',
        'info',
        'warn',
        'error',
        'silent',
      ]),
    )
    .action(async (flags: GateFlags) => {
      finish(await (await import('./gate.js')).gate(flags, io));
    });

  hosted(
    'wait',
    'in a pod, wait until its node is tuned',
    '-n databases --pod db-0 --timeout 10m',
    '--pod db-0 --ready-file /gate/open',
  )
    .option('-n, --namespace <name>', "the pod's namespace (default: its own, or the context's)", namespaceName)
    .requiredOption('--pod <name>', 'the pod that this runs in', podName)
    .option('--timeout <duration>', 'exit 1 unless the gate has opened by then (default: no limit)', timeout)
    .option('--ready-file <file>', 'keep running, and keep this file in being while the gate is open')
    .option('--host-root <folder>', 'where /proc is, which is only read', '/')
    .action(async (flags: WaitFlags) => {
      favourMemoryOverSpeed();
      finish(await (await import('./wait.js')).wait(flags, io));
    });
}

function podName(text: string): string {
  if (/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('A pod\'s name is up to 253 lower-case letters, digits, "-" and ".".');
}

function timeout(text: string): number {
  const timeoutMs = duration(text);
  if (timeoutMs > 0) return timeoutMs;
  throw new InvalidArgumentError('Write a duration above zero, such as 10m, or leave it out for no limit.');
}
