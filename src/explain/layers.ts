import { defaultPool } from '../api/names.js';
import { idleUnderNto } from '../tuned/layers/nto.js';
import { describeLayer, type LayeredKey, strongestOf } from '../tuned/layers/stack.js';
import { layersProfileOf } from '../tuned/layers/tuned.js';
import type { Section, Setting, Written } from '../tuned/loader/model.js';
import { addressKey, type Plugin } from '../tuned/plugins/plugin.js';
import { addressOf } from '../tuned/plugins/registry.js';
import { sysctl } from '../tuned/plugins/sysctl.js';
import { checkSysctlsTogether } from '../tuned/sysctl/cancelling.js';
import type { Question, ShownLayerKey } from './model.js';

/**
 * A profile's sections as our agent has them: each key of the layers displaces the settings that are written to the
 * same place. It has the pool's generated profile as its origin, as it would under the Node Tuning Operator.
 */
export function withLayers(
  sections: ReadonlyMap<string, Section>,
  keys: readonly LayeredKey[],
  pool: string,
  plugins: readonly Plugin[],
): ReadonlyMap<string, Section> {
  if (keys.length === 0) return sections;
  const targetOf = (type: string, key: string, value = ''): string => {
    const address = addressOf(type, key, value, plugins);
    return address ? addressKey(address) : `[${type}] ${key}`;
  };
  const displaced = new Map(keys.map(({ key }): [string, Written[]] => [targetOf(sysctl.type, key), []]));
  const result = new Map<string, Section>();
  for (const [name, section] of sections) {
    const settings = new Map<string, Setting>();
    for (const [key, setting] of section.settings) {
      const under = displaced.get(targetOf(section.type, key, setting.value));
      if (under === undefined) settings.set(key, setting);
      else under.push(...setting.overrides, setting);
    }
    result.set(name, { ...section, settings });
  }
  const { type } = sysctl;
  const origin = { profile: layersProfileOf(pool) };
  const settings = new Map(result.get(type)?.settings);
  for (const { key, value } of keys)
    settings.set(key, { text: value, value, origin, overrides: displaced.get(targetOf(type, key)) ?? [] });
  return result.set(type, { name: type, headers: [], controls: new Map(), ...result.get(type), type, settings });
}

/** Says of each key of each layer whether it is in effect. */
export function showLayers({ layers = [], tuneds, pool = defaultPool, isNto }: Question, winner = ''): ShownLayerKey[] {
  const strongest = new Map(layers.map((one) => [one.key, one]));
  const cancelling = checkSysctlsTogether(strongestOf(layers));
  const idle = new Map([
    ...cancelling.map(({ key, cancelled }) => [cancelled, `the layers' ${key} cancels it`] as const),
    ...(isNto ? idleUnderNto(tuneds, pool, winner) : []).map(({ key, why }) => [key, why] as const),
  ]);
  return layers.map((one) => {
    const { key, value, layer, isOptional, place } = one;
    const top = strongest.get(key) ?? one;
    const stronger = top.layer === layer ? "the cluster's own scope" : describeLayer(top.layer);
    const why = top === one ? idle.get(key) : `${stronger} overrides it`;
    return { key, value, layer, optional: isOptional, inEffect: why === undefined, why, origin: place };
  });
}
