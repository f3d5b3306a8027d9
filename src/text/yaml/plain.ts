import { readSecretYaml } from './documents.js';

/** `readSecretYaml`, in the form of the `yaml` package's documents. */
export function parsePlainYaml(
  text: string,
  options: { readonly uniqueKeys: boolean; readonly version?: '1.1'; readonly merge?: true },
): { state: 'read'; document: { toJS(): unknown } } | { state: 'invalid'; code: string; line: number } {
  const yaml = readSecretYaml(text, options);
  return yaml.state === 'read' ? { ...yaml, document: { toJS: () => yaml.value } } : { ...yaml, code: yaml.cause };
}
