import { isAbsolute, relative, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { FileFinding } from '../../validate/files/report.js';
import type { FilePlace } from '../../validate/model.js';
import { rules } from '../../validate/rules.js';

/** A SARIF 2.1.0 log, which code scanning shows beside the lines of a pull request. */
export function sarifOf(findings: readonly FileFinding[], version: string): unknown {
  const names = Object.keys(rules);
  const descriptors = Object.entries(rules).map(([id, { severity, summary }]) => ({
    id,
    shortDescription: { text: summary },
    defaultConfiguration: { level: severity },
  }));
  const results = findings.map(({ file, line, severity, rule, message, text, related }) => ({
    ruleId: rule,
    ruleIndex: names.indexOf(rule),
    level: severity,
    message: { text: message },
    locations: [locationOf({ file, line }, { text })],
    ...(related && { relatedLocations: [{ id: 1, ...locationOf(related), message: { text: 'the other side' } }] }),
  }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [{ tool: { driver: { name: 'tunebridge', version, rules: descriptors } }, results }],
  };
}

function locationOf({ file, line }: FilePlace, snippet?: { readonly text: string }): object {
  return { physicalLocation: { artifactLocation: { uri: uriOf(file) }, region: { startLine: line, snippet } } };
}

/** Relative where it can be, since that is how a service finds the file in its repository. */
function uriOf(file: string): string {
  const path = relative('.', file);
  const parts = path.split(sep);
  return isAbsolute(path) || parts[0] === '..' ? pathToFileURL(file).href : parts.map(encodeURIComponent).join('/');
}
