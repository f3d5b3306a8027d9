import isEqual from 'lodash/isEqual.js';
import { createPatch } from 'rfc6902';
import { isError } from '../api/problem.js';
import { readDocuments } from '../text/yaml/documents.js';
import { ifReadable } from './chain.js';
import type { Fields } from './ensurer.js';
import { isFields } from './fields.js';
import { editYaml } from './yaml-edit.js';

/** Reads YAML or JSON as the kubelet does. A finding's message may quote the text, so only its line is passed on. */
export function readKubeletConfig(text: string): Fields {
  const reading = readDocuments(text);
  if (reading.state === 'unreadable') {
    const { line = 1, reason = 'InvalidSyntax' } = reading.findings.find(isError) ?? {};
    throw new Error(`line ${line} cannot be read as YAML or JSON (${reason})`);
  }
  const [config = {}, ...others] = reading.documents.map(({ value }) => value);
  if (!isFields(config) || others.length > 0) throw new Error('it must hold one object, a KubeletConfiguration');
  return config;
}

/** Edits `text` until it reads as `config`. All that need not change stays byte for byte. */
export function writeKubeletConfig(text: string, config: Fields): string {
  const before = readKubeletConfig(text);
  if (isEqual(before, config)) return text;
  const edited = createPatch(before, config).reduce(editYaml, text);
  const after = ifReadable(() => readKubeletConfig(edited));
  if (after !== undefined && createPatch(after, config).length === 0) return edited;
  throw new Error('the change cannot be made in place; write the fields that change without anchors, aliases or tags');
}
