import { type Command, Option } from 'commander';
import { clusterName, collect, poolName } from './common/flag-values.js';
import { addInputFlags, ignoreOption, namespaceOption, outputOption, targetNamespaceOption } from './common/flags.js';
import type { ExitCode } from './common/io.js';
import { addCommand, type Registry } from './common/registry.js';
import type { ImportFlags } from './import/import.js';
import type { RenderFlags } from './render/render.js';
import type { ValidateFlags } from './validate/validate.js';

/** Declares `validate`, `render` and `import`, which read files and need no cluster. */
export function addFileCommands({ program, io, finish }: Registry): void {
  const validate = addCommand(
    program,
    'validate',
    'check tuning in files before it ships',
    'workers.yaml',
    '--strict --openshift -o sarif manifests/',
    '--target agent --profile-dir /usr/lib/tuned manifests/',
    '--nodepool workers --ignore UnknownSysctl -',
  );
  addInputFlags(validate)
    .addOption(namespaceOption('the namespace of objects that name none'))
    .addOption(targetNamespaceOption())
    .addOption(
      new Option('--target <consumer>', 'also list what the node agent would skip or refuse').choices(['agent']),
    )
    .option('--strict', 'exit 1 for warnings too')
    .addOption(ignoreOption())
    .addOption(outputOption('sarif'));
  onFiles(validate, finish, async (paths) =>
    (await import('./validate/validate.js')).validate(
      paths,
      validate.opts<ValidateFlags>(),
      io,
      program.version() ?? '',
    ),
  );

  const render = addCommand(
    program,
    'render',
    'print the Tuneds that the bridge would write',
    '--nodepool workers manifests/',
  )
    .option('--nodepool <name>', 'print only this pool, which also gets the Tuneds whose own is not known', poolName)
    .addOption(namespaceOption('use only the sources of this namespace, and those that name none'))
    .option('--cluster <name>', 'also use the sources that are narrowed to this cluster', clusterName)
    .addOption(targetNamespaceOption())
    .addOption(formatOption());
  onFiles(render, finish, async (paths) =>
    (await import('./render/render.js')).render(paths, render.opts<RenderFlags>(), io),
  );

  const wrap = addCommand(
    program,
    'import',
    'wrap existing Tuneds as sources for a pool',
    '--nodepool workers -n cp tuneds.yaml',
  )
    .requiredOption('--nodepool <name>', 'the pool that gets the Tuneds', poolName)
    .addOption(namespaceOption("the sources' namespace (default: left to kubectl)"))
    .addOption(formatOption());
  onFiles(wrap, finish, async (paths) =>
    (await import('./import/import.js')).importTuneds(paths, wrap.opts<ImportFlags>(), io),
  );
}

function onFiles(command: Command, finish: Registry['finish'], run: (paths: string[]) => Promise<ExitCode>): void {
  command
    .argument('[paths...]', 'files, folders, or "-" for standard input')
    .option('-f, --filename <path>', 'the same as giving the path alone; may be repeated', collect)
    .action(async (paths: string[], { filename = [] }: { filename?: string[] }) => {
      finish(await run([...filename, ...paths]));
    });
}

function formatOption(): Option {
  return new Option('-o, --output <format>', 'YAML documents, or a List in JSON')
    .choices(['json', 'yaml'])
    .default('yaml');
}
