import { quote } from '../../text/findings.js';
import type { Section } from '../loader/model.js';
import { inOrderOfApplying, resolveProfile } from '../loader/resolve.js';
import { addressOf, builtInPlugins } from '../plugins/registry.js';
import { libraryOf, type PoolTuned, profilesOf } from '../selection/pool.js';
import { sysctlAt } from '../sysctl/conf.js';
import type { LayeredKey } from './stack.js';
import { layeredKeysOf, layersProfileOf, layersTunedOf } from './tuned.js';

export interface IdleKey extends LayeredKey {
  /** The cause and the fix. */
  readonly why: string;
}

/**
 * The layers' keys that are not in effect on a node of the Node Tuning Operator's, to which the generated Tuned is an
 * ordinary one. `tuneds` are the pool's and `default`, and `winner` is the profile that the node's rule recommends.
 * A key that another profile sets too is idle even if the values agree, since a change to it would not arrive.
 */
export function idleUnderNto(tuneds: readonly PoolTuned[], pool: string, winner: string): IdleKey[] {
  const generated = tuneds.find(({ hostedName }) => hostedName === layersTunedOf(pool));
  const profile = layersProfileOf(pool);
  if (generated === undefined || winner === profile) return [];

  const { files, sections } = resolveProfile(winner, libraryOf(tuneds.flatMap(profilesOf)));
  const authors = new Map(inOrderOfApplying(sections.values()).flatMap(authorsIn));
  const whyNot = (key: string): string | undefined => {
    if (!files.some(({ name }) => name === profile))
      return `the profile ${quote(winner)} wins, and does not include the layers; add "-${profile}" to its include=`;
    const author = authors.get(key);
    if (author === undefined) return `the profile ${quote(winner)} drops it; remove its drop=, replace= or enabled=`;
    return author === profile ? undefined : `the profile ${quote(author)} sets it too, and wins; remove it there`;
  };
  return layeredKeysOf(generated.spec).flatMap((one) => {
    const why = whyNot(one.key);
    return why === undefined ? [] : { ...one, why };
  });
}

/** Each sysctl that a section sets, under whatever name, with the profile that wrote it. */
function authorsIn({ type, settings }: Section): [key: string | undefined, profile: string][] {
  return Array.from(settings, ([key, { value, origin }]) => [
    sysctlAt(addressOf(type, key, value, builtInPlugins)?.id ?? ''),
    origin.profile,
  ]);
}
