import { allPools } from '../api/names.js';
import type { Finding } from '../api/problem.js';
import { quote } from '../text/findings.js';
import { layersBase, layersPriority, layersProfileOf, layersTunedName } from '../tuned/layers/tuned.js';
import { splitList } from '../tuned/loader/text.js';
import { type PoolTuned, profilesOf, rulesOf, type TunedProfileFile } from '../tuned/selection/pool.js';
import { finding, type Input } from './model.js';

interface LayersContext {
  /** Absent for an input that is checked alone. */
  readonly pool: string | undefined;
  /** The profiles that the pool's own Tuneds define. */
  readonly defined: ReadonlySet<string>;
  readonly isOpenShift: boolean;
}

/** Whether a profile that no admin defines is meant as some pool's generated one. */
export function isLayersProfile(name: string): boolean {
  return name.startsWith(layersProfileOf(''));
}

/** How one of an admin's Tuneds gets on with the tuning that is generated from scopes and FleetTunings. */
export function* checkBesideLayers(tuned: PoolTuned, input: Input, context: LayersContext): Generator<Finding> {
  const { pool, isOpenShift } = context;
  const reserved = (line: number | undefined, what: string, fix: string): Finding =>
    finding('ReservedName', line, `${what} is reserved for tuning from scopes and FleetTunings; ${fix}`);
  if (pool === allPools)
    yield reserved(undefined, `the pool "${allPools}"`, 'name a real pool, or use "tunebridge sysctls set --global"');
  if (tuned.name === layersTunedName)
    yield reserved(tuned.lines?.name, `the name "${layersTunedName}"`, 'rename this Tuned');
  for (const profile of profilesOf(tuned)) {
    if (pool !== undefined && profile.name === layersProfileOf(pool))
      yield reserved(profile.line, `the profile ${quote(profile.name)}`, 'rename it');
    yield* checkIncludes(profile, input, context);
  }
  for (const { profile, priority, lines } of isOpenShift ? rulesOf([tuned]) : []) {
    if (profile === layersBase || (priority !== layersPriority && priority !== layersPriority + 1)) continue;
    const message = `once a scope or FleetTuning reaches this pool, its rule at priority ${layersPriority} may outrank this one for ${quote(profile)}; give this one a priority below ${layersPriority}`;
    yield finding('LayersMayOutrank', lines?.priority, message);
  }
}

function* checkIncludes(
  profile: TunedProfileFile,
  { pools }: Input,
  { pool, defined }: LayersContext,
): Generator<Finding> {
  const entry = profile.ini().sections.get('main')?.entries.get('include');
  if (entry === undefined) return;
  const { line } = profile.originAt(entry.line);
  for (const written of splitList(entry.value)) {
    const name = written.replace(/^-/, '');
    if (!isLayersProfile(name) || defined.has(name) || name.includes('${')) continue;
    const isOwn = pool === undefined || pools.some((one) => layersProfileOf(one) === name);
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
