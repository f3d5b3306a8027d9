import { type Command, InvalidArgumentError, Option } from 'commander';
import { allPools } from '../../api/names.js';
import { poolName } from '../common/flag-values.js';
import {
  addClusterFlags,
  type ManagementFlags,
  type OutputFormat,
  outputOption,
  timeoutOption,
} from '../common/flags.js';
import { addCommand, type Registry } from '../common/registry.js';
import { say } from '../common/terminal.js';
import { visible } from '../common/visible.js';

interface ScopeFlags extends ManagementFlags {
  readonly global?: boolean;
  readonly nodepool?: string;
}

export interface EditFlags extends ScopeFlags {
  readonly wait?: boolean;
  readonly timeout: number;
}

export interface SetFlags extends EditFlags {
  readonly replace?: boolean;
  readonly fromFile?: string;
}

export interface ReportFlags extends ScopeFlags {
  readonly stored?: boolean;
  readonly output?: OutputFormat;
}

const setHelp = `
KEY= removes a key, and 'KEY=""' stores the empty value.
A key with a leading "-" is optional: a kernel that lacks it is no fault. It goes after "--".`;

/** Declares `sysctls` and its verbs. */
export function addSysctlsCommands({ program, io, finish }: Registry, argv: readonly string[]): void {
  const sysctls = addCommand(
    program,
    'sysctls',
    'set sysctls for a namespace or a pool, without a manifest',
    'set -n cp vm.max_map_count=262144',
    'report -n cp --stored -o json',
  ).helpCommand(false);
  const misread = keyTakenForFlag(argv);
  if (misread !== undefined) sysctls.configureOutput({ outputError: () => say(io, 'error', misread) });
  const verb = (command: Command, globalHelp: string): Command =>
    addClusterFlags(command, 'management', "the scopes' namespace (default: the context's)")
      .addOption(new Option('--global', globalHelp).conflicts('nodepool'))
      .option('--nodepool <name>', "one pool's scope", realPool);
  const edit = (name: string, job: string, ...examples: [string, ...string[]]): Command =>
    verb(addCommand(sysctls, name, job, ...examples), 'the scope of every pool (the default)')
      .option('--wait', 'follow the change to the nodes')
      .addOption(timeoutOption('--wait has seen it arrive').default(300_000, '5m'));

  edit(
    'set',
    'store keys in a scope',
    '-n cp vm.max_map_count=262144',
    '-n cp --nodepool workers --from-file sysctl.conf --wait',
    '-n cp -- -net.ipv4.tcp_ecn=1',
  )
    .argument('[KEY=VALUE...]')
    .option('--replace', "remove the scope's other keys")
    .option('--from-file <file>', 'take the keys from a sysctl.conf, or "-" for standard input')
    .addHelpText('after', setHelp)
    .action(async (pairs: string[], flags: SetFlags) =>
      finish(await (await import('./sysctls.js')).set(pairs, flags, io)),
    );
  edit('unset', 'remove keys from a scope', '-n cp --nodepool workers vm.swappiness')
    .argument('<KEY...>')
    .action(async (keys: string[], flags: EditFlags) =>
      finish(await (await import('./sysctls.js')).unset(keys, flags, io)),
    );
  edit('clear', 'empty a scope; a pool still inherits the global one', '-n cp --nodepool workers').action(
    async (flags: EditFlags) => finish(await (await import('./sysctls.js')).clear(flags, io)),
  );
  verb(
    addCommand(sysctls, 'report', 'show what each scope resolves to', '-n cp', '-n cp --stored -o json'),
    'only the global scope',
  )
    .option('--stored', 'show only what each scope owns')
    .addOption(outputOption())
    .action(async (flags: ReportFlags) => finish(await (await import('./report.js')).report(flags, io)));
}

function realPool(text: string): string {
  if (text !== allPools) return poolName(text);
  throw new InvalidArgumentError(`"${allPools}" is reserved. For every pool, use --global.`);
}

/** The parser would otherwise call `-net.core.somaxconn=1` a bad value for `-n`. */
function keyTakenForFlag(argv: readonly string[]): string | undefined {
  const end = argv.indexOf('--');
  const key = (end === -1 ? argv : argv.slice(0, end)).find((word) => /^-[a-z]\w*[./]/.test(word));
  if (key === undefined) return undefined;
  return `"${visible(key)}" was taken for a flag; put the flags first, then "--", then the optional keys`;
}
