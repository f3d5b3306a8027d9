import { hostedPoolLabel } from '../../src/api/names.js';
import type { TunedSpec } from '../../src/api/tuned.js';
import { flatten } from '../../src/layers/stack.js';
import type { Sysctls } from '../../src/layers/sysctls.js';
import { layersManifest, layersTunedOf } from '../../src/layers/tuned.js';
import { readTuning } from '../../src/source/tuning.js';

/** A generated Tuned as a hosted cluster has it, from the global scope and the pool's. Nothing is checked on the way. */
export function generatedTuned(pool: string, global: Sysctls, own: Sysctls = {}) {
  const layers = [
    { name: 'global', sysctls: global },
    { name: 'pool', sysctls: own },
  ];
  const reading = readTuning(layersManifest(pool, flatten(layers, pool)));
  if (reading.state !== 'read') throw new Error('the generated text cannot be read');
  const spec: TunedSpec = reading.manifests[0]!.spec;
  return { name: layersTunedOf(pool), labels: { [hostedPoolLabel]: pool }, spec };
}
