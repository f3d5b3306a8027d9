import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { UsageError } from '../runtime/errors.js';
import { favourMemoryOverSpeed } from '../runtime/heap.js';
import { type AgentFlags, addAgentFlags } from './agent-flags.js';
import type { DiffFlags } from './diff.js';
import { addExplainFlags, type ExplainFlags } from './explain-flags.js';
import { addFileCommands, type Registry } from './file-commands.js';
import { addBridgeFlags, addManagementFlags, addRunFlags, addWriteFlags, collect, outputOption } from './flags.js';
import { addGateCommands } from './gate-commands.js';
import { type ExitCode, exit, type Io } from './io.js';
import { addRolloutCommands } from './rollout-commands.js';
import type { RunFlags } from './run.js';
import type { StatusFlags } from './status.js';
import type { SyncFlags } from './sync.js';
import { addSysctlsCommands } from './sysctls-commands.js';
import type { WebhookFlags } from './webhook.js';
import { addWebhookFlags } from './webhook-flags.js';

/** Runs one command line. Each command's code is loaded only when it runs, which keeps `--help` quick. */
export async function runProgram(argv: readonly string[], io: Io): Promise<ExitCode> {
  let code: ExitCode = exit.fine;
  const program = new Command('tunebridge')
    .description('Carries kernel tuning from labelled ConfigMaps in a management cluster to hosted clusters.')
    .version(version())
    .configureOutput({ writeOut: (text) => io.stdout.write(text), writeErr: (text) => io.stderr.write(text) })
    .addHelpText('after', '\nExit codes: 0 fine; 1 differences, invalid input or a failed cluster; 2 it could not run.')
    .exitOverride();
  const command = (name: string, description: string, ...examples: string[]): Command =>
    program
      .command(name)
      .description(description)
      .addHelpText('after', `\nExamples:\n${examples.map((example) => `  tunebridge ${name} ${example}`).join('\n')}`);

  const run = command(
    'run',
    'keep hosted clusters equal to their sources',
    '--discover secrets,cluster-api --leader-elect',
    '-n cp --hosted-kubeconfig hosted.yaml',
  );
  addRunFlags(addWriteFlags(addBridgeFlags(run))).action(async (flags: RunFlags) => {
    code = await (await import('./run.js')).run(flags, io);
  });

  const sync = command('sync', 'make one pass, and exit', '-n cp --hosted-kubeconfig hosted.yaml');
  addWriteFlags(addBridgeFlags(sync))
    .addOption(outputOption())
    .action(async (flags: SyncFlags) => {
      code = await (await import('./sync.js')).sync(flags, io);
    });

  const diff = command(
    'diff',
    'show what one pass would change',
    '-n cp --hosted-kubeconfig hosted.yaml -f workers.yaml',
  );
  addBridgeFlags(diff)
    .option(
      '-f, --filename <file>',
      'preview the ConfigMaps in a file, or "-" for standard input; may be repeated',
      collect,
    )
    .addOption(outputOption())
    .action(async (flags: DiffFlags) => {
      code = await (await import('./diff.js')).diff(flags, io);
    });

  addManagementFlags(
    command('status', 'show how each cluster stands, problems first', '--watch', '--cluster cp/blue -o json'),
  )
    .option('--cluster <name>', 'show one cluster in full, by name or namespace/name')
    .option('-w, --watch', 'keep showing changes')
    .addOption(outputOption())
    .action(async (flags: StatusFlags) => {
      code = await (await import('./status.js')).status(flags, io);
    });

  const registry: Registry = { command, version: version(), finish: (result) => (code = result) };
  addFileCommands(registry, io);
  addSysctlsCommands(registry, argv, io);
  addRolloutCommands(registry, io);

  const explain = command(
    'explain',
    'show which profile a node gets, and where each value comes from',
    '-f tuning/ --nodepool workers --node-label gpu=true',
    '-n cp --cluster blue --node worker-1',
  );
  addExplainFlags(explain).action(async (flags: ExplainFlags) => {
    code = await (await import('./explain.js')).explain(flags, io);
  });

  const agent = command(
    'agent',
    "apply a node's tuning, and keep it there",
    '--node-name worker-1 --host-root /host --dry-run',
    '--revert',
  );
  addAgentFlags(agent).action(async (flags: AgentFlags) => {
    favourMemoryOverSpeed();
    code = await (await import('./agent.js')).agent(flags, io);
  });

  addGateCommands(registry, io);

  const webhook = command('webhook', 'refuse bad tuning when it is applied', '--port 9443 --cert-dir /etc/tls');
  addWebhookFlags(webhook).action(async (flags: WebhookFlags) => {
    code = await (await import('./webhook.js')).webhook(flags, io);
  });

  try {
    await program.parseAsync(argv);
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? exit.fine : exit.cannotRun;
    const text = error instanceof UsageError ? error.message : error instanceof Error ? error.stack : String(error);
    io.stderr.write(`error: ${text}\n`);
    return exit.cannotRun;
  }
}

function version(): string {
  const manifest: unknown = createRequire(import.meta.url)('../../package.json');
  return manifest instanceof Object && 'version' in manifest ? String(manifest.version) : 'unknown';
}
