import { isError } from '../../api/problem.js';
import { scopeObjectsIn } from '../../fleet/layer-objects.js';
import { list } from '../../kube/client.js';
import { reportOn } from '../../scopes/report.js';
import { scopesIn } from '../../scopes/scope.js';
import { retrying, withManagement } from '../common/management.js';
import { formatData } from '../common/output.js';
import { type ExitCode, exit, type Io } from '../common/subcommand.js';
import { painterFor, sayProblems, table } from '../common/terminal.js';
import type { ReportFlags } from './command.js';
import { knownPools, warnOfUnknownPool } from './known-pools.js';

export function reportScopes(flags: ReportFlags, io: Io): Promise<ExitCode> {
  return withManagement(flags, io, async (management) => {
    const { client, namespace } = management;
    const { items } = await retrying(() => list(client, scopeObjectsIn(namespace)));
    const { scopes, problems } = scopesIn(items);
    sayProblems(io, problems.filter(isError));
    // A tool that converges on the report would take a missing scope for an empty one.
    if (scopes === undefined) return exit.findings;

    const others = flags.global ? [] : await knownPools(management);
    const known = [...others, ...scopes.flatMap(({ pool }) => pool ?? [])];
    warnOfUnknownPool(io, flags.nodepool, known, namespace);

    const isNarrowed = flags.global === true || flags.nodepool !== undefined;
    const maps = reportOn(scopes, isNarrowed ? [flags.nodepool] : [undefined, ...known], flags.stored === true);
    const rows = maps.flatMap(([name, sysctls]) => {
      const own = Object.entries(sysctls).map(([key, value]) => [name, key, value.replaceAll('\t', ' ') || '""']);
      return own.length > 0 ? own : [[name, '<none>', '']];
    });
    io.stdout.write(
      flags.output === undefined
        ? table(['SCOPE', 'KEY', 'VALUE'], rows, painterFor(io.stdout, io.env))
        : formatData(Object.fromEntries(maps), flags.output),
    );
    return exit.fine;
  });
}
