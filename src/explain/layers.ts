import { defaultPool } from '../api/names.js';
import { idleUnderNto } from '../tuned/layers/nto.js';
import { describeLayer } from '../tuned/layers/stack.js';
import { layersProfileOf } from '../tuned/layers/tuned.js';
import { addressKey, type Plugin } from '../tuned/plugins/plugin.js';
import { addressOf, builtInPlugins } from '../tuned/plugins/registry.js';
import { sysctl } from '../tuned/plugins/sysctl.js';
import { checkSysctlsTogether } from '../tuned/sysctl/cancelling.js';
import type { Explanation, PlacedKey, Question, ShownLayerKey, ShownOrigin, ShownSetting } from './model.js';

type Sections = Pick<Explanation, 'sections' | 'types'>;

/** Equal for settings that are written to one place, and absent for one that is written nowhere. */
export function targetOf(type: string, key: string, value: string, plugins: readonly Plugin[]): string | undefined {
  const address = addressOf(type, key, value, plugins);
  return address && addressKey(address);
}

/** Puts the layers into the winning profile's sections, and says of each of their keys whether it is in effect. */
export function explainLayers(
  question: Question,
  winner: string | undefined,
  profile: Sections,
): Sections & Pick<Explanation, 'layers'> {
  const { layers = [], tuneds, pool = defaultPool, isNto, plugins = builtInPlugins } = question;
  const strongest = new Map(layers.map((one) => [one.key, one]));
  const ranked = layers.filter((one) => strongest.get(one.key) === one);
  const idle = new Map([
    ...checkSysctlsTogether(ranked).map(({ key, cancelled }) => [cancelled, `the layers' ${key} cancels it`] as const),
    ...(isNto ? idleUnderNto(tuneds, pool, winner ?? '') : []).map(({ key, why }) => [key, why] as const),
  ]);
  const shown = layers.map((one): ShownLayerKey => {
    const { key, value, layer, isOptional, place } = one;
    const top = strongest.get(key) ?? one;
    const why = top === one ? idle.get(key) : `${describeLayer(top.layer)} overrides it`;
    return { key, value, layer, optional: isOptional, inEffect: why === undefined, why, origin: place };
  });
  const weakerThan = (top: PlacedKey): ShownSetting['overrides'] =>
    layers
      .filter((one) => one.key === top.key && one !== top)
      .map((one) => ({ text: one.value, origin: originOf(one) }));
  const sections = isNto
    ? traced(profile, strongest, weakerThan, layersProfileOf(pool))
    : overlaid(profile, ranked, weakerThan, plugins);
  return { ...sections, layers: shown };
}

type Weaker = (top: PlacedKey) => ShownSetting['overrides'];

function originOf({ layer, place }: PlacedKey): ShownOrigin {
  return { layer, ...place };
}

/** As our agent has it: each key displaces the profile's settings for the same place. */
function overlaid(
  { sections, types }: Sections,
  keys: readonly PlacedKey[],
  weakerThan: Weaker,
  plugins: readonly Plugin[],
): Sections {
  if (keys.length === 0) return { sections, types };
  const displaced = new Map<string | undefined, ShownSetting['overrides'][number][]>(
    keys.map(({ key }) => [targetOf(sysctl.type, key, '', plugins), []]),
  );
  displaced.delete(undefined);
  const rest = new Map<string, [string, ShownSetting][]>();
  for (const [name, settings] of Object.entries(sections)) {
    const kept: [string, ShownSetting][] = [];
    for (const [key, setting] of Object.entries(settings)) {
      const { value, text = value, origin, overrides } = setting;
      const under = displaced.get(targetOf(types[name] ?? name, key, value, plugins));
      if (under === undefined) kept.push([key, setting]);
      else under.push(...overrides, { text, origin });
    }
    rest.set(name, kept);
  }
  const own = keys.map((one): [string, ShownSetting] => {
    const overrides = [...(displaced.get(targetOf(sysctl.type, one.key, '', plugins)) ?? []), ...weakerThan(one)];
    return [one.key, { value: one.value, origin: originOf(one), overrides }];
  });
  rest.set('sysctl', [...(rest.get('sysctl') ?? []), ...own]);
  return {
    sections: Object.fromEntries(Array.from(rest, ([name, settings]) => [name, Object.fromEntries(settings)])),
    types: { ...types, sysctl: 'sysctl' },
  };
}

/** As the Node Tuning Operator has it: the generated profile is resolved like any other, and only its origins change. */
function traced(
  { sections, types }: Sections,
  keys: ReadonlyMap<string, PlacedKey>,
  weakerThan: Weaker,
  generated: string,
): Sections {
  const trace = (key: string, setting: ShownSetting): ShownSetting => {
    const top = keys.get(key);
    if (top === undefined) return setting;
    const overrides = setting.overrides.flatMap((one) =>
      one.origin.profile === generated ? [...weakerThan(top), { ...one, origin: originOf(top) }] : one,
    );
    return setting.origin.profile === generated
      ? { ...setting, origin: originOf(top), overrides: [...overrides, ...weakerThan(top)] }
      : { ...setting, overrides };
  };
  if (sections.sysctl === undefined) return { sections, types };
  const settings = Object.fromEntries(
    Object.entries(sections.sysctl).map(([key, setting]) => [key, trace(key, setting)]),
  );
  return { sections: { ...sections, sysctl: settings }, types };
}
