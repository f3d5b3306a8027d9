import { stringify } from 'yaml';
import type { OutputFormat } from './flags.js';

/** YAML that Kubernetes, which reads version 1.1, takes to mean the same: `on` and `010` are quoted. */
export function toYaml(value: unknown): string {
  return stringify(value, { compat: 'yaml-1.1', lineWidth: 0, indentSeq: false, aliasDuplicateObjects: false });
}

export function formatData(value: unknown, format: OutputFormat): string {
  return format === 'json' ? `${JSON.stringify(value, undefined, 2)}\n` : toYaml(value);
}
