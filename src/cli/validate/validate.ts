import type { Severity } from '../../api/problem.js';
import { stockRootIn } from '../../host/stock.js';
import { type FileInput, holdsLayer, type Role } from '../../validate/files/model.js';
import { validateFiles } from '../../validate/files/report.js';
import { ignoredRules } from '../common/ignored-rules.js';
import { findingsView, loadInputs } from '../common/manifests.js';
import { formatData } from '../common/output.js';
import { noteMissingStock } from '../common/stock.js';
import { type ExitCode, exit, type Io, packageVersion } from '../common/subcommand.js';
import { counted, painterFor } from '../common/terminal.js';
import type { ValidateFlags } from './command.js';
import { sarifOf } from './sarif.js';

export async function validatePaths(flags: ValidateFlags, io: Io, paths: readonly string[]): Promise<ExitCode> {
  const { filename = [], profileDir: profileDirs } = flags;
  const ignore = ignoredRules(flags.ignore);
  const { inputs, surroundings } = await loadInputs([...filename, ...paths], {
    ...flags,
    profileDirs,
    stockRoot: stockRootIn(io.env),
    isCheck: true,
    stdin: io.stdin,
  });
  const findings = validateFiles(inputs, { ...surroundings, targetNamespace: flags.targetNamespace, ignore });

  const count = (severity: Severity): number => findings.filter((one) => one.severity === severity).length;
  const summary = {
    files: new Set(inputs.map(({ file }) => file)).size,
    tuneds: inputs.reduce((sum, { role, manifests }) => sum + (role === 'profile' ? 0 : manifests.length), 0),
    errors: count('error'),
    warnings: count('warning'),
    notes: count('note'),
  };
  if (flags.output === 'sarif') io.stdout.write(formatData(sarifOf(findings, packageVersion()), 'json'));
  else if (flags.output) io.stdout.write(formatData({ findings, summary }, flags.output));
  else {
    io.stdout.write(findingsView(findings, painterFor(io.stdout, io.env)));
    const counts = (['error', 'warning', 'note'] as const).filter(count).map((one) => counted(count(one), one));
    const checked = `${contentsOf(inputs, summary.tuneds)} in ${counted(summary.files, 'file')}`;
    io.stdout.write(inputs.length === 0 ? 'no tuning found\n' : `${checked}: ${counts.join(', ') || 'fine'}\n`);
  }
  const specs = inputs.flatMap(({ manifests }) => manifests.map(({ spec }) => spec));
  if (!surroundings.isNto) noteMissingStock(io, specs, surroundings.stock);
  return summary.errors > 0 || (flags.strict && summary.warnings > 0) ? exit.findings : exit.fine;
}

function contentsOf(inputs: readonly FileInput[], tuneds: number): string {
  const some = (role: Role, noun: string): string[] => {
    const { length } = inputs.filter((input) => input.role === role);
    return length === 0 ? [] : [counted(length, noun)];
  };
  const layers = inputs.filter(holdsLayer).length;
  const texts = [...some('profile', 'profile'), ...some('sysctls', 'sysctl list')];
  const objects = [counted(tuneds, 'Tuned'), ...(layers === 0 ? [] : [counted(layers, 'layer')])];
  const all = [...(tuneds + layers > 0 || texts.length === 0 ? objects : []), ...texts];
  return all.join(', ').replace(/, (?=[^,]*$)/, ' and ');
}
