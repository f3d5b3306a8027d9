import { resolveProfile } from '../../src/tuned/loader/resolve.js';
import { builtInPlugins } from '../../src/tuned/plugins/registry.js';
import { libraryOf, profilesOf, stockProfile } from '../../src/tuned/selection/pool.js';

type Texts = Readonly<Record<string, string>>;

export function resolveTexts(names: string, custom: Texts, stock: Texts = {}) {
  const profile = Object.entries(custom).map(([name, data]) => ({ name, data }));
  const stockFiles = Object.entries(stock).map(([name, text]) => stockProfile(name, text, name));
  return resolveProfile(
    names,
    libraryOf(profilesOf({ name: 't', hostedName: 't', spec: { profile } }), stockFiles, builtInPlugins),
  );
}

/** Each section's settings, in order. */
export function valuesOf({ sections }: ReturnType<typeof resolveTexts>) {
  return [...sections].map(([name, { settings }]) => [name, [...settings].map(([key, { value }]) => [key, value])]);
}
