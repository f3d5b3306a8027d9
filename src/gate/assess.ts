import { stampOf } from '../api/content.js';
import { type Block, type Clearance, clearanceVersion, neverBlocksAnnotation, waitLabel } from '../api/gate.js';
import { hostedPoolLabel } from '../api/names.js';
import { reasons } from '../api/profile.js';
import { contentOf, type PoolContent } from '../nodes/content.js';
import { judge, rulesFor, type Verdict, verdictOf } from '../nodes/judge.js';
import { type NodeRecord, poolOf } from '../nodes/records.js';
import { type Sighting, settle } from '../nodes/settle.js';
import { layersTunedFor, poolTuneds } from '../tuned/layers/node.js';
import { behindWinner } from './counting.js';
import type { Facts, GateProfile, GateTuned } from './facts.js';
import type { GatedPod } from './pod.js';

/** How a node stands, for every pod on it. */
export interface Assessment extends Pick<Clearance, 'bootId' | 'tuneds' | 'blocking'> {
  /** To be passed to the next assessment of this node. */
  readonly sighting?: Sighting;
}

export interface Occasion {
  readonly nodePoolLabel: string;
  readonly nowMs: number;
  readonly last?: Sighting;
}

const noNode: Block = { reason: 'NoNode', message: "the pod's Node does not exist, so its tuning is not known" };

export function assess(facts: Facts, { nodePoolLabel, nowMs, last }: Occasion): Assessment {
  if (facts.node === undefined) return { tuneds: [], blocking: [noNode] };
  const { profile } = facts;
  const node = facts.node.record;
  const pool = poolOf(node, nodePoolLabel);
  const layers = layersTunedFor(facts.tuneds, pool);
  const own = poolTuneds(facts.tuneds, pool);
  const ordinary = own.filter((tuned) => tuned !== layers);
  const content = contentOf(
    ordinary,
    layers && { tuned: layers, isInherited: layers.labels[hostedPoolLabel] !== pool },
  );
  const rules = rulesFor(profile?.record, content);
  const evidence = profile?.record.evidence;

  // To the Node Tuning Operator the layers are a Tuned like any other, which may lose.
  const counted =
    evidence?.by === 'operator'
      ? behindWinner(own, rules, node, profile?.record)
      : [...behindWinner(ordinary, rules, node, profile?.record), ...(layers === undefined ? [] : [layers])];
  const tuneds = counted.map(({ name }) => name).toSorted();
  const binding = counted.filter(({ annotations }) => annotations[neverBlocksAnnotation] !== 'true');
  if (binding.length === 0) return { tuneds, blocking: [] };

  if (profile !== undefined && evidence?.by === 'agent') {
    const verdictOn = (tuned: GateTuned): Verdict => byAgent(tuned, tuned === layers, node, profile, content);
    return { tuneds, bootId: evidence.bootId, blocking: blocksOf(binding, verdictOn) };
  }
  const about = [content.hash, node.bootId, profile?.record.selected].join();
  const { verdict, sighting } = settle(judge(node, profile?.record, content), about, last, nowMs);
  const isKeyFault = verdict.reason === reasons.error || verdict.reason === reasons.overridden;
  const isExcused = isKeyFault && counted.every((tuned) => tuned === layers);
  return { tuneds, sighting, blocking: isExcused ? [] : blocksOf(binding, () => verdict) };
}

/** Our agent stamps each Tuned, so one is judged whatever has become of the others. */
function byAgent(
  tuned: GateTuned,
  isLayers: boolean,
  node: NodeRecord,
  { record, report }: GateProfile,
  content: PoolContent,
): Verdict {
  // The agent withdraws the hash while its status is about another profile.
  const hash = record.evidence.by === 'agent' ? record.evidence.contentHash : undefined;
  if (hash === undefined || report?.tuneds[tuned.name] !== stampOf(tuned)) return verdictOf('OlderContent');
  const excused = report.onlyLayersFail ? { ...record, degraded: { status: 'False' } } : record;
  // The boot ID vouches for the report, and the pod may be the one that makes its Node Ready.
  const verdict = judge({ ...node, isReady: true }, excused, { ...content, hash });
  const onlyLayersWait = report.onlyLayersFail && verdict.state === 'awaitingReboot';
  return onlyLayersWait && !isLayers ? verdictOf(reasons.fine) : verdict;
}

function blocksOf(tuneds: readonly GateTuned[], verdictOn: (tuned: GateTuned) => Verdict): Block[] {
  return tuneds
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((tuned) => {
      const { state, reason, message } = verdictOn(tuned);
      return state === 'current' ? [] : { tuned: tuned.name, reason, message };
    });
}

export function clearanceOf({ named = '', run }: GatedPod, { bootId, tuneds, blocking }: Assessment): Clearance {
  const misnamed: Block = {
    reason: 'NoContainer',
    message: `the label ${waitLabel} names "${named}", which is none of the pod's containers; correct it`,
  };
  return {
    version: clearanceVersion,
    container: run?.name ?? named,
    containerId: run?.id,
    bootId,
    tuneds,
    blocking: run === undefined ? [misnamed, ...blocking] : blocking,
  };
}
