import { stringify } from 'yaml';
import type { OutputFormat } from './flags.js';

/** YAML that Kubernetes, which reads version 1.1, takes to mean the same: `on` and `010` are quoted. */
export function toYaml(value: unknown): string {
  const options = { compat: 'yaml-1.1', lineWidth: 0, indentSeq: false, aliasDuplicateObjects: false };
  return escapeControls(stringify(value, options));
}

export function formatData(value: unknown, format: OutputFormat): string {
  return format === 'json' ? `${escapeControls(JSON.stringify(value, undefined, 2))}\n` : toYaml(value);
}

/** As `kubectl apply` takes them: YAML documents, or one List in JSON. */
export function formatObjects(items: readonly unknown[], format: OutputFormat): string {
  return format === 'json'
    ? formatData({ apiVersion: 'v1', kind: 'List', items }, format)
    : items.map(toYaml).join('---\n');
}

/** Both encoders put these in double quotes, but leave them raw. A terminal obeys them, and Kubernetes refuses them. */
function escapeControls(text: string): string {
  return text.replaceAll(/[\u007f-\u009f]/g, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}
