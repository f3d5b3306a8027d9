import uniqBy from 'lodash/uniqBy.js';
import { deferredAnnotation } from '../../api/names.js';
import { AgentProfiles, deferralOf, type RuleOutcome } from '../../tuned/desired/choose.js';
import { isFatal } from '../../tuned/desired/skips.js';
import { type Assignment, layersFrom, overlay, type TuningPart } from '../../tuned/desired/tuning.js';
import { settle } from '../../tuned/layers/precedence.js';
import { quoteName } from '../../tuned/loader/text.js';
import { builtInPlugins } from '../../tuned/plugins/registry.js';
import { openShiftDefault, type Rule, rulesOf, type StockText, stockFrom } from '../../tuned/selection/pool.js';
import { alternativesOf, fewestLabelsFor, select } from '../../tuned/selection/select.js';
import { zeroedBy } from '../../tuned/sysctl/cancelling.js';
import { parseSysctlConf, sysctlAt } from '../../tuned/sysctl/conf.js';
import { type BootKey, isZero, linesOf, obstacleTo } from './lines.js';
import {
  type ClusterInputs,
  nodeTunedsOf,
  stableLayersOf,
  UnknownTuningError,
  workerPoolLabel,
} from './pool-inputs.js';

export interface BlockOptions {
  readonly allowsProgramKeys: boolean;
  readonly openshift?: boolean;
  readonly stock?: readonly StockText[];
}

/** Plain data, since it crosses to another thread. */
export interface BlockRequest extends BlockOptions {
  readonly pool: string;
  readonly clusters: readonly ClusterInputs[];
  /** The block that the pool's nodes have now. */
  readonly former: readonly string[];
}

/** A pool whose tuning is not known is not one without tuning. */
export type BlockPlan =
  | { readonly state: 'known'; readonly block: readonly string[]; readonly warnings: readonly string[] }
  | { readonly state: 'unknown'; readonly why: string };

/** One kind of node that the pool could have. */
interface PossibleNode {
  readonly keys: ReadonlyMap<string, BootKey>;
  /** What stays out of the block, and why. */
  readonly warnings: readonly string[];
  /** The Tuned that wins there, if it defers its changes. */
  readonly deferredBy?: string;
}

/** The block for a pool: the sysctls that every node of it would be given, in each cluster that it may belong to. */
export function planBlock(request: BlockRequest): BlockPlan {
  try {
    const nodes = request.clusters.flatMap((cluster) => possibleNodesIn(cluster, request));
    const { keys, warnings } = commonTo(nodes);
    const deferredBy = nodes.find((node) => node.deferredBy !== undefined)?.deferredBy;
    if (deferredBy === undefined) return { state: 'known', block: linesOf(keys), warnings };

    // A changed line is applied on running nodes, so none is added or changed.
    const wanted = new Set(keys.map(({ key }) => key));
    const block = request.former.filter((line) => parseSysctlConf(line).some(({ key }) => wanted.has(key)));
    const isBehind = block.join('\n') !== linesOf(keys).join('\n');
    const held = `new values are left to the agent, because the Tuned ${deferredBy} has ${deferredAnnotation}`;
    return { state: 'known', block, warnings: isBehind ? [held, ...warnings] : warnings };
  } catch (error) {
    if (error instanceof UnknownTuningError) return { state: 'unknown', why: error.message };
    throw error;
  }
}

function possibleNodesIn(
  cluster: ClusterInputs,
  { pool, allowsProgramKeys, openshift, stock }: BlockRequest,
): PossibleNode[] {
  const tuneds = [...nodeTunedsOf(cluster, pool), ...(openshift ? [{ ...openShiftDefault, annotations: {} }] : [])];
  const layers = layersFrom(stableLayersOf(cluster, pool), allowsProgramKeys);
  const profiles = new AgentProfiles(tuneds, stockFrom(stock), { plugins: builtInPlugins, allowsProgramKeys });
  return possibleWinners(rulesOf(tuneds), pool).map((rule) => {
    const outcome = profiles.under(rule);
    const fatal = outcome.rated.find(isFatal);
    if (fatal === undefined) return nodeWith(outcome, layers);
    throw new UnknownTuningError(`the profile ${quoteName(rule?.profile ?? '')} does not resolve: ${fatal.message}`);
  });
}

