import { allPools } from '../api/names.js';
import { readTuning } from '../source/tuning.js';
import { flatten, weakestFirst } from '../tuned/layers/stack.js';
import { layeredKeysOf, layersManifest, layersTunedOf } from '../tuned/layers/tuned.js';
import type { PoolTuned } from '../tuned/selection/pool.js';
import type { FileInput } from '../validate/files/model.js';
import type { PlacedKey } from './model.js';

/** A pool's keys, weakest first, from the scopes and FleetTunings among the inputs, or else from a generated source. */
export function layersAmong(inputs: readonly FileInput[], pool: string): PlacedKey[] {
  const layers = inputs.flatMap((input) => (input.layer === undefined ? [] : { ...input.layer, input }));
  if (layers.length > 0) {
    return weakestFirst(layers).flatMap(({ input: { file, fileLineOf }, ...layer }) =>
      flatten([layer], pool).map((one) => ({ ...one, place: { file, line: fileLineOf(layer.keyLines.get(one.key)) } })),
    );
  }
  const generatedFor = (one: string): FileInput | undefined =>
    inputs.find(({ isGenerated, pools }) => isGenerated && pools.includes(one));
  const input = generatedFor(pool) ?? generatedFor(allPools);
  if (input === undefined) return [];
  const place = { file: input.file, line: input.fileLineOf(undefined) };
  return input.manifests.flatMap(({ spec }) => layeredKeysOf(spec).map((one) => ({ ...one, place })));
}

/** The Tuned that the controller would generate from these keys for the Node Tuning Operator, if any. */
export function generatedFrom(keys: readonly PlacedKey[], pool: string): PoolTuned[] {
  const strongest = [...new Map(keys.map((one) => [one.key, one])).values()];
  const reading = readTuning(keys.length === 0 ? '' : layersManifest(pool, strongest));
  const manifests = reading.state === 'read' ? reading.manifests : [];
  return manifests.map(({ name, spec }) => ({ name, spec, hostedName: layersTunedOf(pool) }));
}
