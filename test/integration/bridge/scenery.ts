import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { hostedName } from '../../../src/source/hosted-name.js';
import {
  eventually,
  type IsolatedProcess,
  type LogEntry,
  newPair,
  type Pair,
  tempFolder,
  tunedText,
} from '../../support/index.js';

export { hostedName };

export const poolLabel = 'hypershift.openshift.io/nodePoolName';
export const poolAnnotation = 'hypershift.openshift.io/nodePool';
/** What `putSource()` makes. */
export const net = hostedName('net', 'workers');

export function documents(...texts: string[]): string {
  return texts.join('---\n');
}

/** Adds a line to the metadata of `tunedText`. */
export function withMetadata(line: string, text = tunedText()): string {
  return text.replace('spec:', `  ${line}\nspec:`);
}

/** Puts `tunedText` into the hosted cluster as the Node Tuning Operator encodes it, with no note of ours. */
export function createAsOperator(pair: Pair, pool = 'workers', name = 'net') {
  const { spec } = parse(tunedText({ name }));
  spec.recommend[0].operand = { tunedConfig: {} };
  return pair.createTuned({ metadata: { name: hostedName(name, pool), labels: { [poolLabel]: pool } }, spec });
}

/** A pair in which the default source has already arrived. */
export async function convergedPair(): Promise<Pair> {
  const pair = await newPair();
  await pair.putSource();
  await createAsOperator(pair);
  return pair;
}

export function patchTuned(pair: Pair, name: string, patch: unknown) {
  return pair.hosted.admin.mergePatch('Tuned', `${pair.namespace}/${name}`, patch);
}

export function drift(pair: Pair, name = net) {
  return patchTuned(pair, name, { spec: { profile: [{ name: 'net', data: 'net.core.somaxconn=drifted' }] } });
}

export function untilValues(pair: Pair, values: Record<string, string | undefined>): Promise<void> {
  return eventually(async () => expect(await pair.values()).toEqual(values), { timeoutMs: 60_000 });
}

export function logged(controller: IsolatedProcess, reason: string): LogEntry[] {
  return controller.logs().filter((entry) => entry.reason === reason);
}

export async function untilLogged(controller: IsolatedProcess, reason: string): Promise<LogEntry | undefined> {
  await eventually(() => logged(controller, reason).length > 0, { timeoutMs: 60_000 });
  return logged(controller, reason)[0];
}

export function untilEvent(pair: Pair, reason: string) {
  return eventually(async () => (await pair.events()).find((event) => event.reason === reason) ?? false);
}

export function fileWith(content: string | Uint8Array): string {
  const path = join(tempFolder('file'), 'edit.yaml');
  writeFileSync(path, content);
  return path;
}
