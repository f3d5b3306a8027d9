import memoize from 'lodash/memoize.js';
import { allPools } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { layersTunedName } from '../tuned/layers/stack.js';
import { layersBase, layersPriority, layersProfileOf } from '../tuned/layers/tuned.js';
import type { IniEntry } from '../tuned/loader/ini.js';
import { splitList } from '../tuned/loader/text.js';
import { type PoolTuned, type TunedProfileFile } from '../tuned/selection/pool.js';
import { type CheckedPool, finding, type Input } from './model.js';

/** Whether a profile that no admin defines is meant as some pool's generated one. */
export function isLayersProfile(name: string): boolean {
  return name.startsWith(layersProfileOf(''));
}

export function includeEntryOf(profile: TunedProfileFile): IniEntry | undefined {
  return profile.ini().sections.get('main')?.entries.get('include');
}

/** How the admins' Tuneds get on with the tuning that is generated from scopes and FleetTunings. */
export function checkBesideLayers({ names, tuneds, rules, profiles, defaultTuned, checked, add }: CheckedPool): void {
  const reserved = ({ source }: PoolTuned, line: number | undefined, what: string, fix: string): void =>
    add(source, finding('ReservedName', line, `${what} is reserved for tuning from scopes and FleetTunings; ${fix}`));
  const ownLayers = new Set(names.map(layersProfileOf));
  const layersOf = memoize(({ pools }: Input) =>
    pools.length === 0 ? ownLayers : new Set(pools.map(layersProfileOf)),
  );
  const admins = tuneds.filter((tuned) => tuned !== defaultTuned);
  for (const tuned of admins) {
    if (ownLayers.has(layersProfileOf(allPools)))
      reserved(
        tuned,
        undefined,
        `the pool "${allPools}"`,
        'name a real pool, or use "tunebridge sysctls set --global"',
      );
    if (tuned.name === layersTunedName)
      reserved(tuned, tuned.lines?.name, `the name "${layersTunedName}"`, 'rename this Tuned');
  }
  const defined = new Set(profiles.map(({ name }) => name));
  for (const profile of profiles) {
    const { name, tuned, line } = profile;
    const input = checked.get(tuned.source);
    if (input === undefined || tuned === defaultTuned) continue;
    if (ownLayers.has(name)) reserved(tuned, line, `the profile ${quote(name)}`, 'rename it');
    for (const found of checkIncludes(profile, layersOf(input), names[0], defined)) add(input.id, found);
  }
  for (const { profile, priority, lines, tuned } of defaultTuned
    ? rules.filter((rule) => checked.has(rule.tuned.source))
    : []) {
    if (
      tuned === defaultTuned ||
      profile === layersBase ||
      (priority !== layersPriority && priority !== layersPriority + 1)
    )
      continue;
    const message = `once a scope or FleetTuning reaches this pool, its rule at priority ${layersPriority} may outrank this one for ${quote(profile)}; give this one a priority below ${layersPriority}`;
    add(tuned.source, finding('LayersMayOutrank', lines?.priority, message));
  }
}

function* checkIncludes(
  profile: TunedProfileFile,
  ownLayers: ReadonlySet<string>,
  pool: string | undefined,
  defined: ReadonlySet<string>,
): Generator<Finding> {
  const entry = includeEntryOf(profile);
  if (entry === undefined) return;
  const { line } = profile.originAt(entry.line);
  for (const written of splitList(entry.value)) {
    const name = written.replace(/^-/, '');
    if (!isLayersProfile(name) || defined.has(name) || name.includes('${')) continue;
    const isOwn = pool === undefined || ownLayers.has(name);
    const right = quote(`-${isOwn ? name : layersProfileOf(pool)}`);
    if (name === written) {
      const message = `${quote(name)} exists only while a scope or FleetTuning reaches its pool, and without it this profile does not load; write ${right}`;
      yield finding('LayersIncludeNotOptional', line, message);
    } else if (!isOwn) {
      const message = `this pool's nodes never have ${quote(name)}, so the include does nothing; for their own layers, write ${right}`;
      yield finding('LayersOfOtherPool', line, message);
    }
  }
}
