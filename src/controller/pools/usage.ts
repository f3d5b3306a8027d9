/** What each node takes from FleetTunings' whole Tuneds. A rollout tells by this which nodes its revision changes. */
import groupBy from 'lodash/groupBy.js';
import mapValues from 'lodash/mapValues.js';
import { shortDigest } from '../../api/content.js';
import type { StringMap } from '../../api/tuned.js';
import type { PoolContent } from '../../nodes/content.js';
import type { NodeRecord, ProfileRecord } from '../../nodes/records.js';
import { isUninheriting, maySelect } from '../../nodes/status.js';
import type { HostedTuned } from '../../source/source.js';
import { keyOfWhole, type LayeredKey } from '../../tuned/layers/stack.js';
import { layerOfTuned } from '../../tuned/layers/whole.js';
import { profilesOf } from '../../tuned/selection/pool.js';
import { reachedFrom } from '../../tuned/selection/reach.js';
import { select } from '../../tuned/selection/select.js';
import { type IdleLayerKey, idleCauses } from './idle.js';

/** The whole Tuneds of one pool, as the sources have them. */
export interface PoolWholes {
  /** They are `ALL`'s. */
  readonly isInherited: boolean;
  readonly whole: readonly HostedTuned[];
  /** All that the pool chooses from, the admin's too. */
  readonly declared: readonly HostedTuned[];
  /** Those for which the Node Tuning Operator takes an admin's of the same name. */
  readonly beaten: readonly HostedTuned[];
}

interface Usage {
  /** As in the roll call. */
  readonly runs: StringMap | undefined;
  /** The names of the Tuneds that it is made of. */
  readonly names: readonly string[];
}

/** By the declared Tuneds and the selected profile. */
export type Usages = ReadonlyMap<string, Usage>;

interface NodeUsage {
  readonly runs?: StringMap;
  /** The Tuneds that are meant for the node, and that it will not take. */
  readonly idle: readonly IdleLayerKey[];
  readonly isTooOld?: boolean;
}

const nothing: NodeUsage = { idle: [] };

export function asKey(tuned: HostedTuned): LayeredKey {
  const key = keyOfWhole(tuned.manifest.name);
  return { key, value: tuned.digest, isOptional: false, layer: layerOfTuned(tuned) ?? '' };
}

/** Loads each profile once, and not at all if the `last` summary had it. */
export class UsageReader {
  readonly known = new Map<string, Usage>();
  readonly #last: Usages;

  constructor(last: Usages) {
    this.#last = last;
  }

  in(wholes: PoolWholes | undefined, content: PoolContent): (node: NodeRecord, profile?: ProfileRecord) => NodeUsage {
    if (wholes === undefined) return () => nothing;
    const { isInherited, declared, beaten } = wholes;
    const version = shortDigest(declared.map((one) => `${one.name} ${one.digest} ${layerOfTuned(one)}`).join(), 16);
    const outranked = beaten.map((tuned) => ({ key: asKey(tuned).key, why: idleCauses.outranked }));
    return (node, profile) => {
      const isOperators = profile?.evidence.by === 'operator';
      const selected = selectedOn(node, profile, isOperators && !isInherited ? content.operatorRules : content.rules);
      const id = `${version} ${selected}`;
      const usage = this.known.get(id) ?? this.#last.get(id) ?? usageOf(selected, declared);
      this.known.set(id, usage);
      const why = profile && whyIdle(profile, isInherited, content);
      if (why === undefined) return { runs: usage.runs, idle: outranked };
      const idle = usage.names.map((name) => ({ key: keyOfWhole(name), why }));
      return { idle, isTooOld: idle.length > 0 && why === idleCauses.noTuneds };
    };
  }
}

/** By the rules, so that it is known of a node that has not reported. Only a Profile shows whether a rule about pods wins. */
function selectedOn(node: NodeRecord, profile: ProfileRecord | undefined, rules: PoolContent['rules']): string {
  if (rules === undefined) return '';
  if (profile?.evidence.by === 'operator' && maySelect(rules, node, profile.selected)) return profile.selected;
  return select(rules, node.labels).winner?.profile ?? '';
}

function whyIdle(profile: ProfileRecord, isInherited: boolean, content: PoolContent): string | undefined {
  const { evidence } = profile;
  if (evidence.by === 'operator') return isInherited ? idleCauses.inherited : undefined;
  if (evidence.dryRun) return idleCauses.dryRun;
  // A pool that has a source of its own inherits at most the empty Tuned that carries a trial's mark.
  return isInherited && isUninheriting(profile, content) ? idleCauses.noTuneds : undefined;
}

function usageOf(selected: string, declared: readonly HostedTuned[]): Usage {
  const files = declared.flatMap(({ name, spec }) => profilesOf({ name, hostedName: name, spec }));
  const reached = selected === '' ? new Set() : reachedFrom([selected], files);
  const used = declared.flatMap((tuned) => {
    const layer = layerOfTuned(tuned);
    const { profile = [], recommend = [] } = tuned.spec;
    const texts = profile.flatMap(({ name, data }) => (reached.has(name) ? `${name}\n${data}` : []));
    const rules = recommend.filter((rule) => rule.profile === selected);
    const parts = [...texts, ...rules.map(({ operand }) => JSON.stringify(operand?.tunedConfig ?? {}))];
    return layer === undefined || parts.length === 0 ? [] : { layer, name: tuned.manifest.name, parts };
  });
  const runs = mapValues(groupBy(used, 'layer'), (own) => {
    const parts = [...new Set(own.flatMap((one) => one.parts))].toSorted();
    return shortDigest(JSON.stringify([selected, parts]), 10);
  });
  return { runs: used.length > 0 ? runs : undefined, names: used.map(({ name }) => name) };
}
