import { inFileOrder, placed } from '../../validate/files/report.js';
import { complain } from './finding-view.js';
import type { OutputFormat } from './flags.js';
import type { Io } from './io.js';
import type { FileInput } from './load-inputs.js';
import { formatData, toYaml } from './output.js';

/** Says what the reader found, and whether every input could be read. */
export function checkReadable(inputs: readonly FileInput[], io: Io): boolean {
  const findings = inFileOrder(inputs.flatMap((input) => input.findings.map((one) => placed(input, one))));
  complain(findings, io);
  return findings.every(({ severity }) => severity !== 'error');
}

/** As `kubectl apply` takes them: YAML documents, or one List in JSON. */
export function formatObjects(items: readonly unknown[], format: OutputFormat | undefined): string {
  if (format === 'json') return formatData({ apiVersion: 'v1', kind: 'List', items }, format);
  return items.map((item) => toYaml(item)).join('---\n');
}