/**
 * Each rule that wins on some node that the pool could have, and `undefined` if on some node none does. A further
 * label never makes a match fail, so a rule that can win at all wins on a node with only the labels that it asks for.
 */
function possibleWinners(rules: readonly Rule[], pool: string): (Rule | undefined)[] {
  const present = [{ label: 'kubernetes.io/hostname' }, { label: 'kubernetes.io/arch' }];
  const fixed = { [workerPoolLabel]: pool, 'kubernetes.io/os': 'linux' };
  const winners = [[], ...rules.flatMap(({ match }) => alternativesOf(match))].map(
    (conditions) => select(rules, { ...fewestLabelsFor([...present, ...conditions]), ...fixed }).winner,
  );
  return uniqBy(winners, (rule) => `${rule?.tuned.hostedName} ${rule?.profile}`);
}

function nodeWith({ assignments, skips, unresolved, gaps, winner }: RuleOutcome, layers: TuningPart): PossibleNode {
  const last = new Map<string, Assignment>();
  for (const assignment of overlay({ assignments, diagnostics: [] }, layers).assignments) {
    const key = sysctlAt(assignment.id);
    if (key === undefined) continue;
    last.delete(key);
    last.set(key, assignment);
  }
  for (const { contender, fate } of settle([...last.values()]))
    if (fate === 'cancelled') last.delete(sysctlAt(contender.id) ?? '');

  const keys = new Map<string, BootKey>();
  const skipped = new Map(skips.map(({ key, message }) => [key, message]));
  const warnings = [
    ...gaps.map((gap) => `any sysctls of ${gap} are left to the agent: only a node has it`),
    ...layers.diagnostics.map(({ message }) => message),
  ];
  for (const [key, { key: written, value: untrimmed, isOptional = false, isDefault }] of last) {
    const value = untrimmed?.trim();
    const obstacle = value === undefined ? unresolved.get(written) : obstacleTo(key, value);
    if (value === undefined) warnings.push(skipped.get(written) ?? leftToAgent(written, obstacle));
    else if (obstacle !== undefined) warnings.push(leftToAgent(key, obstacle));
    else if (isDefault && gaps.length > 0) warnings.push(leftToAgent(key, `it is a default, which ${gaps[0]} may set`));
    else if (!isImplied(key, value, last)) keys.set(key, { key, value, isOptional });
  }
  return { keys, warnings, deferredBy: deferralOf(winner) === 'never' ? undefined : winner?.name };
}

function commonTo(nodes: readonly PossibleNode[]): { keys: BootKey[]; warnings: string[] } {
  const keys: BootKey[] = [];
  const warnings = new Set(nodes.flatMap((node) => node.warnings));
  const all = nodes.flatMap((node) => [...node.keys.values()]);
  for (const { key, value } of uniqBy(all, 'key')) {
    const each = nodes.map((node) => node.keys.get(key));
    if (each.every((one) => one?.value === value))
      keys.push({ key, value, isOptional: each.some((one) => one?.isOptional) });
    else warnings.add(leftToAgent(key, 'it does not have one value for the whole pool'));
  }
  return { keys, warnings: [...warnings] };
}

/** A 0 that its partner brings about anyway. Written after that partner, it would fail or undo it. */
function isImplied(key: string, value: string, all: ReadonlyMap<string, Assignment>): boolean {
  const partner = all.get(zeroedBy(key) ?? '');
  return partner !== undefined && isZero(value) && !isZero(partner.value ?? '');
}

function leftToAgent(key: string, why = 'only a node knows its value'): string {
  return `${quoteName(key)} is left to the agent: ${why}`;
}
