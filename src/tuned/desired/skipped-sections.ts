import type { Resolution } from '../loader/model.js';
import { optionOf, type Plugin } from '../plugins/plugin.js';
import type { Assignment, Tuning } from './tuning.js';

/**
 * @reference profiles Sections that are left alone
 * When the agent starts with `--skip-sections`, it restores once what it had written for those types. With
 * `bootloader`, the node keeps the kernel arguments that it has. With `sysctl`, the layers still apply.
 */

/** The kernel arguments are then unknown, whatever the profile says, since to offer none would reboot the pool. */
export function skipsArguments(plugins: readonly Plugin[], types: readonly string[] = []): boolean {
  return plugins.some((plugin) => 'cmdlineIn' in plugin && types.includes(plugin.type));
}

/** As if those types of section were disabled. */
export function withoutSections(resolution: Resolution, types: readonly string[]): Resolution {
  if (types.length === 0) return resolution;
  const { sections, leftovers, cmdline } = resolution;
  const gone = [...sections.values()].filter(({ type }) => types.includes(type));
  const origins = new Set(gone.flatMap((one) => [...one.controls, ...one.settings]).map(([, { origin }]) => origin));
  return {
    ...resolution,
    sections: new Map([...sections].filter(([, section]) => !gone.includes(section))),
    leftovers: leftovers.filter(({ origin }) => !origins.has(origin)),
    cmdline: cmdline && gone.includes(cmdline.section) ? undefined : cmdline,
  };
}

/** The same for a stored tuning, which stays in force under a deferral, a profile that does not resolve, or no API server. */
export function withoutAssignmentsOf<T extends Tuning>(
  tuning: T,
  plugins: readonly Plugin[],
  types: readonly string[],
): T {
  const skipped = plugins.filter(({ type }) => types.includes(type));
  return {
    ...tuning,
    assignments: tuning.assignments.filter((one) => !skipped.some((plugin) => isFrom(plugin, one))),
    cmdline: skipsArguments(plugins, types) ? undefined : tuning.cmdline,
  };
}

function isFrom(plugin: Plugin, { key, value, backend, id, instance }: Assignment): boolean {
  if (instance !== undefined) return instance.type === plugin.type;
  const option = optionOf(plugin, key, value);
  if (option === undefined || 'fault' in option) return false;
  return option.backend === backend && (option.id === id || Object.hasOwn(plugin.options ?? {}, key));
}
