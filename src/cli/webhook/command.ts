import { type Command, InvalidArgumentError, Option } from 'commander';
import { allowProgramsFlag } from '../../tuning/refusals.js';
import { positiveDuration } from '../common/flag-values.js';
import { addClusterFlags, ignoreOption, openshiftOption, probeOption, targetNamespaceOption } from '../common/flags.js';
import { addCommand, type Registry } from '../common/registry.js';
import type { WebhookFlags } from './webhook.js';

export function addWebhookCommand({ program, io, finish }: Registry): void {
  const webhook = addCommand(
    program,
    'webhook',
    'refuse bad tuning when it is applied, and mutate control planes',
    '--port 9443 --cert-dir /etc/tls',
    '--cert-dir /etc/tls --ensurer-config ensurer.yaml',
  );
  addWebhookFlags(webhook).action(async (flags: WebhookFlags) =>
    finish(await (await import('./webhook.js')).webhook(flags, io)),
  );
}

function addWebhookFlags(command: Command): Command {
  return addClusterFlags(command, 'management', "the sources' namespace (default: all)")
    .requiredOption('--cert-dir <folder>', 'holds tls.crt and tls.key, which are read again when they change')
    .option('--port <port>', 'serve HTTPS here', port, 9443)
    .option('--bind-address <host>', 'the address to listen on (default: every interface)')
    .option('--ensurer-config <file>', 'what /mutate-controlplane sets in control planes and on their nodes')
    .option(allowProgramsFlag, 'let nodes boot with keys that name a program, such as kernel.modprobe')
    .addOption(openshiftOption())
    .addOption(ignoreOption())
    .addOption(targetNamespaceOption())
    .addOption(
      new Option('--check-timeout <duration>', 'deny a ConfigMap that cannot be checked in this time')
        .argParser(positiveDuration)
        .default(8000, '8s'),
    )
    .addOption(probeOption());
}

function port(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('A port is a number from 1 to 65535.');
}
