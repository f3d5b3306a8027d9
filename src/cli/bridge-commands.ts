import { collect } from './common/flag-values.js';
import { addBridgeFlags, addClusterFlags, addRunFlags, addWriteFlags, outputOption } from './common/flags.js';
import { addCommand, type Registry } from './common/registry.js';
import type { DiffFlags } from './diff/diff.js';
import type { RunFlags } from './run/run.js';
import type { StatusFlags } from './status/status.js';
import type { SyncFlags } from './sync/sync.js';

/** Declares `diff`, `sync` and `run`, which share one planner. */
export function addBridgeCommands({ program, io, finish }: Registry): void {
  const oneCluster = '-n cp --hosted-kubeconfig hosted.yaml';

  const diff = addCommand(program, 'diff', 'show what one pass would change', '-n cp -f workers.yaml', oneCluster);
  addBridgeFlags(diff)
    .option(
      '-f, --filename <file>',
      'preview the ConfigMaps in a file, or "-" for standard input; may be repeated',
      collect,
    )
    .addOption(outputOption())
    .action(async (flags: DiffFlags) => finish(await (await import('./diff/diff.js')).diff(flags, io)));

  const sync = addCommand(program, 'sync', 'make one pass, and exit', '--dry-run', oneCluster);
  addWriteFlags(addBridgeFlags(sync))
    .addOption(outputOption())
    .action(async (flags: SyncFlags) => finish(await (await import('./sync/sync.js')).sync(flags, io)));

  const run = addCommand(
    program,
    'run',
    'keep hosted clusters equal to their sources',
    '--discover secrets,cluster-api --leader-elect',
    oneCluster,
  );
  addRunFlags(addWriteFlags(addBridgeFlags(run))).action(async (flags: RunFlags) =>
    finish(await (await import('./run/run.js')).run(flags, io)),
  );
}

export function addStatusCommand({ program, io, finish }: Registry): void {
  const status = addCommand(
    program,
    'status',
    'show how each cluster stands, problems first',
    '--watch',
    '--cluster cp/blue -o json',
  );
  addClusterFlags(status, 'management', "the clusters' namespace (default: all)")
    .option('--cluster <name>', 'show one cluster in full, by name or namespace/name')
    .option('-w, --watch', 'keep showing changes')
    .addOption(outputOption())
    .action(async (flags: StatusFlags) => finish(await (await import('./status/status.js')).status(flags, io)));
}
