import { excerpt } from '../text/findings.js';
import { describeLayer, type LayeredKey } from '../tuned/layers/stack.js';
import { unquote } from '../tuned/loader/text.js';
import { sysctlTarget } from './keys.js';
import type { Assignment, Layers, Remark, Tuning } from './model.js';
import { refusalOf } from './refusals.js';
import { named } from './skip.js';

export const noLayers: Layers = { assignments: [], remarks: [] };

/**
 * What a generated Tuned's keys ask of a node. Anyone in the hosted cluster may have written them, so nothing in them
 * is expanded, and they are refused as a profile's are. A refused key overrides nothing.
 */
export function layersFrom(keys: readonly LayeredKey[], allowsProgramKeys: boolean): Layers {
  const assignments: Assignment[] = [];
  const remarks: Remark[] = [];
  for (const { key, value: written, isOptional, layer } of keys) {
    const fault = (message: string): void => void remarks.push(ofLayer({ severity: 'error', key, message }, layer));
    const [target, value] = [sysctlTarget(key), unquote(written.trim())];
    if ('fault' in target) {
      fault(target.fault);
      continue;
    }
    const refusal = refusalOf(target.path, value, allowsProgramKeys);
    if (refusal !== undefined) fault(`${named(key)} is refused: ${refusal}`);
    else assignments.push({ key, path: target.path, value, layer, ...(isOptional ? { isOptional } : {}) });
  }
  return { assignments, remarks };
}

/**
 * A profile's tuning with the layers on top. A key that they override is gone, with all that was said of it. Theirs
 * come last, so that they hold where two keys cancel each other.
 */
export function overlay(tuning: Tuning, layers: Layers): Tuning {
  const paths = new Set(layers.assignments.map(({ path }) => path));
  const overridden = new Set(tuning.assignments.filter(({ path }) => paths.has(path)).map(({ key }) => key));
  return {
    ...tuning,
    assignments: [...tuning.assignments.filter(({ path }) => !paths.has(path)), ...layers.assignments],
    remarks: [...tuning.remarks.filter(({ key }) => key === undefined || !overridden.has(key)), ...layers.remarks],
  };
}

/** Names the layer in each remark that is about one of a layer's keys. */
export function namingLayers(remarks: readonly Remark[], assignments: readonly Assignment[]): Remark[] {
  const layers = new Map(assignments.map(({ key, layer }) => [key, layer]));
  return remarks.map((remark) => {
    const layer = layers.get(remark.key ?? '');
    return layer === undefined ? remark : ofLayer(remark, layer);
  });
}

function ofLayer(remark: Remark, layer: string): Remark {
  return { ...remark, layer, message: `${excerpt(describeLayer(layer), 300)}: ${remark.message}` };
}
