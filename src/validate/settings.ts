import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { nearest } from '../text/nearest.js';
import { mainKeys } from '../tuned/loader/stock.js';
import { unquote } from '../tuned/loader/text.js';
import { filesOfOptions, modulesBackend } from '../tuned/plugins/modules.js';
import { type Address, kernelFileBackend, type Option, optionOf, type Plugin } from '../tuned/plugins/plugin.js';
import { pluginFor, properPluginFor } from '../tuned/plugins/registry.js';
import { wholeNumber } from '../tuned/plugins/values.js';
import { settingNameOf } from '../tuned/sysctl/aliases.js';
import { isHugePagePool } from '../tuned/sysctl/harm.js';
import { findSysctl } from '../tuned/sysctl/lookup.js';
import { parseSysctlValue } from '../tuned/sysctl/parse-value.js';
import { checkValue } from '../tuned/sysctl/value.js';
import { finding } from './model.js';

/** One setting of a section of the given type, without a line. `value` is absent when only the node knows it. */
export function checkSetting(
  type: string,
  key: string,
  value: string | undefined,
  plugins: readonly Plugin[],
): Finding[] {
  const plugin = pluginFor(type, plugins);
  if (plugin?.expandsKeys && key.includes('${')) return [];
  const owner = type === 'sysctl' && findSysctl(key) === undefined ? ownerOfDotted(key, plugins) : undefined;
  if (owner !== undefined) {
    const fix = `write ${quote(key.slice(owner.length + 1))} in [${owner}]`;
    return [finding('UnknownSysctl', undefined, `${quote(key)} is not a known sysctl; ${fix}`)];
  }
  if (plugin?.check !== undefined) return plugin.check(key, value);
  const misplaced = misplacement(type, key, plugins);
  if (misplaced !== undefined) return [finding('UnknownSetting', undefined, misplaced)];

  const option = plugin && optionOf(plugin, key, value);
  if (option !== undefined && 'fault' in option)
    return option.finding ? [finding(option.finding.reason, undefined, option.finding.message)] : [];
  if (option === undefined || value === undefined) return [];
  const bare = unquote(value);
  const parse = option.parse ?? (/^[<>]/.test(bare) ? undefined : parserAt(option, plugins));
  const parsed = parse?.(bare) ?? { value: bare };
  if ('fix' in parsed) return [finding('InvalidSetting', undefined, `${key} is ${quote(value)}; ${parsed.fix}`)];
  const harm = option.hazard?.(bare);
  return [
    ...(option.backend === modulesBackend
      ? filesOfOptions(option.id, bare).flatMap((one) => checkAsSysctl(one.path, one.value))
      : checkAsSysctl(option.id, parsed.value)),
    ...(harm === undefined ? [] : [finding('HarmfulValue', undefined, `${key} is ${quote(value)}: ${harm}`)]),
  ];
}

/** The type of section, for a key that is written as `TYPE.OPTION`. */
function ownerOfDotted(key: string, plugins: readonly Plugin[]): string | undefined {
  const owns = ({ type, options = {} }: Plugin): boolean =>
    key.startsWith(`${type}.`) && Object.hasOwn(options, key.slice(type.length + 1));
  return plugins.find(owns)?.type;
}

/** A file takes the same values through `[sysfs]` as through the plugin that knows it. */
function parserAt({ backend, id }: Address, plugins: readonly Plugin[]): Option['parse'] {
  if (backend !== kernelFileBackend) return undefined;
  if (isHugePagePool(id)) return wholeNumber();
  const options = plugins.flatMap((plugin) => Object.values(plugin.options ?? {}));
  const option = options
    .filter((one) => typeof one !== 'function')
    .find((one) => one.file?.paths.test(id) ?? (one.backend === backend && one.id === id));
  return (option?.file ?? option)?.parse;
}

function checkAsSysctl(id: string, value: string): Finding[] {
  const key = settingNameOf(id);
  const type = id.startsWith('/') ? findSysctl(key)?.type : undefined;
  return type === undefined ? [] : checkValue(key, type, parseSysctlValue(value));
}

/** `[main]` and `[variables]` are the loader's own, and have no plugin. */
function misplacement(type: string, key: string, plugins: readonly Plugin[]): string | undefined {
  if (type === 'variables') return undefined;
  const proper = key === 'include' ? 'main' : (properPluginFor(type, key, plugins)?.type ?? type);
  if (proper !== type) return `${quote(key)} has no effect in [${type}]; move it to [${proper}]`;
  const meant = type === 'main' ? (nearest(key, mainKeys) ?? key) : key;
  return meant === key ? undefined : `[main] has no key ${quote(key)}; did you mean "${meant}"?`;
}
