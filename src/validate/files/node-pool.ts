import once from 'lodash/once.js';
import { ignoreAnnotation, tuningKey } from '../../api/names.js';
import type { Finding } from '../../api/problem.js';
import { firstOf, quote } from '../../text/findings.js';
import { nearest, rationedTypoFix } from '../../text/nearest.js';
import { itemsAt, nodeAt, textAt } from '../../text/yaml/paths.js';
import type { Node } from '../../text/yaml/tree.js';
import { finding } from '../model.js';
import { type FileContents, type FiledNodePool, type FileInput, inputAt, type UnfiledInput } from './model.js';

const field = 'tuningConfig';
const rule = 'NodePoolPointsNowhere';

/** `filed` gives an input its file. */
export function nodePoolOf(object: Node, filed: (input: UnfiledInput) => FileInput): FiledNodePool[] {
  const name = textAt(object, 'metadata', 'name');
  if (textAt(object, 'kind') !== 'NodePool' || name === undefined) return [];
  const namesIn = (list: string): FiledNodePool['configMaps'] =>
    itemsAt(object, 'spec', list).flatMap((item) => {
      const listed = textAt(item, 'name');
      return listed === undefined ? [] : { name: listed, line: item.line };
    });
  const ignore = textAt(object, 'metadata', 'annotations', ignoreAnnotation);
  return [
    {
      namespace: textAt(object, 'metadata', 'namespace') ?? '',
      name,
      cluster: textAt(object, 'spec', 'clusterName') ?? '',
      configMaps: namesIn(field),
      machineConfigs: namesIn('config'),
      input: filed({
        ...inputAt('file', name, object.line, [...strayFields(object, []), ...shapeFaults(object)]),
        ignore,
      }),
    },
  ];
}

/** Fields that were meant as `spec.tuningConfig`. An API server drops or refuses them. */
function strayFields(node: Node, path: readonly string[]): Finding[] {
  if (node.type !== 'mapping' || path.length > 3 || path[0] === 'status') return [];
  const place = path.join('.');
  return [...node.fields].flatMap(([key, value]) => {
    const isLike = /^(?:node)?tun(?:ing|ed)(?:[-_]?conf\w*|s)?$/i.test(key) || nearest(key, [field]) !== undefined;
    if (!isLike || (place !== 'spec' && value.type !== 'list')) return strayFields(value, [...path, key]);
    if (place === 'spec' && key === field) return [];
    const fix = place === 'spec' ? `did you mean "${field}"?` : `write "${field}" directly in "spec"`;
    const message = `a NodePool has no field ${quote([...path, key].join('.'))}, so its nodes get none of this tuning; ${fix}`;
    return finding(rule, value.line, message);
  });
}

function shapeFaults(object: Node): Finding[] {
  const listed = nodeAt(object, 'spec', field);
  if (listed === undefined) return [];
  const nameless = listed.type === 'list' ? listed.items.filter((item) => !textAt(item, 'name')) : [listed];
  return nameless.map((node) => {
    const meant = quote(`- name: ${textAt(node) ?? textAt(node, 'name') ?? 'NAME'}`);
    return finding(rule, node.line, `this names no ConfigMap; write each item of spec.${field} as ${meant}`);
  });
}

/** An input for each NodePool that fails to reach some tuning. `fallback` is the namespace of objects that name none. */
export function nodePoolFaults(
  files: readonly FileContents[],
  inputs: readonly FileInput[],
  fallback: string,
): FileInput[] {
  const keyOf = (namespace: string, name: string): string => `${namespace || fallback}/${name}`;
  const tunings = inputs.filter(({ role, ifListed }) => role === 'source' || ifListed !== undefined);
  const byKey = new Map(tunings.map((one) => [keyOf(one.namespace, one.name), one]));
  const namespaces = new Map(tunings.map(({ name, namespace }) => [name, namespace]));
  const others = once(
    () => new Set(files.flatMap((file) => file.othersOf(['ConfigMap'])).map((one) => keyOf(one.namespace, one.name))),
  );
  const unlisted = firstOf(
    tunings.flatMap(({ role, name, hostedClusters }) => (role === 'admin' && !hostedClusters ? quote(name) : [])),
  );
  const otherwise = unlisted
    ? `add its file, or name one that no NodePool lists: ${unlisted}`
    : 'add its file, or correct the name';
  const typoFix = rationedTypoFix();
  const faultOf = (namespace: string, name: string): string | undefined => {
    if (byKey.has(keyOf(namespace, name))) return undefined;
    if (others().has(keyOf(namespace, name)))
      return `the ConfigMap ${quote(name)} holds no tuning that can be read; put its Tuned under the key "${tuningKey}"`;
    const elsewhere = namespaces.get(name);
    if (elsewhere !== undefined)
      return `the ConfigMap ${quote(name)} is in the namespace "${elsewhere}", and HyperShift looks only in the NodePool's; move it to ${quote(namespace || fallback)}`;
    return `no ConfigMap among the inputs has the name ${quote(name)}, and without it HyperShift stops updating the NodePool; ${typoFix(name, () => [...namespaces.keys()], otherwise)}`;
  };
  return files
    .flatMap(({ nodePools }) => nodePools)
    .flatMap(({ namespace, configMaps, machineConfigs, input }) => {
      const missing = configMaps.flatMap(({ name, line }) => {
        const fault = faultOf(namespace, name);
        return fault === undefined ? [] : finding(rule, line, fault);
      });
      const misplaced = machineConfigs
        .filter(
          ({ name }) =>
            byKey.get(keyOf(namespace, name))?.configMap?.data.config === undefined &&
            byKey.has(keyOf(namespace, name)),
        )
        .map(({ name, line }) =>
          finding(rule, line, `${quote(name)} holds tuning, which spec.config does not take; move it to spec.${field}`),
        );
      const findings = [...input.findings, ...missing, ...misplaced];
      return findings.length > 0 ? { ...input, findings } : [];
    });
}
