import * as list from './list.js';
import { type Address, optionOf, type Plugin } from './plugin.js';

/** The agent, `validate`, `explain`, the controller and the mutator know sections only through a list such as this. */
export const builtInPlugins: readonly Plugin[] = Object.values(list);

export function pluginFor(type: string, plugins: readonly Plugin[]): Plugin | undefined {
  return plugins.find((plugin) => plugin.type === type);
}

/** The plugin in whose section a key belongs, if that is not the one that it stands in. */
export function properPluginFor(type: string, key: string, plugins: readonly Plugin[]): Plugin | undefined {
  const others = plugins.filter((plugin) => plugin.type !== type);
  const [own, owner] = [pluginFor(type, plugins), others.find(({ options = {} }) => Object.hasOwn(options, key))];
  const option = owner && own?.options && optionOf(own, key);
  return option && 'fault' in option ? owner : others.find((plugin) => plugin.claims?.(key));
}

/** Where a setting is written, if anywhere. */
export function addressOf(type: string, key: string, value: string, plugins: readonly Plugin[]): Address | undefined {
  const plugin = pluginFor(type, plugins);
  const option = plugin && optionOf(plugin, key, value);
  return option === undefined || 'fault' in option ? undefined : option;
}
