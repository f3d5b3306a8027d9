import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { stringify } from 'yaml';
import { tempFolder } from '../../hack/lib/owned.js';
import { sourceConfigMap } from '../../hack/lib/tuning.js';
import { defaultTargetNamespace } from '../../src/api/names.js';
import { type LoadOptions, loadInputs } from '../../src/cli/common/manifests.js';
import { type FileFinding, validateFiles } from '../../src/validate/files/report.js';

type Options = Omit<LoadOptions, 'stdin'> & { readonly ignore?: readonly string[] };

export interface TunedShape {
  readonly name?: string;
  readonly profile?: string;
  /** Added to, or in place of, the fields of a pool-wide rule at priority 20. `false` gives no rule. */
  readonly rule?: object | false;
  readonly metadata?: object;
}

/** A Tuned with one profile, which has the Tuned's name unless told otherwise. */
export function tuned(data: string, { name = 'net', profile = name, rule = {}, metadata }: TunedShape = {}) {
  return {
    apiVersion: 'tuned.openshift.io/v1',
    kind: 'Tuned',
    metadata: { name, ...metadata },
    spec: {
      profile: [{ name: profile, data: `${data}\n` }],
      recommend: rule === false ? [] : [{ profile, priority: 20, ...rule }],
    },
  };
}

export function yamlOf(...objects: unknown[]): string {
  return objects.map((object) => stringify(object, { lineWidth: 0 })).join('---\n');
}

export function source(name: string, pool: string, ...tuneds: unknown[]) {
  return sourceConfigMap({ namespace: 'cp', name, pool, text: yamlOf(...tuneds) });
}

export function adminConfigMap(name: string, ...documents: unknown[]) {
  const data = { tuning: yamlOf(...documents) };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'clusters' }, data };
}

export function nodePool(name: string, clusterName: string, ...configMaps: string[]) {
  return {
    apiVersion: 'hypershift.openshift.io/v1beta1',
    kind: 'NodePool',
    metadata: { name, namespace: 'clusters' },
    spec: { clusterName, tuningConfig: configMaps.map((configMap) => ({ name: configMap })) },
  };
}

export function folderWith(files: Readonly<Record<string, string | Buffer>>): string {
  const folder = tempFolder('files');
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export async function findingsAt(paths: string[], options: Options = {}, input = ''): Promise<FileFinding[]> {
  const { inputs, surroundings } = await loadInputs(paths, {
    isCheck: true,
    ...options,
    stdin: Readable.from([Buffer.from(input)]),
  });
  return validateFiles(inputs, { ...surroundings, targetNamespace: defaultTargetNamespace, ignore: options.ignore });
}

export function findingsIn(text: string, options?: Options): Promise<FileFinding[]> {
  return findingsAt(['-'], options, text);
}

/** Each as `severity Rule`. */
export function verdicts(findings: readonly FileFinding[]): string[] {
  return findings.map(({ severity, rule }) => `${severity} ${rule}`);
}
