import { hostedPoolLabel } from '../../src/api/names.js';
import type { TunedSpec } from '../../src/api/tuned.js';
import { sourceConfigMap } from '../../src/fleet/layer-objects.js';
import { desiredSources, type ObservedLayers } from '../../src/rollout/generate.js';
import type { Holding, Holdings, LayerContent } from '../../src/rollout/ledger.js';
import { scopeConfigMap as partsOfScope, scopeNameFor } from '../../src/scopes/scope.js';
import { envelopeOf, type HostedTuned, readSource, type Source } from '../../src/source/source.js';
import { readTuning } from '../../src/source/tuning.js';
import { flatten, type Layer } from '../../src/tuned/layers/stack.js';
import type { Sysctls } from '../../src/tuned/layers/sysctls.js';
import { layersManifest, layersTunedOf } from '../../src/tuned/layers/tuned.js';

/** A generated Tuned as a hosted cluster has it, from the global scope and the pool's. Nothing is checked on the way. */
export function generatedTuned(pool: string, global: Sysctls, own: Sysctls = {}, defaults: Sysctls = {}) {
  const layers = [
    { name: 'fleettuning/baseline', sysctls: {}, defaults },
    { name: 'global', sysctls: global },
    { name: 'pool', sysctls: own },
  ];
  const reading = readTuning(layersManifest(pool, flatten(layers, pool)));
  if (reading.state !== 'read') throw new Error('the generated text cannot be read');
  const spec: TunedSpec = reading.manifests[0]!.spec;
  return { name: layersTunedOf(pool), labels: { [hostedPoolLabel]: pool }, spec };
}

/** By default, its key is one that `validate` would warn of. */
export function generatedSource(pool: string, namespace = 'cp', sysctls: Sysctls = { 'vm.swapiness': '1' }) {
  const keys = flatten([{ name: 'global', sysctls }], pool);
  const { data, ...metadata } = sourceConfigMap({ cluster: 'blue', generator: undefined }, pool, { keys, tuneds: [] });
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, ...metadata }, data };
}

export function scopeConfigMap(sysctls: Sysctls, pool?: string, namespace = 'cp', cluster?: string) {
  const { labels, data } = partsOfScope({ pool, cluster, sysctls });
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace, name: scopeNameFor(pool, cluster), labels },
    data,
  };
}

export function fleetTuning(spec: object) {
  return { apiVersion: 'tunebridge.dev/v1alpha1', kind: 'FleetTuning', metadata: { name: 'baseline' }, spec };
}

/** A holding whose nodes may undo its trial. */
export function onTrial(
  stable: LayerContent | undefined,
  content: LayerContent | undefined,
  attempt = 'first',
): Holding {
  return { uid: 'uid', stable, trial: { content, attempt, revertAfterMs: 60_000, givenAt: '', witnesses: '' } };
}

/** What a ledger and the scopes come to in a hosted cluster. */
export function hostedTunedsFor(...cluster: Parameters<typeof sourcesFor>): HostedTuned[] {
  return sourcesFor(...cluster).flatMap(({ reading, findings }) => {
    if (reading.state !== 'read') throw new Error(`the generated text cannot be read: ${findings[0]?.message}`);
    return reading.tuneds;
  });
}

/** The generated sources, by way of their text. */
export function sourcesFor(
  holdings: Holdings,
  scopes: readonly Layer[] = [],
  delivery: ObservedLayers['delivery'] = { by: 'bridge', mayPrune: true },
): Source[] {
  const nothing = { reported: [], keptScopes: [], removed: [], scopeProblems: [] };
  const cluster = {
    name: 'blue',
    isReadable: true,
    holdings,
    scopes,
    declaredScopes: scopes,
    delivery,
    sources: new Map(),
    ...nothing,
  };
  return [...desiredSources(cluster).sources!].map(([pool, content]) => {
    const configMap = sourceConfigMap({ cluster: 'blue', generator: undefined }, pool, content);
    return readSource(envelopeOf({ namespace: 'cp', ...configMap }));
  });
}
