import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import type { Manifest } from '../../../hack/lib/objects.js';
import { type KubeObject, newPair, type Pair } from '../../support/index.js';

// Model-written histories. Each result is what the Node Tuning Operator (commit d2394aa8) left on
// Kubernetes 1.34, unless `differs` says why ours is another.
interface History {
  name: string;
  hostedBefore?: Manifest[];
  steps: Step[];
  expect: unknown[];
}

interface Step {
  configMaps?: Manifest[];
  hostedMergePatch?: { name: string; patch: unknown };
  hostedDelete?: string;
  restart?: true;
}

export const histories: History[] = JSON.parse(
  readFileSync(new URL('../../fixtures/sync.json', import.meta.url), 'utf8'),
);

export async function begin(history: History) {
  const pair = await newPair();
  const stock = await pair.createTuned({
    metadata: { name: 'default' },
    spec: { recommend: [{ profile: 'stock', priority: 40 }] },
  });
  for (const tuned of history.hostedBefore ?? []) await pair.createTuned(tuned);
  let names: unknown[] = [];

  const play = async ({ configMaps, hostedMergePatch, hostedDelete }: Step) => {
    const { admin } = pair.hosted;
    if (hostedDelete) await admin.delete('Tuned', `${pair.namespace}/${hostedDelete}`);
    if (hostedMergePatch)
      await admin.mergePatch('Tuned', `${pair.namespace}/${hostedMergePatch.name}`, hostedMergePatch.patch);
    if (!configMaps) return;
    const before = names;
    names = configMaps.map((configMap) => configMap.metadata.name);
    for (const configMap of configMaps) await pair.put(configMap);
    for (const name of before) if (!names.includes(name)) await pair.deleteSource(String(name));
  };
  const check = async () => {
    expect(await held(pair)).toEqual(history.expect);
    expect(await pair.tuned('default')).toEqual(stock);
  };
  return { pair, play, check };
}

async function held(pair: Pair) {
  const tuneds = (await pair.tuneds()).filter(({ metadata }) => metadata.name !== 'default');
  return tuneds.map(({ metadata: { name, labels, annotations = {} }, spec }: KubeObject) => {
    const own = Object.entries(annotations).filter(([key]) => !key.startsWith('tunebridge.dev/'));
    return { name, labels, spec, annotations: own.length > 0 ? Object.fromEntries(own) : undefined };
  });
}
