import { type Command, InvalidArgumentError, Option } from 'commander';
import { defaultTargetNamespace } from '../api/names.js';
import { allowProgramsFlag } from '../tuning/refusals.js';
import { addManagementFlags, bindAddress, collect, duration, namespaceName } from './flags.js';

export function addWebhookFlags(command: Command): Command {
  return addManagementFlags(command)
    .requiredOption('--cert-dir <folder>', 'holds tls.crt and tls.key, which are read again when they change')
    .option('--port <port>', 'serve HTTPS here', port, 9443)
    .option('--bind-address <host>', 'the address to listen on (default: every interface)')
    .option('--ensurer-config <file>', 'what /mutate-controlplane sets in control planes and on their nodes')
    .option(allowProgramsFlag, 'let nodes boot with keys that name a program, such as kernel.modprobe')
    .option('--openshift', 'count the Tuned "default" that OpenShift puts in every cluster')
    .option('--ignore <rules>', 'rules to switch off, separated by commas; may be repeated', collect)
    .option('--target-namespace <name>', 'where Tuneds go in a hosted cluster', namespaceName, defaultTargetNamespace)
    .addOption(
      new Option('--check-timeout <duration>', 'deny a ConfigMap that cannot be checked in this time')
        .argParser(timeout)
        .default(8000, '8s'),
    )
    .option(
      '--health-probe-bind-address <address>',
      'serve /healthz and /readyz here, such as :8081 (default: off)',
      bindAddress,
    );
}

function port(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('A port is a number from 1 to 65535.');
}

function timeout(text: string): number {
  const timeoutMs = duration(text);
  if (timeoutMs > 0) return timeoutMs;
  throw new InvalidArgumentError('With no time, every source would be denied.');
}
