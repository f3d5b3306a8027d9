import { layerOfScope, readScope } from '../../scopes/scope.js';
import { nodeAt } from '../../source/objects.js';
import type { ConfigMapFields } from '../../source/source.js';
import type { Node } from '../../text/yaml/tree.js';
import { parseSysctlConf } from '../../tuned/sysctl/conf.js';
import { finding } from '../model.js';
import { type Draft, draftAt, type FileInput } from './model.js';

/** A scope's ConfigMap. Its lines count in the key `sysctls`. */
export function draftOfScope({ namespace, name, data }: ConfigMapFields, object: Node): Draft {
  const reading = readScope(data);
  const text = nodeAt(object, 'data', 'sysctls');
  const firstLine = text?.type === 'scalar' ? text.textLine : undefined;
  const ownLine = nodeAt(object, 'data')?.line ?? object.line;
  const keyLines = new Map(parseSysctlConf(data.sysctls ?? '').map(({ key, line }) => [key, line]));
  return {
    ...draftAt('scope', name, ownLine, reading.findings),
    namespace,
    layer: reading.state === 'read' ? { ...layerOfScope(reading.scope), keyLines } : undefined,
    fileLineOf: (line) => {
      if (line === undefined) return ownLine;
      return firstLine === undefined ? (text?.line ?? ownLine) : firstLine + line - 1;
    },
  };
}

/** Faults each ConfigMap that holds the same scope as an earlier one of its namespace. */
export function withTwinsFaulted(inputs: readonly FileInput[]): FileInput[] {
  const firsts = new Map<string, string>();
  return inputs.map((input) => {
    const { role, layer, replaced, namespace, name, findings } = input;
    if (role !== 'scope' || layer === undefined || replaced !== undefined) return input;
    const key = `${namespace}/${layer.nodePools?.join() ?? ''}`;
    const first = firsts.get(key) ?? name;
    firsts.set(key, first);
    if (first === name) return input;
    const twin = finding('InvalidScope', undefined, `it holds the same scope as ${first}; merge the two`);
    return { ...input, layer: undefined, findings: [...findings, twin] };
  });
}
