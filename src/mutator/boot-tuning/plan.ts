import uniqBy from 'lodash/uniqBy.js';
import { deferredAnnotation } from '../../api/names.js';
import { AgentProfiles, deferralOf } from '../../tuned/desired/choose.js';
import { layersFrom } from '../../tuned/desired/tuning.js';
import { builtInPlugins } from '../../tuned/plugins/registry.js';
import { openShiftDefault, rulesOf } from '../../tuned/selection/pool.js';
import { parseSysctlConf } from '../../tuned/sysctl/conf.js';
import { type BootKey, linesOf } from './lines.js';
import { foresee, leftToAgent, type NodeKeys, nodeKeysOf, noProfile } from './node-keys.js';
import { type ClusterInputs, NotKnown, stableLayersOf, tunedsOf } from './pool-inputs.js';
import { possibleWinners } from './winners.js';

export interface Settings {
  readonly allowsProgramKeys: boolean;
  readonly openshift?: boolean;
}

/** Plain data, since it crosses to another thread. */
export interface Question extends Settings {
  readonly pool: string;
  readonly clusters: readonly ClusterInputs[];
  /** The block that the pool's nodes have now. */
  readonly former: readonly string[];
}

/** A pool whose tuning is not known is not one without tuning. */
export type Plan =
  | { readonly state: 'known'; readonly block: readonly string[]; readonly warnings: readonly string[] }
  | { readonly state: 'unknown'; readonly why: string };

interface Prospect extends NodeKeys {
  /** The Tuned that wins there, if it defers its changes. */
  readonly deferredBy?: string;
}

/** The block for a pool: the sysctls that every node of it would be given, in each cluster that it may belong to. */
export function planBlock(question: Question): Plan {
  try {
    const prospects = question.clusters.flatMap((cluster) => prospectsIn(cluster, question));
    const { keys, warnings } = commonTo(prospects);
    const deferredBy = prospects.find((prospect) => prospect.deferredBy !== undefined)?.deferredBy;
    if (deferredBy === undefined) return { state: 'known', block: linesOf(keys), warnings };

    // A changed line is applied on running nodes, so none is added or changed.
    const wanted = new Set(keys.map(({ key }) => key));
    const block = question.former.filter((line) => parseSysctlConf(line).some(({ key }) => wanted.has(key)));
    const isBehind = block.join('\n') !== linesOf(keys).join('\n');
    const held = `new values are left to the agent, because the Tuned ${deferredBy} has ${deferredAnnotation}`;
    return { state: 'known', block, warnings: isBehind ? [held, ...warnings] : warnings };
  } catch (error) {
    if (error instanceof NotKnown) return { state: 'unknown', why: error.message };
    throw error;
  }
}

function prospectsIn(cluster: ClusterInputs, { pool, allowsProgramKeys, openshift }: Question): Prospect[] {
  const tuneds = [...tunedsOf(cluster), ...(openshift ? [{ ...openShiftDefault, annotations: {} }] : [])];
  const layers = layersFrom(stableLayersOf(cluster, pool), allowsProgramKeys);
  const profiles = new AgentProfiles(tuneds, [], { plugins: builtInPlugins, allowsProgramKeys });
  const winners = uniqBy(
    possibleWinners(rulesOf(tuneds), pool),
    (rule) => `${rule?.tuned.hostedName} ${rule?.profile}`,
  );
  return winners.map((rule) => {
    const winner = tuneds.find((tuned) => tuned === rule?.tuned);
    const foreseen = rule === undefined ? noProfile : foresee(profiles, rule.profile, tuneds, winner);
    return { ...nodeKeysOf(foreseen, layers), deferredBy: deferralOf(winner) === 'never' ? undefined : winner?.name };
  });
}

function commonTo(prospects: readonly NodeKeys[]): { keys: BootKey[]; warnings: string[] } {
  const keys: BootKey[] = [];
  const warnings = new Set(prospects.flatMap((prospect) => prospect.warnings));
  const all = prospects.flatMap((prospect) => [...prospect.keys.values()]);
  for (const { key, value } of uniqBy(all, 'key')) {
    const each = prospects.map((prospect) => prospect.keys.get(key));
    if (each.every((one) => one?.value === value))
      keys.push({ key, value, isOptional: each.some((one) => one?.isOptional) });
    else warnings.add(leftToAgent(key, 'it does not have one value for the whole pool'));
  }
  return { keys, warnings: [...warnings] };
}
