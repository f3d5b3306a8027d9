import { z } from 'zod';
import * as api from '../../api/os-config.js';
import { printable } from '../../runtime/errors.js';
import { parsePlainYaml } from '../../text/yaml/plain.js';
import type { Reading } from './model.js';

/** What Gardener's controllers tell each other. None of it asks anything of a node. */
const bookkeeping =
  'cloudConfig command conditions files lastError lastOperation observedGeneration providerStatus resources state units';

export function parseYaml(text: string): Reading<unknown> {
  // Kubernetes reads YAML 1.1, in which 0644 is octal.
  const yaml = parsePlainYaml(text, { version: '1.1', uniqueKeys: true });
  if (yaml.state === 'invalid') return invalid([`line ${yaml.line} is not valid YAML (${yaml.code})`]);
  try {
    return { state: 'read', value: yaml.document.toJS() };
  } catch {
    return invalid(['its YAML aliases do not resolve, or expand too far']);
  }
}

export function readOsConfig(text: string): Reading<api.OsConfig> {
  const yaml = parseYaml(text);
  if (yaml.state === 'invalid') return yaml;
  const parsed = api.osConfigSchema.safeParse(yaml.value);
  if (parsed.success) return { state: 'read', value: parsed.data };
  return invalid(parsed.error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || 'the text'}: ${message}`));
}

/** The fields that are set and that mean nothing to us. */
export function unsupportedFields(config: api.OsConfig): string[] {
  const { spec, status } = config;
  const files = [...(spec.files ?? []), ...(status?.extensionFiles ?? [])];
  const units = [...(spec.units ?? []), ...(status?.extensionUnits ?? [])];
  return [
    ...beyond(api.osConfigSchema, config, ''),
    ...beyond(api.osConfigSpecSchema, spec, 'spec.'),
    ...beyond(api.osConfigStatusSchema, status, 'status.', bookkeeping.split(' ')),
    ...files.flatMap((file) =>
      [
        ...beyond(api.fileSchema, file, ''),
        ...beyond(api.contentSchema, file.content, 'content.'),
        ...beyond(api.inlineSchema, file.content.inline, 'content.inline.'),
        ...beyond(api.imageRefSchema, file.content.imageRef, 'content.imageRef.'),
      ].map((field) => `${field} of the file ${printable(file.path)}`),
    ),
    ...units.flatMap((unit) =>
      [
        ...beyond(api.unitSchema, unit, ''),
        ...(unit.dropIns ?? []).flatMap((dropIn) => beyond(api.dropInSchema, dropIn, 'dropIns.')),
      ].map((field) => `${field} of the unit ${printable(unit.name)}`),
    ),
  ];
}

function beyond(
  { shape }: { readonly shape: object },
  value: Readonly<Record<string, unknown>> | null | undefined,
  prefix: string,
  ignored: readonly string[] = [],
): string[] {
  const keys = Object.keys(value ?? {}).filter((key) => value?.[key] !== null);
  // A slip in indentation can turn a line of content into a key.
  const shown = (key: string): string => (/^[a-z][a-zA-Z0-9]{0,29}$/.test(key) ? key : '(a key that is no field name)');
  return keys.filter((key) => !Object.hasOwn(shape, key) && !ignored.includes(key)).map((key) => prefix + shown(key));
}

function invalid(causes: readonly string[]): Reading<never> {
  return { state: 'invalid', causes };
}
