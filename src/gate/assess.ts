import compact from 'lodash/compact.js';
import { stampOf } from '../api/content.js';
import { type Block, type Clearance, clearanceVersion, neverBlocksAnnotation } from '../api/gate.js';
import { defaultTunedName, hostedPoolLabel } from '../api/names.js';
import { reasons } from '../api/profile.js';
import { contentOf, type PoolContent } from '../nodes/content.js';
import { type NodeRecord, type ProfileRecord, poolOf } from '../nodes/records.js';
import { type Debounce, debounce, type NodeStatus, nodeStatusOf, rulesFor, statusWithReason } from '../nodes/status.js';
import { layersTunedFor, poolTuneds } from '../tuned/layers/tuned.js';
import { Budget } from '../tuned/loader/budget.js';
import { load } from '../tuned/loader/load.js';
import type { Include } from '../tuned/loader/model.js';
import { isStockProfile } from '../tuned/loader/stock.js';
import { libraryOf, type Rule, type TunedProfileFile } from '../tuned/selection/pool.js';
import { select } from '../tuned/selection/select.js';
import type { GateProfile, GateTuned, NodeObjects } from './node-objects.js';
import { type GatedPod, misnamed } from './pod.js';

/** How a node stands, for every pod on it. */
interface Assessment extends Pick<Clearance, 'bootId' | 'tuneds' | 'blocking'> {
  /** To be passed to the next assessment of this node. */
  readonly debounced?: Debounce;
}

interface AssessOptions {
  readonly nodePoolLabel: string;
  readonly nowMs: number;
  /** From the last assessment of this node. */
  readonly last?: Debounce;
}

const noNode: Block = { reason: 'NoNode', message: "the pod's Node does not exist, so its tuning is not known" };

export function assess(objects: NodeObjects, { nodePoolLabel, nowMs, last }: AssessOptions): Assessment {
  const { node, profile } = objects;
  if (node === undefined) return { tuneds: [], blocking: [noNode] };
  const pool = poolOf(node, nodePoolLabel);
  const layers = layersTunedFor(objects.tuneds, pool);
  const own = poolTuneds(objects.tuneds, pool);
  const ordinary = own.filter((tuned) => tuned !== layers);
  const content = contentOf(
    ordinary,
    layers && { tuned: layers, isInherited: layers.labels[hostedPoolLabel] !== pool },
  );
  const rules = rulesFor(profile, content);
  const evidence = profile?.evidence;

  // To the Node Tuning Operator the layers are a Tuned like any other, which may lose.
  const counted =
    evidence?.by === 'operator'
      ? tunedsOfWinner(own, rules, node, profile)
      : [...tunedsOfWinner(ordinary, rules, node, profile), ...(layers === undefined ? [] : [layers])];
  const tuneds = counted.map(({ name }) => name).toSorted();
  const binding = counted.filter(({ annotations }) => annotations[neverBlocksAnnotation] !== 'true');
  if (binding.length === 0) return { tuneds, blocking: [] };

  if (profile !== undefined && evidence?.by === 'agent') {
    const statusOn = (tuned: GateTuned): NodeStatus => byAgent(tuned, tuned === layers, node, profile, content);
    return { tuneds, bootId: evidence.bootId, blocking: blocksOf(binding, statusOn) };
  }
  const about = [content.hash, node.bootId, profile?.selected].join();
  const { status, debounced } = debounce(nodeStatusOf(node, profile, content), about, last, nowMs);
  const isKeyFault = status.reason === reasons.error || status.reason === reasons.overridden;
  const isExcused = isKeyFault && counted.every((tuned) => tuned === layers);
  return { tuneds, debounced, blocking: isExcused ? [] : blocksOf(binding, () => status) };
}

/** Our agent stamps each Tuned, so each can be checked whatever has become of the others. */
function byAgent(
  tuned: GateTuned,
  isLayers: boolean,
  node: NodeRecord,
  profile: GateProfile,
  content: PoolContent,
): NodeStatus {
  const { evidence, report } = profile;
  // The agent withdraws the hash while its status is about another profile.
  const hash = evidence.by === 'agent' ? evidence.contentHash : undefined;
  if (hash === undefined || report?.tuneds[tuned.name] !== stampOf(tuned)) return statusWithReason('OlderContent');
  const excused = report.onlyLayersFail ? { ...profile, degraded: { status: 'False' } } : profile;
  // The boot ID vouches for the report, and the pod may be the one that makes its Node Ready.
  const status = nodeStatusOf({ ...node, isReady: true }, excused, { ...content, hash });
  const onlyLayersWait = report.onlyLayersFail && status.state === 'awaitingReboot';
  return onlyLayersWait && !isLayers ? statusWithReason(reasons.fine) : status;
}

function blocksOf(tuneds: readonly GateTuned[], statusOn: (tuned: GateTuned) => NodeStatus): Block[] {
  return tuneds
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((tuned) => {
      const { state, reason, message } = statusOn(tuned);
      return state === 'current' ? [] : { tuned: tuned.name, reason, message };
    });
}

export function clearanceOf({ named = '', run }: GatedPod, { bootId, tuneds, blocking }: Assessment): Clearance {
  return {
    version: clearanceVersion,
    container: run?.name ?? named,
    containerId: run?.id,
    bootId,
    tuneds,
    blocking: run === undefined ? [{ reason: 'NoContainer', message: misnamed(named) }, ...blocking] : blocking,
  };
}

/** The Tuneds that a node's winning profile comes from. If the rules cannot be read, any may win. */
function tunedsOfWinner(
  tuneds: readonly GateTuned[],
  rules: readonly Rule[] | undefined,
  node: NodeRecord,
  profile: ProfileRecord | undefined,
): GateTuned[] {
  const candidates = tuneds.filter(({ name }) => name !== defaultTunedName);
  if (rules === undefined) return candidates;
  const { winner, results } = select(rules, node.labels);
  // Only the Node Tuning Operator follows a rule about pods, and only its Profile shows whether one has won.
  const possible = results.filter(({ outcome }) => outcome === 'unresolved').map(({ rule }) => rule);
  const chosen = possible.find((rule) => profile?.evidence.by === 'operator' && rule.profile === profile.selected);
  const winners = compact(profile === undefined ? [...possible, winner] : [chosen ?? winner]);
  const reached = reachedFrom(
    winners.map((rule) => rule.profile),
    tuneds.flatMap(({ files }) => files),
  );
  return candidates.filter(
    ({ name, files }) =>
      winners.some(({ tuned }) => tuned.name === name) || files.some((file) => reached.has(file.name)),
  );
}

/** The names of the profiles that these load, or may load on the node. */
function reachedFrom(starts: readonly string[], files: readonly TunedProfileFile[]): Set<string> {
  const library = libraryOf(files);
  const names = [...library.custom.keys()];
  const reached = new Set<string>();
  const visit = ({ name, state, includes }: Include): void => {
    if (state === 'loaded') reached.add(name);
    else if (state !== 'repeated') for (const one of names.filter(mayLeadTo(name))) roots.add(one);
    includes.forEach(visit);
  };
  const roots = new Set(starts);
  for (const root of roots) if (!reached.has(root)) load(root, library, new Budget()).includes.forEach(visit);
  return reached;
}

/**
 * For an include that only the node can follow. A function may complete a name in any way, and a profile on the host
 * may include a stock one, which a Tuned of the same name replaces.
 */
function mayLeadTo(include: string): (name: string) => boolean {
  const [start = '', call] = include.replace(/^-/, '').split('${');
  return (name) => isStockProfile(name) || (call === undefined ? name === start : name.startsWith(start));
}
