import { type Command, Option } from 'commander';
import { defaultTargetNamespace } from '../api/names.js';
import { addInputFlags, clusterName, collect, namespaceName, poolName } from './flags.js';
import type { ImportFlags } from './import.js';
import type { ExitCode, Io } from './io.js';
import type { RenderFlags } from './render.js';
import type { ValidateFlags } from './validate.js';

export interface Registry {
  readonly command: (name: string, description: string, ...examples: string[]) => Command;
  readonly finish: (code: ExitCode) => void;
  readonly version: string;
}

/** Declares `validate`, `render` and `import`, which read files and need no cluster. */
export function addFileCommands({ command, finish, version }: Registry, io: Io): void {
  const validate = command(
    'validate',
    'check tuning in files before it ships',
    'workers.yaml',
    '--strict --openshift -o sarif manifests/',
    '--target agent --profile-dir /usr/lib/tuned manifests/',
    '--nodepool workers --ignore UnknownSysctl -',
  );
  addInputFlags(validate)
    .option('-n, --namespace <name>', 'the namespace of objects that name none', namespaceName)
    .addOption(targetNamespaceOption())
    .addOption(
      new Option('--target <consumer>', 'also list what the node agent would skip or refuse').choices(['agent']),
    )
    .option('--strict', 'exit 1 for warnings too')
    .option('--ignore <rules>', 'rules to switch off, separated by commas; may be repeated', collect)
    .addOption(new Option('-o, --output <format>', 'print data in place of text').choices(['json', 'yaml', 'sarif']));
  onFiles(validate, finish, async (paths) =>
    (await import('./validate.js')).validate(paths, validate.opts<ValidateFlags>(), io, version),
  );

  const render = command('render', 'print the Tuneds that the bridge would write', '--nodepool workers manifests/')
    .option('--nodepool <name>', 'print only this pool, which also gets the Tuneds whose own is not known', poolName)
    .option('-n, --namespace <name>', 'use only the sources of this namespace, and those that name none', namespaceName)
    .option('--cluster <name>', 'also use the sources that are narrowed to this cluster', clusterName)
    .addOption(targetNamespaceOption())
    .addOption(formatOption());
  onFiles(render, finish, async (paths) => (await import('./render.js')).render(paths, render.opts<RenderFlags>(), io));

  const wrap = command('import', 'wrap existing Tuneds as sources for a pool', '--nodepool workers -n cp tuneds.yaml')
    .requiredOption('--nodepool <name>', 'the pool that gets the Tuneds', poolName)
    .option('-n, --namespace <name>', "the sources' namespace (default: left to kubectl)", namespaceName)
    .addOption(formatOption());
  onFiles(wrap, finish, async (paths) =>
    (await import('./import.js')).importTuneds(paths, wrap.opts<ImportFlags>(), io),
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

function targetNamespaceOption(): Option {
  return new Option('--target-namespace <name>', 'where Tuneds go in a hosted cluster')
    .argParser(namespaceName)
    .default(defaultTargetNamespace);
}

function formatOption(): Option {
  return new Option('-o, --output <format>', 'YAML documents, or a List in JSON')
    .choices(['json', 'yaml'])
    .default('yaml');
}
